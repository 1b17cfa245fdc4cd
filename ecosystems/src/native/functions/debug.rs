//! What a program's debug information says of its compilation units.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use gimli::{AttributeValue, EndianSlice, LittleEndian};
use object::{Object, ObjectSection, ReadCache};

use crate::native::machine::processors::abi::Abi;

pub type Dwarf<'a> = gimli::Dwarf<EndianSlice<'a, LittleEndian>>;
type UnitRef<'a> = gimli::UnitRef<'a, EndianSlice<'a, LittleEndian>>;

/// A line and a column, from 1. Where there is no column, it is the last.
pub type LineAndColumn = (u32, u32);

#[derive(Default)]
pub struct Unit {
    /// Its main source. rustc's units of one crate have the same.
    pub source: PathBuf,
    /// By DWARF's numbers.
    pub files: Vec<PathBuf>,
    /// Each address, with a file and a place there that it was compiled from.
    pub lines: Vec<(u64, usize, LineAndColumn)>,
    pub producer: BString,
    /// How many parameters lie on the stack all the time, and how many do not.
    pub parameters: (usize, usize),
    /// It holds code from other units' sources.
    pub is_linked: bool,
}

/// `None` for a program that has none.
pub fn read<T>(path: &Path, then: impl FnOnce(&Dwarf) -> Option<T>) -> Option<T> {
    let data = ReadCache::new(std::fs::File::open(path).ok()?);
    let elf = object::File::parse(&data).ok()?;
    elf.section_by_name(".debug_line")?;
    let section = |id: gimli::SectionId| {
        let bytes = elf.section_by_name(id.name()).map(|it| it.compressed_data());
        match bytes.transpose().map_err(drop)? {
            Some(it) if it.format != object::CompressionFormat::None => Err(()),
            bytes => Ok(EndianSlice::new(bytes.map_or(&[][..], |it| it.data), LittleEndian)),
        }
    };
    then(&Dwarf::load(section).ok()?)
}

/// Whether some unit was compiled in or from this folder.
pub fn has_unit_in(dwarf: &Dwarf, root: &Path) -> Option<bool> {
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        let name = unit.name.and_then(|name| name.slice().split_str("/@/").next());
        let source = root.join(path([unit.comp_dir.map(|folder| folder.slice()), name]));
        if source.canonicalize().is_ok_and(|source| source.starts_with(root)) {
            return Some(true);
        }
    }
    Some(false)
}

pub fn units(dwarf: &Dwarf, abi: &Abi) -> gimli::Result<Vec<Unit>> {
    let (mut units, mut headers) = (Vec::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        let unit = unit.unit_ref(dwarf);
        let name = unit.name.and_then(|name| name.slice().split_str("/@/").next());
        let source = path([unit.comp_dir.map(|folder| folder.slice()), name]);
        let mut found = Unit { source, ..Unit::default() };
        read_lines(unit, &mut found)?;
        read_entries(unit, abi, &mut found)?;
        units.push(found);
    }
    Ok(units)
}

fn path<const N: usize>(parts: [Option<&[u8]>; N]) -> PathBuf {
    parts.into_iter().flatten().map(OsStr::from_bytes).collect()
}

fn read_lines(unit: UnitRef, found: &mut Unit) -> gimli::Result<()> {
    let Some(program) = unit.line_program.clone() else { return Ok(()) };
    let header = program.header();
    for number in 0..=header.file_names().len() as u64 {
        let file = header.file(number);
        let text = |value: Option<_>| Some(unit.attr_string(value?).ok()?.slice());
        found.files.push(path([
            unit.comp_dir.map(|folder| folder.slice()),
            text(file.and_then(|file| file.directory(header))),
            text(file.map(|file| file.path_name())),
        ]));
    }
    let (mut rows, mut start) = (program.rows(), None);
    while let Some((_, row)) = rows.next_row()? {
        // The linker moves the code that it drops to the start.
        let is_kept = *start.get_or_insert(row.address()) > 1;
        match row.line() {
            _ if row.end_sequence() => start = None,
            Some(line) if is_kept => {
                let column = match row.column() {
                    gimli::ColumnType::Column(column) => column.get() as u32,
                    gimli::ColumnType::LeftEdge => u32::MAX,
                };
                found.lines.push((
                    row.address(),
                    row.file_index() as usize,
                    (line.get() as u32, column),
                ))
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_entries(unit: UnitRef, abi: &Abi, found: &mut Unit) -> gimli::Result<()> {
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        let number = |name| {
            entry.attr_value(name).and_then(|value| match value {
                AttributeValue::FileIndex(file) => Some(file),
                value => value.udata_value(),
            })
        };
        match entry.tag() {
            gimli::DW_TAG_compile_unit => {
                let producer =
                    entry.attr_value(gimli::DW_AT_producer).map(|it| unit.attr_string(it));
                found.producer = producer.transpose()?.map_or(&[][..], |it| it.slice()).into();
            }
            // A function that only calls an inlined one has no line of its own.
            gimli::DW_TAG_inlined_subroutine => {
                let origin = entry.attr_value(gimli::DW_AT_abstract_origin);
                found.is_linked |= matches!(origin, Some(AttributeValue::DebugInfoRef(_)));
                let call = number(gimli::DW_AT_call_file).zip(number(gimli::DW_AT_call_line));
                let range = unit.die_ranges(entry)?.next()?.filter(|range| range.begin > 1);
                let line = range
                    .zip(call)
                    .map(|(at, (file, line))| (at.begin, file as usize, (line as u32, u32::MAX)));
                found.lines.extend(line);
            }
            gimli::DW_TAG_formal_parameter => match entry.attr_value(gimli::DW_AT_location) {
                Some(AttributeValue::Exprloc(code)) if is_on_stack(code.0.slice(), abi) => {
                    found.parameters.0 += 1
                }
                Some(_) => found.parameters.1 += 1,
                None => {}
            },
            _ => {}
        }
    }
    Ok(())
}

fn is_on_stack(location: &[u8], abi: &Abi) -> bool {
    let mut on_stack = abi.frame_registers.into_iter().chain([gimli::DW_OP_fbreg]);
    on_stack.any(|operation| location.first() == Some(&operation.0))
}

/// Only gcc records its flags. Other compilers show it by keeping parameters in registers.
pub fn is_optimised(producer: &[u8], (on_stack, elsewhere): (usize, usize)) -> bool {
    let mut flags = producer.fields_with(|sign| sign == ' ').filter(|word| word.starts_with(b"-"));
    match producer.starts_with(b"GNU") && producer.contains_str(" -g") {
        true => flags
            .by_ref()
            .filter(|flag| flag.starts_with(b"-O"))
            .last()
            .is_some_and(|last| last != b"-O0"),
        false => on_stack < 8 || elsewhere * 5 > on_stack,
    }
}
