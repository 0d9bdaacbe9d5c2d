//! Runs a block along a trace.

use warpcheck_alu::{Mask, vectorised};

use super::entries::{Action, Trace};
use crate::events::Synchronisation;
use crate::interpret::access::EVERY_OBSERVER;
use crate::interpret::block::Group;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{Op, Site};

/// What a block's placed accesses may put off.
struct Deferral {
    /// There is shared memory, and no observer wants hidden accesses to it.
    hides: bool,
    /// Stores have not marked their bytes as written, since only placed loads have read shared memory so far.
    skips_states: bool,
}

impl Interpreter<'_> {
    /// Leaves the block finished, or with its groups parked for the interpreter. Says whether it passed every guard.
    pub(super) fn run_trace(&mut self, trace: &Trace, group: &Group) -> bool {
        let hides = !self.block.shared.is_empty() && self.block.may_hide_shared(self.kernel);
        let deferral = &mut Deferral { hides, skips_states: hides };
        let passed = run_entries(self, trace, group, deferral);
        let instructions = match trace.exit_at(passed) {
            Some(exit) => {
                self.catch_up(trace, passed, deferral);
                exit.registers.iter().for_each(|(slot, value)| self.block.registers.restore(*slot, value));
                exit.groups.iter().for_each(|group| self.block.groups.park(group.clone()));
                &trace.instructions[..exit.instructions]
            }
            None => {
                self.block.live = Mask::EMPTY;
                &trace.instructions
            }
        };
        self.fuel -= instructions.len() as i64;
        if let Some(tally) = &mut self.caches.tally {
            instructions.iter().for_each(|&(pc, threads)| tally.count(0, pc..=pc, threads));
        }
        passed == trace.entries.len()
    }

    /// Returns how many entries it ran before a guard failed.
    #[inline(always)]
    fn run_entries(&mut self, trace: &Trace, group: &Group, deferral: &mut Deferral) -> usize {
        let (code, masks) = (&self.kernel.functions[0].code[..], &trace.masks[..]);
        for (index, entry) in trace.entries.iter().enumerate() {
            let step = entry.step(code, masks);
            if entry.is_masked {
                let registers = &mut self.block.registers;
                step.instruction.registers_written().for_each(|slot| registers.needed.insert(registers.frame + slot));
            }
            match &entry.action {
                Action::Set(slot, value) => self.block.registers.restore(*slot, value),
                Action::Compute => {
                    if let Op::Compute(compute) = &step.instruction.op {
                        self.compute(&step, compute);
                    }
                }
                Action::Run | Action::RunIndexed => {
                    if !(matches!(entry.action, Action::RunIndexed) && self.run_indexed(&step, entry.pc)) {
                        self.perform(&step, group);
                    }
                }
                &Action::Placed { ref access, is_hidden } => {
                    if !(is_hidden && deferral.skips_states && self.move_placed(&step, access)) {
                        self.catch_up_states(trace, index, deferral);
                        let watchers = if is_hidden && deferral.hides { 0 } else { EVERY_OBSERVER };
                        self.access_part(&step, &access.part(step.lanes, watchers));
                    }
                }
                Action::CatchUp => self.catch_up(trace, index, deferral),
                Action::Barrier => self.block.announce(&Synchronisation::Block),
                Action::Arrive(arrival, _) => {
                    if !(deferral.hides && self.meet(step.lanes, arrival)) {
                        return index;
                    }
                }
                Action::Depart(_) => {}
                Action::Live => self.block.live = *step.lanes,
                Action::Branch(taking, _) => {
                    if !self.branches_as(step, &trace.masks[*taking as usize]) {
                        return index;
                    }
                }
                Action::Warp(op, _) => {
                    if !self.is_of_whole_warps(step.lanes, step.instruction, *op) {
                        return index;
                    }
                    self.run_for_whole_warps(step.lanes, step.instruction, *op);
                }
            }
            if entry.is_masked {
                self.block.registers.needed.clear();
            }
        }
        trace.entries.len()
    }

    /// Runs an access together with the computation of its address, or else only that. Says which.
    #[inline(always)]
    fn run_indexed(&mut self, access: &Step<'_>, pc: u32) -> bool {
        let instruction = &self.kernel.functions[0].code[pc as usize - 1];
        let Op::Compute(compute) = &instruction.op else { return false };
        let is_run = match self.indexed_address(instruction, compute, access.lanes) {
            Some(address) => self.access_indexed(&address, access, false),
            None => false,
        };
        if !is_run {
            self.compute_carefully(Step { instruction, lanes: access.lanes, site: Site(pc - 1) }, compute);
        }
        is_run
    }

    #[inline(always)]
    fn branches_as(&mut self, step: Step<'_>, taking: &Mask) -> bool {
        let (predicate, registers) = (step.instruction.inputs[0], &self.block.registers);
        match registers.uniform(predicate) {
            _ if registers.undefined_lanes(predicate, step.lanes).is_some() => false,
            Some(0) => taking.is_empty(),
            Some(_) => taking.is(step.lanes),
            None => self.lanes_where(predicate, true, step.lanes).is(taking),
        }
    }

    /// Does all that the first `done` entries have put off.
    #[inline(never)]
    fn catch_up(&mut self, trace: &Trace, done: usize, deferral: &mut Deferral) {
        self.catch_up_states(trace, done, deferral);
        let entries = &trace.entries[..if deferral.hides { done } else { 0 }];
        let settled = entries
            .iter()
            .rposition(|entry| matches!(entry.action, Action::Barrier | Action::Arrive(..) | Action::CatchUp));
        for entry in &entries[settled.unwrap_or(0)..] {
            let step = entry.step(&self.kernel.functions[0].code, &trace.masks);
            match entry.action {
                Action::Placed { ref access, is_hidden: true } => self.show_placed(step, access),
                Action::Depart(place) => self.show_departure(step, place),
                _ => {}
            }
        }
    }

    #[inline(never)]
    fn catch_up_states(&mut self, trace: &Trace, done: usize, deferral: &mut Deferral) {
        for entry in &trace.entries[..if std::mem::take(&mut deferral.skips_states) { done } else { 0 }] {
            if let Action::Placed { access, .. } = &entry.action {
                self.mark_placed(entry.step(&self.kernel.functions[0].code, &trace.masks), access);
            }
        }
    }
}

vectorised! {
    fn run_entries(interpreter: &mut Interpreter<'_>, trace: &Trace, group: &Group, deferral: &mut Deferral) -> usize {
        interpreter.run_entries(trace, group, deferral)
    }
}
