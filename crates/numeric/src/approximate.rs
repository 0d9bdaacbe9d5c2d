//! Elementary functions for the `.approx` instructions, as polynomials without branches.
//!
//! They stay well inside the PTX manual's bounds. None uses a fused multiply-add or the host's maths library, so every
//! processor gives the same bits.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, TAU};

/// Adding this rounds to a whole number, which then stands in the low bits.
const ROUNDER: f32 = 12_582_912.0;
const DOUBLE_ROUNDER: f64 = 6_755_399_441_055_744.0;

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let x = x.clamp(-160.0, 160.0);
    let shifted = x + ROUNDER;
    let whole = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let near_one = 1.0 + exp_minus_one((x - (shifted - ROUNDER)) * LN_2);
    // Two factors reach the subnormal numbers and infinity, which one could not.
    near_one * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1))
}

#[inline(always)]
pub fn log2(x: f32) -> f32 {
    let (scaled, scale) = if x < f32::MIN_POSITIVE { (x * power_of_two(24), 24.0) } else { (x, 0.0) };
    let exponent = scaled.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let near_one = f32::from_bits(scaled.to_bits().wrapping_sub((exponent << 23) as u32));
    // ln m = 2 atanh((m - 1) / (m + 1)).
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let series = polynomial(ratio * ratio, [1.0 / 9.0, 1.0 / 7.0, 1.0 / 5.0, 1.0 / 3.0, 1.0]);
    let finite = (exponent as f32 - scale) + ratio * series * (2.0 * LOG2_E);
    let positive = if x == f32::INFINITY { x } else { finite };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { other }
}

#[inline(always)]
pub fn sin(x: f32) -> f32 {
    let turns = part_of_turn(x.abs());
    let folded = if turns.abs() > 0.25 { 0.5f64.copysign(turns) - turns } else { turns };
    sin_of_quarter_turn(folded as f32) * 1.0f32.copysign(x)
}

#[inline(always)]
pub fn cos(x: f32) -> f32 {
    sin_of_quarter_turn((0.25 - part_of_turn(x).abs()) as f32)
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let twice = 2.0 * x.abs().clamp(0.0, 10.0);
    let grown = if twice < 0.5 * LN_2 { exp_minus_one(twice) } else { exp2(twice * LOG2_E) - 1.0 };
    (grown / (grown + 2.0)).copysign(x)
}

/// The angle in turns, from -0.5 to 0.5.
#[inline(always)]
fn part_of_turn(radians: f32) -> f64 {
    let turns = f64::from(radians) * (1.0 / std::f64::consts::TAU);
    let part = turns - ((turns + DOUBLE_ROUNDER) - DOUBLE_ROUNDER);
    if part.abs() > 0.5 { 0.0 } else { part }
}

#[inline(always)]
fn sin_of_quarter_turn(turns: f32) -> f32 {
    let x = turns * TAU;
    let terms = [1.0 / 6_227_020_800.0, -1.0 / 39_916_800.0, 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0];
    let sine = (x + x * (x * x) * polynomial(x * x, terms)).clamp(-1.0, 1.0);
    if turns.abs() == 0.25 { turns * 4.0 } else { sine }
}

/// For `|x| <= ln(2) / 2`.
#[inline(always)]
fn exp_minus_one(x: f32) -> f32 {
    x + x * x * polynomial(x, [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5])
}

/// The coefficient of the highest power comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for coefficient in &coefficients[1..] {
        sum = sum * x + coefficient;
    }
    sum
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) << 23) as u32)
}
