//! Arithmetic that loses nothing which a later rounding could see.

use crate::Rounding;

/// A number before it is rounded to a format. Operands have at most 53 bits, or 106 for a sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Nan,
    Infinite {
        negative: bool,
    },
    /// `significand * 2^exponent`. An inexact result has over 60 bits, and the lowest is set to stand for the rest.
    Finite {
        negative: bool,
        significand: u128,
        exponent: i32,
    },
}

use Number::{Finite, Infinite, Nan};

impl Number {
    pub const ONE: Self = Finite { negative: false, significand: 1, exponent: 0 };

    pub fn from_integer(value: i128) -> Self {
        Finite { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }
    }

    /// Rounds to a whole number, and keeps the sign of a zero.
    pub fn whole(self, rounding: Rounding) -> Self {
        match self {
            Finite { negative, significand, exponent } if exponent < 0 => {
                let significand = rounding.shift_right(significand, exponent.unsigned_abs(), negative);
                Finite { negative, significand, exponent: 0 }
            }
            other => other,
        }
    }

    /// The rounded integer, or some integer beyond 64 bits if it is that large; `None` for a NaN.
    pub fn to_integer(self, rounding: Rounding) -> Option<i128> {
        let magnitude = match self.whole(rounding) {
            Nan => return None,
            Infinite { .. } => i128::MAX,
            Finite { significand, exponent, .. } => (significand << exponent.min(64)) as i128,
        };
        Some(if self.is_negative() { -magnitude } else { magnitude })
    }

    pub fn is_negative(self) -> bool {
        matches!(self, Infinite { negative: true } | Finite { negative: true, .. })
    }

    fn is_zero(self) -> bool {
        matches!(self, Finite { significand: 0, .. })
    }

    fn zero(negative: bool) -> Self {
        Finite { negative, significand: 0, exponent: 0 }
    }

    pub fn negated(self) -> Self {
        match self {
            Nan => Nan,
            Infinite { negative } => Infinite { negative: !negative },
            Finite { negative, significand, exponent } => Finite { negative: !negative, significand, exponent },
        }
    }

    /// The rounding mode only decides the sign of a sum that is exactly zero.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let is_opposed = self.is_negative() != other.is_negative();
        let cancelled = Self::zero(rounding == Rounding::Down);
        match (self, other) {
            (Nan, _) | (_, Nan) => Nan,
            (Infinite { .. }, Infinite { .. }) if is_opposed => Nan,
            (Infinite { .. }, _) => self,
            (_, Infinite { .. }) => other,
            _ if self.is_zero() && other.is_zero() && is_opposed => cancelled,
            _ if other.is_zero() => self,
            _ if self.is_zero() => other,
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => {
                let (a, b) = (widened(a, a_exponent, 126), widened(b, b_exponent, 126));
                let negative = if a > b { self.is_negative() } else { other.is_negative() };
                let ((exponent, large), (small_exponent, small)) = (a.max(b), a.min(b));
                let shift = exponent.abs_diff(small_exponent);
                let kept = small.unbounded_shr(shift);
                let aligned = kept | u128::from(kept.unbounded_shl(shift) != small);
                let significand = if is_opposed { large - aligned } else { large + aligned };
                if significand == 0 { cancelled } else { Finite { negative, significand, exponent } }
            }
        }
    }

    pub fn times(self, other: Self) -> Self {
        let negative = self.is_negative() != other.is_negative();
        match (self, other) {
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => Finite { negative, significand: a * b, exponent: a_exponent + b_exponent },
            (Nan, _) | (_, Nan) => Nan,
            _ if self.is_zero() || other.is_zero() => Nan,
            _ => Infinite { negative },
        }
    }

    pub fn over(self, divisor: Self) -> Self {
        let negative = self.is_negative() != divisor.is_negative();
        match (self, divisor) {
            (Nan, _) | (_, Nan) | (Infinite { .. }, Infinite { .. }) => Nan,
            (Finite { significand: 0, .. }, Finite { significand: 0, .. }) => Nan,
            (Infinite { .. }, _) | (_, Finite { significand: 0, .. }) => Infinite { negative },
            (_, Infinite { .. }) | (Finite { significand: 0, .. }, _) => Self::zero(negative),
            (
                Finite { significand: a, exponent: a_exponent, .. },
                Finite { significand: b, exponent: b_exponent, .. },
            ) => {
                let (a_exponent, a) = widened(a, a_exponent, 126);
                Finite { negative, significand: (a / b) | u128::from(a % b != 0), exponent: a_exponent - b_exponent }
            }
        }
    }

    pub fn square_root(self) -> Self {
        match self {
            _ if self.is_zero() => self,
            _ if self.is_negative() => Nan,
            Finite { significand, exponent, .. } => {
                let (exponent, square) = widened(significand, exponent, 126);
                let square = square << (exponent & 1);
                let root = square.isqrt();
                Finite {
                    negative: false,
                    significand: root | u128::from(root * root != square),
                    exponent: exponent >> 1,
                }
            }
            other => other,
        }
    }
}

/// The same number with a significand of exactly `bits` bits. The exponent comes first, so that pairs order by size.
fn widened(significand: u128, exponent: i32, bits: u32) -> (i32, u128) {
    let shift = significand.leading_zeros() - (128 - bits);
    (exponent - shift as i32, significand << shift)
}
