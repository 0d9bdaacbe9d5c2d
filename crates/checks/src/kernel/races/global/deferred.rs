//! Puts off a buffer's history for as long as no thread writes an element that another uses.
//!
//! Most buffers stay like that for a whole launch, and `uses` proves it at a fraction of a history's cost. Meanwhile the
//! accesses are only logged. The first that may conflict has every log replayed into the history, and is then checked
//! against that, so the findings are those of a history that was kept all along.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use warpcheck_engine::memory::LaneOffsets;
use warpcheck_engine::{SpinLock, vectorised};

use super::log::Log;
use super::uses::Uses;
use crate::kernel::races::check::AccessCheck;
use crate::kernel::races::class::Class;
use crate::kernel::races::quota::Pool;
use crate::kernel::races::record::Logged;

/// A buffer whose first access has runs of this many lanes is quicker to check in its history.
const LONG_RUN: usize = 128;

/// What all blocks share of one buffer's deferral.
pub(super) struct Deferral {
    len: u64,
    /// Made for the first access. Absent if the buffer is better off without.
    uses: OnceLock<Option<Uses>>,
    logs: Mutex<Vec<Arc<SpinLock<Log>>>>,
    /// No more is logged.
    is_closed: AtomicBool,
    /// The history has all that was.
    is_over: AtomicBool,
}

impl Deferral {
    pub fn new(len: u64) -> Self {
        let (uses, logs, is_closed, is_over) = Default::default();
        Self { len, uses, logs, is_closed, is_over }
    }

    pub fn new_log(&self, pool: &Arc<Pool>) -> Arc<SpinLock<Log>> {
        let log = Arc::new(SpinLock::new(Log::new(pool)));
        self.logs.lock().push(log.clone());
        log
    }

    /// Logs an access that conflicts with none, and says whether it has. Otherwise `record` has been given all logs.
    #[inline]
    pub fn defers(
        &self,
        log: &SpinLock<Log>,
        check: &mut AccessCheck<'_, '_>,
        mut record: impl FnMut(&mut AccessCheck<'_, '_>),
    ) -> bool {
        if self.is_over.load(Acquire) {
            return false;
        }
        let is_logged = add(self, log, check);
        if !is_logged {
            self.end(log, check, &mut record);
        }
        is_logged
    }

    /// The log stays locked from before the bits are set, so whoever sees those finds the access in it.
    #[inline(always)]
    fn add(&self, log: &mut Log, check: &AccessCheck<'_, '_>) -> Option<()> {
        let is_plain =
            matches!(check.class, Class::READ | Class::WRITE) && !check.is_special() && !check.order.is_agent;
        if !is_plain || self.is_closed() {
            return None;
        }
        self.log(log, &check.logged(), check.order.barrier_time)
    }

    /// Once a log is locked, the answer holds for it until it is unlocked.
    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Acquire)
    }

    /// Fails if the access, which is a plain one, may conflict or does not suit.
    #[inline(always)]
    pub fn log(&self, log: &mut Log, new: &Logged<'_>, barrier_time: u32) -> Option<()> {
        let uses = self.uses.get_or_init(|| Uses::new(self.len, new.stamp.size).filter(|_| !is_in_long_runs(new)));
        log.add(new, barrier_time, uses.as_ref().filter(|uses| uses.suits(new))?)
    }

    /// Each worker starts with its own log, and then waits for the others' or replays them too.
    #[cold]
    fn end(
        &self,
        own: &SpinLock<Log>,
        check: &mut AccessCheck<'_, '_>,
        record: &mut dyn FnMut(&mut AccessCheck<'_, '_>),
    ) {
        self.is_closed.store(true, Release);
        let logs = self.logs.lock().clone();
        for log in [own].into_iter().chain(logs.iter().map(Arc::as_ref)) {
            log.lock().replay(check, record);
        }
        self.is_over.store(true, Release);
    }
}

vectorised! {
    fn add(deferral: &Deferral, log: &SpinLock<Log>, check: &AccessCheck<'_, '_>) -> bool {
        deferral.add(&mut log.lock(), check).is_some()
    }
}

fn is_in_long_runs(access: &Logged<'_>) -> bool {
    matches!(access.offsets, LaneOffsets::Regular(it) if it.runs.len() * LONG_RUN <= access.lanes.count() as usize)
}
