//! What `rtrace.toml` adds and takes away.

use crate::check;

#[test]
fn paths_can_be_ignored_or_be_inputs_of_some_tests_or_all() {
    check(
        r#"mkdir logs data; touch logs/a data/a.sql lock; cat > rtrace.toml <<END
ignore = ["logs"]
select-all = ["lock"]
[[test]]
ids = ["db[*]"]
inputs = ["data/*.sql"]
END"#,
        "test db[1]:\n test db1:\n test logs: read logs/a, list logs",
        &[
            ("", ""),
            ("echo | tee logs/a > logs/b", ""),
            ("echo > lock", "db1:select-all db[1]:select-all logs:select-all"),
            ("echo > data/a.sql", "db[1]:input"),
            ("touch data/b.sql", "db[1]:input"),
            ("mkdir data/deep; touch data/b.txt data/deep/b.sql", ""),
            ("select --changed data", "db[1]:input"),
        ],
    );
}

#[test]
fn a_test_can_always_run() {
    let tree = r#"echo 'always-run = ["smoke*"]' > rtrace.toml"#;
    check(tree, "test no-smoke:\n test smoke1:", &[("", "smoke1:always-run")]);
}

#[test]
fn a_declared_server_has_only_its_inputs_while_they_exist() {
    let config = r#"cat > rtrace.toml <<END
[[service]]
addresses = ["*:8000"]
inputs = ["server"]
END"#;
    let graph = "fixture F: note connection 127.0.0.1:8000\n test A: declared F\n test B:";
    let rows = [("touch other", ""), ("touch server/a", "A:input")];
    check(&format!("mkdir server; {config}"), graph, &rows);
    check(config, graph, &[("", "A:server")]);
}
