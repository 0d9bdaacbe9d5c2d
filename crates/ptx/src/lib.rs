//! PTX text and its container, parsed to a validated module with source positions.
//!
//! This crate knows nothing of execution, and so nothing of which opcodes exist or what operands they take.

pub mod container;
mod debug;
mod error;
mod lexer;
pub mod limits;
mod module;
mod parser;
mod types;

pub use error::Error;
pub use module::*;
pub use parser::parse;
pub use types::{Space, Type};
