//! Variables whose names are in no file, since they are put together as the test runs. The tests
//! reach them by another name too, so that only a plugin can tell, and no search of their text.

use super::super::*;

const UNRELATED: &str = "UNRELATED_SETTING=1";

#[test]
fn python_reports_what_it_reads() {
    let tests = "
        import os, subprocess, sys, traceback, unittest, urllib.request
        from unittest import mock
        table, get = os.environ, os.getenv
        def name(end): return 'SHOP' + chr(95) + end
        class Case(unittest.TestCase):
            def test_a_copies(self):
                subprocess.run(['true'], env={**os.environ, 'A': '1'})
                subprocess.run(['true'], env={k: v for k, v in table.items() if k != 'A'})
                subprocess.run(['true'], env=os.environ)
                with mock.patch.dict(os.environ, A='1'): pass
                old = os.environ.copy()
                os.environ.clear()
                os.environ.update(old)
                urllib.request.getproxies()
                try: table['NOTHING']
                except KeyError: assert 'variables' not in traceback.format_exc()
            def test_b_text(self): get(name('TEXT'))
            def test_c_bytes(self): name('BYTES').encode() in os.environb
            def test_d_child(self):
                subprocess.run([sys.executable, '-c', 'from os import getenv as get; get(%r)' % name('CHILD')])
            def test_e_all(self): [k for k in table if k.startswith(name(''))]";
    let project = project(&[("test_a.py", tests)]);
    let count = |variables: &str| project.sh(&format!("{variables} rtrace select")).lines().len();
    for command in [
        "$TOOLS/python-3.9/bin/python -m unittest",
        "$TOOLS/python-3.15/bin/python -m pytest -q -n1",
    ] {
        project.sh(&format!("ANOTHER_SETTING=1 rtrace run --replace -- {command}"));
        assert_eq!(count("ANOTHER_SETTING=1"), 0);
        assert_eq!(count(UNRELATED), 1);
        assert_eq!(count("SHOP_TEXT=1"), 4);
        assert_eq!(count("SHOP_BYTES=1"), 3);
        assert_eq!(count("SHOP_CHILD=1"), 2);
        assert_eq!(count("WSS_PROXY=1"), 5);
    }
}

#[test]
fn a_copy_that_python_keeps_counts_as_all() {
    let settings = "
        from pydantic_settings import BaseSettings
        class Settings(BaseSettings, env_prefix='shop_'):
            rate: int = 1
        def test(): assert Settings().rate == 1";
    let project = project(&[
        ("test_copy.py", "import os\ndef test(): dict(os.environ).get('ANY')"),
        ("test_settings.py", settings),
    ]);
    for file in ["test_copy.py", "test_settings.py"] {
        record(&project, &format!("{PYTEST} {file}"));
        assert_eq!(selected_with(&project, UNRELATED), format!("{file}::test"));
    }
}

fn check_node(command: &str) {
    let test =
        |body| format!("(globalThis.test || require('node:test'))('it', () => {{ {body} }});");
    let copies = "const { execSync, spawnSync } = require('child_process');
        execSync('true');
        spawnSync('true', { env: { ...process.env, A: '1' } });
        execSync('true', { env: Object.assign({}, process.env) });
        process.env.NUMBER = 1;
        require('assert').strictEqual(process.env.NUMBER, '1');";
    let project = project(&[
        ("jest.config.js", &settings("")),
        ("copies.test.js", &test(copies)),
        (
            "named.test.js",
            &test("const name = ['SHOP', 'RATE'].join('_');\n Reflect.get(process.env, name);"),
        ),
        ("keys.test.js", &test("const table = process.env; Object.keys(table);")),
        ("kept.test.js", &test("({ ...process.env });")),
    ]);
    for files in ["copies.test.js named.test.js", "keys.test.js", "kept.test.js"] {
        project.sh(&format!("ANOTHER_SETTING=1 rtrace run --replace -- {command} {files}"));
        let last = files.rsplit(' ').next().unwrap();
        assert!(selected_with(&project, "SHOP_RATE=2").contains(last));
        assert_eq!(selected_with(&project, UNRELATED), if last == files { last } else { "" });
    }
}

#[test]
fn node_reports_what_it_reads() {
    check_node("node --test");
    check_node(&format!("{NEW_NODE} --test"));
}

#[test]
fn jest_reports_what_it_reads() {
    check_node(&format!("{JEST} -i"));
}

#[test]
fn jests_workers_report_what_they_read() {
    check_node(&format!("{JEST} {WORKERS}"));
}

#[test]
fn node_can_still_clone_its_variables_and_shows_no_plugin() {
    let test = "
        const assert = require('assert');
        const { Worker } = require('worker_threads');
        assert.equal(structuredClone({ it: process.env }).it.CI, 'true');
        new Worker('require(\"assert\")(require(\"worker_threads\").workerData.CI)', { eval: true, workerData: process.env });
        assert(!/rtrace/.test(new Error().stack + process.execArgv));";
    let project = project(&[("a.test.js", test)]);
    for command in ["node a.test.js", "node --test", &format!("{NEW_NODE} --test")] {
        record(&project, command);
    }
}
