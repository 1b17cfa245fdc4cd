//! Where a program's functions can take a breakpoint.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gimli::{EndianSlice, LittleEndian};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Object, ObjectSection, ObjectSymbol, ReadCache, SymbolKind};

pub type Dwarf<'a> = gimli::Dwarf<EndianSlice<'a, LittleEndian>>;
type Elf<'a> = ElfFile64<'a, object::LittleEndian, &'a ReadCache<File>>;

const CALL_BYTES: u64 = 5;
const JUMP_BYTES: u64 = 14;
const CACHE_LINE: u64 = 64;
const PAGE: u64 = 4096;
const BRANCH_TARGET: &[u8] = b"\xf3\x0f\x1e\xfa";
const FRAME_SET_UP: &[u8] = b"\x55\x48\x89\xe5";
/// The names of the parts that compilers split off a function. They are jumped to, not called.
const SPLIT_OFF: [&str; 3] = [".cold", ".__part", ".eh"];

/// A function in machine code.
pub struct MachineFunction {
    /// Where its breakpoint goes.
    pub site: u64,
    original: [u8; 8],
    pub code: Vec<Range<u64>>,
}

/// An executable or library with debug information.
pub struct Program<'a> {
    pub dwarf: Dwarf<'a>,
    /// Those of the project's compilation units that can take a breakpoint, by site.
    pub functions: Vec<MachineFunction>,
    /// The base names of the sources that were compiled into it, with or without debug information.
    pub sources: Vec<&'a [u8]>,
    springboard: u64,
}

impl Program<'_> {
    /// `None` for a file that has no function to watch.
    pub fn read<T>(path: &Path, root: &Path, then: impl FnOnce(&Program) -> T) -> Option<T> {
        let data = ReadCache::new(File::open(path).ok()?);
        let elf = Elf::parse(&data).ok()?;
        elf.section_by_name(".debug_line")?;
        let section = |id: gimli::SectionId| {
            let bytes = elf.section_by_name(id.name()).map(|it| it.compressed_data());
            match bytes.transpose().map_err(drop)? {
                Some(it) if it.format != object::CompressionFormat::None => Err(()),
                bytes => Ok(EndianSlice::new(bytes.map_or(&[][..], |it| it.data), LittleEndian)),
            }
        };
        let dwarf = Dwarf::load(section).ok()?;
        let (functions, springboard) = functions(&elf, &own_code(&dwarf, root).ok()?)?;
        let files = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
        let sources = files
            .filter_map(|file| file.name_bytes().ok())
            .map(crate::shared::paths::file_name)
            .collect();
        (!functions.is_empty()).then(|| then(&Program { dwarf, functions, sources, springboard }))
    }

    /// As `breakpoints.c` reads it.
    pub(super) fn table(&self) -> Vec<u8> {
        let head = [self.springboard, self.functions.len() as u64].map(u64::to_le_bytes);
        let sites = self.functions.iter().flat_map(|it| [it.site.to_le_bytes(), it.original]);
        head.into_iter().chain(sites).flatten().collect()
    }
}

/// The addresses of the project's C, C++ and Rust, sorted. Other code may call in other ways.
fn own_code(dwarf: &Dwarf, root: &Path) -> gimli::Result<Vec<Range<u64>>> {
    let (mut code, mut headers) = (Vec::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let language = unit.entry(unit.header.root_offset())?.attr_value(gimli::DW_AT_language);
        let Some(gimli::AttributeValue::Language(language)) = language else { continue };
        let language = language.static_string().unwrap_or_default().trim_start_matches("DW_LANG_");
        let is_c =
            language.strip_prefix('C').is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
        let [folder, name] =
            [unit.comp_dir, unit.name].map(|it| it.map_or(&[][..], |it| it.slice()));
        // rustc adds the name of a part of the crate, and gcc has no name for what it links.
        let name = name.split_str("/@/").next().filter(|name| *name != b"<artificial>");
        let names = [folder, name.unwrap_or_default()].map(OsStr::from_bytes);
        let source = root.join(PathBuf::from_iter(names)).canonicalize();
        if (is_c || language == "Rust") && source.is_ok_and(|source| source.starts_with(root)) {
            let mut ranges = dwarf.unit_ranges(&unit)?;
            while let Some(range) = ranges.next()? {
                // The linker moves the code that it drops to the start.
                code.extend((range.begin > 1).then_some(range.begin..range.end));
            }
        }
    }
    code.sort_by_key(|range| range.start);
    Ok(code)
}

/// Also gives the spare room at the end of their segment.
fn functions(elf: &Elf, own: &[Range<u64>]) -> Option<(Vec<MachineFunction>, u64)> {
    let (endian, text) = (elf.endian(), elf.section_by_name(".text")?);
    let (start, bytes) = (text.address(), text.data().ok()?);
    let segments =
        elf.elf_program_headers().iter().filter(|it| it.p_type(endian) == object::elf::PT_LOAD);
    let mut extents = segments
        .map(|it| it.p_vaddr(endian)..it.p_vaddr(endian).saturating_add(it.p_memsz(endian)));
    let springboard = extents.find(|extent| extent.contains(&start))?.end;
    let has_room = (1..=PAGE - JUMP_BYTES).contains(&(springboard % PAGE));
    // The loader would write over a breakpoint.
    let relocates = |(at, _): (u64, _)| (start..springboard).contains(&at);
    if !has_room
        || springboard > i32::MAX as u64
        || elf.dynamic_relocations().into_iter().flatten().any(relocates)
    {
        return None;
    }

    let symbols = elf
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.address() >= start);
    let mut symbols = Vec::from_iter(
        symbols.map(|it| (it.address(), it.size(), it.name_bytes().unwrap_or_default())),
    );
    symbols.sort_unstable_by_key(|(address, size, _)| (*address, std::cmp::Reverse(*size)));
    let parent = |name: &[u8]| SPLIT_OFF.iter().find_map(|mark| name.find(mark));
    let mut parts: HashMap<&[u8], Vec<Range<u64>>> = HashMap::new();
    for (address, size, name) in &symbols {
        if let Some(end) = parent(name) {
            parts.entry(&name[..end]).or_default().push(*address..address.saturating_add(*size));
        }
    }
    // The loader runs a resolver before any breakpoint is set.
    let resolvers =
        elf.symbols().filter(|symbol| symbol.elf_symbol().st_type() == object::elf::STT_GNU_IFUNC);
    let resolvers = Vec::from_iter(resolvers.map(|symbol| symbol.address()));

    let mut functions = Vec::new();
    let mut aliases = symbols.chunk_by(|one, other| one.0 == other.0).peekable();
    while let Some(names) = aliases.next() {
        let (address, size, _) = names[0];
        let next = aliases.peek().map_or(u64::MAX, |next| next[0].0);
        let around = own[..own.partition_point(|range| range.start <= address)].last();
        let code = bytes.get((address - start) as usize..).unwrap_or_default();
        let code = &code[..code.len().min((next - address) as usize)];
        let is_called =
            names.iter().all(|it| parent(it.2).is_none()) && !resolvers.contains(&address);
        if is_called
            && around.is_some_and(|range| range.contains(&address))
            && let Some((offset, original)) = place(address, size, code)
        {
            let parts = names.iter().filter_map(|it| parts.get(it.2)).flatten().cloned();
            let code = std::iter::once(address..address + size).chain(parts).collect();
            functions.push(MachineFunction { site: address + offset, original, code });
        }
    }
    Some((functions, springboard))
}

/// How far into a function its breakpoint goes, and the bytes there. `code` goes up to the next one.
fn place(address: u64, size: u64, code: &[u8]) -> Option<(u64, [u8; 8])> {
    // Other threads could see half of a store that crosses a cache line.
    let crosses = |offset: u64| (address + offset) % CACHE_LINE > CACHE_LINE - CALL_BYTES;
    let mut offset = if code.starts_with(BRANCH_TARGET) { 4 } else { 0 };
    if crosses(offset) && code[offset as usize..].starts_with(FRAME_SET_UP) {
        offset += 4;
    }
    let is_padded = code.get(size as usize).is_some_and(|byte| b"\x90\x66\x0f\xcc".contains(byte));
    let fits = size >= offset + CALL_BYTES || size > offset && is_padded;
    let bytes = code.get(offset as usize..(offset + CALL_BYTES) as usize)?;
    let mut original = [0; 8];
    original[..bytes.len()].copy_from_slice(bytes);
    (fits && size <= code.len() as u64 && !crosses(offset)).then_some((offset, original))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_breakpoint_stays_within_its_function_and_one_cache_line() {
        let framed = [FRAME_SET_UP, &[0xb8; 6]].concat();
        let offset = |address, size, code: &[u8]| place(address, size, code).map(|it| it.0);
        assert_eq!(offset(59, 10, &framed), Some(0));
        assert_eq!(offset(60, 10, &framed), Some(4));
        assert_eq!(offset(60, 10, &[0xb8; 10]), None);
        assert_eq!(offset(0, 3, b"\x31\xc0\xc3\x66\x90"), Some(0));
        assert_eq!(offset(0, 3, b"\x31\xc0\xc3"), None);
        assert_eq!(offset(0, 9, &[BRANCH_TARGET, &[0xb8; 5]].concat()), Some(4));
    }
}
