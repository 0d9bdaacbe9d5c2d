//! The kinds of finding.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    InvalidFree,
    Misaligned,
    Assert,
    WrongMemory,
    Uninitialized,
    InvalidLaunch,
    ApiError,
    PrintfFormat,
    Leak,
    DataRace,
    BarrierDivergence,
    Deadlock,
    Mismatch,
    Rounding,
    NonFinite,
}
