//! The kernel's additions in the kernel's order, a block to a task.

use std::ops::Add;

use rayon::prelude::*;

use crate::{PACK_BYTES, Shape, Summand, Sums, WARP};

pub fn sum<T: Summand>(values: &[T], shape: Shape) -> Sums<T::Total> {
    let subtotal = |block| block_sum(&thread_sums(values, shape, block));
    let of_block: Vec<_> = (0..shape.blocks).into_par_iter().map(subtotal).collect();
    let mut shares = vec![T::Total::default(); shape.threads];
    for (block, &subtotal) in of_block.iter().enumerate() {
        shares[block % shape.threads] = shares[block % shape.threads] + subtotal;
    }
    Sums { total: block_sum(&shares), of_block }
}

fn thread_sums<T: Summand>(values: &[T], shape: Shape, block: usize) -> Vec<T::Total> {
    let pack = PACK_BYTES / size_of::<T>();
    let (packed, leftover) = values.split_at(values.len() / pack * pack);
    let mut sums = vec![T::Total::default(); shape.threads];
    let mut add = |row: &[T], each: usize| {
        for (sum, share) in sums.iter_mut().zip(row.chunks_exact(each)) {
            *sum = share.iter().fold(*sum, |sum, &value| sum + value.into());
        }
    };
    packed.chunks(shape.threads * pack).skip(block).step_by(shape.blocks).for_each(|row| add(row, pack));
    if block == 0 {
        add(leftover, 1);
    }
    sums
}

fn block_sum<Total: Copy + Default + Add<Output = Total>>(of_thread: &[Total]) -> Total {
    warp_sum(&of_thread.chunks(WARP).map(warp_sum).collect::<Vec<_>>())
}

fn warp_sum<Total: Copy + Default + Add<Output = Total>>(values: &[Total]) -> Total {
    let mut lanes = [Total::default(); WARP];
    lanes[..values.len()].copy_from_slice(values);
    for distance in [16, 8, 4, 2, 1] {
        for lane in 0..distance {
            lanes[lane] = lanes[lane] + lanes[lane + distance];
        }
    }
    lanes[0]
}
