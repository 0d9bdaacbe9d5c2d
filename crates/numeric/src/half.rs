//! The two 16-bit formats, to and from `f32`, without branches.
//!
//! The bits travel in a `u32`, as vector code is quickest when every lane has one width. An upper half is ignored.

const NAN: u32 = 0x7fff;
/// The difference between the exponent biases of `f32` and `f16`, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
const SMALLEST_NORMAL_F16: f32 = 1.0 / 16384.0;

#[inline(always)]
pub fn f16_to_f32(bits: u32) -> f32 {
    let shifted = (bits & 0x7fff) << 13;
    let normal = shifted + if shifted >= 0x7c00 << 13 { 2 * REBIAS } else { REBIAS };
    let subnormal = f32::from_bits(shifted + SMALLEST_NORMAL_F16.to_bits()) - SMALLEST_NORMAL_F16;
    let magnitude = if shifted < 1 << 23 { subnormal.to_bits() } else { normal };
    f32::from_bits(magnitude | (bits & 0x8000) << 16)
}

/// Rounds to nearest even. Every NaN becomes `0x7fff`.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let magnitude = value.abs();
    let normal = shift_to_even(magnitude.to_bits().wrapping_sub(REBIAS), 13).min(0x7c00);
    // The last place of 0.5 is the smallest subnormal `f16`, so the addition does the rounding.
    let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let rounded = if magnitude < SMALLEST_NORMAL_F16 { subnormal } else { normal };
    if value.is_nan() { NAN } else { rounded | (value.to_bits() >> 16 & 0x8000) }
}

#[inline(always)]
pub fn bf16_to_f32(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// Rounds to nearest even. Every NaN becomes `0x7fff`.
#[inline(always)]
pub fn f32_to_bf16(value: f32) -> u32 {
    if value.is_nan() { NAN } else { shift_to_even(value.to_bits(), 16) }
}

#[inline(always)]
fn shift_to_even(bits: u32, shift: u32) -> u32 {
    bits.wrapping_add((1 << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift
}
