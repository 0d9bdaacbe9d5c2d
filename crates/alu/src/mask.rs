//! A set of a block's lanes.

/// A lane is a thread's linear index in its block, so there are at most 1024.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mask {
    /// Bit `w` says that `words[w]` is not zero.
    warps: u32,
    words: [u32; 32],
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        (bits != 0).then(|| {
            let lowest = bits.trailing_zeros() as usize & 31;
            bits &= bits - 1;
            lowest
        })
    })
}

impl Mask {
    pub const EMPTY: Self = Self { warps: 0, words: [0; 32] };

    /// Lanes `0..count`.
    #[inline]
    pub fn first(count: usize) -> Self {
        let mut mask = Self::EMPTY;
        for warp in 0..count.div_ceil(32) {
            mask.set_word(warp, u32::MAX >> (32 - (count - warp * 32).min(32)));
        }
        mask
    }

    pub fn single(lane: usize) -> Self {
        let mut mask = Self::EMPTY;
        mask.insert(lane);
        mask
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.warps == 0
    }

    #[inline(always)]
    pub fn count(&self) -> u32 {
        let mut count = 0;
        for warp in self.warps() {
            count += self.words[warp].count_ones();
        }
        count
    }

    /// The warps that have a lane in the set, one bit each.
    #[inline(always)]
    pub fn warp_bits(&self) -> u32 {
        self.warps
    }

    #[inline(always)]
    pub fn warps(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        set_bits(self.warps)
    }

    #[inline(always)]
    pub fn lanes(&self) -> impl Iterator<Item = usize> + Clone {
        self.warps().flat_map(|warp| set_bits(self.words[warp]).map(move |bit| warp * 32 + bit))
    }

    /// Visits lanes until `visit` gives false. Two warps share a loop, so a sparse set has fewer exits to mispredict.
    #[inline(always)]
    pub fn all(&self, mut visit: impl FnMut(usize) -> bool) -> bool {
        for even in set_bits((self.warps | self.warps >> 1) & 0x5555_5555) {
            let mut bits = u64::from(self.word(even)) | u64::from(self.word(even + 1)) << 32;
            while bits != 0 {
                if !visit(32 * even + bits.trailing_zeros() as usize) {
                    return false;
                }
                bits &= bits - 1;
            }
        }
        true
    }

    #[inline(always)]
    pub fn first_lane(&self) -> Option<usize> {
        let warp = self.warps().next()?;
        Some(warp * 32 + self.words[warp].trailing_zeros() as usize)
    }

    #[inline(always)]
    pub fn last_lane(&self) -> Option<usize> {
        let warp = self.warps.checked_ilog2()? as usize;
        Some(warp * 32 + self.words[warp].ilog2() as usize)
    }

    /// Quicker than `==`, which calls `memcmp`.
    #[inline(always)]
    pub fn is(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).fold(0, |differing, (ours, theirs)| differing | ours ^ theirs) == 0
    }

    #[inline(always)]
    pub fn word(&self, warp: usize) -> u32 {
        self.words[warp & 31]
    }

    #[inline(always)]
    pub fn words(&self) -> &[u32; 32] {
        &self.words
    }

    #[inline(always)]
    pub fn set_word(&mut self, warp: usize, word: u32) {
        self.words[warp & 31] = word;
        self.warps = self.warps & !(1 << warp) | u32::from(word != 0) << warp;
    }

    #[inline(always)]
    pub fn contains(&self, lane: usize) -> bool {
        self.word(lane / 32) >> (lane % 32) & 1 != 0
    }

    #[inline(always)]
    pub fn insert(&mut self, lane: usize) {
        self.set_word(lane / 32, self.word(lane / 32) | 1 << (lane % 32));
    }

    #[inline(always)]
    pub fn remove(&mut self, lane: usize) {
        self.set_word(lane / 32, self.word(lane / 32) & !(1 << (lane % 32)));
    }

    #[inline(always)]
    pub fn insert_all(&mut self, other: &Self) {
        *self = Self { warps: self.warps | other.warps, words: self.join(other, |ours, theirs| ours | theirs) };
    }

    #[inline(always)]
    pub fn remove_all(&mut self, other: &Self) {
        *self = self.without(other);
    }

    #[inline(always)]
    pub fn without(self, other: &Self) -> Self {
        Self::of_words(self.join(other, |ours, theirs| ours & !theirs))
    }

    #[inline(always)]
    pub fn intersection(&self, other: &Self) -> Self {
        Self::of_words(self.join(other, |ours, theirs| ours & theirs))
    }

    #[inline(always)]
    fn of_words(words: [u32; 32]) -> Self {
        Self { warps: crate::simd::non_zero_lanes(&words), words }
    }

    /// A few vector operations on every word cost less than a mispredicted loop over some.
    #[inline(always)]
    fn join(&self, other: &Self, join: impl Fn(u32, u32) -> u32) -> [u32; 32] {
        let mut words = self.words;
        words.iter_mut().zip(&other.words).for_each(|(ours, &theirs)| *ours = join(*ours, theirs));
        words
    }

    #[inline]
    pub fn filter(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self::EMPTY;
        for warp in self.warps() {
            let add = |word, bit| word | u32::from(keep(warp * 32 + bit)) << bit;
            kept.set_word(warp, set_bits(self.words[warp]).fold(0, add));
        }
        kept
    }
}

impl FromIterator<usize> for Mask {
    fn from_iter<I: IntoIterator<Item = usize>>(lanes: I) -> Self {
        let mut mask = Self::EMPTY;
        lanes.into_iter().for_each(|lane| mask.insert(lane));
        mask
    }
}
