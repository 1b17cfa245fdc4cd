//! The bytes of the file: a header, and then checksummed frames.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::fcntl::{FcntlArg, fcntl};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};
use zstd::bulk::{Compressor, Decompressor};

use crate::error::Error;
use crate::records::FORMAT;

const MAGIC: &[u8; 8] = b"\x89rtrace\n";
pub const HEADER_BYTES: usize = 24;
/// A frame that claims to hold more is refused without being unpacked.
const FRAME_LIMIT: usize = 256 << 20;

const FILE_LIMIT: u64 = 4 << 30;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct FrameHeader {
    checksum: U32,
    packed: U32,
    length: U32,
    stream: U64,
}

impl FrameHeader {
    fn checksum_with(&self, packed: &[u8]) -> u32 {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&self.as_bytes()[size_of::<U32>()..]);
        checksum.update(packed);
        checksum.finalize()
    }
}

/// Whole records of one stream, not yet compressed.
pub struct Frame(pub(super) Vec<u8>);

impl Frame {
    pub(super) fn pack(&self, stream: u64) -> io::Result<Vec<u8>> {
        self.pack_with(&mut Compressor::new(1)?, stream)
    }

    pub(super) fn pack_all<'a>(
        frames: impl Iterator<Item = &'a Self>,
        stream: u64,
    ) -> io::Result<Vec<Vec<u8>>> {
        let mut packer = Compressor::new(1)?;
        frames.map(|frame| frame.pack_with(&mut packer, stream)).collect()
    }

    fn pack_with(&self, packer: &mut Compressor, stream: u64) -> io::Result<Vec<u8>> {
        if self.0.len() > FRAME_LIMIT {
            return Err(io::Error::other("one record is larger than 256 MiB"));
        }
        let packed = packer.compress(&self.0)?;
        let mut header = FrameHeader {
            checksum: 0.into(),
            packed: (packed.len() as u32).into(),
            length: (self.0.len() as u32).into(),
            stream: stream.into(),
        };
        header.checksum = header.checksum_with(&packed).into();
        Ok([header.as_bytes(), &packed].concat())
    }
}

pub struct Packed {
    pub stream: u64,
    length: usize,
    bytes: Vec<u8>,
}

impl Packed {
    pub fn unpacked(&self) -> Option<Vec<u8>> {
        thread_local!(static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default());
        let mut bytes = Vec::new();
        UNPACKER.with_borrow_mut(|unpacker| self.unpack(unpacker, &mut bytes)).map(|()| bytes)
    }

    /// Adds its records to `into`.
    pub fn unpack(&self, unpacker: &mut Decompressor, into: &mut Vec<u8>) -> Option<()> {
        into.try_reserve(Some(self.length).filter(|length| *length <= FRAME_LIMIT)?).ok()?;
        let mut end = io::Cursor::new(into);
        end.set_position(end.get_ref().len() as u64);
        unpacker.decompress_to_buffer(&self.bytes, &mut end).ok().map(drop)
    }
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn long(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Reads on from an offset, so that several threads can share the file.
struct At<'a>(&'a File, u64);

impl Read for At<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(into, self.1).inspect(|length| self.1 += *length as u64)
    }
}

/// The frames of a file, up to the first that is not whole.
pub struct Frames<'a> {
    input: BufReader<At<'a>>,
    size: u64,
    /// Where the last whole frame ended.
    pub end: u64,
}

impl<'a> Frames<'a> {
    pub fn from(file: &'a File, start: u64) -> io::Result<Self> {
        let size = file.metadata()?.len();
        Ok(Self { input: BufReader::new(At(file, start)), size, end: start })
    }

    /// Looks only at the next frame's header. Nothing else can be read afterwards.
    pub fn next_stream(&mut self) -> io::Result<Option<u64>> {
        let is_there = self.end + size_of::<FrameHeader>() as u64 <= self.size;
        let header = is_there.then(|| FrameHeader::read_from_io(&mut self.input)).transpose()?;
        Ok(header.map(|header| header.stream.get()))
    }

    pub fn next_whole(&mut self) -> io::Result<Option<Packed>> {
        let start = self.end.saturating_add(size_of::<FrameHeader>() as u64);
        if start > self.size {
            return Ok(None);
        }
        let header = FrameHeader::read_from_io(&mut self.input)?;
        let packed = header.packed.get() as usize;
        if start + packed as u64 > self.size
            || packed > zstd::zstd_safe::compress_bound(FRAME_LIMIT)
        {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(packed)?;
        self.input.by_ref().take(packed as u64).read_to_end(&mut bytes)?;
        if header.checksum.get() != header.checksum_with(&bytes) {
            return Ok(None);
        }
        self.end = start + packed as u64;
        Ok(Some(Packed {
            stream: header.stream.get(),
            length: header.length.get() as usize,
            bytes,
        }))
    }
}

/// `sealed` is how much of the file is known to be on disk. A bad frame before that is damage.
/// One after it is the last write of a run that was killed.
pub fn header(sealed: u64) -> Vec<u8> {
    encode(Header { format: FORMAT, sealed })
}

#[derive(Clone, Copy)]
pub struct Header {
    pub format: u32,
    pub sealed: u64,
}

fn encode(Header { format, sealed }: Header) -> Vec<u8> {
    let body = [MAGIC.as_slice(), &format.to_le_bytes(), &sealed.to_le_bytes()].concat();
    [body.as_slice(), &crc32fast::hash(&body).to_le_bytes()].concat()
}

/// Checks the sealed length against the file's.
pub fn read_header(file: &File, path: &Path) -> Result<Header, Error> {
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
    let header =
        word(&bytes, 8).zip(long(&bytes, 12)).map(|(format, sealed)| Header { format, sealed });
    match (word(&bytes, 8), header) {
        _ if found.len() > FILE_LIMIT => Err(damaged("it is larger than 4 GiB")),
        (Some(format), _) if format > FORMAT => Err(Error::Newer(path.into(), format)),
        (_, Some(header))
            if bytes.len() == HEADER_BYTES && (bytes != encode(header) || header.format == 0) =>
        {
            Err(damaged("its header fails its checksum"))
        }
        (_, Some(header)) if (HEADER_BYTES as u64..=found.len()).contains(&header.sealed) => {
            Ok(header)
        }
        _ => Err(damaged("it is truncated")),
    }
}

/// The file, which nothing appends to while it is open.
pub fn open(path: &Path) -> Result<(File, Header), Error> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Error::Missing(path.into()),
        _ => Error::Read(path.into(), error),
    };
    if !path.metadata().map_err(failed)?.is_file() {
        return Err(Error::Foreign(path.into()));
    }
    let file = File::open(path).map_err(failed)?;
    // Some file systems have no locks. The checksums still catch a read that races a write.
    let _ = Lock::wait(&file, Byte::Contents, libc::F_RDLCK).map(Lock::keep);
    let header = read_header(&file, path)?;
    Ok((file, header))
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
