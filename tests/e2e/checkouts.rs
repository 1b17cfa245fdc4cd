//! Projects that git does not keep.

use crate::sandbox::Sandbox;

/// `commit` puts the files under version control, and has it ignore `*.log`.
fn records_and_selects(commit: &str, unused: &[&str]) {
    let project = Sandbox::new();
    project.files(&["data/a", "data/b", "data/old", "data/run.log"]);
    project.write("run.sh", "rtrace case a -- cat data/a; rtrace case b -- cat data/b");
    project.sh(commit);
    project.sh("rtrace run -- sh -e run.sh");
    assert_eq!(project.sh("rtrace select").stdout, "");
    assert_eq!(project.sh("rtrace select --changed data/b").lines(), ["b"]);
    assert_eq!(project.sh("rtrace unused data").lines(), unused);
    project.write("data/a", "changed");
    assert_eq!(project.sh("rtrace select").lines(), ["a"]);
    assert_eq!(project.sh("rtrace select -- sh -e run.sh").stdout, "changed");
    if !commit.is_empty() {
        assert_eq!(project.sh("cd data; rtrace who a").lines(), ["a"]);
    }
}

#[test]
fn a_plain_folder_is_a_project() {
    records_and_selects("", &["data/old", "data/run.log"]);
}

mod with_tools {
    use super::*;

    #[test]
    fn a_mercurial_checkout_is_a_project() {
        let commit = "hg init; echo 'glob:*.log' > .hgignore; hg commit -qA -u test -m first";
        records_and_selects(commit, &["data/old"]);
    }

    #[test]
    fn a_subversion_checkout_is_a_project() {
        let commit = "svnadmin create ../server; svn checkout -q \"file://$(cd ../server; pwd)\" .
            svn propset -q svn:global-ignores '*.log' .; svn add -q --force .; svn commit -qm first";
        records_and_selects(commit, &["data/old"]);
    }
}
