//! The values in a block's registers.

mod algebra;
mod blend;
mod needed;
mod pattern;
mod register;
mod registers;
mod undefined;

pub(crate) use algebra::{ShapeCache, derive_shape, range};
pub(crate) use blend::blend_lanes;
pub(crate) use pattern::{CacheBudget, Patterns, ValueShape};
pub(crate) use register::{Rows, SavedValue, splat};
pub(crate) use registers::Registers;
pub(crate) use undefined::{Beside, Causes, MemoryNoise, UndefinedBits, UndefinedLanes, propagate};
