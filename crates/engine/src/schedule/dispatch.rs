//! Hands out a launch's blocks, no more at once than an H100 holds.

use std::ops::Range;

use super::LaunchConfig;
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
    /// The blocks of a cluster are handed out together.
    cluster: u64,
}

impl Dispatch {
    pub fn new(config: &LaunchConfig, capacity: u64) -> Self {
        let (blocks, workers, cluster) = (config.blocks(), config.workers.max(1) as u64, config.cluster_size().into());
        Self { blocks, claimed: 0, finished: 0, capacity, workers, cluster }
    }

    pub fn available(&self) -> u64 {
        let room = (self.blocks - self.claimed).min(self.capacity - (self.claimed - self.finished));
        room - room % self.cluster
    }

    /// Clusters, by their positions in the order of dispatch. They count as resident from now on.
    pub fn claim(&mut self, largest: u64) -> Range<u64> {
        let fair_share = (self.blocks - self.claimed).min(self.capacity) / (2 * self.workers);
        let start = self.claimed;
        let blocks = fair_share.min(largest).clamp(1, LARGEST_BATCH).next_multiple_of(self.cluster);
        self.claimed += blocks.min(self.available());
        start / self.cluster..self.claimed / self.cluster
    }
}

/// Which of `count` clusters, or blocks of a cluster, is dispatched at `position`.
pub(super) fn dispatched_at(position: u64, count: u64, seed: u64) -> u64 {
    if seed == 0 {
        return position;
    }
    let first = position - position % SHUFFLE_WINDOW;
    first + permute(position - first, SHUFFLE_WINDOW.min(count - first), mix(seed, first))
}
