//! What each test needs of the machine, and how to tell whether the machine has it.

pub struct Need {
    /// Follows "need" in a sentence, and says how to get it where that is not plain.
    pub what: &'static str,
    /// A line of `sh`, run in an empty folder with the tests' `$PATH` and `$TOOLS`.
    pub check: &'static str,
    /// Parts of `BINARY::MODULE::TEST::`, between spaces. One with `!` before it is an exception.
    pub tests: &'static str,
}

impl Need {
    pub fn parts(&self) -> impl Iterator<Item = &'static str> {
        self.tests.split_whitespace()
    }

    fn is_of(&self, test: &str) -> bool {
        self.parts().any(|part| test.contains(part))
            && !self.parts().filter_map(|part| part.strip_prefix('!')).any(|it| test.contains(it))
    }
}

/// A test `with_tools` that [`TOOLS`] does not name needs them all.
pub fn of(test: &str) -> impl Iterator<Item = &'static Need> {
    let needs_all = test.contains("::with_tools::") && !TOOLS.iter().any(|it| it.is_of(test));
    let tools = TOOLS.iter().filter(move |need| needs_all || need.is_of(test));
    BASICS.iter().filter(move |need| need.is_of(test)).chain(tools)
}

pub fn all() -> impl Iterator<Item = &'static Need> {
    BASICS.iter().chain(TOOLS)
}

/// What the kernel must allow, and what a test may use without being `with_tools`.
const BASICS: &[Need] = &[
    Need {
        what: "a way to trace (`rtrace doctor` says what is missing)",
        check: "rtrace run -- true",
        tests: "e2e::",
    },
    Need {
        what: "ptrace, which the kernel refuses",
        check: "rtrace run --backend ptrace -- true",
        tests: "::ptrace:: ::as_root::",
    },
    Need {
        what: "root, with the right to load eBPF programs",
        check: "test $(id -u) = 0; rtrace run --backend ebpf -- true",
        tests: "::ebpf:: ::as_root::",
    },
    Need {
        what: "root, with the right to mount",
        check: "test $(id -u) = 0; unshare --mount --net mount -t tmpfs none .",
        tests: "::as_root::",
    },
    Need {
        what: "user namespaces",
        check: "unshare --user --map-root-user --pid --fork --mount-proc true",
        tests: "::a_leak_checker_ _user_namespace _user_and_pid_namespaces",
    },
    Need {
        what: "io_uring, and the kernel's headers for it",
        check: "printf '#include <linux/io_uring.h>
                struct io_uring_params it; long syscall(long, ...);
                int main() { return syscall(425, 1, &it) < 0; }' | cc -xc -; ./a.out",
        tests: "_io_uring_",
    },
    Need {
        what: "a kernel that runs 32-bit programs",
        check: r#"echo 'void _start() { __asm__("int $0x80" :: "a"(1), "b"(0)); }' |
                  cc -xc -m32 -nostdlib -static -; ./a.out"#,
        tests: "_32_bit_",
    },
    Need {
        what: "the static C library",
        check: "echo 'int main() {}' | cc -xc -static -",
        tests: "::a_static_program_",
    },
    Need {
        what: "bash, awk, GNU's coreutils, findutils and sed, and util-linux",
        check: "for it in bash touch find xargs sed script setsid; do $it --version; done; awk 'BEGIN {}'",
        tests: "e2e:: !::recording::markers:: !::compatibility::",
    },
    Need {
        what: "gcc",
        check: "echo 'int main() {}' | gcc -xc -",
        tests: "e2e:: !::narrowing:: !::merging:: !::unused:: !::manuals:: !::select_running::
                !::recording::pytest:: !::safety::secrets::",
    },
    Need {
        what: "git 2.28 or later",
        check: "git init -b main",
        tests: "::with_git:: e2e:: !::recording::markers:: !::recording::scopes::
                !::recording::transparency:: !::recording::blind_spots:: !::recording::odd_names::
                !::anywhere::namespaces:: !::anywhere::processes:: !::anywhere::ptrace::",
    },
    Need {
        what: "pytest, and so Python 3.9 or later with its venv module or pip",
        check: "$TOOLS/venv/bin/python -m pytest --version",
        tests: "e2e:: !::recording::markers:: !::recording::scopes:: !::recording::syscalls::
                !::recording::transparency:: !::recording::blind_spots:: !::recording::odd_names::
                !::anywhere::namespaces:: !::anywhere::processes:: !::anywhere::ptrace::",
    },
];

const TOOLS: &[Need] = &[
    Need {
        what: "the packages from PyPI that xtask/src/tools.rs lists",
        check: "$TOOLS/venv/bin/python -c 'import blake3, duckdb, jsonschema, tox, uv, xdist, yaml'",
        tests: "::exports::with_tools:: ::unused::with_tools:: ::pytest_launchers::with_tools:: ::installers::
                ::a_read_has_the_hash_ conformance::with_tools::pytest conformance::with_tools::unittest
                ::ordering::with_tools::python_ ::ordering::with_tools::a_test_stays_",
    },
    Need {
        what: "several releases of Python, which come through micromamba",
        check: "for it in python-3.9 python-3.11 python-3.15 pytest-plugins; do test -f $TOOLS/$it/installed.txt; done",
        tests: "with_tools::python_3_ ::safety::plugins::",
    },
    Need {
        what: "Node.js 20 or later, and npm",
        check: "node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; jest --version",
        tests: "::safety::plugins:: ::mixed:: with_tools::jest with_tools::node_ with_tools::vitest with_tools::mocha ::newest_bats::",
    },
    Need {
        what: "Node.js 26, which comes through micromamba",
        check: "$TOOLS/node-26/bin/node --version",
        tests: "::safety::plugins::",
    },
    Need {
        what: "Mercurial and Subversion",
        check: "hg --version; svn --version; svnadmin --version",
        tests: "::checkouts::with_tools::",
    },
    Need {
        what: "Debian's C++ compiler for arm64",
        check: "echo 'int main() {}' | aarch64-linux-gnu-gcc -xc - -l:libstdc++.a",
        tests: "with_tools::arm64_code_",
    },
    Need {
        what: "GNU make",
        check: "make --version",
        tests: "with_tools::make ::safety::origins:: ::select_origins::with_tools:: ::depot::
                ::safety::commands::native:: with_tools::ctest with_tools::googletest
                ::a_traced_incremental_build_ !::safety::origins::languages::",
    },
    Need {
        what: "CMake 3.21 or later, and Ninja",
        check: "echo 'cmake_minimum_required(VERSION 3.21)' > it; cmake -P it; ninja --version",
        tests: "with_tools::ninja with_tools::ctest with_tools::googletest ::make_check_ ::depot::
                ::safety::origins::native:: ::safety::origins::built:: ::safety::commands::native::",
    },
    Need {
        what: "Catch2, doctest, and CMake 4, which comes through micromamba",
        check: "test -e /usr/include/catch2 -a -e /usr/include/doctest; $TOOLS/cmake-4/bin/ctest --version",
        tests: "with_tools::ctest_4_",
    },
    Need { what: "Automake", check: "automake --version; make --version", tests: "with_tools::automake_" },
    Need { what: "ccache", check: "ccache --version", tests: "_ccache_" },
    Need { what: "Meson", check: "meson --version", tests: "with_tools::meson_" },
    Need {
        what: "g++, gcov and GoogleTest",
        check: "echo '#include <gtest/gtest.h>' | g++ -xc++ - -lgtest_main -lgtest -pthread; gcov --version",
        tests: "with_tools::googletest ::safety::commands::native:: ::compiled::functions::
                ::compiled::machine_code:: ::compiled::native_state:: with_tools::ctest_goes_",
    },
    Need {
        what: "gcc's sanitizers",
        check: "for it in address leak thread undefined; do echo 'int main() {}' | gcc -xc -fsanitize=$it -; done",
        tests: "::compiled::transparency:: ::a_leak_checker_",
    },
    Need {
        what: "the 32-bit C library",
        check: "test -e /lib/ld-linux.so.2",
        tests: "with_tools::a_32_bit_",
    },
    Need {
        what: "Debian 12's JDK, Maven and JUnit, with Gradle and Java 8 through micromamba",
        check: "javac --version; mvn --version; $TOOLS/openjdk/bin/java -version; test -x $TOOLS/gradle/bin/gradle
                test -d $TOOLS/maven/org/apache/maven/plugins/maven-surefire-plugin/2.22.3
                test -d $TOOLS/maven/org/jacoco; test -e /usr/share/java/junit-platform-console.jar",
        tests: "::compiled::classes:: ::safety::commands::java:: ::safety::origins::places:: ::depot::
                with_tools::gradle with_tools::junit_ with_tools::maven_ with_tools::java_
                ::plain_junit_4_ ::a_class_or_an_entry_ ::a_class_is_needed_",
    },
    Need {
        what: "Go, which comes through micromamba",
        check: "$TOOLS/go/go/bin/go version",
        tests: "with_tools::go_ with_tools::a_go_",
    },
    Need {
        what: "cargo and nextest in a folder of the system, or a hidden one of your home",
        check: r#"rtrace run -- rtrace case A -- cargo nextest --version
                  selected=$(rtrace select --changed a); test -z "$selected""#,
        tests: "with_tools::cargo_ with_tools::nextest ::recording::nextest:: with_tools::a_rust_
                with_tools::rust_",
    },
    Need { what: "bats", check: "bats --version", tests: "with_tools::bats ::conformance::shell::" },
    Need { what: "Perl's prove", check: "prove --version", tests: "::mixed::" },
    Need {
        what: "PostgreSQL 15 and SQLite, with their headers",
        check: "test -x /usr/lib/postgresql/15/bin/initdb
                printf '#include <postgresql/libpq-fe.h>\\n#include <sqlite3.h>' | cc -E -",
        tests: "::depot::",
    },
    Need { what: "Chromium", check: "chromium --version", tests: "::report::with_tools:: ::page::with_tools::" },
    Need { what: "strace", check: "strace -V", tests: "strace_" },
    Need {
        what: "sudo and setcap",
        check: "PATH=$PATH:/usr/sbin:/sbin; command -v sudo; command -v setcap",
        tests: "::as_root::with_tools::",
    },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_needs_what_its_name_says_and_every_tool_if_none_is_listed() {
        for (test, need, expected) in [
            ("e2e::merging::a::ebpf::", "root", true),
            ("e2e::merging::a::ptrace::", "root", false),
            ("e2e::merging::a::", "git", true),
            ("e2e::recording::markers::a::", "git", false),
            ("rtrace-model::set::a::", "git", false),
            ("e2e::report::with_tools::a::", "Chromium", true),
            ("e2e::report::with_tools::a::", "Meson", false),
            ("e2e::unheard_of::with_tools::a::", "Meson", true),
            ("e2e::unheard_of::a::", "Meson", false),
        ] {
            assert_eq!(of(test).any(|it| it.what.starts_with(need)), expected, "{test} {need}");
        }
    }
}
