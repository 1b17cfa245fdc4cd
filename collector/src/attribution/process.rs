//! What attribution knows of one process.

use std::rc::Rc;
use std::time::Duration;

use bstr::BString;
use indexmap::IndexSet;
use rtrace_model::{AccessKind, ScopeId, ScopeKind, TestName};

use super::timeline::Timeline;
use crate::files::NodeId;
use crate::makers::KeptProcess;
use crate::recording::ScopeEntry;
use crate::roles::{Role, Steps, Tool};

/// An access that no rule has dropped, on its way to a scope.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Charge {
    /// The fact, or the use of the file's origin.
    pub item: ScopeEntry,
    pub node: NodeId,
    pub kind: AccessKind,
}

#[derive(Default)]
pub struct Process {
    /// With how long the parent's timeline was at the fork.
    pub(super) parent: Option<(KeptProcess, usize)>,
    pub(super) has_ended: bool,
    /// Set for a process that is a test, or was started within a scope.
    pub(super) owner: Option<Owner>,
    pub(super) timeline: Timeline,
    /// What would be on the timeline too, but for a plugin's evidence.
    pub(super) spared: Timeline,
    pub program: Program,
    pub plugin: PluginState,
    /// It runs tests, or is an ancestor of a process that does.
    pub(super) launches_tests: bool,
    /// It or a child that has ended made a file that is not temporary.
    pub(super) made_lasting_file: bool,
    /// It or such a child talked to a server, so not all of its effect is in files.
    pub(super) connected: bool,
}

/// What a process runs.
#[derive(Default)]
pub struct Program {
    /// Known only outside tests.
    pub name: BString,
    /// When it last started a program. `None` for a fork that still runs its parent's.
    pub(super) began: Option<Duration>,
    pub(super) role: Option<Role>,
    pub(super) tool: Tool,
    /// It is a compiler, or a build tool started it to make something.
    pub(super) is_step: bool,
    /// It is a compiler, or works for one.
    pub compiles: bool,
}

/// What a process has said in its markers.
#[derive(Default)]
pub struct PluginState {
    pub(super) runner: Option<String>,
    /// Oldest first.
    pub(super) open: Vec<OpenScope>,
    /// Set while it gives evidence.
    pub(super) waiting: Option<Box<Waiting>>,
    /// It tells which compiled code runs, so its scopes stay off the floor. All else in them joins it.
    pub reports_code: bool,
    /// While it searches for tests, only what it touches in folders of these names counts.
    pub(super) searches_except: Option<BString>,
}

/// What has been charged since the last `begin` or `end`, and waits for the evidence on it.
#[derive(Default)]
pub struct Waiting {
    pub own: IndexSet<Charge>,
    pub of_children: IndexSet<ScopeEntry>,
}

#[derive(Clone)]
pub struct Owner {
    pub scopes: Rc<[ScopeId]>,
    /// The process whose markers opened the scopes. `None` for a test that began at an exec.
    pub host: Option<KeptProcess>,
}

pub struct OpenScope {
    pub scope: ScopeId,
    pub kind: ScopeKind,
    pub name: TestName,
    pub thread: u32,
    pub began: Duration,
    /// How many processes had been started by then.
    pub processes_before: u32,
    /// It is on the floor.
    pub is_shared: bool,
    /// If it loads a source, the scope of that source's users.
    pub users: Option<ScopeId>,
}

impl Process {
    /// Whether it is no test, and was started within no scope. It may run tests itself.
    pub fn is_unowned(&self) -> bool {
        self.owner.is_none()
    }

    /// Whether what it does now is done for a test, a fixture or the like.
    pub fn is_in_scope(&self) -> bool {
        self.owner.is_some() || !self.plugin.open.is_empty()
    }

    pub fn is_runner(&self) -> bool {
        matches!(self.program.role, Some(Role::Runner { .. }))
    }

    pub fn has_open_test(&self) -> bool {
        self.plugin.open.iter().any(|open| open.kind == ScopeKind::Test)
    }

    /// The latest test that this thread has begun, while it is open.
    pub fn test_of_thread(&self, thread: u32) -> Option<ScopeId> {
        let mut open = self.plugin.open.iter().rev();
        open.find(|it| it.kind == ScopeKind::Test && it.thread == thread).map(|it| it.scope)
    }

    pub fn open_scopes(&self) -> Vec<ScopeId> {
        self.plugin.open.iter().map(|open| open.scope).collect()
    }

    /// A build tool goes on to run tests itself.
    pub fn stop_building(&mut self) {
        self.program.role = None;
    }

    pub fn gives_evidence(&self) -> bool {
        self.plugin.waiting.is_some()
    }

    /// Whether all that is charged to its scopes must join the floor, with no evidence to say otherwise.
    pub(super) fn shares_all_but_code(&self) -> bool {
        self.plugin.reports_code && !self.gives_evidence()
    }

    /// Set for a build tool.
    pub fn steps(&self) -> Option<Steps> {
        match self.program.role {
            Some(Role::BuildTool(steps)) => Some(steps),
            _ => None,
        }
    }

    /// Any thread can work for any open test. So every open test is charged, except one whose own
    /// thread has since opened a fixture or the like, which then stands in for it.
    pub(super) fn current_scopes(&self) -> Vec<ScopeId> {
        let open = &self.plugin.open;
        let is_current = |(index, scope): &(usize, &OpenScope)| {
            let mut later = open[index + 1..].iter().filter(|later| later.thread == scope.thread);
            later.all(|later| later.kind == ScopeKind::Test && scope.kind == ScopeKind::Test)
        };
        open.iter().enumerate().filter(is_current).map(|(_, open)| open.scope).collect()
    }

    /// Puts something on the floor of its later tests, and on that of its later children.
    pub fn remember(&mut self, item: ScopeEntry) {
        self.timeline.items.insert(item);
    }

    /// Keeps something off the floor, but for a selection that trusts no evidence.
    pub fn spare(&mut self, item: ScopeEntry) {
        self.spared.items.insert(item);
    }
}
