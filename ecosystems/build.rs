//! Compiles the libraries that runners preload, and the extension for Python.

use std::path::PathBuf;

const BASICS: &str = "src/shared/preload/basics.c";
const JAVA_NAME: &str = "-DLIBRARY=\"/java-not-libasan.so\"";
/// Each with its sources, and its own flags.
const LIBRARIES: [(&str, &[&str]); 6] = [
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
/// Otherwise an atomic operation calls the compiler's library, and a jump needs a place to land.
const FOR_ARM64: [&str; 2] = ["-mno-outline-atomics", "-mbranch-protection=none"];
/// The machine and the flags in the header of a 32-bit library.
const I386: [u32; 2] = [3, 0];
const ARM: [u32; 2] = [40, 0x500_0000];

/// A 32-bit library with nothing in it, which a compiler for arm64 cannot make.
fn empty_library([machine, flags]: [u32; 2]) -> Vec<u8> {
    const DYNAMIC: u32 = 52 + 3 * 32;
    const TABLES: u32 = DYNAMIC + 5 * 8;
    const SIZE: u32 = TABLES + 16;
    let words: [&[u32]; 7] = [
        &[0x464c_457f, 0x01_0101, 0, 0],
        // A shared object with three segments and no sections.
        &[machine << 16 | 3, 1, 0, 52, 0, flags, 32 << 16 | 52, 3, 0],
        // The whole file, its dynamic section, and a stack that is not executable.
        &[1, 0, 0, 0, SIZE, SIZE, 6, 0x1_0000],
        &[2, DYNAMIC, DYNAMIC, DYNAMIC, 40, 40, 6, 4],
        &[0x6474_e551, 0, 0, 0, 0, 0, 6, 16],
        // The strings and the symbols, each with its size. Each table has only its empty entry.
        &[5, TABLES, 10, 1, 6, TABLES, 11, 16, 0, 0],
        &[0; 4],
    ];
    words.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

fn main() {
    let output = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let processor = std::env::var("CARGO_CFG_TARGET_ARCH").expect("cargo names the processor");
    let is_x86 = processor == "x86_64";
    let empty = if is_x86 { empty_library(I386) } else { empty_library(ARM) };
    std::fs::write(output.join("empty.so"), empty).expect("OUT_DIR can be written");
    for (library, sources) in LIBRARIES {
        let sets_breakpoints = library == "functions.so";
        let own =
            sets_breakpoints.then(|| format!("src/native/functions/processors/{processor}.c"));
        let files = sources.iter().filter(|word| word.starts_with("src/"));
        for source in files.chain(&[
            "src/shared/preload/basics.h",
            "src/shared/preload/core.h",
            "src/shared/preload/processor.h",
            "src/native/functions/objects.h",
            "src/native/functions/processors",
            "src/python/native",
        ]) {
            println!("cargo::rerun-if-changed={source}");
        }
        // It names no C library, so that it loads beside any. The user's CFLAGS could undo that.
        let status = std::process::Command::new(cc::Build::new().get_compiler().path())
            .args(["-std=gnu11", "-O2", "-s", "-shared", "-fPIC", "-nostdlib", "-ffreestanding"])
            .args(["-fno-stack-protector", "-U_FORTIFY_SOURCE", "-fvisibility=hidden"])
            .args(SELF_CONTAINED.iter().filter(|_| sets_breakpoints))
            .args(FOR_ARM64.iter().filter(|_| !is_x86))
            .args(sources)
            .args(own)
            .arg("-o")
            .arg(output.join(library))
            .status();
        assert!(
            status.as_ref().is_ok_and(|status| status.success()),
            "cannot compile C: {status:?}"
        );
    }
}
