//! Takes each event of a block to the parts of the detector that it concerns.

mod verdicts;

use std::sync::Arc;

use warpcheck_engine::{Access, AccessKind, Bulk, GangRun, Synchronisation, Target};

use super::super::context::LaunchContext;
use super::LaunchRaces;
use super::bulk::BlockAgents;
use super::bulk_reads::BlockBulkReads;
use super::check::AccessCheck;
use super::class::Class;
use super::cluster::ClusterRaces;
use super::flags::StrongReads;
use super::global::{ShadowCache, StoreStatus};
use super::order::BlockOrder;
use super::pending_copies::PendingCopies;
use super::race::Findings;
use super::releases::{BlockReleases, may_acquire};
use super::reporting::{Raised, remark_on_limit};
use super::shared::SharedShadow;

/// The part of the detector that watches one block after another.
pub(in crate::kernel) struct BlockRaces {
    order: BlockOrder,
    releases: BlockReleases,
    strong_reads: StrongReads,
    global: ShadowCache,
    store_status: Arc<StoreStatus>,
    shared: SharedShadow,
    copies: PendingCopies,
    agents: BlockAgents,
    bulk_reads: BlockBulkReads,
    findings: Findings,
    raised: Raised,
    has_split_abridged_warp: bool,
}

impl BlockRaces {
    pub fn new(context: &LaunchContext, launch: &LaunchRaces) -> Self {
        Self {
            order: BlockOrder::new(context.config.threads()),
            releases: BlockReleases::new(&launch.order_pool),
            strong_reads: StrongReads::default(),
            global: ShadowCache::default(),
            store_status: launch.shadow.add_store_status(),
            shared: SharedShadow::new(context.kernel.shared_arrays.len(), &launch.history_pool),
            copies: PendingCopies::default(),
            agents: BlockAgents::default(),
            bulk_reads: BlockBulkReads::default(),
            findings: Findings::default(),
            raised: Raised::default(),
            has_split_abridged_warp: false,
        }
    }

    pub fn begin(&mut self, context: &LaunchContext, launch: &LaunchRaces, block: u64) {
        self.end_block(context, launch);
        self.order.begin(block as u32);
        if context.kernel.shares_memory || context.config.cluster_size() > 1 {
            self.order.cluster =
                Some(launch.clusters.join(&context.config, block, |it| ClusterRaces::new(context, launch, it)));
        }
        self.releases.clear();
        self.strong_reads.clear();
        self.shared.clear(&self.order);
        self.copies.clear();
        self.agents.clear();
    }

    pub fn access(&mut self, context: &LaunchContext, launch: &LaunchRaces, access: &Access<'_>) {
        self.bulk_reads.note_use(access);
        if self.releases.locks.is_any_held() && access.kind != AccessKind::Write {
            self.read_under_lock(context, access);
        }
        if access.strength.scope.is_some() {
            return self.strong_access(context, launch, access);
        }
        self.check_and_record(context, launch, access, Class::of(access));
        self.report(context, launch, access, None);
    }

    /// It is checked before it acquires anything, since it could as well have come before the release.
    #[inline(never)]
    fn strong_access(&mut self, context: &LaunchContext, launch: &LaunchRaces, access: &Access<'_>) {
        let kernel = &context.kernel;
        let read = access.strength.is_observed.then(|| self.strong_reads.dependence(kernel, access.site));
        let class = if kernel.has_volatile_accesses { launch.flags.classify(access, read) } else { Class::of(access) };
        let (is_tested, is_awaited) = read.map_or((false, false), |it| (it.is_tested, it.is_awaited));
        let unlocked = read.and_then(|it| it.expected).filter(|_| is_awaited);
        self.strong_reads.has_waited |= is_awaited && matches!(access.target, Target::Global(_));
        let has_history = self.check_and_record(context, launch, access, class);
        self.report(context, launch, access, None);
        if is_tested && has_history {
            self.strong_reads.add_tested(&self.order, access);
        }
        if !kernel.has_fences {
            return;
        }
        if may_acquire(access) {
            self.releases.read(&launch.releases, &mut self.order, access, unlocked);
        }
        if access.kind != AccessKind::Read {
            self.releases.write(&launch.releases, &mut self.order, access);
        }
    }

    #[cold]
    fn read_under_lock(&mut self, context: &LaunchContext, access: &Access<'_>) {
        if self.releases.locks.is_held_by_any(access.lanes) {
            let read = self.strong_reads.dependence(&context.kernel, access.site);
            if read.is_tested || read.is_index {
                self.releases.locks.receive(&mut self.order, access.lanes);
            }
        }
    }

    pub fn bulk_access(&mut self, context: &LaunchContext, launch: &LaunchRaces, bulk: &Bulk<'_>, access: &Access<'_>) {
        self.releases.locks.give_full_order(&mut self.order, bulk.lanes);
        let agent = self.agents.start(&launch.agents, &mut self.order, bulk, access);
        self.bulk_reads.note_use(access);
        let mut due = Vec::new();
        match (access.target, access.kind) {
            (Target::Global(buffer), AccessKind::Read)
                if !self.global.is_only_read(&launch.shadow, &buffer.allocation)
                    && is_linear_and_local(context, access) =>
            {
                if launch.bulk_reads.is_full() {
                    return;
                }
                self.bulk_reads.follow(&launch.bulk_reads, (agent.block, agent.now), access);
            }
            (Target::Shared(array), AccessKind::Write) => {
                self.bulk_reads.write(&launch.bulk_reads, array as usize, access, &mut due);
            }
            _ => {}
        }
        due.iter().for_each(|race| self.raised.raise(context, race));
        let own = std::mem::replace(&mut self.order, agent);
        self.check_and_record(context, launch, access, Class::of(access));
        self.order = own;
        self.report(context, launch, access, bulk.lanes.first_lane());
    }

    /// Says whether the memory has a history.
    #[inline(always)]
    fn check_and_record(
        &mut self,
        context: &LaunchContext,
        launch: &LaunchRaces,
        access: &Access<'_>,
        class: Class,
    ) -> bool {
        let kernel = &*context.kernel;
        let check = &mut AccessCheck {
            kernel,
            launch,
            order: &self.order,
            strong_reads: &self.strong_reads,
            locks: &self.releases.locks,
            access,
            class,
            keeps_readers: kernel.has_fences || kernel.has_partial_barriers,
            findings: &mut self.findings,
        };
        match access.target {
            Target::Global(buffer) => {
                let Some(shadow) = self.global.get(&launch.shadow, &buffer.allocation, access) else { return false };
                if access.kind == AccessKind::Write {
                    self.store_status.begin();
                }
                shadow.access(check);
            }
            Target::Shared(array) => {
                self.copies.access(array, check);
                match self.order.sharing_cluster() {
                    Some(cluster) => cluster.access(array, check),
                    None => self.shared.access(array, check),
                }
            }
        }
        true
    }

    pub fn ignores_plain_reads(&mut self, launch: &LaunchRaces, target: Target<'_>, is_quiet: bool) -> bool {
        match target {
            Target::Global(buffer) => self.global.is_only_read(&launch.shadow, &buffer.allocation),
            Target::Shared(_) => is_quiet,
        }
    }

    pub fn clear_gang(&mut self, launch: &LaunchRaces, run: &GangRun<'_>) -> bool {
        self.store_status.begin();
        self.global.defer_gang(&launch.shadow, run).is_some()
    }

    pub fn stored(&self) {
        self.store_status.end();
    }

    pub fn synchronise(&mut self, event: &Synchronisation<'_>) {
        if self.releases.locks.is_any_held() {
            self.releases.locks.synchronise(&mut self.order, event);
        }
        self.copies.synchronise(event, &self.order, &mut self.shared);
        self.agents.synchronise(event, &mut self.order);
        let barrier_time = self.order.barrier_time;
        self.order.synchronise(event);
        match event {
            Synchronisation::Block => self.shared.clear(&self.order),
            Synchronisation::Depart { .. } if self.order.barrier_time > barrier_time => {
                self.shared.forget_ordered(&self.order)
            }
            Synchronisation::Warp { lanes, is_whole: true } => self.shared.warps_met(lanes, &self.order),
            Synchronisation::Warp { is_whole: false, .. } => self.has_split_abridged_warp |= self.shared.is_abridged(),
            _ => {}
        }
    }

    /// There will be no more blocks.
    pub fn finish(&mut self, context: &LaunchContext, launch: &LaunchRaces) {
        self.end_block(context, launch);
        self.raised.flush_counts(context);
        if self.findings.has_lost_accesses {
            remark_on_limit(context, "it has more unordered accesses to the same words than can be remembered");
        }
        if context.kernel.has_fences && launch.releases.is_inexact() {
            remark_on_limit(context, "it has more releases or critical sections than can be told apart");
        }
        if launch.bulk_reads.is_full() {
            remark_on_limit(context, "it has more bulk copies with unused bytes than can be remembered");
        }
        if self.has_split_abridged_warp {
            remark_on_limit(context, "parts of a warp synchronise after too many scattered accesses to shared memory");
        }
    }

    fn end_block(&mut self, context: &LaunchContext, launch: &LaunchRaces) {
        if context.kernel.has_bulk_accesses {
            let mut due = Vec::new();
            self.bulk_reads.end_block(&launch.bulk_reads, &mut due);
            due.iter().for_each(|race| self.raised.raise(context, race));
        }
        if self.order.is_out_of_time() {
            remark_on_limit(context, "a block synchronises more than four billion times");
        }
    }
}

/// Whether a bulk read's bytes keep their order, and can go to no other block.
fn is_linear_and_local(context: &LaunchContext, access: &Access<'_>) -> bool {
    context.config.cluster_size() == 1 && !context.kernel.opcode(access.site).contains(".tensor")
}
