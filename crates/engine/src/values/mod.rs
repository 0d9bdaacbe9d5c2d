//! The values in a block's registers.

mod algebra;
mod pattern;
mod register;
mod registers;
mod taint;

pub(crate) use algebra::{Habit, derive_shape};
pub(crate) use pattern::{Credit, Patterns, Shape};
pub(crate) use register::{Rows, lane_bits};
pub(crate) use registers::Registers;
pub(crate) use taint::{Causes, Stain, Taint, UNWRITTEN, WRITTEN, propagate};
