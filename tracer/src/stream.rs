//! Records in transit: a chunk is a run of records, each after its length.

use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;

use bstr::BString;
use rtrace_tracer_ebpf::{FIELDS, Field, Header, Inode, flag};
use zerocopy::{FromBytes, IntoBytes};

/// A chunk is handed on once it is this large.
pub const CHUNK_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Chunk(pub Vec<u8>);

impl Chunk {
    /// Adds a record from the ring.
    pub fn push_raw(&mut self, record: &[u8]) {
        self.0.extend((record.len() as u32).to_le_bytes());
        self.0.extend(record);
    }

    /// `fields` must be in the order of [`Field`].
    pub fn push(&mut self, mut header: Header, fields: &[(Field, &[u8])]) {
        let mut length = size_of::<Header>();
        for (field, bytes) in fields {
            match u16::try_from(bytes.len()) {
                Ok(fits) => header.lengths[*field as usize] = fits,
                Err(_) => header.flags |= flag::INCOMPLETE,
            }
            length += usize::from(header.lengths[*field as usize]);
        }
        self.0.extend((length as u32).to_le_bytes());
        self.0.extend(header.as_bytes());
        for (field, bytes) in fields {
            self.0.extend(&bytes[..header.lengths[*field as usize].into()]);
        }
    }

    /// Yields `None` for a record that is malformed.
    pub fn records(&self) -> impl Iterator<Item = Option<Record<'_>>> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let split = rest.split_first_chunk().and_then(|(length, tail)| {
                tail.split_at_checked(u32::from_le_bytes(*length) as usize)
            });
            let (record, tail) = split.unwrap_or_default();
            rest = tail;
            Some(Record::parse(record))
        })
    }

    pub fn send(&self, mut to: impl Write) -> io::Result<()> {
        to.write_all(&(self.0.len() as u32).to_le_bytes())?;
        to.write_all(&self.0)
    }

    pub fn receive(mut from: impl Read) -> io::Result<Self> {
        let mut length = [0; 4];
        from.read_exact(&mut length)?;
        let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
        from.read_exact(&mut bytes)?;
        Ok(Self(bytes))
    }
}

pub fn inode_of(file: &Metadata) -> Inode {
    Inode {
        number: file.ino(),
        size: file.size(),
        changed_seconds: file.ctime(),
        changed_nanoseconds: file.ctime_nsec() as u32,
        mode: file.mode(),
    }
}

pub struct Record<'a> {
    pub header: Header,
    fields: [&'a [u8]; FIELDS],
}

impl<'a> Record<'a> {
    /// The one place where bytes become a record.
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, mut rest) = Header::read_from_prefix(bytes).ok()?;
        let mut fields = [[].as_slice(); FIELDS];
        for (field, length) in fields.iter_mut().zip(header.lengths) {
            (*field, rest) = rest.split_at_checked(length.into())?;
        }
        Some(Self { header, fields })
    }

    pub fn has(&self, flag: u16) -> bool {
        self.header.flags & flag != 0
    }

    pub fn bytes(&self, field: Field) -> &'a [u8] {
        self.fields[field as usize]
    }

    /// A path field in plain form. The top of the namespace is the empty path.
    pub fn path(&self, field: Field) -> BString {
        let bytes = self.bytes(field);
        let is_below_base = matches!(field, Field::File) && self.has(flag::BELOW_BASE);
        let above = if is_below_base { self.bytes(Field::Base) } else { b"" };
        match bytes {
            b"/" => BString::default(),
            [b'/', ..] => bytes.into(),
            _ => {
                let mut path = Vec::with_capacity(above.len() + bytes.len());
                for part in [above, bytes] {
                    for component in part.rsplit(|byte| *byte == 0).skip(1) {
                        path.push(b'/');
                        path.extend(component);
                    }
                }
                path.into()
            }
        }
    }
}
