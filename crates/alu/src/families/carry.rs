//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#extended-precision-arithmetic-instructions>

use warpcheck_ptx::Type;

use super::{Family, is_integer};
use crate::spelling::Spelling;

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

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let ty = spelling.only_type().filter(|&ty| is_integer(ty) && ty.bits() >= 32)?;
    let (name, reads_carry, writes_carry) = (spelling.name, spelling.name.ends_with('c'), spelling.take("cc"));
    /// The bodies for the sum of two terms and a carry, and for the carry out of it.
    macro_rules! chain {
        ($word:ty, |$($argument:ident: $type:ty),*| $terms:expr) => {{
            let add = std::convert::identity(#[inline(always)] move |$($argument: $type),*| {
                let (first, second, carry): ($word, $word, bool) = $terms;
                let partial = first.wrapping_add(second);
                (partial.wrapping_add(carry.into()), (partial < first) | carry & (partial == !0))
            });
            (fast!(|$($argument: $type),*| add($($argument),*).0), fast!(|$($argument: $type),*| add($($argument),*).1))
        }};
    }
    let (count, flow, (sum, carry)) = match name {
        _ if !reads_carry && !writes_carry => return None,
        "add" | "addc" | "sub" | "subc" => {
            // A subtraction adds the complement, so on the GPU, unlike in the manual, the flag is clear after a borrow.
            // Only a chain that mixes additions with subtractions can tell.
            let subtracts = name.starts_with("sub");
            (
                2,
                Flow::Carry,
                with_type!(ty, T in [U32 | S32 => u32, U64 | S64 => u64], chain!(T, |a: T, b: T, carry: bool| {
                    (a, if subtracts { !b } else { b }, if reads_carry { carry } else { subtracts })
                })),
            )
        }
        "mad" | "madc" => {
            let (shift, flow) =
                spelling.take_one(&[("lo", (0, Flow::Carry)), ("hi", (ty.bits(), Flow::Arithmetic))])?;
            macro_rules! product {
                ($factor:ty, $wide:ty, $word:ty) => {
                    chain!($word, |a: $factor, b: $factor, c: $word, carry: bool| {
                        (((<$wide>::from(a) * <$wide>::from(b)) >> shift) as $word, c, reads_carry & carry)
                    })
                };
            }
            let bodies = match ty {
                Type::U32 => product!(u32, u64, u32),
                Type::S32 => product!(i32, i64, u32),
                Type::U64 => product!(u64, u128, u64),
                _ => product!(i64, i128, u64),
            };
            (3, flow, bodies)
        }
        _ => return None,
    };
    let mut inputs = vec![ty; count];
    inputs.extend(reads_carry.then_some(Type::Pred));
    let semantics = Semantics { reads_carry, writes_carry, ..Semantics::new(ty, &inputs, flow, sum) };
    Some(if writes_carry { semantics.with_output(Type::Pred, Flow::Arithmetic, carry) } else { semantics })
}
