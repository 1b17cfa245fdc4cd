//! Records in, events out.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use bstr::{BString, ByteSlice};
use rtrace_tracer_ebpf::{Field, MARKER_PREFIX, blind, flag, kind};

use crate::calls::Call;
use crate::decoder_state::{Decoder, Process, descriptor};
use crate::event::{Action, Blind, Disturbance, Event, Exec, Lookup, Opening};
use crate::stream::{Chunk, Record};
use crate::syscalls::{self, Operation};
use crate::view::{Mount, View, below};

impl Decoder {
    pub fn decode(&mut self, chunk: &Chunk, events: &mut Vec<Event>) {
        for record in chunk.records() {
            match record {
                Some(record) => self.decode_record(&record, events),
                None => events.push(lost(1)),
            }
        }
    }

    fn decode_record(&mut self, record: &Record, events: &mut Vec<Event>) {
        let header = &record.header;
        // Two CPUs may store their counts out of order.
        let newly_lost = header.lost.wrapping_sub(self.lost);
        if newly_lost as i32 > 0 {
            self.lost = header.lost;
            events.push(lost(newly_lost.into()));
        }
        let has_view = matches!(header.kind, kind::SYSCALL | kind::EXEC | kind::RECEIVED);
        let view = if has_view { self.view(record) } else { None };
        let mut emit = |action| {
            events.push(Event {
                process: header.pid,
                thread: header.tid,
                view: view.clone(),
                action,
            });
        };
        let time = Duration::from_nanos(header.time);
        let name = record.bytes(Field::Name);
        let incomplete = record.has(flag::INCOMPLETE);
        match header.kind {
            // The kernel refuses a name that is too long whatever the files are.
            kind::SYSCALL if header.result == -i64::from(libc::ENAMETOOLONG) => {}
            kind::SYSCALL if header.result == -i64::from(libc::EBADF) => {}
            kind::SYSCALL | kind::MOUNT | kind::RECEIVED if incomplete => {
                emit(Action::Blind(Blind::UnreadablePath));
            }
            kind::SYSCALL => {
                let Some(syscall) = syscalls::by_number(header.number) else { return };
                if syscall.operation == Operation::ChangeMounts {
                    self.adopt_mounts(record);
                }
                Call { decoder: self, record, syscall }.interpret(&mut emit);
            }
            kind::MARKER => {
                let text = name.strip_prefix(MARKER_PREFIX).unwrap_or(name);
                emit(Action::Marker { text: text.into(), time });
            }
            kind::FORK => emit(self.fork(record)),
            kind::EXEC => {
                emit(Action::Exec(Box::new(self.exec(record))));
                if incomplete {
                    emit(Action::Blind(Blind::UnreadablePath));
                }
            }
            kind::ARGUMENTS => self.process(header.pid).arguments.extend(name),
            kind::ENVIRONMENT => self.process(header.pid).environment.extend(name),
            kind::DESCRIPTOR if !incomplete => {
                let stream = descriptor(self.file(record), header.open_flags as i32);
                self.process(header.pid).streams.push(stream);
            }
            kind::RECEIVED => {
                let file = descriptor(self.file(record), header.open_flags as i32);
                if file.file.path.is_some() {
                    emit(Action::Open { lookup: None, file, opening: Opening::default() });
                }
            }
            kind::EXIT => {
                self.processes.remove(&header.pid);
                emit(Action::Exit { status: ExitStatus::from_raw(header.result as i32), time });
            }
            kind::SYNC if header.number != 0 => emit(Action::Lost(header.number.into())),
            kind::DLOPEN => emit(Action::Dlopen(name.into())),
            kind::MOUNT => self.note_mount(record),
            kind::BLIND => emit(Action::Blind(match header.number {
                blind::FOREIGN_ABI => Blind::ForeignAbi,
                blind::IO_URING => Blind::IoUring,
                blind::PRIVILEGED => Blind::Privileged,
                blind::DEBUGGED => Blind::Debugged,
                blind::UNREADABLE => Blind::UnreadablePath,
                _ => Blind::UnknownSyscall,
            })),
            kind::DISTURBANCE => emit(Action::Disturbed(Disturbance::Setuid)),
            _ => {}
        }
    }

    fn view(&self, record: &Record) -> Option<Arc<View>> {
        let root = self.path(record, Field::Root);
        let mounts = self.namespaces.get(&record.header.mount_namespace).cloned();
        let mounts = mounts.or_else(|| self.has_aliases.then(|| self.own_mounts.clone()));
        (!root.is_empty() || mounts.is_some())
            .then(|| Arc::new(View { root, mounts, own_mounts: self.own_mounts.clone() }))
    }

    fn fork(&mut self, record: &Record) -> Action {
        let header = &record.header;
        let child_namespace = header.options as u32;
        if child_namespace != header.mount_namespace {
            match self.namespaces.get(&header.mount_namespace).cloned() {
                Some(mounts) => self.namespaces.insert(child_namespace, mounts),
                None => self.namespaces.remove(&child_namespace),
            };
        }
        let folder = self.process(header.pid).folder.clone();
        self.processes.insert(header.number, Process { folder, ..Process::default() });
        Action::Fork { child: header.number }
    }

    fn exec(&mut self, record: &Record) -> Exec {
        let base = self.path(record, Field::Base);
        let program = self.file(record);
        let fresh = Process { folder: base.clone(), ..Process::default() };
        let pieces = std::mem::replace(self.process(record.header.pid), fresh);
        let strings = |bytes: &[u8]| match bytes.strip_suffix(b"\0") {
            Some(bytes) => bytes.split_str(b"\0").map(BString::from).collect(),
            None => Vec::new(),
        };
        Exec {
            lookup: Lookup { base, name: record.bytes(Field::Name).into(), follow: true },
            program,
            arguments: strings(&pieces.arguments),
            environment: strings(&pieces.environment),
            streams: pieces.streams,
            time: Duration::from_nanos(record.header.time),
        }
    }

    fn note_mount(&mut self, record: &Record) {
        if let Some(point) = below(&record.path(Field::File), &self.own_root) {
            self.pending_mounts.entry(record.header.tid).or_default().push(Mount {
                point: point.into(),
                device: record.header.options as u32,
                source: record.path(Field::Base),
                file_system: record.bytes(Field::Name).into(),
            });
        }
    }

    fn adopt_mounts(&mut self, record: &Record) {
        if let Some(mounts) = self.pending_mounts.remove(&record.header.tid) {
            self.namespaces.insert(record.header.mount_namespace, mounts.into());
        }
    }
}

pub fn lost(count: u64) -> Event {
    Event { process: 0, thread: 0, view: None, action: Action::Lost(count) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use rtrace_tracer_ebpf::Header;

    use super::*;

    fn decode(chunk: &Chunk) -> Vec<Event> {
        let mut events = Vec::new();
        Decoder::default().decode(chunk, &mut events);
        events
    }

    #[test]
    fn a_cut_record_counts_as_lost() {
        let mut chunk = Chunk::default();
        chunk.push(Header { kind: kind::DLOPEN, ..Header::default() }, &[(Field::Name, b"x.so")]);
        chunk.0.pop();
        assert!(matches!(decode(&chunk)[..], [Event { action: Action::Lost(1), .. }]));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 4096, ..Config::default() })]

        #[test]
        fn any_record_yields_at_most_a_loss_and_four_events(
            (kind, flags, number) in (0..15u16, 0..8u16, 0..480u32),
            (result, options) in (-40..4i64, any::<u64>()),
            fields in prop::array::uniform4(prop::collection::vec(any::<u8>(), 0..130)),
        ) {
            let mut chunk = Chunk::default();
            let header = Header { kind, flags, number, result, options, ..Header::default() };
            let [name, extra, base, file] = &fields;
            chunk.push(
                header,
                &[(Field::Name, name), (Field::Extra, extra), (Field::Base, base), (Field::File, file)],
            );
            prop_assert!(decode(&chunk).len() <= 5);
        }

        #[test]
        fn components_from_the_probes_join_into_the_path(
            components in prop::collection::vec(prop::collection::vec(48..=255u8, 1..9), 0..9),
            in_base in 0..9usize,
        ) {
            let reversed = |names: &[Vec<u8>]| -> Vec<u8> {
                names.iter().rev().flat_map(|name| [name.as_slice(), b"\0"].concat()).collect()
            };
            let plain: Vec<u8> =
                components.iter().flat_map(|name| [b"/", name.as_slice()].concat()).collect();
            let (base, rest) = components.split_at(in_base.min(components.len()));
            let mut chunk = Chunk::default();
            for (flags, file) in [(0, &components[..]), (flag::BELOW_BASE, rest)] {
                let fields = [(Field::Base, &reversed(base)[..]), (Field::File, &reversed(file))];
                chunk.push(Header { flags, ..Header::default() }, &fields);
            }
            for record in chunk.records() {
                prop_assert_eq!(record.unwrap().path(Field::File), &plain[..]);
            }
        }
    }
}
