//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#data-movement-and-conversion-instructions-cvt>
//!
//! [`Conversion::exact`] defines every conversion; the common ones also have a vector loop that gives the same bits.

use warpcheck_numeric::single::{self, Unrounded};
use warpcheck_numeric::{Format, Number, Rounding, half};
use warpcheck_ptx::Type::{self, B32, Bf16, Bf16x2, E4m3x2, E5m2x2, F16, F16x2, F32, F64, S32, S64, Tf32, U32, U64};

use super::double::with_nan;
use super::half::Half;
use super::integer::extend;
use super::single::Modes;
use super::{Family, format_of, is_integer};
use crate::compute::Body;
use crate::spelling::Spelling;
use crate::value::Integer;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Conversion",
    forms: &[
        "cvt.{u8,u16,u32,u64,s8,s16,s32,s64}.{u8,u16,u32,u64,s8,s16,s32,s64}",
        "cvt.sat.{u8,u16,u32,u64}.{s8,s16,s32,s64}",
        "cvt.sat.{u8.u16,u8.u32,u8.u64,u16.u32,u16.u64,u32.u64,s8.s16,s8.s32,s8.s64,s16.s32,s16.s64,s32.s64}",
        "cvt.sat.{s8.u8,s8.u16,s8.u32,s8.u64,s16.u16,s16.u32,s16.u64,s32.u32,s32.u64,s64.u64}",
        "cvt.{rn,rz,rm,rp}{,.sat}.{f16,f32,ftz.f32,f64}.{u8,u16,u32,u64,s8,s16,s32,s64}",
        "cvt.{rn,rz,rm,rp}.bf16.{u16,u32,u64,s16,s32,s64}",
        "cvt.{rni,rzi,rmi,rpi}{,.sat}.{u8,u16,u32,u64,s8,s16,s32,s64}.{f16,f32,f64}",
        "cvt.{rni,rzi,rmi,rpi}.ftz{,.sat}.{u8,u16,u32,u64,s8,s16,s32,s64}.f32",
        "cvt.{rni,rzi,rmi,rpi}.{u16,u32,u64,s16,s32,s64}.bf16",
        "cvt{,.rni,.rzi,.rmi,.rpi}{,.sat}.{f16.f16,f32.f32,ftz.f32.f32,f64.f64}",
        "cvt{,.rni,.rzi,.rmi,.rpi}.bf16.bf16",
        "cvt{,.sat}.{f32.f16,ftz.f32.f16,f64.f16,f64.f32,ftz.f64.f32}",
        "cvt.{f32.bf16,ftz.f32.bf16,f64.bf16,f16.bf16,bf16.f16}",
        "cvt.{rn,rz,rm,rp}{,.sat}.{f16.f32,ftz.f16.f32,f16.f64,f32.f64,ftz.f32.f64}",
        "cvt.{rn,rz,rm,rp}.{bf16.f32,ftz.bf16.f32,bf16.f64,bf16.f16,f16.bf16}",
        "cvt.{rn,rz}.{relu,satfinite,relu.satfinite}.{f16,bf16}.f32",
        "cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32",
        "cvt.{rna,rna.satfinite,rn,rz,rn.relu,rz.relu}.tf32.f32",
        "cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.{f32,f16x2}",
        "cvt.rn{,.relu}.f16x2.{e4m3x2,e5m2x2}",
        "cvt.pack.sat.{u16,s16}.s32",
        "cvt.pack.sat.{u8,s8,u4,s4,u2,s2}.s32.b32",
    ],
    decode,
};

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    if spelling.name != "cvt" {
        return None;
    }
    if spelling.take("pack") {
        return pack(spelling);
    }
    let [to, from] = spelling.types[..] else { return None };
    if is_integer(to) && is_integer(from) {
        return Some(between_integers(to, from, spelling.take("sat")));
    }
    if to == from && matches!(to, F32 | F64) && spelling.is_used_up() {
        let body = with_type!(to, T in [F32 => u32, F64 => u64], fast!(|a: T| a));
        return Some(Semantics::uniform(to, 1, Flow::Rearrange { data: 1 }, body));
    }
    let conversion = Conversion::take(spelling, to, from)?;
    let fast = conversion.fast();
    let (to_bits, from_bits) = (to.bits() / 2, from.bits() / 2);
    let pair = move |high, low| conversion.exact(high) << to_bits | conversion.exact(low);
    let (count, body) = match (is_pair(to), is_pair(from)) {
        (false, false) => (1, rare!(|a| conversion.exact(a))),
        (true, false) if from == F32 => (2, rare!(|a, b| pair(a, b))),
        (true, true) => (1, rare!(|a| pair(a >> from_bits, a & ((1 << from_bits) - 1)))),
        _ => return None,
    };
    Some(Semantics::new(to, &[from; 2][..count], Flow::Arithmetic, fast.unwrap_or(body)))
}

fn is_pair(ty: Type) -> bool {
    matches!(ty, F16x2 | Bf16x2 | E4m3x2 | E5m2x2)
}

fn between_integers(to: Type, from: Type, saturates: bool) -> Semantics {
    if saturates {
        return Semantics::new(to, &[from], Flow::Arithmetic, rare!(|a| Integer::of(to).saturate(a)));
    }
    let (to_bits, to_signed, from_bits, from_signed) = (to.bits(), to.is_signed(), from.bits(), from.is_signed());
    let body = match (to_bits, from) {
        (64, U64 | S64) => fast!(|a: u64| a),
        (64, U32) => fast!(|a: u32| u64::from(a)),
        (64, S32) => fast!(|a: i32| i64::from(a)),
        (64, _) => fast!(|a: u32| i64::from(extend(a, from_bits, from_signed))),
        (32, U64 | S64) => fast!(|a: u64| a as u32),
        (_, U64 | S64) => fast!(|a: u64| extend(a as u32, to_bits, to_signed)),
        _ => fast!(|a: u32| extend(extend(a, from_bits, from_signed) as u32, to_bits, to_signed)),
    };
    Semantics::new(to, &[from], Flow::Rearrange { data: 1 }, body)
}

fn pack(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let (part, count) = match spelling.types[..] {
        [part @ (Type::U16 | Type::S16), S32] => (Integer::of(part), 2),
        [part @ (Type::U8 | Type::S8), S32, B32] => (Integer::of(part), 3),
        [S32, B32] => {
            let parts = [("u4", (4, false)), ("s4", (4, true)), ("u2", (2, false)), ("s2", (2, true))];
            let (bits, is_signed) = spelling.take_one(&parts)?;
            (Integer { bits, is_signed }, 3)
        }
        _ => return None,
    };
    let push = move |packed: i128, value| packed << part.bits | part.saturate(value) & part.ones();
    let body = rare!(|a, b, c| push(push(c, a), b));
    spelling.take("sat").then(|| Semantics::new(U32, &[S32, S32, B32][..count], Flow::Arithmetic, body))
}

/// A conversion from or to a floating-point type.
#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    rounding: Rounding,
    /// The source is rounded to a whole number.
    is_whole: bool,
    modes: Modes,
    rectifies: bool,
    stays_finite: bool,
}

impl Conversion {
    fn take(spelling: &mut Spelling<'_>, to: Type, from: Type) -> Option<Self> {
        use Rounding::{Down, NearestAway, NearestEven, Up, Zero};
        let whole = spelling.take_one(&[("rni", NearestEven), ("rzi", Zero), ("rmi", Down), ("rpi", Up)]);
        let rounding = match to {
            _ if is_integer(to) => whole?,
            _ if to == from => whole.unwrap_or(NearestEven),
            _ if whole.is_some() => return None,
            Tf32 if spelling.take("rna") => NearestAway,
            _ => spelling.take_rounding().unwrap_or(NearestEven),
        };
        let is_known = |ty| is_integer(ty) || format_of(ty).is_some();
        // The GPU ignores `.ftz` on the way to an `f16`.
        let flushes = (to == F32 || from == F32) && spelling.take("ftz") && to != F16;
        let is_small = format_of(to).is_some() && !matches!(to, F32 | F64);
        (is_known(to) && is_known(from) && from != Tf32).then(|| Self {
            to,
            from,
            rounding,
            is_whole: whole.is_some(),
            modes: Modes { flushes, saturates: spelling.take("sat") },
            rectifies: is_small && spelling.take("relu"),
            stays_finite: is_small && spelling.take("satfinite"),
        })
    }

    /// Converts one element.
    fn exact(self, source: i128) -> i128 {
        let flush = |ty, bits| if ty == F32 && self.modes.flushes { Format::F32.flush(bits) } else { bits };
        let number = match format_of(self.from) {
            Some(format) => format.decode(flush(self.from, source as u64)),
            None => Number::from_integer(source),
        };
        let Some(format) = format_of(self.to) else {
            let value = number.to_integer(self.rounding);
            return value.map_or(self.integer_for_nan(), |value| Integer::of(self.to).saturate(value));
        };
        let number = if self.is_whole { number.whole(self.rounding) } else { number };
        let number = if self.rectifies && number.is_negative() { Number::from_integer(0) } else { number };
        let bits = match number {
            Number::Nan => self.nan(format, source as u64),
            _ if self.stays_finite => format.encode_finite(number, self.rounding),
            _ => flush(self.to, format.encode(number, self.rounding)),
        };
        let bits = if self.modes.saturates { format.saturate(bits) } else { bits };
        i128::from(bits) << if self.to == Tf32 { 13 } else { 0 }
    }

    fn integer_for_nan(self) -> i128 {
        if self.from == F64 || self.to.bits() == 64 { 1 << (self.to.bits() - 1) } else { 0 }
    }

    /// A NaN keeps its sign and payload to or from `f64`.
    fn nan(self, to: Format, source: u64) -> u64 {
        if self.rounding == Rounding::NearestAway {
            // The GPU only cuts the bits off, and `.satfinite` steps back one even from a NaN.
            return (source >> 13) - u64::from(self.stays_finite);
        }
        let Some(from) = format_of(self.from).filter(|_| self.to == F64 || self.from == F64) else { return to.nan() };
        let fraction = source << (64 - from.fraction_bits()) | 1 << 63;
        let sign = if source & from.sign() == 0 { 0 } else { to.sign() };
        sign | (to.largest() + 1) | fraction >> (64 - to.fraction_bits())
    }

    fn fast(self) -> Option<Body> {
        let Self { to, from, rounding, modes, .. } = self;
        let is_nearest = rounding == Rounding::NearestEven;
        if self.rectifies || self.stays_finite {
            return None;
        }
        if is_integer(to) {
            return self.to_integer();
        }
        Some(match (to, from) {
            (F32, F32) if self.is_whole => fast!(|a: f32| modes.result(whole(modes.source(a).into(), rounding) as f32)),
            (F32, F32) if modes.flushes || modes.saturates => fast!(|a: f32| modes.result(a)),
            _ if modes.saturates => return None,
            (F64, F64) if self.is_whole => fast!(|a: f64| with_nan(whole(a, rounding), [a])),
            (F64, F32) if modes.flushes => fast!(|a: f32| double_from_single(modes.result(a))),
            (F64, F32) => fast!(|a: f32| double_from_single(a)),
            (F32, F64) if is_nearest => fast!(|a: f64| modes.source(single_from_double(a))),
            (F32, F16) => fast!(|a: u32| single::canonical(half::f16_to_f32(a))),
            (F32, Bf16) if !modes.flushes => fast!(|a: u32| half::bf16_to_f32(a)),
            (F16 | Bf16, F32) if is_nearest => {
                let half = Half::of(to)?;
                fast!(|a: f32| half.value(half.narrow(modes.source(a))))
            }
            (F16x2 | Bf16x2, F32) if is_nearest && !modes.flushes => {
                let half = Half::of(to)?;
                fast!(|a: f32, b: f32| half.value(half.narrow(a) << 16 | half.narrow(b)))
            }
            (F32 | F64, _) if is_integer(from) => self.of_integer()?,
            _ => return None,
        })
    }

    fn of_integer(self) -> Option<Body> {
        let (rounding, bits, is_signed) = (self.rounding, self.from.bits(), self.from.is_signed());
        let is_nearest = rounding == Rounding::NearestEven;
        Some(match (self.to, self.from) {
            (F32, _) if bits < 32 => fast!(|a: u32| extend(a, bits, is_signed) as f32),
            (F64, _) if bits < 32 => fast!(|a: u32| f64::from(extend(a, bits, is_signed))),
            (F32, from) if is_nearest => {
                with_type!(from, T in [U32 => u32, S32 => i32, U64 => u64, S64 => i64], fast!(|a: T| a as f32))
            }
            (F32, from) => with_type!(from, T in [U32 => u32, S32 => i32], {
                fast!(|a: T| Unrounded::exactly(a.into()).directed(rounding))
            }),
            (_, from @ (U32 | S32)) => with_type!(from, T in [U32 => u32, S32 => i32], fast!(|a: T| f64::from(a))),
            (_, from) if is_nearest => with_type!(from, T in [U64 => u64, S64 => i64], fast!(|a: T| a as f64)),
            _ => return None,
        })
    }

    fn to_integer(self) -> Option<Body> {
        let (range, rounding, modes) = (Integer::of(self.to), self.rounding, self.modes);
        let (least, greatest) = (range.least() as f64, range.greatest() as f64);
        let for_nan = range.wrap(self.integer_for_nan()) as f64;
        let convert = std::convert::identity(
            #[inline(always)]
            move |value: f64| {
                let value = if value.is_nan() { for_nan } else { whole(value, rounding) };
                let value = if value > least { value } else { least };
                low_bits(if value < greatest { value } else { greatest })
            },
        );
        let convert_wide = move |value: f64| match whole(value, rounding) {
            value if value.is_nan() => 1 << 63,
            value if range.is_signed => value as i64 as u64,
            value => value as u64,
        };
        Some(match (self.from, range.bits) {
            (F32, 64) => fast!(|a: f32| convert_wide(modes.source(a).into())),
            (F64, 64) => fast!(|a: f64| convert_wide(a)),
            (F32, _) => fast!(|a: f32| convert(modes.source(a).into())),
            (F64, _) => fast!(|a: f64| convert(a)),
            _ => return None,
        })
    }
}

#[inline(always)]
fn whole(value: f64, rounding: Rounding) -> f64 {
    match rounding {
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        _ => value.round_ties_even(),
    }
}

/// The low 32 bits of a whole number below 2^51. Unlike `as`, this vectorises.
#[inline(always)]
pub fn low_bits(whole: f64) -> u32 {
    (whole + (3u64 << 51) as f64).to_bits() as u32
}

/// Rust leaves the payload of a converted NaN open, so these two move it by hand.
#[inline(always)]
fn double_from_single(value: f32) -> f64 {
    let nan = (i64::from(value.to_bits() as i32) << 29) as u64 | 0x7ff8 << 48;
    if value.is_nan() { f64::from_bits(nan) } else { value.into() }
}

#[inline(always)]
fn single_from_double(value: f64) -> f32 {
    let nan = (value.to_bits() >> 32) as u32 & 1 << 31 | (value.to_bits() >> 29) as u32 & !(1 << 31) | 0x7fc0 << 16;
    if value.is_nan() { f32::from_bits(nan) } else { value as f32 }
}
