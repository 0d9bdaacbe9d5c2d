//! Finds the memory behind the addresses of an access, and checks its bounds and alignment, object by object.

use warpcheck_alu::Mask;
use warpcheck_ptx::Space;

use super::extent::MemoryObject;
use super::locate::Indexed;
use crate::events::UndefinedUse;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, Instruction, Memory, Op, Site, Source};
use crate::memory::transfer::Places;
use crate::memory::{Footprint, LaneOffsets, Region, window};

/// When lanes are sorted by object, this many misses in a row end the search for more of one.
const PATIENCE: usize = 8;

pub(crate) const EVERY_OBSERVER: u32 = u32::MAX;

/// An access before its addresses are known to be good.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub site: Site,
    pub lanes: &'a Mask,
    pub memory: &'a Memory,
    pub address: Source,
    pub kind: AccessKind,
    /// Bytes for each lane, over all elements.
    pub size: u32,
}

/// Some lanes of an access, all validly inside one object.
pub(crate) struct Part<'a> {
    pub object: &'a MemoryObject,
    pub lanes: &'a Mask,
    /// The lowest offset in the object; for local memory, in the stack.
    pub start: u64,
    pub highest: u32,
    pub offsets: LaneOffsets<'a>,
    /// The lowest generic address.
    pub address: u64,
    /// The observers that want to see it, one bit each.
    pub watchers: u32,
    /// See [`Places::stride`].
    pub stride: u64,
}

impl Interpreter<'_> {
    /// Calls `perform` for the lanes whose addresses are good, object by object, and reports the rest. Returns the lanes
    /// whose results are excused: those with a bad address, and those with an undefined or excused one.
    #[inline(always)]
    pub fn each_part(
        &mut self,
        request: Request<'_>,
        mut perform: impl FnMut(&mut Self, &Part<'_>),
    ) -> Option<Box<Mask>> {
        if self.as_one_part(request, &Indexed::plain(request.address), &mut perform) {
            return None;
        }
        self.sort_by_object(request, &mut perform)
    }

    /// As `each_part`, for an access that has turned out not to be one part.
    #[inline(never)]
    pub(super) fn sort_by_object(
        &mut self,
        request: Request<'_>,
        perform: &mut dyn FnMut(&mut Self, &Part<'_>),
    ) -> Option<Box<Mask>> {
        let unsure = self.require_defined(request.site, request.lanes, request.address, UndefinedUse::Address);
        self.block.is_abandoned |= self.launch.abandons_blocks && unsure.is_some() && request.kind != AccessKind::Read;
        let unsure = &*unsure.unwrap_or_default();
        let mut rest = *request.lanes;
        let mut addresses = vec![0; self.launch.config.threads()];
        for lane in rest.lanes() {
            addresses[lane] =
                generic(request.memory, self.block.registers.lane(request.address, lane, &self.caches.patterns));
        }
        let mut offsets = vec![0; addresses.len().next_multiple_of(32)];
        let mut bad = Mask::EMPTY;
        while let Some(first) = rest.first_lane() {
            let extent = self.extent_at(addresses[first]);
            if let Some(extent) = extent.as_ref().filter(|extent| extent.admits(request, addresses[first], 0)) {
                let (mut lanes, mut misses, is_unsure) = (Mask::EMPTY, 0, unsure.contains(first));
                for lane in rest.lanes() {
                    misses += 1;
                    if addresses[lane].abs_diff(addresses[first]) < 1 << 31
                        && unsure.contains(lane) == is_unsure
                        && extent.admits(request, addresses[lane], 0)
                    {
                        lanes.insert(lane);
                        misses = 0;
                    } else if misses == PATIENCE {
                        break;
                    }
                }
                let address = lanes.lanes().map(|lane| addresses[lane]).min().unwrap_or(0);
                lanes.lanes().for_each(|lane| offsets[lane] = (addresses[lane] - address) as u32);
                let highest = lanes.lanes().map(|lane| offsets[lane]).max().unwrap_or(0);
                let (start, offsets) = (extent.offset(address), LaneOffsets::Scattered(&offsets));
                // An unsure address is used, so that the kernel goes on as on a GPU. A race there would be no news.
                let watchers = if is_unsure && request.memory.strength.scope.is_none() { 0 } else { EVERY_OBSERVER };
                let object = &extent.object;
                perform(self, &Part { object, lanes: &lanes, start, highest, offsets, address, watchers, stride: 0 });
                rest.remove_all(&lanes);
            } else {
                bad.insert(first);
                rest.remove(first);
            }
        }
        self.report_bad_addresses(request, &bad.without(unsure), &addresses);
        bad.insert_all(unsure);
        (!bad.is_empty()).then(|| Box::new(bad))
    }
}

/// The generic form of an operand's address. Shared addresses wrap at 32 bits.
#[inline(always)]
pub(crate) fn generic(memory: &Memory, base: u64) -> u64 {
    let address = base.wrapping_add_signed(memory.offset);
    if memory.space == Some(Space::Shared) { window::SHARED + u64::from(address as u32) } else { address }
}

impl<'a> Request<'a> {
    /// The access of an instruction, whose first input is the address.
    #[inline(always)]
    pub fn of(step: Step<'a>, memory: &'a Memory, kind: AccessKind, elements: usize) -> Self {
        let (address, size) = (step.instruction.inputs[0], memory.size * elements as u32);
        Self { site: step.site, lanes: step.lanes, memory, address, kind, size }
    }

    /// The same, if the instruction is a load, a store or an atomic.
    #[inline(always)]
    pub fn of_access(step: Step<'a>) -> Option<Self> {
        let Instruction { op, inputs, outputs, .. } = step.instruction;
        match op {
            Op::Load(memory) => Some(Self::of(step, memory, AccessKind::Read, outputs.len())),
            Op::Store(memory) => Some(Self::of(step, memory, AccessKind::Write, inputs.len() - 1)),
            Op::Atomic(memory, _) => Some(Self::of(step, memory, AccessKind::Atomic, 1)),
            _ => None,
        }
    }
}

impl<'a> Part<'a> {
    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u64 {
        self.start + u64::from(self.offsets.offset(lane))
    }

    /// The generic address `skip` bytes into a lane's access. In local memory, the lane takes the place of the object.
    pub fn place(&self, lane: usize, skip: u32) -> u64 {
        let start = if let MemoryObject::Local(_) = self.object {
            window::stack_bottom(lane) + self.start
        } else {
            self.address
        };
        start + u64::from(self.offsets.offset(lane)) + u64::from(skip)
    }

    #[inline(always)]
    pub fn footprint(&self, size: u32) -> Footprint<'a> {
        Footprint { start: self.start, highest: self.highest, offsets: self.offsets, lanes: self.lanes, size }
    }

    /// Where the elements lie that are `skip` bytes into each lane's access.
    #[inline(always)]
    pub fn places(&self, memory: Region<'a>, skip: u64, size: u32) -> Places<'a> {
        let footprint = Footprint { start: self.start + skip, ..self.footprint(size) };
        Places { memory, footprint, is_far: matches!(self.object, MemoryObject::Global(_)), stride: self.stride }
    }

    /// The part made of `lanes`, which all have the address of `lane`.
    pub fn at_lane(&self, lane: usize, lanes: &'a Mask) -> Self {
        let address = self.address + u64::from(self.offsets.offset(lane));
        Self { lanes, start: self.offset(lane), highest: 0, offsets: LaneOffsets::Uniform, address, ..*self }
    }
}
