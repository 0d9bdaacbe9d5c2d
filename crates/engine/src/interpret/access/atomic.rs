//! Atomics. Lanes take their turns in rising order.

use warpcheck_alu::{Input, Lane, Mask, set_bits, simd, vectorised};

use super::address::{Part, Request};
use super::extent::MemoryObject;
use super::load_parts::LoadedElement;
use super::locate::Indexed;
use super::observe::Details;
use crate::events::{FloatAdd, UndefinedUse};
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, Memory, Source, Update};
use crate::memory::Region;
use crate::values::{Rows, UndefinedBits, UndefinedLanes};

impl Interpreter<'_> {
    #[inline(always)]
    pub fn atomic(&mut self, step: &Step<'_>, memory: &Memory, update: &Update, is_in_call: bool) {
        if !self.atomic_as_one(step, memory, update, &Indexed::plain(step.instruction.inputs[0]), is_in_call) {
            self.atomic_in_parts(*step, memory, update, is_in_call);
        }
    }

    #[inline(always)]
    pub(super) fn atomic_as_one(
        &mut self,
        step: &Step<'_>,
        memory: &Memory,
        update: &Update,
        address: &Indexed,
        is_in_call: bool,
    ) -> bool {
        memory.size <= 8 && atomic_as_one(self, step, memory, update, address, is_in_call)
    }

    #[inline(never)]
    fn atomic_in_parts(&mut self, step: Step<'_>, memory: &Memory, update: &Update, is_in_call: bool) {
        if memory.size > 8 {
            return self.wide_atomic(step, memory, is_in_call);
        }
        let request = Request::of(step, memory, AccessKind::Atomic, 1);
        let (mut olds, mut lowest) =
            (LoadedElement { rows: self.block.registers.blank(memory.size == 8), shadow: None }, 0);
        let mut updated = Mask::EMPTY;
        let excused = self.sort_by_object(request, &mut |interpreter, part| {
            lowest = part.address;
            updated.insert_all(part.lanes);
            interpreter.update_part(request, part, update, &step.instruction.inputs[1..], &mut olds);
        });
        excused.inspect(|excused| olds.excuse(excused, &updated, memory.size));
        self.give_olds(step, memory, olds, is_in_call, lowest);
    }

    #[inline(never)]
    pub(super) fn update_unobserved(
        &mut self,
        request: Request<'_>,
        part: &Part<'_>,
        update: &Update,
        operands: &[Source],
    ) {
        let mut olds = LoadedElement { rows: self.block.registers.blank(request.size == 8), shadow: None };
        self.update_part(request, part, update, operands, &mut olds);
        self.block.registers.recycle(request.size == 8, olds.rows);
    }

    #[inline(always)]
    fn give_olds(&mut self, step: Step<'_>, memory: &Memory, olds: LoadedElement, is_in_call: bool, address: u64) {
        let (registers, LoadedElement { rows, shadow }) = (&mut self.block.registers, olds);
        let Some(&output) = step.instruction.outputs.first() else { return registers.recycle(memory.size == 8, rows) };
        registers.set_rows(output, rows, step.lanes, &self.caches.patterns);
        registers.mark_undefined(output, shadow);
        self.note_poll(step, memory, is_in_call, address);
    }

    #[inline(always)]
    fn update_part(
        &mut self,
        request: Request<'_>,
        part: &Part<'_>,
        update: &Update,
        operands: &[Source],
        olds: &mut LoadedElement,
    ) {
        let guard = self.lock_if_strong(request, part);
        let has_undefined = |&operand: &Source| self.block.registers.undefined_lanes(operand, part.lanes).is_some();
        if !self.is_defined(part, request.size) || operands.iter().any(has_undefined) {
            self.update_undefined(request, part, update, operands, &mut olds.shadow);
        }
        self.update_values(request, part, update, operands, &mut olds.rows);
        drop(guard);
    }

    #[inline(always)]
    fn update_values(
        &mut self,
        request: Request<'_>,
        part: &Part<'_>,
        update: &Update,
        operands: &[Source],
        olds: &mut Rows,
    ) {
        let (size, block) = (request.size, &mut *self.block);
        for (position, &operand) in operands.iter().enumerate() {
            block.registers.prepare(position, operand, size == 8, &self.caches.patterns);
        }
        let Some(region) = part.object.region(self.launch, &block.shared) else { return };
        let (values, replacements) =
            (block.registers.input(0, operands[0]), operands.get(1).map(|&it| block.registers.input(1, it)));
        let work = PartUpdate { region, part, size, values, wants_olds: request.memory.strength.is_observed };
        let is_change = if size == 8 {
            work.run::<u64>(update, replacements, bytemuck::cast_slice_mut(olds))
        } else {
            work.run::<u32>(update, replacements, bytemuck::cast_slice_mut(olds))
        };
        let has_swapped =
            |lane| (Input::by_lane(olds).lane(size == 8, lane) ^ values.lane(size == 8, lane)) << (64 - size * 8) == 0;
        let swappers = replacements.map(|_| part.lanes.filter(has_swapped));
        let float_add = match update {
            Update::AddSingle { global: it, .. } | Update::Compute(it) => {
                FloatAdd::of(it, Input::by_lane(olds), values)
            }
            _ => None,
        };
        let details = Details { writers: swappers.as_ref(), float_add: float_add.as_ref(), ..Details::NONE };
        part.show(request, Some(region), details, &mut block.observers);
        if is_change {
            block.note_change();
        }
    }

    /// An exchange only moves values. Every other atomic computes one from the old value and its operand.
    #[cold]
    fn update_undefined(
        &mut self,
        request: Request<'_>,
        part: &Part<'_>,
        update: &Update,
        operands: &[Source],
        shadow: &mut Option<Box<UndefinedLanes>>,
    ) {
        for lane in part.lanes.lanes() {
            let old = self.undefined_at(request.site, part, lane, 0, request.size);
            let operand = |index: usize| self.block.registers.undefined_bits(*operands.get(index)?, lane);
            let both = old.into_iter().chain(operand(0)).reduce(UndefinedBits::join);
            let (decisive, new) = match update {
                Update::Exchange => (None, operand(0)),
                // Swapping a word to change one byte of it is how narrow atomics are made, so partly defined is enough.
                Update::CompareAndSwap => {
                    (both.filter(|undefined| !undefined.bits << (64 - request.size * 8) == 0), operand(1))
                }
                _ => (None, both.map(UndefinedBits::computed)),
            };
            decisive.inspect(|&undefined| self.report_undefined(request.site, lane, undefined, UndefinedUse::Control));
            let is_reported = decisive.is_some()
                || matches!(part.object, MemoryObject::Global(_)) && new.is_some_and(|new| new.is_computed);
            UndefinedLanes::mark(shadow, lane, old.map(|old| if is_reported { UndefinedBits::EXCUSED } else { old }));
            let lanes = Mask::single(lane);
            let one = part.at_lane(lane, &lanes);
            self.mark_defined(&one, request.size);
            new.inspect(|&new| self.store_undefined(request, &one, 0, &UndefinedLanes::uniform(&lanes, new)));
        }
    }
}

vectorised! {
    fn atomic_as_one(
        interpreter: &mut Interpreter<'_>,
        step: &Step<'_>,
        memory: &Memory,
        update: &Update,
        address: &Indexed,
        is_in_call: bool,
    ) -> bool {
        let request = Request::of(*step, memory, AccessKind::Atomic, 1);
        interpreter.as_one_part(request, address, #[inline(always)] |interpreter, part| {
            let mut olds = LoadedElement { rows: interpreter.block.registers.blank(memory.size == 8), shadow: None };
            interpreter.update_part(request, part, update, &step.instruction.inputs[1..], &mut olds);
            interpreter.give_olds(*step, memory, olds, is_in_call, part.address);
        })
    }
}

struct PartUpdate<'a> {
    region: Region<'a>,
    part: &'a Part<'a>,
    size: u32,
    values: Input<'a>,
    wants_olds: bool,
}

impl PartUpdate<'_> {
    /// Returns whether memory changed.
    #[inline(always)]
    fn run<L: Lane>(&self, update: &Update, replacements: Option<Input<'_>>, olds: &mut [L]) -> bool {
        let is_shared = matches!(self.part.object, MemoryObject::Shared(_));
        match update {
            Update::Add if is_shared && self.size == 4 && self.wants_olds => {
                self.add_to_shared_words(|lane, old| olds[lane] = L::truncate(old))
            }
            Update::Add if is_shared && self.size == 4 => self.add_to_shared_words(|_, _| {}),
            Update::Add => self.each(olds, |old, value, _| old.wrapping_add(value)),
            Update::Exchange => self.each(olds, |_, value, _| value),
            Update::Increment => self.each(olds, |old, limit, _| if old >= limit { 0 } else { old + 1 }),
            Update::Decrement => self.each(olds, |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
            Update::CompareAndSwap => self.each(olds, |old, expected, lane| {
                replacements
                    .filter(|_| old == expected)
                    .map_or(old, |replacements| replacements.lane(self.size == 8, lane))
            }),
            Update::AddSingle { global, shared } => self.each(olds, |old, value, _| {
                let [left, right] = [old, value].map(|bits| f32::from_bits(bits as u32));
                // Among normal numbers, the host's addition is the GPU's.
                match left + right {
                    sum if left.is_normal() & right.is_normal() & sum.is_normal() => sum.to_bits().into(),
                    _ => if is_shared { shared } else { global }.scalar([old, value, 0, 0]),
                }
            }),
            Update::Compute(operation) => self.each(olds, |old, value, _| operation.scalar([old, value, 0, 0])),
        }
    }

    #[inline(never)]
    fn each<L: Lane>(&self, olds: &mut [L], combine: impl Fn(u64, u64, usize) -> u64) -> bool {
        let (size, mask) = (self.size as usize, u64::MAX >> (64 - self.size * 8));
        let (is_shared, mut is_change) = (matches!(self.part.object, MemoryObject::Shared(_)), false);
        let footprint = self.part.footprint(self.size);
        if !is_shared && footprint.is_far_flung() {
            footprint.for_each_start(|start| self.region.prefetch(start));
        }
        for warp in self.part.lanes.warps() {
            let (values, offsets) = (self.values.warp::<L>(warp), self.part.offsets.of_warp(warp));
            for bit in set_bits(self.part.lanes.word(warp)) {
                let (lane, offset) = (warp * 32 + bit, self.part.start as usize + offsets[bit] as usize);
                let change = |old| combine(old, values[bit].into() & mask, lane) & mask;
                let (old, new) = self.region.update(offset, size, is_shared, change);
                olds[lane] = L::truncate(old);
                is_change |= new != old;
            }
        }
        is_change
    }

    /// By far the most frequent atomic. It need not be one here, since one worker at a time runs a block.
    #[inline(always)]
    fn add_to_shared_words(&self, mut keep_old: impl FnMut(usize, u64)) -> bool {
        let (words, mut added) = (self.region.elements::<u32>(self.part.start as usize, self.part.highest), 0);
        for warp in self.part.lanes.warps() {
            let (values, offsets) = (self.values.warp::<u32>(warp), self.part.offsets.of_warp(warp));
            let word = self.part.lanes.word(warp);
            words.change_each(
                offsets,
                word,
                #[inline(always)]
                |lane, old| {
                    keep_old(warp * 32 + lane, old);
                    old + u64::from(values[lane])
                },
            );
            added |= word & simd::non_zero_lanes(values);
        }
        added != 0
    }
}
