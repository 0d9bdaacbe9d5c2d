//! Sets of a buffer's bytes, at one bit a byte, in chunks that exist only where they are touched.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;
use warpcheck_engine::memory::word_masks;

/// Bytes of a buffer in one chunk. It is the size of a page, so that the host's pages can be judged by it.
pub const CHUNK: u64 = 4096;
const WORDS: usize = CHUNK as usize / 64;
const CHUNKS_IN_TABLE: u64 = 128;

type Table = Box<[OnceLock<Box<[AtomicU64; WORDS]>>]>;

/// A set that many workers add to at once.
pub struct Bitmap {
    chunks: u64,
    tables: Box<[OnceLock<Table>]>,
}

impl Bitmap {
    pub fn new(len: u64) -> Self {
        let chunks = len.div_ceil(CHUNK);
        Self { chunks, tables: (0..chunks.div_ceil(CHUNKS_IN_TABLE)).map(|_| OnceLock::new()).collect() }
    }

    /// Adds an access of at most 32 bytes that is aligned to its size.
    #[inline(always)]
    pub fn add_aligned(&self, offset: u64, size: u32) {
        set(&self.chunk(offset / CHUNK)[(offset % CHUNK / 64) as usize], ((1 << size) - 1) << (offset % 64));
    }

    #[inline]
    pub fn add(&self, bytes: Range<u64>) {
        for (index, within) in split(bytes) {
            let chunk = self.chunk(index);
            word_masks(within).for_each(|(word, mask)| set(&chunk[word % WORDS], mask));
        }
    }

    /// The chunks that hold anything, with their indices, in order.
    pub fn freeze(&self) -> Vec<(u64, Bits)> {
        let mut frozen = Vec::new();
        for (table, first) in self.tables.iter().zip((0..).step_by(CHUNKS_IN_TABLE as usize)) {
            for (chunk, index) in table.get().into_iter().flatten().zip(first..) {
                let words = chunk.get().map(|words| words.each_ref().map(|word| word.load(Relaxed)));
                frozen.extend(words.as_ref().and_then(Bits::from_words).map(|bits| (index, bits)));
            }
        }
        frozen
    }

    #[inline(always)]
    fn chunk(&self, index: u64) -> &[AtomicU64; WORDS] {
        let table = self.tables[(index / CHUNKS_IN_TABLE) as usize]
            .get_or_init(|| (0..self.chunks.min(CHUNKS_IN_TABLE)).map(|_| OnceLock::new()).collect());
        table[(index % CHUNKS_IN_TABLE) as usize].get_or_init(|| Box::new([const { AtomicU64::new(0) }; WORDS]))
    }
}

#[inline(always)]
fn set(word: &AtomicU64, mask: u64) {
    if word.load(Relaxed) & mask == mask {
    } else if mask == !0 {
        word.store(mask, Relaxed);
    } else {
        word.fetch_or(mask, Relaxed);
    }
}

/// The chunks that `bytes` touches, each with the part of it.
#[inline(always)]
pub fn split(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<u64>)> {
    (bytes.start / CHUNK..bytes.end.div_ceil(CHUNK)).map(move |index| {
        let first = index * CHUNK;
        (index, bytes.start.saturating_sub(first)..(bytes.end - first).min(CHUNK))
    })
}

/// Some bytes of one chunk, and never none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bits {
    All,
    Some { first_word: usize, words: SmallVec<[u64; 2]> },
}

impl Bits {
    pub fn of_range(within: Range<u64>) -> Option<Self> {
        let mut words = [0; WORDS];
        word_masks(within).for_each(|(word, mask)| words[word] = mask);
        Self::from_words(&words)
    }

    fn from_words(words: &[u64; WORDS]) -> Option<Self> {
        if words.iter().all(|&word| word == !0) {
            return Some(Self::All);
        }
        let first_word = words.iter().position(|&word| word != 0)?;
        let last_word = words.iter().rposition(|&word| word != 0)?;
        Some(Self::Some { first_word, words: words[first_word..=last_word].into() })
    }

    /// The first byte that both sets hold, and how many they share.
    pub fn meet(&self, other: &Self) -> Option<(u64, u64)> {
        let mut shared = self.common_words(other).map(|index| (index, self.word(index) & other.word(index)));
        let (index, word) = shared.find(|&(_, word)| word != 0)?;
        let count = word.count_ones() + shared.map(|(_, word)| word.count_ones()).sum::<u32>();
        Some((index as u64 * 64 + u64::from(word.trailing_zeros()), count.into()))
    }

    /// Takes `other` away, and says whether anything is left. If not, this must be dropped.
    pub fn keep_without(&mut self, other: &Self) -> bool {
        if self == other || *other == Self::All {
            return false;
        }
        if self.meet(other).is_none() {
            return true;
        }
        let rest = Self::from_words(&std::array::from_fn(|index| self.word(index) & !other.word(index)));
        rest.map(|rest| *self = rest).is_some()
    }

    fn common_words(&self, other: &Self) -> Range<usize> {
        let span = |bits: &Self| match bits {
            Self::All => 0..WORDS,
            Self::Some { first_word, words } => *first_word..first_word + words.len(),
        };
        let (one, other) = (span(self), span(other));
        one.start.max(other.start)..one.end.min(other.end)
    }

    fn word(&self, index: usize) -> u64 {
        match self {
            Self::All => !0,
            Self::Some { first_word, words } => words.get(index.wrapping_sub(*first_word)).copied().unwrap_or(0),
        }
    }
}
