//! Products whose sums are `f32` or `f16`.

use warpcheck_alu::{Row, vectorised};
use warpcheck_numeric::half;

use super::Multiply;
use crate::Element;
use crate::fused::{MOST_SUMS, MOST_TERMS, Products};

const NAN: u32 = 0x7fff_ffff;

/// The three sources as the bits of `f32` values, row by row.
struct Matrices {
    a: [u32; MOST_TERMS],
    b: [u32; MOST_TERMS],
    c: [u32; MOST_SUMS],
}

vectorised! {
    pub(super) fn fused(form: &Multiply, passes: &[Vec<usize>], is_widened: bool, sources: [&[Row]; 3], results: &mut [Row]) {
        let mut matrices = Matrices { a: [0; MOST_TERMS], b: [0; MOST_TERMS], c: [0; MOST_SUMS] };
        matrices.gather(form, sources);
        let Multiply { a, b, c, d, .. } = form;
        let (a_values, b_values) = (&matrices.a[..a.rows * a.columns], &matrices.b[..b.rows * b.columns]);
        let products = Products::new(if is_widened { [Element::F16; 2] } else { [a.element, b.element] }, a_values, b_values, a.columns);
        let is_finite = all_finite(a_values) & all_finite(b_values);
        let precision = if c.element == d.element { d.element } else { Element::F32 };
        let mut sums = if is_widened { [0; MOST_SUMS] } else { matrices.c };
        let sum_count = d.rows * d.columns;
        for steps in passes {
            let addends = (!(is_finite && all_finite(&sums[..sum_count]))).then(|| sums.to_vec());
            products.add_to(&mut sums[..sum_count], steps.as_chunks().0, precision);
            if let Some(addends) = &addends {
                matrices.override_non_finite(form, steps, addends, &mut sums[..sum_count]);
            }
        }
        if is_widened {
            for (sum, &addend) in sums.iter_mut().zip(&matrices.c) {
                *sum = (f32::from_bits(*sum) + f32::from_bits(addend)).to_bits();
            }
        }
        finish(form, &mut sums, results);
    }
}

pub(super) fn quad_pairs(form: &Multiply, sources: [&[Row]; 3], results: &mut [Row]) {
    let mut matrices = Matrices { a: [0; MOST_TERMS], b: [0; MOST_TERMS], c: [0; MOST_SUMS] };
    matrices.gather(form, sources);
    let zero = if form.d.element == Element::F16 { -0.0 } else { 0.0 };
    let mut sums = std::array::from_fn(|index| {
        // A product of two `f16` is exact in `f32`, so there is nothing to fuse.
        let products = (0..form.a.columns).map(|k| matrices.product(form, index, k) as f32);
        (products.fold(zero, |sum, product| sum + product) + f32::from_bits(matrices.c[index])).to_bits()
    });
    finish(form, &mut sums, results);
}

impl Matrices {
    #[inline(always)]
    fn gather(&mut self, form: &Multiply, [a, b, c]: [&[Row]; 3]) {
        form.a.gather(a, &mut self.a);
        form.b.gather(b, &mut self.b);
        form.c.gather(c, &mut self.c);
    }

    /// One of the products that make up an element of D.
    fn product(&self, form: &Multiply, index: usize, k: usize) -> f64 {
        let (row, column) = (index / form.d.columns, index % form.d.columns);
        let (a, b) = (self.a[row * form.a.columns + k], self.b[k * form.b.columns + form.first_column(row) + column]);
        f64::from(f32::from_bits(a)) * f64::from(f32::from_bits(b))
    }

    /// Infinities and NaNs follow the usual rules, and finite terms cannot overflow an `f64`.
    #[cold]
    fn override_non_finite(&self, form: &Multiply, steps: &[usize], addends: &[u32], sums: &mut [u32]) {
        for (index, sum) in sums.iter_mut().enumerate() {
            let products: f64 = steps.iter().map(|&k| self.product(form, index, k)).sum();
            let plain = products + f64::from(f32::from_bits(addends[index]));
            if !plain.is_finite() {
                *sum = (plain as f32).to_bits();
            }
        }
    }
}

#[inline(always)]
fn all_finite(values: &[u32]) -> bool {
    values.iter().fold(0, |largest, bits| (bits << 1).max(largest)) < f32::INFINITY.to_bits() << 1
}

#[inline(always)]
fn finish(form: &Multiply, sums: &mut [u32; MOST_SUMS], results: &mut [Row]) {
    if form.d.element == Element::F16 {
        sums.iter_mut().for_each(|sum| *sum = half::f32_to_f16(f32::from_bits(*sum)));
    } else {
        sums.iter_mut().for_each(|sum| *sum = if f32::from_bits(*sum).is_nan() { NAN } else { *sum });
    }
    form.d.scatter(sums, results);
}
