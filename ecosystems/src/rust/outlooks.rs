//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

pub const ALL: &[Outlook] = &[Outlook {
    runner: "cargo",
    programs: "cargo|cargo-nextest",
    test: "a test under nextest, and otherwise a test binary",
    narrowest: "the compiled functions that it ran",
    step: |it| {
        (!it.has_word("nextest"))
            .then_some("Use `cargo nextest run`, so that each test can be skipped by itself")
    },
}];
