//! Sources that are judged in pieces.

use crate::check;

const PYTHON: &str = "
cat > shop.py <<END
RATE = 10
UNUSED = 11
print(12)
def tax():
    return RATE
def total():
    return 13
END
printf 'from shop import RATE as R\\ndef use():\\n    return R\\n' > alias.py
printf 'import shop\\ndef find(name):\\n    return getattr(shop, name)\\ndef run(text):\\n    return eval(text)\\n' > reflects.py";

#[test]
fn an_edit_of_python_selects_the_users_of_the_piece() {
    let all = "bodies data declarations tax top total";
    check(
        PYTHON,
        "test bodies: read shop.py bodies
         test data: read shop.py
         test declarations: read shop.py declarations
         test tax: read shop.py function=tax
         test top: read shop.py top
         test total: read shop.py function=total",
        &[
            ("", ""),
            ("sed -i '1i # A comment.' shop.py; echo >> shop.py", "data"),
            ("sed -i s/13/99/ shop.py", "bodies data total"),
            ("sed -i s/12/99/ shop.py", "data declarations top"),
            ("sed -i s/11/99/ shop.py", "data declarations"),
            ("sed -i s/10/99/ shop.py", "bodies data declarations tax"),
            ("sed -i s/total/renamed/ shop.py", "bodies data declarations total"),
            ("echo 'def (' >> shop.py", all),
            ("chmod +x shop.py", all),
            ("rm shop.py", all),
            ("select --changed shop.py", all),
        ],
    );
}

#[test]
fn a_declaration_reaches_the_code_that_could_name_it() {
    check(
        PYTHON,
        "module shop: read shop.py top
         test alias: floor shop, read alias.py function=use
         test importer: floor shop, read alias.py top
         test reflects: floor shop, read reflects.py function=find
         test runs: floor shop, read reflects.py function=run
         test stranger: read reflects.py function=run",
        &[
            ("sed -i s/13/99/ shop.py", ""),
            ("sed -i s/11/99/ shop.py", "reflects runs"),
            ("sed -i s/10/99/ shop.py", "alias reflects runs"),
            ("sed -i 1d shop.py", "alias importer reflects runs"),
        ],
    );
}

#[test]
fn an_edit_of_java_is_in_a_body_or_in_the_rest() {
    check(
        "echo 'class Tax { static final int RATE = 10; int of() { return 11; } }' > Tax.java",
        "test names: read Tax.java top\n test runs: read Tax.java top, read Tax.java bodies",
        &[
            ("echo '// A comment.' >> Tax.java", ""),
            ("sed -i s/11/99/ Tax.java", "runs"),
            ("sed -i s/10/99/ Tax.java", "names runs"),
            ("sed -i 's/int of/long of/' Tax.java", "runs"),
            ("sed -i 's/int of/public int hashCode/' Tax.java", "names runs"),
        ],
    );
}

#[test]
fn a_compiled_body_reaches_a_watched_program_only_through_the_tests_that_ran_it() {
    let all = "f g generated idle mixed unwatched";
    check(
        "printf 'int n = 10;\\nint f() { return 11; }\\nint g() { return 12; }\\n' > a.c",
        "origin compile: read a.c
         origin link: origin compile a.o
         origin generate: origin link generator
         origin link-table: origin generate table.c, origin compile a.o
         program watched: read a.c top, origin link program
         program with-table: read a.c top, origin link-table mixed
         test f: declared watched, read a.c function=f
         test g: declared watched, read a.c function=g
         test generated: origin generate table.c
         test idle: declared watched
         test mixed: declared with-table
         test unwatched: origin link program",
        &[
            ("sed -i s/11/99/ a.c", "f generated mixed unwatched"),
            ("sed -i s/11/99/ a.c; select --cautious", all),
            ("sed -i s/10/99/ a.c", all),
            ("echo 'int h() { return 13; }' >> a.c", all),
            ("select --changed a.c", all),
        ],
    );
}
