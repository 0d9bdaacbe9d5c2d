//! Runs the instructions of a packed warp. Each either runs in full, or is left for the interpreter.

use warpcheck_alu::simd::{self, Supported};
use warpcheck_alu::{Input, Lane, vectorised};

use super::warp::{PackedRows, PackedWarp};
use crate::interpret::access::{Indexed, MemoryObject};
use crate::interpret::domain::leaves_domain;
use crate::interpret::interpreter::Interpreter;
use crate::ir::{Compute, ComputeKind, Instruction, Memory, Op, Slot, Source, is_wide};
use crate::values::splat;

impl Interpreter<'_> {
    /// Returns when all lanes are beyond `latch`, or the earliest are at an instruction that cannot run here.
    #[inline(always)]
    pub(super) fn run_warp(&mut self, warp: &mut PackedWarp, function: u32, latch: u32) {
        run_warp(self, warp, function, latch);
    }

    /// Says whether the instruction has run.
    #[inline(always)]
    fn step_warp(
        &mut self,
        warp: &mut PackedWarp,
        instruction: &Instruction,
        result: &mut PackedRows,
        level: Supported,
    ) -> bool {
        let has_run = match (&instruction.op, &instruction.inputs[..]) {
            (Op::Compute(it), _) => compute(warp, it, result, level),
            (Op::Load(memory), &[Source::Register(address)]) => match instruction.outputs[..] {
                [output] if is_wide(address) => {
                    self.load_packed::<u64>(warp, memory, address, output, result, level).is_some()
                }
                [output] => self.load_packed::<u32>(warp, memory, address, output, result, level).is_some(),
                _ => false,
            },
            (Op::Store(memory), &[Source::Register(address), value]) if is_wide(address) => {
                self.store_packed(warp, memory, address, value, result).is_some()
            }
            (&Op::Jump(target), _) => {
                warp.jump(target);
                return true;
            }
            (&Op::Branch { taken, otherwise }, &[Source::Register(predicate)]) => {
                warp.branch(simd::non_zero_lanes(&warp.rows(predicate)[0].0), taken, otherwise);
                return true;
            }
            (&Op::Latch { header, .. }, _) if self.fuel > 0 => {
                warp.pc = header;
                return true;
            }
            _ => false,
        };
        warp.pc += u32::from(has_run);
        has_run
    }

    #[inline(always)]
    fn load_packed<I: Lane>(
        &mut self,
        warp: &mut PackedWarp,
        memory: &Memory,
        address: Slot,
        output: Slot,
        result: &mut PackedRows,
        level: Supported,
    ) -> Option<()> {
        let at = &Indexed::plain(Source::Register(address));
        let (object, indexing) =
            self.caches.accesses.as_mut()?.indexing::<I>(memory, at, &self.caches.local_objects, self.block)?;
        let (addresses, lane_of) = (&I::warps(warp.rows(address))[0], |packed: usize| warp.lanes[packed % 32].into());
        let is_loaded = match object {
            MemoryObject::Local(_) => {
                self.block.local.gather(indexing, addresses, &warp.running, lane_of, &mut result[0].0)
            }
            _ => indexing.gather(object.defined_region(&self.block.shared)?, addresses, &warp.running, result, level),
        };
        is_loaded.then_some(())?;
        warp.write(output, result, level);
        Some(())
    }

    #[inline(always)]
    fn store_packed(
        &mut self,
        warp: &PackedWarp,
        memory: &Memory,
        address: Slot,
        value: Source,
        room: &mut PackedRows,
    ) -> Option<()> {
        let at = &Indexed::plain(Source::Register(address));
        let (MemoryObject::Local(_), indexing) =
            self.caches.accesses.as_mut()?.indexing::<u64>(memory, at, &self.caches.local_objects, self.block)?
        else {
            return None;
        };
        let values = match value {
            Source::Register(slot) => warp.rows(slot),
            Source::Constant(value) => {
                splat(room, value, false);
                room
            }
        };
        let (addresses, lane_of) = (&u64::warps(warp.rows(address))[0], |packed: usize| warp.lanes[packed % 32].into());
        self.block.local.scatter(indexing, addresses, &warp.running, lane_of, Input::by_lane(values)).then_some(())
    }
}

#[inline(always)]
fn compute(warp: &mut PackedWarp, compute: &Compute, result: &mut PackedRows, level: Supported) -> bool {
    let [a, b, c, d] = &compute.operands;
    let (operation, lanes) = (&compute.operation, &warp.running);
    let is_suspect = match compute.kind {
        ComputeKind::Partial if leaves_domain(compute, |input| warp.input(&compute.operands[input]), lanes) => true,
        ComputeKind::Copy | ComputeKind::Binary | ComputeKind::Partial => {
            operation.apply(result, &[warp.input(a), warp.input(b)], lanes)
        }
        _ => operation.apply(result, &[warp.input(a), warp.input(b), warp.input(c), warp.input(d)], lanes),
    };
    if !is_suspect {
        warp.write(compute.output, result, level);
    }
    !is_suspect
}

vectorised! {
    fn run_warp(interpreter: &mut Interpreter<'_>, warp: &mut PackedWarp, function: u32, latch: u32) {
        let code = &interpreter.kernel.functions[function as usize].code[..=latch as usize];
        let result = &mut PackedRows::default();
        while let Some(instruction) = code.get(warp.pc as usize) {
            let (pc, running) = (warp.pc, warp.running.word(0));
            if !interpreter.step_warp(warp, instruction, result, LEVEL) {
                return;
            }
            interpreter.fuel -= 1;
            if let Some(tally) = &mut interpreter.caches.tally {
                tally.count(function, pc..=pc, running.count_ones());
            }
        }
    }
}
