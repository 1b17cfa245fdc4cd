//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

const CTEST: Outlook = Outlook {
    runner: "CTest",
    programs: "ctest",
    test: "a test that the build declares",
    narrowest: "the compiled functions that it ran",
    step: |it| {
        (!it.has_word("--build|make|ninja")).then_some(
            "Build before you select, so that a change is judged by the code that it compiles to",
        )
    },
};

pub const ALL: &[Outlook] = &[
    CTEST,
    Outlook { runner: "Meson", programs: "meson", step: |_| None, ..CTEST },
    Outlook { runner: "Automake", programs: "check-TESTS", step: |_| None, ..CTEST },
    Outlook { runner: "GoogleTest", programs: "--gtest_*", test: "a case", ..CTEST },
];
