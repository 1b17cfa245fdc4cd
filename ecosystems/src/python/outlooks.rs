//! What `rtrace doctor -- CMD` says of these runners.

use crate::shared::outlook::Outlook;

const PYTEST: Outlook = Outlook {
    runner: "pytest",
    programs: "pytest|py.test",
    test: "a test function",
    narrowest: "the functions that it ran",
    step: |_| None,
};

pub const ALL: &[Outlook] = &[
    PYTEST,
    Outlook { runner: "unittest", programs: "unittest|manage.py|django-admin", ..PYTEST },
];
