//! The context's settings and its life: limits, reset, and the end of the process.

use std::sync::atomic::Ordering;

use warpcheck_report::Record;

use crate::process::{self, reporter};
use crate::{Code, Error, Result, Runtime, registry, require};

/// Settings that the program can read back. Only the limits on the stack, the heap and pending launches have an effect.
pub struct Options {
    pub flags: u32,
    pub cache_config: i32,
    pub shared_bank_config: i32,
    limits: [u64; 8],
}

impl Default for Options {
    fn default() -> Self {
        let limits = [1024, 8_650_752, 8 << 20, 0, 2048, 64, 9_830_400, 232_448];
        Self { flags: 0, cache_config: 0, shared_bank_config: 1, limits }
    }
}

/// Numbered as in both APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit(pub u32);

impl Limit {
    pub const STACK: Self = Self(0);
    pub const HEAP: Self = Self(2);
    const SYNC_DEPTH: Self = Self(3);
    pub(crate) const PENDING: Self = Self(4);

    fn index(self) -> Result<usize> {
        require(self.0 < 8, || format!("there is no limit {}", self.0))?;
        if self == Self::SYNC_DEPTH {
            return Err(Error::answer(Code::UnsupportedLimit, "kernels cannot synchronise the device on an H100"));
        }
        Ok(self.0 as usize)
    }
}

const LARGEST_STACK: u64 = 512 << 10;

impl Runtime {
    pub fn limit(&self, limit: Limit) -> Result<u64> {
        Ok(self.options.lock().limits[limit.index()?])
    }

    pub fn set_limit(&self, limit: Limit, mut value: u64) -> Result<()> {
        let index = limit.index()?;
        if limit == Limit::STACK {
            require(value <= LARGEST_STACK, || format!("a thread's stack has at most {LARGEST_STACK} bytes"))?;
            value = value.next_multiple_of(16);
            self.device.set_stack_limit(value);
        } else if limit == Limit::HEAP {
            self.device.set_heap_limit(value);
        }
        self.options.lock().limits[index] = value;
        Ok(())
    }

    /// Destroys all that the context holds. As on an H100, that does not revive a device whose kernel has failed.
    pub fn reset(&'static self) -> Result<()> {
        if self.synchronise().is_err() {
            self.sticky.store(Code::DevicesUnavailable as i32, Ordering::Relaxed);
            return Ok(());
        }
        self.streams.clear();
        self.events.clear();
        self.forget_textures();
        self.free_all();
        let defaults = Options::default();
        for limit in [Limit::STACK, Limit::HEAP] {
            self.set_limit(limit, defaults.limits[limit.index()?])?;
        }
        *self.options.lock() = defaults;
        registry::reload(self)
    }

    /// Runs what is still queued, so that it is checked too, and reports leaks.
    pub(crate) fn finish_process(&'static self) {
        let has_failed = self.drain();
        self.comparer.get().inspect(|comparer| comparer.finish(has_failed));
        if !self.device.take_printed().is_empty() {
            let remark = "the program ended without synchronising, so some of its kernels' printf output is lost";
            reporter().write(Record::Remark(remark.into()));
        }
        if !has_failed && !crate::error::has_refused() && !process::settings().skip.memory {
            self.report_leaks();
        }
        self.write_totals();
    }

    pub(crate) fn write_totals(&self) {
        reporter().flush_counts();
        self.launches.write_totals();
    }
}
