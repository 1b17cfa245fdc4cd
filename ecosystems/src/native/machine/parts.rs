//! All parts of one program, and which of them lead to which.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hashbrown::{HashMap, HashSet};
use rtrace_model::{CompiledProgram, is_named};

use super::body::{Body, Way};
use super::data::Writer;
use super::image::{Image, Pointer};
use super::{code, libraries, names, processors, start_up};

/// Nothing goes through these from end to end, as a program may through a section of its own.
const USUAL_SECTIONS: &str = ".text*|.init|.fini|.rodata*|.data*|.bss*|.tdata|.got*|.plt*|.iplt|.dyn*|\
    .gnu.*|.hash|.rel*|.note*|.eh_frame*|.sframe|.gcc_except_table|.tm_clone_table|.init_array|.debug_*";
/// Their state is that of the process, or of a test framework.
const RUNTIMES: &str = "libc.*|libm.*|libdl.*|librt.*|libpthread.*|ld-*|libgcc_s.*|libatomic.*|libstdc++.*|\
    libc++*|libunwind.*|lib*san.*|libgtest*|libgmock*";

pub struct Parts {
    pub image: Image,
    /// One for each symbol, then one for how the program starts, and one for what it exports.
    pub bodies: Vec<Body>,
    /// For each name that it takes from a library which may keep state, that library.
    pub providers: HashMap<String, String>,
}

/// The program as it is now, for the selector.
pub fn read_program(path: &Path, root: &Path) -> Option<CompiledProgram> {
    let parts = Parts::read(path, root)?;
    let digests =
        parts.bodies.iter().enumerate().map(|(at, it)| (parts.key(at).into(), it.digest()));
    let exported = parts.image.symbols.iter().filter(|it| it.is_strong && !it.is_copy);
    Some(CompiledProgram {
        digests: digests.collect(),
        exported: exported.map(|it| it.key.clone()).collect(),
    })
}

impl Parts {
    /// `None` for a program that can only be judged as a whole.
    pub fn read(path: &Path, root: &Path) -> Option<Self> {
        let image = Image::read(path)?;
        let functions = (processors::of(&image).decode)(&image)?;
        let bounds = code::bounds(&image, &functions)?;
        let writer = || Writer::new(&image, &bounds, root.as_os_str().as_bytes());
        let mut bodies = Vec::new();
        for ((at, symbol), decoded) in image.symbols.iter().enumerate().zip(functions) {
            let mut writer = writer();
            if symbol.is_copy {
                writer.body.imports.extend(symbol.exported.iter().cloned());
            } else if !symbol.is_code {
                writer.add_data(symbol.range.clone());
                let size = symbol.range.end - symbol.range.start;
                let is_zeros = image.bytes(symbol.range.clone()).is_empty()
                    && !names::is_of_a_tool(&symbol.key);
                writer.body.add(if is_zeros { size } else { 0 }.to_le_bytes());
            } else if !names::is_idle(&symbol.key) {
                writer.add_function(at, decoded)?;
            }
            let is_marker = !symbol.is_code
                && names::is_of_a_tool(&symbol.key)
                && !symbol.key.starts_with("DW.");
            let mut body = if is_marker { Body::default() } else { writer.finish() };
            symbol.exported.iter().for_each(|name| _ = body.add_field(name));
            bodies.push(body.shrink());
        }
        let (mut whole, mut exports) = (writer(), Body::default());
        add_initialisers(&mut whole, &mut bodies);
        add_settings(&mut whole);
        let needed = libraries::needed_by(&image, path);
        let is_shared = |name: &String| {
            needed.iter().any(|(_, names)| names.as_ref().is_none_or(|it| it.contains_key(name)))
        };
        let mut exported = Vec::from_iter(
            image
                .symbols
                .iter()
                .enumerate()
                .filter(|(_, it)| !it.exported.is_empty() && !it.is_copy),
        );
        exported.sort_unstable_by_key(|(_, it)| &it.key);
        for (at, symbol) in exported {
            symbol.exported.iter().for_each(|name| _ = exports.add_field(name));
            exports.uses.insert((at, Way::Address));
            // It stands in for a library's own, or a library needs it.
            if symbol.exported.iter().any(is_shared) {
                whole.body.uses.insert((at, Way::Address));
                whole.body.add(if symbol.is_strong { symbol.key.as_str() } else { "" });
            }
        }
        let imports = HashSet::<&String>::from_iter(bodies.iter().flat_map(|it| &it.imports));
        let provider = |name: &String| {
            let defines = |names: &libraries::Names| names.get(name) == Some(&true);
            let found = needed.iter().find(|(_, names)| names.as_ref().is_some_and(defines));
            let (library, _) =
                found.or_else(|| needed.iter().find(|(_, names)| names.is_none()))?;
            (!is_named(library.as_bytes(), RUNTIMES)).then(|| (name.clone(), library.to_string()))
        };
        let providers = imports.into_iter().filter_map(provider).collect();
        bodies.extend([whole.finish().shrink(), exports.shrink()]);
        Some(Self { image, bodies, providers })
    }

    pub fn whole(&self) -> usize {
        self.image.symbols.len()
    }

    pub fn exports(&self) -> usize {
        self.whole() + 1
    }

    pub fn key(&self, part: usize) -> &str {
        match self.image.symbols.get(part) {
            Some(symbol) => &symbol.key,
            None if part == self.whole() => names::WHOLE,
            None => names::EXPORTS,
        }
    }

    /// What a part leads to with no breakpoint on the way.
    pub fn next(
        &self,
        part: usize,
        is_watched: &[bool],
        goes_beside: bool,
    ) -> impl Iterator<Item = usize> {
        let goes_on = move |(used, way): &&(usize, Way)| match way {
            Way::Beside => goes_beside,
            Way::Into => true,
            Way::Call | Way::Address => !is_watched[*used],
        };
        self.bodies[part].uses.iter().filter(goes_on).map(|it| it.0)
    }

    pub fn imports(&self, name: &str) -> bool {
        self.bodies.iter().any(|it| it.imports.contains(name))
    }
}

/// Adds each initialiser to what it touches, or else to the whole.
fn add_initialisers(whole: &mut Writer, bodies: &mut [Body]) {
    let image = whole.image;
    let array = image.section(".init_array").map_or(0..0, |it| it.range.clone());
    let mut additions = Vec::new();
    for pointer in image.pointers.range(array).map(|it| it.1) {
        let symbol =
            if let Pointer::To(address) = pointer { image.symbol_at(*address) } else { None };
        let Some(reach) = symbol.and_then(|it| start_up::reach(image, bodies, it)) else {
            whole.add_pointer(pointer, Way::Address);
            continue;
        };
        let mut digests = Vec::from_iter(reach.pieces.iter().map(|it| bodies[*it].digest()));
        digests.sort_unstable();
        additions.push((reach, digests.concat()));
    }
    for (reach, digests) in additions {
        for touched in reach.touched {
            bodies[touched]
                .add(&digests)
                .uses
                .extend(reach.pieces.iter().map(|it| (*it, Way::Beside)));
        }
    }
}

fn add_settings(whole: &mut Writer) {
    let image = whole.image;
    whole.add_text(image.needed.join("\0").as_bytes());
    whole.add_text(image.run_path.trim_end_matches(':').as_bytes());
    if image.entry != 0 {
        whole.add_address(image.entry, Way::Call);
    }
    let (variables, values) = &image.thread_locals;
    for (name, offset, size) in variables {
        whole.body.add_field(name).add(offset.to_le_bytes()).add(size.to_le_bytes());
    }
    whole.add_data(values.clone());
    for section in image
        .sections
        .iter()
        .filter(|it| !it.is_code && !is_named(it.name.as_bytes(), USUAL_SECTIONS))
    {
        whole.body.add_field(&section.name);
        whole.add_data(section.range.clone());
    }
}
