//! Products of integers and of single bits.

use warpcheck_alu::{Row, vectorised};

use super::Multiply;
use crate::fused::MOST_SUMS;
use crate::vector::{Kernel, Vector, WIDTH, dispatch};

vectorised! {
    pub(super) fn multiply(form: &Multiply, saturates: bool, sources: [&[Row]; 3], results: &mut [Row]) {
        let products = products::<1024>(form, sources, |_| {});
        accumulate(form, &products, saturates, sources[2], results);
    }
}

pub(super) fn count_bits(form: &Multiply, is_xor: bool, sources: [&[Row]; 3], results: &mut [Row]) {
    // With a bit read as 1 or -1, the dot product is the number of bits that agree less the number that differ.
    let counts = if is_xor {
        let balances = products::<4096>(form, sources, |bit| *bit = (2 * *bit).wrapping_sub(1));
        balances.map(|balance| (form.a.columns as i32 - balance) / 2)
    } else {
        products::<4096>(form, sources, |_| {})
    };
    accumulate(form, &counts, false, sources[2], results);
}

/// A × B, which cannot overflow, after `adjust` has seen each element. An operand has at most `N` elements.
#[inline(always)]
fn products<const N: usize>(form: &Multiply, sources: [&[Row]; 3], adjust: impl Fn(&mut u32)) -> [i32; MOST_SUMS] {
    let (mut a, mut b, mut products) = ([0; N], [0; N], [0; MOST_SUMS]);
    form.a.gather(sources[0], &mut a);
    form.b.gather(sources[1], &mut b);
    a.iter_mut().chain(&mut b).for_each(adjust);
    let a = &bytemuck::cast_slice(&a)[..form.a.rows * form.a.columns];
    let (depth, groups) = (form.a.columns, form.b.columns / WIDTH);
    dispatch(Product { a, b: bytemuck::cast_slice(&b), depth, groups, products: products.as_chunks_mut().0 });
    products
}

#[inline(always)]
fn accumulate(form: &Multiply, products: &[i32; MOST_SUMS], saturates: bool, c: &[Row], results: &mut [Row]) {
    let mut sums = [0; MOST_SUMS];
    form.c.gather(c, &mut sums);
    for (sum, &product) in sums.iter_mut().zip(products) {
        *sum = if saturates { product.saturating_add(*sum as i32) as u32 } else { sum.wrapping_add_signed(product) };
    }
    form.d.scatter(&sums, results);
}

struct Product<'a> {
    a: &'a [i32],
    b: &'a [[i32; WIDTH]],
    depth: usize,
    /// In one row of B.
    groups: usize,
    products: &'a mut [[i32; WIDTH]],
}

impl Kernel for Product<'_> {
    #[inline(always)]
    fn run<V: Vector>(self) {
        for (row, products) in self.a.chunks_exact(self.depth).zip(self.products.chunks_exact_mut(self.groups)) {
            for (group, products) in products.iter_mut().enumerate() {
                let mut sum = V::splat(0);
                for (k, &a) in row.iter().enumerate() {
                    sum = sum.add(V::splat(a).mul(V::new(self.b[k * self.groups + group])));
                }
                *products = sum.lanes();
            }
        }
    }
}
