//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

const JEST_SETTINGS: &str = "package.json jest.config.js jest.config.cjs jest.config.mjs
    jest.config.ts jest.config.json tsconfig.json";

const VITEST: Outlook = Outlook {
    runner: "Vitest",
    programs: "vitest|vitest.mjs",
    test: "a file",
    narrowest: "the functions that it ran",
    step: |it| {
        it.has_word("--no-isolate")
            .then_some("Drop `--no-isolate`, under which files share their modules")
    },
};

pub const ALL: &[Outlook] = &[
    VITEST,
    Outlook {
        runner: "Jest",
        programs: "jest|jest.js",
        step: |it| {
            (it.spells(JEST_SETTINGS, "ts-jest") && !it.spells(JEST_SETTINGS, "isolatedModules")).then_some(
                "Set `isolatedModules`, and run tsc apart. While ts-jest checks types, an edit selects all that import the file",
            )
        },
        ..VITEST
    },
    Outlook {
        runner: "Mocha",
        programs: "mocha|_mocha|mocha.js",
        narrowest: "the functions that its process has run",
        step: |it| {
            (!it.has_word("-p|--parallel"))
                .then_some("Add `--parallel`, so that fewer files share a process")
        },
        ..VITEST
    },
    Outlook { runner: "node --test", programs: "--test", step: |_| None, ..VITEST },
];
