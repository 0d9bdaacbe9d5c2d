//! Hands out a launch's blocks, no more at once than an H100 holds.

use std::ops::Range;

use super::random::{mix, permute};

/// Neighbouring blocks touch neighbouring memory, so a processor takes several at a time.
const LARGEST_BATCH: u64 = 32;
/// A seed shuffles blocks only within windows that are resident together, since programs such as look-back scans
/// rely on earlier blocks having started.
const SHUFFLE_WINDOW: u64 = 64;

pub(super) struct Dispatch {
    pub blocks: u64,
    pub finished: u64,
    claimed: u64,
    capacity: u64,
    workers: u64,
}

impl Dispatch {
    pub fn new(blocks: u64, capacity: u64, workers: usize) -> Self {
        Self { blocks, claimed: 0, finished: 0, capacity, workers: workers.max(1) as u64 }
    }

    pub fn available(&self) -> u64 {
        (self.blocks - self.claimed).min(self.capacity - (self.claimed - self.finished))
    }

    /// Positions in the order of dispatch. They count as resident from now on.
    pub fn claim(&mut self, largest: u64) -> Range<u64> {
        let fair_share = (self.blocks - self.claimed).min(self.capacity) / (2 * self.workers);
        let start = self.claimed;
        self.claimed += fair_share.min(largest).clamp(1, LARGEST_BATCH).min(self.available());
        start..self.claimed
    }
}

/// The block that is dispatched at `position`.
pub(super) fn block_at(position: u64, blocks: u64, seed: u64) -> u64 {
    if seed == 0 {
        return position;
    }
    let first = position - position % SHUFFLE_WINDOW;
    first + permute(position - first, SHUFFLE_WINDOW.min(blocks - first), mix(seed, first))
}
