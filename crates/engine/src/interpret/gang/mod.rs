//! Small blocks run side by side in a *gang*, so that each instruction is dispatched once for all of them.
//!
//! A gang's run is tentative: it shows observers nothing, and changes nothing but its own registers, shared and local
//! memory. What it does to global memory goes into a journal, which then lands as a whole if the observers clear it, and
//! is else replayed for one member after another. At anything unusual the gang is dropped, and its blocks run by
//! themselves as if it had never been.

mod access;
mod conflicts;
mod journal;
mod landing;
mod lanes;
mod replay;
mod shared;
mod shares;
mod step;
mod sync;

use warpcheck_alu::Row;

use journal::Journal;
pub(crate) use lanes::MEMBERS;
use lanes::{MOST_THREADS, ThreadPatterns};
use shared::GangShared;
use sync::Words;

use super::block::Block;
use super::caches::KernelCaches;
use super::interpreter::{Interpreter, Pause};
use super::launch::LaunchState;
use crate::config::LaunchConfig;
use crate::memory::Storage;

/// A gang has these for each member, and should stay in the cache.
const MOST_SHARED_BYTES: u32 = 16 << 10;
const MOST_LOCAL_BYTES: u32 = 4 << 10;

/// Up to [`MEMBERS`] blocks, as the lanes of one.
pub(crate) struct Gang {
    block: Box<Block>,
    caches: KernelCaches,
    /// The launch as that block sees it.
    launch: Option<LaunchState>,
    /// The indices of the blocks.
    members: Vec<u64>,
}

/// What the block that stands for a gang has beside its registers.
#[derive(Default)]
pub(crate) struct GangState {
    /// The real shapes of a block and of the grid.
    sides: [u32; 3],
    /// Of each member in the grid. A gang that is not full repeats its last member, so that its masks recur.
    coordinates: [[u32; 3]; MEMBERS],
    shared: GangShared,
    journal: Journal,
    /// Room for the shared addresses of one access.
    low_halves: Vec<Row>,
    patterns: ThreadPatterns,
    /// At the latest barrier with a predicate: the threads in which that held, and all that were there.
    tallies: [Words; 2],
}

impl Gang {
    /// Not where the order of blocks or warps is chosen or matters, or where an instruction may need a look or a count.
    pub fn suits(launch: &LaunchState) -> bool {
        let LaunchState { kernel, config, .. } = launch;
        config.threads() <= MOST_THREADS
            && kernel.static_shared.saturating_add(config.dynamic_shared) <= MOST_SHARED_BYTES
            && kernel.local_bytes <= MOST_LOCAL_BYTES
            && !(kernel.has_fences || kernel.has_partial_barriers || kernel.may_poll || kernel.shares_memory)
            && !(config.seed != 0 || config.cluster_size() > 1)
            && !(launch.is_careful() || launch.is_counted || launch.abandons_blocks)
    }

    pub fn new(launch: &LaunchState) -> Option<Box<Self>> {
        let launch = launch.for_gang();
        let (mut block, caches) = (Block::new(&launch)?, KernelCaches::new(&launch));
        block.gang = Some(Box::default());
        Some(Box::new(Self { block, caches, launch: None, members: Vec::new() }))
    }

    pub fn start(&mut self, launch: &LaunchState, members: impl Iterator<Item = u64>) {
        self.members.clear();
        self.members.extend(members);
        self.block.groups = Default::default();
        self.block.is_abandoned = false;
        let is_first = self.launch.is_none();
        self.block.reset(self.launch.get_or_insert_with(|| launch.for_gang()), 0);
        let Some(state) = &mut self.block.gang else { return };
        if is_first {
            state.sides = launch.config.block;
            state.journal.begin_launch(launch);
        }
        let member = |member: usize| self.members[member.min(self.members.len() - 1)];
        state.coordinates = std::array::from_fn(|index| launch.config.block_index(member(index)));
        state.shared.reset(self.block.shared.len());
        state.journal.clear();
    }

    /// The observers of `real` say what the journal must hold. Returns why it paused, or nothing if it must be dropped.
    pub fn run(&mut self, real: &mut Block, fuel: &mut i64) -> Option<Pause> {
        let (launch, block) = (self.launch.as_ref()?, &mut *self.block);
        std::mem::swap(&mut block.gang.as_mut()?.journal.observers, &mut real.observers);
        // Its lanes never wait, so they need not give way to each other.
        block.preemptions = 0;
        let mut interpreter =
            Interpreter { launch, kernel: &launch.kernel, block, caches: &mut self.caches, fuel: *fuel };
        let pause = interpreter.run();
        *fuel = interpreter.fuel;
        std::mem::swap(&mut block.gang.as_mut()?.journal.observers, &mut real.observers);
        Some(pause).filter(|pause| matches!(pause, Pause::Finished | Pause::Busy) && !block.is_abandoned)
    }

    /// Makes the members of a finished gang happen in the interpreter's block. Returns how many of them it could.
    pub fn commit(&self, interpreter: &mut Interpreter<'_>) -> usize {
        let Some(state) = &self.block.gang else { return 0 };
        if interpreter.land(&state.journal, &self.members) {
            return self.members.len();
        }
        let members = self.members.iter().enumerate();
        members.take_while(|&(member, &index)| interpreter.replay(&state.journal, member, index)).count()
    }

    /// Lets go of the buffers, and says whether the gang is worth keeping for the next launch.
    pub fn end_launch(&mut self) -> bool {
        self.launch = None;
        self.caches.end_launch();
        self.block.gang.iter_mut().for_each(|state| state.journal.clear());
        !self.caches.patterns.is_full()
    }
}

impl LaunchState {
    fn for_gang(&self) -> Self {
        let block = [(self.config.threads() * MEMBERS) as u32, 1, 1];
        Self {
            device: self.device.clone(),
            kernel: self.kernel.clone(),
            config: LaunchConfig { block, ..self.config.clone() },
            observers: Vec::new(),
            probe: None,
            follows_indices: false,
            is_counted: false,
            abandons_blocks: true,
            is_gang: true,
            parameters: Storage::holding(&self.config.parameters),
            workspace: None,
        }
    }
}
