//! Python lists each folder on `PYTHONPATH` before the hook is there to say which names it wants.

use bstr::ByteSlice;
use hashbrown::HashSet;
use rtrace_collector::{Access, Actor, Decision, Moment, Observer, ProcessId, Run, Seen};
use rtrace_tracer::Action;

use crate::shared::injection;

const MODULES: &[u8] = b"*.py|*.pyc|*.so|*/";

#[derive(Default)]
pub struct StartUp {
    /// The processes that have listed the hook's folder, which comes first, and have opened no file since.
    searching: HashSet<ProcessId>,
}

impl Observer for StartUp {
    fn notice(&mut self, _: &mut Run, moment: Moment) {
        match moment {
            Moment::Event(by, Action::List(folder), _)
                if folder.path.as_ref().is_some_and(|it| is_of_the_hook(it)) =>
            {
                self.searching.insert(by.process);
            }
            _ if self.searching.is_empty() => {}
            Moment::Event(by, Action::Open { file, .. }, _) if file.file.inode.is_file() => {
                self.searching.remove(&by.process);
            }
            Moment::Exit(process) => _ = self.searching.remove(&process),
            _ => {}
        }
    }

    fn decide(&mut self, _: &mut Run, by: Actor, access: &mut Access) -> Decision {
        if let Access::Touch(touch) = access
            && matches!(touch.seen, Seen::Listing(None))
            && self.searching.contains(&by.process)
        {
            touch.seen = Seen::Listing(Some(MODULES.into()));
        }
        Decision::Charge
    }
}

fn is_of_the_hook(folder: &[u8]) -> bool {
    let name = folder.strip_suffix(b"/python").and_then(|it| it.rsplit_str("/").next());
    name.is_some_and(|it| it.starts_with_str(injection::PREFIX))
}
