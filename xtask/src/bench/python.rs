//! A generated pytest suite that has functions and state, recorded by default.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::memory::watch_memory;
use super::rig::{PAUSE, Rig, make_own_folder, median, time};
use super::table::{heading, three_digits};
use crate::shell::{self, Run};
use crate::suites::git;
use crate::tools;

const PYTEST: [&str; 3] = ["-m", "pytest", "-qq"];
const SIZES: [(&str, usize); 2] = [("A tenth", 200), ("Full size", 2000)];

/// Each module calls another and has a memo. Two of them have 25 tests.
fn generate(modules: usize) -> Result<PathBuf> {
    let root = shell::empty_folder(shell::target(format!("bench/python-{modules}")))?;
    for folder in ["shop", "tests"] {
        fs::create_dir(root.join(folder))?;
        fs::write(root.join(folder).join("__init__.py"), "")?;
    }
    for module in 0..modules {
        let count = 12 + module % 2;
        let functions = (0..count).map(|at| format!("def f{at}(n):\n    return base(n) + {at}\n"));
        let source = format!(
            "from shop import m{other}\nSEEN = {{}}\ndef one():\n    return 1\n\
             def base(n):\n    return SEEN.setdefault(n, n * m{other}.one())\n",
            other = module / 2
        );
        fs::write(root.join(format!("shop/m{module}.py")), source + &String::from_iter(functions))?;
        let test = |at| format!("def test_{at}():\n    assert m{module}.f{at}({at} % 3) >= {at}\n");
        let tests =
            format!("from shop import m{module}\n{}", String::from_iter((0..count).map(test)));
        fs::write(root.join(format!("tests/test_m{module}.py")), tests)?;
    }
    fs::write(root.join(".gitignore"), "__pycache__\n")?;
    git(&root, &["init", "-q"])?;
    git(&root, &["add", "."])?;
    git(&root, &["commit", "-qm", "Generate"])?;
    make_own_folder(&root)?;
    Ok(root)
}

pub fn measure(rig: &Rig) -> Result<()> {
    let python = tools::python()?.join("python");
    heading(&["Size", "Untraced", "Recording", "Peak memory", "Index", "`select`"]);
    for (title, modules) in SIZES.into_iter().filter(|size| rig.wants(size.0)) {
        let root = generate(modules)?;
        let plain = || time(shell::command(&python).args(PYTEST).current_dir(&root));
        // The first run writes the bytecode.
        let untraced = plain().and_then(|_| plain())?;
        let _ = fs::remove_file(&rig.index);
        let mut run = rig.rtrace(&root);
        let (seconds, peak) =
            watch_memory(run.args(["run", "--strict", "--"]).arg(&python).args(PYTEST))?;
        edit(&root, 0)?;
        let select = rig.medians(1, rig.rounds, |_| time(rig.rtrace(&root).arg("select")))?[0];
        let size = rig.index.metadata()?.len() as f64 / 1e6;
        let [untraced, ratio, seconds, size] =
            [untraced, seconds / untraced, seconds, size].map(three_digits);
        println!(
            "| {title} | {untraced} s | {seconds} s ({ratio}x) | {peak} MB | {size} MB | {:.0} ms |",
            select * 1e3
        );
    }
    if rig.wants("watch") {
        let delay = delay_of_watch(rig, &python)? * 1e3;
        println!("\nWith 1,000 tests, `watch` starts the runner {delay:.0} ms after a save.");
    }
    Ok(())
}

fn edit(root: &Path, round: u32) -> Result<()> {
    let file = root.join("shop/m7.py");
    let text =
        fs::read_to_string(&file)?.replacen("base(n) + ", &format!("base(n) + {round} + "), 1);
    Ok(fs::write(file, text)?)
}

fn delay_of_watch(rig: &Rig, python: &Path) -> Result<f64> {
    let root = generate(80)?;
    let _ = fs::remove_file(&rig.index);
    let mut watch = rig.rtrace(&root);
    watch.args(["watch", "--", "sh", "-c", "date +@%s.%N >&2; exec \"$@\"", "sh"]);
    watch.arg(python).args(PYTEST).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child = watch.spawn()?;
    let mut lines =
        BufReader::new(child.stderr.take().context("no pipe")?).lines().map_while(Result::ok);
    let mut next_start = || {
        let run = lines.by_ref().take_while(|line| !line.contains("waiting for a change"));
        let start = run.filter_map(|line| line.strip_prefix('@')?.parse::<f64>().ok()).last();
        start.context("the runner did not start")
    };
    let delays = next_start().and_then(|_| {
        let delay = |round| {
            std::thread::sleep(PAUSE);
            let saved = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs_f64();
            edit(&root, round)?;
            Ok(next_start()? - saved)
        };
        (0..rig.rounds).map(delay).collect::<Result<Vec<_>>>()
    });
    shell::command("kill").arg(child.id().to_string()).read()?;
    child.wait()?;
    delays.map(median)
}
