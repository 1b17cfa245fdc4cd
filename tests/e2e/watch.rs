//! `rtrace watch`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use regex::Regex;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, binary, repository};

struct Watching(Child, Receiver<Value>);

impl Watching {
    /// Each test reads the file of its name, and writes one that git does not ignore.
    fn start(project: &Sandbox) -> Self {
        project.files(&["a", "data/b"]).write("check", "date > $1.out; ! grep -q bad $1");
        project.write("run.sh", "rtrace case a -- sh check a; rtrace case b -- sh check data/b");
        let mut watch = project.commit().command(binary());
        watch.args(["watch", "--format", "json", "--", "sh", "run.sh"]);
        let mut child = watch.stdout(Stdio::piped()).spawn().unwrap();
        let (lines, (sender, events)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        let parse = |line: std::io::Result<String>| serde_json::from_str(&line.unwrap()).unwrap();
        std::thread::spawn(move || lines.lines().map(parse).try_for_each(|it| sender.send(it)));
        let watching = Self(child, events);
        assert_eq!(watching.next_run(), (json!([]), "a passed, b passed".into()));
        watching
    }

    /// What had changed, and the tests that ran.
    fn next_run(&self) -> (Value, String) {
        let next = || Some(self.1.recv_timeout(Duration::from_secs(120)).unwrap());
        let events = std::iter::from_fn(next).take_while(|it| it["event"] != "waiting");
        let events = Vec::from_iter(events);
        assert_eq!(events.last().unwrap()["event"], "finished");
        let tests = events.iter().filter(|it| it["event"] == "test");
        let tests = Vec::from_iter(tests.map(|it| format!("{} {}", it["id"], it["outcome"])));
        (events[0]["changed"].clone(), tests.join(", ").replace('"', ""))
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let _ = kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
        let _ = self.0.wait();
    }
}

#[test]
fn a_save_runs_its_tests_and_what_they_write_runs_none() {
    let project = Sandbox::new();
    let watching = Watching::start(&project);
    project.write("a~", "a backup").write("a", "bad");
    assert_eq!(watching.next_run(), (json!(["a"]), "a failed".into()));
    project.write("a", "good");
    assert_eq!(watching.next_run(), (json!(["a"]), "a passed".into()));
    // As an editor saves, and twice, since the first save replaces the file.
    for text in ["one", "two"] {
        project.sh(&format!("sed -i s/^/{text}/ data/b"));
        assert_eq!(watching.next_run(), (json!(["data/b"]), "b passed".into()));
    }
}

#[test]
fn a_change_of_branch_is_one_change() {
    let project = Sandbox::new();
    project.write(".gitignore", "*.out\n");
    let watching = Watching::start(&project);
    project.write("a", "other").write("../b", "other");
    assert_eq!(watching.next_run().1, "a passed");
    project.sh("git branch before; mv ../b data/b");
    assert_eq!(watching.next_run().1, "b passed");
    project.commit().sh("git checkout -q before");
    assert_eq!(watching.next_run(), (json!(["a", "data/b"]), "a passed, b passed".into()));
}

#[test]
fn the_task_for_vs_code_finds_each_run_and_its_failures() {
    let tasks = std::fs::read(repository().join("examples/vscode/tasks.json")).unwrap();
    let task = &serde_json::from_slice::<Value>(&tasks).unwrap()["tasks"][0];
    let pattern = |pointer| Regex::new(task.pointer(pointer).unwrap().as_str().unwrap()).unwrap();
    let project = Sandbox::new();
    let mut shell = project.write("test_tax.py", "def test_vat(): assert 0").command("sh");
    shell.arg("-c").arg(format!("exec {}", task["command"].as_str().unwrap()));
    let mut child = shell.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let _watching = Watching(child, channel().1);
    let end = pattern("/problemMatcher/background/endsPattern");
    let lines = Vec::from_iter(lines.take_while(|line| !end.is_match(line)));
    assert!(pattern("/problemMatcher/background/beginsPattern").is_match(&lines[0]));
    let failure = pattern("/problemMatcher/pattern/regexp");
    let found = lines.iter().find_map(|line| failure.captures(line)).unwrap();
    assert_eq!((&found[1], &found[2]), ("test_tax.py::test_vat", "test_tax.py"));
}
