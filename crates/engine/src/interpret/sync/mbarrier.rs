//! Barriers that live in shared memory.

use warpcheck_alu::Mask;

use crate::events::{FaultKind, Synchronisation, UndefinedUse};
use crate::interpret::access::{Details, MemoryObject, Part, Request};
use crate::interpret::block::Poll;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, Barrier, MbarrierOp, Memory, Scope, Strength};
use crate::memory::UNWRITTEN;
use crate::memory::mbarrier::{MOST_ARRIVALS, Mbarrier};
use crate::values::{UndefinedBits, UndefinedLanes, ValueShape};

/// One instruction's use of mbarriers.
struct MbarrierUse<'a> {
    step: Step<'a>,
    op: MbarrierOp,
    /// It releases or acquires, and is not relaxed.
    orders: bool,
    /// The result of every lane, unless `results` has one for each.
    result: u64,
    results: Vec<u64>,
}

impl MbarrierUse<'_> {
    fn set_result(&mut self, lanes: &Mask, result: u64) {
        if self.results.is_empty() && lanes.is(self.step.lanes) {
            return self.result = result;
        }
        self.results.resize(self.step.lanes.last_lane().map_or(0, |last| last + 1), self.result);
        lanes.lanes().for_each(|lane| self.results[lane] = result);
    }
}

impl MbarrierOp {
    /// The access to the barrier's bytes, as observers are to take it.
    #[inline(always)]
    pub fn seen_as(self, memory: &Memory) -> Memory {
        let scope = (self != Self::Init).then_some(Scope::Cluster);
        Memory { strength: Strength { scope, ..Strength::default() }, ..*memory }
    }

    #[inline(always)]
    pub fn request<'a>(self, step: Step<'a>, memory: &'a Memory) -> Request<'a> {
        let kind = match self {
            Self::Init => AccessKind::Write,
            Self::Test => AccessKind::Read,
            // Invalidating is among these, since `cuda::pipeline` orders it by nothing but a count of its users.
            _ => AccessKind::Atomic,
        };
        Request { site: step.site, lanes: step.lanes, memory, address: step.instruction.inputs[0], kind, size: 8 }
    }
}

impl Interpreter<'_> {
    pub fn mbarrier(&mut self, step: Step<'_>, memory: &Memory, op: MbarrierOp) {
        let seen_as = op.seen_as(memory);
        let request = op.request(step, &seen_as);
        for &operand in &step.instruction.inputs[1..] {
            self.require_defined(step.site, step.lanes, operand, UndefinedUse::Control);
        }
        // A wait on a barrier that is no barrier must not go on for ever.
        let result = u32::MAX.into();
        let mut this_use = MbarrierUse { step, op, orders: memory.strength.releases, result, results: Vec::new() };
        let mut broken = Mask::EMPTY;
        let bad = self.each_part(request, |interpreter, part| {
            let mut use_one = |lanes: &Mask, first| {
                if !interpreter.use_mbarrier(&mut this_use, request, &part.at_lane(first, lanes)) {
                    broken.insert_all(lanes);
                }
            };
            if let (0, Some(first)) = (part.highest, part.lanes.first_lane()) {
                return use_one(part.lanes, first);
            }
            let mut rest = *part.lanes;
            while let Some(first) = rest.first_lane() {
                let lanes = rest.filter(|lane| part.offset(lane) == part.offset(first));
                rest.remove_all(&lanes);
                use_one(&lanes, first);
            }
        });
        bad.inspect(|bad| broken.insert_all(bad));
        if let Some(&output) = step.instruction.outputs.first() {
            let (registers, patterns) = (&mut self.block.registers, &self.caches.patterns);
            if this_use.results.is_empty() {
                registers.set_shape(output, ValueShape::uniform(this_use.result), step.lanes, patterns);
            } else {
                registers.set_each(output, step.lanes, patterns, |lane| this_use.results[lane]);
            }
            registers.mark_undefined(
                output,
                (!broken.is_empty()).then(|| UndefinedLanes::uniform(&broken, UndefinedBits::EXCUSED)),
            );
        }
    }

    /// Runs the operation for lanes that name one barrier, and says whether it is a valid one.
    fn use_mbarrier(&mut self, this_use: &mut MbarrierUse<'_>, request: Request<'_>, part: &Part<'_>) -> bool {
        let step = this_use.step;
        let (&MemoryObject::Shared(array), Some(first)) = (part.object, part.lanes.first_lane()) else {
            self.fault(
                step.site,
                part.lanes,
                FaultKind::InvalidBarrier { problem: "an mbarrier must be in shared memory".into() },
            );
            return false;
        };
        let is_remote = self.kernel.shares_memory && self.kernel.owner_of(array as u32) != self.block.rank;
        if is_remote && matches!(this_use.op, MbarrierOp::Init | MbarrierOp::Invalidate | MbarrierOp::Test) {
            let problem = "only the block that owns an mbarrier can set it up or wait at it".into();
            self.fault(step.site, part.lanes, FaultKind::InvalidBarrier { problem });
            return false;
        }
        let (block, offset) = (&mut *self.block, part.start as usize);
        part.show(request, Some(block.shared[array].region()), Details::NONE, &mut block.observers);
        if this_use.op != MbarrierOp::Init
            && let Some(undefined) = self.undefined_at(step.site, part, first, 0, 8)
        {
            self.report_undefined(step.site, first, undefined, UndefinedUse::Control);
            return false;
        }
        let barrier = Barrier::InMemory(array as u32, offset as u32);
        let mut state = Mbarrier::decode(self.block.shared[array].region().load(offset, 8));
        match this_use.op {
            MbarrierOp::Init => {
                let count = self.input(step, 1, first) & MOST_ARRIVALS;
                state = Mbarrier { pending: count, expected: count, bytes: 0, phase: 0 };
                self.mark_defined(part, 8);
            }
            MbarrierOp::Invalidate => {
                (0..8).for_each(|byte| self.block.shared[array].set_state(part.start + byte, UNWRITTEN))
            }
            MbarrierOp::Test => {
                let past = match self.block.registers.uniform(step.instruction.inputs[1]) {
                    Some(parity) if parity & 1 == state.phase => Mask::EMPTY,
                    Some(_) => *part.lanes,
                    None => part.lanes.filter(|lane| self.input(step, 1, lane) & 1 != state.phase),
                };
                if !past.is(part.lanes) {
                    this_use.set_result(&part.lanes.without(&past), 0);
                    self.block.polling.note(Poll { site: step.site, address: part.address }, state.phase, part.lanes);
                }
                match this_use.orders {
                    _ if past.is_empty() => {}
                    true => self.block.announce(&Synchronisation::Depart { lanes: &past, barrier }),
                    false => self.block.announce(&Synchronisation::DepartRelaxed { lanes: &past, barrier }),
                }
                return true;
            }
            // It adds an arrival and takes one away.
            MbarrierOp::ArriveAfterCopies { is_counted: false } => {
                self.block.announce(&Synchronisation::AttachCopies { lanes: part.lanes, barrier });
                return true;
            }
            _ => self.arrive(this_use, part.lanes, barrier, &mut state),
        }
        self.block.shared[array].region().store(offset, 8, state.encode());
        self.block.note_change();
        true
    }

    /// The lanes arrive in turn. That is the same as all at once if they do alike, and only the last can end the phase.
    fn arrive(&mut self, this_use: &mut MbarrierUse<'_>, lanes: &Mask, barrier: Barrier, state: &mut Mbarrier) {
        let (op, step, Some(last)) = (this_use.op, this_use.step, lanes.last_lane()) else { return };
        let amounts = |this: &Self, lane| {
            let signed = |input| this.input(step, input, lane) as i32 as u64;
            match op {
                MbarrierOp::Arrive { .. } => (signed(1), signed(2)),
                MbarrierOp::ArriveAfterCopies { is_counted } => (is_counted.into(), 0),
                MbarrierOp::Deliver => (0, signed(1).wrapping_neg()),
                _ => (0, signed(1)),
            }
        };
        let drops = matches!(op, MbarrierOp::Arrive { drops: true, .. });
        let are_alike = step.instruction.inputs[1..].iter().all(|&input| self.block.registers.uniform(input).is_some())
            && !matches!(op, MbarrierOp::Arrive { tells_pending: true, .. });
        let (threads, (count, bytes)) = (u64::from(lanes.count()), amounts(self, last));
        if are_alike && count.saturating_mul(threads - 1) < state.pending {
            this_use.set_result(lanes, state.encode());
            let is_complete = state.arrive(count.wrapping_mul(threads), bytes.wrapping_mul(threads), drops);
            return self.announce_arrival(this_use, lanes, barrier, is_complete);
        }
        let mut arrived = Mask::EMPTY;
        for lane in lanes.lanes() {
            this_use.set_result(&Mask::single(lane), state.encode());
            arrived.insert(lane);
            let (count, bytes) = amounts(self, lane);
            let is_complete = state.arrive(count, bytes, drops);
            if is_complete || lane == last {
                self.announce_arrival(this_use, &std::mem::take(&mut arrived), barrier, is_complete);
            }
        }
    }

    fn announce_arrival(&mut self, this_use: &MbarrierUse<'_>, lanes: &Mask, barrier: Barrier, is_complete: bool) {
        match this_use.op {
            MbarrierOp::ArriveAfterCopies { .. } => {
                self.block.announce(&Synchronisation::AttachCopies { lanes, barrier })
            }
            MbarrierOp::Arrive { .. } | MbarrierOp::Deliver => {
                self.block.announce(&Synchronisation::arrival(lanes, barrier, this_use.orders))
            }
            _ => {}
        }
        if is_complete {
            self.block.announce(&Synchronisation::Complete(barrier));
            self.block.note_signal();
        }
    }
}
