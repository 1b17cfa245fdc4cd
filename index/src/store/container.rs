//! The bytes of the file: a header, and then checksummed frames.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};

use crate::Error;

const MAGIC: &[u8; 8] = b"\x89rtrace\n";
const VERSION: u32 = 1;
pub const HEADER_BYTES: usize = 24;
const FRAME_HEADER_BYTES: usize = 20;
/// A frame that claims to hold more is refused without being unpacked.
const FRAME_LIMIT: usize = 256 << 20;

const FILE_LIMIT: u64 = 4 << 30;

/// Whole records of one stream, not yet compressed.
pub struct Frame(pub(super) Vec<u8>);

impl Frame {
    pub(super) fn pack(&self, stream: u64) -> io::Result<Vec<u8>> {
        if self.0.len() > FRAME_LIMIT {
            return Err(io::Error::other("one record is larger than 256 MiB"));
        }
        let packed = zstd::bulk::compress(&self.0, 1)?;
        let lengths = [packed.len() as u32, self.0.len() as u32].map(u32::to_le_bytes);
        let body = [lengths.as_flattened(), &stream.to_le_bytes(), &packed].concat();
        Ok([&crc32fast::hash(&body).to_le_bytes(), body.as_slice()].concat())
    }
}

pub struct Packed<'a> {
    pub stream: u64,
    length: usize,
    bytes: &'a [u8],
}

impl Packed<'_> {
    pub fn unpack(
        &self,
        unpacker: &mut zstd::bulk::Decompressor,
        into: &mut Vec<u8>,
    ) -> Option<()> {
        into.clear();
        into.try_reserve(Some(self.length).filter(|length| *length <= FRAME_LIMIT)?).ok()?;
        unpacker.decompress_to_buffer(self.bytes, into).ok().map(drop)
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn long(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The whole frames at the start of `bytes`, and how many bytes they take.
pub fn frames(bytes: &[u8]) -> (Vec<Packed<'_>>, usize) {
    let mut end = 0;
    let next = || {
        let rest = &bytes[end..];
        let frame = rest.get(..FRAME_HEADER_BYTES + word(rest, 4)? as usize)?;
        if word(frame, 0)? != crc32fast::hash(&frame[4..]) {
            return None;
        }
        end += frame.len();
        let (length, stream) = (word(frame, 8)? as usize, long(frame, 12)?);
        Some(Packed { stream, length, bytes: &frame[FRAME_HEADER_BYTES..] })
    };
    (std::iter::from_fn(next).collect(), end)
}

/// `sealed` is how much of the file is known to be on disk. A bad frame before that is damage.
/// One after it is the last write of a run that was killed.
pub fn header(sealed: u64) -> Vec<u8> {
    let body = [MAGIC.as_slice(), &VERSION.to_le_bytes(), &sealed.to_le_bytes()].concat();
    [body.as_slice(), &crc32fast::hash(&body).to_le_bytes()].concat()
}

/// The sealed length, which is checked against the file's.
pub fn read_header(file: &File, path: &Path) -> Result<u64, Error> {
    let failed = |error| Error::Read(path.into(), error);
    let damaged = |what| Error::Damaged(path.into(), what);
    let found = file.metadata().map_err(failed)?;
    if !found.is_file() {
        return Err(Error::Foreign(path.into()));
    }
    let mut bytes = vec![0; found.len().min(HEADER_BYTES as u64) as usize];
    file.read_exact_at(&mut bytes, 0).map_err(failed)?;
    if !bytes.iter().zip(MAGIC).all(|(found, wanted)| found == wanted) {
        return Err(Error::Foreign(path.into()));
    }
    match (word(&bytes, 8), long(&bytes, 12)) {
        _ if found.len() > FILE_LIMIT => Err(damaged("it is larger than 4 GiB")),
        (Some(version), _) if version > VERSION => Err(Error::Newer(path.into(), version)),
        (_, Some(sealed)) if bytes.len() == HEADER_BYTES && bytes != header(sealed) => {
            Err(damaged("its header fails its checksum"))
        }
        (_, Some(sealed)) if (HEADER_BYTES as u64..=found.len()).contains(&sealed) => Ok(sealed),
        _ => Err(damaged("it is truncated")),
    }
}

/// The bytes after the header, and how many of them are sealed.
pub fn read(path: &Path) -> Result<(Vec<u8>, usize), Error> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Error::Missing(path.into()),
        _ => Error::Read(path.into(), error),
    };
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(Error::Foreign(path.into()));
    }
    let mut file = File::open(path).map_err(failed)?;
    // Some file systems have no locks. The checksums still catch a read that races a write.
    let _ = Lock::wait(&file, Byte::Contents, libc::F_RDLCK).map(Lock::keep);
    let sealed = read_header(&file, path)?;
    let mut bytes = Vec::new();
    io::Seek::seek(&mut file, io::SeekFrom::Start(HEADER_BYTES as u64)).map_err(failed)?;
    file.read_to_end(&mut bytes).map_err(failed)?;
    Ok((bytes, sealed as usize - HEADER_BYTES))
}

/// Two locks on one file, as locks on its first two bytes.
#[derive(Clone, Copy)]
pub enum Byte {
    /// Held for each read and each append.
    Contents,
    /// Shared by every run that has the file open. The file is replaced only by a sole holder.
    Writers,
}

pub struct Lock<'a>(&'a File, Byte);

impl<'a> Lock<'a> {
    fn range(byte: Byte, mode: i32) -> libc::flock {
        libc::flock { l_type: mode as i16, l_whence: 0, l_start: byte as i64, l_len: 1, l_pid: 0 }
    }

    pub fn wait(file: &'a File, byte: Byte, mode: i32) -> io::Result<Self> {
        fcntl(file, FcntlArg::F_OFD_SETLKW(&Self::range(byte, mode)))?;
        Ok(Self(file, byte))
    }

    pub fn try_alone(file: &'a File, byte: Byte) -> Option<Self> {
        fcntl(file, FcntlArg::F_OFD_SETLK(&Self::range(byte, libc::F_WRLCK))).ok()?;
        Some(Self(file, byte))
    }

    /// Holds the lock until the file is closed.
    pub fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let _ = fcntl(self.0, FcntlArg::F_OFD_SETLK(&Self::range(self.1, libc::F_UNLCK)));
    }
}
