//! What `rtrace run` records, for which test, and how it bears faults.

mod blind_spots;
mod faults;
mod left_out;
mod markers;
mod nextest;
mod odd_names;
mod paths;
mod pytest;
mod pytest_launchers;
mod scopes;
mod stress;
mod syscalls;
mod transparency;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::sandbox::Sandbox;

const C_PRELUDE: &str = "#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
";

/// Compiles `source`, with the usual headers, into a file in the root.
#[track_caller]
fn compile(project: &Sandbox, output: &str, flags: &str, source: &str) {
    project.write("../source.c", [C_PRELUDE, source].concat());
    project.sh(&format!("gcc -w -o {output} ../source.c {flags}"));
}

/// Each test's outcome, like `A passed`.
#[track_caller]
fn outcomes(project: &Sandbox) -> Vec<String> {
    let line = |test: &Value| format!("{} {}", text(&test["id"]), text(&test["outcome"]));
    let mut lines: Vec<String> = project.export().iter().map(line).collect();
    lines.sort();
    lines
}

/// A manifest's kinds of access by path, like `read,stat`.
fn accesses(manifest: &Value) -> BTreeMap<String, String> {
    let entry = |file: &Value| {
        let kinds: Vec<&str> = file["access"].as_array().unwrap().iter().map(text).collect();
        (text(&file["path"]).into(), kinds.join(","))
    };
    manifest["files"].as_array().unwrap().iter().map(entry).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
fn assert_owns(project: &Sandbox, test: &str, expected: &[&str]) {
    let own = project.own(test);
    for access in expected {
        assert!(own.contains(*access), "{test} lacks {access:?} among {own:#?}");
    }
}

#[track_caller]
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Waits until a run that is still going has stored a test.
#[track_caller]
fn wait_for_manifest(project: &Sandbox, test: &str) {
    wait_until("the test is stored", || project.rtrace(&["show", test]).status.success());
}
