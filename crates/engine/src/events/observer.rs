//! What the engine tells those who watch a launch. An event covers all the lanes that execute one instruction.

use std::ops::Range;
use std::sync::Arc;

use warpcheck_alu::Mask;

use super::ending::{StopReason, Waiting};
use super::fault::{Fault, SourceKind};
use super::float_add::FloatAdd;
use super::gang::GangRun;
use super::runtime_call::{RuntimeAnswer, RuntimeCall};
use crate::ir::{AccessKind, Barrier, Completion, Scope, Site, Strength};
use crate::memory::{Allocation, Buffer, Footprint, LaneOffsets, Region, Run};

/// Watches one launch.
pub trait Observer: Send + Sync {
    /// An observer for one block after another. It is dropped before the launch is said to be finished.
    fn watch_blocks(self: Arc<Self>) -> Box<dyn BlockObserver>;

    /// The launch ended early, with its threads at these places.
    fn stopped(&self, _reason: StopReason, _threads: &[Waiting]) {}
}

/// Watches the blocks of a launch that one worker runs, one at a time.
#[allow(unused_variables, reason = "the names document the events")]
pub trait BlockObserver: Send {
    /// `block` counts along x, then y, then z.
    fn begin(&mut self, block: u64) {}

    /// Every thread of the block has exited.
    fn end(&mut self) {}

    /// A valid access to global or shared memory. A store is seen before it lands; a load or an atomic, after.
    /// A block that has run in a gang shows its accesses when they are replayed.
    fn access(&mut self, access: &Access<'_>);

    /// As `access`, for a part of what threads have started in bulk. Its lanes only number its pieces, and it is
    /// seen before it takes effect.
    fn bulk_access(&mut self, bulk: &Bulk<'_>, access: &Access<'_>) {
        self.access(access);
    }

    /// Whether weak reads of `target` by one instruction need not be shown for a while. `is_quiet` says that no thread
    /// of the block writes shared memory between the barriers around them.
    ///
    /// An observer that ignores such reads may also be spared weak accesses to shared memory that are known to have no
    /// byte which one thread writes and another uses between those barriers. Or it may see them late, though before any
    /// access that they could race with and any synchronisation, and then with no `new_byte`.
    fn ignores_plain_reads(&mut self, target: Target<'_>, is_quiet: bool) -> bool {
        false
    }

    /// Whether `clear_gang` may take the place of all other events of a gang's blocks.
    fn may_clear_gangs(&self) -> bool {
        false
    }

    /// Says whether the stores may land, after which `stored` follows. Otherwise the blocks are shown one by one, so an
    /// observer that can say no must be the only one that keeps anything of this.
    fn clear_gang(&mut self, run: &GangRun<'_>) -> bool {
        true
    }

    /// The latest store to global memory has landed.
    fn stored(&mut self) {}

    fn synchronise(&mut self, event: &Synchronisation<'_>) {}

    /// These lanes wait for the kernels that a programmatic dependent launch may overlap. Here those have ended.
    fn await_primaries(&mut self, lanes: &Mask) {}

    /// The block lets programmatic dependent launches start.
    fn trigger_dependents(&mut self) {}

    /// A thread has freed a block of the device heap.
    fn heap_freed(&mut self, site: Site, lane: usize, allocation: &Arc<Allocation>) {}

    fn fault(&mut self, fault: &Fault) {}

    /// Whether a result that PTX defines is undefined in the source. Asked for `Outside` and `Overflow` only.
    fn is_undefined(&mut self, site: Site, kind: SourceKind) -> bool {
        false
    }

    /// One observer of a kernel that calls the device runtime plays its part.
    fn answer(&mut self, call: &RuntimeCall<'_>) -> Option<RuntimeAnswer> {
        None
    }
}

/// The memory that one instruction touches in one object, for all the lanes that run it.
#[derive(Clone)]
pub struct Access<'a> {
    pub site: Site,
    pub kind: AccessKind,
    pub strength: Strength,
    pub target: Target<'a>,
    pub lanes: &'a Mask,
    /// Bytes for each lane: a power of two, to which every address is aligned.
    pub size: u32,
    /// From the first byte touched to just past the last, within the target.
    pub span: Range<u64>,
    pub offsets: LaneOffsets<'a>,
    /// For an atomic, the lanes that wrote: a failed compare-and-swap only reads.
    pub writers: &'a Mask,
    /// For a store, a byte of what a lane writes.
    pub new_byte: &'a dyn Fn(usize, u32) -> u8,
    /// Present for an atomic that adds floating-point numbers.
    pub float_add: Option<&'a FloatAdd<'a>>,
    pub(crate) memory: Region<'a>,
}

/// The threads that start a bulk copy or a warpgroup's product, and how they learn that it is over.
#[derive(Clone, Copy)]
pub struct Bulk<'a> {
    pub lanes: &'a Mask,
    pub completion: Completion,
}

/// The object of an access that other threads can reach too.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Global(&'a Arc<Buffer>),
    /// A number for [`crate::Kernel::shared_array`].
    Shared(u32),
}

/// Something that threads of a block do to order their accesses.
pub enum Synchronisation<'a> {
    /// Every live thread of the block has met at a barrier.
    Block,
    /// Within each warp, these lanes have met. `is_whole` says that they are all of its live lanes.
    Warp {
        lanes: &'a Mask,
        is_whole: bool,
    },
    /// So many events have been left out, which order nothing that the one beside them does not.
    Untold(u32),
    /// Within each warp, these lanes have shuffled or voted. It is told only in a kernel that has fences.
    Exchange(&'a Mask),
    Fence {
        lanes: &'a Mask,
        scope: Scope,
        acquires: bool,
        releases: bool,
    },
    Arrive {
        lanes: &'a Mask,
        barrier: Barrier,
    },
    /// An arrival that releases only what the lanes have fenced.
    ArriveRelaxed {
        lanes: &'a Mask,
        barrier: Barrier,
    },
    /// The barrier's current phase has had all its arrivals.
    Complete(Barrier),
    /// These lanes have seen the barrier's latest phase complete.
    Depart {
        lanes: &'a Mask,
        barrier: Barrier,
    },
    /// As [`Self::Depart`], but the lanes acquire nothing until their next fence.
    DepartRelaxed {
        lanes: &'a Mask,
        barrier: Barrier,
    },
    /// These lanes close a group of asynchronous copies.
    CommitCopies(&'a Mask),
    /// These lanes have waited for all but their `pending` latest groups of copies.
    AwaitCopies {
        lanes: &'a Mask,
        pending: u32,
    },
    CommitBulk {
        lanes: &'a Mask,
        completion: Completion,
    },
    AwaitBulk {
        lanes: &'a Mask,
        completion: Completion,
        pending: u32,
        /// The copies have read their sources, and may not have written yet.
        reads_only: bool,
    },
    /// Later bulk accesses see what ordinary ones have written.
    ProxyFence,
    /// The copies that these lanes have started finish before the barrier's current phase does.
    AttachCopies {
        lanes: &'a Mask,
        barrier: Barrier,
    },
}

impl<'a> Synchronisation<'a> {
    pub(crate) fn arrival(lanes: &'a Mask, barrier: Barrier, releases: bool) -> Self {
        if releases { Self::Arrive { lanes, barrier } } else { Self::ArriveRelaxed { lanes, barrier } }
    }
}

impl Access<'_> {
    /// Where a lane's access starts within the target.
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u64 {
        self.span.start + u64::from(self.offsets.offset(lane))
    }

    /// Visits runs that hold each lane once, in order, with offsets within the target.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(Run)) {
        self.offsets.for_each_run(self.lanes, |run| visit(Run { offset: self.span.start + run.offset, ..run }));
    }

    /// Visits ranges of the target that together are exactly the bytes touched. They may overlap.
    #[inline(always)]
    pub fn for_each_range(&self, visit: impl FnMut(Range<u64>)) {
        let Self { ref span, offsets, lanes, size, .. } = *self;
        let highest = (span.end - span.start - u64::from(size)) as u32;
        Footprint { start: span.start, highest, offsets, lanes, size }.for_each_range(visit);
    }

    /// The aligned value of 1, 2, 4 or 8 bytes that is in the target now.
    pub fn value_at(&self, offset: u64, size: u32) -> u64 {
        self.memory.load(offset as usize, size as usize)
    }

    /// A byte of the target as it is now.
    pub fn byte_at(&self, offset: u64) -> u8 {
        self.value_at(offset, 1) as u8
    }
}
