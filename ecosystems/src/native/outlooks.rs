//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;
use crate::shared::processor::NATIVE_DETAIL;

const CTEST: Outlook = Outlook {
    runner: "CTest",
    programs: "ctest",
    test: "a test that the build declares",
    narrowest: NATIVE_DETAIL,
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
