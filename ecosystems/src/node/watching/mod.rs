//! Takes the markers of the Node plugins, and applies the rules for loaders and package managers.
//! `docs/javascript.md` states them.

mod code;
mod loaders;
mod packages;
mod threads;

use hashbrown::HashSet;
use rtrace_collector::{Access, Actor, Charge, Decision, Fields, Moment, Observer, ProcessId, Run};
use rtrace_tracer::Action;

#[derive(Default)]
pub struct Watcher {
    /// The processes whose plugin reports who reads what, other than a loader.
    watched: HashSet<ProcessId>,
    loaders: loaders::Loaders,
    code: code::Code,
    packages: packages::Packages,
    threads: threads::Threads,
}

impl Observer for Watcher {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        match moment {
            _ if self.watched.is_empty() => {}
            Moment::Event(by, Action::Marker { text, .. }, _) if text.starts_with(b"/1/end/") => {
                self.loaders.settle(run, by.process, Some(by.thread));
                self.threads.end_test(run, by);
                self.code.end_test(by);
            }
            Moment::Event(by, Action::Exec(_) | Action::Exit { .. }, _)
                if self.watched.remove(&by.process) =>
            {
                self.loaders.settle(run, by.process, None);
                self.threads.forget(by.process);
                self.code.forget(by.process);
            }
            Moment::Finish => self.loaders.finish(run),
            _ => {}
        }
        self.packages.notice(run, moment, &self.watched);
    }

    fn marker(&mut self, run: &mut Run, by: Actor, marker: &Fields) -> Result<bool, &'static str> {
        match marker.verb() {
            b"modules" | b"loader" | b"test-files" | b"code" if run.settings.is_build() => {}
            b"modules" => {
                self.watched.insert(by.process);
                run.processes[by.process].plugin.reports_code = true;
                if marker.is_set("thread") {
                    self.threads.add(by);
                }
            }
            b"package-variables" => self.packages.read_variables(run, by.process),
            b"loader" => self.loaders.expect(run, by, marker),
            b"test-files" => self.loaders.know_tests(run, marker),
            b"code" => {
                let source = run.files.node_of(marker.text("source"));
                let was_loaded = self.loaders.claim(by, source);
                if was_loaded || run.files.is_untouched_in_project(source) {
                    for (item, is_shared) in self.code.facts(run, by, source, marker)? {
                        self.threads.charge_code(run, by, item, is_shared);
                    }
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        let is_watched = self.watched.contains(&by.process);
        match access {
            Access::Touch(touch) if is_watched && self.loaders.is_reading(by, touch) => {
                self.loaders.defer(run, by, touch)
            }
            Access::Touch(touch) if is_watched => (self.loaders.decide_look(run, touch))
                .or_else(|| packages::decide_for_tool(run, touch)),
            _ => self.packages.decide(run, by, access),
        }
    }

    fn decide_charge(&mut self, run: &mut Run, by: Actor, charge: Charge) -> Decision {
        self.threads.decide_charge(run, by, charge)
    }
}
