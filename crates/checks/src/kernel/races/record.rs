//! A past access by a run of lanes.

use std::ops::Range;

use warpcheck_engine::memory::{LaneOffsets, Run};
use warpcheck_engine::{Access, AccessKind, Mask, Site};

use super::class::Class;

/// Records never cross a multiple of this.
pub(super) const PAGE: u64 = 4096;

/// Threads `thread..thread + count` each accessed `size` bytes, `stride` apart from `start` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub block: u32,
    pub time: u32,
    pub site: Site,
    pub thread: u16,
    pub count: u16,
    /// Within the page.
    pub start: u16,
    /// Just past the last byte.
    pub end: u16,
    pub stride: u8,
    pub size: u8,
    pub class: Class,
    pub is_atomic: bool,
}

/// A whole access, with all its lanes.
pub(super) struct Logged<'a> {
    pub stamp: Record,
    pub span: Range<u64>,
    pub offsets: LaneOffsets<'a>,
    pub lanes: &'a Mask,
}

impl Logged<'_> {
    /// Whether each lane of the other access, which lies within this one's span, has used just the same bytes in it.
    #[inline(always)]
    pub fn covers(&self, other: &Logged<'_>) -> bool {
        let shift = (other.span.start - self.span.start) as u32;
        let is_own = |lane| {
            self.lanes.contains(lane) && self.offsets.offset(lane) == other.offsets.offset(lane).wrapping_add(shift)
        };
        self.stamp.size == other.stamp.size
            && match (self.offsets, other.offsets) {
                (LaneOffsets::Regular(ours), LaneOffsets::Regular(theirs)) if ours.id == theirs.id => true,
                _ => other.lanes.all(is_own),
            }
    }
}

impl Record {
    /// A *stamp*: what all the lanes of an access have in common, with no lanes yet.
    #[inline]
    pub fn stamp(access: &Access<'_>, class: Class, block: u32, time: u32) -> Self {
        let is_atomic = access.kind == AccessKind::Atomic;
        Self {
            block,
            time,
            site: access.site,
            thread: 0,
            count: 0,
            start: 0,
            end: 0,
            stride: 0,
            size: access.size as u8,
            class,
            is_atomic,
        }
    }

    /// Visits the records that this stamp makes of a run, each with its page.
    #[inline(always)]
    pub fn for_each_page(self, run: Run, mut visit: impl FnMut(usize, Self)) {
        let Run { mut lane, count: mut left, mut offset, stride } = run;
        while left > 0 {
            let start = (offset % PAGE) as u32;
            let fits = start + (left - 1) * stride < PAGE as u32;
            let count = if fits { left } else { (PAGE as u32 - start).div_ceil(stride) };
            visit((offset / PAGE) as usize, Self { stride: stride as u8, ..self }.with_lanes(lane, count, start));
            (lane, left, offset) = (lane + count, left - count, offset + u64::from(count * stride));
        }
    }

    #[inline(always)]
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.start < other.end) & (other.start < self.end)
    }

    /// Whether it is of too few lanes to be worth a record.
    #[inline]
    pub fn is_short(&self) -> bool {
        self.count <= 2
    }

    /// The warp of all the threads, if they are in one.
    #[inline]
    pub fn warp(&self) -> Option<usize> {
        (self.thread / 32 == (self.thread + self.count - 1) / 32).then_some(usize::from(self.thread / 32))
    }

    /// Whether every byte from the start to the end was accessed.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.count == 1 || self.stride <= self.size
    }

    /// Whether any byte that the two share belongs to one and the same thread in both.
    #[inline]
    pub fn has_same_owners(&self, other: &Self) -> bool {
        if self.count == 1 && other.count == 1 {
            return self.thread == other.thread;
        }
        let stride = i32::from(if self.count == 1 { other.stride } else { self.stride });
        let origin = |record: &Self| i32::from(record.start) - i32::from(record.thread) * stride;
        let (low, high) = if origin(self) <= origin(other) { (self, other) } else { (other, self) };
        let is_in_step = self.count == 1 || other.count == 1 || self.stride == other.stride;
        is_in_step && origin(high) - origin(low) + i32::from(high.size) <= stride && i32::from(low.size) <= stride
    }

    /// Whether the same threads accessed the same bytes in both.
    #[inline]
    pub fn is_repeated_by(&self, other: &Self) -> bool {
        (self.thread, self.count, self.start, self.end, self.size)
            == (other.thread, other.count, other.start, other.end, other.size)
    }

    #[inline]
    pub fn element(&self, index: usize) -> Range<u32> {
        let start = u32::from(self.start) + index as u32 * u32::from(self.stride);
        start..start + u32::from(self.size)
    }

    /// The indices of the elements that touch `bytes`.
    #[inline]
    pub fn elements_in(&self, bytes: Range<u32>) -> Range<usize> {
        let (start, stride, count) = (u32::from(self.start), u32::from(self.stride), u32::from(self.count));
        if bytes.end <= start || u32::from(self.end) <= bytes.start {
            return 0..0;
        }
        if count == 1 || stride == 0 {
            return 0..count as usize;
        }
        let steps = |distance: u32| {
            if stride.is_power_of_two() {
                (distance + stride - 1) >> stride.trailing_zeros()
            } else {
                distance.div_ceil(stride)
            }
        };
        let first = steps((bytes.start + 1).saturating_sub(start + u32::from(self.size)));
        first as usize..steps(bytes.end - start).min(count) as usize
    }

    #[inline]
    pub fn keeping(&self, elements: Range<usize>) -> Option<Self> {
        let (thread, start) = (u32::from(self.thread) + elements.start as u32, self.element(elements.start).start);
        (!elements.is_empty()).then(|| self.with_lanes(thread, elements.len() as u32, start))
    }

    /// What is left when `cover` takes the place of this record where it can. A hole in the middle is not cut out.
    #[inline]
    pub fn without(&self, cover: &Self) -> Option<Self> {
        let is_alike =
            (self.start, self.end, self.stride, self.size) == (cover.start, cover.end, cover.stride, cover.size);
        match (cover.start <= self.start, self.end <= cover.end) {
            _ if is_alike => None,
            _ if !cover.is_dense() => Some(*self),
            (true, true) => None,
            (true, false) => self.keeping(self.elements_in(cover.end.into()..self.end.into())),
            (false, true) => self.keeping(self.elements_in(self.start.into()..cover.start.into())),
            (false, false) => Some(*self),
        }
    }

    #[inline(always)]
    fn with_lanes(&self, thread: u32, count: u32, start: u32) -> Self {
        let end = start + (count - 1) * u32::from(self.stride) + u32::from(self.size);
        Self { thread: thread as u16, count: count as u16, start: start as u16, end: end as u16, ..*self }
    }
}
