use super::Row;
use crate::sandbox::Sandbox;

const RAN: &str = "#include <stdio.h>\n#include <stdlib.h>
static void ran(const char *token) {
    char path[4096];
    snprintf(path, sizeof path, \"%s/%s\", getenv(\"RAN\"), token);
    fclose(fopen(path, \"w\"));
}\n";
const READS_OK: &str = "fgetc(fopen(\"data.txt\", \"r\")) == 'o'";
const BUILD: &str = "cmake -S . -B build -G Ninja >/dev/null; cmake --build build";

fn create_common(project: &Sandbox) {
    project.write(".gitignore", "build/\n").write("data.txt", "ok\n").write("ran.h", RAN);
    project.write("price.h", "#define TOTAL 1\n");
}

pub fn create_programs(project: &Sandbox) {
    create_common(project);
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(shop C)\nenable_testing()
         file(GLOB tests tests/*.c)
         foreach(file ${tests})
           get_filename_component(name ${file} NAME_WE)
           add_executable(${name} ${file})
           add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
         endforeach()\n",
    );
    for (token, include, passes) in [
        ("bystander", "", "1"),
        ("user", "#include \"../price.h\"", "atoi(\"0\") != TOTAL"),
        ("reader", "", READS_OK),
    ] {
        let main = format!("int main(void) {{ ran(\"{token}\"); return !({passes}); }}");
        project.write(
            format!("tests/{token}.c"),
            format!("#include \"../ran.h\"\n{include}\n{main}\n"),
        );
    }
}

pub const CTEST: Row = Row {
    create: create_programs,
    build: BUILD,
    command: "ctest --test-dir build -j2",
    tests: &[("bystander", "ctest bystander"), ("user", "ctest user"), ("reader", "ctest reader")],
    fixture: "data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i s/1/22/ price.h",
    source_selects: &["user"],
    add_test: "sed s/bystander/added/ tests/bystander.c > tests/added.c",
    addition_selects: &[],
    reports: "ctest --test-dir build --output-junit $PWD/../reports/all.xml",
};

fn create_cases(project: &Sandbox) {
    create_common(project);
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(shop CXX)\nenable_testing()
         add_executable(cases cases.cc price.cc)
         target_link_libraries(cases gtest_main gtest)
         add_test(NAME cases COMMAND cases WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})\n",
    );
    project.write("price.cc", "#include \"price.h\"\nint total() { return TOTAL; }\n");
    project.write(
        "cases.cc",
        format!(
            "#include <gtest/gtest.h>\n#include \"ran.h\"\nint total();
             TEST(Shop, Bystander) {{ ran(\"bystander\"); }}
             TEST(Shop, User) {{ ran(\"user\"); EXPECT_TRUE(total()); }}
             TEST(Files, Reader) {{ ran(\"reader\"); EXPECT_TRUE({READS_OK}); }}\n"
        ),
    );
}

pub const GOOGLETEST: Row = Row {
    create: create_cases,
    command: "build/cases",
    tests: &[
        ("bystander", "build/cases Shop.Bystander"),
        ("user", "build/cases Shop.User"),
        ("reader", "build/cases Files.Reader"),
    ],
    source_selects: &["?bystander", "user", "?reader"],
    add_test: "echo 'TEST(Shop, Added) { ran(\"added\"); }' >> cases.cc",
    addition_selects: &["?bystander", "?user", "?reader"],
    reports: "build/cases --gtest_output=xml:../reports/",
    ..CTEST
};

pub const GOOGLETEST_UNDER_CTEST: Row = Row {
    command: "ctest --test-dir build",
    tests: &[
        ("bystander", "ctest cases Shop.Bystander"),
        ("user", "ctest cases Shop.User"),
        ("reader", "ctest cases Files.Reader"),
    ],
    ..GOOGLETEST
};
