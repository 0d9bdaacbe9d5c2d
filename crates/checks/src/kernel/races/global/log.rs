//! The accesses to one buffer that one block observer has put off.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_engine::memory::LaneOffsets;
use warpcheck_engine::{AccessKind, Strength};

use super::gang::with_share;
use super::uses::{Reach, Use, Uses};
use crate::kernel::races::check::AccessCheck;
use crate::kernel::races::kept::KeptLanes;
use crate::kernel::races::order::BlockOrder;
use crate::kernel::races::quota::{Pool, Quota};
use crate::kernel::races::record::{Logged, Record};

/// So many of a block's latest accesses are searched for one by the same threads to the same bytes.
const RECENT: usize = 8;
/// A log may take so many bytes, and so many more for each two that it is the first to touch.
const FREE_BYTES: usize = 1 << 20;
const BYTES_FOR_TWO: usize = 9;

pub(super) struct Log {
    entries: Vec<Entry>,
    /// The entries that gangs have made, and the blocks of each.
    gangs: Vec<(Range<usize>, Box<[u32]>)>,
    arrangements: Vec<Arrangement>,
    /// The arrangement for a layout and a size. Uniform accesses have the latest under the id 0.
    by_layout: FxHashMap<(u64, u8), u32>,
    /// The one of those that was last used.
    latest: Option<((u64, u8), u32)>,
    /// The bytes that it may yet take.
    room: usize,
    quota: Quota,
}

struct Entry {
    stamp: Record,
    span: Range<u64>,
    barrier_time: u32,
    arrangement: u32,
    /// Its threads have written all its bytes, which no other may then touch.
    is_exclusive: bool,
}

/// How the lanes of some entries lie.
struct Arrangement {
    lanes: KeptLanes,
    /// Empty unless it has a layout.
    reach: Box<[Reach]>,
}

impl Log {
    pub fn new(pool: &Arc<Pool>) -> Self {
        let (entries, gangs, arrangements, by_layout) = Default::default();
        Self { entries, gangs, arrangements, by_layout, latest: None, room: FREE_BYTES, quota: Quota::new(pool) }
    }

    /// Fails if the access may conflict, or there is no room.
    #[inline(always)]
    pub fn add(&mut self, new: &Logged<'_>, barrier_time: u32, uses: &Uses) -> Option<()> {
        let mut was_exclusive = None;
        let first = self.entries.len().saturating_sub(RECENT);
        for (index, old) in self.entries[first..].iter().enumerate().rev() {
            if old.stamp.block != new.stamp.block {
                break;
            }
            if old.span.start > new.span.start || old.span.end < new.span.end || !self.logged(old).covers(new) {
                continue;
            }
            was_exclusive = was_exclusive.max(Some(old.is_exclusive));
            // A loop that updates an element would fill the log, and only its latest round counts.
            if (old.stamp.site, old.stamp.time) == (new.stamp.site, new.stamp.time) {
                self.entries[first + index..].rotate_left(1);
                return Some(());
            }
        }
        let key = KeptLanes::layout_of(new).map(|layout| (layout, new.stamp.size));
        let latest = self.latest.filter(|(latest, _)| key == Some(*latest)).map(|it| it.1);
        let known = latest.or_else(|| self.by_layout.get(&key?).copied());
        let (arrangement, bytes) = match known.filter(|&it| self.arrangements[it as usize].lanes.are_those_of(new)) {
            Some(known) => (known, size_of::<Entry>()),
            None => (self.arrangements.len() as u32, size_of::<Entry>() + self.arrange(new, key, uses)),
        };
        self.latest = key.map(|key| (key, arrangement));
        let (reach, writes) = (&self.arrangements[arrangement as usize].reach, new.stamp.class.writes());
        let kind = match (was_exclusive, writes) {
            (Some(true), _) | (Some(false), false) => None,
            (Some(false), true) => Some(Use::Update),
            (None, true) => Some(Use::Write),
            (None, false) => Some(Use::Read),
        };
        let fresh_bytes = if let Some(kind) = kind { uses.add(new, reach, kind)? } else { 0 };
        self.room = (self.room + fresh_bytes * BYTES_FOR_TWO / 2).checked_sub(bytes)?;
        let (stamp, span, is_exclusive) = (new.stamp, new.span.clone(), writes || was_exclusive == Some(true));
        self.quota
            .take(bytes)
            .then(|| self.entries.push(Entry { stamp, span, barrier_time, arrangement, is_exclusive }))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
    }

    /// The entries from `first` on are those of a gang.
    pub fn end_gang(&mut self, first: usize, blocks: &[u64]) {
        self.gangs.push((first..self.len(), blocks.iter().map(|&block| block as u32).collect()));
    }

    /// No two logged accesses conflict, so no more of their order is needed than the barriers that let records go.
    pub fn replay(&mut self, current: &mut AccessCheck<'_, '_>, record: &mut dyn FnMut(&mut AccessCheck<'_, '_>)) {
        self.quota.give_all_back();
        let (mut order, locks) = (BlockOrder::new(0), &Default::default());
        self.drain(&mut |Logged { stamp, span, offsets, lanes }, barrier_time| {
            let mut access = current.access.clone();
            (order.block, order.now, order.barrier_time) = (stamp.block, stamp.time, barrier_time);
            (access.site, access.strength, access.size) = (stamp.site, Strength::default(), stamp.size.into());
            (access.span, access.offsets, access.lanes, access.writers) = (span, offsets, lanes, lanes);
            access.kind = if stamp.class.writes() { AccessKind::Write } else { AccessKind::Read };
            let (order, access, class, findings) = (&order, &access, stamp.class, &mut *current.findings);
            record(&mut AccessCheck { order, locks, access, class, findings, ..*current });
        });
    }

    /// Gives each access with its barrier time, block by block.
    fn drain(&mut self, visit: &mut dyn FnMut(Logged<'_>, u32)) {
        let (entries, mut done) = (std::mem::take(&mut self.entries), 0);
        let none = (entries.len()..entries.len(), Box::default());
        for (ganged, blocks) in std::mem::take(&mut self.gangs).into_iter().chain([none]) {
            entries[done..ganged.start].iter().for_each(|entry| visit(self.logged(entry), entry.barrier_time));
            for (member, &block) in blocks.iter().enumerate() {
                for entry in &entries[ganged.clone()] {
                    with_share(&self.logged(entry), member, block, |share| visit(share, entry.barrier_time));
                }
            }
            done = ganged.end;
        }
        (self.arrangements, self.by_layout, self.latest) = Default::default();
    }

    /// Returns the bytes that the new arrangement takes.
    #[inline(never)]
    fn arrange(&mut self, new: &Logged<'_>, key: Option<(u64, u8)>, uses: &Uses) -> usize {
        let lanes = KeptLanes::new(new, self.arrangements.last().map(|it| &it.lanes));
        let (reach, layout_bytes) = match new.offsets {
            LaneOffsets::Regular(layout) => (uses.reach_of(layout, new.stamp.size), layout.bytes()),
            _ => Default::default(),
        };
        let bytes = size_of::<Arrangement>() + lanes.bytes() + layout_bytes + size_of_val(&*reach);
        self.by_layout.extend(key.map(|key| (key, self.arrangements.len() as u32)));
        self.arrangements.push(Arrangement { lanes, reach });
        bytes
    }

    #[inline(always)]
    fn logged(&self, entry: &Entry) -> Logged<'_> {
        self.arrangements[entry.arrangement as usize].lanes.logged(entry.stamp, entry.span.clone())
    }
}
