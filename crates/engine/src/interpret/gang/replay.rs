//! Makes one member's part of a gang's journal happen, as if its block ran by itself now.

use warpcheck_alu::{Mask, vectorised};

use super::journal::{Entry, Journal};
use super::lanes::{Across, MEMBERS, for_each_thread, has};
use crate::events::Synchronisation;
use crate::interpret::access::{Details, MemoryObject, Part, Request};
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, Slot};
use crate::memory::{LaneOffsets, for_each_lane};

impl Interpreter<'_> {
    /// Does nothing and returns false if the member has loaded something that an earlier one has changed since.
    pub(super) fn replay(&mut self, journal: &Journal, member: usize, index: u64) -> bool {
        replay(self, journal, member, index)
    }

    #[inline(always)]
    fn is_still_valid(&mut self, journal: &Journal, entry: &Entry, member: usize) -> bool {
        let (threads, mut is_valid) = (self.launch.config.threads(), true);
        self.with_access(journal, entry, member, |_, _, request, part| {
            let MemoryObject::Global(buffer) = part.object else { return };
            let (size, region) = (request.memory.size.min(4) as usize, buffer.region());
            for (word, rows) in
                journal.rows[entry.values..].chunks(threads).take(request.size as usize / size).enumerate()
            {
                let now = |thread| region.load(part.offset(thread) as usize + word * size, size) as u32;
                for_each_lane(part.lanes, |thread| is_valid &= now(thread) == rows[thread][member]);
            }
        });
        is_valid
    }

    #[inline(always)]
    fn replay_access(&mut self, journal: &Journal, entry: &Entry, member: usize) {
        let threads = self.launch.config.threads();
        self.with_access(
            journal,
            entry,
            member,
            #[inline(always)]
            |this, step, request, part| {
                if request.kind == AccessKind::Read {
                    let region = part.object.region(this.launch, &[]);
                    return part.show(request, region, Details::NONE, &mut this.block.observers);
                }
                let (is_wide, mut rows) = (request.memory.size == 8, journal.rows[entry.values..].chunks(threads));
                for slot in step.instruction.inputs[1..].iter().filter_map(|input| input.slot()) {
                    let (low, high) = (rows.next().unwrap_or_default(), is_wide.then(|| rows.next()).flatten());
                    this.restore_column(slot, step.lanes, (low, high), member);
                }
                this.access_part(step, part);
            },
        );
    }

    #[inline(always)]
    fn restore_column(
        &mut self,
        slot: Slot,
        lanes: &Mask,
        rows: (&[Across<u32>], Option<&[Across<u32>]>),
        member: usize,
    ) {
        let registers = &mut self.block.registers;
        registers.reserve(registers.frame + slot as usize + 1);
        match rows {
            (low, None) => {
                let into: &mut [u32] = bytemuck::cast_slice_mut(registers.scratch(false));
                into.iter_mut().zip(low).for_each(|(lane, low)| *lane = low[member]);
            }
            (low, Some(high)) => {
                let into: &mut [[u32; 2]] = bytemuck::cast_slice_mut(registers.scratch(true));
                into.iter_mut().zip(low).zip(high).for_each(|((lane, low), high)| *lane = [low[member], high[member]]);
            }
        }
        registers.commit(slot, lanes, &self.caches.patterns);
    }

    /// Calls `perform` with a member's share of an entry.
    #[inline(always)]
    fn with_access(
        &mut self,
        journal: &Journal,
        entry: &Entry,
        member: usize,
        perform: impl FnOnce(&mut Self, &Step<'_>, Request<'_>, &Part<'_>),
    ) {
        let (least, highest) = (entry.least[member], entry.most[member] - entry.least[member]);
        let (mut own_lanes, mut own_offsets);
        let (lanes, offsets) = if let Some(layout) = &entry.layout {
            (&layout.lanes, LaneOffsets::Regular(layout))
        } else {
            (own_lanes, own_offsets) = (Mask::EMPTY, [0; 1024 / MEMBERS]);
            for_each_thread(&entry.lanes, |thread, members| {
                if has(members, member) {
                    own_lanes.insert(thread);
                    own_offsets[thread] = journal.rows[entry.offsets + thread][member];
                }
            });
            (&own_lanes, LaneOffsets::Scattered(&own_offsets[..self.launch.config.threads().next_multiple_of(32)]))
        };
        let instruction = &self.kernel.functions[entry.frame.function as usize].code[entry.frame.pc as usize];
        let (step, used) = (Step { instruction, lanes, site: entry.frame.site() }, &journal.buffers[entry.buffer]);
        let (Some(request), MemoryObject::Global(buffer)) = (Request::of_access(step), &used.object) else { return };
        let (start, next) = (entry.start + u64::from(least), entry.least[(member + 1) % MEMBERS]);
        let part = Part {
            object: &used.object,
            lanes,
            start,
            highest,
            offsets: if highest == 0 { LaneOffsets::Uniform } else { offsets },
            address: buffer.allocation.base + start,
            watchers: used.watchers_of(request.kind),
            stride: u64::from(next).wrapping_sub(least.into()),
        };
        perform(self, &step, request, &part);
    }
}

vectorised! {
    fn replay(interpreter: &mut Interpreter<'_>, journal: &Journal, member: usize, index: u64) -> bool {
        for entry in &journal.entries {
            let may_be_stale = member > 0 && entry.is_load && journal.buffers[entry.buffer].is_stored_to;
            if may_be_stale && has(entry.members, member) && !interpreter.is_still_valid(journal, entry, member) {
                return false;
            }
        }
        interpreter.block.begin(interpreter.launch, index);
        let live = interpreter.block.live;
        for entry in &journal.entries {
            if has(entry.meetings.warp, member) {
                interpreter.block.announce(&Synchronisation::Warp { lanes: &live, is_whole: true });
            }
            if has(entry.meetings.block, member) {
                interpreter.block.announce(&Synchronisation::Block);
            }
            if has(entry.members, member) {
                interpreter.replay_access(journal, entry, member);
            }
        }
        interpreter.block.observers.iter_mut().for_each(|observer| observer.end());
        true
    }
}
