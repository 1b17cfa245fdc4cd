//! What the ecosystems do differently on each processor. `preload/processor.h` has the part in C, and
//! `native/` all that concerns machine code.

pub struct Processor {
    /// What glibc's loader may call it, in a 64-bit program and in a 32-bit one.
    pub platforms: [&'static [&'static str]; 2],
    /// The variables that give cargo a runner for it, with glibc and with musl.
    pub cargo_runners: [&'static str; 2],
    /// Its folder in the `lib` of Java 8.
    pub java_folder: &'static str,
}

#[cfg(target_arch = "x86_64")]
pub const PROCESSOR: Processor = Processor {
    platforms: [&["x86_64", "haswell", "xeon_phi"], &["i586", "i686"]],
    cargo_runners: [
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER",
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_RUNNER",
    ],
    java_folder: "amd64",
};

#[cfg(target_arch = "aarch64")]
pub const PROCESSOR: Processor = Processor {
    platforms: [&["aarch64"], &["v7l", "v8l"]],
    cargo_runners: [
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_RUNNER",
    ],
    java_folder: "aarch64",
};
