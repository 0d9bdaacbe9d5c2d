//! The shape and the parameters of a launch.

mod arguments;
mod coverage;

pub use arguments::Argument;
pub use coverage::{AXES, Coverage};

/// A launch that the device has accepted: the engine does not check its shape.
#[derive(Clone, Debug, Hash)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// `[1, 1, 1]` for a launch without clusters.
    pub cluster: [u32; 3],
    /// It was given a cluster shape, if only of one block.
    pub has_clusters: bool,
    pub dynamic_shared: u32,
    pub parameters: Vec<u8>,
    pub is_cooperative: bool,
    pub seed: u64,
    /// How many threads will call [`crate::Launch::work`].
    pub workers: usize,
}

impl LaunchConfig {
    /// A row of blocks for one worker, with no clusters and no dynamic shared memory.
    pub fn plain(blocks: u32, block: [u32; 3], parameters: Vec<u8>, seed: u64) -> Self {
        let (grid, cluster) = ([blocks, 1, 1], [1; 3]);
        Self {
            grid,
            block,
            cluster,
            has_clusters: false,
            dynamic_shared: 0,
            parameters,
            is_cooperative: false,
            seed,
            workers: 1,
        }
    }

    /// What a kernel loads from up to 8 bytes of its parameters. Bytes beyond them are zero.
    #[inline]
    pub(crate) fn load_parameter(&self, offset: u32, size: u32) -> u64 {
        let bytes = self.parameters.get(offset as usize..).unwrap_or_default();
        match (size, bytes.first_chunk(), bytes.first_chunk()) {
            (8, Some(&long), _) => u64::from_le_bytes(long),
            (4, _, Some(&word)) => u32::from_le_bytes(word).into(),
            _ => bytes.iter().take(size as usize).rfold(0, |value, &byte| value << 8 | u64::from(byte)),
        }
    }

    pub fn threads(&self) -> usize {
        self.block.iter().product::<u32>() as usize
    }

    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&side| u64::from(side)).product()
    }

    pub fn thread_index(&self, lane: usize) -> [u32; 3] {
        coordinates(lane as u64, self.block)
    }

    pub fn block_index(&self, block: u64) -> [u32; 3] {
        coordinates(block, self.grid)
    }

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

pub(crate) fn coordinates(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = shape.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
