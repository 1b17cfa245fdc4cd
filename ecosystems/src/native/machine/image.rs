//! What the loader maps of an ELF program, and the symbols that divide it.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;

use bstr::ByteSlice;
use hashbrown::HashMap;
use object::read::elf::{Dyn, ElfFile64, ProgramHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, ReadCache,
    RelocationFlags, RelocationTarget, elf,
};
use rtrace_model::is_named;

use super::exceptions::{self, Frame};
use super::names;
use super::processors::abi::{self, Abi, Relocation};

pub type Elf<'a> = ElfFile64<'a, LittleEndian, &'a ReadCache<File>>;

/// Such a program has a runtime of its own, or code whose addresses no instruction shows.
const FOREIGN_SECTIONS: &str = ".gopclntab|swift5_*|.lbss|.ldata|.lrodata";
const FOREIGN_SYMBOLS: [&[u8]; 2] = [b"caml_program", b"stg_ap_0_fast"];
/// The linker's own tables. Its labels there divide nothing.
const TABLES: &str = ".got*|.plt*|.iplt|.dynamic|.eh_frame*|.gcc_except_table|*_array|.note*";
const READ_ONLY_ONCE_LOADED: &str = ".data.rel.ro*|.got*|.dynamic|*_array";
/// In place of a name, for what the loader fills in about a thread's variables.
pub const THREAD_LOCAL: &str = "__tls_get_addr";

pub struct Section {
    pub name: String,
    pub range: Range<u64>,
    /// Empty if it starts as zeros.
    bytes: Vec<u8>,
    pub is_code: bool,
    is_mutable: bool,
}

#[derive(Default)]
pub struct Symbol {
    /// Its name, and after a space its source if others have that name too.
    pub key: String,
    /// The names by which other programs can reach it.
    pub exported: Vec<String>,
    /// No other definition may stand in for it.
    pub is_strong: bool,
    pub range: Range<u64>,
    pub is_code: bool,
    pub is_mutable: bool,
    /// The loader copies it from a library.
    pub is_copy: bool,
    /// The loader calls it to choose a function.
    pub is_resolver: bool,
}

#[derive(Clone, PartialEq)]
pub enum Pointer {
    To(u64),
    Import(String, i64),
}

pub struct Image {
    pub abi: &'static Abi,
    /// By address, as are the symbols, which do not overlap.
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
    /// The words that hold an address.
    pub pointers: BTreeMap<u64, Pointer>,
    pub frames: HashMap<u64, Frame>,
    /// The names of the libraries that it needs, and the folders in which it seeks them.
    pub needed: Vec<String>,
    pub run_path: String,
    /// Each with its offset and size, and then their first values.
    pub thread_locals: (Vec<(String, u64, u64)>, Range<u64>),
    /// The base names of the sources that went into it.
    pub sources: Vec<Vec<u8>>,
    pub entry: u64,
    /// The end of the segment that holds `.text`.
    pub end_of_code: u64,
    /// It is loaded at one address, so any number may be a pointer.
    pub is_fixed: bool,
    pub is_from_clang: bool,
    /// Their symbols were stripped, or they are weak ones that the linker replaced and left in.
    has_nameless_functions: bool,
}

fn text(name: &[u8]) -> String {
    name.split_str("@").next().unwrap_or(name).to_str_lossy().into()
}

impl Image {
    /// `None` for a file that is stripped, or no program for a processor that rtrace knows.
    pub fn read(path: &Path) -> Option<Self> {
        let data = ReadCache::new(File::open(path).ok()?);
        let elf = Elf::parse(&data).ok()?;
        let is_foreign = elf
            .sections()
            .any(|it| is_named(it.name_bytes().unwrap_or_default(), FOREIGN_SECTIONS))
            || elf
                .symbols()
                .any(|it| FOREIGN_SYMBOLS.contains(&it.name_bytes().unwrap_or_default()));
        let abi = abi::of(elf.architecture()).filter(|_| !is_foreign)?;
        elf.symbol_table()?;
        let start = elf.section_by_name(".text")?.address();
        let loaded =
            elf.elf_program_headers().iter().filter(|it| it.p_type(LittleEndian) == elf::PT_LOAD);
        let mut segments = loaded.map(|it| (it.p_vaddr(LittleEndian), it.p_memsz(LittleEndian)));
        let (segment, size) = segments.find(|(at, size)| start.wrapping_sub(*at) < *size)?;
        let comment = elf.section_by_name(".comment").and_then(|it| it.data().ok());
        let mut image = Self {
            entry: elf.entry(),
            end_of_code: segment.checked_add(size)?,
            is_fixed: elf.kind() == object::ObjectKind::Executable,
            is_from_clang: comment
                .is_some_and(|it| it.contains_str("clang") || it.contains_str("rustc")),
            abi,
            sections: Vec::new(),
            symbols: Vec::new(),
            pointers: BTreeMap::new(),
            frames: HashMap::new(),
            needed: Vec::new(),
            run_path: String::new(),
            thread_locals: Default::default(),
            sources: Vec::new(),
            has_nameless_functions: false,
        };
        image.read_sections(&elf)?;
        image.read_symbols(&elf)?;
        image.read_pointers(&elf)?;
        image.read_dynamic(&elf)?;
        let frames = image.section(".eh_frame")?.range.clone();
        image.frames = exceptions::frames(frames.start, image.bytes(frames), &abi.frame_on_entry)?;
        let is_known = |at: &u64| {
            image.symbol_at(*at).is_some() || image.is_stub(*at) || image.section_at(*at).is_none()
        };
        image.has_nameless_functions = !image.frames.keys().all(is_known);
        let exported = elf.dynamic_symbols().filter(|it| !it.is_undefined());
        let has_names = exported.map(|it| it.address()).all(|at| !image.is_nameless_code(at));
        (has_names && !image.is_nameless_code(image.entry)).then_some(image)
    }

    fn read_sections(&mut self, elf: &Elf) -> Option<()> {
        for section in elf.sections() {
            let flags = section.elf_section_header().sh_flags(LittleEndian);
            let has = |flag: u32| flags & u64::from(flag) != 0;
            let (name, start) = (section.name().ok()?, section.address());
            // The zeros of a thread's variables take no room here.
            if !has(elf::SHF_ALLOC) || section.size() == 0 || name == ".tbss" {
                continue;
            }
            let range = start..start.checked_add(section.size())?;
            if has(elf::SHF_TLS) {
                self.thread_locals.1 = range.clone();
            }
            self.sections.push(Section {
                name: name.into(),
                range,
                bytes: section.data().ok()?.into(),
                is_code: has(elf::SHF_EXECINSTR),
                is_mutable: has(elf::SHF_WRITE)
                    && !is_named(name.as_bytes(), READ_ONLY_ONCE_LOADED),
            });
        }
        self.sections.sort_by_key(|it| it.range.start);
        Some(())
    }

    fn read_symbols(&mut self, elf: &Elf) -> Option<()> {
        let (mut found, mut source) = (Vec::new(), &b""[..]);
        for symbol in
            elf.symbols().filter(|it| !it.is_undefined() || it.kind() == object::SymbolKind::File)
        {
            let (name, at, kind) =
                (symbol.name_bytes().ok()?, symbol.address(), symbol.elf_symbol().st_type());
            match kind {
                elf::STT_FILE => {
                    source = crate::shared::paths::file_name(name);
                    self.sources.push(source.into());
                }
                elf::STT_TLS => self.thread_locals.0.push((text(name), at, symbol.size())),
                elf::STT_SECTION => {}
                _ if symbol.section_index().is_none() || name.is_empty() => {}
                // On arm64 these say where code and data start.
                elf::STT_NOTYPE if name.starts_with(b"$x") || name.starts_with(b"$d") => {}
                _ => found.push((
                    at,
                    std::cmp::Reverse(symbol.size()),
                    name,
                    kind,
                    if symbol.is_local() { source } else { b"" },
                )),
            }
        }
        self.thread_locals.0.sort_unstable();
        found.sort_unstable();
        let (mut symbols, mut sources) = (Vec::<Symbol>::new(), Vec::new());
        let mut aliases = found.chunk_by(|one, other| one.0 == other.0).peekable();
        while let Some(names) = aliases.next() {
            let (at, size, name, _, source) = names[0];
            let section = self.section_at(at).filter(|it| !is_named(it.name.as_bytes(), TABLES));
            let Some(section) = section else { continue };
            // What a tool's own symbols hold is not compared, so they must not take in the data that follows.
            let size = match size.0 {
                0 if name == b"__dso_handle" => 8,
                0 if !section.is_code && names::is_of_a_tool(&text(name)) => continue,
                size => size,
            };
            // Assembly often has no sizes.
            let next = aliases.peek().map_or(u64::MAX, |next| next[0].0);
            let end = if size > 0 { at.saturating_add(size) } else { next }.min(section.range.end);
            if let Some(around) = symbols.last_mut().filter(|it| it.range.end > at) {
                around.range.end = around.range.end.max(if size > 0 { end } else { 0 });
                continue;
            }
            sources.push(source);
            symbols.push(Symbol {
                key: text(name),
                range: at..end,
                is_code: section.is_code,
                is_mutable: section.is_mutable,
                is_resolver: names.iter().any(|it| it.3 == elf::STT_GNU_IFUNC),
                ..Symbol::default()
            });
        }
        self.symbols = symbols;
        self.tell_namesakes_apart(&sources);
        for symbol in elf
            .dynamic_symbols()
            .filter(|it| !it.is_undefined() && it.elf_symbol().st_type() != elf::STT_TLS)
        {
            let Some(at) = self.symbol_at(symbol.address()) else { continue };
            self.symbols[at].exported.push(text(symbol.name_bytes().ok()?));
            self.symbols[at].is_strong |= symbol.elf_symbol().st_bind() == elf::STB_GLOBAL;
        }
        self.symbols.iter_mut().for_each(|it| it.exported.sort_unstable());
        Some(())
    }

    fn tell_namesakes_apart(&mut self, sources: &[&[u8]]) {
        let mut counts: HashMap<String, u32> = HashMap::new();
        self.symbols.iter().for_each(|it| *counts.entry_ref(&it.key).or_default() += 1);
        let mut seen: HashMap<String, u32> = HashMap::new();
        for (symbol, source) in self.symbols.iter_mut().zip(sources) {
            if counts[&symbol.key] > 1 {
                let key = format!("{} {}", symbol.key, source.as_bstr());
                let earlier = seen.entry_ref(&key).or_default();
                *earlier += 1;
                symbol.key = if *earlier == 1 { key } else { format!("{key} {earlier}") };
            }
        }
    }

    fn read_pointers(&mut self, elf: &Elf) -> Option<()> {
        let mut pointers = BTreeMap::new();
        let is_data =
            |it: &&Section| self.is_fixed && !it.is_code && !it.name.starts_with(".eh_frame");
        for section in self.sections.iter().filter(is_data) {
            let words = (section.range.start.next_multiple_of(8)
                ..section.range.start + section.bytes.len() as u64)
                .step_by(8);
            let words = words.filter_map(|at| Some((at, self.word(at)?)));
            pointers.extend(
                words
                    .filter(|(_, to)| self.section_at(*to).is_some())
                    .map(|(at, to)| (at, Pointer::To(to))),
            );
        }
        for section in elf.sections() {
            let packed = section.elf_section_header().relr(LittleEndian, elf.data()).ok()?;
            for at in packed.into_iter().flatten() {
                pointers.insert(at, Pointer::To(self.word(at)?));
            }
        }
        for (at, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
            // The loader would write over a breakpoint.
            self.section_at(at).is_none_or(|it| !it.is_code).then_some(())?;
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    Some(elf.dynamic_symbol_table()?.symbol_by_index(index).ok()?)
                }
                _ => None,
            };
            let name = symbol
                .as_ref()
                .map_or(String::new(), |it| text(it.name_bytes().unwrap_or_default()));
            let addend = relocation.addend();
            let pointer = match ((self.abi.relocation)(r_type)?, symbol) {
                (Relocation::Nothing, _) => continue,
                (Relocation::Copy, _) => {
                    let copy = self.symbol_at(at)?;
                    self.symbols[copy].is_copy = true;
                    continue;
                }
                (Relocation::Relative | Relocation::Chosen, _)
                    if !pointers.contains_key(&at) || self.is_fixed =>
                {
                    Pointer::To(addend as u64)
                }
                (Relocation::Relative, _) => continue,
                (Relocation::Symbol, Some(it)) => match it.is_undefined() {
                    true => Pointer::Import(name, addend),
                    false => Pointer::To(it.address().wrapping_add_signed(addend)),
                },
                (Relocation::ThreadLocal, _) => {
                    Pointer::Import(format!("{THREAD_LOCAL} {name}"), addend)
                }
                _ => return None,
            };
            pointers.insert(at, pointer);
        }
        self.pointers = pointers;
        Some(())
    }

    fn read_dynamic(&mut self, elf: &Elf) -> Option<()> {
        let strings = elf.section_by_name(".dynstr")?.data().ok()?;
        let (entries, _) = elf.elf_section_table().dynamic(LittleEndian, elf.data()).ok()??;
        for entry in entries {
            let value = || {
                let rest = strings.get(entry.d_val(LittleEndian) as usize..)?;
                Some(rest.split_str("\0").next()?.to_str_lossy().into_owned())
            };
            match entry.d_tag(LittleEndian) {
                elf::DT_NEEDED => self.needed.push(value()?),
                elf::DT_RUNPATH | elf::DT_RPATH => self.run_path = value()?,
                _ => {}
            }
        }
        Some(())
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|it| it.name == name)
    }

    pub fn section_at(&self, address: u64) -> Option<&Section> {
        let before =
            &self.sections[..self.sections.partition_point(|it| it.range.start <= address)];
        before.last().filter(|it| address < it.range.end)
    }

    pub fn symbol_at(&self, address: u64) -> Option<usize> {
        let at = self.symbols.partition_point(|it| it.range.start <= address).checked_sub(1)?;
        (address < self.symbols[at].range.end).then_some(at)
    }

    /// Whether the linker has put a jump to another function there.
    pub fn is_stub(&self, address: u64) -> bool {
        self.section_at(address).is_some_and(|it| it.name.starts_with(".plt") || it.name == ".iplt")
    }

    /// What a jump to this address comes to.
    pub fn past_stub(&self, address: u64) -> Pointer {
        let slot = || {
            let slot = (self.abi.slot_of_stub)(address, self.bytes(address..address + 32))?;
            self.pointers.get(&slot).cloned()
        };
        self.is_stub(address).then(slot).flatten().unwrap_or(Pointer::To(address))
    }

    /// Whether this may lie in a function that has lost its symbol.
    pub fn is_nameless_code(&self, address: u64) -> bool {
        match self.symbol_at(address).map(|at| &self.symbols[at]) {
            // These are never compared. They have no sizes, so they take in the code that follows them.
            Some(symbol) => address > symbol.range.start && names::is_idle(&symbol.key),
            None => {
                self.has_nameless_functions
                    && self.section_at(address).is_some_and(|it| it.is_code)
                    && !self.is_stub(address)
            }
        }
    }

    /// As many of these bytes as the file has in one section.
    pub fn bytes(&self, range: Range<u64>) -> &[u8] {
        let Some(section) = self.section_at(range.start) else { return &[] };
        let rest =
            section.bytes.get((range.start - section.range.start) as usize..).unwrap_or_default();
        &rest[..rest.len().min(range.end.saturating_sub(range.start) as usize)]
    }

    fn word(&self, at: u64) -> Option<u64> {
        Some(u64::from_le_bytes(*self.bytes(at..at.checked_add(8)?).first_chunk()?))
    }
}
