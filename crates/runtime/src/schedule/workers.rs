//! The threads that take operations from the queues.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use warpcheck_engine::Turn;

use super::queues::{Pick, Queues, Running, State};
use super::{Scheduler, worker_count};
use crate::{Runtime, process};

/// About twice what it costs to sleep and be woken.
const LONGEST_SPIN: Duration = Duration::from_micros(50);
/// A stalled launch is tried less and less often, but at least this often.
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

impl Runtime {
    pub(super) fn start_threads(&'static self) {
        for _ in 0..worker_count() {
            process::spawn("warpcheck-worker", move || self.work());
        }
        process::spawn("warpcheck-monitor", move || self.monitor());
    }

    fn work(&'static self) {
        let scheduler = &self.scheduler;
        loop {
            let mut queues = scheduler.queues.lock();
            let seen = scheduler.changes.load(Acquire);
            let Some(pick) = queues.pick() else {
                scheduler.rest(queues, seen);
                continue;
            };
            drop(queues);
            match pick {
                Pick::Start(work, job) => self.start_job(work, job),
                Pick::Continue(running) => self.take_turn(&running, seen),
            }
        }
    }

    fn take_turn(&'static self, running: &Arc<Running>, seen: u64) {
        let scheduler = &self.scheduler;
        let turn = match self.or_fail(running.work.moment, || running.launch.work()) {
            Some(Turn::Finished(outcome)) => return self.end_launch(running, outcome),
            Some(turn) => turn,
            None => return,
        };
        let mut queues = scheduler.queues.lock();
        let Some(State::Running(_, pace)) = queues.state(running.work.moment) else { return };
        match (turn, pace.stalled_since) {
            (Turn::Progressed, _) => {
                pace.progressed_turns += 1;
                pace.stalled_since = None;
                scheduler.wake_all_workers();
            }
            (Turn::Stalled, None) => {
                pace.stalled_since = Some(Instant::now());
                scheduler.wake_all_workers();
            }
            (_, Some(since)) => {
                let pause = (since.elapsed() / 16).min(LONGEST_PAUSE);
                if pause > LONGEST_SPIN && scheduler.changes.load(Acquire) == seen {
                    scheduler.for_workers.wait_for(&mut queues, pause);
                }
            }
            _ => scheduler.rest(queues, seen),
        }
    }
}

impl Scheduler {
    /// Takes the lock's contents as proof that it is held, so that no worker is just about to sleep.
    pub(super) fn wake_a_worker(&self, queues: &Queues) {
        self.changes.fetch_add(1, Release);
        if !queues.is_a_worker_spinning {
            self.for_workers.notify_one();
        }
    }

    pub(super) fn wake_all_workers(&self) {
        self.changes.fetch_add(1, Release);
        self.for_workers.notify_all();
    }

    /// Returns when something has changed since `seen`. One worker stays awake a little, for the next tiny launch.
    fn rest(&self, mut queues: MutexGuard<'_, Queues>, seen: u64) {
        if !queues.is_a_worker_spinning {
            queues.is_a_worker_spinning = true;
            self.spin(&mut queues, seen);
            queues.is_a_worker_spinning = false;
        }
        if self.changes.load(Acquire) == seen {
            self.for_workers.wait(&mut queues);
        }
    }

    pub(super) fn spin(&self, queues: &mut MutexGuard<'_, Queues>, seen: u64) {
        MutexGuard::unlocked(queues, || {
            let start = Instant::now();
            while self.changes.load(Acquire) == seen && start.elapsed() < LONGEST_SPIN {
                std::hint::spin_loop();
            }
        });
    }
}
