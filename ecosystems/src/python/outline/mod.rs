//! The outline of a Python module.

mod draft;
mod imports;
mod inert;
mod nodes;
mod refused;
mod statements;
#[cfg(test)]
mod tests;
mod walk;

use bstr::ByteSlice;
use rtrace_model::{Form, Language, Outline, split_path};
use tree_sitter::Parser;

pub struct Python;

impl Language for Python {
    fn files(&self) -> &'static str {
        "*.py"
    }

    fn form(&self) -> Form {
        Form::Script
    }

    fn outline(&self, bytes: &[u8]) -> Option<Outline> {
        outline(str::from_utf8(bytes).ok()?)
    }

    fn reflection(&self) -> &'static [&'static str] {
        draft::REFLECTION
    }

    fn module_name(&self, path: &[u8]) -> String {
        let (folder, file) = split_path(path);
        let name = file.split_str(".").next().filter(|stem| *stem != b"__init__");
        name.unwrap_or(split_path(folder).1).to_str_lossy().into()
    }

    fn is_implicit(&self, member: &str) -> bool {
        member.starts_with("__") || nodes::is_among(CALLED_FROM_C, member)
    }

    fn is_implicit_global(&self, name: &str) -> bool {
        !inert::is_ordinary(name, false)
    }

    fn subclasses(&self) -> Option<&'static str> {
        Some("__subclasses__")
    }
}

/// The members that the interpreter and the C half of its library look for on any object.
const CALLED_FROM_C: &str = "add append buffer clear close closed copy decode default dst encode
    encoding errors extend fileno finalize find_class flush fromutc get inverse isatty items keys
    mode mro name peek persistent_id persistent_load pop raw read read1 readable readall readinto
    readline reducer_override seek seekable send step tell throw truncate tzname update utcoffset
    value values writable write _fields_ _as_parameter_ _check_retval_ from_param dtype shape";

fn outline(text: &str) -> Option<Outline> {
    // Python ends a comment at a lone CR and refuses a NUL. The parser does neither.
    if text.contains('\0') || text.split('\r').skip(1).any(|rest| !rest.starts_with('\n')) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
    let root = Some(tree.root_node()).filter(|root| !refused::is_refused(*root, text))?;
    statements::outline(root, text)
}
