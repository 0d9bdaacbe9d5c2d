//! Follows one block of a launch after another.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use warpcheck_engine::memory::{Allocation, MemoryKind, Run};
use warpcheck_engine::{Access, AccessKind, BlockObserver, Bulk, Mask, Scope, Site, Synchronisation, Target};
use warpcheck_timeline::{Clock, StreamKind};

use super::Recorder;
use super::flags::Released;
use super::gatherer::{Gatherer, Held};
use super::order::BlockOrder;
use super::segment::Knowledge;
use super::usage::Usage;

/// A block that has held back this many runs of lanes no longer tells its releases apart.
const MOST_HELD: usize = 1 << 20;

/// Records what the blocks of one worker do.
pub struct BlockRecorder {
    recorder: Arc<Recorder>,
    is_checked: bool,
    /// Something may come to be ordered after a block's accesses before the launch ends.
    may_release: bool,
    /// The grids of a launch tree may store equal values, as the threads of a grid may.
    allows_rewrites: bool,
    has_clusters: bool,
    start: Arc<Knowledge>,
    order: BlockOrder,
    gatherer: Gatherer,
    /// The segment of every thread, once it has been looked up.
    segment: Option<usize>,
}

impl BlockRecorder {
    pub fn new(recorder: Arc<Recorder>) -> Self {
        let launched = recorder.launched.as_ref().expect("only a launch has blocks");
        let start = Knowledge::at_start(&recorder.work);
        Self {
            is_checked: launched.is_checked,
            may_release: launched.submits || launched.kernel.has_wide_fences,
            allows_rewrites: launched.submits || recorder.work.stream.kind == StreamKind::Device,
            has_clusters: launched.has_clusters,
            order: BlockOrder::new(&start),
            gatherer: Gatherer::default(),
            segment: None,
            start,
            recorder,
        }
    }

    /// What a child that `thread` launches now is ordered after.
    pub fn launch_point(&mut self, thread: usize) -> Clock {
        let mut clock = self.order.launch(thread);
        if let Some(whole) = self.recorder.coarse_release() {
            clock.add(whole);
            self.recorder.races.admit_coarseness();
        }
        self.segment = None;
        clock
    }

    #[inline(always)]
    fn record(&mut self, allocation: &Arc<Allocation>, access: &Access<'_>, is_signal: bool, starter: Option<usize>) {
        let holds_parameters = allocation.kind == MemoryKind::Heap && allocation.origin.place.is_none();
        if !self.is_checked || !self.recorder.has_rivals() || holds_parameters {
            return;
        }
        let usage = Usage::of(access, is_signal);
        let may_rewrite = self.allows_rewrites && usage == Usage::Plain(AccessKind::Write) && starter.is_none();
        if self.holds_back() || may_rewrite || !self.order.view.is_uniform() {
            let (site, size, time, view) = (access.site, access.size, self.order.now(), self.order.view.clone());
            let held = Held { allocation: allocation.clone(), site, usage, size, time, view, is_signal, starter };
            self.record_by_thread(held, access, may_rewrite);
        } else {
            let segment = self.segment.unwrap_or_else(|| self.segment_of(0));
            self.segment = Some(segment);
            let touch = (access.site, usage, access.size);
            self.gatherer.gathering(&self.recorder, allocation, touch, segment).add_access(access);
        }
    }

    #[inline(never)]
    fn record_by_thread(&mut self, held: Held, access: &Access<'_>, may_rewrite: bool) {
        let keeps = |lane, byte| (access.new_byte)(lane, byte) == access.byte_at(access.offset(lane) + u64::from(byte));
        let rewriters = if may_rewrite {
            access.lanes.filter(|lane| (0..access.size).all(|it| keeps(lane, it)))
        } else {
            Mask::EMPTY
        };
        if rewriters.is_empty() {
            self.gatherer.hold(held);
            access.for_each_run(|run| self.gatherer.add_run(run));
        } else {
            let rewrite =
                Held { usage: Usage::Rewrite, allocation: held.allocation.clone(), view: held.view.clone(), ..held };
            for (held, lanes) in [(held, access.lanes.without(&rewriters)), (rewrite, rewriters)] {
                self.gatherer.hold(held);
                let run = |lane| Run { lane: lane as u32, count: 1, offset: access.offset(lane), stride: 0 };
                lanes.lanes().for_each(|lane| self.gatherer.add_run(run(lane)));
            }
        }
        if self.gatherer.held_runs() > MOST_HELD {
            self.recorder.become_coarse();
        }
        if !self.holds_back() {
            self.gatherer.flush(&self.recorder, &self.order);
        }
    }

    #[inline(always)]
    fn holds_back(&self) -> bool {
        self.may_release && self.recorder.coarse_release().is_none()
    }

    fn segment_of(&mut self, thread: usize) -> usize {
        self.gatherer.index_of(&self.recorder, self.order.segment(&self.order.view, thread, self.order.now(), false))
    }

    /// An atomic or volatile access to global memory, at device scope or wider.
    #[inline(never)]
    fn strong_access(&mut self, allocation: &Arc<Allocation>, access: &Access<'_>, scope: Scope) {
        let (strength, bytes) =
            (access.strength, |lane| access.offset(lane)..access.offset(lane) + u64::from(access.size));
        let writes = access.kind != AccessKind::Read && !access.writers.is_empty();
        let is_signal = writes && (strength.releases || self.order.has_fenced(access.writers));
        // Programs older than scoped atomics set their flags with a plain atomic after `__threadfence_system()`.
        let is_for_host =
            allocation.kind.is_host_visible() && (scope == Scope::System || is_signal && self.order.has_system_fence);
        if is_for_host {
            self.recorder.start_talking_to_host();
        }
        if !self.recorder.has_rivals() {
            return;
        }
        if access.kind != AccessKind::Write
            && (strength.is_observed || strength.acquires)
            && let Some(released) = self.recorder.read_flags(allocation.base, access.lanes.lanes().map(bytes))
        {
            self.see(access.lanes, &released.clock, strength.acquires);
        }
        self.record(allocation, access, is_signal, None);
        if !is_signal {
            return;
        }
        let is_for_system = self.order.has_system_fence || strength.releases && scope == Scope::System;
        let (recorder, work) = (&self.recorder, &self.recorder.work);
        let release = |bytes, clock: Clock, is_coarse| {
            let released = Released { clock, by: Some(work.moment), is_coarse };
            recorder.races.release(
                allocation.base,
                bytes,
                (!is_for_system).then_some(work.stream.gpu),
                &released,
                is_for_host,
            );
        };
        recorder.count_releases(access.writers.count());
        if let Some(whole) = recorder.coarse_release() {
            let mut clock = self.order.view.of(access.writers.first_lane().unwrap_or(0)).seen.clone();
            clock.add(whole);
            release(None, clock, true);
        } else {
            for lane in access.writers.lanes() {
                release(Some(bytes(lane)), self.order.release(lane, !strength.releases), false);
            }
        }
    }

    /// The lanes have heard from another block or operation, which had `clock` behind it.
    fn see(&mut self, lanes: &Mask, clock: &Clock, acquires: bool) {
        let has_awaited = self.recorder.has_awaited.load(Relaxed);
        self.learn(lanes, |knowledge| {
            knowledge.seen.join(clock);
            knowledge.has_awaited |= has_awaited;
            if acquires {
                knowledge.after.join(clock);
            }
        });
    }

    fn learn(&mut self, lanes: &Mask, change: impl Fn(&mut Knowledge)) {
        self.order.view.learn(lanes, change);
        self.segment = None;
    }

    /// The lanes have waited for other threads of their block, or of their cluster.
    fn meet(&mut self, lanes: &Mask) {
        if self.has_clusters && self.recorder.has_rivals() {
            self.see(lanes, &self.recorder.learnt().unwrap_or_default(), true);
        }
        self.order.meet_as_block();
    }
}

impl BlockObserver for BlockRecorder {
    #[inline]
    fn begin(&mut self, _: u64) {
        let has_changed = self.order.has_changed(&self.start);
        if has_changed {
            self.order = BlockOrder::new(&self.start);
        }
        if self.gatherer.trim() || has_changed {
            self.segment = None;
        }
    }

    fn end(&mut self) {
        if !self.recorder.primaries.is_empty() {
            self.trigger_dependents();
        }
        if self.gatherer.held_runs() > 0 {
            self.gatherer.flush(&self.recorder, &self.order);
        }
    }

    fn access(&mut self, access: &Access<'_>) {
        match (access.target, access.strength.scope) {
            (Target::Global(buffer), None) => self.record(&buffer.allocation, access, false, None),
            (Target::Shared(_), None) => {}
            (Target::Global(buffer), Some(scope)) if scope >= Scope::Device => {
                self.strong_access(&buffer.allocation, access, scope);
            }
            (target, Some(_)) => {
                if access.kind != AccessKind::Write && access.strength.is_observed {
                    self.meet(access.lanes);
                }
                if let Target::Global(buffer) = target {
                    self.record(&buffer.allocation, access, false, None);
                }
            }
        }
    }

    fn bulk_access(&mut self, bulk: &Bulk<'_>, access: &Access<'_>) {
        if let Target::Global(buffer) = access.target {
            self.record(&buffer.allocation, access, false, bulk.lanes.first_lane());
        }
    }

    fn ignores_plain_reads(&mut self, target: Target<'_>, _: bool) -> bool {
        matches!(target, Target::Shared(_)) || !self.is_checked || !self.recorder.has_rivals()
    }

    fn may_clear_gangs(&self) -> bool {
        self.recorder.primaries.is_empty() && !(self.is_checked && self.recorder.has_rivals())
    }

    #[inline]
    fn synchronise(&mut self, event: &Synchronisation<'_>) {
        match *event {
            Synchronisation::Block => self.order.meet_as_block(),
            Synchronisation::Warp { lanes, .. } | Synchronisation::Exchange(lanes) if self.may_release => {
                self.order.meet_as_warps(lanes)
            }
            Synchronisation::Depart { lanes, .. } | Synchronisation::DepartRelaxed { lanes, .. } => self.meet(lanes),
            Synchronisation::Fence { lanes, scope, acquires, releases } if scope >= Scope::Device => {
                if acquires {
                    self.learn(lanes, |knowledge| knowledge.after = knowledge.seen.clone());
                }
                if releases {
                    self.order.fence(lanes, scope);
                }
            }
            _ => {}
        }
    }

    fn await_primaries(&mut self, lanes: &Mask) {
        if !self.recorder.primaries.is_empty() {
            self.recorder.has_awaited.store(true, Relaxed);
            self.learn(lanes, |knowledge| knowledge.has_awaited = true);
        }
    }

    fn trigger_dependents(&mut self) {
        if self.order.trigger() && self.order.view.has_awaited() {
            self.recorder.awaits_before_trigger.store(true, Relaxed);
        }
        self.segment = None;
    }

    fn heap_freed(&mut self, site: Site, lane: usize, allocation: &Arc<Allocation>) {
        if !self.recorder.races.has_history(allocation) {
            // A kernel may allocate and free millions of blocks that nothing else ever sees.
            self.recorder.footprint.forget(allocation.base);
            if self.gatherer.trim() {
                self.segment = None;
            }
        } else if self.is_checked {
            let segment = self.segment_of(lane);
            self.gatherer.gathering(&self.recorder, allocation, (site, Usage::Free, 1), segment).add(0..allocation.len);
        }
    }
}

impl Drop for BlockRecorder {
    /// A block that is cut short never ends.
    fn drop(&mut self) {
        self.gatherer.flush(&self.recorder, &self.order);
    }
}
