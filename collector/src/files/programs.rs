//! Files that the kernel or a runtime reads on behalf of the one that was named.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::{BString, ByteSlice};
use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, ReadCache};

/// The loader of a program that was gone before rtrace could look.
pub const USUAL_LOADER: &str = "/lib64/ld-linux-x86-64.so.2";

/// The `#!` interpreter or ELF loader of a program, if it has one.
pub fn interpreter(program: &Path) -> std::io::Result<Option<BString>> {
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

/// The name of the source of a cached module such as `m.cpython-311.pyc`.
pub fn python_source(name: &[u8]) -> Option<Vec<u8>> {
    let name = name.strip_suffix(b".pyc")?;
    let end = name.rfind(".cpython-").or_else(|| name.rfind(".pypy"))?;
    Some([&name[..end], b".py"].concat())
}
