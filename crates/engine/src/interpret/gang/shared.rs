//! The shared memory of a gang, with each element of all members side by side.
//!
//! Observers never see it. So it fails any access that they might have something to say about: a load of what is not
//! written, or a use of an element that one thread writes and another uses between two barriers.

use std::hint::select_unpredictable;

use warpcheck_alu::{Input, Lane, Row, vectorised};

use super::lanes::{Across, MEMBERS, Members, across, common, each, for_each_thread, has};
use crate::interpret::access::Part;

/// A use is a thread or `SEVERAL`, then `STORED`, and above those the phase that it was in.
const SEVERAL: u32 = 0x7f;
const STORED: u32 = 0x80;
const PHASE: u32 = 0x100;

#[derive(Default)]
pub(super) struct GangShared {
    arrays: Vec<Array>,
    /// How many barriers each member has passed, in steps of `PHASE`. If it wraps, an old use only seems recent.
    phases: Across<u32>,
}

#[derive(Clone, Default)]
struct Array {
    /// Bytes in an element, as a power of two up to a word. The first access sets it.
    grain: Option<u32>,
    elements: Vec<Element>,
    /// By element, in this run.
    written: Vec<Members>,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Element {
    values: Across<u32>,
    uses: Across<u32>,
}

/// The values of 1, 2, 4 or 8 bytes that lie `skip` bytes into each lane's access.
pub(super) struct SharedAccess<'a> {
    pub part: &'a Part<'a>,
    pub array: usize,
    pub skip: u32,
    pub size: u32,
    /// It is a load that no store can race with.
    pub is_quiet: bool,
}

impl GangShared {
    pub fn reset(&mut self, arrays: usize) {
        self.arrays.resize(arrays, Array::default());
        self.arrays.iter_mut().for_each(|array| array.written.fill(0));
        self.pass_barrier(Members::MAX);
    }

    #[inline(always)]
    pub fn pass_barrier(&mut self, members: Members) {
        for (member, phase) in self.phases.iter_mut().enumerate() {
            *phase = phase.wrapping_add(if has(members, member) { PHASE } else { 0 });
        }
    }

    /// The other lanes of `into` may be overwritten with anything.
    #[inline(always)]
    pub fn load(&mut self, access: &SharedAccess<'_>, into: &mut [Row]) -> Option<()> {
        let (array, phases) = (self.arrays[access.array].fit(access)?, &self.phases);
        match access.size {
            8 => load::<u64>(array, access, phases, bytemuck::cast_slice_mut(into)),
            _ => load::<u32>(array, access, phases, bytemuck::cast_slice_mut(into)),
        }
    }

    #[inline(always)]
    pub fn store(&mut self, access: &SharedAccess<'_>, from: Input<'_>) -> Option<()> {
        let (array, phases) = (self.arrays[access.array].fit(access)?, &self.phases);
        match access.size {
            8 => store::<u64>(array, access, phases, from),
            _ => store::<u32>(array, access, phases, from),
        }
    }
}

impl Array {
    /// Makes room for the access, if it is of whole elements.
    #[inline(always)]
    fn fit(&mut self, access: &SharedAccess<'_>) -> Option<&mut Self> {
        let (grain, part) = (access.size.min(4).trailing_zeros(), access.part);
        let end = (part.start as usize + (part.highest + access.skip + access.size) as usize) >> grain;
        if end > self.written.len() {
            self.elements.resize(end, Element::default());
            self.written.resize(end, 0);
        }
        (*self.grain.get_or_insert(grain) == grain).then_some(self)
    }

    /// Notes the uses of one element for each lane, and gives `transfer` the thread, the members and the element.
    /// `word` counts the words of a wider value.
    #[inline(always)]
    fn visit<const STORES: bool>(
        &mut self,
        access: &SharedAccess<'_>,
        word: usize,
        phases: &Across<u32>,
        mut transfer: impl FnMut(usize, Reached, &mut Across<u32>),
    ) -> Option<()> {
        let (grain, part) = (self.grain?, access.part);
        let index = |offset: u32| ((part.start as usize + (offset + access.skip) as usize) >> grain) + word;
        let (mut unwritten, mut conflicts) = (0, [0; MEMBERS]);
        let mut note_written = |written: &mut Members, members: Members| match STORES {
            true => *written |= members,
            false => unwritten |= members & !*written,
        };
        for_each_thread(
            part.lanes,
            #[inline(always)]
            |thread, members| {
                let offsets = across(part.offsets.of_warp(thread / 2), thread);
                let after = |old, member: usize| add_use(old, phases[member] | thread as u32, STORES);
                if let Some(offset) = common(offsets, members) {
                    let Element { values, uses } = &mut self.elements[index(offset)];
                    for member in 0..if access.is_quiet { 0 } else { MEMBERS } {
                        uses[member] =
                            select_unpredictable(has(members, member), after(uses[member], member), uses[member]);
                        conflicts[member] |= u32::from(has(members, member) & is_conflict(uses[member]));
                    }
                    note_written(&mut self.written[index(offset)], members);
                    return transfer(thread, Reached::Row(members), values);
                }
                for member in each(members) {
                    let Element { values, uses } = &mut self.elements[index(offsets[member])];
                    uses[member] = after(uses[member], member);
                    conflicts[0] |= u32::from(is_conflict(uses[member]));
                    note_written(&mut self.written[index(offsets[member])], 1 << member);
                    transfer(thread, Reached::One(member), values);
                }
            },
        );
        (unwritten == 0 && conflicts == [0; MEMBERS]).then_some(())
    }
}

/// The members in which a thread reaches one element.
#[derive(Clone, Copy)]
enum Reached {
    /// All in which it makes the access.
    Row(Members),
    One(usize),
}

/// `own` is the thread with its phase.
#[inline(always)]
fn add_use(old: u32, own: u32, stores: bool) -> u32 {
    let same_phase = select_unpredictable((old ^ own) & SEVERAL == 0, old, old | SEVERAL);
    select_unpredictable(old ^ own < PHASE, same_phase, own) | if stores { STORED } else { 0 }
}

#[inline(always)]
fn is_conflict(uses: u32) -> bool {
    uses % PHASE == STORED | SEVERAL
}

vectorised! {
    fn load[L: Lane](array: &mut Array, access: &SharedAccess<'_>, phases: &Across<u32>, into: &mut [L]) -> Option<()> {
        let into = into.as_chunks_mut::<MEMBERS>().0;
        for word in 0..size_of::<L>() / 4 {
            let put = |lane: &mut L, value: u32| {
                *lane = L::truncate(if word == 0 { value.into() } else { (*lane).into() | u64::from(value) << 32 });
            };
            array.visit::<false>(access, word, phases, #[inline(always)] |thread, reached, values| match reached {
                Reached::Row(_) => into[thread].iter_mut().zip(*values).for_each(|(lane, value)| put(lane, value)),
                Reached::One(member) => put(&mut into[thread][member], values[member]),
            })?;
        }
        Some(())
    }
}

vectorised! {
    fn store[L: Lane](array: &mut Array, access: &SharedAccess<'_>, phases: &Across<u32>, from: Input<'_>) -> Option<()> {
        let bits = u32::MAX >> (32 - 8 * access.size.min(4));
        for word in 0..size_of::<L>() / 4 {
            array.visit::<true>(access, word, phases, #[inline(always)] |thread, reached, values| {
                let new = across(from.warp::<L>(thread / 2), thread);
                let new = |member: usize| (new[member].into() >> (32 * word)) as u32 & bits;
                match reached {
                    Reached::Row(members) => (0..MEMBERS).for_each(|member| {
                        values[member] = select_unpredictable(has(members, member), new(member), values[member]);
                    }),
                    Reached::One(member) => values[member] = new(member),
                }
            })?;
        }
        Some(())
    }
}
