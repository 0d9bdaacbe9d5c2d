//! Arithmetic: on shapes where that is possible, else lane by lane.

use warpcheck_alu::{Input, MOST_INPUTS, Mask, Row};

use super::interpreter::{Interpreter, Step};
use crate::device::NonFiniteOrigin;
use crate::ir::{Algebra, Compute, ComputeKind, Slot, Source, is_wide};
use crate::values::{UndefinedLanes, ValueShape, derive_shape, propagate};

/// A lane in which a NaN or an infinity was made, and the inputs there.
type NonFinite = Option<(usize, [u64; MOST_INPUTS])>;

impl Interpreter<'_> {
    #[inline(always)]
    pub fn compute(&mut self, step: &Step<'_>, compute: &Compute) {
        match compute.kind {
            ComputeKind::Copy => self.copy(step, compute),
            ComputeKind::Partial if self.may_leave_domain(step, compute) => self.compute_checked(*step, compute),
            ComputeKind::Binary | ComputeKind::Partial => self.compute_from::<2>(step, compute),
            ComputeKind::Ternary | ComputeKind::Address => self.compute_from::<3>(step, compute),
            ComputeKind::Quaternary => self.compute_carefully(*step, compute),
        }
    }

    /// As [`Self::compute_carefully`], but the result is also undefined where the source gives it no meaning.
    #[inline(never)]
    pub fn compute_checked(&mut self, step: Step<'_>, compute: &Compute) {
        let mut made = None;
        if compute.kind == ComputeKind::Partial && self.may_leave_domain(&step, compute) {
            made = self.outside_domain(step, compute);
        }
        if compute.is_index && self.launch.follows_indices {
            UndefinedLanes::merge(&mut made, self.follow_index(step, compute));
        }
        self.compute_carefully(step, compute);
        self.block.registers.mark_undefined(compute.output, made);
    }

    /// Any computation, on inputs that may be undefined.
    #[inline(never)]
    pub fn compute_carefully(&mut self, step: Step<'_>, compute: &Compute) {
        let shadow = self.undefined_result(step, compute);
        let non_finite = self.compute_values::<4>(step.lanes, compute);
        self.block.registers.mark_undefined(compute.output, shadow);
        non_finite.inspect(|&(lane, inputs)| self.note_non_finite(step, compute, lane, inputs));
    }

    #[inline(always)]
    fn copy(&mut self, step: &Step<'_>, compute: &Compute) {
        let (registers, patterns) = (&mut self.block.registers, &self.caches.patterns);
        let state = registers.joined_state::<1>(&compute.operands);
        if state.has_undefined() {
            self.compute_carefully(*step, compute);
        } else if !state.is_by_lane() {
            let [shape, ..] = registers.shapes::<1>(&compute.operands);
            registers.set_shape(compute.output, shape.fitting(is_wide(compute.output)), step.lanes, patterns);
        } else if !registers.blend_copy(compute.output, &compute.operands[0], step.lanes, patterns) {
            self.compute_by_lane::<1>(step.lanes, compute);
        }
    }

    #[inline(always)]
    fn compute_from<const N: usize>(&mut self, step: &Step<'_>, compute: &Compute) {
        let state = self.block.registers.joined_state::<N>(&compute.operands);
        let non_finite = if state.is_plain_rows() {
            self.compute_by_lane::<N>(step.lanes, compute)
        } else if state.has_undefined() {
            return self.compute_carefully(*step, compute);
        } else {
            self.compute_values::<N>(step.lanes, compute)
        };
        if let Some((lane, inputs)) = non_finite {
            self.note_non_finite(*step, compute, lane, inputs);
        }
    }

    #[inline(always)]
    fn compute_values<const N: usize>(&mut self, lanes: &Mask, compute: &Compute) -> NonFinite {
        let (registers, patterns) = (&mut self.block.registers, &mut self.caches.patterns);
        let state = registers.joined_state::<N>(&compute.operands);
        if !state.is_by_lane() {
            let shapes = registers.shapes::<N>(&compute.operands);
            let values = shapes.map(|shape| shape.base);
            // Stepping an index or an address is the most frequent of all.
            if compute.algebra == Algebra::Add && (shapes[0].pattern == 0 || shapes[1].pattern == 0) {
                let sum = ValueShape { base: values[0].wrapping_add(values[1]), pattern: state.pattern() };
                registers.set_shape(compute.output, sum.fitting(is_wide(compute.output)), lanes, patterns);
                return None;
            }
            if state.pattern() == 0 {
                let result = compute.operation.scalar(values);
                registers.set_shape(compute.output, ValueShape::uniform(result), lanes, patterns);
                let is_non_finite = compute.makes_floats && compute.operation.is_newly_non_finite(result, values);
                return if is_non_finite { lanes.first_lane().map(|lane| (lane, values)) } else { None };
            }
            let cache = &mut self.caches.shapes[compute.id as usize];
            let shape = match cache.repeats::<N>(&shapes) {
                None => derive_shape(compute, &shapes, patterns, cache),
                known => known,
            };
            if let Some(shape) = shape {
                registers.set_shape(compute.output, shape, lanes, patterns);
                return None;
            }
        }
        if state.lacks_rows() {
            registers.give_rows_to::<N>(&compute.operands, patterns);
        }
        self.compute_by_lane::<N>(lanes, compute)
    }

    #[inline(always)]
    fn compute_by_lane<const N: usize>(&mut self, lanes: &Mask, compute: &Compute) -> NonFinite {
        let (inputs, result) = self.block.registers.inputs_and_scratch::<N>(&compute.operands, is_wide(compute.output));
        let is_suspect = compute.operation.apply(result, &inputs, lanes);
        let non_finite = if is_suspect { first_non_finite(compute, result, &inputs, lanes) } else { None };
        self.block.registers.commit(compute.output, lanes, &self.caches.patterns);
        non_finite
    }

    #[cold]
    fn note_non_finite(&mut self, step: Step<'_>, compute: &Compute, lane: usize, inputs: [u64; MOST_INPUTS]) {
        let (operation, launch) = (compute.operation, self.launch);
        self.block.is_abandoned |= launch.is_gang;
        let is_nan = operation.is_nan(operation.scalar(inputs));
        let is_undefined =
            self.block.registers.undefined_bits(Source::Register(step.instruction.outputs[0]), lane).is_some();
        // A replay has no observers, and its worker may go on to serve a real launch.
        if !is_undefined && !launch.observers.is_empty() && self.caches.non_finite.insert((compute.id, is_nan)) {
            let (kernel, place) = (self.kernel.name.clone(), self.kernel.place(step.site));
            let (block, thread) = (self.block.coordinates, launch.config.thread_index(lane));
            let constants = self.kernel.constants_around(step.site);
            let origin = NonFiniteOrigin { kernel, place, block, thread, operation, inputs, is_nan, constants };
            launch.device.non_finite.add(origin);
        }
    }

    #[inline]
    pub fn set_uniform(&mut self, step: Step<'_>, slot: Slot, value: u64) {
        self.block.registers.set_shape(slot, ValueShape::uniform(value), step.lanes, &self.caches.patterns);
    }

    /// The value of the instruction's input number `input` in one lane.
    #[inline]
    pub fn input(&self, step: Step<'_>, input: usize, lane: usize) -> u64 {
        self.block.registers.lane(step.instruction.inputs[input], lane, &self.caches.patterns)
    }

    fn undefined_result(&self, step: Step<'_>, compute: &Compute) -> Option<Box<UndefinedLanes>> {
        let (sources, registers) = (&step.instruction.inputs, &self.block.registers);
        if let Some(source) = step.instruction.copied() {
            return registers.undefined_lanes(source, step.lanes).map(|shadow| shadow.restricted(step.lanes));
        }
        let shadows: [Option<&UndefinedLanes>; MOST_INPUTS] =
            std::array::from_fn(|k| registers.undefined_lanes(*sources.get(k)?, step.lanes));
        shadows.iter().flatten().next()?;
        let mut affected = Mask::EMPTY;
        shadows.iter().flatten().for_each(|shadow| affected.insert_all(&shadow.lanes));
        UndefinedLanes::collect(&affected.intersection(step.lanes), |lane| {
            let values = std::array::from_fn(|k| if k < sources.len() { self.input(step, k, lane) } else { 0 });
            propagate(compute, values, shadows.map(|shadow| shadow?.get(lane)))
        })
    }
}

#[cold]
fn first_non_finite(compute: &Compute, result: &[Row], inputs: &[Input<'_>], lanes: &Mask) -> NonFinite {
    let lane = compute.operation.first_non_finite(result, inputs, lanes)?;
    let value = |k: usize| inputs.get(k).map_or(0, |input| input.lane(compute.input_bits[k] == 64, lane));
    Some((lane, std::array::from_fn(value)))
}
