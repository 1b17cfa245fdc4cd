//! Environment variables select their readers, with no declaration.

use crate::sandbox::Sandbox;

const JOB: &str = "export GITHUB_RUN_ID=$$ GITHUB_SHA=3f9a1c7b$$ CI_JOB_ID=$$ HOSTNAME=runner-$$ \
    RUNNER_TEMP=/tmp/$$ BUILD_NUMBER=$$ CI_JOB_TOKEN=t0k3n$$";

fn shop(project: &Sandbox) -> &Sandbox {
    project.script("currency.sh", r#"test "$SHOP_CURRENCY" = EUR"#);
    project.script("unset.sh", r#"test -z "$DUTY_FREE""#).script("sum.sh", "test 1 = 1");
    project.script("built.sh", r#"for it in A B; do eval "echo \$RATE_$it"; done"#);
    project
        .write("main.c", "#include <stdlib.h>\nint main(void) { return !getenv(\"SHOP_LAND\"); }");
    project.script(
        "run",
        r#"for it in *.sh; do rtrace case $it -- ./$it; done; rtrace case c -- ./main"#,
    );
    project.write("rtrace.toml", "").write(".gitignore", "main\n").commit()
}

on_both_backends! {
    fn a_variable_selects_the_tests_that_could_read_it(project) {
        let set = "export SHOP_CURRENCY=EUR SHOP_LAND=DE";
        shop(project).sh(&format!("{set}; rtrace build -- gcc main.c -o main; rtrace run -- ./run"));
        let selected = |change: &str| project.selected_at_end_of(&format!("{set}; {change}"));
        assert!(selected(":").is_empty());
        assert_eq!(selected("SHOP_CURRENCY=USD"), ["built.sh", "currency.sh"]);
        assert_eq!(selected("unset SHOP_CURRENCY"), ["built.sh", "currency.sh"]);
        assert_eq!(selected("export DUTY_FREE="), ["built.sh", "unset.sh"]);
        assert_eq!(selected("export RATE_A=1"), ["built.sh"]);
        assert_eq!(selected("SHOP_LAND=FR"), ["built.sh", "c"]);
        // The loader has these letters, inside another word.
        assert!(!selected("export RAN=1").contains(&"sum.sh".into()));
        for of_libc in ["LC_NUMERIC=de_DE", "TZ=Asia/Tokyo", "POSIXLY_CORRECT=1", "PATH=$PATH:/opt"] {
            assert_eq!(selected(&format!("export {of_libc}")).len(), 5, "{of_libc}");
        }
        project.write("rtrace.toml", "ignore-environment = ['SHOP_*']");
        assert!(selected("SHOP_CURRENCY=USD").is_empty());
        assert_eq!(selected("rm main; export RATE_A=1"), ["built.sh", "c"]);
    }
}

#[test]
fn a_fresh_job_selects_only_the_tests_that_name_one_of_its_variables() {
    let project = Sandbox::new();
    project.write("test_sum.py", "import os\ndef test_sum(): assert os.environ['DATA']\n");
    project.script("report.sh", "echo $GITHUB_RUN_ID").script("sum.sh", "echo $DATA $DB $PWD");
    project.write("ci.yml", "DB: postgres://shop:swordfish@localhost/shop\n").commit();
    let settings = "export DATA=$PWD/data DB=postgres://shop:swordfish@localhost/shop";
    project.sh(&format!(
        "{JOB}; {settings}; rtrace run -- bash -c 'pytest -q; for it in *.sh; do rtrace case $it -- bash $it; done'"
    ));
    // Another machine has another key.
    let clone = "git clone -q . ../job; cp -r .rtrace ../job; cd ../job; RTRACE_KEY=other";
    assert_eq!(project.selected_at_end_of(&format!("{clone}; {JOB}; {settings}")), ["report.sh"]);
}

#[test]
fn a_plugin_s_word_reaches_the_later_tests_of_its_process() {
    let project = Sandbox::new();
    project.script(
        "runner",
        r#"mark() { test -e /dev/null/rtrace/1/$1 || :; }
           for id in first reads later all; do
               mark begin/kind=test/id=$id
               case $id in reads) mark variable/name=%57IDGETZ; mark variable/name=%43I_JOB_ID;; all) mark variable/all=1;; esac
               mark end/kind=test/id=$id/outcome=passed
           done"#,
    );
    project.record("./runner");
    assert_eq!(project.selected_at_end_of("export WIDGETZ=1"), ["all", "later", "reads"]);
    assert_eq!(project.selected_at_end_of("export GADGETZ=1"), ["all"]);
    assert_eq!(project.selected_at_end_of("export CI_JOB_ID=1"), ["all", "later", "reads"]);
    assert!(project.selected_at_end_of("export CI_JOB_URL=1").is_empty());
}

#[test]
fn a_name_is_found_in_an_archive() {
    let project = Sandbox::new();
    project.sh(
        "python3 -c \"import zipfile; zipfile.ZipFile('a.jar', 'w', 8).writestr('A.class', 'SHOP_LAND ' * 9)\"",
    );
    project.commit().record("rtrace case jar -- cat a.jar >/dev/null; rtrace case other -- true");
    assert_eq!(project.selected_at_end_of("export SHOP_LAND=FR"), ["jar"]);
}

#[test]
fn a_program_that_prints_the_environment_reads_it() {
    let project = Sandbox::new();
    project.script(
        "run",
        "rtrace case all -- env -u A; rtrace case one -- printenv WIDGET$(echo Z)
         rtrace case starts -- env A=1 true",
    );
    project.sh("WIDGETZ=1 rtrace run -- ./run");
    assert_eq!(project.selected_at_end_of("export WIDGETZ=1 GADGETZ=1"), ["all"]);
    assert_eq!(project.selected_at_end_of("export WIDGETZ=2"), ["all", "one"]);
}

#[test]
fn the_command_itself_may_read_a_variable() {
    let project = Sandbox::new();
    project.record("rtrace case A -- test -z \"$WIDGETZ\"");
    assert_eq!(project.selected_at_end_of("export WIDGETZ=1"), ["A"]);
    assert!(project.selected_at_end_of("export GADGETZ=1").is_empty());
}
