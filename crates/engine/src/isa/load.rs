//! Loads.

use parking_lot::MutexGuard;
use warpcheck_alu::{Input, Mask, Row};

use super::address::{Part, Request};
use super::bad_access::object_at;
use super::extent::Home;
use crate::ir::{Memory, Source};
use crate::lower::LONGEST_VECTOR;
use crate::memory::{ByteState, Spread, transfer};
use crate::schedule::{Machine, Poll, Step};
use crate::values::{Rows, Shape, Stain, Taint, UNWRITTEN, WRITTEN};
use crate::{AccessKind, Site, SourceKind};

/// One element of a load, for every lane.
#[derive(Default)]
pub(super) struct Element {
    /// Empty if every lane has `uniform`.
    pub rows: Rows,
    pub uniform: u64,
    pub taint: Option<Box<Taint>>,
}

impl Machine<'_> {
    /// In a called function, a strong load may be the poll of a caller's loop.
    #[inline]
    pub fn load(&mut self, step: Step<'_>, memory: &Memory, is_in_call: bool) {
        match step.instruction.outputs.len() {
            1 => self.load_elements(step, memory, is_in_call, &mut [Element::default()]),
            count => self.load_elements(step, memory, is_in_call, &mut <[Element; LONGEST_VECTOR]>::default()[..count]),
        }
    }

    /// A checked load by one lane, for a built-in function.
    pub fn load_one(&mut self, site: Site, lane: usize, address: u64, size: u32) -> (u64, Option<Stain>) {
        let memory = Memory::plain(None, size, self.kernel.accesses);
        let (lanes, address) = (&Mask::single(lane), Source::Constant(address));
        let mut elements = [Element::default()];
        self.read(Request { site, lanes, memory: &memory, address, kind: AccessKind::Read, size }, &mut elements);
        let [Element { rows, uniform, taint }] = elements;
        let value = if rows.is_empty() { uniform } else { Input::by_lane(&rows).lane(size == 8, lane) };
        self.block.registers.recycle(size == 8, rows);
        (value, taint.and_then(|taint| taint.get(lane)))
    }

    fn load_elements(&mut self, step: Step<'_>, memory: &Memory, is_in_call: bool, elements: &mut [Element]) {
        let (address, size) = (step.instruction.inputs[0], memory.size * elements.len() as u32);
        let lowest = self.read(
            Request { site: step.site, lanes: step.lanes, memory, address, kind: AccessKind::Read, size },
            elements,
        );
        let (registers, patterns) = (&mut self.block.registers, &self.learned.patterns);
        for (&output, element) in step.instruction.outputs.iter().zip(elements) {
            if element.rows.is_empty() {
                registers.set_shape(output, Shape::uniform(element.uniform), step.lanes, patterns);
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
    #[inline(always)]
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
        if let (Home::Global(_), Some(region)) = (part.home, region) {
            transfer::prefetch_next(&part.places(region, 0));
        }
        let mut is_defined = true;
        for (index, element) in (0..).zip(elements.iter_mut()) {
            let start = part.start + index * u64::from(size);
            if let (Some(region), Spread::Uniform, true) = (region, part.spread, part.is_whole) {
                element.uniform = region.load(start as usize, size as usize);
                continue;
            }
            if element.rows.is_empty() {
                element.rows = block.registers.blank(size == 8);
            }
            match region {
                Some(region) => transfer::gather(&part.places(region, start - part.start), size, &mut element.rows),
                None => is_defined &= block.local.load(start, part.spread, part.lanes, size, &mut element.rows),
            }
        }
        if let Some(event) = region.and_then(|region| part.event(request, region)) {
            block.observers.iter_mut().for_each(|observer| observer.access(&event));
        }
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
            Home::Global(buffer) => buffer.gaps().is_none_or(|gaps| {
                let mut is_defined = true;
                part.spread.for_each_range(part.lanes, size, |bytes| {
                    is_defined &= gaps.is_defined(part.start + bytes.start..part.start + bytes.end)
                });
                is_defined
            }),
            Home::Shared(array) => self.block.shared[*array].is_written(part.start, part.spread, part.lanes, size),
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

    /// A strong access must be one step for the observers of fences, and a strong vector must not tear.
    #[inline(always)]
    pub(super) fn lock_if_strong<'p>(&self, request: Request<'_>, part: &Part<'p>) -> Option<MutexGuard<'p, ()>> {
        let Home::Global(buffer) = part.home else { return None };
        let is_needed =
            request.memory.strength.scope.is_some() && (self.kernel.has_fences || request.size > request.memory.size);
        is_needed.then(|| buffer.strong_access.lock())
    }
}

/// Gives the lanes of a bad read the value 0, about which nothing more is raised.
#[cold]
pub(super) fn excuse(lanes: &Mask, size: u32, rows: &mut [Row], taint: &mut Option<Box<Taint>>) {
    let values = bytemuck::cast_slice_mut::<_, u32>(rows).chunks_mut(size.div_ceil(4) as usize);
    values.enumerate().filter(|&(lane, _)| lanes.contains(lane)).for_each(|(_, value)| value.fill(0));
    lanes.lanes().for_each(|lane| Taint::mark(taint, lane, Some(Stain::EXCUSED)));
}
