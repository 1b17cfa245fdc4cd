//! Rust and Go, whose runners build their own tests.

use super::Row;
use crate::sandbox::Sandbox;

fn create_crates(project: &Sandbox) {
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    project.write(".gitignore", "target/\n").write("data.txt", "ok\n");
    project.write("Cargo.toml", package("shop") + "[workspace]\nmembers = ['price']\n");
    let test = |token: &str, body| {
        format!(
            "#[test]\nfn it() {{
                 std::fs::write(std::env::var(\"RAN\").unwrap() + \"/{token}\", \"\").unwrap(); {body}
             }}\n"
        )
    };
    let read = r#"assert!(std::fs::read("data.txt").unwrap().starts_with(b"ok\n"));"#;
    project
        .write("tests/bystander.rs", test("bystander", ""))
        .write("tests/reader.rs", test("reader", read));
    project.write("price/Cargo.toml", package("price") + "[lib]\ntest = false\n");
    project.write("price/tests/user.rs", test("user", "assert!(price::total() > 0);"));
    project.write(
        "price/src/lib.rs",
        "/// ```\n/// std::fs::write(std::env::var(\"RAN\").unwrap() + \"/doc\", \"\").unwrap();\n\
         /// ```\npub fn total() -> u8 { 1 }\n",
    );
    project.sh("cargo generate-lockfile -q --offline");
}

pub const CARGO: Row = Row {
    create: create_crates,
    build: "",
    command: "cargo test --workspace --offline",
    tests: &[
        ("bystander", "shop tests/bystander.rs"),
        ("reader", "shop tests/reader.rs"),
        ("user", "price price/tests/user.rs"),
        ("doc", "price doctests"),
    ],
    fixture: "data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i 's/{ 1 }/{ 22 }/' price/src/lib.rs",
    source_selects: &["user", "doc"],
    add_test: "sed s/bystander/added/ tests/bystander.rs > tests/added.rs",
    addition_selects: &[],
    reports: "",
};

pub const NEXTEST: Row = Row {
    command: "cargo nextest run --workspace --offline",
    tests: &[
        ("bystander", "shop::bystander it"),
        ("reader", "shop::reader it"),
        ("user", "price::user it"),
    ],
    source_selects: &["user"],
    reports: "echo 'profile.default.junit.path = \"all.xml\"' > ../nextest.toml
              cargo nextest run --workspace --offline --no-fail-fast --config-file $PWD/../nextest.toml || :
              mv target/nextest/default/all.xml ../reports",
    ..CARGO
};

fn create_module(project: &Sandbox) {
    project.write("go.mod", "module shop\n\ngo 1.21\n").write("reader/testdata/data.txt", "ok\n");
    project.write("price/price.go", "package price\n\nfunc Total() int { return 1 }\n");
    let read = r#"if b, _ := os.ReadFile("testdata/data.txt"); b[0] != 'o' { t.Fail() }"#;
    for (token, import, body) in [
        ("bystander", "", ""),
        ("user", "\"shop/price\"", "if price.Total() == 0 { t.Fail() }"),
        ("reader", "", read),
    ] {
        let test = format!(
            "package {token}\nimport (\"os\"; \"testing\"; {import})\nfunc TestIt(t *testing.T) {{
                 os.WriteFile(os.Getenv(\"RAN\") + \"/{token}\", nil, 0o644)\n{body}\n}}\n"
        );
        project.write(format!("{token}/it_test.go"), test);
    }
}

pub const GO: Row = Row {
    create: create_module,
    build: "",
    command: "go test ./...",
    tests: &[("bystander", "go ./bystander"), ("user", "go ./user"), ("reader", "go ./reader")],
    fixture: "reader/testdata/data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i 's/return 1/return 22/' price/price.go",
    source_selects: &["user"],
    add_test: "mkdir added; sed s/bystander/added/ bystander/it_test.go > added/it_test.go",
    addition_selects: &[],
    reports: "",
};

fn create_one_binary(project: &Sandbox) {
    create_crates(project);
    project.sh("for name in bystander reader; do sed s/it\\(/$name\\(/ tests/$name.rs; done > all
        rm tests/*; mv all tests/all.rs");
}

pub const CARGO_WITH_ONE_THREAD: Row = Row {
    create: create_one_binary,
    command: "cargo test --workspace --offline --tests -- --test-threads=1",
    tests: &[
        ("bystander", "shop tests/all.rs bystander"),
        ("reader", "shop tests/all.rs reader"),
        ("user", "price price/tests/user.rs it"),
    ],
    add_test: "sed s/user/added/ price/tests/user.rs > price/tests/added.rs",
    reports: "",
    ..NEXTEST
};
