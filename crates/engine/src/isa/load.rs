//! Loads.

use parking_lot::{RwLockReadGuard, RwLockWriteGuard};
use warpcheck_alu::{Input, Mask, Row, vectorised};

use super::address::{Part, Request};
use super::bad_access::object_at;
use super::extent::Home;
use super::locate::Indexed;
use crate::ir::{Memory, Slot, Source};
use crate::lower::LONGEST_VECTOR;
use crate::memory::local::LocalMemory;
use crate::memory::{ByteState, Region, Spread, transfer};
use crate::schedule::{Block, Machine, Poll, Step};
use crate::values::{Rows, Shape, Stain, Taint, UNWRITTEN, WRITTEN};
use crate::{AccessKind, BlockObserver, Site, SourceKind};

/// In a buffer of at most this many bytes, the atomics of all blocks meet.
const SMALL_TABLE: u64 = 16 << 10;

/// One element of a load, for every lane.
#[derive(Default)]
pub(super) struct Element {
    /// Empty if no lane's address was good.
    pub rows: Rows,
    pub taint: Option<Box<Taint>>,
}

impl Machine<'_> {
    /// In a called function, a strong load may be the poll of a caller's loop.
    #[inline(always)]
    pub fn load(&mut self, step: Step<'_>, memory: &Memory, is_in_call: bool) {
        if !self.load_as_one(step, memory, &Indexed::plain(step.instruction.inputs[0]), is_in_call) {
            self.load_in_parts(step, memory, is_in_call);
        }
    }

    #[inline(always)]
    pub(super) fn load_as_one(&mut self, step: Step<'_>, memory: &Memory, address: &Indexed, is_in_call: bool) -> bool {
        match *step.instruction.outputs {
            [output] if memory.strength.scope.is_none() => {
                self.load_again(step.lanes, memory, address, output).is_some()
                    || load_simply(self, &step, memory, address, output)
            }
            _ => load_as_one(self, &step, memory, address, is_in_call),
        }
    }

    /// A checked load by one lane, for a built-in function.
    pub fn load_one(&mut self, site: Site, lane: usize, address: u64, size: u32) -> (u64, Option<Stain>) {
        let memory = Memory::plain(None, size, self.kernel.accesses);
        let (lanes, address) = (&Mask::single(lane), Source::Constant(address));
        let mut elements = [Element::default()];
        self.read(Request { site, lanes, memory: &memory, address, kind: AccessKind::Read, size }, &mut elements);
        let [Element { rows, taint }] = elements;
        let value = if rows.is_empty() { 0 } else { Input::by_lane(&rows).lane(size == 8, lane) };
        self.block.registers.recycle(size == 8, rows);
        (value, taint.and_then(|taint| taint.get(lane)))
    }

    /// Loads a part that no observer wants and that is known to be defined, or else returns false.
    #[inline(always)]
    fn load_unwatched(&mut self, part: &Part<'_>, size: u32, output: Slot) -> bool {
        let (Block { registers, shared, local, .. }, patterns) = (&mut *self.block, &self.learned.patterns);
        let region = match part.home {
            _ if part.watchers != 0 => return false,
            Home::Global(buffer) if buffer.gaps().is_none() => Some(buffer.region()),
            Home::Shared(array) if shared[*array].is_all_written() => Some(shared[*array].region()),
            Home::Local(_) => None,
            _ => return false,
        };
        if let (Some(region), Spread::Uniform) = (region, part.spread) {
            let value = region.load(part.start as usize, size as usize);
            registers.set_shape(output, Shape::uniform(value), part.lanes, patterns);
            return true;
        }
        let is_defined = part.gather(region, local, 0, size, registers.scratch(size == 8));
        if is_defined {
            registers.commit(output, part.lanes, patterns);
        }
        is_defined
    }

    #[inline(always)]
    fn load_whole(&mut self, request: Request<'_>, part: &Part<'_>, outputs: &[Slot]) {
        let size = request.memory.size;
        let guard = self.lock_if_strong(request, part);
        let (block, patterns) = (&mut *self.block, &self.learned.patterns);
        let region = part.home.region(self.launch, &block.shared);
        let (mut is_defined, mut skip) = (true, 0);
        for &output in outputs {
            if let (Some(region), Spread::Uniform) = (region, part.spread) {
                let value = region.load((part.start + skip) as usize, size as usize);
                block.registers.set_shape(output, Shape::uniform(value), part.lanes, patterns);
            } else {
                is_defined &= part.gather(region, &block.local, skip, size, block.registers.scratch(size == 8));
                block.registers.commit(output, part.lanes, patterns);
            }
            skip += u64::from(size);
        }
        part.show(request, region, &mut block.observers);
        drop(guard);
        if !(is_defined && self.is_defined(part, request.size)) {
            self.stain_outputs(request, part, outputs);
        }
    }

    #[cold]
    fn stain_outputs(&mut self, request: Request<'_>, part: &Part<'_>, outputs: &[Slot]) {
        let size = request.memory.size;
        for (index, &output) in (0..).zip(outputs) {
            let taint = Taint::collect(part.lanes, |lane| self.stain_at(request.site, part, lane, index * size, size));
            self.block.registers.add_taint(output, taint);
        }
    }

    #[inline(never)]
    fn load_in_parts(&mut self, step: Step<'_>, memory: &Memory, is_in_call: bool) {
        let elements = &mut <[Element; LONGEST_VECTOR]>::default()[..step.instruction.outputs.len()];
        let lowest = self.read(Request::of(step, memory, AccessKind::Read, elements.len()), elements);
        let (registers, patterns) = (&mut self.block.registers, &self.learned.patterns);
        for (&output, element) in step.instruction.outputs.iter().zip(elements) {
            if element.rows.is_empty() {
                registers.set_shape(output, Shape::uniform(0), step.lanes, patterns);
            } else {
                registers.set_rows(output, std::mem::take(&mut element.rows), step.lanes, patterns);
            }
            registers.add_taint(output, element.taint.take());
        }
        if memory.strength.is_observed {
            self.note_poll(step, memory, is_in_call, lowest);
        }
    }

    pub(super) fn note_poll(&mut self, step: Step<'_>, memory: &Memory, is_in_call: bool, address: u64) {
        if let (true, Some(lane)) = (memory.strength.is_flag || is_in_call, step.lanes.first_lane()) {
            let value =
                self.block.registers.lane(Source::Register(step.instruction.outputs[0]), lane, &self.learned.patterns);
            self.block.polling.note(Poll { site: step.site, address }, value, step.lanes);
        }
    }

    /// Returns an address that was read.
    pub(super) fn read(&mut self, request: Request<'_>, elements: &mut [Element]) -> u64 {
        let mut address = 0;
        let bad = self.each_part(request, |machine, part| {
            address = part.address;
            machine.read_part(request, part, elements);
        });
        if let Some(bad) = bad {
            elements
                .iter_mut()
                .for_each(|element| excuse(&bad, request.memory.size, &mut element.rows, &mut element.taint));
        }
        address
    }

    #[inline(always)]
    fn read_part(&mut self, request: Request<'_>, part: &Part<'_>, elements: &mut [Element]) {
        let size = request.memory.size;
        let guard = self.lock_if_strong(request, part);
        let block = &mut *self.block;
        let region = part.home.region(self.launch, &block.shared);
        let mut is_defined = true;
        for (index, element) in (0..).zip(elements.iter_mut()) {
            let mut rows = block.registers.blank(size == 8);
            is_defined &= part.gather(region, &block.local, index * u64::from(size), size, &mut rows);
            if element.rows.is_empty() {
                element.rows = rows;
                continue;
            }
            // A gather may write idle lanes too, and those hold the earlier parts.
            let words = size.div_ceil(4) as usize;
            let (from, into): (&[u32], &mut [u32]) =
                (bytemuck::cast_slice(&rows), bytemuck::cast_slice_mut(&mut element.rows));
            part.lanes
                .lanes()
                .for_each(|lane| into[lane * words..][..words].copy_from_slice(&from[lane * words..][..words]));
            block.registers.recycle(size == 8, rows);
        }
        part.show(request, region, &mut block.observers);
        drop(guard);
        if !(is_defined && self.is_defined(part, request.size)) {
            for (index, element) in (0..).zip(elements) {
                for lane in part.lanes.lanes() {
                    Taint::mark(&mut element.taint, lane, self.stain_at(request.site, part, lane, index * size, size));
                }
            }
        }
    }

    /// Local memory answers this itself, as it loads.
    #[inline(always)]
    pub(super) fn is_defined(&self, part: &Part<'_>, size: u32) -> bool {
        match part.home {
            Home::Global(buffer) => buffer.gaps().is_none_or(|gaps| gaps.are_defined(&part.footprint(size))),
            Home::Shared(array) => self.block.shared[*array].is_written(&part.footprint(size)),
            Home::Local(_) | Home::Parameters => true,
        }
    }

    /// The stain of `size` bytes that lie `skip` bytes into a lane's access.
    pub(super) fn stain_at(&mut self, site: Site, part: &Part<'_>, lane: usize, skip: u32, size: u32) -> Option<Stain> {
        let offset = part.offset(lane) + u64::from(skip);
        let states = match part.home {
            Home::Global(buffer) => {
                let gaps = buffer.gaps().filter(|gaps| !gaps.is_defined(offset..offset + u64::from(size)))?;
                let state = |byte| match gaps.state(byte) {
                    ByteState::Defined => WRITTEN,
                    ByteState::Undefined => UNWRITTEN,
                    ByteState::Excused => Stain::EXCUSED.byte_state(0),
                };
                (offset..offset + u64::from(size)).rfold(0, |states, byte| states << 8 | u64::from(state(byte)))
            }
            Home::Shared(array) => self.block.shared[*array].states(offset, size),
            Home::Local(_) => self.block.local.states(offset, size, lane),
            Home::Parameters => return None,
        };
        let mut unwritten = None;
        Stain::of_bytes(states, size, || {
            *unwritten.get_or_insert_with(|| {
                let base = if let Home::Local(index) = part.home {
                    self.learned.stack_objects[*index].start.into()
                } else {
                    0
                };
                let mut causes = std::mem::take(&mut self.learned.causes);
                let object = || Some(object_at(self.launch, self.block, self.learned, part.address)?.0);
                let cause = causes.intern(site, SourceKind::Load(part.home.space()), part.address - part.start, object);
                self.learned.causes = causes;
                Stain { offset: i32::try_from(offset - base).ok(), ..Stain::new(cause) }
            })
        })
    }

    /// A strong access must be one step for the observers of fences, and a strong vector must not tear. Workers that
    /// update the same few cache lines lane by lane are much quicker in turns.
    #[inline(always)]
    pub(super) fn lock_if_strong<'p>(&self, request: Request<'_>, part: &Part<'p>) -> Option<StrongGuard<'p>> {
        let (Home::Global(buffer), Some(_)) = (part.home, request.memory.strength.scope) else { return None };
        let is_crowded =
            || request.kind == AccessKind::Atomic && buffer.allocation.len <= SMALL_TABLE && part.lanes.count() >= 32;
        let (lock, reads) = (&buffer.strong_access.0, request.kind == AccessKind::Read);
        (self.kernel.has_wide_fences || request.size > request.memory.size || is_crowded())
            .then(|| (reads.then(|| lock.read()), (!reads).then(|| lock.write())))
    }
}

type StrongGuard<'a> = (Option<RwLockReadGuard<'a, ()>>, Option<RwLockWriteGuard<'a, ()>>);

impl Part<'_> {
    /// Loads the elements that lie `skip` bytes into each lane's access. Returns false if local memory lacks some.
    #[inline(always)]
    fn gather(&self, region: Option<Region<'_>>, local: &LocalMemory, skip: u64, size: u32, into: &mut [Row]) -> bool {
        let Some(region) = region else { return local.load(self.start + skip, self.spread, self.lanes, size, into) };
        transfer::gather(&self.places(region, skip), size, into);
        true
    }

    #[inline(always)]
    fn show(&self, request: Request<'_>, region: Option<Region<'_>>, observers: &mut [Box<dyn BlockObserver>]) {
        if self.watchers != 0
            && let Some(event) = region.and_then(|region| self.event(request, region))
        {
            let watchers = observers.iter_mut().enumerate().filter(|(index, _)| self.watchers >> index & 1 != 0);
            watchers.for_each(|(_, observer)| observer.access(&event));
        }
    }
}

vectorised! {
    fn load_as_one(machine: &mut Machine<'_>, step: &Step<'_>, memory: &Memory, address: &Indexed, is_in_call: bool) -> bool {
        let outputs = step.instruction.outputs.as_slice();
        let request = Request::of(*step, memory, AccessKind::Read, outputs.len());
        machine.as_one_part(request, address, #[inline(always)] |machine, part| {
            machine.load_whole(request, part, outputs);
            if memory.strength.is_observed {
                machine.note_poll(*step, memory, is_in_call, part.address);
            }
        })
    }
}

vectorised! {
    /// The usual load, of one element and weak, is compiled apart from the rest, which would crowd its registers.
    fn load_simply(machine: &mut Machine<'_>, step: &Step<'_>, memory: &Memory, address: &Indexed, output: Slot) -> bool {
        let request = Request::of(*step, memory, AccessKind::Read, 1);
        machine.as_one_part(request, address, #[inline(always)] |machine, part| {
            machine.set_precedent(memory, address, part);
            if !machine.load_unwatched(part, memory.size, output) {
                load_watched(machine, step, memory, &Part { ..*part });
            }
        })
    }
}

vectorised! {
    fn load_watched(machine: &mut Machine<'_>, step: &Step<'_>, memory: &Memory, part: &Part<'_>) {
        machine.load_whole(Request::of(*step, memory, AccessKind::Read, 1), part, &step.instruction.outputs[..1]);
    }
}

/// Gives the lanes of a bad read the value 0, about which nothing more is raised.
#[cold]
pub(super) fn excuse(lanes: &Mask, size: u32, rows: &mut [Row], taint: &mut Option<Box<Taint>>) {
    let values = bytemuck::cast_slice_mut::<_, u32>(rows).chunks_mut(size.div_ceil(4) as usize);
    values.enumerate().filter(|&(lane, _)| lanes.contains(lane)).for_each(|(_, value)| value.fill(0));
    lanes.lanes().for_each(|lane| Taint::mark(taint, lane, Some(Stain::EXCUSED)));
}
