//! Finds the elements of a gang's shared memory that one thread writes and another uses between two barriers.
//!
//! At first all members count as one block, which is quicker and can only find too much. Once that has found anything,
//! later gangs tell them apart.

use std::hint::select_unpredictable;

use super::lanes::{Across, MEMBERS, Members, has};

/// A use is a thread or `SEVERAL`, then `STORED`, and above those the phase that it was in.
const SEVERAL: u32 = 0x7f;
const STORED: u32 = 0x80;
const PHASE: u32 = 0x100;
/// In the place of a thread, for atomics, which conflict with any other use but not with each other.
pub(super) const ATOMICS: usize = 0x7e;

/// How many barriers have been passed, in steps of `PHASE`. If that wraps, an old use only seems recent.
#[derive(Clone, Copy, Default)]
pub(super) struct Phases {
    of_all: u32,
    of_each: Across<u32>,
}

/// The latest use of each element of an array.
#[derive(Clone)]
pub(super) enum Uses {
    Together(Vec<u32>),
    Apart(Vec<Across<u32>>),
}

impl Phases {
    /// `are_all` says that no other member will touch shared memory again.
    #[inline(always)]
    pub fn advance(&mut self, members: Members, are_all: bool) {
        self.of_all = self.of_all.wrapping_add(if are_all { PHASE } else { 0 });
        for (member, phase) in self.of_each.iter_mut().enumerate() {
            *phase = phase.wrapping_add(if has(members, member) { PHASE } else { 0 });
        }
    }
}

impl Default for Uses {
    fn default() -> Self {
        Self::Together(Vec::new())
    }
}

impl Uses {
    /// Notes a thread's use of an element in some members, and says whether it conflicts.
    #[inline(always)]
    pub fn add(&mut self, element: usize, phases: &Phases, thread: usize, members: Members, stores: bool) -> bool {
        match self {
            Self::Together(uses) => {
                let latest = &mut uses[element];
                *latest = add(*latest, phases.of_all | thread as u32, stores);
                is_conflict(*latest)
            }
            Self::Apart(uses) => add_apart(&mut uses[element], phases, thread, members, stores),
        }
    }
}

#[inline(always)]
fn add_apart(latest: &mut Across<u32>, phases: &Phases, thread: usize, members: Members, stores: bool) -> bool {
    if members.is_power_of_two() {
        let member = members.trailing_zeros() as usize % MEMBERS;
        latest[member] = add(latest[member], phases.of_each[member] | thread as u32, stores);
        return is_conflict(latest[member]);
    }
    let mut conflicts = 0;
    for (member, latest) in latest.iter_mut().enumerate() {
        let new = add(*latest, phases.of_each[member] | thread as u32, stores);
        *latest = select_unpredictable(has(members, member), new, *latest);
        conflicts |= u32::from(is_conflict(*latest));
    }
    conflicts != 0
}

/// `own` is the thread with its phase.
#[inline(always)]
fn add(old: u32, own: u32, stores: bool) -> u32 {
    let same_phase = select_unpredictable((old ^ own) & SEVERAL == 0, old, old | SEVERAL);
    select_unpredictable(old ^ own < PHASE, same_phase, own) | if stores { STORED } else { 0 }
}

#[inline(always)]
fn is_conflict(latest: u32) -> bool {
    latest % PHASE == STORED | SEVERAL
}
