//! <https://docs.nvidia.com/cuda/parallel-thread-execution/#video-instructions>
//!
//! Compute capability 9.0 has no such instructions, and what the compiler puts in place of the scalar ones often
//! departs from the manual. This follows the GPU; `docs/conformance.md` lists the departures.

use warpcheck_ptx::Type::{self, S32, U32};

use super::Family;
use super::compare::Relation;
use crate::spelling::Spelling;
use crate::value::Integer;
use crate::{Flow, Semantics};

pub const FAMILY: Family = Family {
    title: "Video",
    forms: &[
        "{vadd,vsub,vabsdiff,vmin,vmax}.{u32,s32}.{u32,s32}.{u32,s32}{,.sat}{,.add,.min,.max}",
        "{vshl,vshr}.{u32,s32}.{u32,s32}.u32{,.sat}.{clamp,wrap}{,.add,.min,.max}",
        "vmad.{u32,s32}.{u32,s32}.{u32,s32}{,.po}{,.sat}{,.shr7,.shr15}",
        "vset.{u32,s32}.{u32,s32}.{eq,ne,lt,le,gt,ge}{,.add,.min,.max}",
        "{vadd,vsub,vavrg,vabsdiff,vmin,vmax}{2,4}.{u32,s32}.{u32,s32}.{u32,s32}{,.sat,.add}",
        "vset{2,4}.{u32,s32}.{u32,s32}.{eq,ne,lt,le,gt,ge}{,.add}",
    ],
    decode,
};

type Binary = Box<dyn Fn(i128, i128) -> i128 + Sync>;

fn decode(spelling: &mut Spelling<'_>) -> Option<Semantics> {
    let name = spelling.name.strip_prefix('v')?;
    let types = match (name.starts_with("set"), &spelling.types[..]) {
        (true, &[a, b]) => [a, a, b],
        (false, &[output, a, b]) => [output, a, b],
        _ => return None,
    };
    if !types.iter().all(|ty| matches!(ty, U32 | S32)) {
        return None;
    }
    match (name.strip_suffix('2'), name.strip_suffix('4')) {
        (Some(name), _) => packed(primary(spelling, name)?, spelling, types, 2),
        (_, Some(name)) => packed(primary(spelling, name)?, spelling, types, 4),
        _ if name == "mad" => multiply_add(spelling, types),
        _ => scalar(primary(spelling, name)?, spelling, types),
    }
}

fn primary(spelling: &mut Spelling<'_>, name: &str) -> Option<Binary> {
    Some(match name {
        "add" => Box::new(|a, b| a + b),
        "sub" => Box::new(|a, b| a - b),
        "absdiff" => Box::new(|a, b| (a - b).abs()),
        "min" => Box::new(i128::min),
        "max" => Box::new(i128::max),
        "avrg" => Box::new(|a, b| (a + b + i128::from(a + b >= 0)) >> 1),
        "shl" | "shr" => {
            let (clamps, is_left) = (spelling.take_clamp()?, name == "shl");
            Box::new(move |a, b| {
                let count = if clamps { b.clamp(0, 32) } else { b & 31 };
                if is_left { a << count } else { a >> count }
            })
        }
        "set" => {
            let relation = Relation::take(spelling, S32)?;
            Box::new(move |a, b| relation.admits(Some(a.cmp(&b))).into())
        }
        _ => return None,
    })
}

/// A byte, a half or the whole of a register.
#[derive(Clone, Copy)]
struct Part {
    range: Integer,
    index: u32,
}

impl Part {
    fn parse(selector: &str, ty: Type) -> Option<Self> {
        let (bits, index) = match selector.as_bytes() {
            [] => (32, 0),
            [b'b', digit @ b'0'..=b'3'] => (8, digit - b'0'),
            [b'h', digit @ b'0'..=b'1'] => (16, digit - b'0'),
            _ => return None,
        };
        Some(Self { range: Integer { bits, is_signed: ty.is_signed() }, index: index.into() })
    }

    fn read(self, register: i128) -> i128 {
        self.range.element(register, self.index)
    }

    fn merge(self, register: i128, value: i128) -> i128 {
        let shift = self.index * self.range.bits;
        register & !(self.range.ones() << shift) | (value & self.range.ones()) << shift
    }
}

fn scalar(primary: Binary, spelling: &mut Spelling<'_>, types: [Type; 3]) -> Option<Semantics> {
    let [output, first, second] = [0, 1, 2].map(|index| Part::parse(spelling.take_selector(index), types[index]));
    let (output, first, second) = (output?, first?, second?);
    let (saturates, is_merged) = (spelling.take("sat"), output.range.bits < 32);
    let secondary =
        spelling.take_one::<fn(i128, i128) -> i128>(&[("add", |a, b| a + b), ("min", i128::min), ("max", i128::max)]);
    let (is_shift, is_left_shift) = (spelling.name.starts_with("vsh"), spelling.name == "vshl");
    if is_shift && saturates && is_merged {
        // No rule was found for the GPU's answers to these.
        return None;
    }
    let keeps_32_bits = matches!(spelling.name, "vadd" | "vsub") || (is_shift && saturates);
    let kept = Integer { bits: if keeps_32_bits { 32 } else { 64 }, is_signed: true };
    let range = output.range;
    let body = rare!(|a, b, c| {
        let value = match primary(first.read(a), second.read(b)) {
            value if !saturates => value,
            value if is_merged => i128::from(value as u64).min(range.greatest()),
            value if is_left_shift => range.saturate(Integer { bits: 34, is_signed: true }.wrap(value)),
            value if range.is_signed => range.saturate(value),
            value => value.max(0),
        };
        let value =
            secondary.map_or(value, |secondary| secondary(Integer { bits: 64, ..range }.wrap(kept.wrap(value)), c));
        output.merge(c, if (range.bits, output.index) == (16, 1) { value >> 16 } else { value })
    });
    let count = if secondary.is_some() || is_merged { 3 } else { 2 };
    Some(Semantics::new(types[0], &[types[1], types[2], types[0]][..count], Flow::Arithmetic, body))
}

fn multiply_add(spelling: &mut Spelling<'_>, [output, a_type, b_type]: [Type; 3]) -> Option<Semantics> {
    let [a, b, c] = [1, 2, 3].map(|index| spelling.take_selector(index));
    let (negates_product, negates_addend) = (a.starts_with('-') != b.starts_with('-'), c == "-");
    let first = Part::parse(a.trim_start_matches('-'), a_type)?;
    let second = Part::parse(b.trim_start_matches('-'), b_type)?;
    let is_signed = a_type == S32 || b_type == S32 || negates_product || negates_addend;
    let (plus_one, saturates) = (spelling.take("po"), spelling.take("sat"));
    let scale = spelling.take_one(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let signed = |value: i128| i64::from(value as i32);
    let body = rare!(|a, b, c| {
        let product = signed(first.read(a)) * signed(second.read(b)) * if negates_product { -1 } else { 1 };
        let sum = product + signed(c) * if negates_addend { -1 } else { 1 } + i64::from(plus_one);
        let value = if is_signed { sum >> scale } else { (sum as u64 >> scale) as i64 };
        if saturates { Integer { bits: 32, is_signed }.saturate(value.into()) } else { value.into() }
    });
    (negates_addend || c.is_empty()).then(|| Semantics::new(output, &[a_type, b_type, output], Flow::Arithmetic, body))
}

fn packed(primary: Binary, spelling: &mut Spelling<'_>, types: [Type; 3], count: u32) -> Option<Semantics> {
    let [output, first, second] = types.map(|ty| Integer { bits: 32 / count, is_signed: ty.is_signed() });
    // A selector lists elements from the highest down. Those of the second source follow those of the first.
    let mut elements = |operand: usize, default: std::ops::Range<u32>| match spelling.take_selector(operand) {
        "" => Some(default.collect::<Vec<_>>()),
        selector => {
            let digits = selector.strip_prefix(if count == 2 { 'h' } else { 'b' })?;
            digits.chars().rev().map(|digit| digit.to_digit(if operand == 0 { count } else { 2 * count })).collect()
        }
    };
    let (written, firsts, seconds) = (elements(0, 0..count)?, elements(1, 0..count)?, elements(2, count..2 * count)?);
    if firsts.len() != count as usize || seconds.len() != count as usize {
        return None;
    }
    let (saturates, accumulates) = (spelling.take("sat"), spelling.take("add"));
    let body = rare!(|a, b, c| {
        let both = b << 32 | a;
        written.iter().fold(c, |result, &index| {
            let at = index as usize;
            let value = primary(first.element(both, firsts[at]), second.element(both, seconds[at]));
            let value = if saturates { output.saturate(value) } else { value };
            if accumulates { result + value } else { Part { range: output, index }.merge(result, value) }
        })
    });
    Some(Semantics::uniform(U32, 3, Flow::Arithmetic, body))
}
