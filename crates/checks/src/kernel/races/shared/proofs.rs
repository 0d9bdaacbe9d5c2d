//! Sequences of accesses to shared memory, from a barrier on, that are known to have no race.
//!
//! Most blocks do in shared memory just what the block before them did, and most rounds of a loop what the round before
//! did. The sequences that have been cleared form a tree. While a block follows a path in it, each of its accesses
//! costs one comparison, and the path serves as its history.

use rustc_hash::FxHashMap;

use crate::kernel::races::kept::{KeptAccess, KeptLanes};
use crate::kernel::races::record::{Logged, Record};

const MOST_STEPS: usize = 2048;
/// A short launch would learn what it never uses.
const BARRIERS_BEFORE_LEARNING: u32 = 4;

/// The tree of cleared sequences, and the block's place in it.
#[derive(Default)]
pub(super) struct Proofs {
    steps: Vec<Step>,
    by_key: FxHashMap<Key, usize>,
    state: State,
    /// The steps since the latest barrier.
    path: Vec<usize>,
    /// The latest step, even if a barrier has come since.
    latest: usize,
    /// The block's time at the start of the path.
    origin: u32,
    barriers: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// The path is the only history.
    Following,
    /// The arrays have the history, and the path grows with it.
    Learning,
    #[default]
    Off,
}

/// Something that a block does between two barriers.
pub(super) enum Event<'a> {
    /// To the array with this number.
    Access(u32, &'a Logged<'a>),
    /// At this time, each warp with a bit has met as a whole.
    WarpBarrier { time: u32, warps: u32 },
}

/// All that tells a step from others, but for the lanes of a uniform access. It is packed for a quick comparison.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    /// The step before it, counted from 1, and the time since the start of the path.
    parent_and_time: u64,
    /// The instruction, its class and its size. A warp barrier has 0.
    what: u64,
    array_and_start: u64,
    /// The layout, or the warps at a barrier.
    lanes: u64,
}

struct Step {
    key: Key,
    /// The step that last came after it, which is tried first.
    next: usize,
    /// With its array, and its time since the start of the path.
    access: Option<(u32, KeptAccess)>,
}

impl Proofs {
    /// The history is empty at this time.
    #[inline]
    pub fn restart(&mut self, time: u32) {
        self.path.clear();
        self.barriers = self.barriers.saturating_add(1);
        (self.origin, self.state) =
            (time, if self.barriers > BARRIERS_BEFORE_LEARNING { State::Following } else { State::Off });
    }

    /// Starts a path with reads that the arrays have, all from `time` on. Says whether it is now the only history.
    pub fn restart_with<'a>(&mut self, time: u32, reads: impl Iterator<Item = (u32, Logged<'a>)>) -> bool {
        self.restart(time);
        for (array, read) in reads {
            let event = Event::Access(array, &read);
            if !self.follow(&event) {
                // The arrays have the history already.
                self.hand_over(read.stamp.block, |_, _| {});
                self.learn(&event);
            }
        }
        self.state == State::Following
    }

    /// Says whether the event is known to be clear after those before it, and is now in the path.
    #[inline(always)]
    pub fn follow(&mut self, event: &Event<'_>) -> bool {
        let Some(key) = (self.state == State::Following).then(|| self.key(event)).flatten() else { return false };
        let Some(expected) = self.steps.get(self.latest).map(|latest| latest.next) else { return false };
        let step = if self.steps[expected].key == key { Some(expected) } else { self.find(key) };
        let has_same_lanes = |&step: &usize| match (&self.steps[step].access, event) {
            (Some((_, kept)), Event::Access(_, access)) => kept.lanes.are_those_of(access),
            _ => true,
        };
        step.filter(has_same_lanes).map(|step| self.take(step)).is_some()
    }

    /// Hands over the accesses of the path, each with its array, if it is the only history.
    #[inline]
    pub fn hand_over(&mut self, block: u32, mut add: impl FnMut(u32, &Logged<'_>)) {
        if self.state != State::Following {
            return;
        }
        self.state = State::Learning;
        for (array, kept) in self.path.iter().filter_map(|&step| self.steps[step].access.as_ref()) {
            let stamp = Record { block, time: self.origin + kept.stamp.time, ..kept.stamp };
            add(*array, &Logged { stamp, ..kept.logged() });
        }
    }

    /// The event has been cleared by nothing but the events before it in the path.
    #[inline]
    pub fn learn(&mut self, event: &Event<'_>) {
        let may_learn = self.state == State::Learning && self.steps.len() < MOST_STEPS;
        match may_learn.then(|| self.key(event)).flatten() {
            Some(key) if !self.by_key.contains_key(&key) => self.add_step(key, event),
            _ => self.stop(),
        }
    }

    /// Until the next barrier, the history is more than a path can tell. It must have been handed over.
    #[inline]
    pub fn stop(&mut self) {
        self.state = State::Off;
    }

    #[inline(always)]
    fn key(&self, event: &Event<'_>) -> Option<Key> {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        let (time, what, array_and_start, lanes) = match *event {
            Event::WarpBarrier { time, warps } => (time, 0, 0, warps.into()),
            Event::Access(array, access) => {
                let Record { time, site, class, size, .. } = access.stamp;
                let what = pair(site.0, class.bit().ilog2() << 8 | u32::from(size));
                (time, what, pair(array, access.span.start as u32), KeptLanes::layout_of(access)?)
            }
        };
        let parent = self.path.last().map_or(0, |&step| step as u32 + 1);
        Some(Key { parent_and_time: pair(parent, time - self.origin), what, array_and_start, lanes })
    }

    #[inline(never)]
    fn find(&self, key: Key) -> Option<usize> {
        self.by_key.get(&key).copied()
    }

    #[inline(always)]
    fn take(&mut self, step: usize) {
        self.steps[self.latest].next = step;
        self.path.push(step);
        self.latest = step;
    }

    #[cold]
    fn add_step(&mut self, key: Key, event: &Event<'_>) {
        let mut access =
            if let Event::Access(array, access) = *event { Some((array, KeptAccess::new(access, None))) } else { None };
        access.iter_mut().for_each(|(_, kept)| kept.stamp.time -= self.origin);
        self.by_key.insert(key, self.steps.len());
        self.steps.push(Step { key, next: 0, access });
        self.take(self.steps.len() - 1);
    }
}
