//! The lowered form of a function: no names, no types to check, and registers packed into few slots.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use smallvec::SmallVec;
use warpcheck_alu::Operation;
use warpcheck_ptx::{Module, Space};
use warpcheck_tiles::WarpFunction;

use crate::isa::{BulkOp, ImageOp};
use crate::{Misuse, Scope, Strength};

/// A register within a frame. Odd slots have 64-bit lanes and even slots 32-bit lanes.
pub(crate) type Slot = u32;

#[inline(always)]
pub(crate) fn is_wide(slot: Slot) -> bool {
    slot & 1 == 1
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    Register(Slot),
    Constant(u64),
}

impl Source {
    pub fn slot(self) -> Option<Slot> {
        match self {
            Self::Register(slot) => Some(slot),
            Self::Constant(_) => None,
        }
    }
}

pub(crate) struct Function {
    pub module: Arc<Module>,
    /// Index in the module's functions.
    pub index: usize,
    /// Starts with [`Op::Enter`]. Jumps go forward except at a latch, so running the earliest lanes first reunites them.
    pub code: Vec<Instruction>,
    /// For each place where lanes can be parked, the slots that they still need.
    pub live: Vec<Option<FixedBitSet>>,
    pub slots: u32,
    pub loops: Vec<Loop>,
    pub stack_objects: Vec<StackObject>,
    pub frame_bytes: u32,
    /// It has an `alloca`.
    pub allocates: bool,
}

pub(crate) struct Loop {
    pub header: u32,
    pub latch: u32,
    /// The slots that can change what an iteration does to memory or whether it is the last.
    pub state: Vec<Slot>,
    /// A clock, or a call that may read one, matters in the same way.
    pub is_timed: bool,
}

#[derive(Clone)]
pub(crate) struct StackObject {
    pub name: Option<Arc<str>>,
    pub start: u32,
    pub len: u32,
}

#[derive(Clone)]
pub(crate) struct Instruction {
    pub op: Op,
    /// Every input is read before any output is written.
    pub inputs: SmallVec<[Source; 3]>,
    pub outputs: SmallVec<[Slot; 4]>,
    /// Index of the PTX instruction.
    pub origin: u32,
}

impl Instruction {
    pub fn registers_read(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().filter_map(|input| Some(input.slot()? as usize))
    }

    pub fn registers_written(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().map(|&output| output as usize)
    }

    /// The value that a plain move copies.
    pub fn copied(&self) -> Option<Source> {
        matches!(self.op, Op::Compute(Compute { algebra: Algebra::Copy, .. })).then(|| self.inputs[0])
    }
}

/// The tag has a byte to itself, which makes dispatch one load and one jump.
#[derive(Clone)]
#[repr(u8)]
pub(crate) enum Op {
    Compute(Compute),
    Special(Special),
    /// Follows [`Op::Enter`]. Its outputs are the registers that can be read before they are written.
    Undefine,
    Parameter {
        offset: u32,
        size: u32,
    },
    StackAddress(u32),
    /// Inputs: the bytes that the frame has allocated, the size and the alignment. Outputs: the address, and the first
    /// input's new value.
    Allocate,

    /// The first input of a memory operation is the address.
    Load(Memory),
    Store(Memory),
    /// One of 16 bytes has each operand and its result in two registers.
    Atomic(Memory, Update),
    Bulk(Box<BulkOp>),
    Mbarrier(Memory, MbarrierOp),
    Fence {
        scope: Scope,
        acquires: bool,
        releases: bool,
    },
    CommitCopies,
    AwaitCopies(u32),
    Sleep,
    Report(Box<Misuse>),

    /// Inputs: the barrier's number, then the thread count if `is_counted`, then a predicate to count.
    Barrier(BarrierOp),
    Cluster(ClusterOp),
    /// Of the last barrier that each warp passed: how many threads gave a true predicate, and how many took part.
    BarrierTally,
    /// The first input is the member mask.
    Warp(WarpOp),
    ActiveMask,
    /// The first input is the result of the vote that brought the warp together.
    Matrix(Arc<dyn WarpFunction>),
    Image(Box<ImageOp>),

    /// Its outputs receive the arguments.
    Enter,
    Call(Callee),
    Return,
    Jump(u32),
    Branch {
        taken: u32,
        otherwise: u32,
    },
    Switch(Box<[u32]>),
    /// The one way back to the header of this loop.
    Latch {
        header: u32,
        index: u32,
    },
    Exit,
    Trap,
    Refuse(Arc<str>),
}

impl Op {
    pub fn targets(&self) -> SmallVec<[u32; 2]> {
        match self {
            Self::Jump(target) | Self::Latch { header: target, .. } => [*target].into_iter().collect(),
            Self::Branch { taken, otherwise } => [*taken, *otherwise].into(),
            Self::Switch(targets) => targets.iter().copied().collect(),
            _ => SmallVec::new(),
        }
    }

    pub fn targets_mut(&mut self) -> SmallVec<[&mut u32; 2]> {
        match self {
            Self::Jump(target) | Self::Latch { header: target, .. } => [target].into_iter().collect(),
            Self::Branch { taken, otherwise } => [taken, otherwise].into(),
            Self::Switch(targets) => targets.iter_mut().collect(),
            _ => SmallVec::new(),
        }
    }

    /// The access of a load, a store or an atomic.
    pub fn memory(&self) -> Option<&Memory> {
        if let Self::Load(memory) | Self::Store(memory) | Self::Atomic(memory, _) = self { Some(memory) } else { None }
    }

    pub fn ends_block(&self) -> bool {
        use Op::*;
        matches!(self, Jump(_) | Branch { .. } | Switch(_) | Latch { .. } | Return | Exit | Trap | Refuse(_))
    }

    /// Whether the operation does nothing but give values to its outputs.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(self, Compute(_) | Special(_) | Parameter { .. } | StackAddress(_) | BarrierTally | ActiveMask)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Compute {
    /// The inputs again, with missing ones as the constant 0, so that fetching them takes no branch.
    pub operands: [Operand; 4],
    pub output: Slot,
    pub form: Form,
    pub makes_floats: bool,
    pub operation: Operation,
    pub algebra: Algebra,
    /// The width in bits of each input's type.
    pub input_bits: [u8; 4],
    /// Numbers the kernel's computations, for what a processor learns about each.
    pub id: u32,
}

/// Which of the interpreter's routines runs a computation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Copy,
    /// It has two inputs at most.
    Binary,
    Ternary,
    Quaternary,
    /// An index times a constant plus a base, which only the next instruction reads, as its address.
    Address,
}

/// A slot of the running frame, or one of the kernel's constants, which lie below all frames.
#[derive(Clone, Copy, Default)]
pub(crate) struct Operand {
    pub slot: Slot,
    /// All ones for a slot of the frame, else 0.
    pub frame_bits: u32,
}

/// What an operation does to values that are a base plus a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algebra {
    Opaque,
    Copy,
    Add,
    Subtract,
    ShiftLeft,
    /// The product of the first two inputs, plus the third if there is one.
    Multiply(Widening),
    Extend {
        is_signed: bool,
    },
    Truncate,
    Order {
        is_signed: bool,
        /// Equal inputs give the same answer as when the first is less.
        ties_go_low: bool,
    },
    Equality {
        is_signed: bool,
    },
    /// Each bit comes from the same bit of both inputs.
    Bitwise,
    ShiftRight,
    Divide {
        is_signed: bool,
        is_remainder: bool,
    },
    Extremum {
        is_signed: bool,
        is_greatest: bool,
    },
    /// The first or the second input, as the third says.
    Select,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Widening {
    None,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Special {
    Thread(u8),
    Threads(u8),
    Block(u8),
    Blocks(u8),
    ClusterSide(u8),
    ClusterRank,
    HasClusters,
    Lane,
    Warp,
    /// The lanes below, at and above this one that the mask holds.
    LaneMask {
        below: bool,
        at: bool,
        above: bool,
    },
    Multiprocessor,
    Clock,
    DynamicShared,
    TotalShared,
    /// The address of a cooperative launch's grid barrier.
    GridWorkspace,
}

#[derive(Clone, Copy)]
pub(crate) struct Memory {
    /// Absent for a generic address.
    pub space: Option<Space>,
    pub offset: i64,
    /// Bytes in each element. Elements of 8 bytes are in wide registers and the rest in narrow ones, zero-extended.
    pub size: u32,
    pub strength: Strength,
    /// For a store, what it would be as an argument of `printf`.
    pub argument: Argument,
    /// For a load, no thread of the block writes shared memory between the barriers around it.
    pub is_quiet: bool,
    /// Numbers the kernel's memory operations, for what a processor learns about each.
    pub id: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Argument {
    #[default]
    None,
    Word,
    Long,
    Double,
    /// Eight bytes that the compiler only moved: a long, a double or two words.
    Opaque,
}

/// How an atomic makes the new value from the old one and its operands.
#[derive(Clone, Copy)]
pub(crate) enum Update {
    Add,
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap,
    /// The operation for global memory, and that for shared memory, which keeps subnormal numbers.
    Compute {
        global: Operation,
        shared: Operation,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MbarrierOp {
    /// Input: the count.
    Init,
    Invalidate,
    /// Inputs: the count, and the bytes to expect. Output: the state.
    Arrive {
        drops: bool,
    },
    /// Input: the change in expected bytes.
    Expect,
    /// Input: the bytes that the thread has sent asynchronously.
    Deliver,
    /// The thread's asynchronous copies arrive when they finish.
    ArriveAfterCopies {
        is_counted: bool,
    },
    /// Input: the parity of the phase. Output: whether it is over.
    Test,
}

#[derive(Clone, Copy)]
pub(crate) enum ClusterOp {
    Arrive {
        releases: bool,
    },
    /// Output: whether the phase that the thread arrived in is over.
    Test,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct BarrierOp {
    pub is_aligned: bool,
    pub is_counted: bool,
    pub waits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WarpOp {
    Sync,
    /// Inputs: the value, the lane or distance, and the bounds. Outputs: the value, and whether the lane was in range.
    Shuffle(Shuffle),
    /// Outputs: the members whose predicate is true, and all members that took part.
    Ballot,
    /// Outputs: the members with the same value, and all members that took part.
    Match,
    Reduce(Reduction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    Add,
    Min { is_signed: bool },
    Max { is_signed: bool },
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callee {
    /// Index in the kernel's functions.
    Function(u32),
    /// The last input is the function's address.
    Indirect,
    Printf,
    Malloc,
    Free,
    AssertFail,
    /// Index in the kernel's calls of the device runtime.
    Runtime(u32),
}

impl Memory {
    pub fn plain(space: Option<Space>, size: u32, id: u32) -> Self {
        Self { space, offset: 0, size, strength: Strength::default(), argument: Argument::None, is_quiet: false, id }
    }
}
