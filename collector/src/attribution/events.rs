//! Takes each event of the tracer to the code that acts on it.

use rtrace_tracer::{Action, Address, Event, View};

use super::blind;
use super::channels::Endpoint;
use super::observer::{Actor, Moment};
use super::processes::Processes;
use super::state::Attribution;
use crate::makers::ProcessId;

impl Attribution {
    pub fn handle(&mut self, Event { process: pid, thread, view, action }: Event) {
        let process = match (self.run.processes.with_pid(pid), &action) {
            (_, Action::Lost(count)) => return blind::lose(&mut self.run, *count),
            (_, Action::Disturbed(how)) => return self.run.findings.disturbances.extend([*how]),
            _ if self.plugins.helpers.takes(pid, thread, &action) => return,
            (Some(process), _) => process,
            // Two threads can both report their process's end.
            (None, Action::Exit { .. }) => return,
            // Its fork was lost, which has left gaps.
            (None, _) => self.fork(Processes::ROOT, pid),
        };
        let (by, view) = (Actor { process, thread }, view.as_deref());
        self.tell_observers(Moment::Event(by, &action, view));
        let run = &mut self.run;
        match action {
            Action::Fork { child } => _ = self.fork(process, child),
            Action::Exec(exec) => self.exec(process, &exec, view),
            Action::Exit { status, time } => return self.exit(process, pid, status, time),
            Action::Marker { text, time } => self.marker(by, text, time),
            Action::Inherit(descriptor) => {
                self.command.inherited.insert(descriptor.file.inode.number);
                run.files.inherit_from_caller(&descriptor, &|| run.processes.maker(process));
            }
            Action::Dlopen(name) => self.libraries.open_again(run, process, &name),
            Action::Listen(address) => {
                let endpoint = Endpoint::of(run, &address, view);
                self.channels.listen(run, process, &address, endpoint);
            }
            Action::Connect(address) => self.connect(process, &address, view),
            Action::Blind(blind) => self.blind.add(run, process, blind),
            action => run.files.handle(&action, view, &|| run.processes.maker(process)),
        }
        self.blind.suspect_unseen_writer(&mut self.run.files);
        self.apply_effects(by);
    }

    fn connect(&mut self, process: ProcessId, address: &Address, view: Option<&View>) {
        let run = &mut self.run;
        run.processes[process].connected = true;
        let endpoint = Endpoint::of(run, address, view);
        let listener = self.channels.listener(&endpoint);
        if !self
            .observers
            .iter_mut()
            .any(|it| it.is_idle_connection(run, process, address, listener))
        {
            self.channels.connect(run, process, address, endpoint);
        }
    }
}
