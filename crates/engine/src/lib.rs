//! Runs PTX kernels on a CPU, a whole block at a time, and tells observers what they do.
//!
//! A [`Program`] is lowered kernel by kernel (`lower`) to a compact form (`ir`). A [`Launch`] shares its blocks out among
//! workers (`schedule`), which run them (`interpret`) on `values` and `memory`, and send `events` to observers.
//!
//! Each module imports only those before it in this order: `names`, `random`, `memory`, `device`, `ir`, `config`,
//! `events`, `values`, `lower`, `interpret`, `schedule`. This crate knows no checker and no model of device.

mod config;
mod device;
mod events;
mod interpret;
mod ir;
mod lower;
pub mod memory;
mod names;
mod random;
mod schedule;
mod values;

pub use config::{AXES, Argument, Coverage, LaunchConfig};
pub use device::{DeviceState, Limits, NonFiniteOrigin, NonFiniteOrigins, TextureFault, TextureObject, TextureObjects};
pub use events::{
    Access, Activity, BadAccess, BlockObserver, Bulk, Column, Effect, Fault, FaultKind, FloatAdd, GANG_MEMBERS,
    GangAccess, GangRun, MEMBER_THREADS, Object, Observer, Outcome, PrintfProblem, Probe, Probed, Problem,
    RuntimeAnswer, RuntimeCall, RuntimeStore, SourceKind, StopReason, Synchronisation, Target, UndefinedSource,
    UndefinedUse, Waiting,
};
pub use ir::{
    AccessKind, Barrier, Completion, Dependence, Domain, Indexing, Kernel, Misuse, Scope, SharedArray, Site, Strength,
    Tally,
};
pub use lower::{LinkError, Program};
pub use names::demangle;
pub use schedule::{Launch, SpinGuard, SpinLock, Turn};
pub use warpcheck_alu::{Mask, set_bits, vectorised};
