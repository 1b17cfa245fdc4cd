use super::Row;
use crate::sandbox::Sandbox;

fn create(project: &Sandbox) {
    project.write(".gitignore", "__pycache__/\n").write("tests/data.txt", "ok\n");
    project.write("price.py", "def total():\n    return 1\n");
    project.write(
        "ran.py",
        "import os\ndef ran(token): open(os.environ['RAN'] + '/' + token, 'w').close()\n",
    );
    for (name, body) in [
        ("a_reader", "assert open('tests/data.txt').readline() == 'ok\\n'"),
        ("b_user", "import price; assert price.total()"),
        ("c_bystander", "pass"),
    ] {
        let token = &name[2..];
        let test = format!(
            "import unittest\nfrom ran import ran\nclass Case(unittest.TestCase):\n    \
             def test(self):\n        ran('{token}')\n        {body}\n"
        );
        project.write(format!("tests/test_{name}.py"), test);
    }
}

pub const PYTEST: Row = Row {
    create,
    build: "",
    command: "python3 -m pytest -q",
    tests: &[
        ("reader", "tests/test_a_reader.py::Case::test"),
        ("user", "tests/test_b_user.py::Case::test"),
        ("bystander", "tests/test_c_bystander.py::Case::test"),
    ],
    fixture: "tests/data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i 's/return 1/return 22/' price.py",
    source_selects: &["user"],
    add_test: "sed s/bystander/added/ tests/test_c_bystander.py > tests/test_added.py",
    addition_selects: &[],
    reports: "python3 -m pytest --junitxml ../reports/all.xml",
};

pub const XDIST: Row = Row { command: "python3 -m pytest -q -n2", reports: "", ..PYTEST };

pub const UNITTEST: Row = Row {
    command: "python3 -m unittest discover -s tests",
    tests: &[
        ("reader", "test_a_reader.Case.test"),
        ("user", "test_b_user.Case.test"),
        ("bystander", "test_c_bystander.Case.test"),
    ],
    reports: "",
    ..PYTEST
};
