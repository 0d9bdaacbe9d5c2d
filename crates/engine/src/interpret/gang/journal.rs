//! What a gang has done to global memory: its stores, which have not landed, and the loads that anyone cares about.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_alu::{Input, Mask};

use super::lanes::{Across, MEMBERS, Members, across, common, each, for_each_thread, has, members_in};
use crate::events::{BlockObserver, Target};
use crate::interpret::access::{EVERY_OBSERVER, MemoryObject, Part, Request, watchers_of};
use crate::interpret::block::Frame;
use crate::interpret::launch::LaunchState;
use crate::ir::AccessKind;
use crate::memory::{Buffer, Layout};

/// A longer journal would not stay in the cache.
const MOST_BYTES: usize = 2 << 20;
const MOST_BUFFERS: usize = 32;
const MOST_LAYOUTS: usize = 256;

#[derive(Default)]
pub(super) struct Journal {
    pub entries: Vec<Entry>,
    /// The entries' offsets and values, by thread.
    pub rows: Vec<Across<u32>>,
    pub buffers: Vec<UsedBuffer>,
    /// Since the latest entry.
    pub meetings: Meetings,
    /// Those of the real block, which are only asked what they want to see.
    pub observers: Vec<Box<dyn BlockObserver>>,
    threads: usize,
    /// Addresses in the buffers that the launch is likely to write. Absent if it may write any.
    written: Option<Vec<u64>>,
    /// By the offset of each thread, which is `u32::MAX` for an idle one.
    layouts: FxHashMap<Vec<u32>, Arc<Layout>>,
    offsets: Vec<u32>,
}

/// The members whose threads have all met, as a block or as a warp.
#[derive(Clone, Copy, Default)]
pub(super) struct Meetings {
    pub block: Members,
    pub warp: Members,
}

pub(super) struct UsedBuffer {
    pub object: MemoryObject,
    /// Of its loads.
    pub watchers: u32,
    /// Its loads are in the journal.
    is_kept: bool,
    pub is_stored_to: bool,
    /// Holds all the bytes that each member has stored to.
    stored: Across<Range<u64>>,
}

/// One access by the gang.
pub(super) struct Entry {
    /// Where its instruction is.
    pub frame: Frame,
    /// Those since the entry before.
    pub meetings: Meetings,
    pub is_load: bool,
    pub members: Members,
    pub buffer: usize,
    pub lanes: Mask,
    /// The lowest offset in the buffer.
    pub start: u64,
    /// How far above that each member's offsets begin and end.
    pub least: Across<u32>,
    pub most: Across<u32>,
    /// Present if it is the same in all members.
    pub layout: Option<Arc<Layout>>,
    /// The first row of the offsets from each member's least, unless there is a layout.
    pub offsets: usize,
    /// The first row of the values. Each word of them has a row for each thread.
    pub values: usize,
}

impl Journal {
    pub fn reset(&mut self, launch: &LaunchState) {
        self.clear();
        self.threads = launch.config.threads();
        self.written = launch.kernel.reach.written.addresses(&launch.config.parameters);
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.rows.clear();
        self.buffers.clear();
        self.meetings = Meetings::default();
    }

    /// Says whether the access has an entry, whose values must follow. Fails for a load of what the same member may
    /// have stored, since that has not landed.
    #[inline(always)]
    pub fn add(&mut self, frame: &Frame, request: Request<'_>, buffer: &Arc<Buffer>, part: &Part<'_>) -> Option<bool> {
        let (number, is_load) = (self.number_of(buffer, request)?, request.kind == AccessKind::Read);
        if !self.buffers[number].is_kept {
            return is_load.then_some(false);
        }
        let ((least, most), members) = (bounds(part), members_in(part.lanes));
        let used = &mut self.buffers[number];
        used.is_stored_to |= !is_load;
        for member in each(if used.is_stored_to { members } else { 0 }) {
            let (start, stored) = (part.start + u64::from(least[member]), &mut used.stored[member]);
            let end = part.start + u64::from(most[member]) + u64::from(request.size);
            if !is_load {
                *stored = stored.start.min(start)..stored.end.max(end);
            } else if start < stored.end && stored.start < end {
                return None;
            }
        }
        let (offsets, meetings) = (self.rows.len(), std::mem::take(&mut self.meetings));
        let layout = self.add_offsets(part, members, &least);
        let (frame, lanes, start, values) = (*frame, *part.lanes, part.start, self.rows.len());
        let buffer = number;
        self.entries.push(Entry {
            frame,
            meetings,
            is_load,
            members,
            buffer,
            lanes,
            start,
            least,
            most,
            layout,
            offsets,
            values,
        });
        (size_of_val(&self.entries[..]) + size_of_val(&self.rows[..]) <= MOST_BYTES).then_some(true)
    }

    /// Adds one element of what the latest entry loads or stores.
    #[inline(always)]
    pub fn add_values(&mut self, values: Input<'_>, is_wide: bool) {
        let threads = 0..self.threads;
        if !is_wide {
            return self.rows.extend(threads.map(|thread| across(values.warp::<u32>(thread / 2), thread)));
        }
        for shift in [0, 32] {
            let half = |thread| across(values.warp::<u64>(thread / 2), thread).map(|value| (value >> shift) as u32);
            self.rows.extend(threads.clone().map(half));
        }
    }

    #[inline(always)]
    fn number_of(&mut self, buffer: &Arc<Buffer>, request: Request<'_>) -> Option<usize> {
        let is_it = |used: &UsedBuffer| matches!(&used.object, MemoryObject::Global(it) if Arc::ptr_eq(it, buffer));
        self.buffers.iter().position(is_it).or_else(|| self.add_buffer(buffer, request.kind))
    }

    #[cold]
    fn add_buffer(&mut self, buffer: &Arc<Buffer>, kind: AccessKind) -> Option<usize> {
        let watchers = watchers_of(&mut self.observers, Target::Global(buffer), false);
        let is_inside = |address: &u64| address.wrapping_sub(buffer.allocation.base) < buffer.allocation.len;
        let may_be_written =
            kind != AccessKind::Read || self.written.as_ref().is_none_or(|it| it.iter().any(is_inside));
        self.buffers.push(UsedBuffer {
            object: MemoryObject::Global(buffer.clone()),
            watchers,
            is_kept: watchers != 0 || may_be_written,
            is_stored_to: false,
            stored: [const { Range { start: u64::MAX, end: 0 } }; _],
        });
        (self.buffers.len() <= MOST_BUFFERS).then(|| self.buffers.len() - 1)
    }

    /// Adds rows for the offsets, unless they have one layout in all members.
    #[inline(always)]
    fn add_offsets(&mut self, part: &Part<'_>, members: Members, least: &Across<u32>) -> Option<Arc<Layout>> {
        let relative = |thread: usize| {
            let mut offsets = *across(part.offsets.of_warp(thread / 2), thread);
            offsets.iter_mut().zip(least).for_each(|(offset, &least)| *offset = offset.wrapping_sub(least));
            offsets
        };
        let (offsets, mut is_regular) = (&mut self.offsets, true);
        offsets.clear();
        offsets.resize(self.threads.next_multiple_of(32), u32::MAX);
        for_each_thread(
            part.lanes,
            #[inline(always)]
            |thread, present| match common(&relative(thread), present).filter(|_| present == members) {
                Some(offset) => offsets[thread] = offset,
                None => is_regular = false,
            },
        );
        if !is_regular {
            self.rows.extend((0..self.threads).map(relative));
            return None;
        }
        Some(self.layouts.get(&self.offsets).cloned().unwrap_or_else(|| self.add_layout()))
    }

    #[cold]
    fn add_layout(&mut self) -> Arc<Layout> {
        let lanes = (0..self.threads).filter(|&thread| self.offsets[thread] != u32::MAX).collect();
        if self.layouts.len() == MOST_LAYOUTS {
            self.layouts.clear();
        }
        self.layouts.entry(self.offsets.clone()).or_insert(Layout::of_active(&lanes, &self.offsets)).clone()
    }
}

impl UsedBuffer {
    pub fn watchers_of(&self, kind: AccessKind) -> u32 {
        if kind == AccessKind::Read { self.watchers } else { EVERY_OBSERVER }
    }
}

/// The least and the greatest offset in each member.
#[inline(always)]
fn bounds(part: &Part<'_>) -> (Across<u32>, Across<u32>) {
    let (mut least, mut most) = ([u32::MAX; MEMBERS], [0; MEMBERS]);
    for_each_thread(
        part.lanes,
        #[inline(always)]
        |thread, members| {
            for (member, &offset) in across(part.offsets.of_warp(thread / 2), thread).iter().enumerate() {
                least[member] = least[member].min(if has(members, member) { offset } else { u32::MAX });
                most[member] = most[member].max(if has(members, member) { offset } else { 0 });
            }
        },
    );
    (least, most)
}
