//! The history of global memory during one launch. It exists only for the pages touched of buffers that are written.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_engine::memory::{Buffer, Located, MemoryKind};
use warpcheck_engine::{Device, Kernel, LaunchConfig};

use super::history::Page;
use super::judge::Judge;
use super::record::PAGE;

const PAGES_IN_SECTION: usize = 128;

pub(super) struct GlobalShadow {
    /// The bases of the buffers that the launch can write, if they are known.
    written: Option<Vec<u64>>,
    buffers: Mutex<FxHashMap<u64, Arc<BufferShadow>>>,
    storers: Mutex<Vec<Arc<Storer>>>,
}

type Section = Box<[Mutex<Page>]>;

pub(super) struct BufferShadow {
    pages: usize,
    sections: Box<[OnceLock<Section>]>,
}

impl GlobalShadow {
    pub fn new(device: &Device, kernel: &Kernel, config: &LaunchConfig) -> Self {
        let base = |pointer| match device.memory.locate(pointer) {
            Located::Inside(buffer) => Some(buffer.allocation.base),
            Located::Outside(nearest) => nearest.map(|allocation| allocation.base),
            _ => None,
        };
        let written =
            kernel.written_pointers(&config.parameters).map(|pointers| pointers.into_iter().filter_map(base).collect());
        Self { written, buffers: Mutex::default(), storers: Mutex::default() }
    }

    pub fn add_storer(&self) -> Arc<Storer> {
        let storer = Arc::new(Storer::default());
        self.storers.lock().push(storer.clone());
        storer
    }

    /// Waits until the stores that other workers have recorded have landed. Of two workers that wait for each other
    /// the first goes on, and is told that memory is not settled.
    pub fn await_stores(&self, own: &Arc<Storer>) -> bool {
        own.0.store(WAITING, Release);
        let storers = self.storers.lock().clone();
        let own_index = storers.iter().position(|storer| Arc::ptr_eq(storer, own)).unwrap_or(0);
        let mut is_settled = true;
        for (index, storer) in storers.iter().enumerate().filter(|&(index, _)| index != own_index) {
            loop {
                match storer.0.load(Acquire) {
                    IDLE => break,
                    WAITING if index > own_index => break is_settled = false,
                    _ => std::thread::yield_now(),
                }
            }
        }
        is_settled
    }

    fn shadow_of(&self, buffer: &Buffer, writes: bool) -> Option<Arc<BufferShadow>> {
        let allocation = &buffer.allocation;
        let may_be_written = allocation.kind != MemoryKind::Constant
            && self.written.as_ref().is_none_or(|bases| bases.contains(&allocation.base));
        (writes || may_be_written).then(|| {
            let pages = allocation.len.div_ceil(PAGE) as usize;
            let new = || BufferShadow {
                pages,
                sections: (0..pages.div_ceil(PAGES_IN_SECTION)).map(|_| OnceLock::new()).collect(),
            };
            self.buffers.lock().entry(allocation.base).or_insert_with(|| Arc::new(new())).clone()
        })
    }
}

impl BufferShadow {
    pub fn access(&self, judge: &mut Judge<'_, '_>) {
        let mut held = None;
        judge.for_each_record(|judge, index, record| {
            held.take_if(|(page, _)| *page != index);
            let (_, page) = held.get_or_insert_with(|| (index, self.page(index).lock()));
            page.add(index, record, Some(judge));
        });
    }

    #[inline]
    fn page(&self, index: usize) -> &Mutex<Page> {
        let new = || (0..PAGES_IN_SECTION.min(self.pages)).map(|_| Mutex::default()).collect();
        &self.sections[index / PAGES_IN_SECTION].get_or_init(new)[index % PAGES_IN_SECTION]
    }
}

/// One block's view of the shadows, so that it need not take the launch's lock.
#[derive(Default)]
pub(super) struct ShadowCache(FxHashMap<u64, Option<Arc<BufferShadow>>>);

impl ShadowCache {
    #[inline]
    pub fn get(&mut self, launch: &GlobalShadow, buffer: &Buffer, writes: bool) -> Option<&BufferShadow> {
        let shadow = self.0.entry(buffer.allocation.base).or_insert_with(|| launch.shadow_of(buffer, writes));
        if writes && shadow.is_none() {
            *shadow = launch.shadow_of(buffer, true);
        }
        shadow.as_deref()
    }
}

const IDLE: u8 = 0;
const STORING: u8 = 1;
const WAITING: u8 = 2;

/// Says whether a block is between recording a store and making it. Each has a cache line to itself.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Storer(AtomicU8);

impl Storer {
    #[inline]
    pub fn begin(&self) {
        self.0.store(STORING, Release);
    }

    #[inline]
    pub fn end(&self) {
        self.0.store(IDLE, Release);
    }
}
