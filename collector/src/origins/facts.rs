//! Makes a stored fact of an observation.

use std::path::Path;

use bstr::ByteSlice;
use rtrace_model::*;

use super::store::FactStore;
use crate::observation::{Observation, Seen};

impl FactStore<'_> {
    /// A fact about an absolute path that no event named.
    pub fn observe(&mut self, path: &Path, kind: AccessKind, seen: Seen) -> FactId {
        self.fact(&Observation::new(path, kind, seen), false)
    }

    /// `is_compiled_in` says that the file is an input of compiled code.
    pub(super) fn fact(&mut self, observed: &Observation, is_compiled_in: bool) -> FactId {
        let stored = self.settings.project.shorten(&observed.path);
        let place = observed.now_at.as_ref().unwrap_or(&observed.path).to_path_lossy();
        if let Seen::Git(answer) = observed.seen {
            let digest = answer.digest(&self.settings.project);
            let fingerprint = digest.map_or(Fingerprint::Unknown, |it| Fingerprint::content(it, 0));
            let fact = Fact::new(self.builder.path(&stored), observed.kind, fingerprint);
            return self.builder.fact(Fact { part: Some(answer.name().as_bytes().into()), ..fact });
        }
        let fingerprint = self.fingerprints.fingerprint(observed, &stored, &place);
        let (conventions, root) = (self.settings.conventions, &self.settings.project.root);
        let fingerprint = match fingerprint {
            Fingerprint::Content { hash, executable, .. }
                if !observed.generated || observed.is_installed =>
            {
                let hash = conventions.portable_hash(&place, &hash, root).unwrap_or(hash);
                Fingerprint::content(hash, u32::from(executable) << 6)
            }
            other => other,
        };
        let maps = self.source_maps.clone();
        let mapped = maps.iter().find_map(|map| map.origin(self, observed, &fingerprint));
        let (provenance, origin) = mapped.unwrap_or_else(|| match observed.generated {
            true if observed.is_installed => (Provenance::Given, None),
            true => {
                (Provenance::Generated, self.origin_of_fresh_program(observed, &stored, &place))
            }
            false if is_use(observed.kind) => self.origin(&stored, &place, &fingerprint),
            false => (Provenance::Given, self.origin_of_names(observed, &stored, &place)),
        });
        // A generated header with no origin says as little of the code as no metadata would.
        let is_unexplained =
            is_compiled_in && provenance == Provenance::Untracked && origin.is_none();
        let provenance = if is_unexplained { Provenance::UntrackedCode } else { provenance };
        self.origins.has_code_without_one |= provenance == Provenance::UntrackedCode;
        let part = match &observed.seen {
            Seen::Listing(pattern) => pattern.clone(),
            Seen::Checked => Some(Fact::EXISTENCE.into()),
            Seen::Scratch => Some(Fact::SCRATCH.into()),
            _ => None,
        };
        let code = match &observed.seen {
            Seen::Code(piece) => {
                self.outlines.code(piece, &place, fingerprint.hash().filter(|_| origin.is_none()))
            }
            _ => None,
        };
        let path = self.builder.path(&stored);
        let need = match observed.seen {
            Seen::Needed(need) => Some(need),
            Seen::Written { need, .. } => need,
            Seen::Emptied(_) => Some(Need::EveryMember),
            _ => None,
        };
        let is_look = matches!(observed.kind, AccessKind::Stat | AccessKind::List);
        let is_installed = || self.origins.installed.has(&place);
        let plain = fingerprint.hash().copied();
        let fact = Fact {
            path,
            kind: observed.kind,
            part,
            provenance,
            code: code.map(Box::new),
            need,
            members: self.fingerprints.members(&stored, &place, &fingerprint),
            was_tracked: is_look
                && Project::is_inside(&stored)
                && self.fingerprints.baseline.tracks(&stored),
            fingerprint: self.fingerprints.conceal(fingerprint, &stored, &place, is_installed),
        };
        self.secrets.any |= fact.fingerprint.hash() != plain.as_ref();
        maps.iter().for_each(|map| map.stored(self.builder.next_fact(), &fact, observed, &place));
        let fact = self.builder.fact(fact);
        self.origins
            .of_facts
            .extend(origin.map(|scope| (fact, Use { scope, relation: Relation::Origin(path) })));
        fact
    }
}
