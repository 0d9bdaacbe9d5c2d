//! The blocks of a cluster. They start together on one processor, so only one of them runs at a time.
//!
//! If they can reach each other's shared memory, the cluster owns all of it, rank after rank, and lends it to the
//! block that runs. An access to another block's array is then an ordinary one, to an array with a higher number.

use std::sync::Arc;

use parking_lot::Mutex;
use warpcheck_alu::Mask;

use super::{Block, LaunchConfig};
use crate::memory::shared::SharedMemory;
use crate::{Barrier, Kernel, Synchronisation};

pub(crate) struct Cluster {
    /// By rank.
    pub members: Vec<Member>,
    /// Empty if each block keeps its own.
    pub shared: Vec<SharedMemory>,
}

#[derive(Clone)]
pub(crate) struct Member {
    /// As of the block's latest pause or use of the barrier.
    live: Mask,
    /// In the barrier's current phase.
    pub arrived: Mask,
    /// They arrived in a phase that is over, and have not waited for it yet.
    pub released: Mask,
}

impl Cluster {
    pub(super) fn new(config: &LaunchConfig, shared: Vec<SharedMemory>) -> Arc<Mutex<Self>> {
        let member = Member { live: Mask::first(config.threads()), arrived: Mask::EMPTY, released: Mask::EMPTY };
        Arc::new(Mutex::new(Self { members: vec![member; config.cluster_size() as usize], shared }))
    }

    /// Lends the shared memory to a block, or takes it back.
    pub(super) fn trade_shared(&mut self, kernel: &Kernel, block: &mut Block) {
        if kernel.shares_memory {
            std::mem::swap(&mut block.shared, &mut self.shared);
        }
    }

    /// Ends the barrier's phase if every thread has arrived or exited.
    pub fn settle(&mut self, block: &mut Block) {
        let member = &mut self.members[block.rank as usize];
        let exited = std::mem::replace(&mut member.live, block.live).without(&block.live);
        if !exited.is_empty() {
            block.announce(&Synchronisation::Arrive { lanes: &exited, barrier: Barrier::Cluster });
            block.note_change();
        }
        let is_begun = self.members.iter().any(|member| !member.arrived.is_empty());
        if is_begun && self.members.iter().all(|member| member.live.without(&member.arrived).is_empty()) {
            self.members.iter_mut().for_each(|member| member.released.insert_all(&std::mem::take(&mut member.arrived)));
            block.announce(&Synchronisation::Complete(Barrier::Cluster));
            block.note_signal();
        }
    }
}

impl LaunchConfig {
    pub fn cluster_size(&self) -> u32 {
        self.cluster.iter().product()
    }

    /// The cluster that a block is in, and its rank there. Both count along x, then y, then z.
    pub fn place_in_cluster(&self, block: u64) -> (u64, u32) {
        let index = self.block_index(block);
        (0..3).rev().fold((0, 0), |(cluster, rank), axis| {
            let (side, clusters) = (self.cluster[axis], self.grid[axis] / self.cluster[axis]);
            (cluster * u64::from(clusters) + u64::from(index[axis] / side), rank * side + index[axis] % side)
        })
    }

    /// The inverse of [`Self::place_in_cluster`].
    pub fn block_in_cluster(&self, mut cluster: u64, mut rank: u32) -> u64 {
        let (mut block, mut step) = (0, 1);
        for (blocks, side) in self.grid.into_iter().zip(self.cluster) {
            let clusters = u64::from(blocks / side);
            block += (cluster % clusters * u64::from(side) + u64::from(rank % side)) * step;
            (cluster, rank, step) = (cluster / clusters, rank / side, step * u64::from(blocks));
        }
        block
    }
}
