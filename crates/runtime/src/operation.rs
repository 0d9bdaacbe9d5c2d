//! What a stream can be given to do. An operation is a plain value, which can be submitted any number of times.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use warpcheck_engine::LaunchConfig;
use warpcheck_engine::memory::Buffer;

use crate::graphs::{Task, capture};
use crate::transfer::{BoundFill, BoundTransfer, excuse_unwritten};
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

/// It is told of the device's sticky error, if there is one.
pub type HostFunction = Arc<dyn Fn(Option<Code>) + Send + Sync>;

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
        let (job, must_wait) = match &operation.action {
            Action::Launch(launch) => return self.launch(stream, call, launch),
            Action::Copy(transfer) if transfer.extent.is_empty() => return Ok(()),
            Action::Fill(fill) if fill.extent.is_empty() => return Ok(()),
            Action::Copy(transfer) if manner == Manner::Replayed => (Job::Copy(transfer.bind(self, &call)?), false),
            Action::Copy(transfer) => {
                let bound = transfer.bind(self, &call)?;
                let must_wait = bound.makes_host_wait(is_blocking_call);
                (Job::Copy(if must_wait { bound } else { bound.staged() }), must_wait)
            }
            Action::Fill(fill) => {
                let bound = fill.bind(self, &call)?;
                let must_wait = is_blocking_call && bound.makes_host_wait();
                (Job::Fill(bound), must_wait)
            }
            Action::Host(function) => (Job::Host(function.clone()), false),
            Action::Free(address) => (Job::Free(self.claim_for_free(*address, &call)?), false),
        };
        if must_wait {
            return self.enqueue_and_wait(stream, call, job);
        }
        let reached = match &job {
            Job::Copy(bound) => bound.spans(),
            Job::Fill(bound) => bound.spans(),
            _ => Vec::new(),
        };
        let work = self.enqueue(stream, call, None, job);
        self.guards.close(self, reached, work.moment);
        Ok(())
    }

    fn launch(&'static self, stream: &Stream, call: Call, launch: &KernelLaunch) -> Result<()> {
        let config = launch.validate().inspect_err(|_| {
            launch.buffers(self).for_each(|buffer| excuse_unwritten(&buffer, 0..buffer.allocation.len));
        })?;
        let is_checked = self.launches.admit(&launch.function.kernel);
        let work =
            self.enqueue(stream, call, None, Job::Launch { function: launch.function.clone(), config, is_checked });
        if is_checked {
            self.guards.close_for_launch(self, launch, work.moment);
        }
        Ok(())
    }
}
