//! What each thread of a block knows to have happened before its next access.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_engine::{Barrier, Mask, Scope, Synchronisation};

use super::cluster::ClusterRaces;
use super::knowledge::{Knowledge, span};

/// Indices for things that are kept for each scope. The last is used only in a launch with clusters.
pub(super) const BLOCK: usize = 0;
pub(super) const DEVICE: usize = 1;
pub(super) const CLUSTER: usize = 2;
const SCOPES: usize = 3;

pub(super) struct BlockOrder {
    pub block: u32,
    pub now: u32,
    /// All that the block did before this time lies behind a barrier.
    pub floor: u32,
    /// Likewise within each warp.
    warp_floors: [u32; 32],
    /// What every thread has through barriers.
    common: View,
    /// By lane, once any is needed. Only the lanes in `informed` have anything.
    own: Vec<View>,
    informed: Mask,
    /// By scope, whether any view may have something that is fenced.
    has_fenced: [bool; SCOPES],
    threads: usize,
    barriers: FxHashMap<Barrier, Phases>,
    pub cluster: Option<Arc<ClusterRaces>>,
    /// The block is a made-up one, which makes a bulk access.
    pub is_agent: bool,
}

/// What has arrived at a barrier so far, and what had when its last phase completed.
#[derive(Default)]
pub(super) struct Phases {
    arrived: View,
    completed: View,
}

/// What a thread has beyond the floors. Barriers pass all of it on: in practice a fence in one thread serves for an
/// atomic in another that met it at a barrier, and much correct code relies on that.
#[derive(Clone, Default)]
struct View {
    known: Knowledge,
    /// Read from releases, but not acquired until a fence.
    glimpsed: [Knowledge; SCOPES],
    /// What the last fence makes a later strong write release, except for the thread's own accesses.
    fenced: [Knowledge; SCOPES],
    /// Those: the thread's accesses before this time.
    fenced_until: [u32; SCOPES],
}

impl View {
    fn learn(&mut self, other: &Self) {
        self.known.learn(&other.known);
        for scope in 0..SCOPES {
            self.glimpsed[scope].learn(&other.glimpsed[scope]);
            self.fenced[scope].learn(&other.fenced[scope]);
        }
    }

    /// Whether the two hold the very same values.
    fn is(&self, other: &Self) -> bool {
        let is_same = |scope: usize| {
            self.glimpsed[scope].is(&other.glimpsed[scope]) && self.fenced[scope].is(&other.fenced[scope])
        };
        self.known.is(&other.known) && (0..SCOPES).all(is_same)
    }
}

impl BlockOrder {
    pub fn new(threads: usize) -> Self {
        let (common, own, informed, has_fenced, barriers) = Default::default();
        Self {
            block: 0,
            now: 0,
            floor: 0,
            warp_floors: [0; 32],
            common,
            own,
            informed,
            has_fenced,
            threads,
            barriers,
            cluster: None,
            is_agent: false,
        }
    }

    pub fn begin(&mut self, block: u32) {
        (self.block, self.now, self.floor, self.warp_floors) = (block, 0, 0, [0; 32]);
        (self.common, self.has_fenced) = Default::default();
        self.forget_own_views();
        self.barriers.clear();
    }

    /// The order of a made-up block that follows all that `lanes` follow.
    pub fn of_agent(&self, lanes: &Mask, block: u32, now: u32) -> Self {
        let common = View { known: self.released_by(lanes, BLOCK, true), ..View::default() };
        Self { block, now, common, cluster: self.cluster.clone(), is_agent: true, ..Self::new(0) }
    }

    /// Makes `done` known to whoever sees the barrier's current phase end.
    pub fn deliver(&mut self, barrier: Barrier, done: &Knowledge) {
        self.at_barrier(barrier, |phases| phases.arrived.known.learn(done));
    }

    /// The block's cluster, if that has the history of its shared memory.
    #[inline]
    pub fn sharing_cluster(&self) -> Option<&ClusterRaces> {
        self.cluster.as_deref().filter(|cluster| cluster.shares_memory)
    }

    pub fn is_in_cluster(&self, block: u32) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.blocks.contains(&block))
    }

    /// Whether an access by `earlier` of `block` at `time` happens before what `thread` does now.
    #[inline]
    pub fn is_before(&self, block: u32, earlier: usize, time: u32, thread: usize) -> bool {
        let is_near = earlier == thread
            || time < self.floor
            || earlier / 32 == thread / 32 && time < self.warp_floors[thread / 32];
        block == self.block && is_near || self.views(thread).any(|view| view.known.covers(block, Some(earlier), time))
    }

    /// Whether all that `block` did at `time` happens before what any thread here does now.
    #[inline]
    pub fn is_before_all(&self, block: u32, time: u32) -> bool {
        block == self.block && time < self.floor || self.common.known.covers(block, None, time)
    }

    /// Whether each of these warps has met since `time`.
    #[inline]
    pub fn have_warps_met(&self, warps: impl IntoIterator<Item = usize>, time: u32) -> bool {
        warps.into_iter().all(|warp| time < self.warp_floors[warp % 32])
    }

    #[inline]
    pub fn warp_floor(&self, warp: usize) -> u32 {
        self.warp_floors[warp % 32]
    }

    /// Whether the access would happen before, had the thread run a fence.
    pub fn is_glimpsed(&self, block: u32, earlier: usize, time: u32, thread: usize) -> bool {
        self.views(thread).flat_map(|view| &view.glimpsed).any(|glimpsed| glimpsed.covers(block, Some(earlier), time))
    }

    #[inline]
    pub fn synchronise(&mut self, event: &Synchronisation<'_>) {
        match *event {
            Synchronisation::Block => {
                if !self.informed.is_empty() {
                    let gathered = self.gather(&{ self.informed });
                    self.common.learn(&gathered);
                    self.forget_own_views();
                }
                self.floor = self.now + 1;
            }
            Synchronisation::Warp { lanes, is_whole } => {
                lanes.warps().for_each(|warp| self.meet_in_warp(warp, lanes.word(warp), is_whole))
            }
            Synchronisation::Fence { lanes, scope, acquires, releases } => self.fence(lanes, scope, acquires, releases),
            Synchronisation::Arrive { lanes, barrier } | Synchronisation::AttachCopies { lanes, barrier } => {
                let mut view = self.gather(lanes);
                view.known.learn(&self.past_of(lanes, lanes));
                if self.cluster.is_some() {
                    view.learn(&self.common);
                }
                self.at_barrier(barrier, |phases| phases.arrived.learn(&view));
            }
            Synchronisation::ArriveRelaxed { lanes, barrier } => {
                let known = self.released_by(lanes, self.scope_of(barrier), false);
                self.at_barrier(barrier, |phases| phases.arrived.known.learn(&known));
            }
            Synchronisation::Complete(barrier) => self.at_barrier(barrier, |Phases { arrived, completed }| {
                // Whoever sees this phase end may have missed the one before, but not at a numbered barrier.
                *completed =
                    if matches!(barrier, Barrier::Numbered(_)) { std::mem::take(arrived) } else { arrived.clone() };
            }),
            Synchronisation::Depart { lanes, barrier } => {
                let view = self.at_barrier(barrier, |phases| phases.completed.clone());
                (0..SCOPES).for_each(|scope| self.has_fenced[scope] |= !view.fenced[scope].is_empty());
                if lanes.count() as usize == self.threads { self.common.learn(&view) } else { self.share(lanes, &view) }
            }
            Synchronisation::DepartRelaxed { lanes, barrier } => {
                let known = self.at_barrier(barrier, |phases| phases.completed.known.clone());
                self.receive(lanes, BLOCK, &known, false);
            }
            Synchronisation::CommitCopies(_) | Synchronisation::AwaitCopies { .. } => {}
            Synchronisation::CommitBulk { .. } | Synchronisation::AwaitBulk { .. } | Synchronisation::ProxyFence => {}
        }
        self.tick();
    }

    /// After four billion steps time stands still, and all later accesses of the block count as ordered.
    pub fn tick(&mut self) {
        self.now = (self.now + 1).min(u32::MAX - 1);
    }

    /// A strong read by `lanes` saw what was released to a scope.
    pub fn receive(&mut self, lanes: &Mask, scope: usize, released: &Knowledge, acquires: bool) {
        let mut view = View::default();
        *if acquires { &mut view.known } else { &mut view.glimpsed[scope] } = released.clone();
        self.share(lanes, &view);
    }

    #[inline]
    pub fn may_release(&self, scope: usize, is_release: bool) -> bool {
        is_release || self.has_fenced[scope]
    }

    /// What a strong write by `lanes` releases to a scope.
    pub fn released_by(&self, lanes: &Mask, scope: usize, is_release: bool) -> Knowledge {
        if !self.may_release(scope, is_release) {
            return Knowledge::default();
        }
        let gathered = self.gather(lanes);
        let mut released = if is_release { self.past_of(lanes, lanes) } else { gathered.fenced[scope].clone() };
        let more = if is_release { [&gathered.known, &self.common.known] } else { [&self.common.fenced[scope]; 2] };
        more.into_iter().for_each(|knowledge| released.learn(knowledge));
        released
    }

    fn at_barrier<T>(&mut self, barrier: Barrier, act: impl FnOnce(&mut Phases) -> T) -> T {
        match self.cluster.as_ref().filter(|cluster| cluster.has(barrier)) {
            Some(cluster) => act(cluster.barriers.lock().entry(barrier).or_default()),
            None => act(self.barriers.entry(barrier).or_default()),
        }
    }

    fn scope_of(&self, barrier: Barrier) -> usize {
        let is_wide = |cluster: &Arc<ClusterRaces>| barrier == Barrier::Cluster && cluster.blocks.len() > 1;
        if self.cluster.as_ref().is_some_and(is_wide) { CLUSTER } else { BLOCK }
    }

    /// The scopes that a scope includes.
    fn within(&self, scope: Scope) -> &'static [usize] {
        match (scope, self.cluster.is_some()) {
            (Scope::Block, _) | (Scope::Cluster, false) => &[BLOCK],
            (Scope::Cluster, true) => &[BLOCK, CLUSTER],
            (_, false) => &[BLOCK, DEVICE],
            (_, true) => &[BLOCK, DEVICE, CLUSTER],
        }
    }

    fn meet_in_warp(&mut self, warp: usize, bits: u32, is_whole: bool) {
        if is_whole {
            self.warp_floors[warp] = self.now + 1;
        }
        if !is_whole || self.informed.word(warp) != 0 {
            let mut lanes = Mask::EMPTY;
            lanes.set_word(warp, bits);
            let mut view = self.gather(&lanes);
            if !is_whole {
                view.known.learn(&self.past_of(&Mask::EMPTY, &lanes));
            }
            self.share(&lanes, &view);
        }
    }

    fn fence(&mut self, lanes: &Mask, scope: Scope, acquires: bool, releases: bool) {
        self.inform(lanes);
        let [acquired, released] = [acquires, releases].map(|does| if does { self.within(scope) } else { &[] });
        released.iter().for_each(|&scope| self.has_fenced[scope] = true);
        // Neighbouring lanes nearly always hold the same, so the work is done once for each stretch of them.
        let mut last: Option<(usize, View, View)> = None;
        for lane in lanes.lanes() {
            let floor = self.warp_floors[lane / 32];
            let stretch = if floor > self.floor { lane / 32 } else { usize::MAX };
            if !last.as_ref().is_some_and(|(known, before, _)| *known == stretch && before.is(&self.own[lane])) {
                let mut view = self.own[lane].clone();
                for glimpsed in self.views(lane).flat_map(|view| acquired.iter().map(|&scope| &view.glimpsed[scope])) {
                    view.known.learn(glimpsed);
                }
                let mut fenced = self.past_of(&Mask::single(lane), &Mask::EMPTY);
                fenced.learn(&view.known);
                fenced.learn(&self.common.known);
                released.iter().for_each(|&scope| view.fenced[scope].learn(&fenced));
                last = Some((stretch, self.own[lane].clone(), view));
            }
            let Some((_, _, after)) = &last else { continue };
            let mut fenced_until = self.own[lane].fenced_until;
            released.iter().for_each(|&scope| fenced_until[scope] = self.now + 1);
            self.own[lane] = View { fenced_until, ..after.clone() };
        }
    }

    /// What the floors give the warps of `floors_of`, and all that `lanes` have done themselves.
    fn past_of(&self, floors_of: &Mask, lanes: &Mask) -> Knowledge {
        if lanes.count() as usize == self.threads {
            return Knowledge::of_block(self.block, self.now + 1, 0..0, |_| 0);
        }
        let warps = floors_of.warps().filter(|&warp| self.warp_floors[warp] > self.floor);
        let threads = warps.map(|warp| warp * 32..warp * 32 + 32).fold(span_of(lanes), span);
        Knowledge::of_block(self.block, self.floor, threads, |lane| match lanes.contains(lane) {
            true => self.now + 1,
            false if floors_of.word(lane / 32) != 0 => self.warp_floors[lane / 32],
            false => 0,
        })
    }

    /// The lanes' own views as one.
    fn gather(&self, lanes: &Mask) -> View {
        let (mut all, mut previous) = (View::default(), None::<&View>);
        let lanes = lanes.intersection(&self.informed);
        for view in lanes.lanes().map(|lane| &self.own[lane]) {
            if !previous.replace(view).is_some_and(|previous| previous.is(view)) {
                all.learn(view);
            }
        }
        for scope in self
            .within(Scope::Device)
            .iter()
            .copied()
            .filter(|&scope| lanes.lanes().any(|lane| self.own[lane].fenced_until[scope] > 0))
        {
            let until = |lane| if lanes.contains(lane) { self.own[lane].fenced_until[scope] } else { 0 };
            all.fenced[scope].learn(&Knowledge::of_block(self.block, 0, span_of(&lanes), until));
        }
        all
    }

    fn share(&mut self, lanes: &Mask, view: &View) {
        self.inform(lanes);
        let mut last: Option<(View, usize)> = None;
        for lane in lanes.lanes() {
            match &last {
                Some((before, done)) if before.is(&self.own[lane]) => {
                    if !before.is(&self.own[*done]) {
                        self.own[lane] = View { fenced_until: self.own[lane].fenced_until, ..self.own[*done].clone() };
                    }
                }
                _ => {
                    last = Some((self.own[lane].clone(), lane));
                    self.own[lane].learn(view);
                }
            }
        }
    }

    fn inform(&mut self, lanes: &Mask) {
        self.own.resize_with(self.threads, View::default);
        self.informed.insert_all(lanes);
    }

    fn forget_own_views(&mut self) {
        std::mem::take(&mut self.informed).lanes().for_each(|lane| self.own[lane] = View::default());
    }

    #[inline]
    fn views(&self, thread: usize) -> impl Iterator<Item = &View> {
        std::iter::once(&self.common).chain(self.own.get(thread))
    }
}

fn span_of(lanes: &Mask) -> Range<usize> {
    lanes.first_lane().unwrap_or(0)..lanes.last_lane().map_or(0, |last| last + 1)
}
