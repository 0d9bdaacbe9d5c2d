//! Single precision without branches.

use crate::Rounding;

const SIGN: u32 = 1 << 31;

/// The one NaN that a GPU's single-precision arithmetic gives.
pub const NAN: f32 = f32::from_bits(!SIGN);

#[inline(always)]
pub fn canonical(value: f32) -> f32 {
    if value.is_nan() { NAN } else { value }
}

/// Replaces a subnormal number by the zero of its sign.
#[inline(always)]
pub fn flush(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(if bits & f32::INFINITY.to_bits() == 0 { bits & SIGN } else { bits })
}

/// Clamps to `0.0..=1.0`, where a NaN counts as zero.
#[inline(always)]
pub fn saturate(value: f32) -> f32 {
    let positive = if value > 0.0 { value } else { 0.0 };
    if positive < 1.0 { positive } else { 1.0 }
}

/// A number as the nearest double and what that leaves over, which is enough to round it to an `f32` in any mode.
#[derive(Clone, Copy, Debug)]
pub struct Unrounded {
    head: f64,
    tail: f64,
}

impl Unrounded {
    #[inline(always)]
    pub fn exactly(value: f64) -> Self {
        Self { head: value, tail: 0.0 }
    }

    /// Knuth's two-sum. The rounding mode only decides the sign of a sum that is exactly zero.
    #[inline(always)]
    pub fn sum(a: f64, b: f64, rounding: Rounding) -> Self {
        let head = if rounding == Rounding::Down { negate(negate(a) + negate(b)) } else { a + b };
        let b_part = head - a;
        Self { head, tail: (a - (head - b_part)) + (b - b_part) }
    }

    /// Rounds towards zero, down or up.
    #[inline(always)]
    pub fn directed(self, rounding: Rounding) -> f32 {
        let (truncated, is_inexact) = self.truncated();
        f32::from_bits(truncated.wrapping_add((is_inexact & rounding.is_outward(truncated & SIGN != 0)).into()))
    }

    /// Rounds to the odd neighbour, after which rounding to a narrower format is as good as rounding once.
    #[inline(always)]
    pub fn odd(self) -> f32 {
        let (truncated, is_inexact) = self.truncated();
        f32::from_bits(truncated | u32::from(is_inexact))
    }

    #[inline(always)]
    fn truncated(self) -> (u32, bool) {
        let near = self.head as f32;
        // This is a NaN, and so neither above nor below zero, when the head is not finite.
        let rest = (self.head - f64::from(near)) + self.tail;
        let outward_rest = f64::from_bits(rest.to_bits() ^ (self.head.to_bits() & 1 << 63));
        (near.to_bits().wrapping_sub((outward_rest < 0.0).into()), rest.abs() > 0.0)
    }
}

#[inline(always)]
fn negate(value: f64) -> f64 {
    f64::from_bits(value.to_bits() ^ 1 << 63)
}
