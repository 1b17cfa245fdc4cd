//! Every value that a script's variables may take, whatever the order of its lines.

use hashbrown::HashMap;

use crate::shared::globs::UNKNOWN;

/// With more values than this, a word counts as unknown.
const LIMIT: usize = 512;
const DEPTH: usize = 12;

/// A reference to a variable is `${NAME}`.
#[derive(Default)]
pub struct Values(HashMap<String, Vec<String>>);

impl Values {
    pub fn add(&mut self, name: &str, value: impl Into<String>) {
        let (values, value) = (self.0.entry_ref(name).or_default(), value.into());
        if values.len() <= LIMIT && !values.contains(&value) {
            values.push(value);
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A variable that is never set is empty.
    pub fn expand(&self, word: &str) -> Vec<String> {
        let mut budget = 16 * LIMIT;
        self.within(word, &mut Vec::new(), &mut budget)
    }

    fn within(&self, word: &str, open: &mut Vec<String>, budget: &mut usize) -> Vec<String> {
        let Some((before, rest)) = word.split_once("${") else { return vec![word.into()] };
        let mut depth = 1;
        let closes = |sign| {
            depth += i32::from(sign == '{') - i32::from(sign == '}');
            depth == 0
        };
        let unknown = || vec![format!("{before}{UNKNOWN}")];
        let Some((name, after)) = rest.split_once(closes) else { return unknown() };
        let Some(left) = budget.checked_sub(1).filter(|_| open.len() < DEPTH) else {
            return unknown();
        };
        *budget = left;
        let mut middles = Vec::new();
        for name in self.within(name, open, budget) {
            match self.0.get(&name) {
                _ if name.contains(UNKNOWN) => middles.push(UNKNOWN.into()),
                // A list that is added to, or a path that grows.
                Some(_) if open.contains(&name) => middles
                    .push(if before.is_empty() && after.is_empty() { "" } else { UNKNOWN }.into()),
                Some(values) => {
                    open.push(name);
                    middles.extend(values.iter().flat_map(|it| self.within(it, open, budget)));
                    open.pop();
                }
                None => middles.push(String::new()),
            }
        }
        let ends = self.within(after, open, budget);
        if middles.len() * ends.len() > LIMIT {
            return unknown();
        }
        middles
            .iter()
            .flat_map(|it| ends.iter().map(move |end| format!("{before}{it}{end}")))
            .collect()
    }
}
