//! Bytes that guest threads may race on.
//!
//! A guest's race must not be undefined behaviour here, so no Rust reference to these bytes is ever made. Single
//! values move as atomics, and runs through inline assembly, which counts as moving each byte atomically.
//! Relaxed order is enough: in a kernel with fences, each strong access holds its buffer's lock.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use warpcheck_alu::simd::{Level, Supported};

use super::elements::{Elements, Stretch};
use super::storage::prefetch;

/// A view of guest memory, whose every access is checked against its bounds.
#[derive(Clone, Copy)]
pub(crate) struct Region<'a> {
    start: *mut u8,
    len: usize,
    owner: PhantomData<&'a [AtomicU8]>,
}

/// Evaluates `$body` with `$cell` bound to the atomic of `$size` bytes at `$pointer`.
macro_rules! with_cell {
    ($size:expr, $pointer:expr, |$cell:ident| $body:expr) => {
        match $size {
            1 => with_cell!(@ AtomicU8, $pointer, $cell, $body),
            2 => with_cell!(@ AtomicU16, $pointer, $cell, $body),
            4 => with_cell!(@ AtomicU32, $pointer, $cell, $body),
            _ => with_cell!(@ AtomicU64, $pointer, $cell, $body),
        }
    };
    (@ $atomic:ident, $pointer:expr, $cell:ident, $body:expr) => {{
        // SAFETY: the pointer came from a `cell` method, which keeps it in bounds and aligned.
        let $cell = unsafe { std::sync::atomic::$atomic::from_ptr($pointer.cast()) };
        $body
    }};
}
pub(super) use with_cell;

#[allow(clippy::useless_conversion, clippy::unnecessary_cast, reason = "one body serves every width")]
impl<'a> Region<'a> {
    /// # Safety
    /// The bytes must stay valid, with no Rust reference to them, for as long as the region is used.
    #[inline(always)]
    pub unsafe fn new(start: *mut u8, len: usize) -> Self {
        Self { start, len, owner: PhantomData }
    }

    /// The aligned value of 1, 2, 4 or 8 bytes at `offset`.
    #[inline(always)]
    pub fn load(&self, offset: usize, size: usize) -> u64 {
        let pointer = self.cell(offset, size);
        with_cell!(size, pointer, |cell| cell.load(Relaxed).into())
    }

    #[inline(always)]
    pub fn store(&self, offset: usize, size: usize, value: u64) {
        let pointer = self.cell(offset, size);
        with_cell!(size, pointer, |cell| cell.store(value as _, Relaxed));
    }

    /// Replaces a value, atomically unless the region `is_private` to one worker. Returns the old value and the new.
    #[inline(always)]
    pub fn update(&self, offset: usize, size: usize, is_private: bool, change: impl Fn(u64) -> u64) -> (u64, u64) {
        let pointer = self.cell(offset, size);
        let mut old = with_cell!(size, pointer, |cell| cell.load(Acquire).into());
        loop {
            let new = change(old);
            let seen = with_cell!(size, pointer, |cell| match (new == old, is_private) {
                (true, _) => old,
                (false, true) => {
                    cell.store(new as _, Relaxed);
                    old
                }
                (false, false) =>
                    cell.compare_exchange(old as _, new as _, AcqRel, Acquire).unwrap_or_else(|it| it).into(),
            });
            if std::mem::replace(&mut old, seen) == seen {
                return (old, new);
            }
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, offset: usize) {
        prefetch(self.start.addr() + offset);
    }

    #[inline(always)]
    pub fn read(&self, offset: usize, into: &mut [u8]) {
        let from = self.span(offset, into.len());
        // SAFETY: both sides hold `into.len()` bytes, and a reference never overlaps a region.
        unsafe { copy(from, into.as_mut_ptr(), into.len(), Supported::PORTABLE) }
    }

    #[inline(always)]
    pub fn write(&self, offset: usize, from: &[u8]) {
        let into = self.span(offset, from.len());
        // SAFETY: as in `read`.
        unsafe { copy(from.as_ptr(), into, from.len(), Supported::PORTABLE) }
    }

    /// The elements from `start` to `highest` bytes above it, checked once for any number of accesses.
    #[inline(always)]
    pub fn elements<E>(&self, start: usize, highest: u32) -> Elements<'a, E> {
        self.span(start, highest as usize + size_of::<E>());
        // SAFETY: `span` and `cell` have checked the bounds and the alignment.
        unsafe { Elements::new(self.cell(start, size_of::<E>()), highest) }
    }

    /// The pieces of `len` bytes that begin from `start` to `highest` bytes above it, if they all lie in the region.
    #[inline(always)]
    pub fn stretch(&self, start: usize, highest: u32, len: usize) -> Option<Stretch<'a>> {
        // SAFETY: the condition keeps the last piece inside.
        (start.saturating_add(highest as usize + len) <= self.len)
            .then(|| unsafe { Stretch::new(self.start.wrapping_add(start), highest, len) })
    }

    #[inline(always)]
    fn span(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(size <= self.len && offset <= self.len - size, "an unchecked access left its region");
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    fn cell(&self, offset: usize, size: usize) -> *mut u8 {
        let pointer = self.span(offset, size);
        assert!(matches!(size, 1 | 2 | 4 | 8) && pointer.addr() & (size - 1) == 0, "an unchecked access is misaligned");
        pointer
    }
}

/// # Safety
/// `from` and `into` must be valid for `len` bytes and not overlap.
#[inline(always)]
pub(super) unsafe fn copy(from: *const u8, into: *mut u8, len: usize, level: Supported) {
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if len >= 32 {
        use std::arch::asm;
        while level.has(Level::Avx512) && done + 64 <= len {
            // SAFETY: `done + 64 <= len`.
            unsafe {
                asm!(
                    "vmovups zmm15, [{from} + {at}]", "vmovups [{into} + {at}], zmm15",
                    from = in(reg) from, into = in(reg) into, at = in(reg) done,
                    out("xmm15") _, options(nostack, preserves_flags),
                );
            }
            done += 64;
        }
        // One wide store, since a wide load of two narrow ones stalls.
        let move_32_bytes = |at: usize| {
            // SAFETY: each call below has `at + 32 <= len`, and the first form runs only where it exists.
            unsafe {
                if level.has(Level::Avx2) {
                    asm!(
                        "vmovups ymm15, [{from} + {at}]", "vmovups [{into} + {at}], ymm15",
                        from = in(reg) from, into = in(reg) into, at = in(reg) at,
                        out("xmm15") _, options(nostack, preserves_flags),
                    );
                } else {
                    asm!(
                        "movups {low}, [{from} + {at}]", "movups {high}, [{from} + {at} + 16]",
                        "movups [{into} + {at}], {low}", "movups [{into} + {at} + 16], {high}",
                        from = in(reg) from, into = in(reg) into, at = in(reg) at,
                        low = out(xmm_reg) _, high = out(xmm_reg) _, options(nostack, preserves_flags),
                    );
                }
            }
        };
        while done + 32 < len {
            move_32_bytes(done);
            done += 32;
        }
        if done < len {
            move_32_bytes(len - 32);
        }
        return;
    }
    #[cfg(target_arch = "x86_64")]
    while done + 4 <= len {
        // SAFETY: `done + 4 <= len`.
        unsafe {
            std::arch::asm!(
                "mov {word:e}, [{from} + {at}]", "mov [{into} + {at}], {word:e}",
                from = in(reg) from, into = in(reg) into, at = in(reg) done,
                word = out(reg) _, options(nostack, preserves_flags),
            );
        }
        done += 4;
    }
    while done < len {
        // SAFETY: `done < len`.
        unsafe {
            AtomicU8::from_ptr(into.add(done)).store((*from.add(done).cast::<AtomicU8>()).load(Relaxed), Relaxed)
        };
        done += 1;
    }
}
