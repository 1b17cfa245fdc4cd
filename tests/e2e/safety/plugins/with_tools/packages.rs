//! Package managers as launchers, and what a change to `package.json` selects.

use super::super::{project, record, select};
use super::javascript::selects;

const TEST: &str = "require('node:test')('a', () => {});";
/// Where a package manager keeps its logs and caches. One in the temporary folder would be left out anyway.
const HOME: &str = "env HOME=$PWD/.home npm_config_update_notifier=false";

#[test]
fn a_script_depends_on_what_package_json_does() {
    let package = r#"{ "name": "shop", "version": "1.0.0", "dependencies": { "tax": "^1" },
        "scripts": { "test": "node --test", "docs": "true" } }"#;
    let project = project(&[
        ("package.json", package),
        ("package-lock.json", "{}"),
        ("plain.test.js", TEST),
        ("reads.test.js", "require('./package.json');"),
        ("told.test.js", "process.env.npm_package_version;"),
        ("user.test.js", "require('tax');"),
        ("node_modules/tax/index.js", "// One."),
    ]);
    project.sh("echo .home >> .git/info/exclude; mkdir .home");
    project.write("rtrace.toml", "ignore-environment = ['HOME', 'npm_config_*']\n").commit();
    for manager in ["npm test", "pnpm test", "yarn -s test"] {
        let command = format!("{HOME} {manager}");
        record(&project, &command);
        project.sh(&command);
        selects(&project, "echo '{ }' > package-lock.json", "");
        selects(&project, "sed -i 's/1.0.0/1.0.10/; s/true/false/' package.json", "reads told");
        selects(&project, "echo '// Two.' >> node_modules/tax/index.js", "user");
        project.write("node_modules/tax/index.js", "// One.\n");
        let all = "plain reads told user";
        selects(&project, "sed -i 's/docs/pretest/' package.json", all);
        selects(&project, "sed -i 's/\"name\"/\"type\": \"module\", &/' package.json", all);
    }
}

#[test]
fn a_workspace_has_ids_from_the_root_and_a_linter_is_no_dependency() {
    let own = r#"{ "version": "1.0.0", "scripts": { "test": "tsc --allowJs --noEmit --types node --typeRoots $TOOLS/node/node_modules/@types --skipLibCheck --lib es2020 --noCheck *.js && node --test" } }"#;
    let project = project(&[
        ("package.json", r#"{ "workspaces": ["a"] }"#),
        ("a/package.json", &own.replacen('{', r#"{ "name": "a","#, 1)),
        ("a/one.test.js", TEST),
        ("a/two.test.js", TEST),
    ]);
    record(&project, "npm test --workspaces");
    selects(&project, "sed -i s/1.0.0/2.0.0/ a/package.json", "");
    selects(&project, "echo 'throw 1' >> a/two.test.js", "a/two");
}

#[test]
fn what_is_installed_after_the_choice_runs_every_test() {
    let project = project(&[
        ("a.test.js", "require('tax');"),
        ("node_modules/tax/index.js", ""),
        (
            "test.sh",
            "[ ! -e ../new ] || { echo 'throw 1' > node_modules/tax/index.js; touch node_modules/.package-lock.json; }\nnode --test",
        ),
    ]);
    record(&project, "sh test.sh");
    project.sh("sleep 0.05; touch ../new; echo \"ignore = ['/**']\" > rtrace.toml");
    select(&project, "sh test.sh").exits(1).says("selected 0 of 1");
}

#[test]
fn a_search_for_tests_may_come_across_npms_log() {
    let project = project(&[
        ("package.json", r#"{"scripts": {"test": "node --test"}}"#),
        (".npmrc", "cache=cache"),
        (".gitignore", "cache"),
        ("a.test.js", "require('node:test')('it', () => {});"),
    ]);
    project.sh("npm test; rtrace run -- npm test; npm test; test -d cache/_logs");
    assert_eq!(project.sh("rtrace select --explain").stdout, "");
}
