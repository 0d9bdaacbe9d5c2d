//! Counting bits, and moving fields and bytes.
//!
//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#integer-arithmetic-instructions-popc> and what follows it.

use warpcheck_ptx::Type::{self, B32, B64, S32, S64, U32, U64};

use super::Family;
use crate::compute::Body;
use crate::spelling::Spelling;
use crate::value::Integer;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Bits, fields and bytes",
    forms: &[
        "{popc,clz,brev,bfi}.{b32,b64}",
        "{bfe,bfind,bfind.shiftamt}.{u32,u64,s32,s64}",
        "fns.b32",
        "bmsk.{clamp,wrap}.b32",
        "szext.{clamp,wrap}.{u32,s32}",
        "prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}",
    ],
    decode,
};

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let ty = spelling.only_type()?;
    let (whole, first, both) = (Flow::Arithmetic, Flow::Rearrange { data: 1 }, Flow::Rearrange { data: 0b11 });
    Some(match (spelling.name, ty) {
        ("popc", B32) => Semantics::new(U32, &[ty], whole, fast!(|a: u32| a.count_ones())),
        ("popc", B64) => Semantics::new(U32, &[ty], whole, fast!(|a: u64| a.count_ones())),
        ("clz", B32) => Semantics::new(U32, &[ty], whole, fast!(|a: u32| a.leading_zeros())),
        ("clz", B64) => Semantics::new(U32, &[ty], whole, fast!(|a: u64| a.leading_zeros())),
        ("brev", B32) => Semantics::new(ty, &[ty], first, fast!(|a: u32| a.reverse_bits())),
        ("brev", B64) => Semantics::new(ty, &[ty], first, fast!(|a: u64| a.reverse_bits())),
        ("bfind", U32 | S32 | U64 | S64) => Semantics::new(U32, &[ty], whole, find(ty, spelling.take("shiftamt"))),
        ("fns", B32) => Semantics::new(ty, &[ty, U32, S32], whole, rare!(|a, base, offset| nth_set(a, base, offset))),
        ("bfe", U32 | S32 | U64 | S64) => Semantics::new(ty, &[ty, U32, U32], first, extract(ty)),
        ("bfi", B32 | B64) => Semantics::new(ty, &[ty, ty, U32, U32], both, insert(ty)?),
        ("bmsk", B32) => {
            let kept = if spelling.take_clamp()? { u32::MAX } else { 31 };
            let body = fast!(|start: u32, width: u32| ones(width & kept).unbounded_shl(start & kept));
            Semantics::uniform(ty, 2, whole, body)
        }
        ("szext", U32 | S32) => {
            let kept = if spelling.take_clamp()? { u32::MAX } else { 31 };
            let body = rare!(|a, width| match (width as u32 & kept).min(32) {
                0 => 0,
                bits => Integer { bits, ..Integer::of(ty) }.wrap(a),
            });
            Semantics::new(ty, &[ty, U32], first, body)
        }
        ("prmt", B32) => Semantics::uniform(ty, 3, both, permutation(spelling)),
        _ => return None,
    })
}

#[inline(always)]
fn ones(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

fn find(ty: Type, as_shift: bool) -> Body {
    if ty == U32 {
        let flip = if as_shift { 0 } else { 31 };
        return fast!(|a: u32| if a == 0 { u32::MAX } else { a.leading_zeros() ^ flip });
    }
    rare!(|a| match if a < 0 { !a } else { a }.checked_ilog2() {
        None => -1,
        Some(position) if as_shift => (ty.bits() - 1 - position).into(),
        Some(position) => position.into(),
    })
}

fn nth_set(mask: i128, base: i128, offset: i128) -> i128 {
    let is_set = |position: &i128| mask >> position & 1 != 0;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    match offset {
        _ if base > 31 => None,
        _ if offset == i32::MIN.into() => Some(0),
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    }
    .unwrap_or(-1)
}

/// The manual takes a position and a length modulo 256. The GPU does so only for 32-bit types, here and in [`insert`].
fn extract(ty: Type) -> Body {
    match ty {
        U32 => fast!(|a: u32, start: u32, width: u32| a.unbounded_shr(start & 0xff) & ones(width & 0xff)),
        S32 => fast!(|a: i32, start: u32, width: u32| {
            let spare = 32u32.saturating_sub(width & 0xff);
            (a >> (start & 0xff).min(31)).unbounded_shl(spare) >> spare.min(31)
        }),
        U64 => fast!(|a: u64, start: u32, width: u32| a.unbounded_shr(start) & !u64::MAX.unbounded_shl(width)),
        _ => fast!(|a: i64, start: u32, width: u32| {
            let spare = 64u32.saturating_sub(width);
            (a >> start.min(63)).unbounded_shl(spare) >> spare.min(63)
        }),
    }
}

fn insert(ty: Type) -> Option<Body> {
    let kept = if ty == B32 { 0xff } else { u32::MAX };
    Some(with_type!(ty, T in [B32 => u32, B64 => u64], fast!(|field: T, base: T, start: u32, width: u32| {
        let mask = (!T::MAX.unbounded_shl(width & kept)).unbounded_shl(start & kept);
        base & !mask | field.unbounded_shl(start & kept) & mask
    })))
}

/// Each named mode is four ordinary controls, of which the low two bits of the third source choose one.
const MODES: [(&str, [u32; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn permutation(spelling: &mut Spelling<'_>) -> Body {
    match spelling.take_one(&MODES) {
        Some(controls) => rare!(|a, b, choice| permute(a as u32, b as u32, controls[choice as usize & 3]).into()),
        None => fast!(|a: u32, b: u32, control: u32| permute(a, b, control)),
    }
}

#[inline(always)]
fn permute(a: u32, b: u32, control: u32) -> u32 {
    #[inline(always)]
    fn byte(a: u32, b: u32, control: u32) -> u32 {
        let byte = if control & 4 == 0 { a } else { b } >> (8 * (control & 3)) & 0xff;
        if control & 8 == 0 { byte } else { (byte >> 7).wrapping_neg() & 0xff }
    }
    byte(a, b, control)
        | byte(a, b, control >> 4) << 8
        | byte(a, b, control >> 8) << 16
        | byte(a, b, control >> 12) << 24
}
