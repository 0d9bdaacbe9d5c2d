//! PTX text and its container, parsed to a validated module with source positions.
//!
//! This crate knows nothing of execution.

mod module;
mod types;

pub use module::*;
pub use types::{Space, Type};
