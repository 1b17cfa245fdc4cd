//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

pub const ALL: &[Outlook] = &[Outlook {
    runner: "go test",
    programs: "go|gotestsum",
    test: "a package",
    narrowest: "its source files",
    step: |_| None,
}];
