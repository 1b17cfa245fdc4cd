//! Which words of a command are kept, across all runners and launchers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use bstr::BString;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::list::follow;
use crate::shared::command::flags::{Part, Style, Syntax, Takes, Treatment, strip};
use crate::shared::command::{KeptWords, StartingPoint};
use crate::{go, jvm, native, node, python, rust};

/// A project beside a folder of installed tools. Only how each file starts matters here.
fn project() -> (TempDir, StartingPoint) {
    let top = tempfile::tempdir().unwrap();
    let path = top.path().canonicalize().unwrap();
    let compiled = "python node go cargo ctest java env timeout nice uv make sh".split(' ');
    let files = compiled.map(|name| (format!("bin/{name}"), "\x7fELF")).chain(
        [
            ("bin/pytest", "#!python\nfrom pytest import console_main"),
            ("bin/coverage", "#!python\nfrom coverage.cmdline import main"),
            ("bin/npx", "#!node"),
            ("bin/yarn", "#!node"),
            ("bin/mvn", "#!sh\nclassworlds"),
            ("bin/gradle", "#!sh\nrun-in-docker"),
            ("shop/gradlew", "#!sh\ngradle-wrapper.jar"),
            ("shop/mvnw", "#!sh\nexport DB=$1"),
            ("shop/tools/pytest", "#!python\nfrom pytest import console_main"),
            ("shop/build/ctest", "\x7fELF"),
            ("shop/node_modules/.bin/jest", "#!node\njest-cli"),
            ("shop/node_modules/.bin/vitest", "#!node\nimport './dist/cli.js'"),
            ("shop/node_modules/.bin/mocha", "#!node\nrequire('../lib/cli')"),
            ("bin/npm", "#!node"),
            (
                "shop/package.json",
                r#"{"scripts": {"pytest": "./mine", "test": "tsc && A=b vitest run", "all": "jest; x"}}"#,
            ),
            ("shop/tests/a.py", ""),
            ("shop/sub/pytest.ini", ""),
            ("shop/sub/tests/b.py", ""),
        ]
        .map(|(name, text)| (name.to_owned(), text)),
    );
    for (name, text) in files {
        let file = path.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
    }
    fs::create_dir(path.join("shop/.git")).unwrap();
    (
        top,
        StartingPoint {
            folder: path.join("shop"),
            path: path.join("bin").into(),
            has_packages: false,
        },
    )
}

fn words(line: &str) -> Vec<BString> {
    line.split_whitespace().map(Into::into).collect()
}

fn kept_in(start: &StartingPoint, command: &[BString]) -> KeptWords {
    follow(command, start).unwrap_or_else(|| KeptWords::whole(command))
}

/// The words between `[` and `]` are left out. A `!` at the end says that tests are too.
const COMMANDS: &str = "
    python -m pytest [ -qx -k one tests --junitxml=r.xml ] !
    python -Bu -W error -mpytest [ -n4 -m slow -vv tests/a.py::t ] !
    uv run --with pytest -q pytest --db postgres tests -W error [ tests ]
    env -u A B=1 timeout -k 1 5 nice coverage run --source a -m pytest [ -q ]
    pytest -Werror @args tests [ -q ] --level -1 --verb -k @more
    pytest --group 2 --html tests [ --html=a.html ] no-such-path
    pytest [ --splits 2 --group 1 ] --cov tests -- -q !
    python -m unittest [ -v -k a tests.b ] --fail !
    python -m unittest discover [ -v ] tests
    python -m unittest [ discover -v ]
    npx jest --ci false -i [ -t a src --test-name-pattern=b ] --colors !
    yarn jest --setupFiles=a b [ --verbose --reporters c d ] --roots e f -tx g
    node --experimental-vm-modules node_modules/.bin/jest [ --bail a ] !
    npx vitest run [ -t a --shard=1/2 src --reporter dot ] --pool forks !
    npx mocha [ -g a -R dot ] --parallel test/a.js !
    npm test [ -- --shard=1/2 --reporter dot ] !
    yarn test --coverage [ --bail 1 ]
    npm run all -- -t a
    node --import x --test [ --test-reporter=tap a.js ]
    node --test a.js --test-reporter=tap
    node run.js --test --test-reporter tap
    go test -v -count 0 [ --test.run TestA ./a/... ] -race -args -run x !
    go test [ . ] -golden ./a [ -failfast ] b -run c
    go test -gcflags=-N ./a
    cargo +nightly test [ -q ] -p a [ one ] -- --test-threads=1 [ --skip x ] --nocapture !
    cargo test [ -- --exact a ] !
    cargo test -- --db --skip x
    cargo run -- test -q
    cargo nextest run --release -F a [ parser -j 2 --partition hash:1/2 ] !
    ctest --test-dir b [ -j 4 -VV --output-junit r.xml -j8 -LE slow --no-tests=error ] -C Debug !
    ctest -FA -V [ --rerun-failed -j ] -- -V !
    ctest --build-and-test a b --test-command c -V
    mvn [ -B -q ] verify [ -Dtest=A#b ] -Dtested=1 -Pci [ --color never ] -pl core !
    mvn test [ -pl a,b -am ] -o !
    ./gradlew test [ --tests a.B --console=plain ] -x lint !
    ./gradlew test [ --exclude-task=:a:test ] --exclude-task=:a:generate !
    java -Da -jar junit-platform-console-standalone.jar -cp out [ -c A --details none ] !
    java -cp a Main org.junit.platform.console.ConsoleLauncher -c A
    make pytest DB=sqlite -k
    sh run.sh pytest -q --gtest_filter=a
    python run.py -m pytest -q
    env -C sub pytest -q
    env PATH=tools pytest -q
    tools/pytest -q
    build/ctest -V
    yarn pytest -q
    gradle test -q
    ./mvnw -q";

#[test]
fn only_the_harmless_flags_of_the_runner_that_gets_them_are_left_out() {
    let (_top, start) = project();
    for line in COMMANDS.trim().lines() {
        let (line, filtered) = line.strip_suffix('!').map_or((line, false), |line| (line, true));
        let command = words(&line.replace(['[', ']'], ""));
        let kept = words(&String::from_iter(line.split(['[', ']']).step_by(2)));
        assert_eq!(kept_in(&start, &command), KeptWords { words: kept, filtered }, "{line}");
    }
}

#[test]
fn a_cluster_keeps_its_other_letters_and_a_path_its_settings() {
    let (_top, start) = project();
    for (command, kept) in [
        ("pytest -svxk a", "pytest -s"),
        ("pytest -qZ tests", "pytest -qZ tests"),
        ("pytest sub/tests/b.py ./sub/tests", "pytest ./sub"),
        ("pytest tests sub", "pytest ./ ./sub"),
        ("pytest ../shop/tests", "pytest ../shop/tests"),
    ] {
        assert_eq!(kept_in(&start, &words(command)).words, words(kept));
    }
}

const SYNTAXES: [&Syntax; 14] = [
    &python::pytest::command::SYNTAX,
    &python::unittest::command::SYNTAX,
    &node::jest::command::SYNTAX,
    &node::mocha::command::SYNTAX,
    &node::vitest::command::SYNTAX,
    &node::command::SYNTAX,
    &go::command::SYNTAX,
    &rust::command::CARGO,
    &rust::command::LIBTEST,
    &rust::command::NEXTEST,
    &native::ctest::flags::SYNTAX,
    &jvm::junit::command::MAVEN,
    &jvm::junit::command::GRADLE,
    &jvm::junit::command::CONSOLE,
];

/// One flag of a table with values that it takes, or an unknown one, and whether it must stay.
fn spell(syntax: &Syntax, (pick, count, attach): (usize, usize, bool)) -> (Vec<BString>, bool) {
    let rows = syntax.flags.iter().flat_map(|(treatment, takes, names)| {
        let plain = names.split_whitespace().filter(|name| !name.contains('*'));
        plain.map(move |name| (*treatment, *takes, name))
    });
    let rows = Vec::from_iter(rows);
    let Some(&(treatment, takes, name)) = rows.get(pick % (rows.len() * 5 / 4)) else {
        return (words(&format!("--mine{}", " tests".repeat(count + 1))), true);
    };
    let values = match takes {
        Takes::Nothing => String::new(),
        Takes::One => "pytest".into(),
        Takes::Many => "a ".repeat(count + 1),
        Takes::Matching(pattern) | Takes::Maybe(pattern) => {
            pattern.split('|').next().unwrap().replace('*', "7")
        }
    };
    let joint = match (attach && !values.is_empty(), syntax.style) {
        (false, _) => " ",
        (true, Style::Letters) if name.len() == 2 => "",
        (true, _) => "=",
    };
    (words(&format!("{name}{joint}{values}")), treatment == Treatment::Stays)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(13), cases: 2000, ..Config::default() })]

    #[test]
    fn a_flag_stays_or_goes_with_its_own_values_whatever_is_around_it(
        syntax in 0..SYNTAXES.len(),
        flags in prop::collection::vec((0..1000usize, 0..3usize, any::<bool>()), 0..8),
    ) {
        let syntax = SYNTAXES[syntax];
        let flags = Vec::from_iter(flags.into_iter().map(|flag| spell(syntax, flag)));
        let command = Vec::from_iter(flags.iter().flat_map(|(words, _)| words.clone()));
        let kept = flags.iter().filter(|(_, stays)| *stays).flat_map(|(words, _)| words.clone());
        prop_assert_eq!(strip(&syntax.parse(&command), Treatment::Filters).words, Vec::from_iter(kept));
    }

    #[test]
    fn no_word_is_lost_and_none_after_an_unknown_flag_is_taken_for_a_path(
        syntax in 0..SYNTAXES.len(),
        command in prop::collection::vec("(--?|@)?(k|t|j|p|mine|true|1|-|=|run|skip){0,2}", 0..8),
    ) {
        let syntax = SYNTAXES[syntax];
        let command = Vec::from_iter(command.into_iter().map(BString::from));
        let parts = syntax.parse(&command);
        for pair in parts.windows(2) {
            let is_open = matches!(&pair[0], Part::Unknown(words) if !words[0].contains(&b'='));
            prop_assert!(!is_open || pair[1].word().is_none());
        }
        // A cluster of letters becomes several flags.
        let signs = |words: &[BString]| bstr::concat(words).into_iter().filter(|it| *it != b'-');
        let parsed = Vec::from_iter(parts.iter().flat_map(Part::words).cloned());
        prop_assert!(signs(&parsed).eq(signs(&command)));
    }
}

#[test]
fn any_words_behind_any_program_give_an_answer() {
    let (_top, start) = project();
    let known = Vec::from_iter(COMMANDS.split_whitespace().chain(["", "-", "-m", "--", "="]));
    let config = Config { rng_seed: RngSeed::Fixed(13), cases: 2000, ..Config::default() };
    let starts = Vec::from_iter(COMMANDS.trim().lines().map(words));
    let tail = prop::collection::vec(prop::sample::select(known), 0..4);
    proptest!(config, |(line in prop::sample::select(starts), cut in 1..6usize, tail in tail)| {
        let command = line.into_iter().take(cut).chain(tail.into_iter().map(BString::from));
        let command = Vec::from_iter(command);
        prop_assert_eq!(&kept_in(&start, &command).words[0], &command[0]);
    });
}
