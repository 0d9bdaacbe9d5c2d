//! The usual access: all its lanes fall in one object, so the lowest and highest address settle the matter for all.

use warpcheck_alu::Mask;

use super::address::{EVERY_OBSERVER, Part, Request, generic};
use super::cache::{AccessCache, KnownObject};
use super::extent::MemoryObject;
use super::measure::measure;
use super::observe::watchers_of;
use crate::events::Target;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, Algebra, Compute, Instruction, Op, Source, Widening, is_wide};
use crate::memory::LaneOffsets;
use crate::values::ValueShape;

/// The position in which registers prepare an index, after the elements of a vector.
pub(crate) const INDEX_INPUT: usize = 4;
/// Observers may lose interest during a launch, so they are asked again after this many accesses.
const ACCESSES_BETWEEN_QUESTIONS: u32 = 1024;

/// Addresses as `base + index * scale`.
pub(crate) struct Indexed {
    pub base: u64,
    pub index: Source,
    pub scale: u32,
    pub widening: Widening,
}

impl Indexed {
    #[inline(always)]
    pub fn plain(address: Source) -> Self {
        Self { base: 0, index: address, scale: 1, widening: Widening::None }
    }

    /// The low half of the address that an index gives, which no widening changes.
    #[inline(always)]
    pub fn narrow_address(&self, index: u64) -> u32 {
        (self.base as u32).wrapping_add((index as u32).wrapping_mul(self.scale))
    }
}

impl Interpreter<'_> {
    /// What a computation of [`crate::ir::ComputeKind::Address`] gives, if its access can do without running it.
    #[inline(always)]
    pub fn indexed_address(&self, instruction: &Instruction, compute: &Compute, lanes: &Mask) -> Option<Indexed> {
        let (&[index, Source::Constant(scale), base], Algebra::Multiply(widening)) =
            (instruction.inputs.as_slice(), compute.algebra)
        else {
            return None;
        };
        let registers = &self.block.registers;
        let base = registers.uniform(base).filter(|_| registers.undefined_lanes(base, lanes).is_none())?;
        Some(Indexed { base, index, scale: scale as u32, widening })
    }

    /// Makes the access with these addresses in the place of its first input, or else returns false and has done nothing.
    #[inline(always)]
    pub fn access_indexed(&mut self, address: &Indexed, step: &Step<'_>, is_in_call: bool) -> bool {
        match &step.instruction.op {
            Op::Load(memory) => self.load_as_one(step, memory, address, is_in_call),
            Op::Store(memory) => self.store_as_one(step, memory, address),
            Op::Atomic(memory, update) => self.atomic_as_one(step, memory, update, address, is_in_call),
            _ => false,
        }
    }

    /// Calls `perform` if every lane's address is defined and good and in one object. Otherwise it reports nothing.
    #[inline(always)]
    pub fn as_one_part(
        &mut self,
        request: Request<'_>,
        address: &Indexed,
        perform: impl FnOnce(&mut Self, &Part<'_>),
    ) -> bool {
        let Some(mut accesses) = self.caches.accesses.take() else { return false };
        let is_one = match self.locate(&mut accesses, request, address) {
            Some(part) => {
                perform(self, &part);
                true
            }
            None => false,
        };
        // What this replaces is the `None` that was left above, so nothing leaks.
        std::mem::forget(self.caches.accesses.replace(accesses));
        is_one
    }

    #[inline(always)]
    fn locate<'a>(&mut self, accesses: &'a mut AccessCache, request: Request<'a>, at: &Indexed) -> Option<Part<'a>> {
        let (registers, patterns, lanes) = (&mut self.block.registers, &self.caches.patterns, request.lanes);
        if registers.undefined_lanes(at.index, lanes).is_some() {
            return None;
        }
        let history = &mut accesses.histories[request.memory.id as usize];
        let (least, span, bits, offsets) = 'found: {
            match registers.shape(at.index) {
                Some(ValueShape { base, pattern: 0 }) => break 'found (base, 0, 0, LaneOffsets::Uniform),
                Some(ValueShape { base, pattern }) => {
                    if let Some(known) =
                        accesses.layouts.find((pattern, at.scale), lanes, patterns, &mut history.pattern_budget)
                    {
                        let least = base.wrapping_add_signed(known.least);
                        break 'found (least, known.span, known.layout.bits, LaneOffsets::Regular(&known.layout));
                    }
                }
                None => {}
            }
            let wide = at.index.slot().is_none_or(is_wide);
            registers.prepare(INDEX_INPUT, at.index, wide, patterns);
            let (indices, offsets) = (registers.input(INDEX_INPUT, at.index), &mut accesses.offsets);
            let (least, span, bits) = match wide {
                true => measure::<u64>(indices, lanes, at.scale, offsets),
                false => measure::<u32>(indices, lanes, at.scale, offsets),
            }?;
            if span == 0 {
                break 'found (least, 0, 0, LaneOffsets::Uniform);
            }
            let highest = span.checked_mul(at.scale)?;
            let layout = accesses.recurrences.find(offsets, highest, lanes, &mut history.recurrence_budget);
            (least, span, bits, layout.map_or(LaneOffsets::Scattered(offsets.as_flattened()), LaneOffsets::Regular))
        };
        // Indices that wrap around before they are widened lie far apart.
        let least = match at.widening {
            Widening::None => least,
            Widening::Signed => (least as i32).checked_add_unsigned(span).map(|_| least as i32 as u64)?,
            Widening::Unsigned => (least as u32).checked_add(span).map(|_| least as u32 as u64)?,
        };
        let address = generic(request.memory, at.base.wrapping_add(least.wrapping_mul(at.scale.into())));
        let highest = span.checked_mul(at.scale).filter(|_| (bits | address as u32) & (request.size - 1) == 0)?;
        let len = u64::from(highest) + u64::from(request.size);
        if !history.object.as_ref().is_some_and(|known| {
            known.serves(request, address, len) && known.extent.object.is_live(&self.caches.local_objects, self.block)
        }) {
            let known = self.find_object(request, address, highest)?;
            accesses.holders.extend(history.object.replace(known).is_none().then_some(request.memory.id));
        }
        let known = history.object.as_mut()?;
        known.accesses_left -= 1;
        let stride = address.wrapping_sub(std::mem::replace(&mut known.address, address));
        let is_steady = std::mem::replace(&mut known.stride, stride) == stride;
        Some(Part {
            object: &known.extent.object,
            lanes,
            start: known.extent.offset(address),
            highest,
            offsets,
            address,
            watchers: known.watchers,
            stride: if is_steady { stride } else { 0 },
        })
    }

    #[cold]
    fn find_object(&mut self, request: Request<'_>, address: u64, highest: u32) -> Option<KnownObject> {
        let extent = self.extent_at(address).filter(|extent| extent.admits(request, address, highest))?;
        let is_plain_read = request.kind == AccessKind::Read && request.memory.strength.scope.is_none();
        let mut watchers_of = |target| watchers_of(&mut self.block.observers, target, request.memory.is_quiet);
        let watchers = match &extent.object {
            MemoryObject::Global(buffer) if is_plain_read => watchers_of(Target::Global(buffer)),
            MemoryObject::Shared(array) if is_plain_read => watchers_of(Target::Shared(*array as u32)),
            MemoryObject::Global(_) | MemoryObject::Shared(_) => EVERY_OBSERVER,
            MemoryObject::Local(_) | MemoryObject::Parameters => 0,
        };
        let allows = (request.kind, request.memory.space);
        Some(KnownObject { extent, allows, watchers, accesses_left: ACCESSES_BETWEEN_QUESTIONS, address, stride: 0 })
    }
}
