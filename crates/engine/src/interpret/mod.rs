//! Runs one block. Each instruction runs once for all the lanes that are at it; `interpreter.rs` has the loop.

mod access;
mod block;
mod caches;
mod calls;
mod compute;
mod control;
mod domain;
mod gang;
mod interpreter;
mod launch;
mod local_objects;
mod overflow;
mod packed;
mod perform;
mod probing;
mod special;
mod sync;
mod texture;
mod trace;
mod undefined;
mod warp;

pub(crate) use access::object_at;
pub(crate) use block::{Block, Cluster, GroupState, HangProof};
pub(crate) use caches::KernelCaches;
pub(crate) use gang::{Gang, MEMBERS};
pub(crate) use interpreter::{Interpreter, Pause};
pub(crate) use launch::LaunchState;
pub(crate) use overflow::has_huge_buffer;
