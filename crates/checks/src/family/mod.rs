//! Races among the members of a family: a grid and all that it launches, or the nodes that a conditional node runs.
//!
//! Members form a tree, and two of them are ordered by how their branches stand under their nearest common ancestor
//! (`member`). As in SP-bags (Feng and Leiserson, 1997), each byte keeps its last writer and one reader, and a reader
//! gives way only to one that is ordered after it.
//!
//! What it can miss: a block that uses the value of an atomic or volatile read of global memory counts as ordered after
//! all that the family had done by then, with or without fences. Stores of the value that is there already are silent.

mod member;
mod watch;
mod wording;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;
use rangemap::RangeMap;
use rustc_hash::FxHashMap;
use warpcheck_engine::memory::Allocation;
use warpcheck_engine::{AccessKind, Site};
use warpcheck_report::Reporter;

pub use member::{LaunchPoint, Member, Position, Turn};
pub use watch::BlockWatch;

pub struct FamilyRaces {
    reporter: Arc<Reporter>,
    /// Advances at each launch, at each barrier of a grid that launches, and at each read of a flag.
    time: AtomicU64,
    /// By the buffer's address.
    histories: Mutex<FxHashMap<u64, History>>,
}

#[derive(Default)]
struct History {
    writers: RangeMap<u64, Stamp>,
    readers: RangeMap<u64, Stamp>,
}

/// Who made an access. Neighbouring bytes with equal stamps share one entry.
#[derive(Clone, PartialEq, Eq)]
struct Stamp {
    member: Arc<Member>,
    /// Absent for a copy or a memset.
    site: Option<Site>,
    kind: AccessKind,
    is_strong: bool,
    size: u32,
    /// The time, the block and the threads matter only in a grid that launches. Others give the time of their start.
    time: u64,
    block: u64,
    threads: Threads,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Threads {
    One(usize),
    /// Each has the element after its neighbour's, and thread 0 would have the one at this offset.
    InLine(u64),
}

/// An access that is being checked.
struct Touch<'a> {
    allocation: &'a Allocation,
    stamp: Stamp,
    /// It is ordered after all that the family did before this time.
    informed: u64,
    /// Whether it leaves these bytes as they are.
    rewrites: &'a dyn Fn(Range<u64>) -> bool,
}

impl FamilyRaces {
    pub fn new(reporter: Arc<Reporter>) -> Self {
        Self { reporter, time: AtomicU64::new(0), histories: Mutex::default() }
    }

    /// Called when all that the member waits for is complete.
    pub fn start(&self, member: &Member) {
        member.start(self.now());
    }

    /// Checks one side of a copy or a memset.
    pub fn bulk(
        &self,
        member: &Arc<Member>,
        allocation: &Allocation,
        kind: AccessKind,
        rows: impl Iterator<Item = Range<u64>>,
    ) {
        let stamp = Stamp::of_member(member, None, kind, 1);
        let touch = Touch { allocation, stamp, informed: member.informed(), rewrites: &|_| false };
        let mut histories = self.histories.lock();
        let history = histories.entry(allocation.base).or_default();
        rows.for_each(|row| history.add(&self.reporter, &touch, row));
    }

    fn now(&self) -> u64 {
        self.time.load(SeqCst)
    }

    /// Returns a time that is later than that of every access so far.
    fn tick(&self) -> u64 {
        self.time.fetch_add(1, SeqCst) + 1
    }
}

impl History {
    fn add(&mut self, reporter: &Reporter, touch: &Touch<'_>, bytes: Range<u64>) {
        let check = |earlier: &Stamp, shared: Range<u64>| {
            if let Some(byte) = touch.first_unordered(earlier, shared) {
                wording::report(reporter, touch.allocation, earlier, &touch.stamp, byte);
            }
        };
        let conflicts = |(_, earlier): &(Range<u64>, &Stamp)| {
            earlier.member != touch.stamp.member && !(earlier.is_strong && touch.stamp.is_strong)
        };
        let changes = |(shared, earlier): &(Range<u64>, &Stamp)| {
            touch.first_unordered(earlier, shared.clone()).is_some()
                && !(earlier.kind == AccessKind::Write && (touch.rewrites)(shared.clone()))
        };
        within(&self.writers, &bytes).filter(conflicts).filter(changes).for_each(|(shared, it)| check(it, shared));
        if touch.stamp.kind != AccessKind::Read {
            within(&self.readers, &bytes).filter(conflicts).for_each(|(shared, it)| check(it, shared));
            return self.writers.insert(bytes, touch.stamp.clone());
        }
        let mut is_known = false;
        let mut kept = Vec::new();
        for (shared, earlier) in within(&self.readers, &bytes) {
            is_known |= shared == bytes && *earlier == touch.stamp;
            kept.extend(touch.first_unordered(earlier, shared.clone()).map(|_| shared));
        }
        let mut start = bytes.start;
        for stretch in kept.into_iter().chain(std::iter::once(bytes.end..bytes.end)) {
            if start < stretch.start && !is_known {
                self.readers.insert(start..stretch.start, touch.stamp.clone());
            }
            start = stretch.end;
        }
    }
}

/// The entries that share bytes with `bytes`, each with those bytes.
fn within<'a>(map: &'a RangeMap<u64, Stamp>, bytes: &'a Range<u64>) -> impl Iterator<Item = (Range<u64>, &'a Stamp)> {
    map.overlapping(bytes).map(|(range, stamp)| (range.start.max(bytes.start)..range.end.min(bytes.end), stamp))
}

impl Touch<'_> {
    /// The first of `bytes` whose earlier access is not ordered before this one.
    fn first_unordered(&self, earlier: &Stamp, bytes: Range<u64>) -> Option<u64> {
        if earlier.time < self.informed {
            return None;
        }
        match earlier.member.relation_to(&self.stamp.member) {
            member::Relation::Ordered => None,
            member::Relation::Launched(point) => {
                let mut elements = bytes.step_by(earlier.size as usize);
                elements.find(|&byte| !point.follows(earlier.block, earlier.thread_at(byte), earlier.time))
            }
            _ => Some(bytes.start),
        }
    }
}

impl Stamp {
    fn of_member(member: &Arc<Member>, site: Option<Site>, kind: AccessKind, size: u32) -> Self {
        let (time, threads) = (member.started(), Threads::One(0));
        Self { member: member.clone(), site, kind, is_strong: false, size, time, block: 0, threads }
    }

    fn thread_at(&self, byte: u64) -> usize {
        match self.threads {
            Threads::One(thread) => thread,
            Threads::InLine(origin) => (byte.wrapping_sub(origin) / u64::from(self.size)) as usize,
        }
    }
}
