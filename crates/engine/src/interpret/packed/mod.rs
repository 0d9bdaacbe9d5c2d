//! A loop that few lanes are still in, spread over several warps, runs with those lanes packed into one.
//!
//! Their registers are copied out, and back when they leave the loop or meet something that only the interpreter does:
//! an access that an observer wants, a fault, an undefined or non-finite value, or any instruction but arithmetic,
//! branches and plain accesses.

mod run;
mod warp;

use fixedbitset::FixedBitSet;

use warp::PackedWarp;

use super::block::Group;
use super::interpreter::{Interpreter, Next};
use crate::ir::{Function, Instruction, Kernel, Loop, Slot, Source};
use crate::values::CacheBudget;

/// What a worker has learnt of a kernel's loops, and room to run them in.
pub(crate) struct Packing {
    /// By function and by loop.
    loops: Vec<Vec<LoopHistory>>,
    warp: Option<Box<PackedWarp>>,
}

#[derive(Clone, Default)]
struct LoopHistory {
    budget: CacheBudget,
    slots: Option<Box<LoopSlots>>,
}

#[derive(Clone)]
struct LoopSlots {
    /// Those that the loop names, and that are live at its header.
    taken: Vec<Slot>,
    written: Vec<Slot>,
}

impl Packing {
    pub fn new(kernel: &Kernel) -> Self {
        let loops =
            kernel.functions.iter().map(|function| vec![LoopHistory::default(); function.loops.len()]).collect();
        Self { loops, warp: None }
    }
}

impl LoopSlots {
    fn new(function: &Function, the_loop: &Loop) -> Box<Self> {
        let body = || function.code[the_loop.header as usize..the_loop.latch as usize].iter();
        let written: FixedBitSet = body().flat_map(Instruction::registers_written).collect();
        let named: FixedBitSet = body().flat_map(Instruction::registers_read).chain(written.ones()).collect();
        let live = function.live[the_loop.header as usize].iter().flat_map(|live| live.intersection(&named));
        let slot = |slot| slot as Slot;
        Box::new(Self { taken: live.map(slot).collect(), written: written.ones().map(slot).collect() })
    }
}

impl Interpreter<'_> {
    /// Lets a group that is at the header of a loop go on, packed if that is likely to pay.
    #[inline(always)]
    pub fn go_round(&mut self, group: &mut Group, index: u32) -> Next {
        if !self.may_pack(group, index) {
            return Next::Run;
        }
        self.run_packed(group, index)
    }

    #[inline(always)]
    fn may_pack(&self, group: &Group, index: u32) -> bool {
        !self.caches.packing.loops[group.frame.function as usize][index as usize].budget.is_spent()
            && !group.lanes.warp_bits().is_power_of_two()
            && group.lanes.count() <= 32
            && self.block.proof.is_none()
            && !self.launch.is_careful()
            && !self.launch.is_gang
            && !self.caches.tracing.is_recording()
    }

    #[inline(never)]
    fn run_packed(&mut self, group: &mut Group, index: u32) -> Next {
        let (kernel, number) = (self.kernel, group.frame.function as usize);
        let (function, packing) = (&kernel.functions[number], &mut self.caches.packing);
        let (the_loop, history) = (&function.loops[index as usize], &mut packing.loops[number][index as usize]);
        let slots = history.slots.take().unwrap_or_else(|| LoopSlots::new(function, the_loop));
        let mut warp = packing.warp.take().unwrap_or_else(|| PackedWarp::new(kernel));
        let (fuel, mut next) = (self.fuel, Next::Run);
        let is_defined = |&slot| self.block.registers.undefined_lanes(Source::Register(slot), &group.lanes).is_none();
        if slots.taken.iter().all(is_defined) {
            warp.start(&group.lanes, the_loop.header);
            slots.taken.iter().for_each(|&slot| warp.take(slot, &self.block.registers, &self.caches.patterns));
            self.run_warp(&mut warp, group.frame.function, the_loop.latch);
            slots
                .written
                .iter()
                .for_each(|&slot| warp.give(slot, &group.lanes, &mut self.block.registers, &self.caches.patterns));
            next = self.unpack_groups(&warp, group, the_loop.latch);
        }
        let history = &mut self.caches.packing.loops[number][index as usize];
        history.budget.miss();
        // Two packed instructions save about as much as a hit in a cache does.
        history.budget.hit_times((fuel - self.fuel) as usize / 2);
        (history.slots, self.caches.packing.warp) = (Some(slots), Some(warp));
        next
    }

    fn unpack_groups(&mut self, warp: &PackedWarp, group: &mut Group, latch: u32) -> Next {
        for &(pc, word) in &warp.waiting {
            let mut behind = group.split_off(&warp.lanes_of(word));
            behind.frame.pc = pc;
            self.block.groups.leave_behind(behind, &self.kernel.functions, &mut self.block.registers);
        }
        if warp.pc > latch {
            return self.jump(group, warp.pc);
        }
        group.frame.pc = warp.pc;
        Next::Run
    }
}
