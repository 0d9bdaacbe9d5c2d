//! State that the observers of one cluster's blocks have in common.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_engine::LaunchConfig;

/// By cluster, while some of its blocks have begun: the state, and how many have it.
pub(super) struct ByCluster<T>(Mutex<FxHashMap<u64, (Arc<T>, u32)>>);

impl<T> Default for ByCluster<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> ByCluster<T> {
    /// Call it once for each block. The state lasts for as long as one of them holds it.
    pub fn join(&self, config: &LaunchConfig, block: u64, new: impl FnOnce(u64) -> T) -> Arc<T> {
        let (cluster, mut joining) = (config.place_in_cluster(block).0, self.0.lock());
        let (state, members) = joining.remove(&cluster).unwrap_or_else(|| (Arc::new(new(cluster)), 0));
        if members + 1 < config.cluster_size() {
            joining.insert(cluster, (state.clone(), members + 1));
        }
        state
    }
}
