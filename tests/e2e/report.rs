//! `rtrace report`, in a real browser.

use serde_json::{Value, json};

use crate::published::{AWKWARD, awkward_project};
use crate::sandbox::{Ran, Sandbox};

/// What a visitor can do and see.
const VISITOR: &str = "
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((found) => found.textContent);
const click = (selector, text) => new Promise((done) => {
  addEventListener('hashchange', done, { once: true });
  all(selector).find((found) => found.textContent === text).click();
});
const type = (text) => Object.assign(all('#search')[0], { value: text }).dispatchEvent(new Event('input'));
";

/// Writes the report, runs `steps` in it, and gives what they return.
#[track_caller]
fn visit(project: &Sandbox, steps: &str) -> Value {
    project.rtrace(&["report"]).exits(0).says(".rtrace/report.html");
    browse(project, ".rtrace/report.html", steps)
}

#[track_caller]
pub fn browse(project: &Sandbox, page: &str, steps: &str) -> Value {
    let page = std::fs::read_to_string(project.root.join(page)).unwrap();
    let script = format!(
        "<script>{VISITOR}(async () => {{ {steps} }})().catch(String).then((seen) => {{
           document.documentElement.textContent = 'SEEN' + encodeURIComponent(JSON.stringify(seen));
         }})</script>"
    );
    project.write("../visit.html", page + &script);
    let folder = project.folder.path();
    let mut chromium = project.command("chromium");
    chromium
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"])
        .args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"])
        .args(["--window-size=1280,800", "--virtual-time-budget=60000", "--dump-dom"])
        .arg(format!("--user-data-dir={}/profile", folder.display()))
        .arg(folder.join("visit.html"))
        .envs([("DBUS_SESSION_BUS_ADDRESS", "disabled:"), ("DBUS_SYSTEM_BUS_ADDRESS", "disabled:")])
        .env("HOME", folder);
    let dom = Ran::of(&mut chromium).exits(0).stdout;
    let seen = dom.split_once(">SEEN").expect("the steps did not end").1.split('<').next().unwrap();
    serde_json::from_str(&percent_encoding::percent_decode_str(seen).decode_utf8_lossy()).unwrap()
}

mod with_tools {
    use super::*;

    #[test]
    fn the_overview_shows_sizes_unused_files_gaps_and_writes() {
        let project = Sandbox::new();
        project.write("d/dead", [0; 3000]).write("d/used", [0; 1000]);
        project.files(&["common", "tracked"]).commit();
        project.record(
            "rtrace case maker -- sh -c 'cat common d/used > made; echo > tracked'
             rtrace case user -- sh -c 'cat made; ! test -e /dev/null/rtrace/nonsense'
             rtrace case other -- cat common",
        );
        let seen = visit(
            &project,
            "const area = (name) => (({ width, height }) => width * height)(
               all('#treemap a').find((cell) => cell.textContent === name).getBoundingClientRect());
             const seen = {
               ratio: Math.round(10 * area('dead') / area('used')), marked: texts('#treemap .unused')[0],
               needed: texts('#most-needed li'), doubts: texts('#doubts')[0].split('.')[0],
               writes: texts('#tracked-writes li, #shared-writes li'),
               loaded: performance.getEntriesByType('resource').length,
             };
             await click('#treemap a', 'd');
             seen.entered = texts('#treemap a');
             await click('#gaps a', texts('#gaps a')[0]);
             return { ...seen, withGap: texts('#own a') };",
        );
        let expected = json!({
            "ratio": 30,
            "marked": "dead",
            "needed": ["common3 tests", "d/used2 tests"],
            "doubts": "The evidence is partial: 1 test with a gap",
            "writes": ["maker writes tracked", "user reads made from maker"],
            "loaded": 0,
            "entered": ["dead", "used"],
            "withGap": ["user"],
        });
        assert_eq!(seen, expected);
    }

    #[test]
    fn search_leads_from_file_to_test_and_back_whatever_their_names() {
        let names = json!(AWKWARD).to_string().replace('<', "\\u003c");
        let steps = format!(
            "const seen = [];
             for (const name of {names}) {{
               type(name.split('\\n')[0].toUpperCase());
               await click('#found-files a', 'data/' + name);
               await click('#own a', name);
               seen.push([texts('h2, #own a, #inherited a'), all('img').length, document.title]);
             }}
             return seen;"
        );
        let expected = AWKWARD.map(|name| {
            json!([[name, format!("data/{name}"), "settings"], 0, "project: rtrace report"])
        });
        assert_eq!(visit(&awkward_project(), &steps), json!(expected));
    }

    #[test]
    fn the_page_stays_small_with_25_000_tests_in_one_process() {
        let project = Sandbox::new();
        for file in 0..5000 {
            project.write(format!("d/{}/{file}", file % 50), "x");
        }
        project.commit().write(
            "../suite.py",
            "import os
for n in range(25000):
    os.access(f'/dev/null/rtrace/1/begin/kind=test/id=t{n}', 0)
    open(f'd/{n // 5 % 50}/{n // 5}').close()
    os.access(f'/dev/null/rtrace/1/end/kind=test/id=t{n}/outcome=passed', 0)
",
        );
        project.sh("rtrace run -- python3 ../suite.py");
        let seen = visit(
            &project,
            "const sizes = [all('*').length], seen = [texts('#most-needed li')[1]];
             const look = () => { sizes.push(all('*').length); seen.push(texts('h3')); };
             type('t'); look();
             type('d/1/1'); await click('#found-files a', 'd/1/1'); look();
             type('t24999'); await click('#found-tests a', 't24999'); look();
             all('#inherited button')[0].click();
             return [...seen, all('#inherited li').length, Math.max(...sizes) < 10000];",
        );
        let expected = json!([
            "d/1/124,995 tests",
            ["Tests 25,000"],
            ["Tests that touched it 5", "Tests that inherit it 24,990"],
            ["Files that it touched 1", "Files that it inherits 4,999"],
            220,
            true,
        ]);
        assert_eq!(seen, expected);
    }
}
