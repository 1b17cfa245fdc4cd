//! Reads the outcomes in JUnit XML, and finds the index's tests for them.

mod case;
mod names;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

pub use self::case::Case;
pub use self::names::Names;

pub const SIZE_LIMIT: u64 = 256 << 20;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum Error {
    #[error("line {0} is not well-formed XML: {1}")]
    Malformed(usize, String),
    #[error("it ends in the middle. Check that the job which wrote it finished")]
    Truncated,
    #[error("it has a DOCTYPE, and rtrace expands no entities. Remove that")]
    Doctype,
    #[error("it is not JUnit XML, whose top element is testsuites or testsuite")]
    Foreign,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Case>, Error> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let mut reader = Reader::from_str(&text);
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut open, mut has_root) = (Vec::<Case>::new(), Vec::<String>::new(), false);
    let mut suite = Case::default();
    loop {
        let event = reader.read_event();
        let malformed = |why: &dyn std::fmt::Display| {
            let before = &text.as_bytes()[..text.len().min(reader.buffer_position() as usize)];
            Error::Malformed(
                before.iter().filter(|byte| **byte == b'\n').count() + 1,
                why.to_string(),
            )
        };
        let element = match event.map_err(|why| malformed(&why))? {
            Event::Start(element) => element,
            Event::End(_) => {
                open.pop();
                continue;
            }
            Event::DocType(_) => return Err(Error::Doctype),
            Event::Eof if !open.is_empty() => return Err(Error::Truncated),
            Event::Eof if has_root => return Ok(cases),
            Event::Eof => return Err(Error::Foreign),
            _ => continue,
        };
        let tag = element.local_name().into_inner().to_lowercase();
        let in_case = cases.last_mut().filter(|_| open.last().is_some_and(|it| it == "testcase"));
        match (tag.as_str(), in_case) {
            ("testsuites", _) => has_root = true,
            ("testsuite", _) => {
                (suite, has_root) = (attributes(&element).map_err(|why| malformed(&why))?, true)
            }
            _ if open.is_empty() => return Err(Error::Foreign),
            ("testcase", _) => {
                let case = attributes(&element).map_err(|why| malformed(&why))?;
                let file = if case.file.is_empty() { suite.file.clone() } else { case.file };
                cases.push(Case { suite: suite.name.clone(), file, ..case });
            }
            ("failure" | "error", Some(case)) => (case.passed, case.failed) = (false, true),
            ("flakyfailure" | "flakyerror", Some(case)) => case.failed = true,
            ("skipped", Some(case)) => case.passed = false,
            _ => {}
        }
        open.push(tag);
    }
}

fn attributes(element: &BytesStart) -> Result<Case, quick_xml::Error> {
    let mut case = Case { passed: true, ..Case::default() };
    for attribute in element.attributes() {
        let attribute = attribute?;
        let value = attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned();
        match attribute.key.0.to_lowercase().as_str() {
            "name" => case.name = value,
            "classname" => case.class = value,
            "file" => case.file = value,
            // Some runners say so here, and not with an element.
            "status" => {
                case.passed = !matches!(value.to_lowercase().as_str(), "notrun" | "disabled")
            }
            _ => {}
        }
    }
    Ok(case)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const REPORT: &str = "<?xml version='1.0'?>\n<testsuites><testsuite name='s'>\n\
        <testcase name='a &amp; b'/><testcase name='c'><failure>x</failure></testcase>\n\
        <testcase name='d'><skipped/></testcase><testcase name='e' status='disabled'/>\n\
        <testcase name='f'><flakyFailure><error/></flakyFailure></testcase></testsuite></testsuites>";

    #[test]
    fn each_way_to_end_is_read_however_the_file_was_saved() {
        let wide = [0xfeff].into_iter().chain(REPORT.encode_utf16()).flat_map(u16::to_le_bytes);
        let windows = format!("\u{feff}\r\n{}\r\n\r\n", REPORT.replace('\n', "\r\n"));
        for bytes in [
            REPORT.into(),
            wide.collect(),
            windows.into_bytes(),
            REPORT.to_uppercase().replace("AMP", "amp").into(),
        ] {
            let cases = read(&bytes).unwrap();
            assert_eq!(cases[0].name.to_lowercase(), "a & b");
            let ends = Vec::from_iter(cases.iter().map(|case| (case.passed, case.failed)));
            assert_eq!(
                ends,
                [(true, false), (false, true), (false, false), (false, false), (true, true)]
            );
        }
    }

    #[test]
    fn entities_and_other_documents_are_refused() {
        assert_eq!(read(b"<!DOCTYPE a [<!ENTITY b 'c'>]><testsuite/>"), Err(Error::Doctype));
        assert!(matches!(read(b"\n<testsuite name='&b;'/>"), Err(Error::Malformed(2, _))));
        assert_eq!([read(b"<html/>"), read(b"")], [Err(Error::Foreign), Err(Error::Foreign)]);
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), ..Config::default() })]

        #[test]
        fn no_part_of_a_report_passes_for_the_whole(end in 0..REPORT.len()) {
            prop_assert!(read(&REPORT.as_bytes()[..end]).is_err());
        }
    }
}
