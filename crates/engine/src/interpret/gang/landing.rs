//! Makes a gang's whole journal happen at once, if the observers need not see its blocks one by one.

use warpcheck_alu::{Input, vectorised};

use super::journal::{Entry, Journal};
use super::lanes::each;
use super::replay::share_of;
use crate::events::{GangAccess, GangRun};
use crate::interpret::access::{Details, MemoryObject, Part, Request};
use crate::interpret::interpreter::Interpreter;
use crate::interpret::launch::LaunchState;
use crate::ir::AccessKind;
use crate::memory::{LaneOffsets, transfer};

impl Interpreter<'_> {
    /// Does nothing and returns false unless it can.
    pub(super) fn land(&mut self, journal: &Journal, blocks: &[u64]) -> bool {
        let observers = &mut self.block.observers;
        let accesses =
            observers.iter().all(|it| it.may_clear_gangs()).then(|| accesses(self.launch, journal, blocks.len()));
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
fn accesses<'a>(launch: &'a LaunchState, journal: &'a Journal, members: usize) -> Option<Vec<GangAccess<'a>>> {
    let (mut all, mut meetings, mut until_block) = (Vec::with_capacity(journal.entries.len()), 0, 0);
    for entry in &journal.entries {
        if let Some(recent) = &entry.meetings {
            let [block, warp] = [recent.until_block, recent.as_warp].map(|it| (it == [it[0]; _]).then_some(it[0]));
            until_block = if block? > 0 { meetings + block? } else { until_block };
            meetings += block? + warp?;
        }
        if journal.buffers[entry.buffer].watchers_of(entry.kind) == 0 {
            continue;
        }
        let part = whole_of(journal, entry, members).filter(|_| entry.kind != AccessKind::Atomic)?;
        let request = Request::of_access(entry.step(&launch.kernel, part.lanes))?;
        let access = part.as_access(request, part.object.region(launch, &[]), Details::NONE)?;
        all.push(GangAccess { access, meetings, until_block });
    }
    Some(all)
}

/// The lanes of all members together, if they have a layout.
#[inline(always)]
fn whole_of<'a>(journal: &'a Journal, entry: &'a Entry, members: usize) -> Option<Part<'a>> {
    let (used, layout) = (&journal.buffers[entry.buffer], entry.shares.layout(members)?);
    Some(Part {
        object: &used.object,
        lanes: &layout.lanes,
        start: entry.start,
        highest: layout.highest,
        offsets: LaneOffsets::Regular(layout),
        address: entry.address,
        watchers: used.watchers_of(entry.kind),
        stride: 0,
    })
}

vectorised! {
    fn store(journal: &Journal, entry: &Entry, members: usize) {
        let Some(ref part @ Part { object: MemoryObject::Global(buffer), .. }) = whole_of(journal, entry, members) else { return };
        // A member's lanes are neighbours in memory, and the gang's are not.
        if let Some(gaps) = buffer.gaps() {
            for member in each(entry.shares.members).take_while(|&member| member < members) {
                gaps.define_all(&share_of(journal, entry, member, &mut None).footprint(entry.size));
            }
        }
        buffer.note_write();
        let size = entry.element_size.min(4);
        for word in 0..entry.size / size {
            let places = part.places(buffer.region(), (word * size).into(), size);
            transfer::scatter(&places, Input::by_lane(journal.rows(entry, word as usize)));
        }
    }
}
