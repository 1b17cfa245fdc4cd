//! The verdicts in `LastTest.log`, the one report that ctest always writes.

use bstr::ByteSlice;
use rtrace_model::Outcome;

/// What ctest logs before the entry of a test that it could not start. The entry says "passed".
const COMPLAINTS: [&str; 5] = [
    "Failed test dependencies:",
    "Unable to find executable:",
    "Unable to find required file:",
    "Test not available",
    "Failed to change working directory",
];

/// One for each run of a test. A test that prints another log adds verdicts, and hides none.
pub fn verdicts(log: &[u8]) -> Vec<(&[u8], Outcome)> {
    let parts = Vec::from_iter(log.split_str("<end of output>\nTest time = "));
    parts.windows(2).filter_map(|pair| verdict(pair[0], pair[1])).collect()
}

fn verdict<'a>(before: &[u8], after: &'a [u8]) -> Option<(&'a [u8], Outcome)> {
    let text = after.split_once_str("-\n")?.1;
    let (said, _) = text.split_once_str("\" end time: ")?;
    // A reason may span lines, and so may a name, which the next line repeats.
    let is_name = |name: &&[u8]| text.contains_str([b"\n\"", *name, b"\" time elapsed: "].concat());
    let name = said.find_iter("\n\"").map(|at| &said[at + 2..]).find(is_name)?;
    let preamble = before.split_once_str(" Testing: ").map_or(before, |(preamble, _)| preamble);
    let was_started =
        !preamble.lines().any(|line| COMPLAINTS.iter().any(|it| line.starts_with_str(it)));
    let outcome = if said.starts_with(b"Test Pass Reason:\nSkip regular expression") {
        Outcome::Skipped
    } else if said.starts_with(b"Test Pass") && was_started {
        Outcome::Passed
    } else {
        Outcome::Failed
    };
    Some((name, outcome))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(6), ..Config::default() })]

        #[test]
        fn each_entry_gives_its_name_and_outcome(
            entries in prop::collection::vec(("[a\"\n -]{1,9}", "[ -~\n]{0,40}", 0..4usize), 0..5),
        ) {
            let kinds = [
                ("", "Test Passed.", Outcome::Passed),
                ("", "Test Fail Reason:\nRegex=[a\n\"b\n]", Outcome::Failed),
                ("", "Test Pass Reason:\nSkip regular expression found", Outcome::Skipped),
                ("Failed test dependencies: db\n", "Test Passed.", Outcome::Failed),
            ];
            let log = String::from_iter(entries.iter().map(|(name, output, kind)| {
                let (complaint, said, _) = kinds[*kind];
                format!(
                    "{complaint}1/2 Testing: {name}\nOutput:\n---\n{output}<end of output>\n\
                     Test time =   0.01 sec\n---\n{said}\n\"{name}\" end time: now\n\
                     \"{name}\" time elapsed: 00:00:00\n---\n\n"
                )
            }));
            let expected = entries.iter().map(|(name, _, kind)| (name.as_bytes(), kinds[*kind].2));
            prop_assert_eq!(verdicts(log.as_bytes()), Vec::from_iter(expected));
        }
    }
}
