//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#logic-and-shift-instructions>, and plain copies.

use warpcheck_ptx::Type::{self, B16, B32, B64, F32, F64, Pred, U32};

use super::Family;
use crate::spelling::Spelling;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Logic, shifts and copies",
    forms: &[
        "{and,or,xor,not}.{pred,b16,b32,b64}",
        "{cnot,shl}.{b16,b32,b64}",
        "shr.{b16,b32,b64,u16,u32,u64,s16,s32,s64}",
        "shf.{l,r}.{clamp,wrap}.b32",
        "lop3.b32",
        "mov.{pred,b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}",
    ],
    decode,
};

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let ty = spelling.only_type()?;
    macro_rules! bitwise {
        ($count:literal, $flow:ident, |$($argument:ident),*| $body:expr) => {{
            let body = with_type!(ty, T in [Pred => bool, B16 => u16, B32 => u32, B64 => u64], fast!(|$($argument: T),*| $body));
            Semantics::uniform(ty, $count, Flow::$flow, body)
        }};
    }
    let moves_first = Flow::Rearrange { data: 1 };
    Some(match (spelling.name, ty) {
        ("and", _) => bitwise!(2, And, |a, b| a & b),
        ("or", _) => bitwise!(2, Or, |a, b| a | b),
        ("xor", _) => bitwise!(2, Bitwise, |a, b| a ^ b),
        ("not", _) => bitwise!(1, Bitwise, |a| !a),
        ("cnot", B16 | B32 | B64) => Semantics::uniform(ty, 1, Flow::Arithmetic, rare!(|a| (a == 0).into())),
        ("mov", Pred) => Semantics::uniform(ty, 1, moves_first, fast!(|a: bool| a)),
        ("mov", _) => Semantics::uniform(ty, 1, moves_first, with_type!(as_bits(ty), T: bits, fast!(|a: T| a))),
        ("shl", B16 | B32 | B64) => {
            let body = with_type!(ty, T in [B16 => u16, B32 => u32, B64 => u64], fast!(|a: T, count: u32| {
                a.unbounded_shl(count)
            }));
            Semantics::new(ty, &[ty, U32], moves_first, body)
        }
        ("shr", _) => {
            let body = with_type!(ty, T: integer, fast!(|a: T, count: u32| a.unbounded_shr(count)));
            Semantics::new(ty, &[ty, U32], moves_first, body)
        }
        ("shf", B32) => funnel_shift(spelling)?,
        ("lop3", B32) => Semantics::uniform(
            ty,
            4,
            Flow::Bitwise,
            fast!(|a: u32, b: u32, c: u32, table: u32| { pick(a, look_up(b, c, table >> 4), look_up(b, c, table)) }),
        ),
        _ => return None,
    })
}

/// The type to use where a floating-point value is only moved.
pub fn as_bits(ty: Type) -> Type {
    match ty {
        F32 => B32,
        F64 => B64,
        other => other,
    }
}

fn funnel_shift(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let kept = if spelling.take_clamp()? { u32::MAX } else { 31 };
    let is_left = spelling.take_one(&[("l", true), ("r", false)])?;
    let body = fast!(|low: u32, high: u32, count: u32| {
        let count = (count & kept).min(32);
        let right = if is_left { 32 - count } else { count };
        low.unbounded_shr(right) | high.unbounded_shl(32 - right)
    });
    Some(Semantics::new(B32, &[B32, B32, U32], Flow::Rearrange { data: 0b11 }, body))
}

/// The function of two inputs whose truth table is the low four bits of `table`, applied to each bit.
#[inline(always)]
fn look_up(a: u32, b: u32, table: u32) -> u32 {
    let row = |index: u32| (table >> index & 1).wrapping_neg();
    pick(a, pick(b, row(3), row(2)), pick(b, row(1), row(0)))
}

#[inline(always)]
fn pick(choice: u32, if_set: u32, if_clear: u32) -> u32 {
    choice & if_set | !choice & if_clear
}
