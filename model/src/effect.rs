//! What a scope leaves in memory for later ones.

use bstr::{BString, ByteSlice};

use crate::records::{Note, Scope, ScopeKind, TestName};

/// A change to one slot of something that outlives the scope. `docs/markers.md` has the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Effect {
    pub slot: BString,
    /// Empty if it is not known, and then it equals no other.
    pub value: BString,
    /// For people.
    pub holder: BString,
    /// Code that spells none of these cannot reach the slot. With none, any code can.
    pub names: Vec<BString>,
    /// Nor can a scope that has looked up the first of these names, and not the second.
    pub unless: BString,
    pub despite: BString,
    /// The slot is a cache that these functions fill, so they notice nothing.
    pub fillers: BString,
}

impl Effect {
    /// As the subject of a note.
    pub fn stored(&self) -> BString {
        let fixed =
            [&self.slot, &self.value, &self.holder, &self.unless, &self.despite, &self.fillers];
        bstr::join("\0", fixed.into_iter().chain(&self.names)).into()
    }

    pub fn all_of(scope: &Scope) -> impl Iterator<Item = Self> {
        let notes = scope.contents.notes.iter().filter(|note| note.code == Note::WROTE);
        notes.map(|note| Self::from_stored(&note.subject))
    }

    fn from_stored(stored: &[u8]) -> Self {
        let mut fields = stored.split_str("\0").map(BString::from);
        let [slot, value, holder, unless, despite, fillers] =
            std::array::from_fn(|_| fields.next().unwrap_or_default());
        Self { slot, value, holder, unless, despite, fillers, names: fields.collect() }
    }
}

/// What a plugin says of one scope of a selected run.
#[derive(Debug, Clone)]
pub struct Report {
    pub kind: ScopeKind,
    pub name: TestName,
    pub what: Reported,
}

#[derive(Debug, Clone)]
pub enum Reported {
    Wrote(Effect),
    /// It could see this slot, which a test that was left out writes.
    Reached(BString),
}
