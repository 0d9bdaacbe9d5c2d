//! Loads whose lanes may lie in several objects or in none, and those that other instructions make.

use warpcheck_alu::{Input, Mask, Row};

use super::address::{Part, Request};
use crate::ir::{Memory, Source};
use crate::lower::LONGEST_VECTOR;
use crate::schedule::{Machine, Step};
use crate::values::{Rows, Shape, Stain, Taint};
use crate::{AccessKind, Site};

/// One element of a load, for every lane.
#[derive(Default)]
pub(super) struct Element {
    /// Empty if no lane's address was good.
    pub rows: Rows,
    pub taint: Option<Box<Taint>>,
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn load_in_parts(&mut self, step: Step<'_>, memory: &Memory, is_in_call: bool) {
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
}

/// Gives the lanes of a bad read the value 0, about which nothing more is raised.
#[cold]
pub(super) fn excuse(lanes: &Mask, size: u32, rows: &mut [Row], taint: &mut Option<Box<Taint>>) {
    let values = bytemuck::cast_slice_mut::<_, u32>(rows).chunks_mut(size.div_ceil(4) as usize);
    values.enumerate().filter(|&(lane, _)| lanes.contains(lane)).for_each(|(_, value)| value.fill(0));
    lanes.lanes().for_each(|lane| Taint::mark(taint, lane, Some(Stain::EXCUSED)));
}
