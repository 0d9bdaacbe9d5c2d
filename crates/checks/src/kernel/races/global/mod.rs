//! The history of global memory during one launch. It exists only for the pages touched of buffers that can race.

mod buffer;
mod cell;
mod cells;
mod deferred;
mod gang;
mod log;
mod marks;
mod slots;
mod summary;
mod uses;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_engine::memory::{Allocation, Located, MemoryKind};
use warpcheck_engine::{Access, AccessKind, DeviceState, Kernel, LaunchConfig, SpinLock};

use super::check::AccessCheck;
use super::quota::Pool;
use buffer::BufferShadow;
use deferred::Deferral;
use log::Log;
use marks::{KindCache, Kinds, MarkFactory};

/// The histories of all the buffers that a launch uses.
pub(super) struct GlobalShadow {
    /// The bases of the buffers that the launch can write, if they are known.
    written: Option<Vec<u64>>,
    /// Likewise of those that it can access in a way that may race.
    exposed: Option<Vec<u64>>,
    buffers: Mutex<FxHashMap<u64, Arc<WatchedBuffer>>>,
    pool: Arc<Pool>,
    kinds: Kinds,
    statuses: Mutex<Vec<Arc<StoreStatus>>>,
}

impl GlobalShadow {
    pub fn new(device: &DeviceState, kernel: &Kernel, config: &LaunchConfig, pool: &Arc<Pool>) -> Self {
        let base = |pointer| match device.memory.locate(pointer) {
            Located::Inside(buffer) => Some(buffer.allocation.base),
            Located::Outside(nearest) => nearest.map(|allocation| allocation.base),
            _ => None,
        };
        let [written, exposed] = [&kernel.reach.written, &kernel.reach.exposed]
            .map(|pointers| Some(pointers.addresses(&config.parameters)?.into_iter().filter_map(base).collect()));
        let (buffers, statuses) = Default::default();
        Self { written, exposed, buffers, pool: pool.clone(), kinds: Kinds::new(config), statuses }
    }

    pub fn add_store_status(&self) -> Arc<StoreStatus> {
        let store_status = Arc::new(StoreStatus::default());
        self.statuses.lock().push(store_status.clone());
        store_status
    }

    /// Waits until the stores that other workers have recorded are in memory. Of two workers that wait for each other
    /// the first goes on, and is told that memory is not settled.
    pub fn await_stores(&self, own: &Arc<StoreStatus>) -> bool {
        own.0.store(WAITING, Release);
        let statuses = self.statuses.lock().clone();
        let own_index = statuses.iter().position(|store_status| Arc::ptr_eq(store_status, own)).unwrap_or(0);
        let mut is_settled = true;
        for (index, store_status) in statuses.iter().enumerate().filter(|&(index, _)| index != own_index) {
            loop {
                match store_status.0.load(Acquire) {
                    IDLE => break,
                    WAITING if index > own_index => break is_settled = false,
                    _ => std::thread::yield_now(),
                }
            }
        }
        is_settled
    }

    #[inline]
    fn cached_need<'a>(&self, needs: &'a mut FxHashMap<u64, Need>, allocation: &Allocation) -> &'a mut Need {
        needs.entry(allocation.base).or_insert_with(|| self.need_of(allocation))
    }

    #[inline]
    fn need_for<'a>(
        &self,
        needs: &'a mut FxHashMap<u64, Need>,
        allocation: &Allocation,
        access: &Access<'_>,
    ) -> &'a Need {
        let need = self.cached_need(needs, allocation);
        // A pointer may have strayed from one buffer into another.
        let is_unforeseen = match need {
            Need::OnlyRead => access.kind != AccessKind::Read,
            Need::OnlyAtomic => access.strength.is_exposed(),
            Need::Shadow(..) => false,
        };
        if is_unforeseen {
            *need = self.shadow_of(allocation);
        }
        need
    }

    fn need_of(&self, allocation: &Allocation) -> Need {
        let is_among = |bases: &Option<Vec<u64>>| bases.as_ref().is_none_or(|it| it.contains(&allocation.base));
        if allocation.kind == MemoryKind::Constant || !is_among(&self.written) {
            Need::OnlyRead
        } else if is_among(&self.exposed) {
            self.shadow_of(allocation)
        } else {
            Need::OnlyAtomic
        }
    }

    #[cold]
    fn shadow_of(&self, allocation: &Allocation) -> Need {
        let new = || Arc::new(WatchedBuffer { deferral: Deferral::new(allocation.len), history: OnceLock::new() });
        let buffer = self.buffers.lock().entry(allocation.base).or_insert_with(new).clone();
        let log = buffer.deferral.new_log(&self.pool);
        Need::Shadow(buffer, log)
    }
}

/// Whether a buffer needs a history.
enum Need {
    OnlyRead,
    OnlyAtomic,
    /// With this block observer's log.
    Shadow(Arc<WatchedBuffer>, Arc<SpinLock<Log>>),
}

/// A buffer whose accesses can race.
struct WatchedBuffer {
    deferral: Deferral,
    history: OnceLock<BufferShadow>,
}

/// One block's copy of the shadows, so that it need not take the launch's locks.
#[derive(Default)]
pub(super) struct ShadowCache {
    needs: FxHashMap<u64, Need>,
    kinds: KindCache,
}

/// A buffer's history, ready for one access.
pub(super) struct Shadow<'a> {
    allocation: &'a Allocation,
    buffer: &'a WatchedBuffer,
    log: &'a SpinLock<Log>,
    factory: MarkFactory<'a>,
}

impl ShadowCache {
    pub fn is_only_read(&mut self, launch: &GlobalShadow, allocation: &Allocation) -> bool {
        matches!(launch.cached_need(&mut self.needs, allocation), Need::OnlyRead)
    }

    /// Nothing, if no access to the buffer can race.
    #[inline]
    pub fn get<'a>(
        &'a mut self,
        launch: &'a GlobalShadow,
        allocation: &'a Allocation,
        access: &Access<'_>,
    ) -> Option<Shadow<'a>> {
        let need = launch.need_for(&mut self.needs, allocation, access);
        let Need::Shadow(buffer, log) = need else { return None };
        Some(Shadow { allocation, buffer, log, factory: MarkFactory { kinds: &launch.kinds, cache: &mut self.kinds } })
    }
}

impl Shadow<'_> {
    #[inline]
    pub fn access(mut self, check: &mut AccessCheck<'_, '_>) {
        let WatchedBuffer { deferral, history } = self.buffer;
        let mut record = |check: &mut AccessCheck<'_, '_>| {
            history.get_or_init(|| BufferShadow::new(self.allocation)).access(&mut self.factory, check);
        };
        if !deferral.defers(self.log, check, &mut record) {
            record(check);
        }
    }
}

const IDLE: u8 = 0;
const STORING: u8 = 1;
const WAITING: u8 = 2;

/// Says whether a block is between recording a store and making it. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct StoreStatus(AtomicU8);

impl StoreStatus {
    #[inline]
    pub fn begin(&self) {
        self.0.store(STORING, Release);
    }

    #[inline]
    pub fn end(&self) {
        self.0.store(IDLE, Release);
    }
}
