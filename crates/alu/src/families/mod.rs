//! The instructions, one module for each section of the PTX manual.
//!
//! To add a form, spell it in its family's `forms` and decode it in the same file. The conformance suite then asks for
//! the GPU's answers to it.

use warpcheck_numeric::Format;
use warpcheck_ptx::Type;

use crate::Semantics;
use crate::spelling::Spelling;

/// Evaluates `$body` with `$name` as the Rust type that the table pairs with `$ty`, or returns `None`.
macro_rules! with_type {
    ($ty:expr, $name:ident in [$($($variant:ident)|+ => $rust:ty),*], $body:expr) => {
        match $ty {
            $($(Type::$variant)|+ => {
                type $name = $rust;
                $body
            })*
            _ => return None,
        }
    };
    ($ty:expr, $name:ident: integer, $body:expr) => {
        with_type!($ty, $name in [U16 | B16 => u16, S16 => i16, U32 | B32 => u32, S32 => i32, U64 | B64 => u64, S64 => i64], $body)
    };
    // For operations that ignore the sign, which then matters only where a result is extended to its lane.
    ($ty:expr, $name:ident: bits, $body:expr) => {
        with_type!($ty, $name in [U16 | B16 => u16, S16 => i16, U32 | S32 | B32 => u32, U64 | S64 | B64 => u64], $body)
    };
}

mod bits;
mod carry;
mod compare;
mod convert;
mod double;
mod half;
mod integer;
mod logic;
mod single;
mod video;

/// A group of instructions that are supported.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    pub title: &'static str,
    /// Spellings in which `{a,b}` is a choice, as in a shell. An empty alternative makes it optional.
    pub forms: &'static [&'static str],
    decode: fn(&mut Spelling<'_>) -> Option<Semantics>,
}

/// Every instruction that [`crate::decode`] knows.
pub fn families() -> &'static [Family] {
    &[
        integer::FAMILY,
        carry::FAMILY,
        bits::FAMILY,
        logic::FAMILY,
        compare::FAMILY,
        single::FAMILY,
        double::FAMILY,
        half::FAMILY,
        convert::FAMILY,
        video::FAMILY,
    ]
}

pub fn decode(opcode: &str, selectors: &[&str]) -> Option<Semantics> {
    families().iter().find_map(|family| {
        let mut spelling = Spelling::new(opcode, selectors);
        (family.decode)(&mut spelling).filter(|_| spelling.is_used_up())
    })
}

impl Family {
    /// Each form with its choices written out.
    pub fn opcodes(&self) -> impl Iterator<Item = String> {
        self.forms.iter().flat_map(|form| expand(form))
    }
}

fn expand(form: &str) -> Vec<String> {
    let Some((head, (choices, tail))) =
        form.split_once('{').and_then(|(head, rest)| Some((head, rest.split_once('}')?)))
    else {
        return vec![form.to_owned()];
    };
    choices.split(',').flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}

/// The format of a floating-point type, or of each element of a packed one.
pub fn format_of(ty: Type) -> Option<Format> {
    Some(match ty {
        Type::F64 => Format::F64,
        Type::F32 => Format::F32,
        Type::Tf32 => Format::TF32,
        Type::F16 | Type::F16x2 => Format::F16,
        Type::Bf16 | Type::Bf16x2 => Format::BF16,
        Type::E4m3x2 => Format::E4M3,
        Type::E5m2x2 => Format::E5M2,
        _ => return None,
    })
}

/// Whether a type is a signed or an unsigned integer, as opposed to untyped bits.
fn is_integer(ty: Type) -> bool {
    ty.is_signed() || matches!(ty, Type::U8 | Type::U16 | Type::U32 | Type::U64)
}
