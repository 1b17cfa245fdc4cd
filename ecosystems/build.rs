//! Compiles the libraries that runners preload, and the extension for Python.

use std::path::PathBuf;

const BASICS: &str = "src/shared/preload/basics.c";
const JAVA_NAME: &str = "-DLIBRARY=\"/java-not-libasan.so\"";
/// Each with its sources, and its own flags.
const LIBRARIES: [(&str, &[&str]); 7] = [
    (
        "preload.so",
        &[
            BASICS,
            "src/shared/preload/core.c",
            "src/native/automake/hooks.c",
            "src/native/ctest/hooks.c",
            "src/native/gtest/hooks.c",
            "src/native/meson/hooks.c",
        ],
    ),
    ("java.so", &[BASICS, "src/shared/preload/core.c", "src/jvm/junit/hooks.c", JAVA_NAME]),
    ("seal.so", &[BASICS, "src/shared/preload/seal.c"]),
    ("empty.so", &["-m32", "-Wl,-z,noexecstack", "-xc", "/dev/null"]),
    ("libtest.so", &[BASICS, "src/rust/cargo/hooks.c"]),
    (
        "functions.so",
        &[
            "src/native/functions/breakpoints.c",
            "src/native/functions/cases.c",
            "src/native/functions/memory.c",
            "src/native/functions/sandboxes.c",
            "src/native/functions/threads.c",
        ],
    ),
    (
        "python.so",
        &[
            "src/python/native/calls.c",
            "src/python/native/graph.c",
            "src/python/native/hooks.c",
            "src/python/native/journal.c",
            "src/python/native/module.c",
            "src/python/native/names.c",
            "src/python/native/parts.c",
            "src/python/native/scan.c",
            "src/python/native/tables.c",
        ],
    ),
];
/// For code that runs before the C library has started, and between any two functions.
const SELF_CONTAINED: [&str; 3] = ["-mgeneral-regs-only", "-fno-builtin", "-Wl,-z,initfirst"];

fn main() {
    let output = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for (library, sources) in LIBRARIES {
        let files = sources.iter().filter(|word| word.starts_with("src/"));
        for source in files.chain(&[
            "src/shared/preload/basics.h",
            "src/shared/preload/core.h",
            "src/native/functions/objects.h",
            "src/python/native",
        ]) {
            println!("cargo::rerun-if-changed={source}");
        }
        // It names no C library, so that it loads beside any. The user's CFLAGS could undo that.
        let status = std::process::Command::new(cc::Build::new().get_compiler().path())
            .args(["-std=gnu11", "-O2", "-s", "-shared", "-fPIC", "-nostdlib", "-ffreestanding"])
            .args(["-fno-stack-protector", "-U_FORTIFY_SOURCE", "-fvisibility=hidden"])
            .args(SELF_CONTAINED.iter().filter(|_| library == "functions.so"))
            .args(sources)
            .arg("-o")
            .arg(output.join(library))
            .status();
        assert!(
            status.as_ref().is_ok_and(|status| status.success()),
            "cannot compile C: {status:?}"
        );
    }
}
