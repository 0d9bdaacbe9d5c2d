//! Logs the accesses of a whole gang as if one block had made them, which costs little more than those of one member.

use std::sync::Arc;

use smallvec::SmallVec;
use warpcheck_engine::memory::{Buffer, LaneOffsets};
use warpcheck_engine::{GANG_MEMBERS, GangAccess, GangRun, MEMBER_THREADS, Mask, Target, vectorised};

use super::deferred::Deferral;
use super::log::Log;
use super::{GlobalShadow, Need, ShadowCache};
use crate::kernel::races::class::Class;
use crate::kernel::races::record::{Logged, Record};

impl ShadowCache {
    /// Fails, and logs nothing, if any access may conflict. The bits that it has set by then only end deferrals sooner.
    pub fn defer_gang(&mut self, launch: &GlobalShadow, run: &GangRun<'_>) -> Option<()> {
        let mut watched = SmallVec::<[(&Arc<Buffer>, _, _); 4]>::new();
        for GangAccess { access, .. } in run.accesses {
            let Target::Global(buffer) = access.target else { return None };
            if !watched.iter().any(|&(known, ..)| Arc::ptr_eq(known, buffer))
                && let Need::Shadow(shadow, log) = launch.need_for(&mut self.needs, &buffer.allocation, access)
            {
                watched.push((buffer, shadow.clone(), log.clone()));
            }
        }
        // Whoever sees a bit must find either all of the gang in the logs, or nothing.
        let mut logs: SmallVec<[_; 4]> = watched.iter().map(|(.., log)| log.lock()).collect();
        if watched.iter().any(|(_, shadow, _)| shadow.deferral.is_closed()) {
            return None;
        }
        let lengths: SmallVec<[_; 4]> = logs.iter().map(|log| log.len()).collect();
        let is_logged = run.accesses.iter().all(|it| {
            let is_used = |(buffer, ..): &(_, _, _)| matches!(it.access.target, Target::Global(used) if Arc::ptr_eq(used, *buffer));
            let index = watched.iter().position(is_used);
            index.is_none_or(|index| add(&watched[index].1.deferral, &mut logs[index], it, run.blocks[0] as u32))
        });
        for (log, len) in logs.iter_mut().zip(lengths) {
            if is_logged { log.end_gang(len, run.blocks) } else { log.truncate(len) }
        }
        is_logged.then_some(())
    }
}

/// Visits what one member has done of a gang's access, if anything.
pub(super) fn with_share(access: &Logged<'_>, member: usize, block: u32, visit: impl FnOnce(Logged<'_>)) {
    let threads = (0..MEMBER_THREADS).filter(|thread| access.lanes.contains(thread * GANG_MEMBERS + member));
    let (lanes, mut offsets): (Mask, _) = (threads.collect(), [0; MEMBER_THREADS]);
    let offset = |thread| access.offsets.offset(thread * GANG_MEMBERS + member);
    let Some((least, most)) = lanes.lanes().map(offset).min().zip(lanes.lanes().map(offset).max()) else { return };
    lanes.lanes().for_each(|thread| offsets[thread] = offset(thread) - least);
    let span = access.span.start + u64::from(least)..access.span.start + u64::from(most) + u64::from(access.stamp.size);
    let offsets = if least == most { LaneOffsets::Uniform } else { LaneOffsets::Scattered(&offsets) };
    visit(Logged { stamp: Record { block, ..access.stamp }, span, offsets, lanes: &lanes });
}

vectorised! {
    fn add(deferral: &Deferral, log: &mut Log, it: &GangAccess<'_>, block: u32) -> bool {
        let access = &it.access;
        let stamp = Record::stamp(access, Class::of(access), block, it.meetings);
        let new = Logged { stamp, span: access.span.clone(), offsets: access.offsets, lanes: access.lanes };
        !access.strength.is_read_only && deferral.log(log, &new, it.until_block).is_some()
    }
}
