//! Eight integers at once. The compiler does not vectorise short sums that stay in registers, so this is by hand.

pub(crate) const WIDTH: usize = 8;

/// The arithmetic wraps.
pub(crate) trait Vector: Copy {
    fn new(lanes: [i32; WIDTH]) -> Self;
    fn lanes(self) -> [i32; WIDTH];
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// Divides by a power of two, however large, and rounds towards zero.
    fn shrink(self, bits: Self) -> Self;

    #[inline(always)]
    fn splat(value: i32) -> Self {
        Self::new([value; WIDTH])
    }
}

/// A loop that is compiled for each kind of [`Vector`]. `run` must be `#[inline(always)]`.
pub(crate) trait Kernel {
    fn run<V: Vector>(self);
}

pub(crate) fn dispatch(kernel: impl Kernel) {
    #[cfg(target_arch = "x86_64")]
    if warpcheck_alu::simd::level() >= warpcheck_alu::simd::Level::Avx2 {
        // SAFETY: `level` found AVX2 on this processor.
        return unsafe { avx2::run(kernel) };
    }
    kernel.run::<[i32; WIDTH]>();
}

macro_rules! operations {
    ($wrapper:ident: $($name:ident = $implementation:expr,)*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Self {
            $wrapper!($implementation, self, other)
        }
    )*};
}

macro_rules! lane_by_lane {
    ($function:expr, $a:ident, $b:ident) => {
        std::array::from_fn(|lane| $function($a[lane], $b[lane]))
    };
}

impl Vector for [i32; WIDTH] {
    #[inline(always)]
    fn new(lanes: Self) -> Self {
        lanes
    }

    #[inline(always)]
    fn lanes(self) -> Self {
        self
    }

    operations! { lane_by_lane:
        add = i32::wrapping_add,
        sub = i32::wrapping_sub,
        mul = i32::wrapping_mul,
        max = Ord::max,
        shrink = shrink,
    }
}

#[inline(always)]
fn shrink(value: i32, bits: i32) -> i32 {
    (value.unsigned_abs().unbounded_shr(bits as u32) as i32).wrapping_mul(value.signum())
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{Kernel, Vector, WIDTH};

    #[target_feature(enable = "avx2")]
    pub fn run(kernel: impl Kernel) {
        kernel.run::<Avx2>();
    }

    #[derive(Clone, Copy)]
    struct Avx2(__m256i);

    macro_rules! intrinsic {
        ($function:expr, $a:ident, $b:ident) => {
            // SAFETY: only `run` names this type, and its caller has found AVX2.
            Self(unsafe { $function($a.0, $b.0) })
        };
    }

    impl Vector for Avx2 {
        #[inline(always)]
        fn new(lanes: [i32; WIDTH]) -> Self {
            Self(bytemuck::cast(lanes))
        }

        #[inline(always)]
        fn lanes(self) -> [i32; WIDTH] {
            bytemuck::cast(self.0)
        }

        operations! { intrinsic:
            add = _mm256_add_epi32,
            sub = _mm256_sub_epi32,
            mul = _mm256_mullo_epi32,
            max = _mm256_max_epi32,
            shrink = shrink,
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn shrink(values: __m256i, bits: __m256i) -> __m256i {
        _mm256_sign_epi32(_mm256_srlv_epi32(_mm256_abs_epi32(values), bits), values)
    }
}
