//! The loads, stores and atomics of a gang.

use smallvec::SmallVec;
use warpcheck_alu::{Input, Mask, Row, vectorised};
use warpcheck_ptx::Space;

use super::GangState;
use super::lanes::{MEMBERS, MOST_THREADS};
use super::shared::{Indices, SharedAccess};
use crate::interpret::access::{INDEX_INPUT, Indexed, MemoryObject, Part, Request};
use crate::interpret::block::Frame;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, LONGEST_VECTOR, Op, Source, Update, is_wide};
use crate::memory::window;
use crate::values::{Registers, Rows};

impl Interpreter<'_> {
    /// Says whether it has made the access.
    #[inline(always)]
    pub fn access_in_gang(&mut self, step: &Step<'_>, frame: &Frame, address: &Indexed) -> bool {
        self.in_gang(|this, gang| access(this, gang, step, frame, address));
        !self.block.is_abandoned
    }

    /// Only the low half of an address matters here, and a strong access counts as a weak one: both must be ordered.
    #[inline(always)]
    fn access_shared(
        &mut self,
        gang: &mut GangState,
        step: &Step<'_>,
        request: Request<'_>,
        at: &Indexed,
    ) -> Option<()> {
        let (registers, patterns, size) = (&mut self.block.registers, &self.caches.patterns, request.memory.size);
        let address_of = |index| at.narrow_address(index).wrapping_add(request.memory.offset as u32);
        let array =
            window::shared_array(address_of(registers.lane(at.index, step.lanes.first_lane()?, patterns)).into());
        let memory = self.block.shared.get(array)?;

        let values = &step.instruction.inputs[1..];
        for (position, &value) in values.iter().enumerate() {
            registers.prepare(position, value, size == 8, patterns);
        }
        let mut results = SmallVec::<[Rows; LONGEST_VECTOR]>::new();
        for _ in 0..step.instruction.outputs.len().max(usize::from(request.kind == AccessKind::Atomic)) {
            results.push(registers.blank(size == 8));
        }
        let threads = self.launch.config.threads() / MEMBERS;
        let by_thread =
            registers.shape(at.index).and_then(|it| Some((it.base, gang.patterns.get(it.pattern, patterns, threads)?)));
        if by_thread.is_none() {
            registers.prepare(INDEX_INPUT, at.index, at.index.slot().is_some_and(is_wide), patterns);
        }
        let (base, indices) = match by_thread {
            Some((base, indices)) => (base, Indices::ByThread(indices)),
            None => (0, Indices::ByLane(low_halves(registers, at.index, step.lanes, &mut gang.low_halves))),
        };
        let (origin, len) = (address_of(base).wrapping_sub(memory.base as u32), memory.len() as u32);
        let (lanes, scale, alignment) = (step.lanes, at.scale, request.size - 1);
        let first = SharedAccess { lanes, array, len, indices, scale, origin, size, alignment };
        match &step.instruction.op {
            Op::Load(_) => {
                for (position, into) in results.iter_mut().enumerate() {
                    gang.shared.load(&first.element(position), into)?;
                }
            }
            Op::Store(_) => {
                for (position, &value) in values.iter().enumerate() {
                    gang.shared.store(&first.element(position), registers.input(position, value))?;
                }
            }
            Op::Atomic(_, Update::Add) if size == 4 => {
                gang.shared.add(&first, registers.input(0, values[0]), &mut results[0])?
            }
            _ => return None,
        }
        registers.set_outputs(&step.instruction.outputs, &mut results, size == 8, step.lanes, patterns);
        Some(())
    }

    /// For any object but a shared array.
    #[inline(always)]
    fn access_object(
        &mut self,
        gang: &mut GangState,
        (step, frame): (&Step<'_>, &Frame),
        request: Request<'_>,
        part: &Part<'_>,
    ) -> Option<()> {
        // An atomic can be put off as a store can, if nobody looks at its result.
        let is_plain = match request.kind {
            AccessKind::Atomic => !request.memory.strength.is_observed && request.size <= 8,
            _ => request.memory.strength.scope.is_none(),
        };
        is_plain.then_some(())?;
        let MemoryObject::Global(buffer) = part.object else {
            self.access_part(step, part);
            return Some(());
        };
        let (is_kept, is_load) = (gang.journal.add(frame, request, buffer, part)?, request.kind == AccessKind::Read);
        if is_load {
            self.access_part(step, part);
        }
        let (instruction, is_wide) = (step.instruction, request.memory.size == 8);
        let loaded = instruction.outputs.iter().filter(|_| is_load && is_kept).copied();
        for value in loaded.chain(instruction.inputs[1..].iter().filter_map(|it| it.slot())).map(Source::Register) {
            self.block.registers.prepare(0, value, is_wide, &self.caches.patterns);
            gang.journal.add_values(self.block.registers.input(0, value), is_wide);
        }
        Some(())
    }
}

/// Of an index that has been prepared. `room` is used if it is wide.
#[inline(always)]
fn low_halves<'a>(registers: &'a Registers, index: Source, lanes: &Mask, room: &'a mut Vec<Row>) -> Input<'a> {
    let indices = registers.input(INDEX_INPUT, index);
    if !index.slot().is_some_and(is_wide) {
        return indices;
    }
    room.resize(MOST_THREADS / 2, Row::default());
    for warp in lanes.warps() {
        room[warp].0 = indices.warp::<u64>(warp).map(|index| index as u32);
    }
    Input::by_lane(room)
}

vectorised! {
    fn access(interpreter: &mut Interpreter<'_>, gang: &mut GangState, step: &Step<'_>, frame: &Frame, at: &Indexed) -> Option<()> {
        let request = Request::of_access(*step)?;
        let (strength, registers) = (request.memory.strength, &interpreter.block.registers);
        let is_defined = |value: &Source| registers.undefined_lanes(*value, step.lanes).is_none();
        if strength.is_async || !(is_defined(&at.index) && step.instruction.inputs[1..].iter().all(is_defined)) {
            return None;
        }
        let mut is_shared = request.memory.space == Some(Space::Shared);
        let mut made = None;
        if !is_shared {
            interpreter.as_one_part(request, at, #[inline(always)] |interpreter, part| match part.object {
                MemoryObject::Shared(_) => is_shared = true,
                _ => made = interpreter.access_object(gang, (step, frame), request, part),
            });
        }
        if is_shared { interpreter.access_shared(gang, step, request, at) } else { made }
    }
}
