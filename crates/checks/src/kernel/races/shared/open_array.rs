//! The history of a shared array that other blocks or bulk accesses can reach, so that no barrier ends it.
//!
//! Such an array mostly holds tiles that are written at once, and then read many times. A read that plainly follows
//! every write near it is only noted as a whole. It joins the pages if a write comes that may not follow it.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_engine::Site;

use crate::kernel::races::check::AccessCheck;
use crate::kernel::races::class::Class;
use crate::kernel::races::history::Pages;
use crate::kernel::races::kept::{KeptAccess, KeptLanes};
use crate::kernel::races::quota::Pool;
use crate::kernel::races::record::Logged;

const MOST_READS: usize = 2048;
/// With more writes than this, those of a block are joined.
const FEW_WRITES: usize = 64;
const MOST_WRITES: usize = 256;
/// Nothing stands for a read that joins the pages late, so after this many, reads go there at once.
const MOST_LATE: usize = 256;

/// The history of one array.
#[derive(Default)]
pub(in crate::kernel::races) struct OpenArray {
    pages: Pages,
    /// Between them, they cover every write in the pages.
    writes: Vec<Writes>,
    /// By block, instruction, start and layout, the latest read that is not in the pages.
    reads: FxHashMap<(u32, Site, u64, u64), KeptAccess>,
    /// It holds all of those.
    read_span: Range<u64>,
    late_reads: usize,
}

/// A block has written within a span, at this time or earlier.
struct Writes {
    block: u32,
    time: u32,
    span: Range<u64>,
}

impl OpenArray {
    pub fn access(&mut self, check: &mut AccessCheck<'_, '_>) {
        let new = check.logged();
        if new.stamp.class.writes() {
            self.page_unordered_reads(check);
            self.note_write(&new);
        } else if self.note_read(&new, check) {
            return;
        }
        self.pages.check_and_add(check);
    }

    /// Adds a write that needs no checking.
    pub fn add(&mut self, write: &Logged<'_>, pool: &Arc<Pool>) {
        self.note_write(write);
        self.pages.add(write, pool);
    }

    /// Says whether the read races with nothing, and is now accounted for.
    fn note_read(&mut self, new: &Logged<'_>, check: &AccessCheck<'_, '_>) -> bool {
        let is_ordered = |old: &Writes| {
            !overlap(&old.span, &new.span) || check.order.is_before_lanes(old.block, old.time, new.lanes)
        };
        let may_note = self.late_reads < MOST_LATE && self.writes.len() < MOST_WRITES && !check.is_special();
        let Some(layout) = KeptLanes::layout_of(new).filter(|_| may_note && new.stamp.class == Class::READ) else {
            return false;
        };
        if !self.writes.iter().all(is_ordered) {
            return false;
        }
        let key = (new.stamp.block, new.stamp.site, new.span.start, layout);
        if let Some(earlier) = self.reads.get_mut(&key) {
            return earlier.lanes.are_those_of(new).then(|| earlier.stamp = new.stamp).is_some();
        }
        let has_room = self.reads.len() < MOST_READS;
        if has_room {
            self.read_span = if self.reads.is_empty() { new.span.clone() } else { hull(&self.read_span, &new.span) };
            self.reads.insert(key, KeptAccess::new(new, None));
        }
        has_room
    }

    fn page_unordered_reads(&mut self, check: &AccessCheck<'_, '_>) {
        let (span, before) = (&check.access.span, self.reads.len());
        if !overlap(&self.read_span, span) {
            return;
        }
        self.reads.retain(|_, read| {
            let read = read.logged();
            let may_stay =
                !overlap(&read.span, span) || check.order.are_before_all(read.stamp.block, read.lanes, read.stamp.time);
            if !may_stay {
                self.pages.add(&read, &check.launch.history_pool);
            }
            may_stay
        });
        self.late_reads += before - self.reads.len();
    }

    fn note_write(&mut self, new: &Logged<'_>) {
        let (block, time, count) = (new.stamp.block, new.stamp.time, self.writes.len());
        let growth = |old: &Writes| {
            let joined = hull(&old.span, &new.span);
            joined.end - joined.start - (old.span.end - old.span.start).min(new.span.end - new.span.start)
        };
        match self.writes.iter_mut().filter(|old| old.block == block).min_by_key(|old| growth(old)) {
            Some(old) if count >= FEW_WRITES || old.span == new.span => {
                (old.time, old.span) = (old.time.max(time), hull(&old.span, &new.span));
            }
            _ if count < MOST_WRITES => self.writes.push(Writes { block, time, span: new.span.clone() }),
            _ => {}
        }
    }
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start < other.end && other.start < one.end
}

fn hull(one: &Range<u64>, other: &Range<u64>) -> Range<u64> {
    one.start.min(other.start)..one.end.max(other.end)
}
