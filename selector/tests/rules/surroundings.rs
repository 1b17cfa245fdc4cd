//! Variables, and servers outside the run.

use crate::check;

const NAMERS: &str =
    "echo 'echo $SHOP_MODE $GITHUB_SHOP $IGNORED_SHOP' > names.sh; echo true > plain.sh";
const READERS: &str = "
    test all: note all-variables -
    test names: exec names.sh
    test plain: exec plain.sh
    test reads: note variable SHOP_MODE
    test heir: floor reads";

#[test]
fn a_variable_selects_the_tests_that_could_read_it() {
    let everyone = "all heir names plain reads";
    for (run, tests) in [
        ("had SHOP_MODE", "all heir names reads"),
        ("had SHOP_OTHER", "all"),
        ("had SHOP_OTHER, command $SHOP_OTHER", everyone),
        ("had IGNORED_SHOP", ""),
        // One of a CI job's own, and one whose name a tool puts together.
        ("had GITHUB_SHOP", "names"),
        ("had GTEST_SHOP", everyone),
    ] {
        let expected =
            Vec::from_iter(tests.split_whitespace().map(|it| format!("{it}:environment")));
        check(NAMERS, &format!("run: {run}{READERS}"), &[("", &expected.join(" "))]);
    }
}

#[test]
fn a_declared_variable_selects_every_test() {
    let tree = r#"echo 'environment = ["SHOP_MODE"]' > rtrace.toml"#;
    check(tree, "run: had SHOP_MODE\n test A:", &[("", "A:context")]);
}

const CLIENTS: &str = "
    run: served 127.0.0.1:9000
    test early: note connection 127.0.0.1:9000
    test postgres: note connection 127.0.0.1:5432
    test reader: read used, read schema.sql
    test redis: note connection /run/redis.sock
    test web: note connection 127.0.0.1:8000";
const ALL_CLIENTS: &str = "postgres:server redis:server web:server";

#[test]
fn without_git_the_clients_of_a_server_always_run() {
    check("touch used schema.sql", CLIENTS, &[("", ALL_CLIENTS)]);
}

mod with_git {
    use super::*;

    #[test]
    fn a_server_may_read_all_but_prose_and_a_stock_one_only_what_no_test_uses() {
        check(
            "mkdir docs; touch used unused schema.sql README docs/a.md; echo '*.log' > .gitignore; commit",
            CLIENTS,
            &[
                ("", ""),
                ("echo | tee README docs/a.md > a.log", ""),
                ("echo > used", "reader web:server"),
                ("echo > schema.sql", "postgres:server reader redis:server web:server"),
                ("echo > unused", ALL_CLIENTS),
                ("rm unused", ALL_CLIENTS),
                ("touch new", ALL_CLIENTS),
                ("select --changed unused", ALL_CLIENTS),
                ("select --changed README", ""),
            ],
        );
    }
}
