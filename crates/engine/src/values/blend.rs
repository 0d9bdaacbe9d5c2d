//! Writes some lanes of a row and keeps the rest.
//!
//! A compiler makes that a masked store, which the next load must wait for, and which is slow in itself on AMD's
//! processors. A volatile store of the whole vector stays what it is.

use warpcheck_alu::Lane;
use warpcheck_alu::simd::{Level, Supported};

/// Copies the lanes that are in `word`. There are 16 or 32, and `into` is aligned as a row is.
#[inline(always)]
pub(crate) fn blend_lanes<L: Lane, const N: usize>(into: &mut [L; N], from: &[L; N], word: u32, level: Supported) {
    #[cfg(target_arch = "x86_64")]
    if level.has(Level::Avx2) {
        use std::arch::x86_64::*;
        assert!(matches!(N, 16 | 32) && into.as_ptr().cast::<__m512i>().is_aligned(), "lanes lie in rows");
        let width = if level.has(Level::Avx512) { 64 } else { 32 } / size_of::<L>();
        for first in (0..N).step_by(width) {
            let (into, from, word) = (into[first..].as_mut_ptr(), from[first..].as_ptr(), word >> first);
            // SAFETY: `level` proves that the processor has each instruction, and both arrays have `width` lanes from
            // `first` on.
            unsafe {
                if level.has(Level::Avx512) {
                    let (old, new) = (_mm512_loadu_si512(into.cast()), _mm512_loadu_si512(from.cast()));
                    into.cast::<__m512i>().write_volatile(match size_of::<L>() {
                        4 => _mm512_mask_blend_epi32(word as u16, old, new),
                        _ => _mm512_mask_blend_epi64(word as u8, old, new),
                    });
                } else {
                    let (old, new) = (_mm256_loadu_ps(into.cast()), _mm256_loadu_ps(from.cast()));
                    let shifts = match size_of::<L>() {
                        4 => _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24),
                        _ => _mm256_setr_epi32(31, 31, 30, 30, 29, 29, 28, 28),
                    };
                    let chosen = _mm256_castsi256_ps(_mm256_sllv_epi32(_mm256_set1_epi32(word as i32), shifts));
                    into.cast::<__m256>().write_volatile(_mm256_blendv_ps(old, new, chosen));
                }
            }
        }
        return;
    }
    for lane in 0..N {
        into[lane] = std::hint::select_unpredictable(word & 1 << lane != 0, from[lane], into[lane]);
    }
}
