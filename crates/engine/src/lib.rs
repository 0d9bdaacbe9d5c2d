//! Runs PTX kernels on a CPU, a whole block at a time, and tells observers what they do.
//!
//! This crate knows no checker.

mod api;
mod fault;
pub mod memory;
mod observer;

pub use api::*;
pub use fault::*;
pub use observer::*;
pub use warpcheck_alu::Mask;
