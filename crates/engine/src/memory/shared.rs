//! One shared array of one block: its bytes, and a state for each.

use std::ops::Range;

use warpcheck_alu::vectorised;

use super::{Footprint, Region, Storage};
use crate::values::{UNWRITTEN, WRITTEN};

pub struct SharedMemory {
    /// Its generic address.
    pub base: u64,
    storage: Storage,
    states: Vec<u8>,
    /// When it is 0, accesses skip the states.
    not_written: usize,
}

impl SharedMemory {
    pub fn new(base: u64, len: usize) -> Option<Self> {
        Some(Self { base, storage: Storage::zeroed(len)?, states: vec![UNWRITTEN; len], not_written: len })
    }

    pub fn reset(&mut self, is_zeroed: bool) {
        self.states.fill(if is_zeroed { WRITTEN } else { UNWRITTEN });
        self.not_written = if is_zeroed { 0 } else { self.states.len() };
        if is_zeroed {
            self.region().write(0, &vec![0; self.states.len()]);
        }
    }

    pub fn len(&self) -> u64 {
        self.states.len() as u64
    }

    #[inline(always)]
    pub fn region(&self) -> Region<'_> {
        self.storage.region()
    }

    #[inline(always)]
    pub fn is_all_written(&self) -> bool {
        self.not_written == 0
    }

    #[inline(always)]
    pub fn is_written(&self, footprint: &Footprint<'_>) -> bool {
        self.is_all_written() || are_written(&self.states, footprint)
    }

    #[inline(always)]
    pub fn mark_written(&mut self, footprint: &Footprint<'_>) {
        if self.not_written > 0 {
            self.not_written -= mark_written(&mut self.states, footprint);
        }
    }

    /// The states of up to 8 bytes, lowest first.
    pub fn states(&self, offset: u64, size: u32) -> u64 {
        self.states[offset as usize..][..size as usize].iter().rfold(0, |states, &state| states << 8 | u64::from(state))
    }

    pub fn set_state(&mut self, offset: u64, state: u8) {
        let old = std::mem::replace(&mut self.states[offset as usize], state);
        self.not_written = self.not_written + usize::from(state != WRITTEN) - usize::from(old != WRITTEN);
    }
}

vectorised! {
    fn are_written(states: &[u8], footprint: &Footprint<'_>) -> bool {
        footprint.all(#[inline(always)] |bytes| and_all(&states[bytes.start as usize..bytes.end as usize]) == WRITTEN)
    }
}

vectorised! {
    /// Returns how many bytes were not written before.
    fn mark_written(states: &mut [u8], footprint: &Footprint<'_>) -> usize {
        let mut newly = 0;
        let is_known = |hull: Range<u64>| and_all(&states[hull.start as usize..hull.end as usize]) == WRITTEN;
        if !footprint.short_hull().is_some_and(is_known) {
            footprint.for_each_range(#[inline(always)] |bytes| newly += mark(&mut states[bytes.start as usize..bytes.end as usize]));
        }
        newly
    }
}

/// Single words are the common case of a strided access, and too short for a vector loop.
#[inline(always)]
fn and_all(states: &[u8]) -> u8 {
    match *states {
        [a, b, c, d] => a & b & c & d,
        _ => states.iter().fold(WRITTEN, |all, state| all & state),
    }
}

/// Returns how many bytes were not written before.
#[inline(always)]
fn mark(states: &mut [u8]) -> usize {
    let mark_one = |state: &mut u8| u8::from(std::mem::replace(state, WRITTEN) != WRITTEN);
    match states {
        [a, b, c, d] => (mark_one(a) + mark_one(b) + mark_one(c) + mark_one(d)).into(),
        _ => states.chunks_mut(128).map(|chunk| usize::from(chunk.iter_mut().map(mark_one).sum::<u8>())).sum(),
    }
}
