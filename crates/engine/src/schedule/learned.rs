//! What a processor has learnt of a kernel, for all of its blocks.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpcheck_alu::{Mask, Row};

use super::LaunchState;
use crate::Site;
use crate::ir::StackObject;
use crate::isa::Footprints;
use crate::memory::{Buffer, Layout};
use crate::sites::Entry;
use crate::values::{Causes, Credit, Patterns};

pub(crate) struct Learned {
    pub patterns: Patterns,
    /// By computation.
    pub credits: Vec<Credit>,
    /// By memory operation, with one more for the accesses of built-in functions.
    pub accesses: Vec<AccessHistory>,
    /// The accesses that hold a buffer.
    pub holders: Vec<u32>,
    pub layouts: FxHashMap<(u32, Mask), PatternLayout>,
    pub recent_layouts: Vec<PatternLayout>,
    pub causes: Causes,
    /// Local addresses carry an index in this list. Each start is an offset in the whole stack.
    pub stack_objects: Vec<StackObject>,
    /// By the function, its object and the start of its frame.
    pub stack_object_indices: FxHashMap<(u32, u32, u32), usize>,
    pub entries: FxHashMap<(Site, u32), Entry>,
    /// The computations that have made a NaN, or else an infinity.
    pub births: FxHashSet<(u32, bool)>,
    /// Room for the offsets of one scattered access.
    pub offsets: Vec<u32>,
    /// Room for one warp's matrices.
    pub rows: Vec<Row>,
    pub footprints: Footprints,
}

#[derive(Clone, Default)]
pub(crate) struct AccessHistory {
    pub buffer: Option<Arc<Buffer>>,
    pub layout: Option<PatternLayout>,
    pub credit: Credit,
}

/// How some lanes of a pattern lie, from the one with the least delta.
#[derive(Clone)]
pub(crate) struct PatternLayout {
    pub pattern: u32,
    pub least: i64,
    pub layout: Arc<Layout>,
}

impl Learned {
    pub fn new(launch: &LaunchState) -> Self {
        Self {
            patterns: Patterns::new(launch.config.threads()),
            credits: vec![Credit::default(); launch.kernel.computations as usize],
            accesses: vec![AccessHistory::default(); launch.kernel.accesses as usize + 1],
            holders: Vec::new(),
            layouts: FxHashMap::default(),
            recent_layouts: Vec::new(),
            causes: Causes::default(),
            stack_objects: Vec::new(),
            stack_object_indices: FxHashMap::default(),
            entries: FxHashMap::default(),
            births: FxHashSet::default(),
            offsets: Vec::new(),
            rows: Vec::new(),
            footprints: Footprints::default(),
        }
    }

    /// Lets go of the buffers, which the program may now free.
    pub fn end_launch(&mut self) {
        self.holders.drain(..).for_each(|access| self.accesses[access as usize].buffer = None);
        self.causes = Causes::default();
    }
}
