//! What small blocks have done while they ran side by side, for observers that can judge it as a whole.

use super::observer::Access;

/// The most blocks in a gang.
pub const GANG_MEMBERS: usize = 16;
/// The most threads in each.
pub const MEMBER_THREADS: usize = 1024 / GANG_MEMBERS;

/// Blocks that have run to their ends with no fault. Their shared accesses cannot race, and no store has landed yet.
pub struct GangRun<'a> {
    /// The index of each member.
    pub blocks: &'a [u64],
    /// Every store to global memory, and each load from it that an observer wants, in order.
    pub accesses: &'a [GangAccess<'a>],
}

/// A weak access with a layout, in which lane `thread * GANG_MEMBERS + member` is that thread of that member.
pub struct GangAccess<'a> {
    /// It has no `new_byte`.
    pub access: Access<'a>,
    /// How often the threads of each member had met before it, as a block or as a warp.
    pub meetings: u32,
    /// The same, up to and with the latest time that they did as a block.
    pub until_block: u32,
}
