//! What barriers, fences, releases and acquires do to the clocks of a block's threads.

use std::ops::Range;

use warpcheck_engine::{Mask, Scope, Synchronisation, set_bits};

use super::super::thread_clocks::{BLOCK, ThreadClocks};
use super::super::vector_clock::{VectorClock, span};
use super::BlockOrder;

impl BlockOrder {
    #[inline]
    pub fn synchronise(&mut self, event: &Synchronisation<'_>) {
        match *event {
            Synchronisation::Block => {
                if !self.lanes_with_clocks.is_empty() {
                    let gathered = self.gather(&{ self.lanes_with_clocks });
                    self.common.join(&gathered);
                    self.clear_own_clocks();
                }
                self.barrier_time = self.now + 1;
            }
            Synchronisation::Warp { lanes, is_whole } => {
                lanes.warps().for_each(|warp| self.synchronise_warp(warp, lanes.word(warp), is_whole))
            }
            Synchronisation::Untold(count) => self.now = self.now.saturating_add(count - 1).min(u32::MAX - 1),
            Synchronisation::Exchange(lanes) => return self.exchange(lanes),
            Synchronisation::Fence { lanes, scope, acquires, releases } => self.fence(lanes, scope, acquires, releases),
            Synchronisation::Arrive { lanes, barrier } | Synchronisation::AttachCopies { lanes, barrier } => {
                self.arrive(lanes, barrier)
            }
            Synchronisation::ArriveRelaxed { lanes, barrier } => self.arrive_relaxed(lanes, barrier),
            Synchronisation::Complete(barrier) => self.complete(barrier),
            Synchronisation::Depart { lanes, barrier } => self.depart(lanes, barrier),
            Synchronisation::DepartRelaxed { lanes, barrier } => self.depart_relaxed(lanes, barrier),
            Synchronisation::CommitCopies(_) | Synchronisation::AwaitCopies { .. } => {}
            Synchronisation::CommitBulk { .. } | Synchronisation::AwaitBulk { .. } | Synchronisation::ProxyFence => {}
        }
        self.tick();
    }

    /// A strong read by `lanes` saw what was released to a scope.
    pub fn receive(&mut self, lanes: &Mask, scope: usize, released: &VectorClock, acquires: bool) {
        let mut clocks = ThreadClocks::default();
        *if acquires { &mut clocks.ordered } else { &mut clocks.unacquired[scope] } = released.clone();
        self.share(lanes, &clocks);
    }

    #[inline]
    pub fn may_release(&self, scope: usize, is_release: bool) -> bool {
        is_release || self.has_fenced[scope]
    }

    /// What a strong write by `lanes` releases to a scope.
    pub fn released_by(&self, lanes: &Mask, scope: usize, is_release: bool) -> VectorClock {
        if !self.may_release(scope, is_release) {
            return VectorClock::default();
        }
        let gathered = self.gather(lanes);
        let mut released = if is_release { self.past_of(lanes, lanes) } else { gathered.fenced[scope].clone() };
        let more = if is_release { [&gathered.ordered, &self.common.ordered] } else { [&self.common.fenced[scope]; 2] };
        more.into_iter().for_each(|clock| released.join(clock));
        released
    }

    fn synchronise_warp(&mut self, warp: usize, bits: u32, is_whole: bool) {
        if is_whole {
            self.warp_barrier_times[warp] = self.now + 1;
        }
        if !is_whole || self.lanes_with_clocks.word(warp) != 0 {
            let mut lanes = Mask::EMPTY;
            lanes.set_word(warp, bits);
            let mut clocks = self.gather(&lanes);
            if !is_whole {
                clocks.ordered.join(&self.past_of(&Mask::EMPTY, &lanes));
            }
            self.share(&lanes, &clocks);
        }
    }

    /// A shuffle or a vote orders no access by itself. But it is how a lane tells its warp that it has seen a flag, so
    /// it passes on what its lanes have acquired or fenced.
    fn exchange(&mut self, lanes: &Mask) {
        for warp in set_bits(self.uneven_warps & lanes.warp_bits()) {
            let mut members = Mask::EMPTY;
            members.set_word(warp, lanes.word(warp));
            let mut clocks = self.gather(&members);
            clocks.ordered.join(&clocks.fenced[BLOCK]);
            self.share(&members, &clocks);
            self.uneven_warps &= !(u32::from(lanes.word(warp) == u32::MAX) << warp);
        }
    }

    fn fence(&mut self, lanes: &Mask, scope: Scope, acquires: bool, releases: bool) {
        self.give_own_clocks(lanes);
        let [acquired, released] = [acquires, releases].map(|does| if does { self.within(scope) } else { &[] });
        released.iter().for_each(|&scope| self.has_fenced[scope] = true);
        // Neighbouring lanes nearly always hold the same, so the work is done once for each stretch of them.
        let mut last: Option<(usize, ThreadClocks, ThreadClocks)> = None;
        for lane in lanes.lanes() {
            let barrier_time = self.warp_barrier_times[lane / 32];
            let stretch = if barrier_time > self.barrier_time { lane / 32 } else { usize::MAX };
            if !last.as_ref().is_some_and(|(last, before, _)| *last == stretch && before.is(&self.own[lane])) {
                let mut clocks = self.own[lane].clone();
                for unacquired in
                    self.clocks_of(lane).flat_map(|clocks| acquired.iter().map(|&scope| &clocks.unacquired[scope]))
                {
                    clocks.ordered.join(unacquired);
                }
                let mut fenced = self.past_of(&Mask::single(lane), &Mask::EMPTY);
                fenced.join(&clocks.ordered);
                fenced.join(&self.common.ordered);
                released.iter().for_each(|&scope| clocks.fenced[scope].join(&fenced));
                last = Some((stretch, self.own[lane].clone(), clocks));
            }
            let Some((_, _, after)) = &last else { continue };
            let mut fenced_until = self.own[lane].fenced_until;
            released.iter().for_each(|&scope| fenced_until[scope] = self.now + 1);
            self.own[lane] = ThreadClocks { fenced_until, ..after.clone() };
        }
    }

    /// What barriers order before the warps of `warps_of`, and all that `lanes` have done themselves.
    pub(super) fn past_of(&self, warps_of: &Mask, lanes: &Mask) -> VectorClock {
        if lanes.is(&self.all_lanes) {
            return self.all_before(self.now + 1);
        }
        let warps = warps_of.warps().filter(|&warp| self.warp_barrier_times[warp] > self.barrier_time);
        let threads = warps.map(|warp| warp * 32..warp * 32 + 32).fold(span_of(lanes), span);
        VectorClock::of_block(self.block, self.barrier_time, threads, |lane| match lanes.contains(lane) {
            true => self.now + 1,
            false if warps_of.word(lane / 32) != 0 => self.warp_barrier_times[lane / 32],
            false => 0,
        })
    }

    /// All that the block did before this time.
    pub(super) fn all_before(&self, time: u32) -> VectorClock {
        VectorClock::of_block(self.block, time, 0..0, |_| 0)
    }

    /// The lanes' own clocks, joined.
    pub(super) fn gather(&self, lanes: &Mask) -> ThreadClocks {
        let (mut all, mut previous) = (ThreadClocks::default(), None::<&ThreadClocks>);
        let lanes = lanes.intersection(&self.lanes_with_clocks);
        for clocks in lanes.lanes().map(|lane| &self.own[lane]) {
            if !previous.replace(clocks).is_some_and(|previous| previous.is(clocks)) {
                all.join(clocks);
            }
        }
        for scope in self
            .within(Scope::Device)
            .iter()
            .copied()
            .filter(|&scope| lanes.lanes().any(|lane| self.own[lane].fenced_until[scope] > 0))
        {
            let until = |lane| if lanes.contains(lane) { self.own[lane].fenced_until[scope] } else { 0 };
            all.fenced[scope].join(&VectorClock::of_block(self.block, 0, span_of(&lanes), until));
        }
        all
    }

    pub(super) fn share(&mut self, lanes: &Mask, clocks: &ThreadClocks) {
        self.give_own_clocks(lanes);
        let mut last: Option<(ThreadClocks, usize)> = None;
        for lane in lanes.lanes() {
            match &last {
                Some((before, done)) if before.is(&self.own[lane]) => {
                    if !before.is(&self.own[*done]) {
                        self.own[lane] =
                            ThreadClocks { fenced_until: self.own[lane].fenced_until, ..self.own[*done].clone() };
                    }
                }
                _ => {
                    last = Some((self.own[lane].clone(), lane));
                    self.own[lane].join(clocks);
                }
            }
        }
    }

    fn give_own_clocks(&mut self, lanes: &Mask) {
        self.own.resize_with(self.threads, ThreadClocks::default);
        self.lanes_with_clocks.insert_all(lanes);
        self.uneven_warps |= lanes.warp_bits();
    }
}

fn span_of(lanes: &Mask) -> Range<usize> {
    lanes.first_lane().unwrap_or(0)..lanes.last_lane().map_or(0, |last| last + 1)
}
