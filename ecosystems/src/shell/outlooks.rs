//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

const BATS: Outlook = Outlook {
    runner: "bats",
    programs: "bats",
    test: "a test",
    narrowest: "the files that it used",
    step: |_| None,
};

pub const ALL: &[Outlook] =
    &[BATS, Outlook { runner: "rtrace case", programs: "rtrace", test: "a command", ..BATS }];
