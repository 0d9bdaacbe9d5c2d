//! Barriers, votes and shuffles for which every live lane of each warp is here, so that none need wait.

use warpcheck_alu::{Input, Mask, Row, simd, vectorised};

use super::table::{Route, shuffle_width};
use crate::events::Synchronisation;
use crate::interpret::interpreter::Interpreter;
use crate::ir::{Instruction, Shuffle, WarpOp};

const MOST_ROUTES: usize = 16;

impl Interpreter<'_> {
    /// Whether it is a warp's barrier, a vote on defined values, or a shuffle of them by one distance, and none need wait.
    #[inline(always)]
    pub fn is_of_whole_warps(&self, lanes: &Mask, instruction: &Instruction, op: WarpOp) -> bool {
        let (registers, live, tables) = (&self.block.registers, &self.block.live, &self.block.exchange.tables);
        let Some(members) = registers.uniform(instruction.inputs[0]) else { return false };
        let is_whole = |warp| {
            let (here, is_idle) = (lanes.word(warp), tables.get(warp).is_none_or(|table| table.served == 0));
            let is_full = here == u32::MAX || !matches!(op, WarpOp::Shuffle(_));
            here == live.word(warp) && here & !(members as u32) == 0 && is_idle && is_full
        };
        let is_defined = || instruction.inputs.iter().all(|&input| registers.undefined_lanes(input, lanes).is_none());
        lanes.warps().all(is_whole)
            && match (op, &instruction.inputs[..]) {
                (WarpOp::Sync, _) => true,
                (WarpOp::Ballot, _) => is_defined(),
                (WarpOp::Shuffle(_), &[_, _, distance, bounds]) => {
                    let is_width_good = registers.uniform(bounds).is_some_and(|it| shuffle_width(it).is_power_of_two());
                    is_width_good && registers.uniform(distance).is_some() && is_defined()
                }
                _ => false,
            }
    }

    /// Runs an operation for which [`Self::is_of_whole_warps`] holds.
    #[inline(always)]
    pub fn run_for_whole_warps(&mut self, lanes: &Mask, instruction: &Instruction, op: WarpOp) {
        match op {
            WarpOp::Sync => return self.block.announce(&Synchronisation::Warp { lanes, is_whole: true }),
            WarpOp::Shuffle(mode) => self.shuffle_whole_warps(lanes, instruction, mode),
            _ => self.ballot_whole_warps(lanes, instruction),
        }
        self.announce_exchange(lanes);
    }

    #[inline(always)]
    fn ballot_whole_warps(&mut self, lanes: &Mask, instruction: &Instruction) {
        let yes = self.lanes_where(instruction.inputs[1], true, lanes);
        for (&output, voters) in instruction.outputs.iter().zip([&yes, lanes]) {
            let rows = self.block.registers.scratch(false);
            lanes.warps().for_each(|warp| rows[warp].0 = [voters.word(warp); 32]);
            self.block.registers.commit(output, lanes, &self.caches.patterns);
        }
    }

    #[inline(always)]
    fn shuffle_whole_warps(&mut self, lanes: &Mask, instruction: &Instruction, mode: Shuffle) {
        let (registers, patterns) = (&mut self.block.registers, &self.caches.patterns);
        let (&[_, value, distance, bounds], &[result, ref flags @ ..]) =
            (&instruction.inputs[..], &instruction.outputs[..])
        else {
            return;
        };
        let (distance, bounds) =
            (registers.lane(distance, 0, patterns) as u32, registers.lane(bounds, 0, patterns) as u32);
        let routes = &mut self.block.exchange.routes;
        let known = routes.iter().position(|(key, _)| *key == (mode, distance, bounds)).unwrap_or_else(|| {
            routes.truncate(MOST_ROUTES - 1);
            routes.push(((mode, distance, bounds), Route::new(mode, [distance; 32], bounds)));
            routes.len() - 1
        });
        registers.prepare(0, value, false, patterns);
        let (route, mut results) = (&routes[known].1, registers.blank(false));
        follow_route(route, registers.input(0, value), lanes, &mut results);
        registers.set_rows(result, results, lanes, patterns);
        if let [is_in_range] = *flags {
            let rows = registers.scratch(false);
            lanes.warps().for_each(|warp| rows[warp].0 = route.are_in_range);
            registers.commit(is_in_range, lanes, patterns);
        }
    }
}

vectorised! {
    fn follow_route(route: &Route, values: Input<'_>, lanes: &Mask, results: &mut [Row]) {
        for warp in lanes.warps() {
            results[warp].0 = simd::permute(values.warp(warp), &route.sources, LEVEL);
        }
    }
}
