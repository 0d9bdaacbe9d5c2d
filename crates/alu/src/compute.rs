//! The two ways to run a scalar function over lanes: a vector loop of its own, or the one loop that rare forms share.

use std::fmt::{self, Debug, Formatter};
use std::marker::PhantomData;

use warpcheck_ptx::Type;

use crate::value::{Arguments, Integer, Value};
use crate::{Input, Lane, MOST_INPUTS, Mask, Row};

/// A [`Body`] with its own vector loop. The closure runs on inactive lanes too, so it must never panic.
macro_rules! fast {
    (|$($argument:ident: $type:ty),*| $body:expr) => {
        $crate::compute::Body::fast(#[inline(always)] move |($($argument,)*): ($($type,)*)| $body)
    };
}

/// A [`Body`] that sees each input as the exact integer that its type makes of it. The result is cut to its own type.
macro_rules! rare {
    (|$($argument:pat_param),*| $body:expr) => {
        $crate::compute::Body::Rare(Box::new(move |[$($argument,)* ..]| $body))
    };
}

pub trait Compute: Sync {
    fn scalar(&self, inputs: [u64; MOST_INPUTS]) -> u64;
    fn apply(&self, output: &mut [Row], inputs: &[Input<'_>; MOST_INPUTS], active: &Mask);
}

impl Debug for dyn Compute {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        formatter.write_str("..")
    }
}

type ExactFunction = Box<dyn Fn([i128; MOST_INPUTS]) -> i128 + Sync>;

/// What an operation computes.
pub enum Body {
    Fast(Box<dyn Compute>),
    Rare(ExactFunction),
}

impl Body {
    pub fn fast<A: Arguments, R: Value>(function: impl Fn(A) -> R + Copy + Sync + 'static) -> Self {
        Self::Fast(Box::new(Fast(function, PhantomData)))
    }

    pub fn finish(self, output: Type, inputs: &[Type]) -> &'static dyn Compute {
        match self {
            Self::Fast(compute) => Box::leak(compute),
            Self::Rare(function) => {
                let inputs = inputs.iter().copied().map(Integer::of).collect();
                let output = Integer { is_signed: output.is_signed() || output == Type::Pred, bits: output.bits() };
                Box::leak(Box::new(Rare { function, inputs, output }))
            }
        }
    }
}

struct Fast<F, A>(F, PhantomData<fn(A)>);

impl<A: Arguments, R: Value, F: Fn(A) -> R + Copy + Sync> Compute for Fast<F, A> {
    fn scalar(&self, inputs: [u64; MOST_INPUTS]) -> u64 {
        self.0(A::from_scalars(inputs)).to_lane().into()
    }

    fn apply(&self, output: &mut [Row], inputs: &[Input<'_>; MOST_INPUTS], active: &Mask) {
        each_warp::<A, R, F>(output, inputs, active.warp_bits(), &self.0);
    }
}

crate::vectorised! {
    fn each_warp[A: Arguments, R: Value, F: Fn(A) -> R](
        output: &mut [Row],
        inputs: &[Input<'_>; MOST_INPUTS],
        warps: u32,
        function: &F,
    ) {
        let output = R::Lane::warps_mut(output);
        for warp in crate::set_bits(warps) {
            let (results, arguments) = (&mut output[warp], A::warp(inputs, warp));
            let mut lane = 0;
            while lane < 32 {
                results[lane] = function(A::lane(arguments, lane)).to_lane();
                lane += 1;
            }
        }
    }
}

struct Rare {
    function: ExactFunction,
    inputs: Vec<Integer>,
    output: Integer,
}

impl Rare {
    fn evaluate(&self, input: impl Fn(usize, Integer) -> u64) -> u64 {
        let mut values = [0; MOST_INPUTS];
        for (index, &ty) in self.inputs.iter().enumerate() {
            values[index] = ty.wrap(input(index, ty).into());
        }
        let result = self.output.wrap((self.function)(values));
        if self.output.bits == 64 { result as u64 } else { (result as u32).into() }
    }
}

impl Compute for Rare {
    fn scalar(&self, inputs: [u64; MOST_INPUTS]) -> u64 {
        self.evaluate(|index, _| inputs[index])
    }

    fn apply(&self, output: &mut [Row], inputs: &[Input<'_>; MOST_INPUTS], active: &Mask) {
        for lane in active.lanes() {
            let result = self.evaluate(|index, ty| inputs[index].lane(ty.bits == 64, lane));
            if self.output.bits == 64 {
                u64::warps_mut(output)[lane / 32][lane % 32] = result;
            } else {
                output[lane / 32].0[lane % 32] = result as u32;
            }
        }
    }
}
