//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#floating-point-instructions>, for `.f64`.
//!
//! Unlike the narrower formats, these hand on the payload of a NaN.

use warpcheck_numeric::{Format, Rounding, double};
use warpcheck_ptx::Type;

use super::Family;
use super::single::{exact_operation, take_rounding};
use crate::compute::Body;
use crate::spelling::Spelling;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Double precision",
    forms: &[
        "{add,sub,mul}{,.rn,.rz,.rm,.rp}.f64",
        "{fma,mad,div,rcp,sqrt}.{rn,rz,rm,rp}.f64",
        "{abs,neg,min,max,copysign}.f64",
        "{rcp.approx.ftz,rsqrt.approx,rsqrt.approx.ftz}.f64",
    ],
    decode,
};

/// What an invalid operation gives.
const DEFAULT_NAN: f64 = f64::from_bits(0xfff8 << 48);
const QUIET: u64 = 1 << 51;

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let (name, ty) = (spelling.name, spelling.only_type().filter(|&ty| ty == Type::F64)?);
    let (count, body) = match name {
        "copysign" => {
            let body = fast!(|a: f64, b: f64| b.copysign(a));
            return Some(Semantics::uniform(ty, 2, Flow::Rearrange { data: 0b11 }, body));
        }
        "abs" => (1, fast!(|a: f64| with_nan(a.abs(), [a]))),
        "neg" => (1, fast!(|a: f64| with_nan(-a, [a]))),
        "min" => (2, fast!(|a: f64, b: f64| extremum(a, b, a < b, a.to_bits() | b.to_bits()))),
        "max" => (2, fast!(|a: f64, b: f64| extremum(a, b, a > b, a.to_bits() & b.to_bits()))),
        "rcp" | "rsqrt" if spelling.take("approx") => match (name, spelling.take("ftz")) {
            ("rcp", true) => (1, fast!(|a: f64| rough(1.0 / upper_word(a)))),
            ("rsqrt", true) => (1, fast!(|a: f64| rough(1.0 / upper_word(a).sqrt()))),
            ("rsqrt", false) => (1, fast!(|a: f64| with_nan(1.0 / a.sqrt(), [a]))),
            _ => return None,
        },
        _ => match take_rounding(spelling)? {
            Rounding::NearestEven => nearest(name)?,
            rounding => directed(name, rounding)?,
        },
    };
    Some(Semantics::uniform(ty, count, Flow::Arithmetic, body))
}

fn nearest(name: &str) -> Option<(usize, Body)> {
    Some(match name {
        "add" => (2, hasty!(|a: f64, b: f64| a + b, |result| with_nan(result, [a, b]))),
        "sub" => (2, hasty!(|a: f64, b: f64| a - b, |result| with_nan(result, [a, b]))),
        "mul" => (2, hasty!(|a: f64, b: f64| a * b, |result| with_nan(result, [a, b]))),
        "fma" | "mad" => (3, hasty!(|a: f64, b: f64, c: f64| a.mul_add(b, c), |result| with_nan(result, [a, c, b]))),
        "div" => (2, hasty!(|a: f64, b: f64| a / b, |result| with_nan(result, [b, a]))),
        "rcp" => (1, fast!(|a: f64| with_nan(1.0 / a, [a]))),
        "sqrt" => (1, fast!(|a: f64| with_nan(a.sqrt(), [a]))),
        _ => return None,
    })
}

fn directed(name: &str, rounding: Rounding) -> Option<(usize, Body)> {
    let (count, exact) = exact_operation(name)?;
    // The mode makes no difference to a NaN.
    let nearest = nearest(name)?.1.finish(Type::F64, &[]);
    let short_cut: fn(f64, f64, Rounding) -> Option<f64> = match name {
        "add" => double::sum,
        "sub" => |a, b, rounding| double::sum(a, -b, rounding),
        "mul" => double::product,
        "div" => double::quotient,
        _ => |_, _, _| None,
    };
    let body = rare!(|a, b, c| {
        if let Some(result) = short_cut(f64::from_bits(a as u64), f64::from_bits(b as u64), rounding) {
            return result.to_bits().into();
        }
        let bits = Format::F64.encode(exact([a, b, c].map(|bits| Format::F64.decode(bits as u64)), rounding), rounding);
        if Format::F64.is_nan(bits) { nearest.scalar([a, b, c, 0].map(|bits| bits as u64)) } else { bits }.into()
    });
    let sign = if name == "sub" { -1.0 } else { 1.0 };
    let body = match name {
        "add" | "sub" => body.after(fast!(|a: f64, b: f64| double::sum(a, sign * b, rounding).unwrap_or(f64::NAN))),
        "mul" => body.after(fast!(|a: f64, b: f64| double::product(a, b, rounding).unwrap_or(f64::NAN))),
        "div" => body.after(fast!(|a: f64, b: f64| double::quotient(a, b, rounding).unwrap_or(f64::NAN))),
        _ => body,
    };
    Some((count, body))
}

/// The result, or if that is a NaN, the last NaN among the sources.
#[inline(always)]
pub fn with_nan<const N: usize>(result: f64, sources: [f64; N]) -> f64 {
    let mut nan = DEFAULT_NAN;
    for source in sources {
        nan = if source.is_nan() { source } else { nan };
    }
    if result.is_nan() { f64::from_bits(nan.to_bits() | QUIET) } else { result }
}

#[inline(always)]
fn extremum(a: f64, b: f64, is_first: bool, tie: u64) -> f64 {
    let chosen = if is_first | b.is_nan() { a } else { b };
    with_nan(if a == b { f64::from_bits(tie) } else { chosen }, [b])
}

/// The `.approx.ftz` forms read and write only the upper 32 bits, and flush both.
#[inline(always)]
fn upper_word(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & if value.abs() < f64::MIN_POSITIVE { 1 << 63 } else { !0 << 32 })
}

#[inline(always)]
fn rough(result: f64) -> f64 {
    upper_word(if result.is_nan() { f64::from_bits(Format::F64.nan()) } else { result })
}
