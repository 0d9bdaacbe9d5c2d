//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#integer-arithmetic-instructions>

use warpcheck_ptx::Type;

use super::{Family, is_integer};
use crate::compute::Body;
use crate::spelling::Spelling;
use crate::value::Integer;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Integer arithmetic",
    forms: &[
        "{add,sub,div,rem,min,max,sad}.{u16,u32,u64,s16,s32,s64}",
        "{add,sub}.sat.s32",
        "{add,min,max}.{u16x2,s16x2}",
        "{min,max}.relu.{s16x2,s32}",
        "{abs,neg}.{s16,s32,s64}",
        "{mul,mad}.{lo,hi}.{u16,u32,u64,s16,s32,s64}",
        "{mul,mad}.wide.{u16,u32,s16,s32}",
        "{mul24,mad24}.{lo,hi}.{u32,s32}",
        "{mad,mad24}.hi.sat.s32",
        "{dp4a,dp2a.lo,dp2a.hi}.{u32,s32}.{u32,s32}",
    ],
    decode,
};

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    if matches!(spelling.name, "dp4a" | "dp2a") {
        return dot_product(spelling);
    }
    let ty = spelling.only_type()?;
    if matches!(ty, Type::U16x2 | Type::S16x2) {
        return packed(spelling, ty);
    }
    if !is_integer(ty) {
        return None;
    }
    use Flow::{Arithmetic, Carry};
    let (name, is_s32, is_signed) = (spelling.name, ty == Type::S32, ty.is_signed());
    let (count, flow, body) = match name {
        "add" if is_s32 && spelling.take("sat") => (2, Arithmetic, fast!(|a: i32, b: i32| a.saturating_add(b))),
        "sub" if is_s32 && spelling.take("sat") => (2, Arithmetic, fast!(|a: i32, b: i32| a.saturating_sub(b))),
        "min" if is_s32 && spelling.take("relu") => (2, Arithmetic, fast!(|a: i32, b: i32| a.min(b).max(0))),
        "max" if is_s32 && spelling.take("relu") => (2, Arithmetic, fast!(|a: i32, b: i32| a.max(b).max(0))),
        "add" => (2, Carry, with_type!(ty, T: bits, fast!(|a: T, b: T| a.wrapping_add(b)))),
        "sub" => (2, Carry, with_type!(ty, T: bits, fast!(|a: T, b: T| a.wrapping_sub(b)))),
        "neg" if is_signed => (1, Carry, with_type!(ty, T: bits, fast!(|a: T| a.wrapping_neg()))),
        "abs" => {
            (1, Arithmetic, with_type!(ty, T in [S16 => i16, S32 => i32, S64 => i64], fast!(|a: T| a.wrapping_abs())))
        }
        "min" => (2, Arithmetic, with_type!(ty, T: integer, fast!(|a: T, b: T| a.min(b)))),
        "max" => (2, Arithmetic, with_type!(ty, T: integer, fast!(|a: T, b: T| a.max(b)))),
        "div" => (2, Arithmetic, divide(ty)?),
        "rem" => (2, Arithmetic, remainder(ty)?),
        "sad" if is_s32 => (3, Arithmetic, fast!(|a: i32, b: i32, c: u32| a.abs_diff(b).wrapping_add(c))),
        "sad" if ty == Type::U32 => (3, Arithmetic, fast!(|a: u32, b: u32, c: u32| a.abs_diff(b).wrapping_add(c))),
        "sad" => (3, Arithmetic, rare!(|a, b, c| (a - b).abs() + c)),
        "mul" | "mad" => return multiply(spelling, ty),
        "mul24" | "mad24" if ty.bits() == 32 => return multiply_24(spelling, ty),
        _ => return None,
    };
    Some(Semantics::uniform(ty, count, flow, body))
}

fn multiply(spelling: &mut Spelling<'_>, ty: Type) -> Option<Semantics> {
    let count = if spelling.name == "mad" { 3 } else { 2 };
    /// The body of `mul`, or of `mad` with an addend of the product's type.
    macro_rules! product {
        (|$a:ident, $b:ident: $narrow:ty| -> $result:ty $product:block) => {
            match count {
                2 => fast!(|$a: $narrow, $b: $narrow| $product),
                _ => fast!(|$a: $narrow, $b: $narrow, c: $result| c.wrapping_add($product)),
            }
        };
    }
    /// The body for one half, or both, of a product that is exact in the wide type.
    macro_rules! widening {
        ($($variant:ident: $narrow:ty, $wide:ty => $result:ty, $shift:literal;)*) => {
            match ty {
                $(Type::$variant => product!(|a, b: $narrow| -> $result {
                    ((<$wide>::from(a) * <$wide>::from(b)) >> $shift) as $result
                }),)*
                _ => return None,
            }
        };
    }
    if spelling.take("lo") {
        let body = with_type!(ty, T: bits, product!(|a, b: T| -> T { a.wrapping_mul(b) }));
        Some(Semantics::uniform(ty, count, Flow::Carry, body))
    } else if spelling.take("wide") {
        let wide = [Type::U32, Type::S32, Type::U64, Type::S64]
            .into_iter()
            .find(|wide| wide.bits() == 2 * ty.bits() && wide.is_signed() == ty.is_signed())?;
        let body = widening! {
            U16: u16, u32 => u32, 0;
            S16: i16, i32 => i32, 0;
            U32: u32, u64 => u64, 0;
            S32: i32, i64 => i64, 0;
        };
        Some(Semantics::new(wide, &[ty, ty, wide][..count], Flow::Carry, body))
    } else if spelling.take("hi") {
        let body = if count == 3 && ty == Type::S32 && spelling.take("sat") {
            rare!(|a, b, c| Integer::of(ty).saturate(((a * b) >> 32) + c))
        } else {
            widening! {
                U16: u16, u32 => u16, 16;
                S16: i16, i32 => i16, 16;
                U32: u32, u64 => u32, 32;
                S32: i32, i64 => i32, 32;
                U64: u64, u128 => u64, 64;
                S64: i64, i128 => i64, 64;
            }
        };
        Some(Semantics::uniform(ty, count, Flow::Arithmetic, body))
    } else {
        None
    }
}

fn multiply_24(spelling: &mut Spelling<'_>, ty: Type) -> Option<Semantics> {
    let count = if spelling.name == "mad24" { 3 } else { 2 };
    let factor = Integer { bits: 24, ..Integer::of(ty) };
    if !spelling.take_one(&[("lo", false), ("hi", true)])? {
        let body = with_type!(ty, T in [U32 => u32, S32 => i32], match count {
            2 => fast!(|a: T, b: T| (a << 8 >> 8).wrapping_mul(b << 8 >> 8)),
            _ => fast!(|a: T, b: T, c: T| (a << 8 >> 8).wrapping_mul(b << 8 >> 8).wrapping_add(c)),
        });
        return Some(Semantics::uniform(ty, count, Flow::Carry, body));
    }
    let saturates = count == 3 && ty.is_signed() && spelling.take("sat");
    let body = rare!(|a, b, c| {
        let sum = ((factor.wrap(a) * factor.wrap(b)) >> 16) + c;
        if saturates { Integer::of(ty).saturate(sum) } else { sum }
    });
    Some(Semantics::uniform(ty, count, Flow::Arithmetic, body))
}

/// The low 32 bits of a truncated quotient. Doubles divide in vectors, which integers do not, and are exact enough.
#[inline(always)]
fn quotient(a: impl Into<f64>, b: impl Into<f64>) -> u32 {
    super::convert::low_bits((a.into() / b.into()).trunc())
}

/// The body of a division, where dividing by zero sets every bit, as on the GPU.
macro_rules! division {
    ($ty:expr, |$a:ident, $b:ident| $narrow:expr, $wide:expr) => {
        match $ty {
            Type::U64 => fast!(|$a: u64, $b: u64| if $b == 0 { !0 } else { $wide }),
            Type::S64 => fast!(|$a: i64, $b: i64| if $b == 0 { !0 } else { $wide }),
            _ => with_type!($ty, T in [U16 => u16, S16 => i16, U32 => u32, S32 => i32], fast!(|$a: T, $b: T| {
                let result = $narrow;
                if $b == 0 { !0 } else { result }
            })),
        }
    };
}

fn divide(ty: Type) -> Option<Body> {
    Some(division!(ty, |a, b| quotient(a, b) as T, a.wrapping_div(b)))
}

fn remainder(ty: Type) -> Option<Body> {
    Some(division!(ty, |a, b| a.wrapping_sub(b.wrapping_mul(quotient(a, b) as T)), a.wrapping_rem(b)))
}

fn packed(spelling: &mut Spelling<'_>, ty: Type) -> Option<Semantics> {
    let (name, is_signed) = (spelling.name, ty == Type::S16x2);
    let floor = if name != "add" && is_signed && spelling.take("relu") { 0 } else { i32::MIN };
    macro_rules! each_half {
        ($operation:path) => {
            fast!(|a: u32, b: u32| {
                let half = |a, b| $operation(extend(a, 16, is_signed), extend(b, 16, is_signed)).max(floor) as u32;
                half(a >> 16, b >> 16) << 16 | half(a, b) & 0xffff
            })
        };
    }
    let body = match name {
        "add" => each_half!(i32::wrapping_add),
        "min" => each_half!(i32::min),
        "max" => each_half!(i32::max),
        _ => return None,
    };
    Some(Semantics::uniform(ty, 2, Flow::Halves, body))
}

fn dot_product(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let [a_type @ (Type::U32 | Type::S32), b_type @ (Type::U32 | Type::S32)] = spelling.types[..] else { return None };
    let (a_signed, b_signed) = (a_type.is_signed(), b_type.is_signed());
    let body = if spelling.name == "dp4a" {
        fast!(|a: u32, b: u32, c: i32| {
            let term = |shift: u32| extend(a >> shift, 8, a_signed) * extend(b >> shift, 8, b_signed);
            c.wrapping_add(term(0) + term(8) + term(16) + term(24))
        })
    } else {
        let first = spelling.take_one(&[("lo", 0), ("hi", 16)])?;
        fast!(|a: u32, b: u32, c: i32| {
            let term = |shift: u32| extend(a >> (2 * shift), 16, a_signed) * extend(b >> first >> shift, 8, b_signed);
            c.wrapping_add(term(0) + term(8))
        })
    };
    let sum = if a_signed || b_signed { Type::S32 } else { Type::U32 };
    Some(Semantics::new(sum, &[a_type, b_type, sum], Flow::Arithmetic, body))
}

/// The number in the low `bits` of `value`.
#[inline(always)]
pub fn extend(value: u32, bits: u32, is_signed: bool) -> i32 {
    let sign = u32::from(is_signed) << (bits - 1);
    ((value & (u32::MAX >> (32 - bits))) ^ sign).wrapping_sub(sign) as i32
}
