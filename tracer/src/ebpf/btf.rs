//! Finds members of a few structs in the kernel's BTF.
//!
//! General parsers build all 150,000 types, which takes longer than the rest of start-up. This
//! one only notes where each type starts.

use bstr::ByteSlice;
use hashbrown::HashMap;

/// Where the probes find the kernel's struct layouts.
pub const BTF_PATH: &str = "/sys/kernel/btf/vmlinux";

const STRUCT: u32 = 4;
const UNION: u32 = 5;
const TYPEDEF: u32 = 8;

pub struct Btf<'a> {
    types: &'a [u8],
    strings: &'a [u8],
    starts: Vec<u32>,
    structs: HashMap<&'a [u8], u32>,
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The header of one type.
struct Type {
    name: u32,
    kind: u32,
    members: usize,
    has_bit_fields: bool,
    /// A size, or the ID of the type that this one wraps.
    target: u32,
}

impl Type {
    fn at(types: &[u8], start: usize) -> Option<Self> {
        let info = word(types, start + 4)?;
        Some(Self {
            name: word(types, start)?,
            kind: info >> 24 & 0x7f,
            members: (info & 0xff_ffff) as usize,
            has_bit_fields: info >> 31 == 1,
            target: word(types, start + 8)?,
        })
    }

    fn length(&self) -> Option<usize> {
        let tail = match self.kind {
            1 | 14 | 17 => 4,
            2 | 7..=12 | 16 | 18 => 0,
            3 => 12,
            STRUCT | UNION | 15 | 19 => 12 * self.members,
            6 | 13 => 8 * self.members,
            _ => return None,
        };
        Some(12 + tail)
    }
}

impl<'a> Btf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        if !bytes.starts_with(&0xeb9f_u16.to_ne_bytes()) {
            return None;
        }
        let body = bytes.get(word(bytes, 4)? as usize..)?;
        let section =
            |at| body.get(word(bytes, at)? as usize..)?.get(..word(bytes, at + 4)? as usize);
        let (types, strings) = (section(8)?, section(16)?);
        let mut btf = Self { types, strings, starts: vec![0], structs: HashMap::new() };
        let mut start = 0;
        // Kinds newer than this parser come last, if at all.
        while let Some(found) = Type::at(types, start)
            && let Some(length) = found.length()
        {
            if found.kind == STRUCT {
                btf.structs.entry(btf.name(found.name)?).or_insert(btf.starts.len() as u32);
            }
            btf.starts.push(start as u32);
            start += length;
        }
        Some(btf)
    }

    fn name(&self, offset: u32) -> Option<&'a [u8]> {
        let rest = self.strings.get(offset as usize..)?;
        Some(&rest[..rest.find_byte(0)?])
    }

    /// The struct or union behind any typedefs and qualifiers, and where it starts.
    fn composite(&self, mut id: u32) -> Option<(Type, usize)> {
        for _ in 0..16 {
            let start = *self.starts.get(id as usize).filter(|_| id != 0)? as usize;
            let found = Type::at(self.types, start)?;
            match found.kind {
                STRUCT | UNION => return Some((found, start)),
                TYPEDEF..=11 | 18 => id = found.target,
                _ => break,
            }
        }
        None
    }

    /// The offset and type of a member, which may sit in anonymous structs and unions.
    fn member(&self, id: u32, wanted: &str, depth: u32) -> Option<(u32, u32)> {
        let (found, start) = self.composite(id)?;
        (1..=found.members).find_map(|index| {
            let at = start + 12 * index;
            let (name, inner) = (self.name(word(self.types, at)?)?, word(self.types, at + 4)?);
            let bits = word(self.types, at + 8)?;
            let offset = if found.has_bit_fields { bits & 0xff_ffff } else { bits } / 8;
            if name.is_empty() {
                let (within, id) = self.member(inner, wanted, depth.checked_sub(1)?)?;
                Some((offset + within, id))
            } else {
                (name == wanted.as_bytes()).then_some((offset, inner))
            }
        })
    }

    /// The offset of a member such as `dentry.d_name.name`.
    pub fn offset(&self, path: &str) -> Option<u32> {
        let mut names = path.split('.');
        let outer = *self.structs.get(names.next()?.as_bytes())?;
        let (offset, _) = names.try_fold((0, outer), |(offset, id), name| {
            self.member(id, name, 8).map(|(within, id)| (offset + within, id))
        })?;
        Some(offset)
    }

    pub fn size(&self, name: &str) -> Option<u32> {
        Some(self.composite(*self.structs.get(name.as_bytes())?)?.0.target)
    }

    /// Each tracepoint has a struct that holds its arguments.
    pub fn has_tracepoint(&self, name: &str) -> bool {
        self.structs.contains_key(format!("trace_event_raw_{name}").as_bytes())
    }
}
