//! Parts of a region whose bounds have been checked once for a whole access.
//!
//! An offset beyond the last stands for the last, so that moving a lane needs no branch and still cannot stray.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use warpcheck_alu::Lane;
use warpcheck_alu::simd::{Level, Supported};

use super::region::{copy, with_cell};
use super::{for_each_bit, prefetch};

/// Aligned values of type `E`.
pub(crate) struct Elements<'a, E> {
    start: *mut u8,
    last: u32,
    owner: PhantomData<&'a [E]>,
}

#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "one body serves every width")]
impl<E> Elements<'_, E> {
    /// # Safety
    /// `start` must be aligned, and in a region together with the element that is `highest` bytes above it.
    #[inline(always)]
    pub(super) unsafe fn new(start: *mut u8, highest: u32) -> Self {
        Self { start, last: highest / size_of::<E>() as u32, owner: PhantomData }
    }

    #[inline(always)]
    pub fn load(&self, offset: u32) -> u64 {
        with_cell!(size_of::<E>(), self.cell(self.index(offset)), |cell| cell.load(Relaxed).into())
    }

    #[inline(always)]
    pub fn store(&self, offset: u32, value: u64) {
        with_cell!(size_of::<E>(), self.cell(self.index(offset)), |cell| cell.store(value as _, Relaxed));
    }

    /// Loads at least the lanes that are in `word`.
    #[inline(always)]
    pub(super) fn load_each<L: Lane>(&self, offsets: &[u32; 32], word: u32, into: &mut [L; 32], level: Supported) {
        let indices = self.indices(offsets);
        for half in [0, 16] {
            if (word >> half) as u16 == 0 {
                continue;
            }
            let (indices, into) = (&indices[half..][..16], &mut into[half..][..16]);
            #[cfg(target_arch = "x86_64")]
            if level.has(Level::Avx512) && size_of::<E>() == 4 && size_of::<L>() == 4 && self.last <= i32::MAX as u32 {
                // SAFETY: the indices are in bounds, and `into` has 16 lanes of 4 bytes.
                unsafe {
                    std::arch::asm!(
                        "vmovups zmm14, [{indices}]", "kxnorw k1, k0, k0", "vpxor xmm15, xmm15, xmm15",
                        "vpgatherdd zmm15 {{k1}}, [{start} + 4 * zmm14]", "vmovups [{into}], zmm15",
                        indices = in(reg) indices.as_ptr(), start = in(reg) self.start, into = in(reg) into.as_mut_ptr(),
                        out("xmm14") _, out("xmm15") _, out("k1") _, options(nostack, preserves_flags),
                    );
                }
                continue;
            }
            // `black_box` keeps the indices in memory, where single ones are cheaper to get than from a vector.
            std::hint::black_box(indices.as_ptr());
            for (lane, &index) in into.iter_mut().zip(indices) {
                *lane = L::truncate(with_cell!(size_of::<E>(), self.cell(index), |cell| cell.load(Relaxed).into()));
            }
        }
    }

    /// Stores the lanes that are in `word`, lowest first.
    #[inline(always)]
    pub(super) fn store_each<L: Lane>(&self, offsets: &[u32; 32], from: &[L; 32], word: u32) {
        self.for_each_index(offsets, word, |lane, index| {
            let value: u64 = from[lane].into();
            with_cell!(size_of::<E>(), self.cell(index), |cell| cell.store(value as _, Relaxed));
        });
    }

    /// Replaces the elements of the lanes in `word` one after another, and not atomically.
    #[inline(always)]
    pub fn change_each(&self, offsets: &[u32; 32], word: u32, mut change: impl FnMut(usize, u64) -> u64) {
        self.for_each_index(offsets, word, |lane, index| {
            with_cell!(size_of::<E>(), self.cell(index), |cell| {
                cell.store(change(lane, cell.load(Relaxed).into()) as _, Relaxed)
            });
        });
    }

    #[inline(always)]
    fn for_each_index(&self, offsets: &[u32; 32], word: u32, mut visit: impl FnMut(usize, u32)) {
        let indices = self.indices(offsets);
        let indices = std::hint::black_box(&indices);
        for_each_bit(
            word,
            #[inline(always)]
            |lane| visit(lane, indices[lane]),
        );
    }

    #[inline(always)]
    fn indices(&self, offsets: &[u32; 32]) -> [u32; 32] {
        let mut indices = *offsets;
        indices.iter_mut().for_each(|offset| *offset = self.index(*offset));
        indices
    }

    #[inline(always)]
    fn index(&self, offset: u32) -> u32 {
        (offset / size_of::<E>() as u32).min(self.last)
    }

    /// `index` must come from [`Self::index`].
    #[inline(always)]
    fn cell(&self, index: u32) -> *mut u8 {
        self.start.cast::<E>().wrapping_add(index as usize).cast()
    }
}

/// Pieces of `len` bytes each.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    start: *mut u8,
    highest: u32,
    len: usize,
    owner: PhantomData<&'a [u8]>,
}

#[allow(clippy::useless_conversion, reason = "one body serves every width")]
impl Stretch<'_> {
    /// # Safety
    /// The bytes from `start` to `highest + len` above it must be in a region.
    #[inline(always)]
    pub(super) unsafe fn new(start: *mut u8, highest: u32, len: usize) -> Self {
        Self { start, highest, len, owner: PhantomData }
    }

    #[inline(always)]
    pub(super) fn load<E>(&self, offset: u32) -> u64 {
        assert!(size_of::<E>() <= self.len && self.start.cast::<E>().is_aligned());
        let cell = self.start.wrapping_add(offset.min(self.highest) as usize & !(size_of::<E>() - 1));
        with_cell!(size_of::<E>(), cell, |cell| cell.load(Relaxed).into())
    }

    #[inline(always)]
    pub(super) fn read(&self, offset: u32, into: &mut [u8], level: Supported) {
        assert!(into.len() <= self.len);
        // SAFETY: the piece holds that many bytes, and a reference never overlaps a region.
        unsafe { copy(self.piece(offset), into.as_mut_ptr(), into.len(), level) }
    }

    /// Writes `skip` bytes into a piece.
    #[inline(always)]
    pub(super) fn write(&self, offset: u32, skip: usize, from: &[u8], level: Supported) {
        assert!(skip <= self.len && from.len() <= self.len - skip);
        // SAFETY: as in `read`.
        unsafe { copy(from.as_ptr(), self.piece(offset).wrapping_add(skip), from.len(), level) }
    }

    /// Asks the processor to start fetching `len` bytes, which may lie anywhere.
    #[inline(always)]
    pub(super) fn prefetch(&self, offset: usize, len: usize) {
        let start = self.start.addr().wrapping_add(offset);
        (0..len.div_ceil(64)).for_each(|line| prefetch(start.wrapping_add(line * 64)));
        // Bytes that do not start a line reach into one more.
        if !start.is_multiple_of(64) {
            prefetch(start.wrapping_add(len - 1));
        }
    }

    #[inline(always)]
    fn piece(&self, offset: u32) -> *mut u8 {
        self.start.wrapping_add(offset.min(self.highest) as usize)
    }
}
