//! Cuts JavaScript and TypeScript into pieces. `docs/javascript.md` states the rule.

mod comments;
mod declarations;
mod pieces;
#[cfg(test)]
mod tests;
mod types;
mod walk;

use oxc_allocator::Allocator;
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use rtrace_model::{Description, Form, Language, Outline};

pub use self::walk::READS_LINES;

/// The parser recurses, and each byte of a source may nest deeper. Unused stack costs nothing.
const STACK_FOR_EACH_BYTE: usize = if cfg!(debug_assertions) { 16 << 10 } else { 2 << 10 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Script {
    Js,
    Ts,
    Tsx,
}

pub const SOURCES: &str = "*.js|*.jsx|*.mjs|*.cjs|*.ts|*.tsx|*.mts|*.cts";

impl Language for Script {
    fn files(&self) -> &'static str {
        match self {
            Self::Js => "*.js|*.jsx|*.mjs|*.cjs",
            Self::Ts => "*.ts|*.mts|*.cts",
            Self::Tsx => "*.tsx",
        }
    }

    fn form(&self) -> Form {
        Form::Script
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        let text = str::from_utf8(bytes).ok()?;
        let kinds = match self {
            Self::Js => [SourceType::jsx(), SourceType::cjs().with_jsx(true)],
            Self::Ts => [SourceType::ts().with_module(true), SourceType::d_ts()],
            Self::Tsx => [SourceType::tsx().with_module(true), SourceType::tsx().with_script(true)],
        };
        let thread =
            std::thread::Builder::new().stack_size((1 << 20) + STACK_FOR_EACH_BYTE * bytes.len());
        std::thread::scope(|scope| {
            let work = || kinds.into_iter().find_map(|kind| outline(text, kind));
            thread.spawn_scoped(scope, work).ok()?.join().ok()?
        })
    }

    fn reflection(&self) -> &'static [&'static str] {
        &["import", "require", "eval", "ock", "*", "<"]
    }
}

/// A syntax error anywhere keeps the whole file from loading, so such a file has no pieces.
fn outline(text: &str, kind: SourceType) -> Option<Outline> {
    let allocator = Allocator::default();
    let options = ParseOptions {
        parse_regular_expression: true,
        preserve_parens: false,
        ..ParseOptions::default()
    };
    let parsed = Parser::new(&allocator, text, kind).with_options(options).parse();
    if parsed.panicked || !parsed.diagnostics.is_empty() {
        return None;
    }
    let checked = SemanticBuilder::new().with_check_syntax_error(true).build(&parsed.program);
    if !checked.diagnostics.is_empty() {
        return None;
    }
    let (program, scoping) = (&parsed.program, checked.semantic.scoping());
    let is_module = parsed.module_record.has_module_syntax;
    let mut outline = walk::outline(program, scoping, is_module);
    let [types, globals] = comments::for_a_type_checker(program, scoping, is_module);
    outline.descriptions.insert((Description::Types, String::new()), types);
    outline.descriptions.insert((Description::Types, Description::GLOBALS.into()), globals);
    Some(outline)
}
