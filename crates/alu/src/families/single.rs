//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#floating-point-instructions>, for `.f32`.

use warpcheck_numeric::single::{self, Unrounded};
use warpcheck_numeric::{Format, Number, Rounding, approximate};
use warpcheck_ptx::Type;

use super::Family;
use crate::compute::Body;
use crate::spelling::Spelling;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Single precision",
    forms: &[
        "{add,sub,mul}{,.rn,.rz,.rm,.rp}{,.ftz}{,.sat}.f32",
        "{fma,mad}.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32",
        "{div,rcp,sqrt}.{rn,rz,rm,rp,approx}{,.ftz}.f32",
        "div.full{,.ftz}.f32",
        "{abs,neg}{,.ftz}.f32",
        "{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f32",
        "copysign.f32",
        "{rsqrt,sin,cos,lg2,ex2}.approx{,.ftz}.f32",
        "tanh.approx.f32",
    ],
    decode,
};

/// What `.ftz` and `.sat` do to the sources and the result.
#[derive(Clone, Copy, PartialEq)]
pub struct Modes {
    pub flushes: bool,
    pub saturates: bool,
}

impl Modes {
    const PLAIN: Self = Self { flushes: false, saturates: false };

    #[inline(always)]
    pub fn source(self, value: f32) -> f32 {
        if self.flushes { single::flush(value) } else { value }
    }

    #[inline(always)]
    pub fn result(self, value: f32) -> f32 {
        let value = self.source(value);
        if self.saturates { single::saturate(value) } else { single::canonical(value) }
    }

    /// `scaled(1.0)`, for a product or a quotient. `.ftz` also flushes one that is normal only because it was rounded to
    /// the coarse steps of the subnormal numbers; twice the result shows that.
    #[inline(always)]
    fn near_underflow(self, scaled: impl Fn(f32) -> f32) -> f32 {
        let value = scaled(1.0);
        if self.flushes & (scaled(2.0).abs() < 2.0 * f32::MIN_POSITIVE) { 0.0f32.copysign(value) } else { value }
    }
}

/// The number of sources and the body of an operation under `$modes`.
macro_rules! with_modes {
    ($modes:ident, |$($argument:ident),*| $body:expr $(, $($first:tt)*)?) => {
        ([$(stringify!($argument)),*].len(), fast!(|$($argument: f32),*| {
            $($($first)*)?
            $(let $argument = $modes.source($argument);)*
            $modes.result($body)
        }))
    };
}

/// As `with_modes`, with a second, leaner loop for when there are none.
macro_rules! common {
    ($modes:ident, |$($argument:ident),*| $body:expr) => {{
        if $modes == Modes::PLAIN {
            with_modes!($modes, |$($argument),*| $body, let $modes = Modes::PLAIN;)
        } else {
            with_modes!($modes, |$($argument),*| $body)
        }
    }};
}

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let (name, ty) = (spelling.name, spelling.only_type().filter(|&ty| ty == Type::F32)?);
    if name == "copysign" {
        return Some(Semantics::uniform(ty, 2, Flow::Rearrange { data: 0b11 }, fast!(|a: f32, b: f32| b.copysign(a))));
    }
    let may_saturate = matches!(name, "add" | "sub" | "mul" | "fma" | "mad");
    let modes = Modes { flushes: spelling.take("ftz"), saturates: may_saturate && spelling.take("sat") };
    let (count, body) = match name {
        "abs" => common!(modes, |a| a.abs()),
        "neg" => common!(modes, |a| -a),
        "min" | "max" => match Extremum::take(spelling)? {
            Extremum::MIN => common!(modes, |a, b| Extremum::MIN.of(a, b)),
            Extremum::MAX => common!(modes, |a, b| Extremum::MAX.of(a, b)),
            extremum => with_modes!(modes, |a, b| extremum.of(a, b)),
        },
        _ if !may_saturate && spelling.take("approx") => approximation(name, modes)?,
        "div" if spelling.take("full") => nearest(name, modes)?,
        _ => match take_rounding(spelling)? {
            Rounding::NearestEven => nearest(name, modes)?,
            rounding => directed(name, modes, rounding)?,
        },
    };
    Some(Semantics::uniform(ty, count, Flow::Arithmetic, body))
}

/// The rounding modifier, which only the three simplest operations may omit.
pub fn take_rounding(spelling: &mut Spelling<'_>) -> Option<Rounding> {
    spelling.take_rounding().or(matches!(spelling.name, "add" | "sub" | "mul").then_some(Rounding::NearestEven))
}

fn nearest(name: &str, modes: Modes) -> Option<(usize, Body)> {
    let is_plain = modes == Modes::PLAIN;
    Some(match name {
        "add" if is_plain => (2, hasty!(|a: f32, b: f32| a + b, |sum| single::canonical(sum))),
        "sub" if is_plain => (2, hasty!(|a: f32, b: f32| a - b, |difference| single::canonical(difference))),
        "mul" if is_plain => (2, hasty!(|a: f32, b: f32| a * b, |product| single::canonical(product))),
        "fma" | "mad" if is_plain => {
            (3, hasty!(|a: f32, b: f32, c: f32| a.mul_add(b, c), |sum| single::canonical(sum)))
        }
        "add" => with_modes!(modes, |a, b| a + b),
        "sub" => with_modes!(modes, |a, b| a - b),
        "mul" => with_modes!(modes, |a, b| modes.near_underflow(|scale| scale * a * b)),
        "fma" | "mad" => with_modes!(modes, |a, b, c| modes.near_underflow(
            #[inline(always)]
            |scale| (scale * a).mul_add(b, scale * c)
        )),
        "div" => common!(modes, |a, b| modes.near_underflow(|scale| scale * a / b)),
        "rcp" => common!(modes, |a| 1.0 / a),
        // The optimiser takes a plain root's NaN to be as good as any other, and would drop the GPU's.
        "sqrt" => with_modes!(modes, |a| if a < 0.0 { single::NAN } else { a.abs().sqrt().copysign(a) }),
        _ => return None,
    })
}

/// Sums and products have vector loops because `expf`, `roundf` and others are built on them.
fn directed(name: &str, modes: Modes, rounding: Rounding) -> Option<(usize, Body)> {
    #[inline(always)]
    fn fused(a: f32, b: f32, c: f32, modes: Modes, rounding: Rounding) -> f32 {
        modes.near_underflow(
            #[inline(always)]
            |scale| {
                Unrounded::sum(f64::from(scale * a) * f64::from(b), (scale * c).into(), rounding).directed(rounding)
            },
        )
    }
    let sign = if name == "sub" { -1.0 } else { 1.0 };
    // Adding this leaves a zero of either sign as it is.
    let nothing = if rounding == Rounding::Down { 0.0 } else { -0.0 };
    Some(match name {
        "add" | "sub" => {
            with_modes!(modes, |a, b| Unrounded::sum(a.into(), (sign * b).into(), rounding).directed(rounding))
        }
        "mul" => with_modes!(modes, |a, b| fused(a, b, nothing, modes, rounding)),
        "fma" | "mad" => common!(modes, |a, b, c| fused(a, b, c, modes, rounding)),
        _ => {
            let (count, exact) = exact_operation(name)?;
            let read = move |bits| Format::F32.decode(modes.source(f32::from_bits(bits as u32)).to_bits().into());
            let body = rare!(|a, b, c| {
                let number = exact([a, b, c].map(read), rounding);
                let scaled = |scale| Format::F32.encode(number.times(Number::from_integer(scale as i128)), rounding);
                modes.result(modes.near_underflow(|scale| f32::from_bits(scaled(scale) as u32))).to_bits().into()
            });
            (count, body)
        }
    })
}

type ExactOperation = fn([Number; 3], Rounding) -> Number;

/// The number of sources of a correctly rounded operation, and its result before rounding.
pub fn exact_operation(name: &str) -> Option<(usize, ExactOperation)> {
    Some(match name {
        "add" => (2, |[a, b, _], rounding| a.plus(b, rounding)),
        "sub" => (2, |[a, b, _], rounding| a.plus(b.negated(), rounding)),
        "mul" => (2, |[a, b, _], _| a.times(b)),
        "fma" | "mad" => (3, |[a, b, c], rounding| a.times(b).plus(c, rounding)),
        "div" => (2, |[a, b, _], _| a.over(b)),
        "rcp" => (1, |[a, ..], _| Number::ONE.over(a)),
        "sqrt" => (1, |[a, ..], _| a.square_root()),
        _ => return None,
    })
}

fn approximation(name: &str, modes: Modes) -> Option<(usize, Body)> {
    Some(match name {
        "rcp" | "sqrt" => nearest(name, modes)?,
        // The GPU multiplies by a reciprocal, which it flushes, so a divisor above 2^126 gives zero.
        "div" => {
            with_modes!(modes, |a, b| if b.abs() > 1.0 / f32::MIN_POSITIVE { a * 0.0f32.copysign(b) } else { a / b })
        }
        "rsqrt" => with_modes!(modes, |a| 1.0 / a.sqrt()),
        "sin" => with_modes!(modes, |a| approximate::sin(a)),
        "cos" => with_modes!(modes, |a| approximate::cos(a)),
        "lg2" => with_modes!(modes, |a| approximate::log2(a)),
        "ex2" => with_modes!(modes, |a| approximate::exp2(a)),
        "tanh" if !modes.flushes => with_modes!(modes, |a| approximate::tanh(a)),
        _ => return None,
    })
}

/// `min` or `max` with its modifiers. A negative zero is less than a positive one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Extremum {
    is_max: bool,
    keeps_nan: bool,
    xors_signs: bool,
}

impl Extremum {
    const MIN: Self = Self { is_max: false, keeps_nan: false, xors_signs: false };
    const MAX: Self = Self { is_max: true, ..Self::MIN };

    pub fn take(spelling: &mut Spelling<'_>) -> Option<Self> {
        let (keeps_nan, xors_signs) = (spelling.take("NaN"), spelling.take("xorsign"));
        (xors_signs == spelling.take("abs")).then_some(Self { is_max: spelling.name == "max", keeps_nan, xors_signs })
    }

    #[inline(always)]
    pub fn of(self, a: f32, b: f32) -> f32 {
        let sign = if self.xors_signs { (a.to_bits() ^ b.to_bits()) & 1 << 31 } else { 0 };
        let (a, b) = if self.xors_signs { (a.abs(), b.abs()) } else { (a, b) };
        let (is_first, tie) =
            if self.is_max { (a > b, a.to_bits() & b.to_bits()) } else { (a < b, a.to_bits() | b.to_bits()) };
        let chosen = if is_first | b.is_nan() { a } else { b };
        let bits = if a == b { tie } else { chosen.to_bits() };
        if self.keeps_nan & (a.is_nan() | b.is_nan()) { single::NAN } else { f32::from_bits(bits | sign) }
    }
}
