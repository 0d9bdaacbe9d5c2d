//! The double digest problem: order the fragments that two enzymes cut from a linear molecule, so that they explain
//! the fragments of both together.

mod chain;
pub mod drawing;
mod engine;
pub mod exact;
pub mod groups;
pub mod lists;
mod puzzle;
mod random;
mod search;

pub use puzzle::{Map, Orders, Puzzle, lehmer_rank};
pub use random::{Generator, Random};
pub use search::{Method, Observer, Outcome, Round, Settings, solve};

/// No search keeps more solutions than this.
pub const MOST_SOLUTIONS: usize = 1_000_000;
