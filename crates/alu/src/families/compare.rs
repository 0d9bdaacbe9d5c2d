//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#comparison-and-selection-instructions>, with the
//! half-precision comparisons and `testp`.

use std::cmp::Ordering;

use warpcheck_numeric::{Format, Number, single};
use warpcheck_ptx::Type::{self, Bf16, Bf16x2, F16, F16x2, F32, F64, Pred, S16, S32, U16, U32};

use super::half::Half;
use super::logic::as_bits;
use super::{Family, format_of, is_integer};
use crate::compute::Body;
use crate::spelling::Spelling;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Comparison and selection",
    forms: &[
        "selp.{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}",
        "slct.{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}.{s32,f32}",
        "slct.ftz.{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}.f32",
        "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}",
        "setp.{eq,ne}{,.and,.or,.xor}.{b16,b32,b64}",
        "setp.{eq,ne,lt,le,gt,ge}{,.and,.or,.xor}.{u16,u32,u64,s16,s32,s64}",
        "setp.{lo,ls,hi,hs}{,.and,.or,.xor}.{u16,u32,u64}",
        "setp.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}{,.and,.or,.xor}.{f32,ftz.f32,f64,f16,ftz.f16,f16x2,ftz.f16x2,bf16,bf16x2}",
        "set.{eq,ne}{,.and,.or,.xor}.{u32,s32,f32,f16,bf16}.{b16,b32,b64}",
        "set.{eq,ne,lt,le,gt,ge}{,.and,.or,.xor}.{u32,s32,f32,f16,bf16}.{u16,u32,u64,s16,s32,s64}",
        "set.{lo,ls,hi,hs}{,.and,.or,.xor}.{u32,s32,f32}.{u16,u32,u64}",
        "set.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}{,.and,.or,.xor}.{u32,s32,f32,f16,bf16}.{f32,f64}",
        "set.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}{,.and,.or,.xor}.ftz.{u32,s32,f32,f16}.f32",
        "set.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}{,.and,.or,.xor}{,.ftz}.{u16.f16,s16.f16,u32.f16,s32.f16,f16.f16,u32.f16x2,s32.f16x2,f16x2.f16x2}",
        "set.{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}{,.and,.or,.xor}.{u16.bf16,s16.bf16,u32.bf16,s32.bf16,bf16.f16,bf16.bf16,u32.bf16x2,s32.bf16x2,bf16x2.bf16x2}",
    ],
    decode,
};

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let choice = Flow::Rearrange { data: 0b11 };
    Some(match (spelling.name, &spelling.types[..]) {
        ("selp", &[ty]) => {
            let body = with_type!(as_bits(ty), T: bits, fast!(|a: T, b: T, first: bool| if first { a } else { b }));
            Semantics::new(ty, &[ty, ty, Pred], choice, body)
        }
        ("slct", &[ty, chooser @ (S32 | F32)]) if (16..=64).contains(&ty.bits()) => {
            let operands = Operands::take(spelling, chooser);
            let body = rare!(|a, b, c| if operands.order(c, 0).is_some_and(Ordering::is_ge) { a } else { b });
            Semantics::new(ty, &[ty, ty, chooser], choice, body)
        }
        ("setp", &[ty]) => set_predicate(Comparison::take(spelling, ty)?)?,
        ("set", &[output, ty]) => set(output, Comparison::take(spelling, ty)?)?,
        ("testp", &[ty @ (F32 | F64)]) => test(spelling, ty)?,
        _ => return None,
    })
}

/// The outcomes of comparing two values for which a relation holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// Each kind of type has a longer run of these: bits the first 2, signed integers 6, and so on.
const RELATIONS: [(&str, u8); 18] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
    ("lo", LESS),
    ("ls", LESS | EQUAL),
    ("hi", GREATER),
    ("hs", GREATER | EQUAL),
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

impl Relation {
    pub fn take(spelling: &mut Spelling<'_>, ty: Type) -> Option<Self> {
        let count = match ty {
            Type::B16 | Type::B32 | Type::B64 => 2,
            _ if ty.is_signed() => 6,
            _ if is_integer(ty) => 10,
            F32 | F64 | F16 | F16x2 | Bf16 | Bf16x2 => RELATIONS.len(),
            _ => return None,
        };
        spelling.take_one(&RELATIONS[..count]).map(Self)
    }

    pub fn admits(self, order: Option<Ordering>) -> bool {
        self.has(order.map_or(UNORDERED, |order| [LESS, EQUAL, GREATER][(order as i8 + 1) as usize]))
    }

    #[inline(always)]
    fn has(self, outcome: u8) -> bool {
        self.0 & outcome != 0
    }

    fn opposite(self) -> Self {
        Self(!self.0)
    }

    /// The outcomes that stand apart from `pivot`, and whether the relation is their opposite.
    fn apart_from(self, pivot: u8) -> (u8, bool) {
        (if self.has(pivot) { !self.0 } else { self.0 } & (LESS | EQUAL | GREATER), self.has(pivot))
    }
}

/// How to read the two values that are compared.
#[derive(Clone, Copy)]
struct Operands {
    ty: Type,
    flushes: bool,
}

impl Operands {
    fn take(spelling: &mut Spelling<'_>, ty: Type) -> Self {
        Self { ty, flushes: matches!(ty, F32 | F16 | F16x2) && spelling.take("ftz") }
    }

    /// For a packed type, this compares the low halves.
    fn order(self, a: i128, b: i128) -> Option<Ordering> {
        let Some(format) = format_of(self.ty) else { return Some(a.cmp(&b)) };
        let rank = |value: i128| {
            let bits = value as u64 & (format.sign() | format.nan());
            let magnitude = (if self.flushes { format.flush(bits) } else { bits } & format.nan()) as i64;
            (!format.is_nan(bits)).then_some(if bits & format.sign() == 0 { magnitude } else { -magnitude })
        };
        Some(rank(a)?.cmp(&rank(b)?))
    }

    fn is_packed(self) -> bool {
        matches!(self.ty, F16x2 | Bf16x2)
    }
}

/// A predicate as its lane holds it. Joining these, and not `bool`s, keeps the vectors from being narrowed.
#[inline(always)]
fn spread(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

#[derive(Clone, Copy)]
struct Comparison {
    operands: Operands,
    relation: Relation,
    /// How the outcome is joined with a third, predicate operand.
    join: Option<fn(bool, bool) -> bool>,
}

impl Comparison {
    fn take(spelling: &mut Spelling<'_>, ty: Type) -> Option<Self> {
        let joins = [("and", (|a, b| a & b) as fn(_, _) -> _), ("or", |a, b| a | b), ("xor", |a, b| a ^ b)];
        let relation = Relation::take(spelling, ty)?;
        Some(Self { operands: Operands::take(spelling, ty), relation, join: spelling.take_one(&joins) })
    }

    fn inputs(self) -> Vec<Type> {
        [self.operands.ty; 2].into_iter().chain(self.join.map(|_| Pred)).collect()
    }

    fn holds(self, a: i128, b: i128, c: i128) -> bool {
        let holds = self.relation.admits(self.operands.order(a, b));
        self.join.map_or(holds, |join| join(holds, c != 0))
    }

    fn body(self) -> Option<Body> {
        let Operands { ty, flushes } = self.operands;
        if self.join.is_some() || self.operands.is_packed() || (flushes && ty != F32) {
            return Some(rare!(|a, b, c| self.holds(a, b, c).into()));
        }
        if format_of(ty).is_none() {
            // Every relation between integers is one comparison or its opposite.
            let pivot = [LESS, EQUAL, GREATER]
                .into_iter()
                .find(|&pivot| self.relation.apart_from(pivot).0.is_power_of_two())?;
            let (outcome, is_opposite) = self.relation.apart_from(pivot);
            let flip = spread(is_opposite);
            return Some(match outcome {
                EQUAL => with_type!(ty, T: bits, fast!(|a: T, b: T| spread(a == b) ^ flip)),
                LESS => with_type!(ty, T: integer, fast!(|a: T, b: T| spread(a < b) ^ flip)),
                _ => with_type!(ty, T: integer, fast!(|a: T, b: T| spread(a > b) ^ flip)),
            });
        }
        let (outcomes, is_opposite) = self.relation.apart_from(UNORDERED);
        let [less, equal, greater] = [LESS, EQUAL, GREATER].map(|outcome| outcomes & outcome != 0);
        let ([if_less, if_equal, if_greater], flip) = ([less, equal, greater].map(spread), spread(is_opposite));
        macro_rules! floats {
            ($type:ty, $read:expr) => {
                fast!(|a: $type, b: $type| {
                    let (a, b) = ($read(a), $read(b));
                    (spread(a < b) & if_less | spread(a == b) & if_equal | spread(a > b) & if_greater) ^ flip
                })
            };
        }
        macro_rules! plain_floats {
            ($type:ty) => {
                match (less, equal, greater) {
                    (true, false, false) => fast!(|a: $type, b: $type| spread(a < b) ^ flip),
                    (true, true, false) => fast!(|a: $type, b: $type| spread(a <= b) ^ flip),
                    (false, false, true) => fast!(|a: $type, b: $type| spread(a > b) ^ flip),
                    (false, true, true) => fast!(|a: $type, b: $type| spread(a >= b) ^ flip),
                    _ => floats!($type, <$type>::from),
                }
            };
        }
        Some(match ty {
            F64 => plain_floats!(f64),
            F32 if flushes => floats!(f32, single::flush),
            F32 => plain_floats!(f32),
            _ => {
                let half = Half::of(ty)?;
                floats!(u32, |bits| half.widen(bits))
            }
        })
    }
}

fn set_predicate(comparison: Comparison) -> Option<Semantics> {
    let second = if comparison.operands.is_packed() {
        rare!(|a, b, c| comparison.holds(a >> 16, b >> 16, c).into())
    } else {
        Comparison { relation: comparison.relation.opposite(), ..comparison }.body()?
    };
    let first = Semantics::new(Pred, &comparison.inputs(), Flow::Arithmetic, comparison.body()?);
    Some(first.with_output(Pred, Flow::Arithmetic, second))
}

fn set(output: Type, comparison: Comparison) -> Option<Semantics> {
    let truth = match output {
        U16 | S16 | U32 | S32 => -1,
        F32 | F16 | Bf16 | F16x2 | Bf16x2 => format_of(output)?.one().into(),
        _ => return None,
    };
    let answer = move |a, b, c| if comparison.holds(a, b, c) { truth } else { 0 };
    let (flow, body) = if comparison.operands.is_packed() {
        (Flow::Halves, rare!(|a, b, c| answer(a >> 16, b >> 16, c) << 16 | answer(a, b, c) & 0xffff))
    } else {
        (Flow::Arithmetic, rare!(|a, b, c| answer(a, b, c)))
    };
    Some(Semantics::new(output, &comparison.inputs(), flow, body))
}

fn test(spelling: &mut Spelling<'_>, ty: Type) -> Option<Semantics> {
    fn is_finite(format: Format, bits: u64) -> bool {
        matches!(format.decode(bits), Number::Finite { .. })
    }
    let property = spelling.take_one::<fn(Format, u64) -> bool>(&[
        ("finite", is_finite),
        ("infinite", |format, bits| !is_finite(format, bits) && !format.is_nan(bits)),
        ("number", |format, bits| !format.is_nan(bits)),
        ("notanumber", Format::is_nan),
        ("normal", |format, bits| is_finite(format, bits) && !format.is_subnormal(bits)),
        ("subnormal", Format::is_subnormal),
    ])?;
    let format = format_of(ty)?;
    Some(Semantics::new(Pred, &[ty], Flow::Arithmetic, rare!(|a| property(format, a as u64).into())))
}
