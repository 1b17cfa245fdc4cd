//! Selection by function under Jest, Vitest, Mocha and `node --test`.

use super::super::{JEST, NEW_NODE, prints, project, record, select};
use crate::sandbox::Sandbox;

const PRICES: &str = "
    /** The tax. */
    export function vat(price: number): number { return price / 5; }
    export const discount = (price: number) => price / 10;
    export function unused() { return 'é' + 1; }
    export function printed() { return 7; }
    export interface Item { price: number }";

/// Each edit, and the tests that it selects where each file has modules of its own.
const EDITS: &[(&str, &str)] = &[
    ("s/The tax/The\\n tax/", ""),
    ("s/{ price: number/{ price: string/", ""),
    ("s,/ 5,/ 4,", "vat"),
    ("s,/ 10,/ 4,", "discount"),
    ("s/+ 1/+ 2/", ""),
    ("s/vat(price/vat(_, price/", "vat"),
    ("$ a export function added() {}", ""),
    ("$ a export const sought = 1;", "vat"),
    ("s/+ 1/+ 1; let a; let a/", "discount vat"),
    ("$ a throw 1;", "discount vat"),
];

fn shop(start: &str, more: &[(&str, &str)]) -> Sandbox {
    let vat = format!(
        "{start} import * as prices from './prices.ts';
         it('vat', () => assert(prices.vat(100) === 20 && !prices.sought));
         it.skip('later', () => {{}});"
    );
    let discount = format!(
        "{start} import {{ discount }} from './prices.ts';
         it('discount', () => assert(discount(100) === 10));"
    );
    let files = [("prices.ts", PRICES), ("vat.test.ts", &vat), ("discount.test.ts", &discount)];
    let project = project(&[&files, more].concat());
    project.sh("ln -s $TOOLS/node/node_modules .");
    project
}

const ASSERT: &str = "import assert from 'assert';";

#[track_caller]
pub fn selects(project: &Sandbox, change: &str, wanted: &str) {
    project.sh(change);
    let names = project.selected(&[]).into_iter();
    let names = Vec::from_iter(names.map(|it| it.split('.').next().unwrap().to_owned()));
    let why = project.rtrace(&["select", "--explain"]).stdout;
    assert_eq!(names.join(" "), wanted, "after {change}\n{why}");
    project.sh("git checkout -q .; git clean -fdq");
}

#[track_caller]
fn edits_select(project: &Sandbox, edits: &[(&str, &str)]) {
    for (edit, wanted) in edits {
        selects(project, &format!("sed -i '{edit}' prices.ts"), wanted);
    }
}

fn ts_jest(is_isolated: bool) -> String {
    format!(
        "module.exports = {{ transform: {{ ts$: ['ts-jest', {{ tsconfig: {{ isolatedModules: {is_isolated},
             esModuleInterop: true, allowImportingTsExtensions: true, types: [], skipLibCheck: true }} }}] }} }};"
    )
}

#[test]
fn vitest_selects_by_function_in_each_pool() {
    let project = shop(ASSERT, &[]);
    record(&project, "vitest run --globals");
    edits_select(&project, EDITS);
    for pool in ["threads", "vmForks", "vmThreads"] {
        record(&project, &format!("vitest run --globals --pool {pool}"));
        edits_select(&project, &EDITS[1..5]);
    }
}

#[test]
fn vitest_files_that_share_their_modules_have_the_floor() {
    let project = project(&[
        ("memo.js", "let kept; const load = () => 1; export const get = () => (kept ??= load());"),
        ("a.test.js", "import { get } from './memo.js'; it('a', () => expect(get()).toBe(1));"),
        ("b.test.js", "import { get } from './memo.js'; it('b', () => expect(get()).toBe(1));"),
    ]);
    for pool in ["forks", "threads"] {
        record(
            &project,
            &format!("vitest run --globals --no-isolate --maxWorkers 1 --pool {pool}"),
        );
        selects(&project, "sed -i 's/=> 1/=> 2/' memo.js", "a b");
    }
}

#[test]
fn vitest_charges_what_its_server_reads_and_names_each_project() {
    let settings = "
        import { readFileSync } from 'fs';
        const inline = { name: 'inline', transform: (code) => code.replace('TEXT', () => readFileSync('text.txt', 'utf8')) };
        const test = (name) => ({ name, globals: true, include: [`${name}*.test.js`] });
        export default { test: { projects: [{ test: test('plain') }, { plugins: [inline], test: test('inlined') }] } };";
    let project = project(&[
        ("vitest.config.mjs", settings),
        ("text.txt", "1"),
        ("page.html", "<p>"),
        ("lib.js", "export const one = 1; // One."),
        ("inlined.test.js", "import './lib.js'; it('a', () => expect(TEXT).toBe(1));"),
        ("plain.test.js", "import './lib.js'; it('a', () => {});"),
        (
            "plain-raw.test.js",
            "import page from './page.html?raw'; it('a', () => expect(page).toMatch('p'));",
        ),
    ]);
    record(&project, "vitest run");
    assert_eq!(project.who("lib.js"), ["inlined.test.js (inlined)", "plain.test.js (plain)"]);
    assert!(project.who("text.txt").contains(&"inlined.test.js (inlined)".into()));
    assert!(project.who("page.html").contains(&"plain-raw.test.js (plain)".into()));
    // A plugin that rtrace does not know may read comments.
    selects(&project, "sed -i s/One/Two/ lib.js", "inlined");
}

#[test]
fn vitest_keeps_its_coverage_report_and_spares_the_threshold() {
    let project = shop(ASSERT, &[]);
    let command = "vitest run --globals --coverage --coverage.reporter json-summary --coverage.thresholds.functions 50";
    let report = || project.sh("cat coverage/coverage-summary.json").stdout;
    project.sh(command);
    let plain = report();
    record(&project, command);
    assert_eq!(report(), plain);
    edits_select(&project, &EDITS[1..5]);
    project.sh("sed -i 's,price / 5,(price + 0) / 5,' prices.ts");
    select(&project, command).exits(0).says("threshold was not checked").says("1 of 2");
}

#[test]
fn vitest_blames_the_file_that_fails_outside_its_tests() {
    let project = project(&[
        ("late.test.js", "it('a', () => void Promise.reject(new Error('late')));"),
        ("broken.test.js", "it('a', () => {"),
        ("good.test.js", "it('a', () => {});"),
    ]);
    project.try_sh("rtrace run -- vitest run --globals").exits(1);
    selects(&project, "true", "broken late");
}

#[test]
fn jest_selects_by_function_beside_its_own_coverage() {
    let project = shop(ASSERT, &[("jest.config.js", &ts_jest(true))]);
    record(&project, &format!("{JEST} -i"));
    edits_select(&project, EDITS);
    let command =
        format!("{JEST} -i --coverage --coverageProvider v8 --coverageReporters json-summary");
    let report = || project.sh("cat coverage/coverage-summary.json").stdout;
    project.sh(&command);
    let plain = report();
    record(&project, &command);
    assert_eq!(report(), plain);
    edits_select(&project, &EDITS[1..5]);
}

#[test]
fn jest_selects_by_function_where_it_only_adds_counters() {
    let test = |name| format!("it('runs', () => console.log(require('./prices.js').{name}(10)));");
    let prices = "exports.vat = (price) => price / 5;
                  exports.discount = function (price) { return price / 10; };
                  exports.text = () => String(exports.text) + new Error().stack.split('\\n')[1];";
    let project = project(&[
        ("jest.config.js", "module.exports = { transform: {}, coverageReporters: ['text'] };"),
        ("prices.js", prices),
        ("vat.test.js", &test("vat")),
        ("discount.test.js", &test("discount")),
        ("text.test.js", &test("text")),
    ]);
    let command = format!("{JEST} -i --coverage");
    let sorted =
        |text: String| std::collections::BTreeSet::from_iter(text.lines().map(String::from));
    let plain = sorted(project.sh(&command).stdout);
    assert_eq!(sorted(project.sh(&format!("rtrace run -- {command}")).stdout), plain);
    selects(&project, "sed -i 's,/ 5,/ 4,' prices.js", "text vat");
    selects(&project, "sed -i 's,/ 10,/ 4,' prices.js", "discount text");
}

#[test]
fn a_childs_read_counts_for_later_files_only_if_jests_process_can_keep_it() {
    let cat = |file| format!("require('child_process').execFileSync('cat', ['{file}'])");
    let environment = format!(
        "let kept; module.exports = class extends require('jest-environment-node').TestEnvironment {{
             async setup() {{ this.global.kept = kept ??= {}; }} }};",
        cat("shared.txt")
    );
    let first = format!("it('runs', () => {{ {}; require('./fail.js')().stack; }});", cat("a.txt"));
    let project = project(&[
        ("jest.config.js", "module.exports = { transform: {} };"),
        ("environment.js", &environment),
        ("fail.js", "// Fails.\nmodule.exports = () => new Error();"),
        ("a.test.js", &first),
        ("b.test.js", &format!("it('runs', () => void {});", cat("b.txt"))),
    ]);
    project
        .files(&["a.txt", "b.txt", "shared.txt"])
        .commit()
        .sh("ln -s $TOOLS/node/node_modules .");
    record(&project, &format!("{JEST} -i"));
    selects(&project, "echo >> a.txt", "a");
    selects(&project, "echo >> b.txt", "b");
    selects(&project, "sed -i s/Fails/Throws/ fail.js", "a");
    record(&project, &format!("{JEST} -i --env ./environment.js"));
    selects(&project, "echo >> shared.txt", "a b");
}

#[test]
fn where_jest_checks_types_they_count_for_the_importers() {
    let project = project(&[
        ("jest.config.js", &ts_jest(false)),
        ("tsconfig.json", "{}"),
        ("globals.d.ts", "declare function it(name: string, body: () => unknown): void;"),
        ("item.ts", "export type Item = { price: number }; // An item."),
        (
            "cart.ts",
            "import type { Item } from './item'; export const items: Item[] = [{ price: 1 }];",
        ),
        ("cart.test.ts", "import { items } from './cart'; it('a', () => void items);"),
        ("other.test.ts", "export {}; it('a', () => {});"),
    ]);
    project.sh("ln -s $TOOLS/node/node_modules .");
    record(&project, &format!("{JEST} -i"));
    selects(&project, "sed -i 's/An item/A thing/' item.ts", "");
    selects(&project, "sed -i s/number/string/ item.ts", "cart");
    selects(&project, "echo 'declare global { var it: 1 }' >> item.ts", "cart other");
    selects(&project, "mkdir new; echo 'export type A = 1' > new/a.ts", "");
    selects(&project, "mkdir new; echo 'declare var it: 1' > new/a.d.ts", "cart other");
    selects(&project, "sed -i s/string/number/ globals.d.ts", "cart other");
}

#[test]
fn a_function_that_is_printed_or_a_stack_that_is_read_counts_for_the_text() {
    let project = project(&[
        ("package.json", "{}"),
        ("lib.js", "exports.never = () => 7;\nexports.fail = () => new Error();"),
        (
            "data.test.js",
            "require('./lib'); it('a', () => expect(require('fs').readFileSync('lib.js')).toBeTruthy());",
        ),
        ("plain.test.js", "it('a', () => expect(require('./lib')).toBeTruthy());"),
        ("prints.test.js", "it('a', () => expect(`${require('./lib').never}`).toMatch('7'));"),
        (
            "stack.test.js",
            "it('a', () => expect(require('./lib').fail().stack).toMatch('lib.js:2'));",
        ),
    ]);
    record(&project, &format!("{JEST} -i"));
    selects(&project, "sed -i '1 i // A line.' lib.js", "data prints stack");
}

#[test]
fn node_and_mocha_select_by_function_of_what_node_loads() {
    let project = shop("import assert from 'assert'; import { it } from 'node:test';", &[]);
    record(&project, &format!("{NEW_NODE} --test"));
    edits_select(&project, &EDITS[..5]);

    // In series, the second file has the floor.
    let project = shop(ASSERT, &[]);
    let mocha =
        format!("{NEW_NODE} $TOOLS/node/node_modules/mocha/bin/mocha.js --fail-zero '*.test.ts'");
    record(&project, &format!("c8 -r json-summary {mocha}"));
    let floor = [("s,/ 10,/ 4,", "discount vat")];
    edits_select(&project, &[&EDITS[..3], &floor, &EDITS[4..5]].concat());
    let report = || project.sh("cat coverage/coverage-summary.json").stdout;
    let traced = report();
    project.sh(&format!("c8 -r json-summary {mocha}"));
    assert_eq!(traced, report());
    record(&project, &mocha);
    prints(select(&project, &mocha).exits(0), "0 passing");
    project.sh("sed -i 's,/ 5,/ 4,' prices.ts");
    prints(prints(select(&project, &mocha).exits(1), "0 passing"), "1 failing");
}

#[test]
fn mochas_root_hooks_count_for_every_file() {
    let project = project(&[
        ("lib.js", "exports.close = () => 1;"),
        (
            "test/a.js",
            "after(() => void require('../lib').close()); describe('a', () => it('a', () => {}));",
        ),
        ("test/b.js", "describe('b', () => it('b', () => {}));"),
    ]);
    record(&project, "mocha");
    selects(&project, "sed -i s/1/2/ lib.js", "test/a test/b");
    selects(&project, "echo 'global.leak = 1' > test/new.js", "test/a test/b");
}
