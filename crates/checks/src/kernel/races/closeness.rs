//! How far apart the threads can be that touch one byte in two regular accesses.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use warpcheck_engine::memory::Layout;

const MOST_KNOWN: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) enum Closeness {
    Thread,
    Warp,
    Block,
}

/// By the two layouts, and by the distance and sizes together.
#[derive(Default)]
pub(super) struct Closenesses(FxHashMap<(u64, u64, u64), Closeness>);

/// With the bytes that each lane accesses.
type Lanes<'a> = (&'a Layout, u8);

impl Closenesses {
    /// Each worker keeps its own from launch to launch, as the engine does the layouts.
    #[inline]
    pub fn with<T>(act: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static KNOWN: RefCell<Closenesses> = RefCell::default());
        KNOWN.with_borrow_mut(act)
    }

    /// `distance` is from the start of the old access to that of the new.
    #[inline]
    pub fn between(&mut self, old: Lanes<'_>, new: Lanes<'_>, distance: i64) -> Closeness {
        let key = (old.0.id, new.0.id, (distance as u64) << 16 | u64::from(old.1) << 8 | u64::from(new.1));
        self.0.get(&key).copied().unwrap_or_else(|| {
            if self.0.len() == MOST_KNOWN {
                self.0.clear();
            }
            *self.0.entry(key).or_insert(study(old, new, distance))
        })
    }
}

#[cold]
fn study((old, old_size): Lanes<'_>, (new, new_size): Lanes<'_>, distance: i64) -> Closeness {
    let by_start = |layout: &Layout, start: i64| {
        let mut lanes: Vec<_> = layout.lanes.lanes().map(|it| (start + i64::from(layout.offsets[it]), it)).collect();
        lanes.sort_unstable();
        lanes
    };
    let (olds, mut first, mut closest) = (by_start(old, 0), 0, Closeness::Thread);
    for (start, lane) in by_start(new, distance) {
        first += olds[first..].iter().take_while(|(old, _)| old + i64::from(old_size) <= start).count();
        for (_, owner) in olds[first..].iter().take_while(|(old, _)| *old < start + i64::from(new_size)) {
            match owner ^ lane {
                0 => {}
                1..32 => closest = Closeness::Warp,
                _ => return Closeness::Block,
            }
        }
    }
    closest
}
