//! What a recording notes of an origin that it took from a build's metadata, so that selection can
//! check the origin against a fresh build. `docs/origins.md` states the rule.

use std::path::Path;

use bstr::{BString, ByteSlice};

use crate::conventions::AllConventions;
use crate::records::Note;

/// A note on the scope of an origin.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Inference {
    /// The scope is the inferred origin of the file that had this hash, or of a part of it.
    Output {
        /// In its stored form.
        path: BString,
        /// Of the whole file.
        hash: [u8; 32],
        /// As in a fact.
        part: Option<BString>,
        /// A digest that an unchanged build keeps, where the hash may differ: for an archive, of the
        /// part's entries without their times, and for a file with varying lines, as for a build record.
        entries: Option<[u8; 16]>,
    },
    /// A generated file that says how the build was run.
    BuildRecord {
        /// In its stored form.
        path: BString,
        /// See [`Inference::digest`].
        hash: [u8; 32],
    },
    /// Nothing says how the build was run.
    UnknownFlags,
    /// Every byte of the scope's sources counts, as it does for a generator.
    Verbatim,
}

fn hex(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()
}

fn unhex<const N: usize>(text: &[u8]) -> Option<[u8; N]> {
    let bytes = text.chunks(2).map(|pair| u8::from_str_radix(pair.to_str().ok()?, 16).ok());
    bytes.collect::<Option<Vec<u8>>>()?.try_into().ok()
}

impl Inference {
    /// The code of these notes, which are of no use to people.
    pub const CODE: &str = "inferred";

    /// Of a build record's text, less the lines that differ between two builds of the same.
    pub fn digest(file: &Path, conventions: AllConventions) -> Option<[u8; 32]> {
        file.metadata().ok().filter(|found| found.is_file())?;
        let (text, mut digest) = (std::fs::read(file).ok()?, blake3::Hasher::new());
        let varying = conventions.varying_lines(file.as_os_str().as_encoded_bytes());
        for line in text.lines_with_terminator() {
            if !varying.unwrap_or_default().iter().any(|sign| line.contains_str(sign)) {
                digest.update(line);
            }
        }
        Some(digest.finalize().into())
    }

    /// The note that stores it.
    pub fn note(&self) -> Note {
        let fields: Vec<Vec<u8>> = match self {
            Self::Output { path, hash, part, entries } => {
                let entries = entries.map_or(Vec::new(), |digest| hex(&digest));
                let fields = ["output".into(), path.to_vec(), hex(hash), entries];
                fields.into_iter().chain(part.as_deref().cloned()).collect()
            }
            Self::BuildRecord { path, hash } => {
                vec!["build-record".into(), path.to_vec(), hex(hash)]
            }
            Self::UnknownFlags => vec!["unknown-flags".into()],
            Self::Verbatim => vec!["verbatim".into()],
        };
        Note::new(Self::CODE, bstr::join("\0", fields))
    }

    /// `None` for any other note.
    pub fn of(note: &Note) -> Option<Self> {
        (note.code == Self::CODE).then_some(())?;
        Some(match Vec::from_iter(note.subject.splitn_str(5, "\0"))[..] {
            [b"output", path, hash, entries, ref part @ ..] => Self::Output {
                path: path.into(),
                hash: unhex(hash)?,
                part: part.first().map(|part| (*part).into()),
                entries: unhex(entries),
            },
            [b"build-record", path, hash] => {
                Self::BuildRecord { path: path.into(), hash: unhex(hash)? }
            }
            [b"verbatim"] => Self::Verbatim,
            _ => Self::UnknownFlags,
        })
    }
}
