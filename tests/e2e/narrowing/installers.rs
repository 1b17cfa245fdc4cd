//! Commands that install the project before they test it.

use crate::sandbox::Sandbox;

/// It needs nothing from the network, and puts the README in its package as most do.
const BACK_END: &str = r#"
import os, pathlib, zipfile
def build(folder, files):
    about = 'Metadata-Version: 2.1\nName: shop\nVersion: 1\n\n' + open('README.md').read()
    info = {'METADATA': about, 'WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n'}
    files.update({f'shop-1.dist-info/{name}': text for name, text in info.items()})
    files['shop-1.dist-info/RECORD'] = ''.join(f'{it},,\n' for it in [*files, 'shop-1.dist-info/RECORD'])
    with zipfile.ZipFile(f'{folder}/shop-1-py3-none-any.whl', 'w') as wheel:
        for name, text in files.items(): wheel.writestr(name, text)
    return 'shop-1-py3-none-any.whl'
def build_wheel(wheel_directory, *_, **__):
    return build(wheel_directory, {f'shop/{it.name}': it.read_text() for it in pathlib.Path('src/shop').iterdir() if it.is_file()})
def build_editable(wheel_directory, *_, **__):
    return build(wheel_directory, {'shop.pth': os.path.abspath('src')})
"#;
const SETTINGS: &str = "
[build-system]
requires = []
build-backend = 'back_end'
backend-path = ['.']
[project]
name = 'shop'
version = '1'
[tool.tox.env_run_base]
package = 'wheel'
commands = [['python', '-m', 'unittest', '-v']]
";
const TESTS: &str = "
import os, shop, unittest
class Shop(unittest.TestCase):
    def test_a(self): assert shop.vat() < 50
    def test_b(self): assert shop.total() and not os.environ.get('STRICT')
    def test_c(self): open(shop.__path__[0] + '/rates.txt').close()
";

/// Records the command, and then selects for each change in a clone that has no environment at first.
fn check(command: &str, changes: &[(&str, &str)]) {
    let project = Sandbox::new();
    project.write("back_end.py", BACK_END).write("pyproject.toml", SETTINGS);
    project.write("src/shop/__init__.py", "def vat(): return 11\ndef total(): return 12\n");
    project.write("test_it.py", TESTS).files(&["README.md", "src/shop/rates.txt"]);
    project.write(".gitignore", ".tox\n.venv\nuv.lock\n__pycache__\n").commit();
    let folder = project.folder.path().display();
    let caches =
        format!("export UV_CACHE_DIR={folder}/uv VIRTUALENV_OVERRIDE_APP_DATA={folder}/data");
    project.sh(&format!("{caches}; rtrace run --strict -- {command}")).says("3 passed");
    project.sh("git clone -q . ../job; cp -r .rtrace ../job");
    for (change, expected) in changes {
        let line =
            format!("{caches}; cd ../job; git checkout -q .; {change}; rtrace select -- {command}");
        let ran = project.try_sh(&line);
        let said = ran.stdout + &ran.stderr;
        let tests = said.lines().filter_map(|it| {
            Some(format!("{} {}", it.strip_prefix("test_")?.get(..1)?, it.rsplit_once(" ... ")?.1))
        });
        assert_eq!(Vec::from_iter(tests).join(", "), *expected, "{change}\n{said}");
    }
}

mod with_tools {
    use super::*;

    #[test]
    fn tox_selects_by_what_it_has_installed() {
        check(
            "tox",
            &[
                ("echo >> README.md", ""),
                (
                    "sed -i s/11/99/ src/shop/__init__.py; echo >> src/shop/rates.txt",
                    "a FAIL, c ok",
                ),
                ("echo \"set_env.STRICT = '1'\" >> pyproject.toml", "a ok, b FAIL, c ok"),
            ],
        );
    }

    #[test]
    fn uv_selects_by_what_it_has_installed() {
        check(
            "uv run --offline python -m unittest -v",
            &[("echo >> README.md", ""), ("sed -i s/11/99/ src/shop/__init__.py", "a FAIL")],
        );
    }
}
