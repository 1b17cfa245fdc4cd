//! What the metadata of C builds leaves out.

use super::{MAIN, archive, each_selects, record_programs};
use crate::sandbox::Sandbox;

const CMAKE: &str = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\n";
const USES_RATE: &str = "int rate(void);\nint main(void) { return rate() != 19; }\n";
const HEADERS: &str = r#"#include <shop/rate.h>
#include <stdio.h>
#include "alias.h"
#if __has_include(<local.h>) || !__has_include("there.h")
#endif
__asm__(".section .rodata\n.incbin \"blob.bin\"\n.text");
int main(void) { return RATE; }
"#;

/// `h` looks for headers in `first` and `second`, and `l` for its library in `early` and `vendor`.
fn searching_project() -> Sandbox {
    let project = Sandbox::new();
    project
        .write("h.c", HEADERS)
        .write("l.c", USES_RATE)
        .write("second/shop/rate.h", "#define RATE 0\n");
    project.write("link/symbols", "{ local: *; };\n").write("link/flags", "-Wl,-z,now\n");
    for empty in ["first/shop/other.h", "first/one.h", "first/two.h", "there.h", "early/notes"] {
        project.write(empty, "");
    }
    project.files(&["second/blob.bin"]).sh("ln -s first/one.h alias.h");
    project.sh(&archive("vendor/librate.a", 19));
    project
}

#[track_caller]
fn follows_each_search(project: &Sandbox) {
    each_selects(
        project,
        &[
            ("touch first/shop/rate.h", "h"),
            ("touch first/stdio.h", "h"),
            ("touch second/features.h", "h"),
            ("touch first/local.h", "h"),
            ("rm there.h", "h"),
            ("ln -sf first/two.h alias.h", "h"),
            ("echo 1 >> second/blob.bin", "h"),
            (&archive("vendor/librate.a", 20), "l"),
            (&archive("early/librate.a", 20), "l"),
            ("echo >> link/symbols", "l"),
            ("echo >> link/flags", "l"),
            ("touch first/shop/new.h second/new.h early/libother.a new.c", ""),
        ],
    );
}

mod with_tools {
    use super::*;

    #[test]
    fn what_a_compiler_or_linker_would_now_find_counts_under_cmake() {
        for generator in ["Ninja", "Unix Makefiles"] {
            let project = searching_project();
            let lists = "add_executable(h h.c)\ntarget_include_directories(h PRIVATE first second)
                add_executable(l l.c)\ntarget_link_directories(l PRIVATE early vendor)
                target_link_libraries(l rate -Wl,--version-script=../link/symbols)
                target_link_options(l PRIVATE @${CMAKE_SOURCE_DIR}/link/flags)\n";
            project.write("CMakeLists.txt", [CMAKE, lists].concat());
            record_programs(
                &project,
                &format!(
                    "ln -s project ../alias; cd ../alias; cmake -G '{generator}' -B out; cmake --build out"
                ),
                "h l",
            );
            follows_each_search(&project);
        }
    }

    #[test]
    fn what_a_compiler_or_linker_would_now_find_counts_under_make() {
        let project = searching_project();
        project.write(
            "Makefile",
            "FOLDERS := first second\nCFLAGS = -MMD $(addprefix -I,$(FOLDERS))
LIBS = -Learly -L vendor -lrate -Wl,--version-script=link/symbols @link/flags
all: out/h out/l $(wildcard plugins/*.c)\nout/h: h.c\n\tgcc $(CFLAGS) $< -o $@
out/l: l.c\n\tgcc -MMD $< -o $@ $(LIBS)\n",
        );
        project.files(&["plugins/notes"]);
        record_programs(&project, "make", "h l");
        each_selects(
            &project,
            &[
                ("touch first/shop/rate.h", "h"),
                ("touch second/features.h", "h"),
                ("echo 1 >> second/blob.bin", "h"),
                (&archive("vendor/librate.a", 20), "h l"),
                (&archive("early/librate.a", 20), "h l"),
                ("echo >> link/symbols", "h l"),
                ("echo >> link/flags", "h l"),
                ("touch plugins/new.c", "h l"),
                ("touch plugins/new.txt first/new.h", ""),
            ],
        );
        project.sh("echo 'VERSION := $(shell sh -c \"cat plugins/*\")' >> Makefile");
        record_programs(&project, "make -B", "h l");
        each_selects(&project, &[("echo 1 >> plugins/notes", "h l")]);
    }

    #[test]
    fn a_file_that_make_keeps_up_to_date_follows_the_project() {
        let project = Sandbox::new();
        let rules = "TABLES := $(patsubst %.raw,out/%.txt,$(wildcard *.raw))\nall: $(TABLES)
out/%.txt: %.raw\n\tmkdir -p out; tr a b < $< > $@\n";
        project.write("Makefile", rules).files(&["a.raw", "README.md", "out/download.bin"]);
        project.write(".gitignore", "out/\n").sh("make");
        project
            .suite("make; rtrace case A -- cat out/a.txt; rtrace case B -- cat out/download.bin");
        each_selects(&project, &[("echo 1 >> a.raw", "A")]);
    }

    #[test]
    fn what_cmake_globs_reads_and_looks_for_counts() {
        let project = Sandbox::new();
        let lists = "file(GLOB plain a/*.c)\nset(top ${CMAKE_CURRENT_SOURCE_DIR}/b)
            file(GLOB_RECURSE deep CONFIGURE_DEPENDS ${top}/*.c)\nadd_executable(a ${plain} ${deep})
            function(read name)\nfile(READ ${name} text)\nendfunction()\nread(VERSION)
            if(EXISTS ${PROJECT_SOURCE_DIR}/fast)\nendif()\nconfigure_file(template filled)
            file(GLOB fixtures data/*)\nfile(COPY ${fixtures} DESTINATION data)
            configure_file(single single COPYONLY)\n";
        project.write("CMakeLists.txt", [CMAKE, lists].concat()).write("a/main.c", MAIN);
        project.write("b/c/x.c", "int x;\n").files(&["VERSION", "template", "single", "data/one"]);
        let build = "cmake -G Ninja -B out; ninja -C out
            echo 'ls out/data' > out/lists; echo '! test -e out/data/two' > out/looks; chmod +x out/l*";
        record_programs(
            &project,
            &format!("ln -s project ../alias; cd ../alias; {build}"),
            "a lists looks",
        );
        each_selects(
            &project,
            &[
                ("touch a/new.c", "a"),
                ("mkdir b/new; touch b/new/new.c", "a"),
                ("touch b/c/new.c", "a"),
                ("echo 1 >> VERSION", "a"),
                ("echo 1 >> template", "a"),
                ("touch fast", "a"),
                ("touch data/two", "lists looks"),
                ("touch data/three", "lists"),
                ("touch a/new.txt b/c/new.txt new.c; echo 1 >> single", ""),
            ],
        );
        project.sh("echo 'execute_process(COMMAND sh -c \"cat ../da*/*\")' >> CMakeLists.txt");
        record_programs(&project, build, "a");
        each_selects(&project, &[("echo 1 >> data/one", "a")]);
    }

    #[test]
    fn meson_is_followed_until_it_runs_a_command() {
        let project = Sandbox::new();
        let script = "project('p', 'c')\nfs = import('fs')\nfast = fs.exists('fast')
            executable('a', 'a.c', link_with: [shared_library('s', 's.c'), static_library('t', 't.c')])
            executable('b', 'b.c')\n";
        project.write("meson.build", script).write("a.c", MAIN).write("b.c", MAIN).files(&["list"]);
        project.write("s.c", "int s;\n").write("t.c", "int t;\n");
        record_programs(&project, "meson setup out; ninja -C out", "a b");
        let rows = [("echo 'int u;' >> t.c", "a"), ("touch fast", "a b"), ("echo 1 >> list", "")];
        each_selects(&project, &rows);
        project.sh("echo \"run_command('sh', '-c', 'cat l*', check: true)\" >> meson.build");
        record_programs(&project, "ninja -C out", "a b");
        each_selects(&project, &[("echo 1 >> list", "a b")]);
    }

    #[test]
    fn every_kind_of_dependency_file_is_read_and_the_logs_stay_as_they_are() {
        let project = Sandbox::new();
        project.write(
            "build.ninja",
            "rule alone\n  command = gcc -MD -MF $out.d @$out.rsp -o $out\n  depfile = $out.d
  rspfile = $out.rsp\n  rspfile_content = $in -include forced.h
rule logged\n  command = gcc -MD -MF $out.d $in -o $out\n  depfile = $out.d\n  deps = gcc
rule shown\n  command = sh cl.sh $in $out\n  deps = msvc
rule script\n  command = sh $in > $out
build out/alone: alone alone.c\nbuild out/logged: logged logged.c\nbuild out/shown: shown shown.c
build out/late: logged late.c || late.dd\n  dyndep = late.dd
build out/made.c: script make.sh\nbuild out/made: logged out/made.c\n",
        );
        project.write("cl.sh", "echo 'Note: including file: shown.h'; gcc $1 -o $2");
        project.write("late.dd", "ninja_dyndep_version = 1\nbuild out/late: dyndep | module\n");
        project
            .write("make.sh", "cat $(echo tsil | rev)")
            .write("list", MAIN)
            .write("forced.h", "");
        for name in ["alone", "logged", "shown", "late"] {
            project.write(format!("{name}.c"), format!("#include \"{name}.h\"\n{MAIN}"));
            project.write(format!("{name}.h"), "");
        }
        project.files(&["module"]);
        // Ninja would delete a log of this version.
        let build = "ninja; sed -i '1s/v.*/v1/' .ninja_log; cksum .ninja_* > out/before";
        record_programs(&project, build, "alone logged shown late made");
        project.sh("cksum .ninja_* | cmp - out/before");
        each_selects(
            &project,
            &[
                ("echo 'int x;' >> alone.h", "alone made"),
                ("echo 'int x;' >> forced.h", "alone made"),
                ("echo 'int x;' >> logged.h", "logged made"),
                ("echo 'int x;' >> shown.h", "made shown"),
                ("echo 1 >> cl.sh", "made shown"),
                ("echo 1 >> module", "late made"),
                ("echo 'int x;' >> list", "made"),
            ],
        );
    }
}
