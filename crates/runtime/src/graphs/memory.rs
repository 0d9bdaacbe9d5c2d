//! Memory that a graph allocates. Its address is fixed with the node, and each launch puts a fresh buffer there.

use std::sync::{Arc, LazyLock};

use super::Task;
use crate::{MemoryKind, Pool, Result, Runtime, require};

/// Keeps the accounts of all graphs.
pub fn graph_pool() -> &'static Arc<Pool> {
    static POOL: LazyLock<Arc<Pool>> = LazyLock::new(|| Arc::new(Pool::that_keeps_memory(MemoryKind::Device)));
    &POOL
}

impl Task {
    /// Returns the address too.
    pub fn allocation(runtime: &Runtime, bytes: u64) -> Result<(Self, u64)> {
        require(bytes > 0, || "a graph cannot allocate 0 bytes")?;
        let address = runtime.claim_addresses(bytes, 1)?;
        Ok((Self::Allocate { address, bytes }, address))
    }
}
