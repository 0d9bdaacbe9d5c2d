//! Arithmetic: on shapes where that is possible, else lane by lane.

use warpcheck_alu::{MOST_INPUTS, Mask};

use crate::Birth;
use crate::Site;
use crate::ir::{Algebra, Compute, Instruction, Slot, Source, is_wide};
use crate::schedule::{Machine, Step};
use crate::values::{BY_LANE, Shape, Taint, derive_shape, propagate};

impl Machine<'_> {
    #[inline(always)]
    pub fn compute(&mut self, instruction: &Instruction, lanes: &Mask, site: Site, compute: &Compute) {
        let step = || Step { instruction, lanes, site };
        let (output, (shapes, all_patterns, is_tainted)) =
            (compute.output, self.block.registers.survey(&compute.operands));
        let taint = if is_tainted { self.taint_of_result(step(), compute) } else { None };
        let (registers, patterns) = (&mut self.block.registers, &mut self.learned.patterns);
        let mut newly_non_finite = None;
        let shape = match all_patterns {
            BY_LANE => None,
            0 => {
                let values = [shapes[0].base, shapes[1].base, shapes[2].base, shapes[3].base];
                let result = compute.operation.scalar(values);
                if compute.operation.is_newly_non_finite(result, values) {
                    newly_non_finite = lanes.first_lane().map(|lane| (lane, values));
                }
                Some(Shape::uniform(result))
            }
            // Stepping an index or an address is the most frequent of all.
            _ if compute.algebra == Algebra::Add && (shapes[0].pattern == 0 || shapes[1].pattern == 0) => {
                let sum = shapes[0].base.wrapping_add(shapes[1].base);
                Some(Shape { base: if is_wide(output) { sum } else { u64::from(sum as u32) }, pattern: all_patterns })
            }
            _ => derive_shape(compute, &shapes, patterns, &mut self.learned.credits[compute.id as usize]),
        };
        if let Some(shape) = shape {
            registers.set_shape(output, shape, lanes, patterns);
        } else {
            let mut rows = registers.blank(is_wide(output));
            let inputs = registers.inputs(&compute.operands, patterns);
            if compute.operation.apply(&mut rows, &inputs, lanes) {
                let values = |lane| std::array::from_fn(|k| inputs[k].lane(compute.input_bits[k] == 64, lane));
                newly_non_finite =
                    compute.operation.first_non_finite(&rows, &inputs, lanes).map(|lane| (lane, values(lane)));
            }
            registers.set_rows(output, rows, lanes, patterns);
        }
        registers.add_taint(output, taint);
        if let Some((lane, inputs)) = newly_non_finite {
            self.note_birth(step(), compute, lane, inputs);
        }
    }

    /// Keeps a second copy of `compute` out of the interpreter's loop.
    #[inline(never)]
    pub fn compute_probed(&mut self, step: Step<'_>, compute: &Compute) {
        self.compute(step.instruction, step.lanes, step.site, compute);
    }

    #[cold]
    fn note_birth(&mut self, step: Step<'_>, compute: &Compute, lane: usize, inputs: [u64; MOST_INPUTS]) {
        let (operation, launch) = (compute.operation, self.launch);
        let is_nan = operation.is_nan(operation.scalar(inputs));
        let is_spoilt = self.block.registers.stain(Source::Register(step.instruction.outputs[0]), lane).is_some();
        // A replay has no observers, and its processor may go on to serve a real launch.
        if !is_spoilt && !launch.observers.is_empty() && self.learned.births.insert((compute.id, is_nan)) {
            let (kernel, place) = (self.kernel.name.clone(), self.kernel.place(step.site));
            let (block, thread) = (self.block.coordinates, launch.config.thread_index(lane));
            launch.device.births.add(Birth { kernel, place, block, thread, operation, inputs, is_nan });
        }
    }

    #[inline]
    pub fn set_uniform(&mut self, step: Step<'_>, slot: Slot, value: u64) {
        self.block.registers.set_shape(slot, Shape::uniform(value), step.lanes, &self.learned.patterns);
    }

    /// The value of the instruction's input number `input` in one lane.
    #[inline]
    pub fn input(&self, step: Step<'_>, input: usize, lane: usize) -> u64 {
        self.block.registers.lane(step.instruction.inputs[input], lane, &self.learned.patterns)
    }

    #[cold]
    fn taint_of_result(&self, step: Step<'_>, compute: &Compute) -> Option<Box<Taint>> {
        let (sources, registers) = (&step.instruction.inputs, &self.block.registers);
        if let Some(source) = step.instruction.copied() {
            return registers.taint(source, step.lanes).map(|taint| taint.restricted(step.lanes));
        }
        let taints: [Option<&Taint>; MOST_INPUTS] =
            std::array::from_fn(|k| registers.taint(*sources.get(k)?, step.lanes));
        taints.iter().flatten().next()?;
        let mut stained = Mask::EMPTY;
        taints.iter().flatten().for_each(|taint| stained.insert_all(&taint.lanes));
        Taint::collect(&stained.intersection(step.lanes), |lane| {
            let values = std::array::from_fn(|k| if k < sources.len() { self.input(step, k, lane) } else { 0 });
            propagate(compute, values, taints.map(|taint| taint?.get(lane)))
        })
    }
}
