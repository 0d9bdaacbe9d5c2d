//! Hands out a launch's blocks, no more at once than the device holds.

use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::SpinLock;
use crate::config::LaunchConfig;
use crate::events::{Outcome, StopReason};
use crate::random::{mix, permute};

/// Neighbouring blocks touch neighbouring memory, so a worker takes several at a time.
const LARGEST_BATCH: u64 = 32;
/// A seed shuffles blocks only within windows that are resident together, since programs such as look-back scans
/// rely on earlier blocks having started.
const SHUFFLE_WINDOW: u64 = 64;

/// How far a launch has come, which all its workers share.
pub(super) struct Progress {
    pub dispatch: SpinLock<Dispatch>,
    /// Set when the launch ends early.
    pub ending: OnceLock<Outcome>,
    /// The clusters that are dispatched in the place of others.
    pub swapped: FxHashMap<u64, u64>,
}

/// Which of a launch's blocks have been handed out, and which have finished.
pub(super) struct Dispatch {
    pub blocks: u64,
    pub finished: u64,
    /// Those of the finished blocks that did not get to their end.
    pub abandoned: u64,
    claimed: u64,
    capacity: u64,
    workers: u64,
    /// The blocks for each worker that is woken at the start.
    share: u64,
    /// The blocks of a cluster are handed out together.
    cluster: u64,
    /// The positions that nobody has claimed, in order.
    stripes: Vec<Range<u64>>,
    /// Blocks that wait for their neighbours would wait for a whole batch, or a whole stripe.
    is_one_by_one: bool,
    /// So many blocks are handed out singly in any case, so that all workers start on them.
    urgent: u64,
}

impl Progress {
    /// Makes these distinct clusters the first to be dispatched.
    pub fn put_first(&mut self, clusters: &[u64]) {
        let mut places = FxHashMap::default();
        for (place, &cluster) in (0..).zip(clusters) {
            let (old_place, displaced) = (*places.get(&cluster).unwrap_or(&cluster), self.cluster_at(place));
            self.swapped.extend([(old_place, displaced), (place, cluster)]);
            places.extend([(displaced, old_place), (cluster, place)]);
        }
        let dispatch = self.dispatch.get_mut();
        dispatch.urgent = (clusters.len() as u64).next_multiple_of(SHUFFLE_WINDOW) * dispatch.cluster;
    }

    pub fn cluster_at(&self, place: u64) -> u64 {
        *self.swapped.get(&place).unwrap_or(&place)
    }
}

impl Dispatch {
    pub fn new(config: &LaunchConfig, capacity: u64, may_poll: bool, woken: usize) -> Self {
        let (blocks, workers, cluster) = (config.blocks(), config.workers.max(1) as u64, config.cluster_size().into());
        let (stripes, is_one_by_one) = (std::iter::once(0..blocks / cluster).collect(), may_poll && workers > 1);
        Self {
            blocks,
            claimed: 0,
            finished: 0,
            abandoned: 0,
            capacity,
            workers,
            share: blocks.div_ceil(woken as u64),
            cluster,
            stripes,
            is_one_by_one,
            urgent: 0,
        }
    }

    /// Absent until all blocks have finished.
    pub fn outcome(&self) -> Option<Outcome> {
        let outcome = if self.abandoned == 0 { Outcome::Completed } else { Outcome::Stopped(StopReason::Interrupted) };
        (self.finished == self.blocks).then_some(outcome)
    }

    pub fn is_all_claimed(&self) -> bool {
        self.claimed == self.blocks
    }

    pub fn available(&self) -> u64 {
        let room = (self.blocks - self.claimed).min(self.capacity - (self.claimed - self.finished));
        room - room % self.cluster
    }

    /// Clusters, by their positions in the order of dispatch. They count as resident from now on.
    ///
    /// A worker goes on after its `latest` batch, so that each has pages and cache lines to itself. One that is
    /// waiting gets the first cluster that is left. One that wants a gang gets it, unless others would then be idle.
    pub fn claim(&mut self, latest: &Range<u64>, is_waiting: bool, gang: Option<u64>) -> Range<u64> {
        let shrinking_share = || (self.blocks - self.claimed).min(self.capacity) / (2 * self.workers);
        let fair_share = gang.map_or_else(shrinking_share, |members| members.min(self.share));
        if self.available() == 0 {
            return latest.end..latest.end;
        }
        let (index, blocks) = match is_waiting || self.is_one_by_one || self.claimed < self.urgent {
            true => (0, 1),
            false => (self.stripe_from(latest.end), fair_share.clamp(1, LARGEST_BATCH).min(self.available())),
        };
        let stripe = &mut self.stripes[index];
        let batch = stripe.start..stripe.end.min(stripe.start + blocks.div_ceil(self.cluster));
        stripe.start = batch.end;
        self.stripes.retain(|stripe| !stripe.is_empty());
        self.claimed += (batch.end - batch.start) * self.cluster;
        batch
    }

    /// The stripe that starts at `position`, or else the later half of the longest.
    fn stripe_from(&mut self, position: u64) -> usize {
        self.stripes.iter().position(|stripe| stripe.start == position).unwrap_or_else(|| {
            let len = |index: &usize| self.stripes[*index].end - self.stripes[*index].start;
            let longest = (0..self.stripes.len()).max_by_key(len).unwrap_or(0);
            let Range { start, end } = self.stripes[longest];
            self.stripes[longest].end = start.midpoint(end);
            self.stripes.insert(longest + 1, start.midpoint(end)..end);
            longest + 1
        })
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
