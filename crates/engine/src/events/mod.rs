//! What the engine tells those who watch a launch: observers, and the probe of a replay.

mod ending;
mod fault;
mod float_add;
mod gang;
mod observer;
mod probe;
mod runtime_call;

pub use ending::{Activity, Outcome, StopReason, Waiting};
pub use fault::{
    BadAccess, Fault, FaultKind, Object, PrintfProblem, Problem, SourceKind, UndefinedSource, UndefinedUse,
};
pub use float_add::FloatAdd;
pub use gang::{GANG_MEMBERS, GangAccess, GangRun, MEMBER_THREADS};
pub use observer::{Access, BlockObserver, Bulk, Observer, Synchronisation, Target};
pub use probe::{Column, Effect, Probe, Probed};
pub use runtime_call::{RuntimeAnswer, RuntimeCall, RuntimeStore};
