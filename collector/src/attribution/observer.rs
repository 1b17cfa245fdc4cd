//! How an ecosystem takes part in attribution. Each observer keeps its own state.

use rtrace_model::ScopeId;
use rtrace_tracer::{Action, Address, Exec, View};

use super::process::Charge;
use super::run::Run;
use crate::files::{Access, NodeId};
use crate::makers::{Maker, ProcessId};
use crate::marker::Fields;
use crate::rules::Decision;

/// Who does something.
#[derive(Clone, Copy)]
pub struct Actor {
    pub process: ProcessId,
    pub thread: u32,
}

/// The points of a run at which observers are told.
#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// Any event, before the collector acts on it.
    Event(Actor, &'a Action, Option<&'a View>),
    Fork {
        parent: ProcessId,
        child: ProcessId,
    },
    /// The process has started a program, and has its role.
    Exec(ProcessId, &'a Exec),
    /// Forget what is kept under this ID.
    Exit(ProcessId),
    /// Something is about to depend on the process, or its scopes change. Charge all that was
    /// deferred for it.
    ChargeDeferred(ProcessId),
    TestBegins(ProcessId),
    /// A test is about to inherit from the processes around it.
    TestEnds,
    /// No test was named, so the command is one. It gets every fact that exists after this.
    WholeCommand,
    Finish,
}

/// Every method has a default that changes nothing.
pub trait Observer {
    /// It may also add an access, with [`Files::depend`](crate::Files::depend).
    fn notice(&mut self, _run: &mut Run, _moment: Moment) {}

    /// Gets each marker that the collector does not know. Returns whether this observer does, or
    /// else why the marker makes no sense.
    fn marker(
        &mut self,
        _run: &mut Run,
        _by: Actor,
        _marker: &Fields,
    ) -> Result<bool, &'static str> {
        Ok(false)
    }

    /// Whether an access is charged, deferred or dropped. It may also be changed.
    fn decide(&mut self, _run: &mut Run, _by: Actor, _access: &mut Access) -> Decision {
        Decision::Charge
    }

    /// As `decide`, once every rule has let the access pass and it has become a fact. One that is
    /// deferred here must be charged by the next [`Moment::ChargeDeferred`], whole or in parts.
    fn decide_charge(&mut self, _run: &mut Run, _by: Actor, _charge: Charge) -> Decision {
        Decision::Charge
    }

    /// Whether a connection passes on nothing. `listener` is the run's own server there, if any.
    fn is_idle_connection(
        &mut self,
        _run: &mut Run,
        _client: ProcessId,
        _to: &Address,
        _listener: Option<ProcessId>,
    ) -> bool {
        false
    }

    /// A scope for the deferred accesses that may have gone into a file which the run made.
    fn deferred_inputs(&mut self, _run: &mut Run, _file: NodeId, _by: &[Maker]) -> Option<ScopeId> {
        None
    }
}
