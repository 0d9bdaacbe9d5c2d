//! Operations that the lanes of a warp do together.

mod exchange;
mod matrix;
mod table;
mod whole;

pub(crate) use exchange::Exchange;
pub(crate) use table::{Route, shuffle_sources, shuffle_width};
