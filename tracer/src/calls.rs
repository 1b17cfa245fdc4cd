//! What one finished syscall means.

use bstr::{BString, ByteSlice};
use libc::*;
use rtrace_tracer_ebpf::{Field, flag};

use crate::decoder_state::{Decoder, descriptor};
use crate::event::{Action, Address, Created, Found, Inode, Lookup, Opening, Target};
use crate::stream::Record;
use crate::syscalls::{Operation, STAT_FIELDS, STATX_FIELDS, Syscall};

/// The errors from here on only ask the kernel to run the call again.
pub const FIRST_RESTART: i32 = 512;

pub struct Call<'a> {
    pub decoder: &'a mut Decoder,
    pub record: &'a Record<'a>,
    pub syscall: &'a Syscall,
}

impl Call<'_> {
    pub fn interpret(mut self, emit: &mut dyn FnMut(Action)) {
        let result = self.record.header.result;
        let error = if result < 0 { result.unsigned_abs() as i32 } else { 0 };
        let action = match self.syscall.operation {
            Operation::Connect | Operation::Send => self.reach(error),
            Operation::Bind if error == 0 => return self.bind(emit),
            _ if error == 0 => self.succeeded(),
            _ => return self.failed(error, emit),
        };
        action.into_iter().for_each(emit);
    }

    fn succeeded(&mut self) -> Option<Action> {
        use Operation::*;
        let record = self.record;
        let look = |call: &Self, found| Some(Action::Look { lookup: call.named()?, found });
        let create = |call: &Self, what| Some(Action::Create { lookup: call.named()?, what });
        match self.syscall.operation {
            Open | Creat | OpenHow => Some(self.open()),
            Stat => look(self, self.stat(STAT_FIELDS)),
            Statx => {
                // The kernel may leave out the times that were not asked for. A look needs none.
                let wanted = STATX_TYPE | STATX_MODE | STATX_SIZE;
                let whole =
                    self.extra(0).is_some_and(|mask| u32::from_ne_bytes(mask) & wanted == wanted);
                let asked = record.header.call_flags
                    & (STATX_SIZE | STATX_BLOCKS | STATX_MTIME | STATX_CTIME);
                look(
                    self,
                    if whole && asked != 0 { self.stat(STATX_FIELDS) } else { Found::Permissions },
                )
            }
            Access => look(self, self.existence()),
            AccessWithFlags => look(self, Found::Permissions),
            Look => look(self, Found::Something),
            ReadLink => Some(Action::ReadLink(self.lookup())),
            List => Some(Action::List(self.decoder.file(record))),
            Map => Some(Action::Map(self.decoder.file(record))),
            MakeFolder => create(self, Created::Folder),
            MakeNode => create(self, Created::Other),
            Symlink => create(self, Created::Symlink(record.bytes(Field::SecondName).into())),
            Remove if record.header.options as c_int & AT_REMOVEDIR == 0 => {
                Some(Action::Remove(self.named()?))
            }
            Remove | RemoveFolder => Some(Action::RemoveFolder(self.named()?)),
            Change => Some(Action::Change(match self.decoder.file(record).path {
                Some(path) => whole_path(path),
                // With no name the call is about its descriptor, which need not be a file.
                None => {
                    Some(self.lookup()).filter(|at| !at.name.is_empty() || !at.base.is_empty())?
                }
            })),
            Rename => Some(Action::Rename {
                from: self.lookup(),
                to: self.second_lookup(),
                target: match record.header.options as u32 {
                    flags if flags & RENAME_EXCHANGE != 0 => Target::Exchanged,
                    flags if flags & RENAME_NOREPLACE != 0 => Target::Kept,
                    _ => Target::Replaced,
                },
            }),
            HardLink => Some(Action::HardLink { from: self.lookup(), to: self.second_lookup() }),
            ChangeFolder => {
                let new = self.decoder.path(record, Field::Base);
                let process = self.decoder.process(record.header.pid);
                let base = std::mem::replace(&mut process.folder, new);
                let lookup = Lookup { base, ..self.named()? };
                Some(Action::Look { lookup, found: Found::Something })
            }
            Listen => self.listen(),
            FindShared(_) | UseShared(_) | OpenQueue => self.share(),
            Bind | Connect | Send | Receive => None,
            // The view in later events tells of these.
            ChangeRoot | ChangeMounts | Exec => None,
        }
    }

    fn failed(&self, error: i32, emit: &mut dyn FnMut(Action)) {
        use Operation::*;
        let operation = self.syscall.operation;
        let lookup = match operation {
            Bind => match self.address() {
                Some(Address::Path(lookup)) => lookup,
                _ => return,
            },
            OpenQueue => return,
            // Its source may be a descriptor.
            HardLink => self.lookup(),
            _ if self.named().is_none() => return,
            _ => self.lookup(),
        };
        let creates = matches!(operation, MakeFolder | MakeNode | Symlink | Bind)
            || self.open_flags() & O_CREAT != 0;
        let found = match (operation, error) {
            (_, EINTR | FIRST_RESTART..) => return,
            (Rename | HardLink, _) => {
                // The error does not say which of the two names it is about.
                let to = self.second_lookup();
                if error == ENOENT {
                    emit(Action::Look { lookup: to.clone(), found: Found::NoFolderForIt });
                    emit(Action::Look { lookup: lookup.clone(), found: Found::NoFolderForIt });
                }
                let found = if error == ENOTEMPTY { Found::Members } else { Found::Unclear };
                emit(Action::Look { lookup: to, found });
                Found::Unclear
            }
            (_, ENOENT) if creates => Found::NoFolderForIt,
            (_, ENOENT) => Found::Missing,
            (_, ENOTDIR) => Found::NotAFolder,
            (_, ENOTEMPTY) => Found::Members,
            // With a slash at the end of the name, this needs only the folder.
            (_, EISDIR) if creates => Found::NoFolderForIt,
            (ReadLink, EINVAL) | (_, EEXIST | EISDIR | EADDRINUSE) => Found::Something,
            (Access | AccessWithFlags | Exec, EACCES) => Found::Forbidden,
            (Exec, ENOEXEC) => Found::Permissions,
            _ => Found::Unclear,
        };
        emit(Action::Look { lookup, found });
    }

    fn existence(&self) -> Found {
        match self.record.header.options as c_int & X_OK {
            0 => Found::Something,
            _ => Found::Permissions,
        }
    }

    fn open_flags(&self) -> c_int {
        match self.syscall.operation {
            Operation::Creat => O_CREAT | O_WRONLY | O_TRUNC,
            Operation::OpenHow => self.extra(0).map_or(0, c_int::from_ne_bytes),
            Operation::Open => self.record.header.options as c_int,
            _ => 0,
        }
    }

    fn open(&self) -> Action {
        let flags = self.open_flags();
        let has = |wanted| flags & (wanted | O_PATH) == wanted;
        Action::Open {
            lookup: self.named(),
            file: descriptor(self.decoder.file(self.record), flags),
            opening: Opening {
                created: self.record.has(flag::CREATED) || has(O_TMPFILE),
                truncated: has(O_TRUNC),
                may_create: has(O_CREAT),
                exclusive: has(O_CREAT | O_EXCL),
                unnamed: has(O_TMPFILE),
            },
        }
    }

    pub fn lookup(&self) -> Lookup {
        let flags = self.open_flags();
        let exclusive = flags & (O_CREAT | O_EXCL | O_PATH) == O_CREAT | O_EXCL;
        let mut name = self.record.bytes(Field::Name);
        if self.syscall.operation == Operation::OpenHow
            && self.extra(16).is_some_and(|how| u64::from_ne_bytes(how) & RESOLVE_IN_ROOT != 0)
        {
            name = name.trim_start_with(|byte| byte == '/');
        }
        Lookup {
            base: self.decoder.path(self.record, Field::Base),
            name: name.into(),
            follow: self.syscall.follows(self.record.header.options)
                && flags & O_NOFOLLOW == 0
                && !exclusive,
        }
    }

    fn named(&self) -> Option<Lookup> {
        (!self.record.bytes(Field::Name).is_empty()).then(|| self.lookup())
    }

    fn second_lookup(&self) -> Lookup {
        Lookup {
            base: self.decoder.path(self.record, Field::SecondBase),
            name: self.record.bytes(Field::SecondName).into(),
            follow: false,
        }
    }

    pub fn extra<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.record.bytes(Field::Extra).get(offset..)?.first_chunk().copied()
    }

    fn stat(&self, [number, size, seconds, nanoseconds, mode]: [usize; 5]) -> Found {
        let read = || {
            Some(Inode::new(
                u64::from_ne_bytes(self.extra(number)?),
                u64::from_ne_bytes(self.extra(size)?),
                (
                    i64::from_ne_bytes(self.extra(seconds)?),
                    u32::from_ne_bytes(self.extra(nanoseconds)?).into(),
                ),
                u16::from_ne_bytes(self.extra(mode)?).into(),
            ))
        };
        read().map_or(Found::Permissions, Found::Inode)
    }
}

/// A lookup of a path that is already known to be true.
fn whole_path(base: BString) -> Lookup {
    Lookup { base, name: BString::default(), follow: false }
}
