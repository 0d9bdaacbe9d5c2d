//! The integer arithmetic against the host's, and the branch-free functions against the integer arithmetic.

use warpcheck_numeric::single::Unrounded;
use warpcheck_numeric::{Format, Rounding, approximate, half};

/// Seeded bit patterns, from a xorshift generator.
fn patterns(mut state: u64) -> impl Iterator<Item = u64> {
    let next = move || {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        state
    };
    std::iter::repeat_with(next).take(100_000)
}

#[test]
fn doubles_round_as_the_host_rounds_them() {
    let nearest = Rounding::NearestEven;
    for (a, b) in patterns(1).zip(patterns(2)) {
        // Sharing the leading bits brings the exponents close, as a sum needs.
        let b = a ^ b >> (b % 16);
        let ([x, y], [p, q]) = ([a, b].map(f64::from_bits), [a, b].map(|bits| Format::F64.decode(bits)));
        let fused = p.times(q).plus(p.negated(), nearest);
        let pairs =
            [(p.plus(q, nearest), x + y), (p.over(q), x / y), (p.square_root(), x.sqrt()), (fused, x.mul_add(y, -x))];
        for (number, host) in pairs {
            let expected = if host.is_nan() { Format::F64.nan() } else { host.to_bits() };
            assert_eq!(Format::F64.encode(number, nearest), expected, "{x:e} {y:e}");
        }
    }
}

#[test]
fn directed_sums_of_products_are_exact() {
    for (first, second) in patterns(3).zip(patterns(4)) {
        let bits = [first as u32, (first >> 32) as u32, second as u32];
        let ([a, b, c], [p, q, r]) =
            (bits.map(f32::from_bits).map(f64::from), bits.map(|bits| Format::F32.decode(bits.into())));
        for rounding in [Rounding::Zero, Rounding::Down, Rounding::Up] {
            let quick = warpcheck_numeric::single::canonical(Unrounded::sum(a * b, c, rounding).directed(rounding));
            assert_eq!(
                u64::from(quick.to_bits()),
                Format::F32.encode(p.times(q).plus(r, rounding), rounding),
                "{bits:x?}"
            );
        }
    }
}

#[test]
fn every_half_widens_exactly_and_its_ties_go_to_even() {
    let formats = [
        (Format::F16, half::f16_to_f32 as fn(u32) -> f32, half::f32_to_f16 as fn(f32) -> u32),
        (Format::BF16, half::bf16_to_f32, half::f32_to_bf16),
    ];
    for (format, widen, narrow) in formats {
        for bits in (0..=0xffff).filter(|&bits: &u32| !format.is_nan(bits.into())) {
            assert_eq!(f64::from(widen(bits)), format.to_f64(bits.into()));
            let tie = widen(bits).midpoint(widen(bits + 1)).to_bits();
            for near in [tie.wrapping_sub(1), tie, tie.wrapping_add(1)] {
                let exact = format.encode(Format::F32.decode(near.into()), Rounding::NearestEven);
                assert_eq!(u64::from(narrow(f32::from_bits(near))), exact, "{near:x}");
            }
        }
    }
}

#[test]
fn approximations_keep_within_the_manuals_bounds() {
    for bits in patterns(5) {
        let x = bits as i32 as f32 / 2f32.powi(24 + (bits >> 60) as i32);
        let (wide, size) = (f64::from(x), x.abs().max(f32::MIN_POSITIVE));
        let error = |ours: f32, exact: f64| (f64::from(ours) - exact).abs();
        let logarithm = f64::from(size).log2();
        assert!(x < -126.0 || error(approximate::exp2(x), wide.exp2()) <= wide.exp2() / 2f64.powi(22), "{x}");
        assert!(error(approximate::log2(size), logarithm) <= logarithm.abs().max(1.0) / 2f64.powi(22), "{x}");
        assert!(error(approximate::sin(x), wide.sin()) <= 2f64.powi(-21), "{x}");
        assert!(error(approximate::cos(x), wide.cos()) <= 2f64.powi(-21), "{x}");
        assert!(error(approximate::tanh(x), wide.tanh()) <= wide.tanh().abs() / 2f64.powi(11), "{x}");
    }
}
