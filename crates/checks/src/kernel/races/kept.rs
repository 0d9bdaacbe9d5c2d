//! A whole access that outlives its event.

use std::ops::Range;
use std::sync::Arc;

use warpcheck_engine::Mask;
use warpcheck_engine::memory::{LaneOffsets, Layout};

use super::record::{Logged, Record};

/// An access that owns its lanes and their offsets.
pub(super) struct KeptAccess {
    pub stamp: Record,
    pub span: Range<u64>,
    lanes: Lanes,
}

enum Lanes {
    Regular(Arc<Layout>),
    /// With no offsets if it is uniform.
    Other(Arc<Mask>, Box<[u32]>),
}

impl KeptAccess {
    /// The id of an access's layout, or 0 if it is uniform. A scattered one has none, and is costly to keep.
    #[inline(always)]
    pub fn layout_of(access: &Logged<'_>) -> Option<u64> {
        match access.offsets {
            LaneOffsets::Regular(layout) => Some(layout.id),
            LaneOffsets::Uniform => Some(0),
            LaneOffsets::Scattered(_) => None,
        }
    }

    /// It shares the mask of `previous` if it can.
    #[inline]
    pub fn new(access: &Logged<'_>, previous: Option<&Self>) -> Self {
        let mask = || match previous.map(|it| &it.lanes) {
            Some(Lanes::Other(lanes, _)) if lanes.is(access.lanes) => lanes.clone(),
            _ => Arc::new(*access.lanes),
        };
        let lanes = match access.offsets {
            LaneOffsets::Regular(layout) => Lanes::Regular(layout.clone()),
            LaneOffsets::Uniform => Lanes::Other(mask(), Box::default()),
            LaneOffsets::Scattered(offsets) => Lanes::Other(mask(), offsets.into()),
        };
        Self { stamp: access.stamp, span: access.span.clone(), lanes }
    }

    /// What it takes of the heap, but for its layout.
    #[inline]
    pub fn bytes(&self) -> usize {
        let Lanes::Other(lanes, offsets) = &self.lanes else { return 0 };
        size_of_val(&**offsets) + if Arc::strong_count(lanes) == 1 { size_of::<Mask>() } else { 0 }
    }

    /// The other must have the same layout.
    #[inline(always)]
    pub fn has_lanes_of(&self, other: &Logged<'_>) -> bool {
        match &self.lanes {
            Lanes::Regular(_) => true,
            Lanes::Other(lanes, _) => lanes.is(other.lanes),
        }
    }

    #[inline]
    pub fn logged(&self) -> Logged<'_> {
        let (offsets, lanes) = match &self.lanes {
            Lanes::Regular(layout) => (LaneOffsets::Regular(layout), &layout.lanes),
            Lanes::Other(lanes, offsets) if offsets.is_empty() => (LaneOffsets::Uniform, &**lanes),
            Lanes::Other(lanes, offsets) => (LaneOffsets::Scattered(offsets), &**lanes),
        };
        Logged { stamp: self.stamp, span: self.span.clone(), offsets, lanes }
    }
}
