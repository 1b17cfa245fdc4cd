//! What each thread's markers have left open: the pieces of a long one, and its scans.

use bstr::BString;
use hashbrown::HashMap;
use rtrace_model::AccessKind;

use crate::files::{Access, NodeId, Tree};
use crate::marker::{self, Marker};
use crate::observation::Seen;
use crate::rules::{self, Decision};

/// A search for tests or modules.
pub struct Scan {
    /// `None` suspends the scans around it.
    pub folder: Option<NodeId>,
    pub only: Option<BString>,
}

#[derive(Default)]
pub struct Threads {
    pieces: HashMap<u32, Vec<u8>>,
    scans: HashMap<u32, Vec<Scan>>,
}

impl Threads {
    /// `None` until the marker's last piece has come.
    pub fn parse(&mut self, thread: u32, text: &[u8]) -> Result<Option<Marker>, &'static str> {
        let mut pieces = self.pieces.remove(&thread).unwrap_or_default();
        let marker = marker::parse(text, &mut pieces);
        self.pieces.extend((!pieces.is_empty()).then_some((thread, pieces)));
        marker
    }

    pub fn begin_scan(&mut self, thread: u32, scan: Scan) {
        self.scans.entry(thread).or_default().push(scan);
    }

    pub fn end_scan(&mut self, thread: u32) {
        if self.scans.get_mut(&thread).is_some_and(|it| it.pop().is_some() && it.is_empty()) {
            self.scans.remove(&thread);
        }
    }

    pub fn forget(&mut self, thread: u32) {
        self.pieces.remove(&thread);
        self.scans.remove(&thread);
    }

    /// Drops, or narrows, what is only part of a scan.
    pub fn decide(&self, thread: u32, access: &mut Access, tree: &Tree) -> Decision {
        let scan = self.scans.get(&thread).and_then(|scans| scans.last());
        let (Some(Scan { folder: Some(folder), only }), Access::Touch(touch)) = (scan, access)
        else {
            return Decision::Charge;
        };
        if !tree.ancestors(touch.node).any(|node| node == *folder) {
            return Decision::Charge;
        }
        let is_part = match (touch.kind, only) {
            (AccessKind::List, Some(only)) => {
                touch.seen = Seen::Listing(Some(only.as_slice().into()));
                false
            }
            (AccessKind::List | AccessKind::Stat, _) => true,
            // A search may look for a name in each entry without asking whether that is a folder.
            (AccessKind::Absent, None) => {
                let mut above = tree.ancestors(touch.node).skip(1).take_while(|at| at != folder);
                above.any(|node| tree.os_path(node).is_file())
            }
            _ => false,
        };
        Decision::drop_if(is_part, &rules::SCAN)
    }
}
