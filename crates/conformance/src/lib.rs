//! Checks warpcheck's arithmetic against answers recorded on a GPU. `docs/conformance.md` says how to use it.

pub mod answers;
pub mod forms;
pub mod kernel;
pub mod operands;

/// The sets of operands that each form is given.
pub const SAMPLES: usize = 2048;
