//! From a `code` marker to the pieces of its source.

use std::rc::Rc;

use hashbrown::HashMap;
use indexmap::IndexSet;
use rtrace_collector::{Actor, CodePart, Fields, NodeId, ProcessId, Run, ScopeEntry, Seen, Touch};
use rtrace_model::{AccessKind, Description, Piece};

use crate::node::outline::READS_LINES;

type Position = (u32, u32);

struct Body {
    name: Box<str>,
    span: Option<(Position, Position)>,
    reads_lines: bool,
}

struct Source {
    bodies: Vec<Body>,
    reads_lines: bool,
}

/// The sources that a thread's test has run, each with whether later tests share it.
#[derive(Default)]
struct Loaded {
    sources: IndexSet<(NodeId, bool)>,
    /// Some of that code has read a stack trace. For later tests too, if it is shared.
    lines_matter: Option<bool>,
}

#[derive(Default)]
pub struct Code {
    sources: HashMap<NodeId, Option<Rc<Source>>>,
    loaded: HashMap<(ProcessId, u32), Loaded>,
}

fn read(run: &Run, node: NodeId) -> Option<Rc<Source>> {
    let text = run.files.source_as_found(node)?;
    let outline = run.conventions().outline(&run.files.tree[node].name, &text)?;
    let reads_lines = |piece: &Piece| piece.words.contains(READS_LINES);
    let bodies = outline.functions.iter().map(|(name, it)| Body {
        name: name.as_str().into(),
        span: (it.lines.as_ref())
            .map(|lines| ((*lines.start(), it.columns.0), (*lines.end(), it.columns.1))),
        reads_lines: reads_lines(&it.body),
    });
    Some(Rc::new(Source { bodies: bodies.collect(), reads_lines: reads_lines(&outline.top) }))
}

/// Whether one of these stretches, which are in order, reaches into a span.
fn touches(stretches: &[[u32; 4]], from: Position, until: Position) -> bool {
    let next = stretches.partition_point(|it| (it[2], it[3]) < from);
    stretches.get(next).is_some_and(|it| (it[0], it[1]) < until)
}

/// A function is left out only if code came of it, and none of that ran. The code around a function
/// is often mapped to its last sign.
fn is_idle(body: &Body, live: &[[u32; 4]], idle: &[[u32; 4]]) -> bool {
    body.span.is_some_and(|(start, end)| {
        let before_last = (end.0, end.1.saturating_sub(1)).max((start.0, start.1 + 1));
        touches(idle, start, end) && !touches(live, start, before_last)
    })
}

impl Code {
    /// Each with whether later tests share it.
    pub fn facts(
        &mut self,
        run: &mut Run,
        by: Actor,
        node: NodeId,
        marker: &Fields,
    ) -> Result<Vec<(ScopeEntry, bool)>, &'static str> {
        let (live, idle) = (marker.numbers("live")?, marker.numbers("idle")?);
        let (live, idle) = (live.as_chunks().0, idle.as_chunks().0);
        let (is_shared, mut parts) = (marker.is_set("shared"), Vec::new());
        let (mut has_run, mut reads_lines) = (false, false);
        for part in marker.list("parts") {
            match part.as_slice() {
                b"text" => parts.push(CodePart::Lines),
                b"types" => parts.push(CodePart::Described(Description::Types, "".into())),
                b"globals" => {
                    parts.push(CodePart::Described(Description::Types, Description::GLOBALS.into()))
                }
                b"declarations" => parts.push(CodePart::Declarations),
                b"functions" => {
                    let source = self.sources.entry(node).or_insert_with(|| read(run, node));
                    let bodies = source.iter().flat_map(|it| &it.bodies);
                    let ran = Vec::from_iter(bodies.filter(|it| !is_idle(it, live, idle)));
                    reads_lines = ran.iter().any(|it| it.reads_lines)
                        || source.as_ref().is_some_and(|it| it.reads_lines);
                    has_run = true;
                    parts.push(CodePart::TopLevel);
                    match source {
                        None => parts.push(CodePart::Lines),
                        Some(_) if idle.is_empty() && live.is_empty() => {
                            parts.push(CodePart::Bodies)
                        }
                        Some(_) => {
                            parts.extend(ran.iter().map(|it| CodePart::Function(it.name.clone())))
                        }
                    }
                }
                _ => return Err("a part must be text, types, globals, declarations or functions"),
            }
        }
        let mut parts = Vec::from_iter(parts.into_iter().map(|part| (node, part, is_shared)));
        let loaded = self.loaded.entry((by.process, by.thread)).or_default();
        let mut known = loaded.sources.len();
        loaded.sources.extend(has_run.then_some((node, is_shared)));
        if reads_lines && loaded.lines_matter < Some(is_shared) {
            (loaded.lines_matter, known) = (Some(is_shared), 0);
        }
        if let Some(is_shared) = loaded.lines_matter {
            let new = loaded.sources[known..].iter();
            parts.extend(new.map(|(node, _)| (*node, CodePart::Lines, is_shared)));
        }
        let fact = |(node, part, is_shared)| {
            (run.fact(Touch::new(node, AccessKind::Read, Seen::Code(part))), is_shared)
        };
        Ok(parts.into_iter().map(fact).collect())
    }

    pub fn end_test(&mut self, by: Actor) {
        if let Some(loaded) = self.loaded.get_mut(&(by.process, by.thread)) {
            loaded.sources.retain(|(_, is_shared)| *is_shared);
            loaded.lines_matter.take_if(|is_shared| !*is_shared);
        }
    }

    pub fn forget(&mut self, process: ProcessId) {
        self.loaded.retain(|key, _| key.0 != process);
    }
}
