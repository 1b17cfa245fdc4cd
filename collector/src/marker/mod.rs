//! Version 1 of the marker protocol, which `docs/markers.md` defines.

mod evidence;
mod fields;

use bstr::{BString, ByteSlice};
use rtrace_model::{Launch, Loaded, Outcome, Project, Report, Reported, ScopeKind, TestName};

pub use self::evidence::{Detail, Evidence, Vouched};
pub use self::fields::Fields;

/// The longest marker, with all its pieces.
const LIMIT: usize = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Marker {
    Runner {
        name: BString,
        /// A failure of the process, with none of a test, fails them all.
        exit_judges: bool,
    },
    Begin {
        kind: ScopeKind,
        name: TestName,
        /// It joins the floor even where there is evidence.
        shared: bool,
        /// A digest of how a test is run, or nothing.
        definition: BString,
        /// It counts for the users of the last scope of this kind and name.
        again: bool,
    },
    /// The rest of the process is this test.
    BecomeTest(TestName),
    /// With no outcome, the test was interrupted.
    End {
        kind: ScopeKind,
        name: TestName,
        outcome: Option<Outcome>,
        /// A skip would repeat, as a pass would.
        steady: bool,
    },
    Use(ScopeKind, TestName),
    Scan {
        folder: BString,
        only: Option<BString>,
    },
    EndScan,
    Gap(BString),
    Deselected(BString),
    /// The process read this environment variable, or with `None` went through all.
    Variable(Option<BString>),
    /// The open test has declared that it needs this one.
    Needs(TestName),
    /// With the pattern of the folders that still count, or `None` at the end.
    Discover(Option<BString>),
    CacheFolder(BString),
    Expect(Box<Expected>),
    Verdict(TestName, Outcome),
    GivesEvidence(Detail),
    Evidence(Evidence),
    Helper,
    /// For an observer, if any knows its verb.
    Other(Fields),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Expected {
    pub name: TestName,
    pub command: Vec<BString>,
    pub folder: BString,
    pub environment: Vec<BString>,
    /// The IDs of the tests that run before it, for its sake.
    pub needs: Vec<BString>,
    pub definition: BString,
    pub judge: Judge,
    pub skip_status: Option<i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judge {
    Status,
    Runner,
    /// Its program names cases of its own.
    Cases,
    Disabled,
}

impl Fields {
    fn kind(&self) -> Result<ScopeKind, &'static str> {
        match self.text("kind").as_slice() {
            b"test" => self.test().map(|_| ScopeKind::Test),
            b"collector" => Ok(ScopeKind::Collector),
            b"fixture" => Ok(ScopeKind::Fixture),
            b"module" => Ok(ScopeKind::Module),
            b"class" => Ok(ScopeKind::Class),
            _ => Err("kind must be test, collector, fixture, module or class"),
        }
    }

    fn outcome(&self) -> Result<Option<Outcome>, &'static str> {
        match self.text("outcome").as_slice() {
            b"passed" => Ok(Some(Outcome::Passed)),
            b"failed" => Ok(Some(Outcome::Failed)),
            b"skipped" => Ok(Some(Outcome::Skipped)),
            b"unknown" | b"" => Ok(Some(Outcome::Unknown)),
            b"interrupted" => Ok(None),
            _ => Err("outcome must be passed, failed, skipped, unknown or interrupted"),
        }
    }

    fn expected(&self) -> Result<Expected, &'static str> {
        Ok(Expected {
            name: self.test()?,
            command: self.list("command"),
            folder: self.text("folder"),
            environment: self.list("environment"),
            needs: self.list("needs"),
            definition: self.text("definition"),
            judge: match self.text("judge").as_slice() {
                b"status" | b"" => Judge::Status,
                b"runner" => Judge::Runner,
                b"cases" => Judge::Cases,
                b"disabled" => Judge::Disabled,
                _ => return Err("judge must be status, runner, cases or disabled"),
            },
            skip_status: self.numbers("skip-status")?.first().map(|status| *status as i32),
        })
    }
}

/// One entry of the file in which a selected run reports its effects.
pub fn parse_report(text: &[u8]) -> Option<Report> {
    let fields = Fields(text.into());
    let what = match fields.verb() {
        b"wrote" => Reported::Wrote(evidence::effect(&fields)),
        b"reached" => Reported::Reached(fields.text("slot")),
        _ => return None,
    };
    Some(Report { kind: fields.kind().unwrap_or(ScopeKind::Process), name: fields.name(), what })
}

/// What a process has to show for a shorter selection.
pub enum Shown {
    /// With its group. The processes of one must get the same answer.
    Loaded(BString, Loaded),
    Launch(Launch),
    /// The programs have been built for the tests whose unit starts so.
    Built {
        unit: BString,
        knows_definitions: bool,
    },
}

/// A runner's request for a shorter selection.
pub fn parse_request(text: &[u8], project: &Project) -> Option<Shown> {
    if text.starts_with(b"built") {
        let fields = Fields(text.into());
        return Some(Shown::Built {
            unit: fields.text("unit"),
            knows_definitions: fields.is_set("definitions"),
        });
    }
    if text.starts_with(b"launch/") {
        return Some(Shown::Launch(Fields(text.into()).launch(project)));
    }
    let (mut group, mut loaded) = (BString::default(), Loaded::default());
    for fields in text.split_str("\0").map(|marker| Fields(marker.into())) {
        match (fields.verb(), fields.test()) {
            (b"group", _) => group = fields.text("id"),
            (b"settled", _) => {
                loaded.settled.insert(fields.text("id"));
                loaded.written.extend(fields.list("slots"));
            }
            (b"loaded", Ok(test)) => {
                loaded.tests.insert(test, evidence::values(&fields).ok()?.values.pop()?);
            }
            (b"loaded", _) => loaded.add(evidence::values(&fields).ok()?),
            _ => return None,
        }
    }
    Some(Shown::Loaded(group, loaded))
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
    let fields = Fields(whole);
    if !fields.parts().skip(1).all(|part| part.contains(&b'=')) {
        return Err("each field must be key=value, with / written as %2F");
    }
    let field = |key| fields.text(key);
    Ok(Some(match fields.verb() {
        b"runner" => Marker::Runner { name: field("name"), exit_judges: field("exit") == "judges" },
        b"begin" if field("until") == "exit" => Marker::BecomeTest(fields.test()?),
        b"begin" => Marker::Begin {
            kind: fields.kind()?,
            name: fields.name(),
            shared: fields.is_set("shared"),
            definition: field("definition"),
            again: fields.is_set("again"),
        },
        b"end" => Marker::End {
            kind: fields.kind()?,
            name: fields.name(),
            outcome: fields.outcome()?,
            steady: fields.is_set("steady"),
        },
        b"use" => Marker::Use(fields.kind()?, fields.name()),
        b"scan" => Marker::Scan {
            folder: field("folder"),
            only: Some(field("only")).filter(|o| !o.is_empty()),
        },
        b"end-scan" => Marker::EndScan,
        b"gap" => Marker::Gap(field("message")),
        b"deselected" => Marker::Deselected(field("name")),
        b"variable" => Marker::Variable((field("all") != "1").then(|| field("name"))),
        b"needs" => Marker::Needs(fields.test()?),
        b"discover" => Marker::Discover(Some(field("except"))),
        b"end-discover" => Marker::Discover(None),
        b"cache" => Marker::CacheFolder(field("folder")),
        b"expect" => Marker::Expect(fields.expected()?.into()),
        b"verdict" => {
            Marker::Verdict(fields.test()?, fields.outcome()?.unwrap_or(Outcome::Unknown))
        }
        b"evidence" if field("detail") == "functions" => Marker::GivesEvidence(Detail::Functions),
        b"evidence" => Marker::GivesEvidence(Detail::Files),
        b"helper" => Marker::Helper,
        _ => match evidence::parse(&fields)? {
            Some(evidence) => Marker::Evidence(evidence),
            None => Marker::Other(fields),
        },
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
        fn no_marker_makes_the_parser_panic(
            verb in "(begin|end|expect|calls|kept|wrote|inspected|called|class|ran|read|verdict|more|scan|program)",
            fields in "(/(kind|id|object|at|lines|part|names|paths|outcome|judge|skip-status)=?([-,%0-9]{0,12}|test|%00|\\PC{0,3})){0,5}",
            junk in any::<Vec<u8>>(),
        ) {
            let mut earlier = Vec::new();
            for text in [format!("/1/{verb}{fields}").into_bytes(), [b"/1/", &junk[..]].concat()] {
                let is_piece = parse(&text, &mut earlier) == Ok(None);
                prop_assert!(is_piece || earlier.is_empty());
            }
        }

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
            let expected = Marker::Begin { kind: ScopeKind::Test, name: TestName { id: id.into(), unit: "".into() }, shared: false, definition: "".into(), again: false };
            prop_assert_eq!(parse(&[b"/1/", *last].concat(), &mut earlier), Ok(Some(expected)));
        }
    }
}
