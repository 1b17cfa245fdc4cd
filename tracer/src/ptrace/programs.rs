//! The records of an exec.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rtrace_tracer_ebpf::{Field, Header, NAME_MAX, blind, disturbance, flag, kind};

use super::exec_call::ExecCall;
use super::privileged;
use super::report::{Entered, Reporter};
use super::task::Task;
use crate::clock::now;
use crate::stream::inode_of;
use crate::sys::tracee::Entry;

/// The kernel refuses an exec with more strings than this.
const STRINGS: u64 = 1 << 20;

impl Reporter {
    pub fn executed(&mut self, task: &Task, entered: Option<&Entered>) {
        let mut header = task.header(kind::EXEC);
        let name = entered.and_then(|entered| {
            Some(ExecCall::new(&entered.entry).requested(entered.names[0].as_ref()?))
        });
        let program = task.describe("exe", &mut header);
        let strings = ["cmdline", "environ"].map(|source| task.contents(source));
        self.report_exec(task, header, &name.unwrap_or_default(), program, strings);
        if privileged::was_denied(task) {
            self.note(task, kind::DISTURBANCE, disturbance::SETUID);
            self.note(task, kind::BLIND, blind::PRIVILEGED);
        }
    }

    /// For a task that is let go before its exec, which may be what starts a test.
    pub fn about_to_execute(&mut self, task: &Task, entry: &Entry, program: &Path) {
        let (call, false, Ok(file)) = (ExecCall::new(entry), entry.foreign, program.metadata())
        else {
            return;
        };
        let header = Header { inode: inode_of(&file), ..task.header(kind::EXEC) };
        let name = call.requested(&task.read_string(call.name).unwrap_or_default());
        let program = program.canonicalize().ok().map(|path| path.into_os_string().into_vec());
        let strings = call.strings.map(|array| read_strings(task, array));
        self.report_exec(task, header, &name, program, strings);
    }

    fn report_exec(
        &mut self,
        task: &Task,
        mut header: Header,
        name: &[u8],
        program: Option<Vec<u8>>,
        strings: [Option<Vec<u8>>; 2],
    ) {
        self.next_epoch();
        let folder = task.link("cwd");
        if strings.iter().chain([&folder, &program]).any(Option::is_none) {
            header.flags |= flag::INCOMPLETE;
        }
        for (kind, strings) in [kind::ARGUMENTS, kind::ENVIRONMENT].into_iter().zip(strings) {
            for piece in strings.unwrap_or_default().chunks(NAME_MAX) {
                self.outbox.push(task.header(kind), &[(Field::Name, piece)]);
            }
        }
        (0..3).for_each(|stream| self.report_descriptor(task, kind::DESCRIPTOR, stream));
        let around = self.surroundings(task);
        (header.mount_namespace, header.time) = (around.namespace, now().as_nanos() as u64);
        let fields: [(Field, &[u8]); 4] = [
            (Field::Name, name),
            (Field::Root, &around.root),
            (Field::Base, &folder.unwrap_or_default()),
            (Field::File, &program.unwrap_or_default()),
        ];
        self.outbox.push(header, &fields);
    }

    pub fn report_descriptor(&mut self, task: &Task, kind: u16, number: u32) {
        let link = format!("fd/{number}");
        let around = self.surroundings(task);
        let mut header = Header { number, mount_namespace: around.namespace, ..task.header(kind) };
        // The link's own permissions tell how the descriptor is open.
        let Ok(own) = std::fs::symlink_metadata(task.folder.join(&link)) else { return };
        header.open_flags = match own.mode() & 0o600 {
            0o600 => libc::O_RDWR,
            0o200 => libc::O_WRONLY,
            _ => libc::O_RDONLY,
        } as u32;
        let path = task.describe(&link, &mut header).unwrap_or_else(|| {
            header.flags |= flag::INCOMPLETE;
            Vec::new()
        });
        self.outbox.push(header, &[(Field::Root, &around.root), (Field::File, &path)]);
    }
}

/// The strings of an array of pointers, each ended by NUL.
fn read_strings(task: &Task, array: u64) -> Option<Vec<u8>> {
    let mut strings = Vec::new();
    for index in (0..STRINGS).take_while(|_| array != 0) {
        match task.read_word(array.checked_add(8 * index)?)? {
            0 => break,
            address => strings.extend(task.read_string(address)?.into_iter().chain([0])),
        }
    }
    Some(strings)
}
