//! Where the spaces other than global memory lie among generic addresses: above all that the host can map.
//!
//! A local or parameter address is its own generic form. A shared address is the low half of its generic form.

pub const SHARED: u64 = 1 << 56;
pub const LOCAL: u64 = 2 << 56;
pub const PARAMETERS: u64 = 3 << 56 | MIDDLE;
pub const FUNCTIONS: u64 = 4 << 56;
/// What a thread polls while it waits at its cluster's barrier.
pub const CLUSTER_BARRIER: u64 = 5 << 56;
/// Likewise while it waits for its warpgroup.
pub const WARPGROUP: u64 = 6 << 56;

/// A local address carries the number of the object that it was derived from, so that it keeps its bounds.
const OBJECT_SHIFT: u32 = 36;
/// Leaves room on either side for any 32-bit index.
const MIDDLE: u64 = 1 << (OBJECT_SHIFT - 1);

#[inline(always)]
pub fn is_in(window: u64, address: u64) -> bool {
    address >> 56 == window >> 56
}

/// The address of stack offset 0, for pointers into this object.
#[inline(always)]
pub fn stack_bottom(object: usize) -> u64 {
    LOCAL + ((object as u64) << OBJECT_SHIFT) + MIDDLE
}

#[inline(always)]
pub fn stack_object(address: u64) -> usize {
    ((address - LOCAL) >> OBJECT_SHIFT) as usize
}

/// Each shared array has a stretch of the window to itself, of which a quarter lies before it.
pub const SHARED_SHIFT: u32 = 20;
pub const MOST_SHARED_ARRAYS: usize = (1 << (32 - SHARED_SHIFT)) - 1;
/// Where blocks reach each other's arrays, those of each rank follow the last. This rank stands for all beyond it.
pub const NO_RANK: u32 = 16;

#[inline(always)]
pub fn shared_array_start(array: usize) -> u64 {
    ((array as u64 + 1) << SHARED_SHIFT) + (1 << (SHARED_SHIFT - 2))
}

#[inline(always)]
pub fn shared_array(address: u64) -> usize {
    (address as u32 as usize >> SHARED_SHIFT).wrapping_sub(1)
}
