//! What each lowered operation does, by family. Each runs once for all the lanes that are at it.

mod address;
mod atomic;
mod bad_access;
mod barrier;
mod builtins;
mod call;
mod cluster;
mod compute;
mod control;
mod extent;
mod layouts;
mod load;
mod locate;
mod matrix;
mod mbarrier;
mod measure;
mod printf;
mod printf_format;
mod probing;
mod runtime_call;
mod special;
mod store;
mod texture;
mod texture_direct;
mod texture_fetch;
mod undefined;
mod warp;
mod warp_table;

pub(crate) use bad_access::object_at;
pub(crate) use barrier::Barriers;
pub(crate) use locate::Locator;
pub(crate) use texture::{ImageOp, Query};
pub(crate) use texture_fetch::{DetailForm, Fetch, Footprints};
pub(crate) use warp::Exchange;
