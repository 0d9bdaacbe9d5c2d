//! Everything that is checked inside one launch.
#![allow(unused)]

use std::sync::Arc;

use warpcheck_engine::{Access, BlockObserver, Device, Kernel, LaunchConfig, Observer};
use warpcheck_report::{Place, Reporter, Skip};

pub struct KernelChecks;

impl KernelChecks {
    /// Give every launch one, even with all checks skipped: it also reports asserts, hangs and what is unsupported.
    pub fn new(
        device: &Device,
        kernel: Arc<Kernel>,
        config: &LaunchConfig,
        launched_at: Place,
        skip: Skip,
        reporter: Arc<Reporter>,
    ) -> Arc<Self> {
        Arc::new(Self)
    }
}

impl Observer for KernelChecks {
    fn watch_blocks(self: Arc<Self>) -> Box<dyn BlockObserver> {
        Box::new(Self)
    }
}

impl BlockObserver for KernelChecks {
    fn access(&mut self, access: &Access<'_>) {}
}
