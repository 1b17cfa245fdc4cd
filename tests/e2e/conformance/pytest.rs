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
        ("a_bystander", "pass"),
        ("b_user", "import price; assert price.total()"),
        ("c_reader", "assert open('tests/data.txt').readline() == 'ok\\n'"),
    ] {
        let token = &name[2..];
        let test = format!("from ran import ran\ndef test():\n    ran('{token}')\n    {body}\n");
        project.write(format!("tests/test_{name}.py"), test);
    }
}

pub const SERIAL: Row = Row {
    create,
    build: "",
    command: "python3 -m pytest -q",
    tests: &[
        ("bystander", "tests/test_a_bystander.py::test"),
        ("user", "tests/test_b_user.py::test"),
        ("reader", "tests/test_c_reader.py::test"),
    ],
    fixture: "tests/data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i 's/return 1/return 22/' price.py",
    source_selects: &["user", "reader"],
    add_test: "sed s/bystander/added/ tests/test_a_bystander.py > tests/test_added.py",
    addition_selects: &[],
};

pub const PARALLEL: Row = Row { command: "python3 -m pytest -q -n1", ..SERIAL };
