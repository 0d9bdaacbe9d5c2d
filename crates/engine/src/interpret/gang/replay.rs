//! Makes one member's share of a gang's journal happen, as if its block ran by itself now.

use warpcheck_alu::vectorised;

use super::journal::{Entry, Journal};
use super::lanes::{MEMBERS, has};
use super::shares::OwnOffsets;
use crate::events::Synchronisation;
use crate::interpret::access::{Details, MemoryObject, Part, Request};
use crate::interpret::interpreter::Interpreter;
use crate::ir::AccessKind;
use crate::memory::for_each_lane;

impl Interpreter<'_> {
    /// Does nothing and returns false if the member has loaded something that an earlier one has changed since.
    pub(super) fn replay(&mut self, journal: &Journal, member: usize, index: u64) -> bool {
        replay(self, journal, member, index)
    }

    #[inline(always)]
    fn replay_meetings(&mut self, count: u32, last: &Synchronisation<'_>) {
        if count > 1 {
            self.block.announce(&Synchronisation::Untold(count - 1));
        }
        if count > 0 {
            self.block.announce(last);
        }
    }

    #[inline(always)]
    fn replay_access(&mut self, journal: &Journal, entry: &Entry, member: usize, part: &Part<'_>) {
        let step = entry.step(self.kernel, part.lanes);
        let Some(request) = Request::of_access(step) else { return };
        if request.kind == AccessKind::Read {
            return part.show(request, part.object.region(self.launch, &[]), Details::NONE, &mut self.block.observers);
        }
        let (registers, mut word) = (&mut self.block.registers, 0);
        for slot in step.instruction.inputs[1..].iter().filter_map(|input| input.slot()) {
            let words = request.memory.size.div_ceil(4) as usize;
            registers.reserve(registers.frame + slot as usize + 1);
            let (into, low) = (registers.scratch(words == 2), journal.values(entry, word));
            if words == 1 {
                bytemuck::cast_slice_mut::<_, u32>(into)
                    .iter_mut()
                    .zip(low)
                    .for_each(|(lane, row)| *lane = row[member]);
            } else {
                let halves =
                    low.iter().zip(journal.values(entry, word + 1)).map(|(low, high)| [low[member], high[member]]);
                bytemuck::cast_slice_mut(into).iter_mut().zip(halves).for_each(|(lane, halves)| *lane = halves);
            }
            registers.commit(slot, part.lanes, &self.caches.patterns);
            word += words;
        }
        self.access_part(&step, part);
    }
}

#[inline(always)]
pub(super) fn share_of<'a>(
    journal: &'a Journal,
    entry: &'a Entry,
    member: usize,
    room: &'a mut OwnOffsets,
) -> Part<'a> {
    let (shares, used) = (&*entry.shares, &journal.buffers[entry.buffer]);
    let ((lanes, offsets), least) = (shares.of_member(member, room), u64::from(shares.least[member]));
    Part {
        object: &used.object,
        lanes,
        start: entry.start + least,
        highest: shares.most[member] - shares.least[member],
        offsets,
        address: entry.address + least,
        watchers: used.watchers_of(entry.kind),
        stride: u64::from(shares.least[(member + 1) % MEMBERS]).wrapping_sub(least),
    }
}

/// Whether memory still has the values that a member loaded.
#[inline(always)]
fn is_current(journal: &Journal, entry: &Entry, member: usize, part: &Part<'_>) -> bool {
    let MemoryObject::Global(buffer) = part.object else { return false };
    let (size, region, mut differing) = (entry.element_size.min(4) as usize, buffer.region(), 0);
    for word in 0..entry.size as usize / size {
        let (start, rows) = (part.start as usize + word * size, journal.values(entry, word));
        let offsets = part.offsets;
        for_each_lane(
            part.lanes,
            #[inline(always)]
            |thread| {
                differing |= region.load(start + offsets.offset(thread) as usize, size) as u32 ^ rows[thread][member]
            },
        );
    }
    differing == 0
}

vectorised! {
    fn replay(interpreter: &mut Interpreter<'_>, journal: &Journal, member: usize, index: u64) -> bool {
        let (member, room) = (member % MEMBERS, &mut None);
        for entry in journal.entries.iter().filter(|entry| entry.kind == AccessKind::Read) {
            let may_be_stale = has(entry.shares.members, member) && journal.may_be_stale(entry, member);
            if may_be_stale && !is_current(journal, entry, member, &share_of(journal, entry, member, room)) {
                return false;
            }
        }
        interpreter.block.begin(interpreter.launch, index);
        for entry in &journal.entries {
            if let Some(meetings) = &entry.meetings {
                let lanes = &{ interpreter.block.live };
                interpreter.replay_meetings(meetings.until_block[member], &Synchronisation::Block);
                interpreter.replay_meetings(meetings.as_warp[member], &Synchronisation::Warp { lanes, is_whole: true });
            }
            if has(entry.shares.members, member) {
                interpreter.replay_access(journal, entry, member, &share_of(journal, entry, member, room));
            }
        }
        interpreter.block.observers.iter_mut().for_each(|observer| observer.end());
        true
    }
}
