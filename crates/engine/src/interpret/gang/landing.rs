//! Makes a gang's whole journal happen at once, if the observers need not see its blocks one by one.

use warpcheck_alu::{Input, vectorised};

use super::journal::{Entry, Journal};
use super::lanes::each;
use super::replay::share_of;
use crate::events::{Access, GangAccess, GangRun, Target};
use crate::interpret::access::{Details, MemoryObject};
use crate::interpret::interpreter::Interpreter;
use crate::ir::AccessKind;
use crate::memory::transfer::{self, Places};
use crate::memory::{Footprint, LaneOffsets};

impl Interpreter<'_> {
    /// Does nothing and returns false unless it can.
    pub(super) fn land(&mut self, journal: &Journal, blocks: &[u64]) -> bool {
        let observers = &mut self.block.observers;
        let accesses = observers.iter().all(|it| it.may_clear_gangs()).then(|| accesses(journal, blocks.len()));
        let Some(accesses) = &accesses.flatten() else { return false };
        let is_cleared = observers.iter_mut().all(|observer| observer.clear_gang(&GangRun { blocks, accesses }));
        if is_cleared {
            for entry in journal.entries.iter().filter(|entry| entry.kind == AccessKind::Write) {
                store(journal, entry, blocks.len());
            }
        }
        observers.iter_mut().for_each(|observer| observer.stored());
        is_cleared
    }
}

/// Absent if one is an atomic or has no layout, or if the members have not met alike.
fn accesses(journal: &Journal, members: usize) -> Option<Vec<GangAccess<'_>>> {
    let (mut all, mut meetings, mut until_block) = (Vec::with_capacity(journal.entries.len()), 0, 0);
    for entry in &journal.entries {
        if let Some(recent) = &entry.meetings {
            let [block, warp] = [recent.until_block, recent.as_warp].map(|it| (it == [it[0]; _]).then_some(it[0]));
            until_block = if block? > 0 { meetings + block? } else { until_block };
            meetings += block? + warp?;
        }
        let used = &journal.buffers[entry.buffer];
        if used.watchers_of(entry.kind) == 0 {
            continue;
        }
        let MemoryObject::Global(buffer) = &used.object else { return None };
        let layout = entry.shares.layout(members).filter(|_| entry.kind != AccessKind::Atomic)?;
        let access = Access {
            site: entry.frame.site(),
            kind: entry.kind,
            strength: entry.strength,
            target: Target::Global(buffer),
            lanes: &layout.lanes,
            size: entry.size,
            span: entry.start..entry.start + u64::from(layout.highest + entry.size),
            offsets: LaneOffsets::Regular(layout),
            writers: &layout.lanes,
            new_byte: Details::NONE.new_byte,
            float_add: None,
            memory: buffer.region(),
        };
        all.push(GangAccess { access, meetings, until_block });
    }
    Some(all)
}

vectorised! {
    fn store(journal: &Journal, entry: &Entry, members: usize) {
        let MemoryObject::Global(buffer) = &journal.buffers[entry.buffer].object else { return };
        let Some(layout) = entry.shares.layout(members) else { return };
        // A member's lanes are neighbours in memory, and the gang's are not.
        if let Some(gaps) = buffer.gaps() {
            for member in each(entry.shares.members).take_while(|&member| member < members) {
                gaps.define_all(&share_of(journal, entry, member, &mut None).footprint(entry.size));
            }
        }
        buffer.note_write();
        let (size, offsets) = (entry.element_size.min(4), LaneOffsets::Regular(layout));
        for word in 0..entry.size / size {
            let start = entry.start + u64::from(word * size);
            let footprint = Footprint { start, highest: layout.highest, offsets, lanes: &layout.lanes, size };
            let places = Places { memory: buffer.region(), footprint, is_far: true, stride: 0 };
            transfer::scatter(&places, Input::by_lane(journal.rows(entry, word as usize)));
        }
    }
}
