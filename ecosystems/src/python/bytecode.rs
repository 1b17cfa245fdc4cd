//! With warm bytecode, Python only looks at a source. So to read the bytecode is to read the source.

use bstr::{BString, ByteSlice};
use rtrace_collector::{Files, Moment, NodeId, Observer, Run, Seen};
use rtrace_model::AccessKind;
use rtrace_tracer::{Action, Lookup, Opening};

pub struct Bytecode;

impl Observer for Bytecode {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        if let Moment::Event(_, Action::Open { file, opening, .. }, view) = moment
            && let Opening { created: false, truncated: false, .. } = opening
            && let Some(path) = file.file.path.as_ref().filter(|path| path.ends_with(b".pyc"))
            && file.readable
            && file.file.inode.is_file()
        {
            let cached = run.files.node(path, view);
            read_source(&mut run.files, cached);
        }
    }
}

fn read_source(files: &mut Files, cached: NodeId) -> Option<()> {
    let tree = &mut files.tree;
    let (name, folder) = (source_name(&tree[cached].name)?, tree[cached].parent);
    let source = if *tree[folder].name == *b"__pycache__" {
        tree.child(tree[folder].parent, &name)
    } else {
        // Under PYTHONPYCACHEPREFIX, the path ends with the source's, which was just looked at.
        let path = tree.path(folder);
        let names: Vec<&[u8]> = path.split_str("/").skip(1).chain([name.as_slice()]).collect();
        (1..names.len()).find_map(|skipped| tree.known(&names[skipped..]))?
    };
    // The source may be a symlink, as Debian's `sitecustomize.py` is.
    let lookup = Lookup { base: BString::default(), name: tree.path(source), follow: true };
    let source = files.resolve(&lookup, None, false);
    // With no source, Python would not have come to the bytecode.
    let stands_alone = files.tree.is_tracked(cached) && !files.tree.is_tracked(source);
    (!stands_alone)
        .then(|| files.depend(source, AccessKind::Read, Seen::Exists { permissions: false }))
}

/// The name of the source of a cached module such as `m.cpython-311.pyc`.
fn source_name(name: &[u8]) -> Option<Vec<u8>> {
    let name = name.strip_suffix(b".pyc")?;
    let end = name.rfind(".cpython-").or_else(|| name.rfind(".pypy"))?;
    Some([&name[..end], b".py"].concat())
}
