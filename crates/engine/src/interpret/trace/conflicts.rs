//! Finds whether threads may race on shared memory between two barriers. It errs towards yes.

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
        let uses = part.lanes.lanes().map(|lane| (part.offset(lane), lane as u16));
        self.add_uses(array, part.start + u64::from(part.highest), uses, size, writes)
    }

    pub fn add_mbarrier(&mut self, place: Place) -> bool {
        self.add_uses(place.array, place.offset, [(place.offset, MBARRIER)].into_iter(), 8, true)
    }

    /// Each use is an offset, at most `last`, and a lane.
    fn add_uses(
        &mut self,
        array: usize,
        last: u64,
        uses: impl Iterator<Item = (u64, u16)>,
        size: u32,
        writes: bool,
    ) -> bool {
        self.arrays.resize(self.arrays.len().max(array + 1), Vec::new());
        let (words, end) = (&mut self.arrays[array], (last as usize + size as usize).div_ceil(4));
        words.resize(words.len().max(end), WordUse { barriers: u32::MAX, lane: 0, is_written: false });
        let mut has_conflict = false;
        uses.for_each(|(offset, lane)| {
            for word in &mut words[offset as usize / 4..][..size.div_ceil(4) as usize] {
                if word.barriers != self.barriers {
                    *word = WordUse { barriers: self.barriers, lane, is_written: false };
                } else if word.lane != lane {
                    word.lane = SEVERAL_LANES;
                }
                word.is_written |= writes;
                has_conflict |= word.is_written && word.lane == SEVERAL_LANES;
            }
        });
        has_conflict
    }
}
