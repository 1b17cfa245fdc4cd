//! Runners' own caches and searches, which must hide nothing that a test depends on.

use super::super::*;

#[test]
fn a_warm_transform_cache_hides_nothing() {
    let inline = r#"
        const text = (_, file) => JSON.stringify(require('fs').readFileSync(file, 'utf8').trim());
        exports.process = (source) => ({ code: source.replace(/inline\('(.*?)'\)/g, text) });"#;
    let test = "test('it', () => expect(require('./query')).toBe('old'));";
    let project = project(&[
        ("jest.config.js", &settings("transform: { 'query.js$': './inline.js' },")),
        ("inline.js", inline),
        ("query.js", "module.exports = inline('query.sql');"),
        ("query.sql", "old"),
        ("a.test.js", test),
        ("b.test.js", test),
    ]);
    project.sh(JEST);
    for mode in ["-i", WORKERS] {
        let command = format!("{JEST} {mode}");
        record(&project, &command);
        project.selects_nothing();
        assert_eq!(project.sh("rtrace unused query.sql").stdout, "");
        project.write("query.sql", "new");
        assert_eq!(selected_with(&project, ""), "a.test.js b.test.js");
        select(&project, &command).exits(1);
        project.sh(&format!("git checkout -q .; {JEST} --no-cache"));
    }
}

#[test]
fn a_shared_compiler_service_hides_no_type() {
    let first = "
        import { empty } from './cart';
        // Jest runs the larger file first where it has no timings, and this comment makes it so.
        export type Name = string;
        test('it', () => expect(empty()).toEqual([]));";
    let second = "
        import type { Item } from './cart';
        import type { Name } from './a.test';
        test('it', () => void ([3, ''] as [Item, Name]));";
    let project = project(&[
        ("package.json", r#"{"jest": {"preset": "ts-jest"}}"#),
        (
            "tsconfig.json",
            r#"{"compilerOptions": {"esModuleInterop": true, "types": [], "lib": ["es5"]}, "files": ["jest.d.ts"]}"#,
        ),
        ("jest.d.ts", "declare const test: any, expect: any;"),
        ("cart.ts", "export type Item = number;\nexport const empty = () => [];"),
        ("a.test.ts", first),
        ("b.test.ts", second),
    ]);
    project.sh("ln -s $TOOLS/node/node_modules ../node_modules");
    record(&project, &format!("{JEST} -i"));
    project.selects_nothing();
    for file in ["cart.ts", "a.test.ts"] {
        assert_eq!(
            project.selected_after(&format!("echo ';' >> {file}")),
            ["a.test.ts", "b.test.ts"]
        );
    }
    assert_eq!(project.selected_after("echo ';' >> b.test.ts"), ["b.test.ts"]);
}

#[test]
fn a_mock_in_a_new_folder_runs_jests_tests() {
    let project = project(&[
        ("jest.config.js", &settings("")),
        ("node_modules/rate/index.js", "module.exports = 1;"),
        ("a.test.js", "test('it', () => expect(require('rate')).toBe(1));"),
    ]);
    for mode in ["-i", WORKERS] {
        let command = format!("{JEST} {mode}");
        record(&project, &command);
        project.write("new/other.js", "");
        assert!(!select(&project, &command).exits(0).stderr.contains("1 passed"));
        project.write("new/__mocks__/rate.js", "module.exports = 2;");
        select(&project, &command).exits(1);
        project.sh("rm -r new");
    }
}

#[test]
fn nodes_search_hides_no_listing_of_the_users() {
    let list = |folder| format!("require('fs').readdirSync('{folder}')");
    let project = project(&[
        ("setup.js", &format!("exports.globalSetup = () => {};", list("migrations"))),
        ("first.js", &format!("if (process.execArgv.includes('--test')) {};", list("seeds"))),
        ("migrations/1.sql", "1"),
        ("seeds/1.sql", "1"),
        ("a.test.js", "require('./price');"),
        ("price.js", "// Nothing."),
    ]);
    let command = format!(
        "env NODE_COMPILE_CACHE=../compiled {NEW_NODE} --test -r ./first.js --test-global-setup=./setup.js"
    );
    for _cold_and_warm in 0..2 {
        record(&project, &command);
        assert!(!project.manifest("a.test.js").to_string().contains("/compiled/v"));
        for change in ["touch migrations/2.sql", "touch seeds/2.sql", "echo 1 >> price.js"] {
            assert_eq!(project.selected_after(change), ["a.test.js"], "{change}");
        }
        assert!(project.selected_after("touch b.test.js other.txt").is_empty());
    }
}

#[test]
fn pytests_search_and_cache_hide_nothing_of_the_users() {
    let conftest = "
        import os
        seen = {}
        def pytest_collect_file(file_path):
            if file_path.name == 'test_a.py': seen['hook'] = os.listdir('hook')
        def pytest_generate_tests(metafunc):
            if metafunc.cls: seen['class'] = os.listdir('class')";
    let tests = "
        class TestIt:
            def test(self): pass
        def test_cache(cache):
            cache.set('rate', cache.get('rate', None) or open('rate.txt').read())";
    let project = project(&[
        ("conftest.py", conftest),
        ("test_a.py", tests),
        ("hook/1", "1"),
        ("class/1", "1"),
        ("rate.txt", "1"),
    ]);
    record(&project, &format!("{PYTEST} test_a.py::TestIt::test"));
    for change in ["touch hook/2", "touch class/2"] {
        assert_eq!(project.selected_after(change).len(), 1, "{change}");
    }
    for _cold_and_warm in 0..2 {
        record(&project, PYTEST);
        assert_eq!(project.selected_after("echo 2 > rate.txt"), ["test_a.py::test_cache"]);
    }
}

#[test]
fn old_bytecode_does_not_stand_in_for_a_source() {
    let project = project(&[
        ("shop.py", "RATE = 1"),
        ("test_a.py", "import shop\ndef test(): assert shop.RATE == 1"),
    ]);
    for file in ["shop.py", "test_a.py"] {
        record(&project, PYTEST);
        project.sh(&format!("cp -p {file} ../old; sed -i s/1/2/ {file}; touch -r ../old {file}"));
        select(&project, PYTEST).exits(1);
        project.sh("git checkout -q .");
    }
}

#[test]
fn a_new_commit_and_version_select_nothing_beside_freezegun_and_pytest_benchmark() {
    let test = "
        import freezegun, importlib.resources, shop, zlib
        with freezegun.freeze_time('2019-01-01'): pass
        @freezegun.freeze_time('2020-01-01')
        def test_frozen(): assert shop.vat() and importlib.resources.files('shop')";
    let shop = "__version__ = version = '1.0'\ndef vat(): return 20";
    let project = project(&[("shop.py", shop), ("test_it.py", test)]);
    let command = format!("{PYTEST} -p pytest_benchmark.plugin");
    record(&project, &command);
    project.sh("sed -i s/1.0/1.1/ shop.py");
    prints(select(project.commit(), &command), "1 deselected");
}
