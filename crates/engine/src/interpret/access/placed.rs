//! Weak loads and stores of shared memory whose addresses are the same in every block, and so are checked only once.

use std::sync::Arc;

use warpcheck_alu::{Mask, vectorised};

use super::address::{EVERY_OBSERVER, Part, Request};
use super::extent::MemoryObject;
use super::locate::Indexed;
use super::observe::Details;
use crate::interpret::block::Block;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, Memory, Op};
use crate::memory::{LaneOffsets, Layout, transfer};

/// An access whose lanes all lie validly in one shared array.
pub(crate) struct PlacedAccess {
    object: MemoryObject,
    start: u64,
    highest: u32,
    address: u64,
    /// Absent if every lane has the same address.
    layout: Option<Arc<Layout>>,
    memory: Memory,
    pub kind: AccessKind,
    /// Bytes for each lane, over all elements.
    pub size: u32,
    /// It is a load of bytes that are not all defined.
    reads_undefined: bool,
}

impl PlacedAccess {
    #[inline(always)]
    pub fn part<'a>(&'a self, lanes: &'a Mask, watchers: u32) -> Part<'a> {
        let Self { ref object, start, highest, address, .. } = *self;
        let offsets = self.layout.as_ref().map_or(LaneOffsets::Uniform, LaneOffsets::Regular);
        Part { object, lanes, start, highest, offsets, address, watchers, stride: 0 }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let own_layout = self.layout.iter().filter(|layout| Arc::strong_count(layout) == 1);
        size_of::<Self>() + own_layout.map(|layout| layout.bytes()).sum::<usize>()
    }

    #[inline(always)]
    fn request<'a>(&'a self, step: Step<'a>) -> Request<'a> {
        Request { size: self.size, ..Request::of(step, &self.memory, self.kind, 1) }
    }
}

impl Interpreter<'_> {
    /// Finds where the access that is about to be made lies, if it is of this kind.
    pub fn place(&mut self, step: Step<'_>, memory: &Memory) -> Option<Box<PlacedAccess>> {
        let is_weak = memory.strength.scope.is_none() && !memory.strength.is_async;
        let request = Request::of_access(step).filter(|_| is_weak)?;
        let (mut placed, Request { kind, size, lanes, .. }) = (None, request);
        self.as_one_part(request, &Indexed::plain(request.address), |interpreter, part| {
            let &Part { object: &MemoryObject::Shared(array), start, highest, address, .. } = part else { return };
            let layout = match part.offsets {
                LaneOffsets::Uniform => None,
                LaneOffsets::Regular(layout) => Some(layout.clone()),
                LaneOffsets::Scattered(offsets) => Some(Layout::of_active(lanes, offsets)),
            };
            let reads_undefined = kind == AccessKind::Read && !interpreter.is_defined(part, size);
            let (object, memory) = (MemoryObject::Shared(array), *memory);
            placed =
                Some(PlacedAccess { object, start, highest, address, layout, memory, kind, size, reads_undefined });
        });
        placed.map(Box::new)
    }

    /// Moves the values, and neither tells observers nor looks at the states of bytes. If a value is undefined, it
    /// returns false, and the access must be made in full.
    #[inline(always)]
    pub fn move_placed(&mut self, step: &Step<'_>, access: &PlacedAccess) -> bool {
        let (Block { registers, shared, local, .. }, patterns) = (&mut *self.block, &self.caches.patterns);
        let (part, size) = (access.part(step.lanes, 0), access.memory.size);
        let (&MemoryObject::Shared(array), false) = (part.object, access.reads_undefined) else { return false };
        let (region, mut skip) = (shared[array].region(), 0);
        for &output in &step.instruction.outputs {
            part.load_into((registers, output), patterns, (Some(region), local), skip, size);
            skip += u64::from(size);
        }
        for &value in &step.instruction.inputs[1..] {
            if registers.undefined_lanes(value, step.lanes).is_some() {
                return false;
            }
            registers.prepare(0, value, size == 8, patterns);
            transfer::scatter(&part.places(region, skip, size), registers.input(0, value));
            skip += u64::from(size);
        }
        true
    }

    /// Marks as written the bytes of a store that has only been moved.
    pub fn mark_placed(&mut self, step: Step<'_>, access: &PlacedAccess) {
        if access.kind == AccessKind::Write {
            self.mark_defined(&access.part(step.lanes, 0), access.size);
        }
    }

    /// Shows observers an access that has been made without them, and that conflicts with no other so far.
    pub fn show_placed(&mut self, step: Step<'_>, access: &PlacedAccess) {
        let (part, block) = (access.part(step.lanes, EVERY_OBSERVER), &mut *self.block);
        if !access.memory.is_quiet {
            let region = part.object.region(self.launch, &block.shared);
            part.show(access.request(step), region, Details::NONE, &mut block.observers);
        }
    }

    /// Makes an access in full, whose lanes have been found to be one part.
    #[inline(always)]
    pub fn access_part(&mut self, step: &Step<'_>, part: &Part<'_>) {
        access_part(self, step, part);
    }
}

vectorised! {
    fn access_part(interpreter: &mut Interpreter<'_>, step: &Step<'_>, part: &Part<'_>) {
        let Some(request) = Request::of_access(*step) else { return };
        match &step.instruction.op {
            Op::Load(_) => interpreter.load_whole(request, part, &step.instruction.outputs),
            Op::Atomic(_, update) => interpreter.update_unobserved(request, part, update, &step.instruction.inputs[1..]),
            _ => interpreter.write_part(request, part, &step.instruction.inputs[1..]),
        }
    }
}
