//! Loads, stores, atomics and bulk copies: finding the object, checking bounds, moving values, telling observers.

mod address;
mod atomic;
mod bad_access;
mod bulk;
mod cache;
mod cached_load;
mod extent;
mod layouts;
mod load;
mod load_parts;
mod locate;
mod measure;
mod observe;
mod placed;
mod scattered;
mod staging;
mod store;
mod store_undefined;
mod wide_atomic;

pub(crate) use address::{EVERY_OBSERVER, Part, Request, generic};
pub(crate) use bad_access::object_at;
pub(crate) use cache::AccessCache;
pub(crate) use cached_load::CachedLoad;
pub(crate) use extent::MemoryObject;
pub(crate) use load_parts::LoadedElement;
pub(crate) use locate::{INDEX_INPUT, Indexed};
pub(crate) use observe::{Details, watchers_of};
pub(crate) use placed::PlacedAccess;
