//! Products of `f64`, which are a chain of fused multiply-adds along k.

use warpcheck_alu::{Row, vectorised};
use warpcheck_numeric::{Format, Rounding};

use super::Multiply;
use crate::Fragment;

const COLUMNS: usize = 8;
const MOST_ROWS: usize = 16;
const MOST_STEPS: usize = 16;

vectorised! {
    pub(super) fn multiply(form: &Multiply, rounding: Rounding, sources: [&[Row]; 3], results: &mut [Row]) {
        let a: [f64; MOST_ROWS * MOST_STEPS] = gather(&form.a, sources[0]);
        let b: [f64; MOST_STEPS * COLUMNS] = gather(&form.b, sources[1]);
        let mut sums: [f64; MOST_ROWS * COLUMNS] = gather(&form.c, sources[2]);
        let rows = a.chunks_exact(form.a.columns).take(form.a.rows);
        for (row, sums) in rows.zip(sums.as_chunks_mut::<COLUMNS>().0) {
            for (&a, b) in row.iter().zip(b.as_chunks::<COLUMNS>().0) {
                let nearest: [f64; COLUMNS] = std::array::from_fn(|i| a.mul_add(b[i], sums[i]));
                let is_plain = nearest.iter().fold(rounding == Rounding::NearestEven, |all, sum| all & !sum.is_nan());
                *sums = if is_plain { nearest } else { std::array::from_fn(|i| exact(a, b[i], sums[i], rounding)) };
            }
        }
        for (result, place) in bytemuck::cast_slice_mut(results).iter_mut().zip(form.d.wide_places()) {
            *result = sums[place];
        }
    }
}

#[inline(always)]
fn gather<const N: usize>(fragment: &Fragment, registers: &[Row]) -> [f64; N] {
    let mut matrix = [0.0; N];
    for (place, &value) in fragment.wide_places().zip(bytemuck::cast_slice(registers)) {
        matrix[place % N] = value;
    }
    matrix
}

#[cold]
fn exact(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    const QUIET: u64 = 1 << 51;
    const INVALID: u64 = 0xfff8 << 48;
    if a.mul_add(b, c).is_nan() {
        return f64::from_bits([b, c, a].into_iter().find(|x| x.is_nan()).map_or(INVALID, |nan| nan.to_bits() | QUIET));
    }
    let [a, b, c] = [a, b, c].map(|value| Format::F64.decode(value.to_bits()));
    f64::from_bits(Format::F64.encode(a.times(b).plus(c, rounding), rounding))
}
