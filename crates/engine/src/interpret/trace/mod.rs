//! Most blocks of a kernel take the same path, and compute the same indices on the way. So one block's run is recorded,
//! and later blocks do only the part of it that can differ.
//!
//! A value is *fixed* if it comes from nothing but constants, thread indices and parameters that have not changed. The
//! trace leaves out arithmetic on fixed values, and branches on them. An access to shared memory at a fixed address is
//! placed once, and hidden from observers if it cannot race. Any other branch becomes a guard: a block that goes another
//! way there leaves the trace, with its state made just as if it had been interpreted so far.

mod builder;
mod conflicts;
mod entries;
mod meeting;
mod record;
mod run;

use entries::Trace;
use record::Recorder;
use rustc_hash::FxHashSet;

use super::block::Group;
use super::interpreter::{Interpreter, Next};

/// Recording a block costs as much as running several, so this many go first. It is odd, since the blocks at multiples
/// of a power of two lie at the edges of grids.
const FIRST_RECORDING: u64 = 13;
/// How far blocks that keep to the trace can outweigh later ones that leave it.
const MOST_CREDIT: i64 = 64;

/// A worker's trace of a kernel, and what decides when to record another.
pub(crate) struct Tracing {
    trace: Option<Box<Trace>>,
    recorder: Option<Box<Recorder>>,
    /// How many blocks have started, in all launches.
    blocks: u64,
    next_recording: u64,
    /// How many more blocks have passed every guard of the trace than have not.
    credit: i64,
    /// The offsets of the parameters that have differed between launches.
    changing_parameters: FxHashSet<u32>,
    /// This launch has the parameters that the trace takes as fixed.
    has_same_parameters: bool,
}

impl Tracing {
    pub fn new() -> Self {
        let (trace, recorder, blocks, credit, changing_parameters, has_same_parameters) = Default::default();
        Self {
            trace,
            recorder,
            blocks,
            next_recording: FIRST_RECORDING,
            credit,
            changing_parameters,
            has_same_parameters,
        }
    }

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    /// A recording that is unfinished when its block stops running is of no use.
    pub fn end_turn(&mut self) {
        self.recorder = None;
    }

    pub fn end_launch(&mut self) {
        self.has_same_parameters = false;
    }
}

impl Interpreter<'_> {
    /// Runs the trace for a block that has just entered its kernel, or starts to record one.
    #[inline(never)]
    pub fn start_block(&mut self, group: &mut Group) -> Next {
        if !self.may_trace() {
            return Next::Run;
        }
        if !std::mem::replace(&mut self.caches.tracing.has_same_parameters, true) {
            self.compare_parameters();
        }
        let tracing = &mut self.caches.tracing;
        tracing.blocks += 1;
        if tracing.blocks > tracing.next_recording && (tracing.trace.is_none() || tracing.credit < 0) {
            (tracing.next_recording, tracing.credit, tracing.trace) = (4 * tracing.blocks + 1, 0, None);
            tracing.recorder = Some(Recorder::new(self.kernel, &group.lanes));
        }
        let Some(trace) = tracing.trace.take() else { return Next::Run };
        let has_passed = self.run_trace(&trace, group);
        let tracing = &mut self.caches.tracing;
        (tracing.credit, tracing.trace) =
            (MOST_CREDIT.min(tracing.credit + if has_passed { 1 } else { -1 }), Some(trace));
        group.lanes = Default::default();
        Next::Switch
    }

    /// Not where a seed changes the order of warps, blocks act on each other, or any instruction may need a look.
    fn may_trace(&self) -> bool {
        let (launch, block) = (self.launch, &*self.block);
        block.random == 0
            && block.cluster.is_none()
            && block.proof.is_none()
            && !launch.is_careful()
            && !launch.abandons_blocks
    }

    fn compare_parameters(&mut self) {
        let (tracing, config) = (&mut self.caches.tracing, &self.launch.config);
        let known = tracing.changing_parameters.len();
        let assumed = tracing.trace.iter().flat_map(|trace| &trace.parameters);
        let changed = assumed.filter(|&(&(offset, size), &value)| config.load_parameter(offset, size) != value);
        tracing.changing_parameters.extend(changed.map(|(&(offset, _), _)| offset));
        if tracing.changing_parameters.len() > known {
            (tracing.trace, tracing.next_recording) = (None, 0);
        }
    }
}
