//! The barriers, shuffles and votes of a gang. Each member must make one with all of its threads or with none.

use warpcheck_alu::{Input, Mask, Row};

use super::GangState;
use super::lanes::{Across, MEMBERS, MOST_THREADS, Members, across, common, each, for_each_thread, members_in};
use crate::interpret::block::Group;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::interpret::warp::{Route, shuffle_width};
use crate::ir::{Op, Shuffle, WarpOp};

/// For each warp of each member, a bit for each thread.
pub(super) type Words = [Across<u32>; MOST_THREADS / 32];

impl Interpreter<'_> {
    /// A `__syncthreads`, which threads that are about to exit may miss.
    #[inline(always)]
    pub(super) fn meet_in_gang(&mut self, gang: &mut GangState, step: &Step<'_>) -> Option<()> {
        let (members, absent) = (members_in(step.lanes), self.members_elsewhere(step.lanes));
        gang.shared.phases.advance(members, absent == 0);
        gang.journal.meetings.get_or_insert_default().add_of_block(members);
        if let [_, predicate] = step.instruction.inputs[..] {
            self.block.registers.undefined_lanes(predicate, step.lanes).is_none().then_some(())?;
            gang.tallies = [&self.lanes_where(predicate, true, step.lanes), step.lanes].map(words_of);
        }
        (absent & members == 0).then_some(())
    }

    /// It comes straight after its barrier.
    pub(super) fn give_tally(&mut self, gang: &GangState, step: &Step<'_>) -> Option<()> {
        for (&output, words) in step.instruction.outputs.iter().zip(&gang.tallies) {
            let counts: Across<u32> =
                std::array::from_fn(|member| words.iter().map(|it| it[member].count_ones()).sum());
            bytemuck::cast_slice_mut(self.block.registers.scratch(false)).fill(counts);
            self.block.registers.commit(output, step.lanes, &self.caches.patterns);
        }
        Some(())
    }

    #[inline(never)]
    pub(super) fn exchange_in_gang(&mut self, gang: &mut GangState, step: &Step<'_>, op: WarpOp) -> Option<()> {
        let (threads, members) = (self.launch.config.threads() / MEMBERS, members_in(step.lanes));
        let (registers, inputs) = (&self.block.registers, &step.instruction.inputs);
        let is_whole = step.lanes.count() == threads as u32 * Members::count_ones(members)
            && (registers.uniform(inputs[0])? as u32).trailing_ones() as usize >= threads.min(32)
            && inputs.iter().all(|&input| registers.undefined_lanes(input, step.lanes).is_none());
        match op {
            WarpOp::Sync if is_whole && threads <= 32 => {
                gang.shared.phases.advance(members, self.members_elsewhere(step.lanes) == 0);
                gang.journal.meetings.get_or_insert_default().add_of_warp(members);
            }
            WarpOp::Ballot if is_whole => self.vote_in_gang(step),
            WarpOp::Shuffle(mode) if is_whole && threads.is_multiple_of(32) => self.shuffle_in_gang(step, mode)?,
            _ => return None,
        }
        Some(())
    }

    /// Those with a thread that is neither among `lanes` nor about to exit.
    #[inline(always)]
    fn members_elsewhere(&self, lanes: &Mask) -> Members {
        let mut absent = self.block.live.without(lanes);
        let is_leaving = |group: &&Group| {
            matches!(self.kernel.functions[group.frame.function as usize].code[group.frame.pc as usize].op, Op::Exit)
        };
        self.block.groups.iter().filter(is_leaving).for_each(|group| absent.remove_all(&group.lanes));
        members_in(&absent)
    }

    fn vote_in_gang(&mut self, step: &Step<'_>) {
        let yes = self.lanes_where(step.instruction.inputs[1], true, step.lanes);
        for (&output, voters) in step.instruction.outputs.iter().zip([&yes, step.lanes]) {
            let (words, into) = (words_of(voters), bytemuck::cast_slice_mut(self.block.registers.scratch(false)));
            for_each_thread(step.lanes, |thread, _| into[thread] = words[thread / 32]);
            self.block.registers.commit(output, step.lanes, &self.caches.patterns);
        }
    }

    fn shuffle_in_gang(&mut self, step: &Step<'_>, mode: Shuffle) -> Option<()> {
        let (registers, patterns, lanes) = (&mut self.block.registers, &self.caches.patterns, step.lanes);
        let &[_, value, distance, bounds] = &step.instruction.inputs[..] else { return None };
        let bounds = registers.uniform(bounds).filter(|&bounds| shuffle_width(bounds).is_power_of_two())? as u32;
        registers.prepare(0, value, false, patterns);
        registers.prepare(1, distance, false, patterns);
        let mut results = [(); 2].map(|()| registers.blank(false));
        follow_routes(mode, bounds, lanes, [registers.input(0, value), registers.input(1, distance)], &mut results);
        registers.set_outputs(&step.instruction.outputs, &mut results, false, lanes, patterns);
        Some(())
    }
}

/// The results are the values, and whether each lane was in range.
fn follow_routes(
    mode: Shuffle,
    bounds: u32,
    lanes: &Mask,
    [values, distances]: [Input<'_>; 2],
    results: &mut [Box<[Row]>; 2],
) {
    let [into, are_in_range] = results.each_mut().map(|rows| bytemuck::cast_slice_mut::<_, Across<u32>>(rows));
    let row = |input: Input<'_>, thread: usize| *across(input.warp::<u32>(thread / 2), thread);
    let members = members_in(lanes);
    for first in (0..into.len()).step_by(32) {
        let route =
            |member: usize| Route::new(mode, std::array::from_fn(|lane| row(distances, first + lane)[member]), bounds);
        if (first..first + 32).all(|thread| common(&row(distances, thread), members).is_some()) {
            let route = route(members.trailing_zeros() as usize);
            for lane in 0..32 {
                into[first + lane] = row(values, first + route.sources[lane] as usize % 32);
                are_in_range[first + lane] = [route.are_in_range[lane]; _];
            }
            continue;
        }
        for (member, route) in each(members).map(|member| (member, route(member))) {
            for lane in 0..32 {
                into[first + lane][member] = row(values, first + route.sources[lane] as usize % 32)[member];
                are_in_range[first + lane][member] = route.are_in_range[lane];
            }
        }
    }
}

fn words_of(lanes: &Mask) -> Words {
    let mut words = Words::default();
    for_each_thread(lanes, |thread, members| {
        for (member, word) in words[thread / 32].iter_mut().enumerate() {
            *word |= (u32::from(members) >> member & 1) << (thread % 32);
        }
    });
    words
}
