//! Where a program's functions can take a breakpoint, and where it keeps its state.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;
use hashbrown::{HashMap, HashSet};

use crate::native::machine::{Body, Parts, Symbol, Way, names, processors};
use crate::shared::markers;

/// A function in machine code.
pub struct MachineFunction {
    pub part: usize,
    /// Where its breakpoint goes.
    pub site: u64,
    original: [u8; 8],
    pub code: Vec<Range<u64>>,
}

/// Whether a test may leave something in it for later ones.
pub fn is_holder(symbol: &Symbol) -> bool {
    symbol.is_mutable && !names::is_plumbing(&symbol.key)
}

/// Those that can take a breakpoint, by site. `None` if the program cannot be watched.
pub fn functions(parts: &Parts) -> Option<Vec<MachineFunction>> {
    let (image, symbols) = (&parts.image, &parts.image.symbols);
    let processor = processors::of(image);
    let can_be_watched = (processor.can_be_watched)(image);
    (can_be_watched && image.end_of_code <= i32::MAX as u64 && !is_confined(parts)).then_some(())?;
    let (mut pieces, mut entered) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
    for (symbol, body) in symbols.iter().zip(&parts.bodies).filter(|(it, _)| it.is_code) {
        let name = names::without_suffix(&symbol.key);
        if names::is_split_off(&symbol.key) {
            pieces.entry(name).or_default().push(symbol.range.clone());
        }
        // Assembly may jump into the very bytes of a breakpoint.
        let others = body.uses.iter().filter(|(at, way)| {
            *way == Way::Into && names::without_suffix(&symbols[*at].key) != name
        });
        entered.extend(others.map(|(at, _)| *at));
    }
    let text = image.section(".text")?.range.clone();
    let function = |(part, symbol): (usize, &Symbol)| {
        let Range { start, end } = symbol.range;
        // The loader runs a resolver before any breakpoint is set.
        let is_called = text.contains(&start)
            && image.frames.get(&start)?.is_called
            && start != image.entry
            && !(symbol.is_resolver || entered.contains(&part))
            && !(names::is_split_off(&symbol.key) || names::is_initialiser(&symbol.key));
        let next = symbols.get(part + 1).map_or(u64::MAX, |next| next.range.start);
        let (offset, original) = is_called
            .then(|| (processor.place)(start, end - start, image.bytes(start..next)))??;
        let pieces = pieces.get(names::without_suffix(&symbol.key)).into_iter().flatten().cloned();
        let code = std::iter::once(start..end).chain(pieces).collect();
        Some(MachineFunction { part, site: start + offset, original, code })
    };
    Some(symbols.iter().enumerate().filter_map(function).collect())
}

/// A process that has confined itself could make no report.
fn is_confined(parts: &Parts) -> bool {
    let confines = |(symbol, body): (&Symbol, &Body)| {
        let has = |bytes: &[u8]| parts.image.bytes(symbol.range.clone()).contains_str(bytes);
        symbol.key == "seccomp_load"
            || body.imports.contains("seccomp_load")
            || processors::of(&parts.image)
                .confining
                .iter()
                .any(|(import, bytes)| body.imports.contains(*import) && has(bytes))
    };
    parts.image.symbols.iter().zip(&parts.bodies).any(confines)
}

/// As `objects.h` describes it.
pub fn table(parts: &Parts) -> Option<Vec<u8>> {
    let functions = functions(parts)?;
    let spans = functions
        .iter()
        .zip(0..)
        .flat_map(|(it, site)| it.code.iter().map(move |code| [code.start, code.end, site]));
    let mut spans = Vec::from_iter(spans);
    spans.sort_unstable();
    let (mut holders, mut texts, mut numbers) = (Vec::new(), String::new(), HashMap::new());
    // Another library's variable has no bytes here, so it is only ever reached.
    let imported = parts.bodies.iter().flat_map(|it| &it.imported_addresses);
    let imported = BTreeSet::from_iter(imported.filter(|it| !names::is_plumbing(it)));
    let own = parts.image.symbols.iter().filter(|it| is_holder(it));
    let own = own.map(|it| (&it.key, it.range.clone()));
    for (key, range) in imported.into_iter().map(|name| (name, 0..0)).chain(own) {
        numbers.insert(key.as_str(), holders.len() as u64);
        holders.push([range.start, range.end, texts.len() as u64, 0, 0, 0]);
        let (key, readable) = (key.as_bytes(), names::readable(key));
        texts +=
            &markers::text("", &[("slot", key), ("names", key), ("holder", readable.as_bytes())]);
        texts.push('\0');
    }
    let links = links(parts, &functions, &numbers);
    let counts = [functions.len(), spans.len(), holders.len(), links.len()].map(|it| it as u64);
    let sites = functions.iter().flat_map(|it| [it.site, u64::from_le_bytes(it.original)]);
    let words = [parts.image.end_of_code].into_iter().chain(counts).chain(sites);
    let words = words.chain(spans.concat()).chain(holders.concat()).chain(links.concat());
    Some(words.flat_map(u64::to_le_bytes).chain(texts.into_bytes()).collect())
}

/// For each part, whether it has a breakpoint.
pub fn watched_parts(parts: &Parts, functions: &[MachineFunction]) -> Vec<bool> {
    let mut is_watched = vec![false; parts.bodies.len()];
    functions.iter().for_each(|it| is_watched[it.part] = true);
    is_watched
}

/// Each function with each holder that it leads to with no breakpoint on the way, by their numbers.
fn links(
    parts: &Parts,
    functions: &[MachineFunction],
    holders: &HashMap<&str, u64>,
) -> Vec<[u64; 2]> {
    let (is_watched, mut links) = (watched_parts(parts, functions), Vec::new());
    for (function, site) in functions.iter().zip(0..) {
        let (mut found, mut pending) =
            (HashSet::<_>::from_iter([function.part]), vec![function.part]);
        while let Some(part) = pending.pop() {
            let imported = parts.bodies[part].imported_addresses.iter().map(String::as_str);
            let reached = imported.chain([parts.key(part)]).filter_map(|key| holders.get(key));
            links.extend(reached.map(|holder| [site, *holder]));
            pending.extend(parts.next(part, &is_watched, false).filter(|it| found.insert(*it)));
        }
    }
    links
}
