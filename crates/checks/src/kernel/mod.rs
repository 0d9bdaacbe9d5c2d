//! Everything that is checked inside one launch.

mod bad_access;
mod clusters;
mod context;
mod faults;
mod float_order;
mod hang;
mod misuse;
mod operations;
mod races;
mod texture;
mod undefined;
mod visits;

use std::sync::Arc;

use warpcheck_engine::{
    Access, BlockObserver, Bulk, DeviceState, Fault, GangRun, Kernel, LaunchConfig, Observer, Site, SourceKind,
    StopReason, Synchronisation, Target, Waiting,
};
use warpcheck_report::{Place, Reporter, Skip};

use crate::launches::RecentLaunches;
use context::LaunchContext;
use float_order::FloatOrder;
pub use hang::thread_labels;
pub use races::RaceLimits;
use races::{BlockRaces, LaunchRaces};
use visits::{BlockVisits, LaunchVisits};

/// The observer that checks one launch.
pub struct KernelChecks {
    context: LaunchContext,
    races: Option<LaunchRaces>,
    visits: Option<LaunchVisits>,
    float_order: Option<FloatOrder>,
}

impl KernelChecks {
    /// Give every launch one, even with all checks skipped: it also reports asserts, hangs and what is unsupported.
    pub fn new(
        device: &DeviceState,
        kernel: Arc<Kernel>,
        config: &LaunchConfig,
        launched_at: Place,
        (skip, limits): (Skip, RaceLimits),
        reporter: Arc<Reporter>,
        launches: Arc<RecentLaunches>,
    ) -> Arc<Self> {
        let races = (!skip.races).then(|| LaunchRaces::new(device, &kernel, config, limits));
        let visits = (!skip.memory && kernel.shares_memory && config.cluster_size() > 1).then(LaunchVisits::default);
        let repeats = launches.add(kernel.clone(), config.clone(), launched_at.clone());
        let float_order = FloatOrder::for_launch(&kernel, repeats).filter(|_| !skip.races);
        Arc::new(Self {
            context: LaunchContext { kernel, config: config.clone(), launched_at, skip, reporter, launches },
            float_order,
            races,
            visits,
        })
    }
}

impl Observer for KernelChecks {
    fn watch_blocks(self: Arc<Self>) -> Box<dyn BlockObserver> {
        Box::new(BlockChecks {
            races: self.races.as_ref().map(|launch| BlockRaces::new(&self.context, launch)),
            visits: None,
            launch: self,
            block: 0,
            barriers: 0,
        })
    }

    fn stopped(&self, reason: StopReason, threads: &[Waiting]) {
        if reason == StopReason::Deadlock {
            hang::report(&self.context, threads);
        }
    }
}

struct BlockChecks {
    launch: Arc<KernelChecks>,
    block: u64,
    /// How many the block has passed.
    barriers: u32,
    races: Option<BlockRaces>,
    visits: Option<BlockVisits>,
}

impl BlockObserver for BlockChecks {
    fn begin(&mut self, block: u64) {
        (self.block, self.barriers) = (block, 0);
        let KernelChecks { context, races, visits, .. } = &*self.launch;
        self.races.iter_mut().zip(races).for_each(|(races, launch)| races.begin(context, launch, block));
        self.visits = visits.as_ref().map(|launch| BlockVisits::begin(context, launch, block));
    }

    fn end(&mut self) {
        self.visits.take().into_iter().for_each(|visits| visits.end(&self.launch.context));
    }

    fn access(&mut self, access: &Access<'_>) {
        self.visits.iter().for_each(|visits| visits.access(&self.launch.context, access, access.lanes));
        if let (Some(add), Some(order)) = (access.float_add, &self.launch.float_order) {
            order.adding(&self.launch.context, access, add, self.block, self.barriers);
        }
        if let (Some(races), Some(launch)) = (&mut self.races, &self.launch.races) {
            races.access(&self.launch.context, launch, access);
        }
    }

    fn bulk_access(&mut self, bulk: &Bulk<'_>, access: &Access<'_>) {
        self.visits.iter().for_each(|visits| visits.access(&self.launch.context, access, bulk.lanes));
        if let (Some(races), Some(launch)) = (&mut self.races, &self.launch.races) {
            races.bulk_access(&self.launch.context, launch, bulk, access);
        }
    }

    fn ignores_plain_reads(&mut self, target: Target<'_>, is_quiet: bool) -> bool {
        match (target, &mut self.races, &self.launch.races) {
            (Target::Shared(_), ..) if self.launch.context.kernel.shares_memory => false,
            (_, Some(races), Some(launch)) => races.ignores_plain_reads(launch, target, is_quiet),
            _ => true,
        }
    }

    fn may_clear_gangs(&self) -> bool {
        true
    }

    fn clear_gang(&mut self, run: &GangRun<'_>) -> bool {
        self.races.iter_mut().zip(&self.launch.races).all(|(races, launch)| races.clear_gang(launch, run))
    }

    fn stored(&mut self) {
        self.races.iter().for_each(BlockRaces::stored);
    }

    fn synchronise(&mut self, event: &Synchronisation<'_>) {
        self.barriers = self.barriers.wrapping_add(matches!(event, Synchronisation::Block).into());
        self.visits.iter().for_each(|visits| visits.synchronise(&self.launch.context, event));
        self.races.iter_mut().for_each(|races| races.synchronise(event));
    }

    fn is_undefined(&mut self, site: Site, kind: SourceKind) -> bool {
        operations::is_undefined(&self.launch.context, site, kind)
    }

    fn fault(&mut self, fault: &Fault) {
        faults::report(&self.launch.context, self.block, fault);
    }
}

impl Drop for BlockChecks {
    fn drop(&mut self) {
        let KernelChecks { context, races, .. } = &*self.launch;
        self.races.iter_mut().zip(races).for_each(|(races, launch)| races.finish(context, launch));
    }
}
