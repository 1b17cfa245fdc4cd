use super::Row;
use crate::sandbox::Sandbox;

fn create(project: &Sandbox) {
    project.write("package.json", "{\"name\": \"shop\"}\n").write("data.txt", "ok\n");
    project.write("price.js", "exports.total = () => 1;\n");
    for (token, body) in [
        ("bystander", "assert(!Object.keys(require.cache).some((file) => file.endsWith('.cjs')));"),
        ("user", "assert(require('./price.js').total());"),
        ("reader", "assert(fs.readFileSync('data.txt', 'utf8').startsWith('ok\\n'));"),
    ] {
        let test = format!(
            "const [assert, fs] = [require('assert'), require('fs')];
             (globalThis.it || require('node:test'))('it', () => {{
                 fs.writeFileSync(process.env.RAN + '/{token}', ''); {body}
             }});\n"
        );
        project.write(format!("{token}.test.js"), test);
    }
}

pub const NODE: Row = Row {
    create,
    build: "",
    command: "node --test",
    tests: &[
        ("bystander", "bystander.test.js"),
        ("user", "user.test.js"),
        ("reader", "reader.test.js"),
    ],
    fixture: "data.txt",
    fixture_selects: &["reader"],
    edit_source: "sed -i s/1/22/ price.js",
    source_selects: &["user"],
    add_test: "sed s/bystander/added/ bystander.test.js > added.test.js",
    addition_selects: &[],
    reports: "",
};

pub const JEST: Row = Row {
    command: "jest -i --cacheDirectory ../cache",
    reports: "JEST_JUNIT_OUTPUT_DIR=../reports JEST_JUNIT_ADD_FILE_ATTRIBUTE=true \
              jest --cacheDirectory ../cache --reporters $TOOLS/node/node_modules/jest-junit",
    ..NODE
};

// The limit makes Jest use workers however quick the tests are.
pub const JEST_WITH_WORKERS: Row = Row {
    command: "jest -w2 --config '{\"workerIdleMemoryLimit\": \"4GB\"}' --cacheDirectory ../cache",
    ..NODE
};

pub const VITEST: Row = Row {
    create: |project| {
        create(project);
        let test = "import { total } from './price.js'; import { writeFileSync } from 'fs';
                    it('it', () => { writeFileSync(process.env.RAN + '/user', ''); total(); });";
        project.write("user.test.js", test).write("price.js", "export const total = () => 1;\n");
        let test =
            "it('it', () => require('fs').writeFileSync(process.env.RAN + '/bystander', ''));";
        project.write("bystander.test.js", test).write(".gitignore", "node_modules\n");
    },
    command: "vitest run --globals",
    reports: "vitest run --globals --reporter junit --outputFile ../reports/all.xml",
    ..NODE
};

// With a worker for each file, none has another's floor.
pub const MOCHA: Row = Row {
    create: |project| {
        create(project);
        project.sh("sed -i \"s/assert(.Object.keys.*cjs')));//\" bystander.test.js");
    },
    command: "mocha -p -j 4 '*.test.js'",
    reports: "mocha '*.test.js' -R xunit -O output=../reports/all.xml",
    ..NODE
};
