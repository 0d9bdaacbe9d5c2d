//! Decides what runs when: blocks among processors, and lanes within a block.

mod block;
mod cluster;
mod dispatch;
mod groups;
mod launch;
mod learned;
mod machine;
mod processor;
pub(crate) mod random;
mod watch;
mod whereabouts;

pub(crate) use block::{Block, Poll};
pub(crate) use groups::{Frame, Group, State};
pub(crate) use launch::LaunchState;
pub use launch::{Launch, LaunchConfig, Outcome, Turn};
pub(crate) use learned::Learned;
pub(crate) use machine::{Machine, Next, Step};
pub(crate) use processor::Processor;
