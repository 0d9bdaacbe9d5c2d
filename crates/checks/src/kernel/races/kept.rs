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
    pub lanes: KeptLanes,
}

/// The lanes of an access and their offsets.
pub(super) enum KeptLanes {
    Regular(Arc<Layout>),
    /// With no offsets if it is uniform.
    Other(Arc<Mask>, Box<[u32]>),
}

impl KeptAccess {
    /// It shares the mask of `previous` if it can.
    #[inline]
    pub fn new(access: &Logged<'_>, previous: Option<&Self>) -> Self {
        let lanes = KeptLanes::new(access, previous.map(|it| &it.lanes));
        Self { stamp: access.stamp, span: access.span.clone(), lanes }
    }

    #[inline]
    pub fn logged(&self) -> Logged<'_> {
        self.lanes.logged(self.stamp, self.span.clone())
    }
}

impl KeptLanes {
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
        let mask = || match previous {
            Some(Self::Other(lanes, _)) if lanes.is(access.lanes) => lanes.clone(),
            _ => Arc::new(*access.lanes),
        };
        match access.offsets {
            LaneOffsets::Regular(layout) => Self::Regular(layout.clone()),
            LaneOffsets::Uniform => Self::Other(mask(), Box::default()),
            LaneOffsets::Scattered(offsets) => Self::Other(mask(), offsets.into()),
        }
    }

    /// What it takes of the heap, but for its layout.
    #[inline]
    pub fn bytes(&self) -> usize {
        let Self::Other(lanes, offsets) = self else { return 0 };
        size_of_val(&**offsets) + if Arc::strong_count(lanes) == 1 { size_of::<Mask>() } else { 0 }
    }

    /// The access must have the same layout.
    #[inline(always)]
    pub fn are_those_of(&self, access: &Logged<'_>) -> bool {
        match self {
            Self::Regular(_) => true,
            Self::Other(lanes, _) => lanes.is(access.lanes),
        }
    }

    #[inline(always)]
    pub fn logged(&self, stamp: Record, span: Range<u64>) -> Logged<'_> {
        let (offsets, lanes) = match self {
            Self::Regular(layout) => (LaneOffsets::Regular(layout), &layout.lanes),
            Self::Other(lanes, offsets) if offsets.is_empty() => (LaneOffsets::Uniform, &**lanes),
            Self::Other(lanes, offsets) => (LaneOffsets::Scattered(offsets), &**lanes),
        };
        Logged { stamp, span, offsets, lanes }
    }
}
