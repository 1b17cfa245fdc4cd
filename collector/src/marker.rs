//! Version 1 of the marker protocol, which `docs/markers.md` defines.

use bstr::{BString, ByteSlice};
use rtrace_index::Outcome;
use rtrace_index::internal::{ScopeKind, TestName};

/// The longest marker, with all its pieces.
const LIMIT: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Marker {
    Runner(BString),
    Begin(ScopeKind, TestName),
    /// With no outcome, the test was interrupted.
    End(ScopeKind, TestName, Option<Outcome>),
    Use(ScopeKind, TestName),
    Scan {
        folder: BString,
        only: Option<BString>,
    },
    EndScan,
    Gap(BString),
    Deselected(BString),
}

/// `earlier` holds the thread's `more` pieces so far. Returns `None` for another such piece.
pub fn parse(text: &[u8], earlier: &mut Vec<u8>) -> Result<Option<Marker>, &'static str> {
    let mut whole = std::mem::take(earlier);
    let text = text.strip_prefix(b"/1/").ok_or("this rtrace knows only version 1")?;
    if whole.len() + text.len() > LIMIT {
        return Err("it is longer than 1 MiB");
    }
    if let Some(piece) = text.strip_prefix(b"more/") {
        whole.extend(piece);
        *earlier = whole;
        return Ok(None);
    }
    whole.extend(text);
    let mut parts = whole.split_str("/").filter(|part| !part.is_empty());
    let verb = parts.next().unwrap_or_default();
    let fields: Option<Vec<_>> = parts.map(|part| part.split_once_str("=")).collect();
    let fields = fields.ok_or("each field must be key=value, with / written as %2F")?;
    let field = |key: &str| -> BString {
        let value = fields.iter().find(|(known, _)| *known == key.as_bytes());
        value
            .map(|(_, value)| percent_encoding::percent_decode(value).collect())
            .unwrap_or_default()
    };
    let kind = || match field("kind").as_slice() {
        b"test" if field("id").is_empty() => Err("a test needs an id"),
        b"test" => Ok(ScopeKind::Test),
        b"collector" => Ok(ScopeKind::Collector),
        b"fixture" => Ok(ScopeKind::Fixture),
        b"module" => Ok(ScopeKind::Module),
        b"class" => Ok(ScopeKind::Class),
        _ => Err("kind must be test, collector, fixture, module or class"),
    };
    let name = || TestName { unit: field("unit"), id: field("id") };
    let outcome = || match field("outcome").as_slice() {
        b"passed" => Ok(Some(Outcome::Passed)),
        b"failed" => Ok(Some(Outcome::Failed)),
        b"skipped" => Ok(Some(Outcome::Skipped)),
        b"unknown" | b"" => Ok(Some(Outcome::Unknown)),
        b"interrupted" => Ok(None),
        _ => Err("outcome must be passed, failed, skipped, unknown or interrupted"),
    };
    Ok(Some(match verb {
        b"runner" => Marker::Runner(field("name")),
        b"begin" => Marker::Begin(kind()?, name()),
        b"end" => Marker::End(kind()?, name(), outcome()?),
        b"use" => Marker::Use(kind()?, name()),
        b"scan" => Marker::Scan {
            folder: field("folder"),
            only: Some(field("only")).filter(|o| !o.is_empty()),
        },
        b"end-scan" => Marker::EndScan,
        b"gap" => Marker::Gap(field("message")),
        b"deselected" => Marker::Deselected(field("name")),
        _ => return Err("the verb is unknown"),
    }))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn mistakes_are_named() {
        for (text, why) in [
            ("/2/begin/kind=test/id=a", "version 1"),
            ("/1/start/kind=test/id=a", "verb"),
            ("/1/begin/kind=test/id=a/b", "key=value"),
            ("/1/begin/kind=test", "needs an id"),
            ("/1/begin/id=a", "kind must"),
            ("/1/end/kind=test/id=a/outcome=ok", "outcome must"),
        ] {
            assert!(parse(text.as_bytes(), &mut Vec::new()).unwrap_err().contains(why), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), ..Config::default() })]

        #[test]
        fn any_id_survives_being_cut_into_pieces(
            id in prop::collection::vec(any::<u8>(), 1..200),
            size in 1..90usize,
        ) {
            let text = format!("begin/kind=test/later=1/id={}", percent_encode(&id, NON_ALPHANUMERIC));
            let pieces: Vec<_> = text.as_bytes().chunks(size).collect();
            let (last, first) = pieces.split_last().unwrap();
            let mut earlier = Vec::new();
            for piece in first {
                prop_assert_eq!(parse(&[b"/1/more/", *piece].concat(), &mut earlier), Ok(None));
            }
            let expected = Marker::Begin(ScopeKind::Test, TestName { id: id.into(), unit: "".into() });
            prop_assert_eq!(parse(&[b"/1/", *last].concat(), &mut earlier), Ok(Some(expected)));
        }
    }
}
