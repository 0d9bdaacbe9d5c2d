//! All the state of one resident block, so that it can be paused and resumed.

use std::sync::Arc;

use parking_lot::Mutex;
use warpcheck_alu::Mask;

use super::cluster::Cluster;
use super::groups::{Activation, Frame, Group, GroupState, Groups};
use super::hang_proof::HangProof;
use crate::events::{BlockObserver, Synchronisation, Target};
use crate::interpret::access::watchers_of;
use crate::interpret::gang::GangState;
use crate::interpret::launch::LaunchState;
use crate::interpret::overflow::ExactIndices;
use crate::interpret::sync::Barriers;
use crate::interpret::warp::Exchange;
use crate::ir::{Kernel, SharedArray, Site};
use crate::memory::local::LocalMemory;
use crate::memory::shared::SharedMemory;
use crate::memory::window;
use crate::random::mix;
use crate::values::{MemoryNoise, Registers};

/// A block that has started and not finished.
pub(crate) struct Block {
    pub index: u64,
    pub coordinates: [u32; 3],
    pub rank: u32,
    /// Present if the kernel has cluster barriers, or its blocks share their memory.
    pub cluster: Option<Arc<Mutex<Cluster>>>,
    /// It has ended a phase of a barrier that others in its cluster may wait at.
    pub has_signalled: bool,
    /// See [`LaunchState::abandons_blocks`].
    pub is_abandoned: bool,
    /// The lanes that have not exited.
    pub live: Mask,
    pub groups: Groups,
    pub registers: Registers,
    pub shared: Vec<SharedMemory>,
    pub local: LocalMemory,
    pub noise: MemoryNoise,
    pub exact_indices: ExactIndices,
    /// The calls that the running lanes are in, outermost first.
    pub calls: Vec<Activation>,
    pub barriers: Barriers,
    pub exchange: Exchange,
    pub observers: Vec<Box<dyn BlockObserver>>,
    pub polling: Polling,
    pub clock_reads: u64,
    pub preemptions: u32,
    /// State for the choices that a seed makes; 0 without one.
    pub random: u64,
    pub proof: Option<HangProof>,
    /// Present if its lanes are those of several blocks.
    pub gang: Option<Box<GangState>>,
}

/// Signs that the running lanes are waiting for memory to change.
#[derive(Default)]
pub(crate) struct Polling {
    /// A digest of what was polled since the last latch; 0 if nothing was.
    pub digest: u64,
    pub previous_digest: u64,
    pub latest: Option<Poll>,
    /// Something was polled since the block was last preempted.
    pub is_recent: bool,
    /// An atomic changed memory since the paused lanes last woke.
    pub has_changed_memory: bool,
    /// The paused lanes have had a round since the block was resumed.
    pub has_woken: bool,
}

/// A read of something that threads may be waiting for.
#[derive(Clone, Copy)]
pub(crate) struct Poll {
    pub site: Site,
    pub address: u64,
}

impl Polling {
    pub fn note(&mut self, poll: Poll, value: u64, lanes: &Mask) {
        let seen = [poll.site.0.into(), poll.address, value, lanes.count().into()];
        self.digest = seen.into_iter().fold(self.digest, mix) | 1;
        (self.latest, self.is_recent) = (Some(poll), true);
    }
}

impl Block {
    pub fn new(launch: &LaunchState) -> Option<Box<Self>> {
        let warps = launch.config.threads().div_ceil(32);
        Some(Box::new(Self {
            index: 0,
            coordinates: [0; 3],
            rank: 0,
            cluster: None,
            has_signalled: false,
            is_abandoned: false,
            live: Mask::EMPTY,
            groups: Groups::default(),
            registers: Registers::new(warps, &launch.kernel.constants),
            shared: launch.new_shared(if launch.kernel.shares_memory { 0 } else { 1 })?,
            local: LocalMemory::new(warps, launch.kernel.prints),
            noise: MemoryNoise::default(),
            exact_indices: ExactIndices::default(),
            calls: Vec::new(),
            barriers: Barriers::default(),
            exchange: Exchange::default(),
            observers: Vec::new(),
            polling: Polling::default(),
            clock_reads: 0,
            preemptions: 0,
            random: 0,
            proof: None,
            gang: None,
        }))
    }

    /// Gives it observers, unless it has them.
    pub fn watch(&mut self, launch: &LaunchState) {
        if self.observers.is_empty() {
            self.observers.extend(launch.observers.iter().map(|observer| observer.clone().watch_blocks()));
        }
    }

    /// Whether every observer can do without the shared accesses that cannot race.
    pub fn may_hide_shared(&mut self, kernel: &Kernel) -> bool {
        (0..kernel.shared_arrays.len() as u32)
            .all(|array| watchers_of(&mut self.observers, Target::Shared(array), true) == 0)
    }

    /// Makes it the block with that index, as far as its accesses to global memory need.
    pub fn begin(&mut self, launch: &LaunchState, index: u64) {
        let config = &launch.config;
        (self.index, self.coordinates, self.live) = (index, config.block_index(index), Mask::first(config.threads()));
        self.registers.frame = launch.kernel.constants.len().next_multiple_of(Registers::FRAME_ALIGNMENT as usize);
        self.registers.needed.clear();
        self.noise.reset();
        self.watch(launch);
        self.observers.iter_mut().for_each(|observer| observer.begin(index));
    }

    /// Makes it ready to run the block with that index.
    pub fn reset(&mut self, launch: &LaunchState, index: u64) {
        self.begin(launch, index);
        (self.polling, self.preemptions) = (Polling::default(), 0);
        self.random = if launch.config.seed == 0 { 0 } else { mix(launch.config.seed, index) | 1 };
        launch.reset_shared(&mut self.shared);
        self.barriers.reset();
        self.exact_indices.clear();
        self.groups.park(Group {
            frame: Frame { first_register: self.registers.frame as u32, ..Frame::default() },
            callers: Vec::new(),
            lanes: self.live,
            state: GroupState::Ready,
        });
        self.stagger_warps();
    }

    #[inline]
    pub fn announce(&mut self, event: &Synchronisation<'_>) {
        self.observers.iter_mut().for_each(|observer| observer.synchronise(event));
    }

    /// Records that memory which other threads can see has a new value.
    #[inline]
    pub fn note_change(&mut self) {
        self.polling.has_changed_memory = true;
        if let Some(proof) = &mut self.proof {
            proof.has_changed_memory = true;
        }
    }

    pub fn note_signal(&mut self) {
        self.has_signalled = self.cluster.is_some();
        self.note_change();
    }

    /// With a seed, lets a random part of the ready warps run ahead of the rest.
    pub fn stagger_warps(&mut self) {
        if self.random != 0 {
            self.random = mix(self.random, 0) | 1;
            let late: Mask = self.live.filter(|lane| self.random >> (1 + lane / 32) & 1 != 0);
            self.groups.change_state(&late, |state| matches!(state, GroupState::Ready), GroupState::Deferred);
        }
    }
}

impl LaunchState {
    /// The shared arrays of so many blocks.
    pub fn new_shared(&self, blocks: u32) -> Option<Vec<SharedMemory>> {
        let new = |(number, array): (usize, &SharedArray)| {
            let base = window::SHARED + window::shared_array_start(number) + u64::from(array.skew);
            SharedMemory::new(base, array.len.unwrap_or(self.config.dynamic_shared.into()) as usize)
        };
        (0..blocks).flat_map(|_| &self.kernel.shared_arrays).enumerate().map(new).collect()
    }

    #[inline]
    pub fn reset_shared(&self, shared: &mut [SharedMemory]) {
        let arrays = self.kernel.shared_arrays.iter().cycle();
        shared.iter_mut().zip(arrays).for_each(|(memory, array)| memory.reset(array.is_reserved));
    }
}
