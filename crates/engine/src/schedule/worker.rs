//! A worker: a set of resident blocks that one host thread at a time runs, with what has been learnt of their kernel.
//!
//! Blocks run one after another to their end. Only when they wait for something are more started beside them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use super::dispatch::{Progress, dispatched_at};
use super::gangs::Gangs;
use super::launch::Turn;
use crate::events::{Outcome, StopReason};
use crate::interpret::{Block, Cluster, HangProof, Interpreter, KernelCaches, LaunchState, Pause};
use crate::ir::Tally;
use crate::memory::shared::SharedMemory;

/// Counted in instructions and not in time, so that a run on one thread repeats exactly.
const TURN: i64 = 60_000;
/// Starting or resuming a block costs about as much as this many instructions.
const START: i64 = 20;
const PATIENCE: i64 = 4_000;
/// Blocks that keep letting each other go on may still be waiting for another cluster, so this bounds their turns.
const PATIENCE_WITH_CLUSTER: i64 = 1_000_000;
const PROBE: i64 = 20_000;
/// How many idle workers a kernel keeps.
const MOST_KEPT: usize = 64;

/// Resident blocks and their caches, which one host thread at a time takes up.
pub(crate) struct Worker(Box<WorkerState>);

struct WorkerState {
    /// The block shape, the dynamic shared size and the cluster size that everything here was made for.
    shape: ([u32; 3], u32, u32),
    caches: KernelCaches,
    gangs: Gangs,
    /// The host thread that took it up last, whose core may still have it cached.
    thread: ThreadId,
    resident: VecDeque<Box<Block>>,
    spare: VecDeque<Box<Block>>,
    /// The shared memory of the latest cluster to finish.
    spare_shared: Option<Vec<SharedMemory>>,
    claimed: Range<u64>,
    /// Not yet told to the dispatcher.
    finished: u64,
    /// How many blocks in a row have paused to wait.
    waiting: usize,
    /// The fuel that they have spent on it.
    waited: i64,
}

impl Worker {
    pub(super) fn for_launch(launch: &LaunchState) -> Self {
        let shape = (launch.config.block, launch.config.dynamic_shared, launch.config.cluster_size());
        let thread = thread::current().id();
        let mut idle = launch.kernel.idle_workers.lock();
        let fitting = (0..).zip(&*idle).filter_map(|(index, kept)| Some((index, kept.downcast_ref::<WorkerState>()?)));
        let best = fitting.filter(|(_, it)| it.shape == shape).max_by_key(|(_, it)| it.thread == thread).map(|it| it.0);
        let kept = best.and_then(|index| idle.remove(index).downcast().ok()).map(Self);
        drop(idle);
        let mut worker = kept.unwrap_or_else(|| {
            let (resident, spare, caches) = (VecDeque::new(), VecDeque::new(), KernelCaches::new(launch));
            Self(Box::new(WorkerState {
                shape,
                caches,
                gangs: Gangs::default(),
                thread,
                resident,
                spare,
                spare_shared: None,
                claimed: 0..0,
                finished: 0,
                waiting: 0,
                waited: 0,
            }))
        });
        worker.0.thread = thread;
        worker.0.caches.tally = launch.is_counted.then(|| Tally::blank(&launch.kernel));
        worker
    }

    pub(super) fn retire(mut self, launch: &LaunchState) {
        self.0.caches.tally.take().inspect(|tally| launch.kernel.tally.lock().add(tally, 1));
        if self.has_blocks() || self.0.caches.patterns.is_full() {
            return;
        }
        self.0.claimed = 0..0;
        self.0.spare.truncate(1);
        self.0.spare.iter_mut().for_each(|block| block.observers.clear());
        self.0.caches.end_launch();
        self.0.gangs.end_launch();
        let mut idle = launch.kernel.idle_workers.lock();
        if idle.len() == MOST_KEPT {
            idle.remove(0);
        }
        idle.push(self.0);
    }

    pub(super) fn has_blocks(&self) -> bool {
        !self.0.resident.is_empty() || !self.0.claimed.is_empty()
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = (&Block, &KernelCaches)> {
        self.0.resident.iter().map(|block| (&**block, &self.0.caches))
    }

    pub(super) fn take_turn(&mut self, launch: &LaunchState, progress: &Progress) -> Turn {
        let this = &mut *self.0;
        let (mut fuel, mut has_progressed) = (TURN, false);
        while fuel > 0 && progress.ending.get().is_none() {
            if let Some(spent) = this.run_gang(launch, progress) {
                (fuel, has_progressed) = (fuel - spent, true);
                continue;
            }
            if this.waiting >= this.resident.len() {
                this.waiting = 0;
                // What the blocks wait for is most likely running on another worker, and nearly done.
                let patience = if launch.config.workers > 1 && !this.resident.is_empty() { PATIENCE } else { 0 };
                if this.waited >= patience {
                    this.waited = 0;
                    // Growing by a share keeps the rounds few when thousands must be resident.
                    has_progressed |= (0..=this.resident.len() / 4 / this.shape.2 as usize)
                        .take_while(|_| this.start_cluster(launch, progress))
                        .count()
                        > 0;
                }
            }
            let Some(mut block) = this.resident.pop_front() else { break };
            let (pause, spent) = this.run(launch, &mut block, TURN);
            fuel -= spent;
            let has_signalled = std::mem::take(&mut block.has_signalled) && this.waited < PATIENCE_WITH_CLUSTER;
            has_progressed |= pause != Pause::Spinning || has_signalled;
            match pause {
                Pause::Finished | Pause::Ended(_) => this.finish(launch, progress, block, pause),
                Pause::Busy => this.resident.push_front(block),
                Pause::Spinning | Pause::Yielded => {
                    this.waiting = if has_signalled { 0 } else { this.waiting + 1 };
                    this.waited += spent;
                    this.resident.push_back(block);
                }
            }
        }
        progress.dispatch.lock().finished += std::mem::take(&mut this.finished);
        if has_progressed { Turn::Progressed } else { Turn::Stalled }
    }

    /// Runs each block with a proof of a hang, until one is seen not to be stuck.
    pub(super) fn is_stuck(&mut self, launch: &LaunchState, progress: &Progress) -> bool {
        let this = &mut *self.0;
        if !this.claimed.is_empty() || progress.dispatch.lock().available() > 0 {
            return false;
        }
        (0..this.resident.len()).all(|index| {
            let Some(mut block) = this.resident.remove(index) else { return false };
            block.proof = Some(HangProof::new(launch.config.threads()));
            let (mut fuel, mut pause) = (PROBE, Pause::Spinning);
            while fuel > 0 && !pause.is_final() && block.proof.as_ref().is_some_and(HangProof::is_undecided) {
                let spent;
                block.polling.has_woken = false;
                (pause, spent) = this.run(launch, &mut block, fuel);
                fuel -= spent;
                block.proof.iter_mut().for_each(|proof| proof.end_round(pause == Pause::Spinning));
            }
            let is_stuck = block.proof.take().is_some_and(|proof| proof.is_stuck());
            if pause.is_final() {
                this.finish(launch, progress, block, pause);
                progress.dispatch.lock().finished += std::mem::take(&mut this.finished);
                return false;
            }
            this.resident.insert(index, block);
            is_stuck
        })
    }
}

impl WorkerState {
    /// Returns why the block paused and how much fuel it took.
    fn run(&mut self, launch: &LaunchState, block: &mut Block, fuel: i64) -> (Pause, i64) {
        let cluster = block.cluster.clone();
        cluster.iter().for_each(|cluster| cluster.lock().trade_shared(&launch.kernel, block));
        let mut interpreter = Interpreter { launch, kernel: &launch.kernel, block, caches: &mut self.caches, fuel };
        let (pause, spent) = (interpreter.run(), fuel - interpreter.fuel + START);
        if let Some(mut cluster) = cluster.as_ref().map(|cluster| cluster.lock()) {
            cluster.settle(block);
            cluster.trade_shared(&launch.kernel, block);
        }
        (pause, spent)
    }

    fn finish(&mut self, launch: &LaunchState, progress: &Progress, mut block: Box<Block>, pause: Pause) {
        if let Pause::Ended(outcome) = pause {
            progress.ending.get_or_init(|| outcome);
        } else if block.is_abandoned && (launch.kernel.may_poll || launch.config.is_cooperative || self.shape.2 > 1) {
            // Other blocks may wait for it.
            progress.ending.get_or_init(|| Outcome::Stopped(StopReason::Interrupted));
        } else {
            (self.finished, self.waiting, self.waited) = (self.finished + 1, 0, 0);
            launch.probe.iter().for_each(|probe| probe.lock().block_ended(block.index));
            block.observers.iter_mut().for_each(|observer| observer.end());
            if let Some(cluster) = block.cluster.take().and_then(Arc::into_inner) {
                self.spare_shared = Some(cluster.into_inner().shared);
            }
            if block.is_abandoned {
                progress.dispatch.lock().abandoned += 1;
            } else {
                self.spare.push_back(block);
            }
        }
    }

    /// Returns the fuel that a gang has taken, if the next blocks have run as one.
    fn run_gang(&mut self, launch: &LaunchState, progress: &Progress) -> Option<i64> {
        let members = self.gangs.wanted(launch).filter(|_| self.resident.is_empty())?;
        self.claim(progress, Some(members));
        let mut block = self.spare.pop_back().or_else(|| Block::new(launch))?;
        let first = self.claimed.start;
        let spent = self.gangs.take_turn((launch, progress), &mut self.claimed, (&mut block, &mut self.caches), TURN);
        self.finished += self.claimed.start - first;
        self.spare.push_back(block);
        spent
    }

    fn claim(&mut self, progress: &Progress, gang: Option<u64>) {
        if self.claimed.is_empty() {
            let mut dispatch = progress.dispatch.lock();
            dispatch.finished += std::mem::take(&mut self.finished);
            self.claimed = dispatch.claim(&self.claimed, !self.resident.is_empty(), gang);
        }
    }

    /// In a launch without clusters, each block is one.
    fn start_cluster(&mut self, launch: &LaunchState, progress: &Progress) -> bool {
        self.claim(progress, None);
        let Some(position) = self.claimed.next() else { return false };
        self.gangs.note_single_block();
        let is_started = self.start_blocks(launch, progress, position).is_some();
        if !is_started {
            progress.ending.get_or_init(|| Outcome::Unsupported);
        }
        is_started
    }

    /// `None` if the host has no memory left.
    fn start_blocks(&mut self, launch: &LaunchState, progress: &Progress, position: u64) -> Option<()> {
        let (kernel, config, size) = (&launch.kernel, &launch.config, self.shape.2);
        let mut cluster = None;
        if kernel.shares_memory || kernel.has_cluster_barriers {
            let sharers = if kernel.shares_memory { size } else { 0 };
            let mut shared = self.spare_shared.take().or_else(|| launch.new_shared(sharers))?;
            launch.reset_shared(&mut shared);
            cluster = Some(Cluster::new(config, shared));
        }
        let index = progress.cluster_at(dispatched_at(position, config.blocks() / u64::from(size), config.seed));
        for position in 0..size {
            let rank = dispatched_at(position.into(), size.into(), config.seed) as u32;
            let mut block = self.spare.pop_back().or_else(|| Block::new(launch))?;
            (block.rank, block.cluster) = (rank, cluster.clone());
            block.reset(launch, if size == 1 { index } else { config.block_in_cluster(index, rank) });
            self.resident.push_back(block);
        }
        Some(())
    }
}
