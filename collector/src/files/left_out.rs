//! Keeps which rule left out which path, for `rtrace who --explain`.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use rtrace_model::{LeftOut, Project};

use super::tree::{NodeId, Tree};
use crate::rules::Rule;

#[derive(Default)]
pub struct LeftOutPaths {
    /// There are only a few rules.
    by_rule: Vec<(&'static Rule, HashSet<NodeId>)>,
    /// Those that do not count because of where they are. Their rules are looked up at the end.
    by_place: HashSet<NodeId>,
}

impl LeftOutPaths {
    pub fn note(&mut self, node: NodeId, rule: &'static Rule) {
        match self.by_rule.iter_mut().find(|(known, _)| known.name == rule.name) {
            Some((_, nodes)) => _ = nodes.insert(node),
            None => self.by_rule.push((rule, HashSet::from([node]))),
        }
    }

    pub fn note_place(&mut self, node: NodeId, tree: &Tree) {
        if self.by_place.insert(node) {
            log::debug!("drop {} by the rule {}", tree.short_path(node), tree.rule_of(node).0.name);
        }
    }

    pub fn into_records(self, tree: &Tree, project: &Project) -> Vec<LeftOut> {
        let exact = self
            .by_rule
            .iter()
            .flat_map(|(rule, nodes)| nodes.iter().map(move |node| (*rule, *node, false)));
        let places = self.by_place.iter().map(|node| tree.rule_of(*node));
        let mut all: BTreeMap<_, BTreeSet<NodeId>> = BTreeMap::new();
        for (rule, node, covers_folders) in exact.chain(places) {
            all.entry((rule.name, rule.reason, covers_folders)).or_default().insert(node);
        }
        let record = |((rule, reason, covers_folders), nodes): ((&str, &str, _), BTreeSet<_>)| {
            let visible =
                nodes.into_iter().map(|node| tree.path(node)).filter(|it| !it.contains(&0));
            let paths = bstr::join("\0", visible.map(|path| project.shorten(&path))).into();
            LeftOut { rule: rule.into(), reason: reason.into(), covers_folders, paths }
        };
        all.into_iter().map(record).collect()
    }
}
