//! The history of a block's shared memory since its last barrier.
//!
//! Between two barriers an array is mostly either only read, or accessed by each thread at its own places. So accesses
//! are just logged, and compared as wholes. Only when two may really touch each other is the log replayed into pages.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_engine::Mask;
use warpcheck_engine::memory::{Layout, Spread};

use super::history::Page;
use super::judge::Judge;
use super::record::{Class, Classes, Record};

/// Beyond these, the log costs more than pages do.
const MOST_ENTRIES: usize = 8192;
const MOST_OFFSETS: usize = 1 << 18;
const MOST_COMPARED: usize = 192;
const MOST_LAYOUTS: usize = 24;
/// Once a log is no longer short, a loop's accesses are looked for among the latest entries.
const SHORT_LOG: usize = 32;
const RECENT: usize = 6;

/// How far apart the threads can be that touch one byte in two accesses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    Thread,
    Warp,
    Block,
}

/// For pairs of regular accesses, by their layouts, distance and sizes.
type Closenesses = FxHashMap<(u64, u64, i64, u8, u8), Closeness>;

pub(super) struct SharedShadow {
    arrays: Vec<ArrayShadow>,
    closenesses: Closenesses,
}

#[derive(Default)]
struct ArrayShadow {
    reads: Vec<Entry>,
    writes: Vec<Entry>,
    /// What entries refer to. Layouts stay from one barrier to the next, which spares counting references to them.
    layouts: Vec<Arc<Layout>>,
    masks: Vec<Mask>,
    offsets: Vec<u32>,
    classes: Classes,
    is_used: bool,
    is_paged: bool,
    pages: Vec<Page>,
}

struct Entry {
    stamp: Record,
    hull: Range<u64>,
    lanes: Lanes,
}

enum Lanes {
    Regular { layout: usize },
    Uniform { mask: usize },
    Scattered { mask: usize, offsets: usize },
}

impl SharedShadow {
    pub fn new(arrays: usize) -> Self {
        Self {
            arrays: std::iter::repeat_with(ArrayShadow::default).take(arrays).collect(),
            closenesses: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        for array in self.arrays.iter_mut().filter(|array| array.is_used) {
            array.clear_log();
            if std::mem::take(&mut array.is_paged) {
                array.pages.iter_mut().for_each(Page::clear);
            }
            (array.classes, array.is_used) = (Classes::default(), false);
        }
    }

    #[inline]
    pub fn access(&mut self, array: u32, judge: &mut Judge<'_, '_>) {
        let (array, stamp, access) = (&mut self.arrays[array as usize], judge.stamp(), judge.access);
        array.is_used = true;
        if !array.is_paged && array.is_harmless(&stamp, judge, &mut self.closenesses) {
            return array.log(stamp, access.hull.clone(), access.spread, access.lanes);
        }
        array.replay_log();
        judge.for_each_record(|judge, index, record| page(&mut array.pages, index).add(index, record, Some(judge)));
    }

    /// Adds an access that needs no judging.
    pub fn add(&mut self, array: u32, stamp: Record, hull: Range<u64>, spread: Spread<'_>, lanes: &Mask) {
        let array = &mut self.arrays[array as usize];
        array.is_used = true;
        array.log(stamp, hull, spread, lanes);
        if array.is_paged {
            array.replay_log();
        }
    }
}

impl ArrayShadow {
    #[inline]
    fn is_harmless(&self, stamp: &Record, judge: &Judge<'_, '_>, closenesses: &mut Closenesses) -> bool {
        let access = judge.access;
        let is_one_thread = || access.lanes.first_lane() == access.lanes.last_lane();
        let is_apart =
            || matches!(access.spread, Spread::Regular(layout) if layout.closest >= access.size) || is_one_thread();
        let is_full = self.reads.len() + self.writes.len() >= MOST_ENTRIES || self.offsets.len() >= MOST_OFFSETS;
        let is_partly_failed = !std::ptr::eq(access.writers, access.lanes);
        if is_full || is_partly_failed || stamp.class == Class::Write && !is_apart() {
            return false;
        }
        if !self.classes.may_conflict(stamp.class, true) {
            return true;
        }
        let reads = if stamp.class.writes() { self.reads.as_slice() } else { &[] };
        let keeps_clear = |entry: &Entry| {
            if entry.hull.end <= access.hull.start
                || access.hull.end <= entry.hull.start
                || !entry.stamp.class.conflicts(stamp.class, true)
            {
                return true;
            }
            match (&entry.lanes, access.spread) {
                (Lanes::Regular { layout }, Spread::Regular(new)) => {
                    let old = &self.layouts[*layout];
                    let distance = access.hull.start.wrapping_sub(entry.hull.start) as i64;
                    let is_repeat =
                        old.id == new.id && distance == 0 && new.closest >= access.size.max(entry.stamp.size.into());
                    let key = (old.id, new.id, distance, entry.stamp.size, stamp.size);
                    let study = || closeness(old, entry.stamp.size, new, stamp.size, distance);
                    is_repeat
                        || match *closenesses.entry(key).or_insert_with(study) {
                            Closeness::Thread => true,
                            Closeness::Warp => judge.order.have_warps_met(new.lanes.warps(), entry.stamp.time),
                            Closeness::Block => false,
                        }
                }
                (Lanes::Uniform { mask }, _) => is_one_thread() && self.masks[*mask].is(access.lanes),
                _ => false,
            }
        };
        self.writes.len() + reads.len() <= MOST_COMPARED && self.writes.iter().chain(reads).all(keeps_clear)
    }

    #[inline]
    fn log(&mut self, stamp: Record, hull: Range<u64>, spread: Spread<'_>, lanes: &Mask) {
        self.classes.insert(stamp.class);
        let entries = if stamp.class.writes() { &mut self.writes } else { &mut self.reads };
        let is_same = |entry: &&mut Entry| {
            entry.stamp.site == stamp.site
                && entry.hull == hull
                && match (&entry.lanes, spread) {
                    (Lanes::Regular { layout }, Spread::Regular(new)) => Arc::ptr_eq(&self.layouts[*layout], new),
                    (Lanes::Uniform { mask }, Spread::Uniform) => self.masks[*mask].is(lanes),
                    _ => false,
                }
        };
        let recent = if entries.len() < SHORT_LOG { 0 } else { RECENT };
        if let Some(entry) = entries.iter_mut().rev().take(recent).find(is_same) {
            return entry.stamp = stamp;
        }
        let mut mask = || {
            if !self.masks.last().is_some_and(|last| last.is(lanes)) {
                self.masks.push(*lanes);
            }
            self.masks.len() - 1
        };
        let lanes = match spread {
            Spread::Regular(layout) => {
                let known = self.layouts.iter().rev().take(MOST_LAYOUTS).position(|known| Arc::ptr_eq(known, layout));
                self.layouts.extend(known.is_none().then(|| layout.clone()));
                Lanes::Regular { layout: self.layouts.len() - 1 - known.unwrap_or(0) }
            }
            Spread::Uniform => Lanes::Uniform { mask: mask() },
            Spread::Scattered(offsets) => {
                self.offsets.extend_from_slice(offsets);
                Lanes::Scattered { mask: mask(), offsets: self.offsets.len() - offsets.len() }
            }
        };
        entries.push(Entry { stamp, hull, lanes });
    }

    fn replay_log(&mut self) {
        self.is_paged = true;
        for entry in self.writes.iter().chain(&self.reads) {
            let (spread, lanes) = match entry.lanes {
                Lanes::Regular { layout } => (Spread::Regular(&self.layouts[layout]), &self.layouts[layout].lanes),
                Lanes::Uniform { mask } => (Spread::Uniform, &self.masks[mask]),
                Lanes::Scattered { mask, offsets } => (Spread::Scattered(&self.offsets[offsets..]), &self.masks[mask]),
            };
            spread.for_each_run(lanes, |mut run| {
                run.offset += entry.hull.start;
                entry.stamp.for_each_page(run, |index, record| page(&mut self.pages, index).add(index, record, None));
            });
        }
        self.clear_log();
    }

    #[inline]
    fn clear_log(&mut self) {
        self.reads.clear();
        self.writes.clear();
        self.masks.clear();
        self.offsets.clear();
        if self.layouts.len() > MOST_LAYOUTS {
            self.layouts.clear();
        }
    }
}

#[inline]
fn page(pages: &mut Vec<Page>, index: usize) -> &mut Page {
    if pages.len() <= index {
        pages.resize_with(index + 1, Page::default);
    }
    &mut pages[index]
}

#[cold]
fn closeness(old: &Layout, old_size: u8, new: &Layout, new_size: u8, distance: i64) -> Closeness {
    let mut starts: Vec<(i64, usize)> = old.lanes.lanes().map(|lane| (old.offsets[lane].into(), lane)).collect();
    starts.sort_unstable();
    let pairs = new.lanes.lanes().flat_map(|lane| {
        let start = distance + i64::from(new.offsets[lane]);
        let touching = &starts[starts.partition_point(|&(old, _)| old + i64::from(old_size) <= start)..];
        touching
            .iter()
            .take_while(move |&&(old, _)| old < start + i64::from(new_size))
            .map(move |&(_, owner)| owner ^ lane)
    });
    let mut closest = Closeness::Thread;
    for differing_bits in pairs {
        match differing_bits {
            0 => {}
            1..32 => closest = Closeness::Warp,
            _ => return Closeness::Block,
        }
    }
    closest
}
