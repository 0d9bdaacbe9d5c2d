//! One launch, which any number of worker threads advance in turns.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

use super::SpinLock;
use super::dispatch::{Dispatch, Progress};
use super::thread_places::thread_places;
use super::worker::Worker;
use crate::config::LaunchConfig;
use crate::device::DeviceState;
use crate::events::{Observer, Outcome, Probe, StopReason, Waiting};
use crate::interpret::{LaunchState, has_huge_buffer};
use crate::ir::Kernel;
use crate::memory::{MemoryKind, Origin, Storage};

/// Work that makes up for waking one more worker, and for its cold caches.
const SHARE_WORTH_WAKING_FOR: Duration = Duration::from_micros(100);

/// What came of one call of [`Launch::work`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Progressed,
    /// Every thread that this worker ran is spinning.
    Stalled,
    /// Other workers hold all that is left, or the launch is over.
    Idle,
    /// Given once, to one worker, when no other is inside the launch any more.
    Finished(Outcome),
}

/// One run of a kernel over a grid.
pub struct Launch {
    state: LaunchState,
    progress: Progress,
    pool: SpinLock<Pool>,
    /// Host threads share it for a turn; whoever needs every worker takes it alone.
    gate: RwLock<()>,
}

#[derive(Default)]
struct Pool {
    idle: VecDeque<Worker>,
    busy: usize,
    is_over: bool,
    /// By all workers together.
    spent: Duration,
}

impl Launch {
    pub fn new(
        device: Arc<DeviceState>,
        kernel: Arc<Kernel>,
        config: LaunchConfig,
        observers: Vec<Arc<dyn Observer>>,
    ) -> Self {
        let resident = kernel.blocks_per_multiprocessor(config.threads() as u32, config.dynamic_shared).max(1)
            * kernel.limits.multiprocessors;
        let workspace = || device.memory.allocate(8, MemoryKind::Variable, Origin::named("grid barrier")).ok();
        let woken = workers_worth_waking(&kernel, &config);
        let dispatch = SpinLock::new(Dispatch::new(&config, resident.into(), kernel.may_poll, woken));
        let state = LaunchState {
            parameters: Storage::holding(&config.parameters),
            workspace: config
                .is_cooperative
                .then(workspace)
                .flatten()
                .inspect(|buffer| buffer.write(0, &8u64.to_le_bytes())),
            probe: None,
            follows_indices: !observers.is_empty() && has_huge_buffer(&device.memory, &config),
            is_counted: false,
            abandons_blocks: false,
            is_gang: false,
            device,
            kernel,
            config,
            observers,
        };
        Self {
            state,
            progress: Progress { dispatch, ending: OnceLock::new(), swapped: Default::default() },
            pool: SpinLock::default(),
            gate: RwLock::new(()),
        }
    }

    /// Runs these distinct clusters before the others. They count along x, then y, then z; without clusters, each block
    /// is one. Blocks that wait for earlier ones may then hang.
    pub fn start_with(&mut self, clusters: &[u64]) {
        self.progress.put_first(clusters);
    }

    /// When it ends, what it has run is added to its kernel's tally.
    pub fn count_instructions(&mut self) {
        self.state.is_counted = true;
    }

    /// Ends a block where an undefined or excused value steers it, since a GPU may never go that way. The launch then
    /// counts as interrupted.
    pub fn abandon_misled_blocks(&mut self) {
        self.state.abandons_blocks = true;
    }

    pub fn probe_with(&mut self, probe: Arc<Mutex<dyn Probe>>) {
        self.state.probe = Some(probe);
    }

    /// At least one, judging by the kernel's latest launch. If one turn does not finish it, all may as well be woken.
    pub fn workers_worth_waking(&self) -> usize {
        workers_worth_waking(&self.state.kernel, &self.state.config)
    }

    /// Runs blocks for a few milliseconds at most.
    pub fn work(&self) -> Turn {
        let _turn = self.gate.read();
        let mut worker = self.check_out();
        let started = worker.as_ref().filter(|_| self.state.config.workers > 1).map(|_| Instant::now());
        let turn = worker.as_mut().map_or(Turn::Idle, |worker| worker.take_turn(&self.state, &self.progress));
        let spent = started.map(|started| started.elapsed()).unwrap_or_default();
        let was_busy = worker.is_some();
        // Each thread puts its own worker away, so that the last need not do it for all.
        if let Some(done) = worker.take_if(|it| !it.has_blocks() && self.progress.dispatch.lock().is_all_claimed()) {
            done.retire(&self.state);
        }
        let mut pool = self.pool.lock();
        pool.busy -= usize::from(was_busy);
        pool.idle.extend(worker);
        pool.spent += spent;
        let outcome = self.progress.ending.get().copied().or_else(|| self.progress.dispatch.lock().outcome());
        match outcome {
            Some(outcome) if pool.busy == 0 && !pool.is_over => {
                self.wind_up(&mut pool);
                Turn::Finished(outcome)
            }
            None if !pool.idle.iter().any(Worker::has_blocks) && !self.has_more() => Turn::Idle,
            _ => turn,
        }
    }

    /// Works alone for at most this many turns.
    pub fn finish_within(&self, turns: usize) -> Option<Outcome> {
        (0..turns).find_map(|_| if let Turn::Finished(outcome) = self.work() { Some(outcome) } else { None })
    }

    /// Blocks finished, and blocks in all.
    pub fn progress(&self) -> (u64, u64) {
        let dispatch = self.progress.dispatch.lock();
        (dispatch.finished.saturating_sub(dispatch.abandoned), dispatch.blocks)
    }

    /// Whether every resident thread will wait for as long as nobody else changes memory.
    ///
    /// This holds the workers off and runs the threads a little, so ask at most a few times a second, and not from
    /// inside `work`. A launch that loops for ever without polling may never stall, so ask about any long one.
    pub fn is_stuck(&self) -> bool {
        let _alone = self.gate.write();
        let mut pool = self.pool.lock();
        let is_open = !pool.is_over && self.progress.ending.get().is_none();
        let mut occupied = pool.idle.iter_mut().filter(|worker| worker.has_blocks()).peekable();
        is_open && occupied.peek().is_some() && occupied.all(|worker| worker.is_stuck(&self.state, &self.progress))
    }

    /// Holds the workers off while `look` sees where the threads are. Do not ask from inside `work`.
    pub fn with_thread_places<T>(&self, look: impl FnOnce(&Kernel, &LaunchConfig, &[Waiting]) -> T) -> T {
        let _alone = self.gate.write();
        let threads = thread_places(&self.state, &self.progress, self.pool.lock().idle.iter());
        look(&self.state.kernel, &self.state.config, &threads)
    }

    /// Tells the observers where the threads are before it returns. The next `work` then finishes the launch.
    pub fn stop(&self, reason: StopReason) {
        let _alone = self.gate.write();
        let pool = self.pool.lock();
        if !pool.is_over && self.progress.ending.set(Outcome::Stopped(reason)).is_ok() {
            let threads = thread_places(&self.state, &self.progress, pool.idle.iter());
            self.state.observers.iter().for_each(|observer| observer.stopped(reason, &threads));
        }
    }

    fn has_more(&self) -> bool {
        self.progress.dispatch.lock().available() > 0
    }

    fn check_out(&self) -> Option<Worker> {
        let mut pool = self.pool.lock();
        if pool.is_over || self.progress.ending.get().is_some() {
            return None;
        }
        let has_more = self.has_more();
        let index = pool.idle.iter().position(|worker| has_more || worker.has_blocks());
        let idle = index.and_then(|index| pool.idle.remove(index));
        (idle.is_some() || has_more).then(|| {
            pool.busy += 1;
            drop(pool);
            idle.unwrap_or_else(|| Worker::for_launch(&self.state))
        })
    }

    fn wind_up(&self, pool: &mut Pool) {
        pool.is_over = true;
        self.state
            .kernel
            .thread_cost
            .store((pool.spent.as_nanos() * 1000 / threads_of(&self.state.config).max(1)) as u64, Relaxed);
        pool.idle.drain(..).for_each(|worker| worker.retire(&self.state));
        if let Some(workspace) = &self.state.workspace {
            self.state.device.memory.free(workspace.allocation.base, None);
        }
    }
}

fn workers_worth_waking(kernel: &Kernel, config: &LaunchConfig) -> usize {
    let shares = match kernel.thread_cost.load(Relaxed) {
        0 => u128::MAX,
        cost => u128::from(cost).saturating_mul(threads_of(config)) / 1000 / SHARE_WORTH_WAKING_FOR.as_nanos(),
    };
    shares.min(config.blocks().into()).min(config.workers as u128).max(1) as usize
}

fn threads_of(config: &LaunchConfig) -> u128 {
    u128::from(config.blocks()) * config.threads() as u128
}
