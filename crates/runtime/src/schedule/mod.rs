//! Runs what streams are given, on threads of its own: a kernel may wait for the host or for another stream.

mod bell;
mod execute;
mod grids;
mod monitor;
mod queues;
mod waiting;
mod workers;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, Once};

use parking_lot::{Condvar, Mutex};
use warpcheck_checks::streams::{Clock, StreamKind, Work};

use bell::Bell;
pub(crate) use execute::is_in_host_function;
pub(crate) use grids::Grids;
use queues::Queues;

use crate::operation::Job;
use crate::process::settings;
use crate::{Call, Result, Runtime, Stream};

pub(crate) struct Scheduler {
    queues: Mutex<Queues>,
    /// Grows whenever an operation ends.
    endings: AtomicU64,
    bell: Bell,
    for_hosts: Condvar,
    /// Whether the only thread that submits is waiting for operations that are all ordered. They cannot race then.
    is_unrivalled: Arc<AtomicBool>,
    threads_started: Once,
}

pub(crate) fn worker_count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| {
        settings().threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)).max(1)
    });
    *COUNT
}

impl Scheduler {
    pub fn new() -> Self {
        Self {
            queues: Mutex::new(Queues::new()),
            endings: AtomicU64::new(0),
            bell: Bell::default(),
            for_hosts: Condvar::new(),
            is_unrivalled: Arc::default(),
            threads_started: Once::new(),
        }
    }

    pub fn open_queue(&self, kind: StreamKind) -> usize {
        self.queues.lock().open(kind)
    }

    pub fn close_queue(&self, queue: usize) {
        self.queues.lock().closed.push(queue);
    }

    pub fn is_idle(&self) -> bool {
        self.queues.lock().is_empty()
    }

    pub fn everything(&self) -> Clock {
        self.queues.lock().submitted.clone()
    }

    /// What the stream's next operation would wait for.
    pub fn position(&self, stream: &Stream) -> Clock {
        self.queues.lock().position(stream)
    }

    pub fn order_all_after(&self, clock: &Clock) {
        self.queues.lock().awaited_by_all.join(clock);
    }

    pub fn waited_for(&self) -> Clock {
        self.queues.lock().waited_for.clone()
    }
}

impl Runtime {
    pub(crate) fn enqueue(&'static self, stream: &Stream, call: Call, after: Option<&Clock>, job: Job) -> Arc<Work> {
        let scheduler = &self.scheduler;
        self.start_threads();
        let mut queues = self.lock_with_room();
        let work = queues.push(stream, call, after, job);
        // Otherwise it is taken up by whoever ends what it waits for.
        if !queues.is_empty() && queues.is_ready(&work) {
            drop(queues);
            scheduler.bell.ring(1);
        }
        work
    }

    /// When nothing else is queued, the calling thread does the job itself and spares two switches of thread.
    pub(crate) fn enqueue_and_wait(&'static self, stream: &Stream, call: Call, job: Job) -> Result<()> {
        let mut queues = self.lock_with_room();
        if !queues.is_empty() {
            drop(queues);
            return self.wait_for(&self.enqueue(stream, call, None, job).clock);
        }
        let work = queues.push(stream, call, None, job);
        self.scheduler.note_rivals(&queues, &work.clock);
        let taken = queues.pick();
        drop(queues);
        if let Some(queues::Pick::Start(work, job)) = taken {
            self.start_job(work, job);
        }
        self.wait_for(&work.clock)
    }
}
