//! How the addresses of one block-wide access lie, relative to the lowest of them.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use warpcheck_alu::{Mask, set_bits};

use super::FAR_FLUNG;
use super::tiling::Tiling;

/// How far each lane's address lies above the lowest.
#[derive(Clone, Copy)]
pub enum LaneOffsets<'a> {
    /// Every lane has the same address.
    Uniform,
    /// A pattern that recurs, and so has been studied once.
    Regular(&'a Arc<Layout>),
    /// An offset for each lane.
    Scattered(&'a [u32]),
}

/// Consecutive lanes whose addresses rise by a fixed stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub lane: u32,
    pub count: u32,
    pub offset: u64,
    pub stride: u32,
}

/// An arrangement of lanes' addresses that recurs, with what has been worked out about it.
pub struct Layout {
    /// Unique in the process.
    pub id: u64,
    pub lanes: Mask,
    /// By lane.
    pub offsets: Box<[u32]>,
    pub runs: Box<[Run]>,
    /// Without those that only repeat the addresses of the one before, as the rows of a tile do.
    distinct_runs: Box<[Run]>,
    /// The least distance between two lanes.
    pub closest: u32,
    pub(crate) count: usize,
    pub(super) tiling: Option<Tiling>,
    /// Offsets with their lanes, lowest first, if lanes that are not neighbours crowd into lines that lie far apart.
    /// Such lines often share a set of the cache, and would evict each other if visited in turns.
    pub(super) by_address: Option<Box<[(u32, u32)]>>,
    pub(crate) highest: u32,
    /// The offsets joined by `or`, for alignment.
    pub(crate) bits: u32,
}

impl Layout {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + 2 * size_of_val(&*self.offsets)
            + 2 * size_of_val(&*self.runs)
            + self.by_address.as_deref().map_or(0, size_of_val)
    }

    /// As [`Self::new`], for offsets that hold anything in idle lanes.
    pub(crate) fn of_active(lanes: &Mask, offsets: &[u32]) -> Arc<Self> {
        let offset = |lane| if lanes.contains(lane) { offsets[lane] } else { 0 };
        Arc::new(Self::new(lanes, (0..offsets.len()).map(offset).collect()))
    }

    pub(crate) fn new(lanes: &Mask, offsets: Box<[u32]>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let mut runs = Vec::new();
        find_runs(lanes, &offsets, |run| runs.push(run));
        let mut sorted: Vec<(u32, u32)> = lanes.lanes().map(|lane| (offsets[lane], lane as u32)).collect();
        sorted.sort_unstable();
        let (count, highest) = (sorted.len(), sorted.last().map_or(0, |last| last.0));
        let lines = || sorted.chunk_by(|low, high| low.0 / 64 == high.0 / 64).count();
        let is_crowded = highest >= FAR_FLUNG && 4 * lines() <= runs.len();
        let mut distinct_runs = runs.clone();
        distinct_runs.dedup_by_key(|run| (run.offset, run.count, run.stride));
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            lanes: *lanes,
            tiling: Tiling::of(lanes, &offsets),
            runs: runs.into(),
            distinct_runs: distinct_runs.into(),
            closest: sorted.windows(2).map(|pair| pair[1].0 - pair[0].0).min().unwrap_or(u32::MAX),
            count,
            highest,
            bits: sorted.iter().fold(0, |bits, (offset, _)| bits | offset),
            by_address: is_crowded.then(|| sorted.into()),
            offsets,
        }
    }
}

impl LaneOffsets<'_> {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u32 {
        match self {
            Self::Uniform => 0,
            Self::Regular(layout) => layout.offsets[lane],
            Self::Scattered(offsets) => offsets[lane],
        }
    }

    /// The same offsets in a form that serves any subset of the lanes.
    pub fn by_lane(self) -> Self {
        if let Self::Regular(layout) = self { Self::Scattered(&layout.offsets) } else { self }
    }

    #[inline(always)]
    pub fn of_warp(&self, warp: usize) -> &[u32; 32] {
        match self {
            Self::Uniform => &[0; 32],
            Self::Regular(layout) => &layout.offsets.as_chunks().0[warp],
            Self::Scattered(offsets) => &offsets.as_chunks().0[warp],
        }
    }

    /// Visits runs that hold each of `lanes` once, in order.
    #[inline(always)]
    pub fn for_each_run(&self, lanes: &Mask, mut visit: impl FnMut(Run)) {
        match self {
            Self::Uniform => for_each_stretch(lanes, |lane, count| visit(Run { lane, count, offset: 0, stride: 0 })),
            Self::Regular(layout) => {
                for &run in &layout.runs {
                    visit(run);
                }
            }
            Self::Scattered(offsets) => find_runs(lanes, offsets, visit),
        }
    }

    /// Visits ranges that together are exactly the bytes touched, at `size` for each lane. They may overlap.
    #[inline(always)]
    pub fn for_each_range(&self, lanes: &Mask, size: u32, mut visit: impl FnMut(Range<u64>)) {
        let size = u64::from(size);
        match self {
            Self::Uniform => visit(0..size),
            Self::Regular(layout) => {
                for run in &layout.distinct_runs {
                    let (count, stride) = (u64::from(run.count), u64::from(run.stride));
                    let (pieces, len) = if stride <= size { (1, (count - 1) * stride + size) } else { (count, size) };
                    for piece in 0..pieces {
                        let start = run.offset + piece * stride;
                        visit(start..start + len);
                    }
                }
            }
            Self::Scattered(offsets) => {
                let mut range = 0..0;
                for_each_lane(
                    lanes,
                    #[inline(always)]
                    |lane| {
                        let start = u64::from(offsets[lane]);
                        if start != range.end {
                            let done = std::mem::replace(&mut range, start..start);
                            if !done.is_empty() {
                                visit(done);
                            }
                        }
                        range.end += size;
                    },
                );
                visit(range);
            }
        }
    }
}

/// Lanes further apart than this start a new run.
const LONGEST_STRIDE: u32 = 64;

#[inline(always)]
fn find_runs(lanes: &Mask, offsets: &[u32], mut visit: impl FnMut(Run)) {
    for_each_stretch(lanes, |first, count| {
        let mut rest = &offsets[first as usize..][..count as usize];
        while let [offset, following @ ..] = rest {
            let step = following.first().map_or(u32::MAX, |next| next.wrapping_sub(*offset));
            let is_in_step = |pair: &&[u32]| pair[1].wrapping_sub(pair[0]) == step && pair[1] >= pair[0];
            let more = if step <= LONGEST_STRIDE { rest.windows(2).take_while(is_in_step).count() } else { 0 };
            let lane = first + count - rest.len() as u32;
            visit(Run {
                lane,
                count: more as u32 + 1,
                offset: (*offset).into(),
                stride: if more > 0 { step } else { 0 },
            });
            rest = &following[more..];
        }
    });
}

/// Visits the first lane and the length of each stretch of consecutive lanes.
#[inline(always)]
fn for_each_stretch(lanes: &Mask, mut visit: impl FnMut(u32, u32)) {
    let mut warps = lanes.warps();
    let (mut base, mut bits) = (0, 0u64);
    let (mut first, mut count) = (0, 0);
    loop {
        if bits == 0
            && let Some(warp) = warps.next()
        {
            (base, bits) = (warp as u32 * 32, lanes.word(warp).into());
        }
        let skipped = bits.trailing_zeros() % 64;
        let length = (bits >> skipped).trailing_ones();
        if length == 0 || base + skipped != first + count {
            if count > 0 {
                visit(first, count);
            }
            if length == 0 {
                return;
            }
            (first, count) = (base + skipped, 0);
        }
        count += length;
        bits &= u64::MAX << (skipped + length);
    }
}

#[inline(always)]
pub fn for_each_lane(lanes: &Mask, mut visit: impl FnMut(usize)) {
    for warp in lanes.warps() {
        for_each_bit(
            lanes.word(warp),
            #[inline(always)]
            |bit| visit(warp * 32 + bit),
        );
    }
}

/// Visits each lane of a warp, by a plain loop if it is whole.
#[inline(always)]
pub fn for_each_bit(word: u32, mut visit: impl FnMut(usize)) {
    if word == u32::MAX {
        for bit in 0..32 {
            visit(bit);
        }
    } else {
        for bit in set_bits(word) {
            visit(bit);
        }
    }
}

/// A warp's mask word spread over its lanes, as 0 or all ones.
#[inline(always)]
pub(crate) fn lane_bits(word: u32) -> [u32; 32] {
    let mut bits = [0; 32];
    for (lane, bit) in bits.iter_mut().enumerate() {
        *bit = if word & 1 << lane != 0 { u32::MAX } else { 0 };
    }
    bits
}
