//! Double precision in the directed modes, from the nearest result and the sign of its error.
//!
//! The error of a sum, a product or a quotient can be computed exactly while nothing is near the ends of the range.
//! Elsewhere, and for a result of zero, whose sign depends on the mode, these functions give nothing.

use crate::Rounding;

#[inline(always)]
pub fn sum(a: f64, b: f64, rounding: Rounding) -> Option<f64> {
    let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
    let near = large + small;
    // Numbers that cancel give a negative zero when rounding down.
    let zero = if rounding == Rounding::Down { -(-a - b) } else { near };
    let result = if near == 0.0 { zero } else { directed(near, small - (near - large), rounding) };
    (is_moderate(near) | (near == 0.0)).then_some(result)
}

#[inline(always)]
pub fn product(a: f64, b: f64, rounding: Rounding) -> Option<f64> {
    let near = a * b;
    let is_zero = (near == 0.0) & ((a == 0.0) | (b == 0.0));
    (is_moderate(near) | is_zero).then_some(directed(near, a.mul_add(b, -near), rounding))
}

#[inline(always)]
pub fn quotient(a: f64, b: f64, rounding: Rounding) -> Option<f64> {
    let near = a / b;
    let error = (-near).mul_add(b, a) * 1f64.copysign(b);
    (is_moderate(a) & is_moderate(near)).then_some(directed(near, error, rounding))
}

#[inline(always)]
fn is_moderate(value: f64) -> bool {
    (1e-250 <= value.abs()) & (value.abs() < 1e250)
}

#[inline(always)]
fn directed(near: f64, error: f64, rounding: Rounding) -> f64 {
    let outward_error = error * 1f64.copysign(near);
    let truncated = near.to_bits().wrapping_sub(u64::from(outward_error < 0.0));
    f64::from_bits(truncated.wrapping_add(u64::from((error != 0.0) & rounding.is_outward(near < 0.0))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Format;

    #[test]
    fn the_short_cuts_agree_with_exact_arithmetic() {
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            // Half have exponents near 0 and short significands, so that sums cancel and results are exact.
            let is_tame = state >> 40 & 1 == 0;
            if is_tame { state & 0x803f_f000_0000_0001 | 0x3fc0 << 48 } else { state }
        };
        let mut answered = 0;
        for round in 0..20_000 {
            let [a, b] = [random(), random()];
            // Some cancel, and some have a zero.
            let bits =
                [[a, b], [a, b], [a, b], [a, a ^ 1 << 63], [a & 1 << 63, b], [a & 1 << 63, b & 1 << 63]][round % 6];
            let ([a, b], [x, y]) = (bits.map(f64::from_bits), bits.map(|bits| Format::F64.decode(bits)));
            for mode in [Rounding::Zero, Rounding::Down, Rounding::Up] {
                let pairs = [
                    (sum(a, b, mode), x.plus(y, mode)),
                    (product(a, b, mode), x.times(y)),
                    (quotient(a, b, mode), x.over(y)),
                ];
                for (quick, exact) in pairs.into_iter().filter_map(|(quick, exact)| Some((quick?, exact))) {
                    assert_eq!(quick.to_bits(), Format::F64.encode(exact, mode), "{a:e} {b:e} {mode:?}");
                    answered += 1;
                }
            }
        }
        assert!(answered > 100_000);
    }
}
