//! What a stream can be given to do. An operation is a plain value, which can be submitted any number of times.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use warpcheck_engine::LaunchConfig;
use warpcheck_engine::memory::Buffer;

use crate::graphs::{Branch, Condition, Task, capture};
use crate::transfer::{BoundFill, BoundTransfer};
use crate::{Call, Code, Fill, Function, KernelLaunch, Result, Runtime, Stream, Transfer};

#[derive(Clone)]
pub struct Operation {
    /// The call that findings name.
    pub call: Call,
    pub action: Action,
}

#[derive(Clone)]
pub enum Action {
    Launch(KernelLaunch),
    Copy(Transfer),
    Fill(Fill),
    Host(HostFunction),
    /// Frees the allocation at this address, in stream order.
    Free(u64),
}

#[derive(Clone)]
pub struct HostFunction {
    /// The address of the program's function, and its argument.
    pub origin: [u64; 2],
    /// It is told of the device's sticky error, if there is one.
    pub run: Arc<dyn Fn(Option<Code>) + Send + Sync>,
}

/// An operation that has been accepted, with its addresses looked up.
pub(crate) enum Job {
    /// Does nothing but note when it is reached.
    Mark(Option<Arc<OnceLock<Instant>>>),
    /// Where a stream-ordered allocation comes to life.
    Allocate,
    Launch {
        function: Arc<Function>,
        config: LaunchConfig,
        is_checked: bool,
    },
    Copy(BoundTransfer),
    Fill(BoundFill),
    Host(HostFunction),
    Free(Arc<Buffer>),
    Branch(Arc<Branch>),
    /// Starts a launch of a graph with conditional nodes.
    Reset(Vec<Arc<Condition>>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Asynchronous,
    Blocking,
    /// As a node of a graph, whose copies use even pageable memory only when their turn comes.
    Replayed,
}

impl Operation {
    /// An operation of the current call.
    pub fn new(action: Action) -> Self {
        Self { call: Call::current(), action }
    }
}

impl Runtime {
    /// Queues an operation as the asynchronous calls do. Even they wait for a copy into pageable memory.
    pub fn submit(&'static self, stream: &Stream, operation: &Operation) -> Result<()> {
        self.accept(stream, operation, Manner::Asynchronous)
    }

    /// Queues an operation as `cudaMemcpy` and `cudaMemset` do, which wait only if the host can see the memory.
    pub fn perform(&'static self, stream: &Stream, operation: &Operation) -> Result<()> {
        self.accept(stream, operation, Manner::Blocking)
    }

    pub(crate) fn accept(&'static self, stream: &Stream, operation: &Operation, manner: Manner) -> Result<()> {
        let is_blocking_call = manner == Manner::Blocking;
        if is_blocking_call {
            capture::forbid_in(stream)?;
        } else if stream.capture(|| Ok(Task::Do(operation.action.clone())))? {
            return Ok(());
        }
        let call = operation.call.clone();
        let (job, must_wait) = match self.job_for(&operation.action, &call)? {
            Job::Mark(_) => return Ok(()),
            Job::Copy(bound) if manner != Manner::Replayed => {
                let must_wait = bound.makes_host_wait(is_blocking_call);
                (Job::Copy(if must_wait { bound } else { bound.staged() }), must_wait)
            }
            Job::Fill(bound) if is_blocking_call && bound.makes_host_wait() => (Job::Fill(bound), true),
            job => (job, false),
        };
        if must_wait {
            return self.enqueue_and_wait(stream, call, job);
        }
        let reached = match (&job, &operation.action) {
            (Job::Copy(bound), _) => bound.spans(),
            (Job::Fill(bound), _) => bound.spans(),
            (Job::Launch { is_checked: true, .. }, Action::Launch(launch)) => self.guards.reached_by(self, launch),
            _ => Vec::new(),
        };
        let work = self.enqueue(stream, call, None, job);
        self.guards.close(self, reached, work.moment);
        Ok(())
    }

    /// Checks an action, and looks its addresses up. One that moves no bytes becomes a mark.
    pub(crate) fn job_for(&self, action: &Action, call: &Call) -> Result<Job> {
        Ok(match action {
            Action::Launch(launch) => {
                let config = launch.validate().inspect_err(|_| launch.excuse_results(self))?;
                let is_checked = self.launches.admit(&launch.function.kernel);
                Job::Launch { function: launch.function.clone(), config, is_checked }
            }
            Action::Copy(Transfer { extent, .. }) | Action::Fill(Fill { extent, .. }) if extent.is_empty() => {
                Job::Mark(None)
            }
            Action::Copy(transfer) => Job::Copy(transfer.bind(self, call)?),
            Action::Fill(fill) => Job::Fill(fill.bind(self, call)?),
            Action::Host(function) => Job::Host(function.clone()),
            Action::Free(address) => Job::Free(self.claim_for_free(*address, call)?),
        })
    }
}
