//! What an ecosystem says of one kind of source file.

use crate::outline::Outline;

/// How the code in a file comes to run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// It runs as it is, and other files reach its declarations by name.
    Script,
    /// It is compiled into a program or library.
    MachineCode,
    /// It is compiled for a virtual machine.
    Bytecode,
    /// It packs other files. Its entries stand for functions, and their names for the top level.
    Archive,
}

pub trait Language: Sync {
    /// A pattern for the names of its files, as [`is_named`](crate::is_named) takes.
    fn files(&self) -> &'static str;

    fn form(&self) -> Form;

    /// `None` for a file that can only be judged as a whole.
    fn outline(&self, bytes: &[u8]) -> Option<Outline>;

    /// For a compiled source: its text, with all but its comments where they were.
    fn without_comments(&self, _bytes: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// For a script: words, one of which is in the text of any piece that reaches a name without
    /// spelling it.
    fn reflection(&self) -> &'static [&'static str] {
        &[]
    }

    /// For a script: the last name by which other code imports the file at this stored path.
    fn module_name(&self, _path: &[u8]) -> String {
        String::new()
    }

    /// For a script: whether the runtime itself may use a member of this name.
    fn is_implicit(&self, _member: &str) -> bool {
        true
    }

    /// For a script: whether the runtime or a runner may use a global of this name.
    fn is_implicit_global(&self, _name: &str) -> bool {
        true
    }

    /// For a script: the attribute through which a class can be found by way of its base.
    fn subclasses(&self) -> Option<&'static str> {
        None
    }
}
