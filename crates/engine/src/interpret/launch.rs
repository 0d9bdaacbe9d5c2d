//! What all the blocks of a launch have in common.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::LaunchConfig;
use crate::device::DeviceState;
use crate::events::{Observer, Probe};
use crate::ir::Kernel;
use crate::memory::{Buffer, Storage};

/// A launch as the interpreter sees it.
pub(crate) struct LaunchState {
    pub device: Arc<DeviceState>,
    pub kernel: Arc<Kernel>,
    pub config: LaunchConfig,
    pub observers: Vec<Arc<dyn Observer>>,
    pub probe: Option<Arc<Mutex<dyn Probe>>>,
    /// Index arithmetic is checked for overflow.
    pub follows_indices: bool,
    /// Its instructions go into the kernel's tally.
    pub is_counted: bool,
    /// A block that an undefined or excused value steers goes no further.
    pub abandons_blocks: bool,
    /// It is only how a gang sees its launch: as one block, which anything that observers should hear of abandons.
    pub is_gang: bool,
    pub parameters: Option<Storage>,
    /// The two words through which a cooperative grid synchronises.
    pub workspace: Option<Arc<Buffer>>,
}

impl LaunchState {
    /// Whether each instruction must be run by itself, and looked at.
    #[inline(always)]
    pub fn is_careful(&self) -> bool {
        self.probe.is_some() || self.follows_indices
    }
}
