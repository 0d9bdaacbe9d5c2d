//! What a gang has done to global memory: its stores, which have not landed, and the loads that anyone cares about.

use std::ops::Range;
use std::sync::Arc;

use warpcheck_alu::{Input, Mask, Row};

use super::lanes::{Across, MEMBERS, Members, each, has};
use super::shares::{KnownShares, Shares};
use crate::events::{BlockObserver, Target};
use crate::interpret::access::{EVERY_OBSERVER, MemoryObject, Part, Request, watchers_of};
use crate::interpret::block::Frame;
use crate::interpret::interpreter::Step;
use crate::interpret::launch::LaunchState;
use crate::ir::{AccessKind, Kernel};
use crate::memory::Buffer;

/// A longer journal would not stay in the cache.
const MOST_BYTES: usize = 2 << 20;
const MOST_BUFFERS: usize = 32;

#[derive(Default)]
pub(super) struct Journal {
    pub entries: Vec<Entry>,
    /// The entries' values. Each word of them has the rows of a register.
    rows: Vec<Row>,
    pub buffers: Vec<UsedBuffer>,
    /// Since the latest entry.
    pub meetings: Option<Box<Meetings>>,
    /// Those of the real block, which are only asked what they want to see.
    pub observers: Vec<Box<dyn BlockObserver>>,
    threads: usize,
    /// Addresses in the buffers that the launch is likely to write. Absent if it may write any.
    written: Option<Vec<u64>>,
    known: KnownShares,
    /// What the entries take, apart from their rows.
    bytes: usize,
}

/// How often the threads of each member have all met.
#[derive(Clone, Copy, Default)]
pub(super) struct Meetings {
    /// Up to and with the latest time that they did as a block.
    pub until_block: Across<u32>,
    /// Since then, as a warp.
    pub as_warp: Across<u32>,
}

impl Meetings {
    #[inline(always)]
    pub fn add_of_block(&mut self, members: Members) {
        for member in 0..MEMBERS {
            let moved = if has(members, member) { self.as_warp[member] } else { 0 };
            self.until_block[member] += moved + u32::from(has(members, member));
            self.as_warp[member] -= moved;
        }
    }

    pub fn add_of_warp(&mut self, members: Members) {
        each(members).for_each(|member| self.as_warp[member] += 1);
    }
}

pub(super) struct UsedBuffer {
    pub object: MemoryObject,
    /// Of its loads.
    pub watchers: u32,
    /// Its loads are in the journal.
    is_kept: bool,
    is_stored_to: bool,
    /// Holds all the bytes that each member has stored to.
    stored: Across<Range<u64>>,
}

/// One access by the gang.
pub(super) struct Entry {
    /// Where its instruction is.
    pub frame: Frame,
    /// Those since the entry before, if there were any.
    pub meetings: Option<Box<Meetings>>,
    pub kind: AccessKind,
    /// Bytes for each lane, and in each element of those.
    pub size: u32,
    pub element_size: u32,
    pub buffer: usize,
    /// The lowest offset in the buffer, and its address.
    pub start: u64,
    pub address: u64,
    pub shares: Arc<Shares>,
    first_row: usize,
}

impl Journal {
    pub fn begin_launch(&mut self, launch: &LaunchState) {
        self.threads = launch.config.threads();
        self.written = launch.kernel.reach.written.addresses(&launch.config.parameters);
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.rows.clear();
        self.buffers.clear();
        (self.meetings, self.bytes) = Default::default();
    }

    /// Says whether the access has an entry, whose values must follow. Fails for a load of what the same member may
    /// have stored, since that has not landed.
    #[inline(always)]
    pub fn add(&mut self, frame: &Frame, request: Request<'_>, buffer: &Arc<Buffer>, part: &Part<'_>) -> Option<bool> {
        let (number, is_load) = (self.number_of(buffer, request)?, request.kind == AccessKind::Read);
        if !self.buffers[number].is_kept {
            return is_load.then_some(false);
        }
        let entry = Entry {
            frame: *frame,
            meetings: self.meetings.take(),
            kind: request.kind,
            size: request.size,
            element_size: request.memory.size,
            buffer: number,
            start: part.start,
            address: part.address,
            shares: self.known.split(part, self.threads),
            first_row: self.rows.len(),
        };
        let used = &mut self.buffers[number];
        used.is_stored_to |= !is_load;
        for member in each(if used.is_stored_to { entry.shares.members } else { 0 }) {
            let (span, stored) = (entry.span(member), &mut used.stored[member]);
            if !is_load {
                *stored = stored.start.min(span.start)..stored.end.max(span.end);
            } else if overlap(&span, stored) {
                return None;
            }
        }
        self.bytes += size_of::<Entry>() + size_of::<Meetings>() + entry.shares.bytes();
        self.entries.push(entry);
        (self.bytes + size_of_val(&self.rows[..]) <= MOST_BYTES).then_some(true)
    }

    /// One word of what an entry loads or stores.
    #[inline(always)]
    pub fn rows(&self, entry: &Entry, word: usize) -> &[Row] {
        let warps = self.threads.div_ceil(2);
        &self.rows[entry.first_row + word * warps..][..warps]
    }

    /// The same by thread.
    #[inline(always)]
    pub fn values(&self, entry: &Entry, word: usize) -> &[Across<u32>] {
        &bytemuck::cast_slice(self.rows(entry, word))[..self.threads]
    }

    /// Whether an earlier member may have stored to what this one loads.
    #[inline(always)]
    pub fn may_be_stale(&self, entry: &Entry, member: usize) -> bool {
        let (used, span) = (&self.buffers[entry.buffer], entry.span(member));
        used.is_stored_to && used.stored[..member].iter().any(|stored| overlap(&span, stored))
    }

    /// Adds one element of what the latest entry loads or stores.
    #[inline(always)]
    pub fn add_values(&mut self, values: Input<'_>, is_wide: bool) {
        let warps = 0..self.threads.div_ceil(2);
        if !is_wide {
            return self.rows.extend(warps.map(|warp| Row(*values.warp(warp))));
        }
        for shift in [0, 32] {
            self.rows.extend(warps.clone().map(|warp| Row(values.warp::<u64>(warp).map(|it| (it >> shift) as u32))));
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
}

impl UsedBuffer {
    pub fn watchers_of(&self, kind: AccessKind) -> u32 {
        if kind == AccessKind::Read { self.watchers } else { EVERY_OBSERVER }
    }
}

impl Entry {
    #[inline(always)]
    pub fn step<'a>(&self, kernel: &'a Kernel, lanes: &'a Mask) -> Step<'a> {
        let instruction = &kernel.functions[self.frame.function as usize].code[self.frame.pc as usize];
        Step { instruction, lanes, site: self.frame.site() }
    }

    /// From a member's first byte to just past its last.
    #[inline(always)]
    fn span(&self, member: usize) -> Range<u64> {
        let [least, most] = [self.shares.least[member], self.shares.most[member]].map(u64::from);
        self.start + least..self.start + most + u64::from(self.size)
    }
}

#[inline(always)]
fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    (one.start < other.end) & (other.start < one.end)
}
