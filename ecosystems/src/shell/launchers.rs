//! The programs that scripts put before a command.

use crate::shared::command::flags::NUMBER;
use crate::shared::command::flags::Takes::{Matching, Nothing, One};
use crate::shared::command::flags::Treatment::Stays;
use crate::shared::command::launchers::{Flags, Launcher, SearchPlace, launcher};

const TIMEOUT: Flags = &[
    (Stays, Nothing, "--foreground --preserve-status -v --verbose"),
    (Stays, One, "-k --kill-after -s --signal"),
];

const XVFB: Flags = &[
    (Stays, Nothing, "-a --auto-servernum -d --auto-display"),
    (Stays, One, "-n --server-num -s --server-args -e --error-file"),
];

pub const LAUNCHERS: &[Launcher] = &[
    launcher("env", SearchPlace::OnPath, &[(Stays, One, "-u --unset")]),
    launcher("nice", SearchPlace::OnPath, &[(Stays, Matching(NUMBER), "-n --adjustment")]),
    launcher("nohup", SearchPlace::OnPath, &[]),
    launcher("time", SearchPlace::OnPath, &[(Stays, Nothing, "-p -v"), (Stays, One, "-f -o")]),
    launcher("stdbuf", SearchPlace::OnPath, &[(Stays, One, "-i -o -e --input --output --error")]),
    launcher("xvfb-run", SearchPlace::OnPath, XVFB),
    Launcher { operands: 1, ..launcher("timeout", SearchPlace::OnPath, TIMEOUT) },
    Launcher { operands: 1, ..launcher("taskset", SearchPlace::OnPath, &[(Stays, Nothing, "-c")]) },
];
