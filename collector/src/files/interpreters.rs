//! The interpreters and loaders that the kernel runs on behalf of the program that was named.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::BString;
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};
use rtrace_model::AccessKind;
use rtrace_tracer::{Inode, Lookup, View};

use super::state::Files;
use super::tree::NodeId;
use super::zone::Zone;
use crate::observation::Seen;

/// The loader of a program that was gone before rtrace could look.
const USUAL_LOADER: &str = rtrace_tracer::LOADERS[0];

/// The kernel follows no longer chain of interpreters.
const INTERPRETER_LIMIT: usize = 6;

impl Files {
    /// Records a program and its interpreters. Returns whether `binary` was among them.
    pub(super) fn run_chain(
        &mut self,
        mut node: NodeId,
        binary: Option<(NodeId, Inode)>,
        folder: &[u8],
        view: Option<&View>,
    ) -> bool {
        let mut reached = false;
        for _ in 0..INTERPRETER_LIMIT {
            let inode = binary.filter(|(binary, _)| *binary == node).map(|(_, inode)| inode);
            reached |= inode.is_some();
            self.depend(
                node,
                AccessKind::Exec,
                inode.map_or(Seen::Exists { permissions: true }, Seen::Inode),
            );
            let tree = &self.tree;
            let interpreter =
                self.interpreters.entry((node, tree.version(node))).or_insert_with(|| {
                    let is_private = tree[node].zone == Zone::LeftOut && inode.is_none();
                    let found = (!is_private).then(|| interpreter(&tree.os_path(node)).ok());
                    found.flatten().unwrap_or_else(|| inode.map(|_| USUAL_LOADER.into()))
                });
            let Some(name) = interpreter.clone() else { break };
            node = self.resolve(&Lookup { base: folder.into(), name, follow: true }, view, false);
            if binary.is_none() && !self.tree.os_path(node).exists() {
                self.depend(node, AccessKind::Absent, Seen::Nothing);
                break;
            }
        }
        reached
    }
}

/// The `#!` interpreter or ELF loader of a program, if it has one.
fn interpreter(program: &Path) -> std::io::Result<Option<BString>> {
    if !program.symlink_metadata()?.is_file() {
        return Ok(None);
    }
    let mut file = File::open(program)?;
    let mut start = Vec::with_capacity(256);
    file.by_ref().take(256).read_to_end(&mut start)?;
    if let Some(line) = start.strip_prefix(b"#!") {
        let mut words = line.split(|byte| b" \t\n\0".contains(byte));
        return Ok(words.find(|word| !word.is_empty()).map(BString::from));
    }
    let data = ReadCache::new(file);
    Ok(loader::<FileHeader64<Endianness>>(&data)
        .or_else(|| loader::<FileHeader32<Endianness>>(&data)))
}

fn loader<Header: FileHeader>(data: &ReadCache<File>) -> Option<BString> {
    let header = Header::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let mut segments = header.program_headers(endian, data).ok()?.iter();
    segments.find_map(|segment| segment.interpreter(endian, data).ok()?).map(BString::from)
}
