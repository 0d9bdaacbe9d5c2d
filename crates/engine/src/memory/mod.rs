//! The device's memory: global buffers in one address space, and each block's shared and local memory.

mod allocation;
mod buffer;
mod definedness;
mod layout;
mod region;
mod space;
mod storage;

pub use allocation::{Allocation, MemoryKind, Origin};
pub use buffer::Buffer;
pub use definedness::{ByteState, word_masks};
pub use layout::{Layout, Run, Spread};
pub(crate) use region::Region;
pub use space::{AddressSpace, Located, OutOfMemory};
