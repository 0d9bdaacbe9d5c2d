use std::ops::Range;

use gpu_common::driver::{DeviceRepr, ValidAsZeroBits};
use gpu_common::{Result, require};

use crate::Spec;

/// One filter of a batch, as the kernels see it. The poles of all filters lie one after another.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Job {
    pub epsilon: f64,
    pub order: u32,
    first_pole: u32,
}

// SAFETY: it is plain data, laid out as the kernel's struct.
unsafe impl DeviceRepr for Job {}
// SAFETY: as above.
unsafe impl ValidAsZeroBits for Job {}

impl Job {
    /// The jobs, and the number of poles in all.
    pub fn lay_out(specs: impl Iterator<Item = Spec>) -> Result<(Vec<Job>, usize)> {
        const MOST_POLES: u32 = 100_000_000;
        let (mut jobs, mut first_pole) = (Vec::new(), 0);
        for Spec { order, epsilon } in specs {
            jobs.push(Job { epsilon, order, first_pole });
            first_pole += order;
            require!(first_pole <= MOST_POLES, "a batch may have at most {MOST_POLES} poles");
        }
        Ok((jobs, first_pole as usize))
    }

    pub fn poles(&self) -> Range<usize> {
        self.first_pole as usize..(self.first_pole + self.order) as usize
    }
}
