//! An instantiated graph: launching it, and changing it in place.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::plan::{Plan, Step};
use super::{Task, capture};
use crate::{Action, Call, Code, Error, Handles, Mark, Operation, Result, Runtime, Stream, require_flags};

pub struct Executable {
    pub flags: u64,
    /// Each node's position in the plan.
    positions: FxHashMap<u64, usize>,
    plan: Mutex<Plan>,
    /// The end of its latest launch, which the next one waits for in whatever stream.
    end: Mutex<Option<Mark>>,
}

/// Why a graph cannot update an executable, with its node that differs or 0.
pub enum Mismatch {
    Topology(u64),
    Kind(u64),
}

static EXECUTABLES: Handles<Executable> = Handles::new("executable graph", Code::InvalidValue);

const AUTO_FREE: u64 = 1;

impl Executable {
    pub fn instantiate(graph: u64, flags: u64) -> Result<u64> {
        require_flags(u32::try_from(flags).unwrap_or(u32::MAX), 0xf)?;
        let plan = Plan::new(Runtime::get()?, graph)?;
        let positions = plan.steps.iter().enumerate().map(|(position, step)| (step.node, position)).collect();
        Ok(EXECUTABLES.insert(Self { flags, positions, plan: plan.into(), end: Mutex::default() }))
    }

    pub fn get(handle: u64) -> Result<Arc<Self>> {
        EXECUTABLES.get(handle)
    }

    pub fn destroy(handle: u64) -> Result<()> {
        EXECUTABLES.remove(handle).map(drop)
    }

    pub fn launch(&self, runtime: &'static Runtime, stream: &Stream) -> Result<()> {
        capture::forbid_in(stream)?;
        let plan = self.plan.lock();
        let mut end = self.end.lock();
        end.iter().for_each(|end| runtime.order_after(stream, end));
        self.vacate_addresses(runtime, &plan, stream)?;
        let outcome = plan.replay(runtime, stream);
        *end = Some(runtime.mark(stream));
        outcome
    }

    pub fn set_task(&self, node: u64, task: Task) -> Result<()> {
        task.validate()?;
        let child = Plan::of_child(Runtime::get()?, &task)?;
        self.with_step(node, |step| {
            step.task.require_same_kind(&task)?;
            (step.call, step.task, step.child) = (Call::current(), task, child);
            Ok(())
        })
    }

    pub fn is_enabled(&self, node: u64) -> Result<bool> {
        self.with_step(node, |step| Ok(step.is_enabled))
    }

    pub fn set_enabled(&self, node: u64, is_enabled: bool) -> Result<()> {
        self.with_step(node, |step| {
            let can_be_disabled = matches!(step.task, Task::Do(Action::Launch(_) | Action::Copy(_) | Action::Fill(_)));
            crate::require(can_be_disabled, || "only a kernel, a copy or a memset can be disabled")?;
            step.is_enabled = is_enabled;
            Ok(())
        })
    }

    /// Takes the tasks of a graph with the same shape.
    pub fn update(&self, graph: u64) -> Result<Option<Mismatch>> {
        let new = Plan::new(Runtime::get()?, graph)?;
        let mut plan = self.plan.lock();
        let mismatch = mismatch(&plan, &new);
        if mismatch.is_none() {
            plan.references = new.references;
            for (step, new) in plan.steps.iter_mut().zip(new.steps) {
                (step.call, step.task, step.child) = (new.call, new.task, new.child);
            }
        }
        Ok(mismatch)
    }

    fn with_step<T>(&self, node: u64, visit: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        let unknown = || Error::invalid_value("the node was not in the graph when that was instantiated");
        visit(&mut self.plan.lock().steps[*self.positions.get(&node).ok_or_else(unknown)?])
    }

    /// Every launch allocates at the same addresses, so the memory of the launch before must be gone.
    fn vacate_addresses(&self, runtime: &'static Runtime, plan: &Plan, stream: &Stream) -> Result<()> {
        let mut must_wait = false;
        for step in &plan.steps {
            let Task::Allocate { address, .. } = step.task else { continue };
            let is_being_freed = runtime.pending_free(address).is_some();
            if runtime.buffer_at(address).is_none() {
                continue;
            }
            must_wait = true;
            if !is_being_freed && self.flags & AUTO_FREE == 0 {
                return Err(Error::invalid_value("memory that the graph's last launch allocated has not been freed")
                    .help("free it first, or instantiate with cudaGraphInstantiateFlagAutoFreeOnLaunch."));
            } else if !is_being_freed {
                runtime.submit(stream, &Operation::new(Action::Free(address)))?;
            }
        }
        // This wait orders nothing for the race checks, since a GPU has none.
        if must_wait && runtime.drain() { runtime.synchronise() } else { Ok(()) }
    }
}

fn mismatch(old: &Plan, new: &Plan) -> Option<Mismatch> {
    if old.steps.len() != new.steps.len() {
        return Some(Mismatch::Topology(0));
    }
    old.steps.iter().zip(&new.steps).find_map(|(old, new)| {
        if old.after != new.after {
            Some(Mismatch::Topology(new.node))
        } else if old.task.kind() != new.task.kind() {
            Some(Mismatch::Kind(new.node))
        } else {
            mismatch(old.child.as_ref()?, new.child.as_ref()?)
        }
    })
}
