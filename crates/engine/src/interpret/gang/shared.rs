//! The shared memory of a gang, with each element of all members side by side.
//!
//! Observers never see it. So it fails any access that they might have something to say about: a bad one, a load of
//! what is not written, or a use of an element that one thread writes and another uses between two barriers.

use std::hint::select_unpredictable;

use warpcheck_alu::{Input, Lane, Mask, Row, vectorised};

use super::lanes::{Across, MEMBERS, Members, across, common, each, for_each_thread, has};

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
    /// Bytes in an element: as in the first access, up to a word.
    grain: u32,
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

/// An access to a value of `size` bytes for each lane, at `origin + index * scale` in an array of `len` bytes.
#[derive(Clone, Copy)]
pub(super) struct SharedAccess<'a> {
    pub lanes: &'a Mask,
    pub array: usize,
    pub len: u32,
    pub indices: Input<'a>,
    pub scale: u32,
    pub origin: u32,
    pub size: u32,
    /// The bits that must be clear in each offset.
    pub alignment: u32,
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
    /// Fails unless the access is of whole elements.
    #[inline(always)]
    fn fit(&mut self, access: &SharedAccess<'_>) -> Option<&mut Self> {
        if self.elements.is_empty() {
            self.make(access.size.min(4), access.len);
        }
        (self.grain == access.size.min(4)).then_some(self)
    }

    #[cold]
    fn make(&mut self, grain: u32, len: u32) {
        let count = (len / grain) as usize;
        *self = Self { grain, elements: vec![Element::default(); count], written: vec![0; count] };
    }

    /// Notes the use of one element by each lane, and gives `transfer` the thread, the members and the element.
    /// `word` counts the words of a wider value.
    #[inline(always)]
    fn visit<const STORES: bool>(
        &mut self,
        access: &SharedAccess<'_>,
        word: u32,
        phases: &Across<u32>,
        mut transfer: impl FnMut(usize, Reached, &mut Across<u32>),
    ) -> Option<()> {
        let (SharedAccess { lanes, indices, scale, origin, alignment, .. }, shift) =
            (*access, self.grain.trailing_zeros());
        let (elements, phases) = (&mut self.elements[..], *phases);
        let written = &mut self.written[..elements.len()];
        let (mut faults, mut worst) = (0, [0; MEMBERS]);
        let mut reach = |index: u32, members: Members| {
            let offset = origin.wrapping_add(index.wrapping_mul(scale));
            let element = (offset >> shift) as usize + word as usize;
            let written = written.get_mut(element);
            faults |= offset & alignment | u32::from(written.is_none());
            match (written?, STORES) {
                (written, true) => *written |= members,
                (written, false) => faults |= u32::from(members & !*written),
            }
            Some(element)
        };
        let mut has_conflict = false;
        for_each_thread(
            lanes,
            #[inline(always)]
            |thread, members| {
                let indices = across(indices.warp::<u32>(thread / 2), thread);
                let after = |old, member: usize| add_use(old, phases[member] | thread as u32, STORES);
                if let Some(index) = common(indices, members) {
                    let Some(Element { values, uses }) = reach(index, members).map(|it| &mut elements[it]) else {
                        return;
                    };
                    for member in 0..MEMBERS {
                        let new = after(uses[member], member);
                        uses[member] = select_unpredictable(has(members, member), new, uses[member]);
                        worst[member] = worst[member].max(uses[member] % PHASE);
                    }
                    return transfer(thread, Reached::Row(members), values);
                }
                for member in each(members) {
                    let Some(Element { values, uses }) =
                        reach(indices[member], 1 << member).map(|it| &mut elements[it])
                    else {
                        return;
                    };
                    uses[member] = after(uses[member], member);
                    has_conflict |= uses[member] % PHASE == STORED | SEVERAL;
                    transfer(thread, Reached::One(member), values);
                }
            },
        );
        if has_conflict || worst.into_iter().fold(0, u32::max) == STORED | SEVERAL {
            // Later gangs would meet the same use again.
            self.elements.clear();
            return None;
        }
        (faults == 0).then_some(())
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

vectorised! {
    fn load[L: Lane](array: &mut Array, access: &SharedAccess<'_>, phases: &Across<u32>, into: &mut [L]) -> Option<()> {
        let into = into.as_chunks_mut::<MEMBERS>().0;
        for word in 0..size_of::<L>() as u32 / 4 {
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
        let bits = u32::MAX >> (32 - 8 * array.grain);
        for word in 0..size_of::<L>() as u32 / 4 {
            array.visit::<true>(access, word, phases, #[inline(always)] |thread, reached, values| {
                let new = *across(from.warp::<L>(thread / 2), thread);
                let new = |member: usize| (new[member].into() >> (32 * word)) as u32 & bits;
                match reached {
                    Reached::Row(members) => {
                        let mut blended = *values;
                        for (member, value) in blended.iter_mut().enumerate() {
                            *value = select_unpredictable(has(members, member), new(member), *value);
                        }
                        *values = blended;
                    }
                    Reached::One(member) => values[member] = new(member),
                }
            })?;
        }
        Some(())
    }
}
