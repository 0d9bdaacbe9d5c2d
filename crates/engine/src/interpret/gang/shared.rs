//! The shared memory of a gang, with each element of all members side by side.
//!
//! Observers never see it. So it fails any access that they might have something to say about: a bad one, a load of
//! what is not written, or a use of an element that one thread writes and another uses between two barriers.

use warpcheck_alu::{Input, Lane, Mask, Row, vectorised};

use super::conflicts::{ATOMICS, Phases, Uses};
use super::lanes::{Across, MEMBERS, MOST_THREADS, Members, across, common, each, for_each_thread};
use crate::ir::AccessKind;
use crate::values::blend_lanes;

#[derive(Default)]
pub(super) struct GangShared {
    arrays: Vec<Array>,
    pub phases: Phases,
}

#[derive(Clone, Default)]
struct Array {
    /// Bytes in an element: as in the first access, up to a word. It is 0 before that.
    grain: u32,
    elements: Vec<Element>,
    uses: Uses,
    /// By element, in this run.
    written: Vec<Members>,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Element(Across<u32>);

#[derive(Clone, Copy)]
pub(super) enum Indices<'a> {
    /// They are the same in every member.
    ByThread(&'a [u32; MOST_THREADS]),
    ByLane(Input<'a>),
}

/// An access to a value of `size` bytes for each lane, at `origin + index * scale` in an array of `len` bytes.
#[derive(Clone, Copy)]
pub(super) struct SharedAccess<'a> {
    pub lanes: &'a Mask,
    pub array: usize,
    pub len: u32,
    pub indices: Indices<'a>,
    pub scale: u32,
    pub origin: u32,
    pub size: u32,
    /// The bits that must be clear in each offset.
    pub alignment: u32,
}

impl SharedAccess<'_> {
    /// The access to an element of a vector, given that to its first.
    #[inline(always)]
    pub fn element(&self, position: usize) -> Self {
        let origin = self.origin.wrapping_add(position as u32 * self.size);
        Self { origin, alignment: if position == 0 { self.alignment } else { 0 }, ..*self }
    }
}

impl GangShared {
    pub fn reset(&mut self, arrays: usize) {
        self.arrays.resize(arrays, Array::default());
        self.arrays.iter_mut().for_each(|array| array.written.fill(0));
        self.phases.advance(Members::MAX, true);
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

    /// An atomic addition of words.
    #[inline(always)]
    pub fn add(&mut self, access: &SharedAccess<'_>, terms: Input<'_>, olds: &mut [Row]) -> Option<()> {
        add(self.arrays[access.array].fit(access)?, access, &self.phases, terms, bytemuck::cast_slice_mut(olds))
    }
}

impl Array {
    /// Fails unless the access is of whole elements.
    #[inline(always)]
    fn fit(&mut self, access: &SharedAccess<'_>) -> Option<&mut Self> {
        if self.grain == 0 {
            self.make(access.size.min(4), access.len);
        }
        (self.grain == access.size.min(4)).then_some(self)
    }

    #[cold]
    fn make(&mut self, grain: u32, len: u32) {
        let count = (len / grain) as usize;
        let uses = match self.uses {
            Uses::Together(_) => Uses::Together(vec![0; count]),
            Uses::Apart(_) => Uses::Apart(vec![[0; _]; count]),
        };
        *self = Self { grain, elements: vec![Element::default(); count], uses, written: vec![0; count] };
    }

    /// Notes the use of one element by each lane, and gives `transfer` the thread, the members and the element.
    /// `word` counts the words of a wider value. Each element must exist, and be written unless it is stored to.
    #[inline(always)]
    fn visit(
        &mut self,
        kind: AccessKind,
        access: &SharedAccess<'_>,
        word: u32,
        phases: &Phases,
        mut transfer: impl FnMut(usize, Reached, &mut Across<u32>),
    ) -> Option<()> {
        let Self { grain, elements, uses, written } = self;
        let elements = &mut elements[..];
        let (SharedAccess { lanes, indices, scale, origin, alignment, .. }, shift) = (*access, grain.trailing_zeros());
        let (written, mut faults, mut has_conflict) = (&mut written[..elements.len()], 0, false);
        let mut reach = std::convert::identity(
            #[inline(always)]
            |thread: usize, index: u32, reached: Reached| {
                let offset = origin.wrapping_add(index.wrapping_mul(scale));
                let (element, members) = ((offset >> shift) as usize + word as usize, reached.members());
                faults |= offset & alignment;
                match (written.get_mut(element), kind == AccessKind::Write) {
                    (Some(written), true) => *written |= members,
                    (Some(written), false) => faults |= u32::from(members & !*written),
                    (None, _) => return faults = 1,
                }
                let user = if kind == AccessKind::Atomic { ATOMICS } else { thread };
                has_conflict |= uses.add(element, phases, user, members, kind != AccessKind::Read);
                transfer(thread, reached, &mut elements[element].0);
            },
        );
        match indices {
            Indices::ByThread(indices) => for_each_thread(
                lanes,
                #[inline(always)]
                |thread, members| reach(thread, indices[thread], Reached::Row(members)),
            ),
            Indices::ByLane(indices) => for_each_thread(
                lanes,
                #[inline(always)]
                |thread, members| {
                    let indices = across(indices.warp::<u32>(thread / 2), thread);
                    match common(indices, members) {
                        Some(index) => reach(thread, index, Reached::Row(members)),
                        None => {
                            for member in each(members) {
                                reach(thread, indices[member], Reached::One(member))
                            }
                        }
                    }
                },
            ),
        }
        if has_conflict {
            *self = Self { uses: Uses::Apart(Vec::new()), ..Self::default() };
        }
        (faults == 0 && !has_conflict).then_some(())
    }
}

/// The members in which a thread reaches one element.
#[derive(Clone, Copy)]
enum Reached {
    /// All in which it makes the access.
    Row(Members),
    One(usize),
}

impl Reached {
    #[inline(always)]
    fn members(self) -> Members {
        match self {
            Self::Row(members) => members,
            Self::One(member) => 1 << member,
        }
    }
}

vectorised! {
    fn load[L: Lane](array: &mut Array, access: &SharedAccess<'_>, phases: &Phases, into: &mut [L]) -> Option<()> {
        let into = into.as_chunks_mut::<MEMBERS>().0;
        for word in 0..size_of::<L>() as u32 / 4 {
            let put = |lane: &mut L, value: u32| {
                *lane = L::truncate(if word == 0 { value.into() } else { (*lane).into() | u64::from(value) << 32 });
            };
            array.visit(AccessKind::Read, access, word, phases, #[inline(always)] |thread, reached, values| match reached {
                Reached::Row(_) => into[thread].iter_mut().zip(*values).for_each(|(lane, value)| put(lane, value)),
                Reached::One(member) => put(&mut into[thread][member], values[member]),
            })?;
        }
        Some(())
    }
}

vectorised! {
    fn store[L: Lane](array: &mut Array, access: &SharedAccess<'_>, phases: &Phases, from: Input<'_>) -> Option<()> {
        let bits = u32::MAX >> (32 - 8 * array.grain);
        for word in 0..size_of::<L>() as u32 / 4 {
            array.visit(AccessKind::Write, access, word, phases, #[inline(always)] |thread, reached, values| {
                let new = *across(from.warp::<L>(thread / 2), thread);
                let new = |member: usize| (new[member].into() >> (32 * word)) as u32 & bits;
                match reached {
                    Reached::Row(Members::MAX) => *values = std::array::from_fn(new),
                    Reached::Row(members) => blend_lanes(values, &std::array::from_fn(new), members.into(), LEVEL),
                    Reached::One(member) => values[member] = new(member),
                }
            })?;
        }
        Some(())
    }
}

vectorised! {
    fn add(array: &mut Array, access: &SharedAccess<'_>, phases: &Phases, terms: Input<'_>, olds: &mut [Across<u32>]) -> Option<()> {
        array.visit(AccessKind::Atomic, access, 0, phases, #[inline(always)] |thread, reached, values| {
            let terms = across(terms.warp::<u32>(thread / 2), thread);
            for member in each(reached.members()) {
                (olds[thread][member], values[member]) = (values[member], values[member].wrapping_add(terms[member]));
            }
        })
    }
}
