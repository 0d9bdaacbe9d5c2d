//! Binary floating-point formats, from 8 to 64 bits.

use crate::{Number, Rounding};

/// A value of a format lies in the low bits of a `u64`, and the other bits are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl Format {
    pub const F64: Self = Self { exponent_bits: 11, fraction_bits: 52 };
    pub const F32: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    /// The upper 19 bits of an `f32`.
    pub const TF32: Self = Self { exponent_bits: 8, fraction_bits: 10 };
    pub const BF16: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const F16: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const E5M2: Self = Self { exponent_bits: 5, fraction_bits: 2 };
    /// This one has no infinity, and its only NaNs have every bit but the sign set.
    pub const E4M3: Self = Self { exponent_bits: 4, fraction_bits: 3 };

    pub fn decode(self, bits: u64) -> Number {
        let (negative, magnitude) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        if self.is_nan(bits) {
            return Number::Nan;
        }
        if magnitude > self.largest() {
            return Number::Infinite { negative };
        }
        let binade = (magnitude >> self.fraction_bits).saturating_sub(1);
        let significand = (magnitude - (binade << self.fraction_bits)).into();
        Number::Finite { negative, significand, exponent: self.least_exponent() + binade as i32 }
    }

    /// Rounds once. Every NaN becomes [`Self::nan`].
    pub fn encode(self, number: Number, rounding: Rounding) -> u64 {
        let magnitude = match number {
            Number::Nan => return self.nan(),
            Number::Infinite { .. } => self.largest() + 1,
            Number::Finite { significand: 0, .. } => 0,
            Number::Finite { negative, significand, exponent } => {
                let last_place = exponent + significand.ilog2() as i32 - self.fraction_bits as i32;
                let last_place = last_place.max(self.least_exponent());
                let rounded = match u32::try_from(last_place - exponent) {
                    Ok(shift) => rounding.shift_right(significand, shift, negative),
                    Err(_) => significand << (exponent - last_place),
                };
                // The leading bit of the significand, and any carry out of it, add themselves to the exponent.
                let magnitude =
                    rounded + (u128::from(last_place.abs_diff(self.least_exponent())) << self.fraction_bits);
                let overflows =
                    matches!(rounding, Rounding::NearestEven | Rounding::NearestAway) || rounding.is_outward(negative);
                magnitude.min((self.largest() + u64::from(overflows)).into()) as u64
            }
        };
        magnitude | if number.is_negative() { self.sign() } else { 0 }
    }

    /// As [`Self::encode`], but what would be infinite becomes the largest finite number of its sign.
    pub fn encode_finite(self, number: Number, rounding: Rounding) -> u64 {
        let bits = self.encode(number, rounding);
        if number == Number::Nan { bits } else { bits & self.sign() | (bits & !self.sign()).min(self.largest()) }
    }

    pub const fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub const fn fraction_bits(self) -> u32 {
        self.fraction_bits
    }

    pub const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The NaN that a GPU makes in every format but `f64`.
    pub const fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    pub fn largest(self) -> u64 {
        self.nan() - if self == Self::E4M3 { 1 } else { 1 << self.fraction_bits }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & self.nan() > self.largest() + u64::from(self != Self::E4M3)
    }

    pub fn is_subnormal(self, bits: u64) -> bool {
        (1..1 << self.fraction_bits).contains(&(bits & self.nan()))
    }

    /// Replaces a subnormal number by the zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if self.is_subnormal(bits) { bits & self.sign() } else { bits }
    }

    /// Clamps to `0.0..=1.0`, where a NaN counts as zero.
    pub fn saturate(self, bits: u64) -> u64 {
        if self.is_nan(bits) || bits & self.sign() != 0 { 0 } else { bits.min(self.one()) }
    }

    /// The value as a double, which holds every format exactly.
    pub fn to_f64(self, bits: u64) -> f64 {
        f64::from_bits(Self::F64.encode(self.decode(bits), Rounding::NearestEven))
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exponent of the smallest subnormal number.
    const fn least_exponent(self) -> i32 {
        1 - self.bias() - self.fraction_bits as i32
    }
}
