//! Everything that is checked inside one launch.

mod bad_access;
mod faults;
mod hang;
mod races;
mod scene;
mod texture;
mod undefined;

use std::sync::Arc;

use warpcheck_engine::{
    Access, BlockObserver, Device, Fault, Kernel, LaunchConfig, Observer, StopReason, Synchronisation, Waiting,
};
use warpcheck_report::{Place, Reporter, Skip};

use races::{BlockRaces, LaunchRaces};
use scene::Scene;

pub struct KernelChecks {
    scene: Scene,
    races: Option<LaunchRaces>,
}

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
        let races = (!skip.races).then(|| LaunchRaces::new(device, &kernel, config));
        Arc::new(Self { scene: Scene { kernel, config: config.clone(), launched_at, skip, reporter }, races })
    }
}

impl Observer for KernelChecks {
    fn watch_blocks(self: Arc<Self>) -> Box<dyn BlockObserver> {
        Box::new(BlockChecks {
            races: self.races.as_ref().map(|launch| BlockRaces::new(&self.scene, launch)),
            launch: self,
            block: 0,
        })
    }

    fn stopped(&self, reason: StopReason, threads: &[Waiting]) {
        hang::report(&self.scene, reason, threads);
    }
}

struct BlockChecks {
    launch: Arc<KernelChecks>,
    block: u64,
    races: Option<BlockRaces>,
}

impl BlockObserver for BlockChecks {
    fn begin(&mut self, block: u64) {
        self.block = block;
        self.races.iter_mut().for_each(|races| races.begin(block));
    }

    fn access(&mut self, access: &Access<'_>) {
        if let (Some(races), Some(launch)) = (&mut self.races, &self.launch.races) {
            races.access(&self.launch.scene, launch, access);
        }
    }

    fn stored(&mut self) {
        self.races.iter().for_each(BlockRaces::stored);
    }

    fn synchronise(&mut self, event: &Synchronisation<'_>) {
        self.races.iter_mut().for_each(|races| races.synchronise(event));
    }

    fn fault(&mut self, fault: &Fault) {
        faults::report(&self.launch.scene, self.block, fault);
    }
}

impl Drop for BlockChecks {
    fn drop(&mut self) {
        self.races.iter_mut().for_each(|races| races.flush_counts(&self.launch.scene));
    }
}
