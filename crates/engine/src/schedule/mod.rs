//! Shares a launch's blocks out among workers, and decides when each block runs.

mod dispatch;
mod gangs;
mod launch;
mod thread_places;
mod worker;

pub use launch::{Launch, Turn};

/// For what workers share and hold only briefly. A sleeping thread takes longer to wake than many a block to run.
pub type SpinLock<T> = spin::mutex::SpinMutex<T, spin::Yield>;
/// A [`SpinLock`] while it is held.
pub type SpinGuard<'a, T> = spin::mutex::SpinMutexGuard<'a, T, spin::Yield>;
