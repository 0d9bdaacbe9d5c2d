//! The tensor cores' dot product of floating-point numbers.
//!
//! The products are exact and not normalised. They and the addend are aligned to the largest exponent among them, cut
//! off 25 bits below it, and summed exactly. The sum is cut off to `f32`, or rounded to `f16`. Fasi, Higham, Mikaitis
//! and Pranesh found this scheme in "Numerical behavior of NVIDIA tensor cores" (2021); the widths are the H100's.
//! With 8-bit factors, both the terms and an `f32` sum keep only 13 bits.

use crate::Element;
use crate::vector::{Kernel, Vector, WIDTH, dispatch};

/// The most elements in an operand.
pub(crate) const MOST_TERMS: usize = 512;
/// The most elements in an accumulator.
pub(crate) const MOST_SUMS: usize = 256;

const FRACTION_BITS: i32 = 25;
const NARROW_FRACTION_BITS: i32 = 13;
/// So low that a product with a zero never decides the alignment.
const ZERO_EXPONENT: i32 = -1000;

/// Two matrices, row by row, taken apart so that their products have `fraction_bits`.
pub(crate) struct Products {
    a: Terms<MOST_TERMS>,
    b: Terms<MOST_TERMS>,
    depth: usize,
    columns: usize,
    fraction_bits: i32,
}

impl Products {
    /// The values are the bits of `f32`s. `depth` is the number of A's columns.
    #[inline(always)]
    pub fn new(elements: [Element; 2], a: &[u32], b: &[u32], depth: usize) -> Self {
        let columns = b.len() / depth;
        let fraction_bits = if elements[0].bits() == 8 { NARROW_FRACTION_BITS } else { FRACTION_BITS };
        let (a, b) = (Terms::new(a, elements[0], fraction_bits / 2), Terms::new(b, elements[1], fraction_bits / 2 + 1));
        Self { a, b, depth, columns, fraction_bits }
    }

    /// Adds the products at `steps` along k, at most 16 pairs, to `sums`. What is not finite gives a meaningless sum.
    #[inline(always)]
    pub fn add_to(&self, sums: &mut [u32], steps: &[[usize; 2]], result: Element) {
        let mut terms = Terms::new(sums, result, self.fraction_bits);
        let mut second_halves = [0; MOST_SUMS];
        let least_top = if result == Element::F16 { -21 } else { -133 };
        let rows = sums.len() / self.columns;
        dispatch(Pass { products: self, steps, rows, least_top, sums: &mut terms, second_halves: &mut second_halves });
        let exact =
            terms.significand.iter().zip(&second_halves).zip(&terms.exponent).map(|((&first, &second), top)| {
                (f64::from(first) + f64::from(second)) * power_of_two(top.wrapping_sub(self.fraction_bits))
            });
        // Adding zero clears the sign of a zero, which the tensor cores never give.
        if result == Element::F16 {
            sums.iter_mut().zip(exact).for_each(|(sum, exact)| *sum = (round_to_f16(exact) + 0.0).to_bits());
        } else {
            let kept = u32::MAX << (23 - self.fraction_bits).max(0);
            sums.iter_mut().zip(exact).for_each(|(sum, exact)| *sum = (cut_to_f32(exact) + 0.0).to_bits() & kept);
        }
    }
}

struct Terms<const N: usize> {
    exponent: [i32; N],
    significand: [i32; N],
}

impl<const N: usize> Terms<N> {
    #[inline(always)]
    fn new(values: &[u32], element: Element, fraction_bits: i32) -> Self {
        let least_exponent = match element {
            Element::E4m3 => -6,
            Element::F16 | Element::E5m2 => -14,
            _ => -126,
        };
        let mut terms = Self { exponent: [0; N], significand: [0; N] };
        for ((&bits, exponent), significand) in values.iter().zip(&mut terms.exponent).zip(&mut terms.significand) {
            let field = (bits >> 23 & 0xff) as i32;
            let at_top = (bits & 0x7f_ffff | u32::from(field != 0) << 23) << 8;
            let own_exponent = field.max(1) - 127;
            let subnormality = own_exponent.max(least_exponent) - own_exponent;
            let magnitude = at_top.unbounded_shr((31 - fraction_bits).wrapping_add(subnormality) as u32) as i32;
            *exponent = if at_top == 0 { ZERO_EXPONENT } else { own_exponent.max(least_exponent) };
            *significand = if bits >> 31 == 0 { magnitude } else { magnitude.wrapping_neg() };
        }
        terms
    }

    #[inline(always)]
    fn one<V: Vector>(&self, index: usize) -> (V, V) {
        (V::splat(self.exponent[index % N]), V::splat(self.significand[index % N]))
    }

    #[inline(always)]
    fn group<V: Vector>(&self, start: usize) -> (V, V) {
        let group = start % N / WIDTH;
        (V::new(self.exponent.as_chunks().0[group]), V::new(self.significand.as_chunks().0[group]))
    }
}

/// Aligns and adds. Sixteen products could overflow an `i32`, so each sum is kept in two halves.
struct Pass<'a> {
    products: &'a Products,
    steps: &'a [[usize; 2]],
    rows: usize,
    least_top: i32,
    sums: &'a mut Terms<MOST_SUMS>,
    second_halves: &'a mut [i32; MOST_SUMS],
}

impl Kernel for Pass<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        let Products { a, b, depth, columns, .. } = self.products;
        let mut products = [[(V::splat(0), V::splat(0)); 2]; 16];
        for column in (0..*columns).step_by(WIDTH) {
            for row in 0..self.rows {
                let (start, row_start) = (row * columns + column, row * depth);
                let (exponent, significand) = self.sums.group::<V>(start);
                let mut top = exponent.max(V::splat(self.least_top));
                for (steps, products) in self.steps.iter().zip(&mut products) {
                    for (&k, product) in steps.iter().zip(products) {
                        let a = a.one::<V>(row_start.wrapping_add(k));
                        let b = b.group::<V>(k.wrapping_mul(*columns).wrapping_add(column));
                        *product = (a.0.add(b.0), a.1.mul(b.1));
                        top = top.max(product.0);
                    }
                }
                let mut halves = [significand.shrink(top.sub(exponent)), V::splat(0)];
                for products in products.iter().take(self.steps.len()) {
                    for (half, (exponent, product)) in halves.iter_mut().zip(products) {
                        *half = half.add(product.shrink(top.sub(*exponent)));
                    }
                }
                self.sums.exponent.as_chunks_mut().0[start / WIDTH] = top.lanes();
                self.sums.significand.as_chunks_mut().0[start / WIDTH] = halves[0].lanes();
                self.second_halves.as_chunks_mut().0[start / WIDTH] = halves[1].lanes();
            }
        }
    }
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits((exponent.wrapping_add(1023) as u64) << 52)
}

/// Rounds towards zero, except that an overflow gives infinity.
#[inline(always)]
fn cut_to_f32(sum: f64) -> f32 {
    let nearest = sum as f32;
    let went_outwards = (f64::from(nearest).abs() > sum.abs()) & (sum.abs() < power_of_two(128));
    f32::from_bits(nearest.to_bits().wrapping_sub(went_outwards.into()))
}

#[inline(always)]
fn round_to_f16(sum: f64) -> f32 {
    const LARGEST: f64 = 65504.0;
    // The last place of this number is that of the `f16`, so the addition does the rounding.
    let leading_bit = f64::from_bits(sum.to_bits() & f64::INFINITY.to_bits());
    let shifter = leading_bit.max(power_of_two(-14)) * power_of_two(52 - 10);
    let magnitude = sum.abs() + shifter - shifter;
    (if magnitude > LARGEST { f64::INFINITY } else { magnitude }).copysign(sum) as f32
}
