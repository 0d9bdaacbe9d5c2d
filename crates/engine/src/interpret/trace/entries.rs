//! What a trace is made of.

use rustc_hash::FxHashMap;
use warpcheck_alu::Mask;

use super::meeting::{Arrival, Place};
use crate::interpret::access::PlacedAccess;
use crate::interpret::block::Group;
use crate::interpret::interpreter::Step;
use crate::ir::{Instruction, Site, Slot, WarpOp};
use crate::values::SavedValue;

/// One block's run through its kernel's own code, up to its end or to something that cannot be recorded.
#[derive(Default)]
pub(super) struct Trace {
    pub entries: Vec<Entry>,
    pub masks: Vec<Mask>,
    /// Each instruction that the block ran, left out or not, with its number of threads.
    pub instructions: Vec<(u32, u32)>,
    /// The values that it takes as fixed, by their offsets and sizes.
    pub parameters: FxHashMap<(u32, u32), u64>,
    /// Absent if the trace runs to the block's end.
    pub end: Option<Box<Exit>>,
}

impl Trace {
    /// The way out for a block that has run so many entries, and stopped at a guard or at the end.
    pub fn exit_at(&self, entries: usize) -> Option<&Exit> {
        match self.entries.get(entries).map(|entry| &entry.action) {
            Some(Action::Branch(_, exit) | Action::Warp(_, exit) | Action::Arrive(_, exit)) => Some(exit),
            _ => self.end.as_deref(),
        }
    }
}

/// Something that each block must do, and the instruction that it is for.
pub(super) struct Entry {
    pub pc: u32,
    /// Index in the trace's masks.
    pub lanes: u32,
    /// Other lanes still need the instruction's outputs.
    pub is_masked: bool,
    pub action: Action,
}

impl Entry {
    #[inline(always)]
    pub fn step<'a>(&self, code: &'a [Instruction], masks: &'a [Mask]) -> Step<'a> {
        Step { instruction: &code[self.pc as usize], lanes: &masks[self.lanes as usize], site: Site(self.pc) }
    }
}

/// What an entry does. The tag has a byte to itself, which makes dispatch one load and one jump.
#[repr(u8)]
pub(super) enum Action {
    /// Puts a fixed value in a register, which is about to be read.
    Set(Slot, Box<SavedValue>),
    Compute,
    /// Runs any other instruction that does not steer.
    Run,
    /// Runs the computation of an address and the access that follows it.
    RunIndexed,
    Placed {
        access: Box<PlacedAccess>,
        /// Observers need to see it only if something that may conflict with it comes before the next barrier.
        is_hidden: bool,
    },
    /// Makes up for what placed accesses have put off: the states of their bytes, and showing the hidden ones.
    CatchUp,
    /// Every live thread passes a barrier.
    Barrier,
    /// Only the entry's lanes are still live.
    Live,
    /// A guard: just the lanes of this mask must take the branch.
    Branch(u32, Box<Exit>),
    /// A guard: the operation must be one of whole warps.
    Warp(WarpOp, Box<Exit>),
    /// A guard: the mbarrier must be in the recorded state. All threads then pass it.
    Arrive(Box<Arrival>, Box<Exit>),
    /// They have read it as they waited, which is hidden.
    Depart(Place),
}

/// What the interpreter needs to go on from a place in a trace.
pub(super) struct Exit {
    pub groups: Vec<Group>,
    /// The fixed values that the trace has not put in their registers.
    pub registers: Vec<(Slot, SavedValue)>,
    /// How many of the trace's instructions come before.
    pub instructions: usize,
}
