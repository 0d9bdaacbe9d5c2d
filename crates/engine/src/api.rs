//! The engine's entry points.
#![allow(unused, clippy::todo)]

use std::ops::Range;
use std::sync::Arc;

use warpcheck_ptx::{Module, ShapeDirectives};
use warpcheck_report::Place;

use crate::memory::{AddressSpace, Buffer, OutOfMemory};
use crate::{Observer, StopReason};

pub const MULTIPROCESSORS: u32 = 132;

/// An instruction together with the calls that led to it. It has meaning within one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub u32);

pub struct Device {
    pub memory: AddressSpace,
}

impl Device {
    pub fn new() -> Result<Arc<Self>, OutOfMemory> {
        Ok(Arc::new(Self { memory: AddressSpace::reserve()? }))
    }
    pub fn set_heap_limit(&self, bytes: u64) {}
    pub fn set_stack_limit(&self, bytes: u64) {}
    /// Frees every block of the device heap.
    pub fn reset_heap(&self) {}
    /// What kernels have printed since the last call.
    pub fn take_printed(&self) -> Vec<u8> {
        Vec::new()
    }
    /// The messages of failed asserts since the last call, as a GPU writes them to stderr.
    pub fn take_assert_messages(&self) -> Vec<u8> {
        Vec::new()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("`{0}` is defined twice")]
    Duplicate(String),
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
}

pub struct Program;

impl Program {
    /// Allocates and initialises the modules' variables. Managed ones get managed memory.
    pub fn link(modules: Vec<Arc<Module>>, device: &Device) -> Result<Arc<Self>, LinkError> {
        Ok(Arc::new(Self))
    }
    pub fn kernel(&self, name: &str) -> Option<Arc<Kernel>> {
        None
    }
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        std::iter::empty()
    }
    pub fn variable(&self, name: &str) -> Option<&Arc<Buffer>> {
        None
    }
    pub fn variables(&self) -> impl Iterator<Item = &Arc<Buffer>> {
        std::iter::empty()
    }
}

pub struct Kernel {
    pub mangled_name: String,
    /// Demangled, without parameters.
    pub name: String,
    /// Where each parameter lies in [`LaunchConfig::parameters`].
    pub parameters: Vec<Range<usize>>,
    pub shape: ShapeDirectives,
    pub static_shared: u32,
    pub local_bytes: u32,
}

impl Kernel {
    pub fn place(&self, site: Site) -> Place {
        Place::Device(Vec::new())
    }
    /// How many blocks one multiprocessor holds at once, if registers are no limit.
    pub fn blocks_per_multiprocessor(&self, threads: u32, dynamic_shared: u32) -> u32 {
        1
    }
}

/// A launch that the device has accepted: the engine does not check its shape.
#[derive(Clone, Debug)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// `[1, 1, 1]` for a launch without clusters.
    pub cluster: [u32; 3],
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
    pub is_cooperative: bool,
    pub seed: u64,
    /// How many threads will call [`Launch::work`].
    pub workers: usize,
}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Completed,
    Assert,
    Trap,
    StackOverflow,
    Unsupported,
    Stopped(StopReason),
}

pub struct Launch;

impl Launch {
    pub fn new(
        device: Arc<Device>,
        kernel: Arc<Kernel>,
        config: LaunchConfig,
        observers: Vec<Arc<dyn Observer>>,
    ) -> Self {
        Self
    }
    /// Runs blocks for a few milliseconds at most.
    pub fn work(&self) -> Turn {
        Turn::Finished(Outcome::Unsupported)
    }
    /// Blocks finished, and blocks in all.
    pub fn progress(&self) -> (u64, u64) {
        (0, 0)
    }
    /// Whether every resident thread will wait for as long as nobody else changes memory.
    ///
    /// This holds the workers off and runs the threads a little, so ask at most a few times a second, and not from
    /// inside `work`. A launch that loops for ever without polling may never stall, so ask about any long one.
    pub fn is_stuck(&self) -> bool {
        false
    }
    /// Tells the observers where the threads are before it returns. The next `work` then finishes the launch.
    pub fn stop(&self, reason: StopReason) {}
}
