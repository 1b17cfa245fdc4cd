//! One line for each cause of a selection, with the number of its tests.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rtrace_model::Project;
use rtrace_model::secrets::KEY_VARIABLE;
use rtrace_selector::select::{Reason, ReasonCode, Verdicts};

use crate::output::{count, say, shown};

const LISTED: usize = 20;

/// A test with two causes counts for both.
pub fn say_all(verdicts: &Verdicts) {
    let mut causes: BTreeMap<&str, (usize, &Reason)> = BTreeMap::new();
    for reason in verdicts.iter().flatten() {
        causes.entry(&reason.cause).or_insert((0, reason)).0 += 1;
    }
    let mut causes = Vec::from_iter(causes.into_values());
    // Another context explains all the others.
    causes.sort_by_key(|(tests, reason)| Reverse((reason.code == ReasonCode::Context, *tests)));
    let mut advised = Vec::new();
    let mut line = |(tests, reason): &(usize, &Reason)| {
        let is_wide = *tests > 1 && *tests * 2 > verdicts.len();
        let cure = cure(reason, is_wide).filter(|cure| !advised.contains(cure));
        advised.extend(cure);
        let cure = cure.map(|cure| format!(". {cure}")).unwrap_or_default();
        (count(*tests, "test"), format!("{}{cure}", shown(&reason.cause)))
    };
    match &Vec::from_iter(causes.iter().take(LISTED).map(&mut line))[..] {
        [] => {}
        [(tests, cause)] => say!("one cause selects {tests}: {cause}"),
        lines => {
            let width = lines.iter().map(|(tests, _)| tests.len()).max().unwrap_or_default();
            let lines = lines.iter().map(|(tests, cause)| format!("\n  {tests:>width$}: {cause}"));
            let more = match causes.len().saturating_sub(LISTED) {
                0 => String::new(),
                more => format!("\n  and {more} more, which `rtrace select --explain` gives"),
            };
            say!("{} causes select tests:{}{more}", causes.len(), String::from_iter(lines));
        }
    }
}

fn cure(reason: &Reason, is_wide: bool) -> Option<&'static str> {
    Some(match (reason.code, &reason.path) {
        (ReasonCode::Changed, Some(path)) if is_wide && !Project::is_inside(path) => {
            "Record again here, or on a machine like this one"
        }
        (ReasonCode::NoOrigin, _) => "Record the build with `rtrace build -- CMD`",
        (ReasonCode::Outdated, _) => "Record the suite again with `rtrace run`",
        (ReasonCode::Server, _) => "Name its inputs under [[service]] there",
        _ if reason.cause.contains(KEY_VARIABLE) => {
            "Give every job that shares this index the same long, random value for that"
        }
        _ => return None,
    })
}
