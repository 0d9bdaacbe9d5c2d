//! Finds where an operation makes a NaN or an infinity that its sources did not hand to it.

use std::cmp::Ordering;

use warpcheck_ptx::Type;

use crate::{Flow, Input, Lane, MOST_INPUTS, Mask, Operation, Row, vectorised};

impl Operation {
    /// The first active lane whose result is a NaN though no source is, or is infinite though every source is finite.
    pub fn first_non_finite(&self, output: &[Row], inputs: &[Input<'_>], active: &Mask) -> Option<usize> {
        if !matches!(self.flow, Flow::Arithmetic | Flow::Halves) {
            return None;
        }
        active.warps().find_map(|warp| {
            let (mut nans, mut infinities) = classify(self.output, &Input::by_lane(output), warp);
            for (&ty, input) in self.form.inputs.iter().zip(inputs) {
                if (nans | infinities) & active.word(warp) == 0 {
                    return None;
                }
                let (given_nans, given_infinities) = classify(ty, input, warp);
                (nans, infinities) = (nans & !given_nans, infinities & !given_nans & !given_infinities);
            }
            crate::set_bits((nans | infinities) & active.word(warp)).next().map(|lane| warp * 32 + lane)
        })
    }

    /// The same question about one lane.
    #[inline]
    pub fn is_newly_non_finite(&self, result: u64, inputs: [u64; MOST_INPUTS]) -> bool {
        let made = severity(self.output, result);
        made != Ordering::Less
            && matches!(self.flow, Flow::Arithmetic | Flow::Halves)
            && self.form.inputs.iter().zip(inputs).all(|(&ty, input)| severity(ty, input) < made)
    }

    /// Whether its result can be a NaN or an infinity at all.
    pub fn makes_floats(&self) -> bool {
        places(self.output).is_some()
    }

    pub fn is_nan(&self, result: u64) -> bool {
        severity(self.output, result) == Ordering::Greater
    }
}

/// How the largest element compares with infinity: a NaN is greater, and an integer less.
#[inline(always)]
fn severity(ty: Type, value: u64) -> Ordering {
    let Some((infinity, shifts)) = places(ty) else { return Ordering::Less };
    shifts.iter().fold(0, |largest, shift| (value >> shift & magnitude_mask(infinity)).max(largest)).cmp(&infinity)
}

/// The bits of infinity, and where the elements of the type start.
#[inline(always)]
fn places(ty: Type) -> Option<(u64, &'static [u32])> {
    Some(match ty {
        Type::F64 => (f64::INFINITY.to_bits(), &[0]),
        Type::F32 => (f32::INFINITY.to_bits().into(), &[0]),
        Type::F16 => (0x7c00, &[0]),
        Type::Bf16 => (0x7f80, &[0]),
        Type::F16x2 => (0x7c00, &[0, 16]),
        Type::Bf16x2 => (0x7f80, &[0, 16]),
        _ => return None,
    })
}

#[inline(always)]
fn magnitude_mask(infinity: u64) -> u64 {
    infinity | (infinity - 1)
}

/// The lanes of a warp that hold a NaN, and those that hold an infinity.
fn classify(ty: Type, input: &Input<'_>, warp: usize) -> (u32, u32) {
    let Some((infinity, shifts)) = places(ty) else { return (0, 0) };
    shifts.iter().fold((0, 0), |(nans, infinities), &shift| {
        let found = match ty {
            Type::F64 => above_and_at::<u64>(input.warp(warp), shift, infinity),
            _ => above_and_at::<u32>(input.warp(warp), shift, infinity),
        };
        (nans | found.0, infinities | found.1)
    })
}

vectorised! {
    fn above_and_at[L: Lane](lanes: &[L; 32], shift: u32, infinity: u64) -> (u32, u32) {
        let (mut above, mut at) = (0, 0);
        for (lane, &value) in lanes.iter().enumerate() {
            let magnitude = L::truncate(value.into() >> (shift & 16) & magnitude_mask(infinity));
            above |= u32::from(magnitude > L::truncate(infinity)) << lane;
            at |= u32::from(magnitude == L::truncate(infinity)) << lane;
        }
        (above, at)
    }
}
