//! How a gang's threads lie in its lanes: those with one index side by side, one for each member.
//!
//! So a thread index that is idle costs nothing, and a shared address that depends only on it names one row of words.

use std::cell::OnceCell;
use std::ops::Range;

use warpcheck_alu::{Mask, set_bits};

pub(crate) use crate::events::GANG_MEMBERS as MEMBERS;
use crate::values::Patterns;

pub(super) const MOST_THREADS: usize = crate::events::MEMBER_THREADS;

/// Some of a gang's members, one bit each.
pub(super) type Members = u16;

/// A value for each member.
pub(super) type Across<T> = [T; MEMBERS];

/// By pattern, once it has been studied: its value for each thread, if that is the same in every member.
#[derive(Default)]
pub(super) struct ThreadPatterns(Vec<OnceCell<Option<Box<[u32; MOST_THREADS]>>>>);

impl ThreadPatterns {
    #[inline(always)]
    pub fn get(&mut self, pattern: u32, patterns: &Patterns, threads: usize) -> Option<&[u32; MOST_THREADS]> {
        if self.0.len() <= pattern as usize {
            self.0.resize_with(pattern as usize + 1, OnceCell::new);
        }
        let study = || {
            let rows = &patterns.get(pattern).deltas.as_chunks::<MEMBERS>().0[..threads];
            let by_thread = std::array::from_fn(|thread| rows.get(thread).map_or(0, |row| row[0] as u32));
            rows.iter().all(|row| *row == [row[0]; _]).then(|| Box::new(by_thread))
        };
        self.0[pattern as usize].get_or_init(study).as_deref()
    }
}

/// Visits each thread that is among `lanes` in some member, and those members.
#[inline(always)]
pub(super) fn for_each_thread(lanes: &Mask, mut visit: impl FnMut(usize, Members)) {
    let by_thread: &[Members; MOST_THREADS] = bytemuck::cast_ref(lanes.words());
    for thread in threads_around(lanes) {
        if by_thread[thread] != 0 {
            visit(thread, by_thread[thread]);
        }
    }
}

#[inline(always)]
fn threads_around(lanes: &Mask) -> Range<usize> {
    2 * lanes.warp_bits().trailing_zeros() as usize..MOST_THREADS - 2 * lanes.warp_bits().leading_zeros() as usize
}

/// The members that have any of `lanes`.
#[inline(always)]
pub(super) fn members_in(lanes: &Mask) -> Members {
    let both = lanes.words().iter().fold(0, |any, word| any | word);
    (both | both >> MEMBERS) as Members
}

/// A thread's half of the lanes that it shares with another.
#[inline(always)]
pub(super) fn across<T>(warp: &[T; 32], thread: usize) -> &Across<T> {
    &warp.as_chunks().0[thread % 2]
}

#[inline(always)]
pub(super) fn has(members: Members, member: usize) -> bool {
    u32::from(members) & 1 << member != 0
}

#[inline(always)]
pub(super) fn each(members: Members) -> impl Iterator<Item = usize> {
    set_bits(members.into()).map(|member| member % MEMBERS)
}

/// The value that all of `members` have, if they have the same.
#[inline(always)]
pub(super) fn common(values: &Across<u32>, members: Members) -> Option<u32> {
    let (first, mut differing) = (values[members.trailing_zeros() as usize % MEMBERS], 0);
    for (member, &value) in values.iter().enumerate() {
        differing |= if has(members, member) { value ^ first } else { 0 };
    }
    (differing == 0).then_some(first)
}
