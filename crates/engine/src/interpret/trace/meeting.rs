//! An mbarrier at which all threads arrive together and then wait, with no access in between, acts as a `__syncthreads`.
//! A trace takes it for one.

use warpcheck_alu::Mask;

use super::entries::Action;
use super::record::Recorder;
use crate::events::Synchronisation;
use crate::interpret::access::{Details, EVERY_OBSERVER, Indexed, MemoryObject, Part};
use crate::interpret::block::Group;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{MbarrierOp, Memory, Op};
use crate::memory::LaneOffsets;
use crate::memory::mbarrier::Mbarrier;

/// Where an mbarrier lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub array: usize,
    pub offset: u64,
}

/// An arrival that completes a phase, with the barrier's states before and after.
pub(super) struct Arrival {
    place: Place,
    before: u64,
    after: u64,
}

impl Interpreter<'_> {
    /// Fails unless the operation is a half of such a meeting.
    pub(super) fn record_meeting(&mut self, recorder: &mut Recorder, step: Step<'_>, group: &Group) -> Option<()> {
        let (Op::Mbarrier(memory, op), threads) = (&step.instruction.op, self.launch.config.threads()) else {
            return None;
        };
        // A thread that has exited without arriving is not ordered.
        let is_plain = recorder.hides() && memory.strength.releases && step.lanes.is(&Mask::first(threads));
        let place = self.place_mbarrier(step, memory, *op).filter(|_| is_plain)?;
        let (before, inputs) = (self.state_at(place), &step.instruction.inputs);
        let (mut state, operand) =
            (Mbarrier::decode(before), |index: usize| self.block.registers.uniform(inputs[index]));
        let action = match op {
            MbarrierOp::Arrive { drops: false, tells_pending: false } if recorder.arrival.is_none() => {
                let count =
                    operand(1)?.checked_mul(threads as u64).filter(|&count| count == state.pending && count > 0)?;
                (operand(2)? == 0 && state.arrive(count, 0, false)).then_some(())?;
                let arrival = Arrival { place, before, after: state.encode() };
                Action::Arrive(Box::new(arrival), recorder.builder.exit(group, self.block))
            }
            MbarrierOp::Test if recorder.arrival?.0 == place && operand(1)? & 1 != state.phase => Action::Depart(place),
            _ => return None,
        };
        if recorder.conflicts.add_mbarrier(place) || !recorder.builder.leave_out(step, &self.block.registers) {
            return None;
        }
        recorder.arrival =
            matches!(action, Action::Arrive(..)).then_some((place, recorder.builder.trace.entries.len()));
        recorder.arrival.inspect(|_| recorder.conflicts.pass_barrier());
        recorder.builder.note_for(group.frame.pc, step.lanes, action);
        Some(())
    }

    /// Does nothing and returns false unless the barrier is in the state that was recorded.
    #[inline(always)]
    pub(super) fn meet(&mut self, lanes: &Mask, &Arrival { place, before, after }: &Arrival) -> bool {
        let object = MemoryObject::Shared(place.array);
        if self.state_at(place) != before || !self.is_defined(&place.part(&object, lanes), 8) {
            return false;
        }
        self.block.shared[place.array].region().store(place.offset as usize, 8, after);
        self.block.announce(&Synchronisation::Block);
        // The phase's completion and the departures.
        self.block.announce(&Synchronisation::Untold(2));
        true
    }

    /// Shows observers how the threads have read the barrier as they waited.
    pub(super) fn show_departure(&mut self, step: Step<'_>, place: Place) {
        let (Op::Mbarrier(memory, op), block) = (&step.instruction.op, &mut *self.block) else { return };
        let (seen_as, object) = (op.seen_as(memory), MemoryObject::Shared(place.array));
        let region = Some(block.shared[place.array].region());
        place.part(&object, step.lanes).show(op.request(step, &seen_as), region, Details::NONE, &mut block.observers);
    }

    /// Absent unless all lanes name one barrier, which has a value.
    fn place_mbarrier(&mut self, step: Step<'_>, memory: &Memory, op: MbarrierOp) -> Option<Place> {
        let (request, mut place) = (op.request(step, memory), None);
        self.as_one_part(request, &Indexed::plain(request.address), |this, part| {
            if let (&MemoryObject::Shared(array), 0) = (part.object, part.highest) {
                place = this.is_defined(part, 8).then_some(Place { array, offset: part.start });
            }
        });
        place
    }

    #[inline(always)]
    fn state_at(&self, place: Place) -> u64 {
        self.block.shared[place.array].region().load(place.offset as usize, 8)
    }
}

impl Place {
    #[inline(always)]
    fn part<'a>(self, object: &'a MemoryObject, lanes: &'a Mask) -> Part<'a> {
        let (start, offsets, watchers) = (self.offset, LaneOffsets::Uniform, EVERY_OBSERVER);
        Part { object, lanes, start, highest: 0, offsets, address: 0, watchers, stride: 0 }
    }
}
