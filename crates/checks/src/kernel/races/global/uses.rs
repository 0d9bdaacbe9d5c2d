//! Which elements of a buffer have been read, read by several threads, or written, at a bit each.
//!
//! Every worker sets its own bit before it looks at the others, so of two accesses that conflict, one sees both.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use warpcheck_engine::memory::{FAR_FLUNG, LaneOffsets, Layout, for_each_lane, prefetch};

use crate::kernel::races::record::Logged;

const WORDS_IN_SECTION: usize = 2048;
/// The table of a larger buffer's sections would cost more than a short launch does.
const MOST_ELEMENTS: u64 = 1 << 32;

/// The bits of a buffer.
pub(super) struct Uses {
    /// Bytes in an element, as a power of two.
    grain: u32,
    written: Bitmap,
    read: Bitmap,
    shared: Bitmap,
    /// Most buffers that are written are never read, and need no look at those two.
    is_read: AtomicBool,
}

/// Its sections are made when first touched.
struct Bitmap(Box<[OnceLock<Box<[AtomicU64; WORDS_IN_SECTION]>>]>);

/// What the lanes of an access do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    /// Each writes what it has read itself.
    Update,
}

/// Among the 64 elements from `first` on, those that an access reaches, and those that several of its lanes do.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    first: u64,
    once: u64,
    twice: u64,
}

/// One access, while its bits are set.
struct Marking<'a> {
    uses: &'a Uses,
    kind: Use,
    /// It starts at a word of the bitmaps, and is set in one step.
    pending: Reach,
    conflicts: u64,
    /// How many elements no access had reached before.
    fresh: u32,
}

impl Uses {
    /// For a buffer of `len` bytes, whose first access has `size` for each lane.
    pub fn new(len: u64, size: u8) -> Option<Self> {
        let grain = size.min(4).trailing_zeros();
        let elements = Some(len.div_ceil(1 << grain)).filter(|&elements| elements <= MOST_ELEMENTS)?;
        let sections = 0..elements.div_ceil(64 * WORDS_IN_SECTION as u64);
        let [written, read, shared] = [(); 3].map(|()| Bitmap(sections.clone().map(|_| OnceLock::new()).collect()));
        Some(Self { grain, written, read, shared, is_read: AtomicBool::new(false) })
    }

    /// Whether the access is of whole elements.
    #[inline]
    pub fn suits(&self, access: &Logged<'_>) -> bool {
        access.stamp.size >> self.grain != 0 && access.span.start & u64::from(access.stamp.size - 1) == 0
    }

    /// What a layout reaches at `size` for each lane, counted from its lowest address.
    pub fn reach_of(&self, layout: &Layout, size: u8) -> Box<[Reach]> {
        let (mut all, bits) = (Vec::<Reach>::new(), self.bits_of(size));
        let mut offsets = Vec::from_iter(layout.lanes.lanes().map(|lane| layout.offsets[lane]));
        offsets.sort_unstable();
        for first in offsets.into_iter().map(|offset| u64::from(offset >> self.grain)) {
            match all.last_mut().filter(|last| first - last.first <= bits.leading_zeros().into()) {
                Some(last) => last.add(bits << (first - last.first), 0),
                None => all.push(Reach { first, once: bits, twice: 0 }),
            }
        }
        all.into()
    }

    /// Returns how many bytes are new to the launch, or nothing if one thread may write an element that another uses.
    /// `reach` is that of the access's layout, if it has one.
    #[inline(always)]
    pub fn add(&self, access: &Logged<'_>, reach: &[Reach], kind: Use) -> Option<usize> {
        if kind == Use::Read && !self.is_read.load(SeqCst) {
            self.is_read.store(true, SeqCst);
        }
        let mut marking = Marking { uses: self, kind, pending: Reach::default(), conflicts: 0, fresh: 0 };
        let (first, bits) = (access.span.start >> self.grain, self.bits_of(access.stamp.size));
        // An atomic update waits for its word, so each miss would otherwise be paid in full.
        let is_far_flung = access.span.end - access.span.start >= FAR_FLUNG.into();
        let bitmap = if kind == Use::Read { &self.read } else { &self.written };
        let fetch = |element| prefetch(bitmap.word(element).as_ptr().addr());
        match access.offsets {
            LaneOffsets::Uniform => marking.add(first, bits, if access.lanes.count() > 1 { bits } else { 0 }),
            LaneOffsets::Regular(_) => {
                for piece in if is_far_flung { reach } else { &[] } {
                    fetch(first + piece.first);
                }
                for piece in reach {
                    marking.add(first + piece.first, piece.once, piece.twice);
                }
            }
            LaneOffsets::Scattered(offsets) => {
                let element = |lane: usize| first + u64::from(offsets[lane] >> self.grain);
                if is_far_flung {
                    for_each_lane(access.lanes, |lane| fetch(element(lane)));
                }
                for_each_lane(
                    access.lanes,
                    #[inline(always)]
                    |lane| marking.add(element(lane), bits, 0),
                );
            }
        }
        marking.flush();
        (marking.conflicts == 0).then_some((marking.fresh as usize) << self.grain)
    }

    #[inline(always)]
    fn bits_of(&self, size: u8) -> u64 {
        u64::MAX >> (64 - (size >> self.grain))
    }
}

impl Bitmap {
    #[inline(always)]
    fn word(&self, element: u64) -> &AtomicU64 {
        #[cold]
        fn new_section() -> Box<[AtomicU64; WORDS_IN_SECTION]> {
            Box::new([const { AtomicU64::new(0) }; _])
        }
        let word = (element / 64) as usize;
        &self.0[word / WORDS_IN_SECTION].get_or_init(new_section)[word % WORDS_IN_SECTION]
    }

    /// Returns those of the bits that were set before.
    #[inline(always)]
    fn set(&self, element: u64, bits: u64) -> u64 {
        let update = |old: u64| (old & bits != bits).then_some(old | bits);
        self.word(element).fetch_update(SeqCst, SeqCst, update).unwrap_or_else(|old| old) & bits
    }

    #[inline(always)]
    fn get(&self, element: u64, bits: u64) -> u64 {
        self.word(element).load(SeqCst) & bits
    }
}

impl Reach {
    #[inline(always)]
    fn add(&mut self, once: u64, twice: u64) {
        self.twice |= twice | self.once & once;
        self.once |= once;
    }
}

impl Marking<'_> {
    #[inline(always)]
    fn add(&mut self, first: u64, once: u64, twice: u64) {
        let [mut once, mut twice] = [once, twice].map(|bits| u128::from(bits) << (first % 64));
        let mut first = first / 64 * 64;
        while once != 0 {
            if first != self.pending.first {
                self.flush();
                self.pending = Reach { first, ..Reach::default() };
            }
            self.pending.add(once as u64, twice as u64);
            (first, once, twice) = (first + 64, once >> 64, twice >> 64);
        }
    }

    #[inline(always)]
    fn flush(&mut self) {
        let (Reach { first, once, twice }, Uses { written, read, shared, is_read, .. }) = (self.pending, self.uses);
        if once == 0 {
            return;
        }
        if self.kind == Use::Read {
            let earlier = read.set(first, once);
            if earlier | twice != 0 {
                shared.set(first, earlier | twice);
            }
            self.conflicts |= written.get(first, once);
            self.fresh += (once & !earlier).count_ones();
        } else {
            self.conflicts |= twice | written.set(first, once);
            if is_read.load(SeqCst) {
                self.conflicts |= if self.kind == Use::Update { shared } else { read }.get(first, once);
            }
            self.fresh += if self.kind == Use::Write { once.count_ones() } else { 0 };
        }
    }
}
