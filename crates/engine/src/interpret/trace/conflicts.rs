//! Finds whether threads may race on shared memory between two barriers. It errs towards yes.

use std::ops::BitOr;

use super::meeting::Place;
use crate::interpret::access::{MemoryObject, Part};

const SEVERAL_LANES: u16 = u16::MAX;
/// Stands for the operations on an mbarrier, which conflict with any other use but not with each other.
const MBARRIER: u16 = u16::MAX - 1;

/// Who has used each word of a block's shared arrays since the last barrier.
#[derive(Default)]
pub(super) struct Conflicts {
    arrays: Vec<Vec<WordUse>>,
    barriers: u32,
}

#[derive(Clone, Copy)]
struct WordUse {
    /// How many barriers came before it.
    barriers: u32,
    lane: u16,
    is_written: bool,
}

impl Conflicts {
    pub fn pass_barrier(&mut self) {
        self.barriers += 1;
    }

    /// Notes an access of `size` bytes for each lane, and says whether it has a word that one lane writes and another uses.
    pub fn add(&mut self, part: &Part<'_>, size: u32, writes: bool) -> bool {
        let &MemoryObject::Shared(array) = part.object else { return false };
        let add = |lane| self.add_use(array, part.offset(lane), size, lane as u16, writes);
        part.lanes.lanes().map(add).fold(false, BitOr::bitor)
    }

    pub fn add_mbarrier(&mut self, place: Place) -> bool {
        self.add_use(place.array, place.offset, 8, MBARRIER, true)
    }

    #[inline(always)]
    fn add_use(&mut self, array: usize, offset: u64, size: u32, lane: u16, writes: bool) -> bool {
        self.arrays.resize_with(self.arrays.len().max(array + 1), Vec::new);
        let (words, first) = (&mut self.arrays[array], offset as usize / 4);
        let end = first + size.div_ceil(4) as usize;
        words.resize(words.len().max(end), WordUse { barriers: u32::MAX, lane: 0, is_written: false });
        let mut has_conflict = false;
        for word in &mut words[first..end] {
            if word.barriers != self.barriers {
                *word = WordUse { barriers: self.barriers, lane, is_written: false };
            } else if word.lane != lane {
                word.lane = SEVERAL_LANES;
            }
            word.is_written |= writes;
            has_conflict |= word.is_written && word.lane == SEVERAL_LANES;
        }
        has_conflict
    }
}
