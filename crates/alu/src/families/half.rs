//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#half-precision-floating-point-instructions>
//!
//! These compute in `f32`, which has so many more bits that rounding a sum or a product twice does no harm.

use warpcheck_numeric::single::{self, Unrounded};
use warpcheck_numeric::{Rounding, approximate, half};
use warpcheck_ptx::Type;

use super::Family;
use super::single::{Extremum, take_rounding};
use crate::spelling::Spelling;
use crate::value::Halves;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Half precision",
    forms: &[
        "{add,sub,mul}{,.rn}{,.ftz}{,.sat}.{f16,f16x2}",
        "{add,sub,mul}{,.rn}.{bf16,bf16x2}",
        "fma.rn{,.ftz}{,.sat,.relu}.{f16,f16x2}",
        "fma.rn{,.relu}.{bf16,bf16x2}",
        "fma.rn.oob{,.relu}.{f16,f16x2,bf16,bf16x2}",
        "{abs,neg}.{f16,f16x2,ftz.f16,ftz.f16x2,bf16,bf16x2}",
        "{min,max}{,.NaN}{,.xorsign.abs}.{f16,f16x2,ftz.f16,ftz.f16x2,bf16,bf16x2}",
        "tanh.approx.{f16,f16x2,bf16,bf16x2}",
        "ex2.approx.{f16,f16x2,ftz.bf16,ftz.bf16x2}",
    ],
    decode,
};

/// One of the two 16-bit formats.
#[derive(Clone, Copy, PartialEq)]
pub enum Half {
    F16,
    Bf16,
}

impl Half {
    pub fn of(ty: Type) -> Option<Self> {
        match ty {
            Type::F16 | Type::F16x2 => Some(Self::F16),
            Type::Bf16 | Type::Bf16x2 => Some(Self::Bf16),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn widen(self, bits: u32) -> f32 {
        if self == Self::F16 { half::f16_to_f32(bits) } else { half::bf16_to_f32(bits) }
    }

    #[inline(always)]
    pub fn value(self, bits: u32) -> Halves {
        Halves { bits, exponents: if self == Self::F16 { 0x7c00_7c00 } else { 0x7f80_7f80 } }
    }

    #[inline(always)]
    pub fn narrow(self, value: f32) -> u32 {
        if self == Self::F16 { half::f32_to_f16(value) } else { half::f32_to_bf16(value) }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Modes {
    half: Half,
    /// A magnitude below this is flushed to zero.
    smallest: f32,
    saturates: bool,
    rectifies: bool,
}

impl Modes {
    const PLAIN: Self = Self { half: Half::F16, smallest: 0.0, saturates: false, rectifies: false };

    #[inline(always)]
    fn flush(self, value: f32) -> f32 {
        if value.abs() < self.smallest { 0.0f32.copysign(value) } else { value }
    }

    #[inline(always)]
    fn source(self, bits: u32) -> f32 {
        self.flush(self.half.widen(bits))
    }

    #[inline(always)]
    fn result(self, value: f32) -> u32 {
        let value = if self.saturates { single::saturate(value) } else { value };
        self.half.narrow(self.flush(if self.rectifies & (value <= 0.0) { 0.0 } else { value }))
    }
}

/// The least number that, rounded to 11 bits, is a normal `f16`.
const BARELY_NORMAL_F16: f32 = (1.0 - 1.0 / 4096.0) / 16384.0;

/// The NaN with which a tensor copy fills what lies out of bounds.
const OUT_OF_BOUNDS: u32 = 0x7ff7;

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let (name, ty) = (spelling.name, spelling.only_type()?);
    let half = Half::of(ty)?;
    let is_rounded = matches!(name, "add" | "sub" | "mul" | "fma");
    if is_rounded && take_rounding(spelling)? != Rounding::NearestEven {
        return None;
    }
    let smallest = match half {
        Half::F16 if spelling.take("ftz") => BARELY_NORMAL_F16,
        Half::Bf16 if name == "ex2" && spelling.take("ftz") => f32::MIN_POSITIVE,
        _ => 0.0,
    };
    let saturates = is_rounded && half == Half::F16 && spelling.take("sat");
    let modes = Modes { half, smallest, saturates, rectifies: name == "fma" && spelling.take("relu") };
    macro_rules! each_half {
        (|$($argument:ident),*| $body:expr) => { each_half!(modes, |$($argument),*| $body) };
        ($modes:expr, |$($argument:ident),*| $body:expr) => {{
            let count = [$(stringify!($argument)),*].len();
            let half = std::convert::identity(#[inline(always)] move |$($argument: u32),*| {
                $(let $argument = $modes.source($argument);)*
                $modes.result($body)
            });
            if ty.bits() == 16 {
                Semantics::uniform(ty, count, Flow::Arithmetic, fast!(|$($argument: u32),*| $modes.half.value(half($($argument),*))))
            } else {
                let body = fast!(|$($argument: u32),*| {
                    $modes.half.value(half($($argument >> 16),*) << 16 | half($($argument),*))
                });
                Semantics::uniform(ty, count, Flow::Halves, body)
            }
        }};
    }
    /// As `each_half`, with leaner loops for an `f16` with no modifiers.
    macro_rules! common {
        ($($closure:tt)*) => {
            if modes == Modes::PLAIN { each_half!(Modes::PLAIN, $($closure)*) } else { each_half!($($closure)*) }
        };
    }
    Some(match name {
        "add" | "sub" => {
            let sign = if name == "sub" { -1.0 } else { 1.0 };
            common!(|a, b| a + sign * b)
        }
        "mul" => common!(|a, b| a * b),
        "fma" if spelling.take("oob") => fused_unless_out_of_bounds(ty, modes),
        "fma" => common!(|a, b, c| fused(a, b, c)),
        "abs" => each_half!(|a| a.abs()),
        "neg" => each_half!(|a| -a),
        "min" | "max" => {
            let extremum = Extremum::take(spelling)?;
            each_half!(|a, b| extremum.of(a, b))
        }
        "tanh" if spelling.take("approx") => each_half!(|a| approximate::tanh(a)),
        "ex2" if spelling.take("approx") => each_half!(|a| approximate::exp2(a)),
        _ => return None,
    })
}

#[inline(always)]
fn fused(a: f32, b: f32, c: f32) -> f32 {
    Unrounded::sum(f64::from(a) * f64::from(b), c.into(), Rounding::NearestEven).odd()
}

fn fused_unless_out_of_bounds(ty: Type, modes: Modes) -> Semantics {
    let half = move |sources: [i128; 3]| {
        let [a, b, c] = sources.map(|bits| bits as u32 & 0xffff);
        let result = modes.result(fused(modes.source(a), modes.source(b), modes.source(c)));
        i128::from(if [a, b].contains(&OUT_OF_BOUNDS) { 0 } else { result })
    };
    Semantics::uniform(ty, 3, Flow::Halves, rare!(|a, b, c| half([a >> 16, b >> 16, c >> 16]) << 16 | half([a, b, c])))
}
