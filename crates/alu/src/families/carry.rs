//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#extended-precision-arithmetic-instructions>

use warpcheck_ptx::Type;

use super::{Family, is_integer};
use crate::spelling::Spelling;
use crate::value::Integer;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Extended-precision integer arithmetic",
    forms: &[
        "{add.cc,sub.cc,addc,subc,addc.cc,subc.cc}.{u32,s32,u64,s64}",
        "mad.{lo,hi}.cc.{u32,s32,u64,s64}",
        "madc.{lo,hi}{,.cc}.{u32,s32,u64,s64}",
    ],
    decode,
};

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Add,
    Subtract,
    AddLowProduct,
    AddHighProduct,
}

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let ty = spelling.only_type().filter(|&ty| is_integer(ty) && ty.bits() >= 32)?;
    let (reads_carry, writes_carry) = (spelling.name.ends_with('c'), spelling.take("cc"));
    let (step, count) = match spelling.name {
        _ if !reads_carry && !writes_carry => return None,
        "add" | "addc" => (Step::Add, 2),
        "sub" | "subc" => (Step::Subtract, 2),
        "mad" | "madc" => (spelling.take_one(&[("lo", Step::AddLowProduct), ("hi", Step::AddHighProduct)])?, 3),
        _ => return None,
    };
    let (bits, ones) = (ty.bits(), Integer::of(ty).ones());
    // An input that the instruction lacks is zero. The bit above the type is the carry, or the borrow.
    let sum = move |a: i128, b: i128, c: i128, d: i128| match step {
        Step::Add => (a & ones) + (b & ones) + c,
        Step::Subtract => (a & ones) - (b & ones) - c,
        Step::AddLowProduct => (a.wrapping_mul(b) & ones) + (c & ones) + d,
        Step::AddHighProduct => (a.wrapping_mul(b) >> bits & ones) + (c & ones) + d,
    };
    let mut inputs = vec![ty; count];
    inputs.extend(reads_carry.then_some(Type::Pred));
    let flow = if step == Step::AddHighProduct { Flow::Arithmetic } else { Flow::Carry };
    let mut semantics = Semantics::new(ty, &inputs, flow, rare!(|a, b, c, d| sum(a, b, c, d)));
    if writes_carry {
        semantics = semantics.with_output(Type::Pred, Flow::Arithmetic, rare!(|a, b, c, d| sum(a, b, c, d) >> bits));
    }
    Some(Semantics { reads_carry, writes_carry, ..semantics })
}
