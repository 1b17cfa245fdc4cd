//! How a build has started a process of tests, and what those have used of the code that it built.
//!
//! Once a build is done, these say more than its sources do.

use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use hashbrown::HashSet;

use crate::project::Project;
use crate::records::{Digest, Note};
use crate::secrets;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Launch {
    /// That of its tests.
    pub unit: BString,
    /// What to ask the build tool for in order to run them, if not the unit.
    pub target: BString,
    /// A digest of its options, and of the variables that the build has set for it.
    pub options: BString,
    /// The folders and archives that its code comes from, in their order, as stored paths.
    pub places: Vec<BString>,
}

impl Launch {
    /// Each variable is a `NAME=value`.
    pub fn digest_of(project: &Project, options: &[BString], variables: &[BString]) -> BString {
        let own =
            std::env::vars_os().map(|(name, it)| [name.into_vec(), it.into_vec()].join(&b'='));
        let own = HashSet::<_>::from_iter(own);
        let mut text = bstr::join(
            "\0",
            options.iter().chain(variables.iter().filter(|it| !own.contains(&***it))),
        );
        for (place, name) in [(Some(&project.root), "$ROOT"), (project.home.as_ref(), "$HOME")] {
            text = place
                .iter()
                .fold(text, |text, place| text.replace(place.as_os_str().as_bytes(), name));
        }
        log::debug!("a launch has {}", secrets::hide(&text).replace("\0", "\n").as_bstr());
        blake3::hash(&secrets::seal(&text)).to_hex()[..32].into()
    }

    /// As the subject of a note.
    pub fn stored(&self) -> BString {
        bstr::join("\0", [&self.unit, &self.target, &self.options].into_iter().chain(&self.places))
            .into()
    }

    pub fn of(note: &Note) -> Option<Self> {
        let mut fields =
            (note.code == Note::LAUNCH).then(|| note.subject.split_str("\0"))?.map(BString::from);
        let [unit, target, options] = std::array::from_fn(|_| fields.next().unwrap_or_default());
        Some(Self { unit, target, options, places: fields.collect() })
    }
}

/// What the built code answered to one question. It speaks for all that its scope holds and uses.
pub struct Answer {
    pub question: String,
    pub digest: Digest,
}

impl Answer {
    pub fn note(&self) -> Note {
        Note::new(
            Note::ANSWER,
            format!("{:032x}{}", u128::from_be_bytes(self.digest), self.question),
        )
    }

    pub fn of(note: &Note) -> Option<Self> {
        let (digest, question) = note
            .subject
            .to_str()
            .ok()
            .filter(|_| note.code == Note::ANSWER)?
            .split_at_checked(32)?;
        Some(Self {
            question: question.into(),
            digest: u128::from_str_radix(digest, 16).ok()?.to_be_bytes(),
        })
    }
}

/// The built code as it is now.
pub trait BuiltCode {
    /// What to say, if the answer to a question is no longer this.
    fn difference(&mut self, question: &str, then: &Digest) -> Option<String>;
}

/// Reads the code in the places of a launch.
pub type OpenBuiltCode = fn(&Project, &[PathBuf]) -> Box<dyn BuiltCode>;
