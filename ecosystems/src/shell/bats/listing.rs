//! bats looks at every file to list the tests. A test depends only on its own.

use bstr::BString;
use hashbrown::HashSet;
use rtrace_collector::{Access, Actor, Decision, Moment, Observer, ProcessId, Rule, Run, Seen};
use rtrace_model::{AccessKind, is_named};
use rtrace_tracer::Lookup;

use super::scripts::{Test, script_of};

const LISTING: Rule = Rule {
    name: "bats-listing",
    reason: "bats touched it to list all tests, and each test counts its own file",
};

#[derive(Default)]
pub struct Listing {
    /// `bats` itself, and the `find` that it starts. They run none of the project's code.
    searching: HashSet<ProcessId>,
    has_begun: bool,
}

impl Observer for Listing {
    fn notice(&mut self, run: &mut Run, moment: Moment) {
        match moment {
            Moment::Exec(process, exec) => match script_of(exec) {
                Some((b"bats", _)) if exec.variable("BATS_ROOT").is_some() => {
                    self.has_begun = true;
                    self.searching.insert(process);
                }
                // The test reads only a translated copy of its file.
                Some((b"bats-exec-test", words)) => {
                    if let Some(Test { file, .. }) = Test::of(words) {
                        let lookup =
                            Lookup { base: BString::default(), name: file.clone(), follow: true };
                        let file = run.files.resolve(&lookup, None, false);
                        run.files.depend(
                            file,
                            AccessKind::Read,
                            Seen::Exists { permissions: false },
                        );
                    }
                }
                None if exec.lookup.name.ends_with(b"/find") => {}
                _ => _ = self.searching.remove(&process),
            },
            Moment::Fork { parent, child } if self.searching.contains(&parent) => {
                _ = self.searching.insert(child)
            }
            Moment::Exit(process) => _ = self.searching.remove(&process),
            _ => {}
        }
    }

    fn decide(&mut self, run: &mut Run, by: Actor, access: &mut Access) -> Decision {
        if !self.has_begun {
            return Decision::Charge;
        }
        let (tree, (node, kind)) = (&run.files.tree, access.node_and_kind());
        let (name, is_outside_tests) = (&tree[node].name, run.processes[by.process].is_unowned());
        let is_for_listing = match access {
            // Whoever wrote the list and the copies had read other files too.
            Access::Origin { .. } => {
                is_named(name, "test_list_file.txt|*.src")
                    && tree[tree[node].parent].name.starts_with(b"bats-run-")
            }
            Access::Touch(_) if kind == AccessKind::Stat && name.ends_with(b".bats") => {
                is_outside_tests
            }
            Access::Touch(_) => {
                matches!(kind, AccessKind::List | AccessKind::Stat)
                    && is_outside_tests
                    && self.searching.contains(&by.process)
                    && tree.is_in_root(node)
                    && tree.os_path(node).is_dir()
            }
        };
        Decision::drop_if(is_for_listing, &LISTING)
    }
}
