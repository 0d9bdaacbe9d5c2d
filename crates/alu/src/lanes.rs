//! How a register's lanes lie in memory.

use bytemuck::{Pod, Zeroable};

/// The 32-bit lanes of one warp. A warp's 64-bit lanes fill two rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub struct Row(pub [u32; 32]);

// SAFETY: a row is plain integers, and its size is a multiple of its alignment, so it has no padding.
unsafe impl Zeroable for Row {}
// SAFETY: as above.
unsafe impl Pod for Row {}

/// The two widths of a lane.
pub trait Lane: Pod + Eq + Ord + Into<u64> {
    fn truncate(value: u64) -> Self;

    #[inline(always)]
    fn warps(rows: &[Row]) -> &[[Self; 32]] {
        bytemuck::cast_slice::<Row, Self>(rows).as_chunks().0
    }

    #[inline(always)]
    fn warps_mut(rows: &mut [Row]) -> &mut [[Self; 32]] {
        bytemuck::cast_slice_mut::<Row, Self>(rows).as_chunks_mut().0
    }
}

impl Lane for u32 {
    #[inline(always)]
    fn truncate(value: u64) -> Self {
        value as u32
    }
}

impl Lane for u64 {
    #[inline(always)]
    fn truncate(value: u64) -> Self {
        value
    }
}

/// A source operand. One that is the same in every lane needs the rows of a single warp only.
#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    rows: &'a [Row],
    warp_bits: usize,
}

impl<'a> Input<'a> {
    /// Stands for an operand that the operation does not have.
    pub const ABSENT: Input<'static> = Input::same_in_each_warp(&[Row([0; 32]); 2]);

    #[inline(always)]
    pub const fn by_lane(rows: &'a [Row]) -> Self {
        Self { rows, warp_bits: usize::MAX }
    }

    #[inline(always)]
    pub const fn same_in_each_warp(rows: &'a [Row]) -> Self {
        Self { rows, warp_bits: 0 }
    }

    #[inline(always)]
    pub fn warp<L: Lane>(&self, warp: usize) -> &'a [L; 32] {
        &L::warps(self.rows)[warp & self.warp_bits]
    }

    /// Every lane, unless the input is the same in each warp.
    #[inline(always)]
    pub fn by_lanes<L: Lane>(&self) -> Option<&'a [L]> {
        (self.warp_bits != 0).then(|| bytemuck::cast_slice(self.rows))
    }

    #[inline(always)]
    pub fn lane(&self, is_wide: bool, lane: usize) -> u64 {
        if is_wide { self.warp::<u64>(lane / 32)[lane % 32] } else { self.warp::<u32>(lane / 32)[lane % 32].into() }
    }
}
