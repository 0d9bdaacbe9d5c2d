//! The history of global memory during one launch. It exists only for the pages touched of buffers that can race.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;
use warpcheck_engine::memory::{Allocation, Located, MemoryKind, Spread, prefetch};
use warpcheck_engine::{Access, AccessKind, Device, Kernel, LaunchConfig, Mask};

use super::cells::{Cell, Cells, Home};
use super::history::Page;
use super::judge::Judge;
use super::marks::{KindCache, Kinds, Marker, WORD};
use super::record::{PAGE, Record};

const PAGES_IN_SECTION: usize = 128;
/// A page that is in lines already takes cells after this many short records.
const MOST_SHORT_IN_LINES: u16 = 128;
const LANES_AHEAD: usize = 12;
/// No access is wider, so in a buffer that starts at a multiple none straddles words that it does not fill.
const WIDEST_ACCESS: u64 = 32;

pub(super) struct GlobalShadow {
    /// The bases of the buffers that the launch can write, if they are known.
    written: Option<Vec<u64>>,
    /// Likewise of those that it can access in a way that may race.
    exposed: Option<Vec<u64>>,
    buffers: Mutex<FxHashMap<u64, Arc<BufferShadow>>>,
    kinds: Kinds,
    storers: Mutex<Vec<Arc<Storer>>>,
}

pub(super) struct BufferShadow {
    len: u64,
    may_have_cells: bool,
    has_cells: AtomicBool,
    sections: Box<[OnceLock<Box<[Slot]>>]>,
}

#[derive(Default)]
struct Slot {
    history: Mutex<PageHistory>,
    /// Where the cells are, for fetching them ahead.
    cells: AtomicUsize,
}

#[derive(Default)]
struct PageHistory {
    records: Page,
    cells: Option<Cells>,
    short_in_lines: u16,
}

impl GlobalShadow {
    pub fn new(device: &Device, kernel: &Kernel, config: &LaunchConfig) -> Self {
        let base = |pointer| match device.memory.locate(pointer) {
            Located::Inside(buffer) => Some(buffer.allocation.base),
            Located::Outside(nearest) => nearest.map(|allocation| allocation.base),
            _ => None,
        };
        let [written, exposed] = [&kernel.reach.written, &kernel.reach.exposed]
            .map(|pointers| Some(pointers.addresses(&config.parameters)?.into_iter().filter_map(base).collect()));
        Self { written, exposed, buffers: Mutex::default(), kinds: Kinds::new(config), storers: Mutex::default() }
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

    #[inline]
    fn cached_need<'a>(&self, needs: &'a mut FxHashMap<u64, Need>, allocation: &Allocation) -> &'a mut Need {
        needs.entry(allocation.base).or_insert_with(|| self.need_of(allocation))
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
        let new = || BufferShadow {
            len: allocation.len,
            may_have_cells: allocation.base.is_multiple_of(WIDEST_ACCESS),
            has_cells: AtomicBool::new(false),
            sections: (0..allocation.len.div_ceil(PAGE * PAGES_IN_SECTION as u64)).map(|_| OnceLock::new()).collect(),
        };
        Need::Shadow(self.buffers.lock().entry(allocation.base).or_insert_with(|| Arc::new(new())).clone())
    }
}

impl BufferShadow {
    fn access(&self, marker: &mut Marker<'_>, judge: &mut Judge<'_, '_>) {
        judge.for_each_part(|judge, stamp, spread, lanes| {
            if self.has_cells.load(Relaxed) && self.may_meet_cells(judge.access.hull.start, spread) {
                let rest = self.add_lanes(stamp, lanes, marker, judge);
                self.add_records(stamp, spread.by_lane(), &rest, marker, judge);
            } else {
                self.add_records(stamp, spread, lanes, marker, judge);
            }
        });
    }

    #[inline(never)]
    fn add_records(
        &self,
        stamp: Record,
        spread: Spread<'_>,
        lanes: &Mask,
        marker: &mut Marker<'_>,
        judge: &mut Judge<'_, '_>,
    ) {
        let mut held = None;
        judge.for_each_record_of(stamp, spread, lanes, |judge, index, record| {
            let history = self.hold(&mut held, index);
            if history.cells.is_none() && history.wants_cells(&record) && self.may_have_cells {
                self.give_cells(index, history, marker);
            }
            let PageHistory { records, cells, .. } = history;
            match cells {
                Some(cells) => cells.add(&mut Home { index, records }, &record, marker, Some(judge)),
                None => records.add(index, record, Some(judge)),
            }
        });
    }

    /// The short way into cells. Returns the lanes that it did not serve.
    #[inline(never)]
    fn add_lanes(&self, stamp: Record, lanes: &Mask, marker: &mut Marker<'_>, judge: &mut Judge<'_, '_>) -> Mask {
        let (access, mut rest, mut held) = (judge.access, Mask::EMPTY, None);
        // Taking a lock waits for every load before it, so each miss would otherwise be paid in full.
        let mut ahead = lanes.lanes().map(|lane| self.cell_address(access.offset(lane)));
        ahead.by_ref().take(LANES_AHEAD).flatten().for_each(prefetch);
        for lane in lanes.lanes() {
            ahead.next().flatten().into_iter().for_each(prefetch);
            let offset = access.offset(lane);
            let (index, one) = ((offset / PAGE) as usize, stamp.with_lanes(lane as u32, 1, (offset % PAGE) as u32));
            let cells = self.cell_address(offset).and_then(|_| self.hold(&mut held, index).cells.as_mut());
            if !cells.is_some_and(|cells| cells.add_one(index, &one, marker, Some(judge))) {
                rest.insert(lane);
            }
        }
        rest
    }

    #[inline]
    fn may_meet_cells(&self, start: u64, spread: Spread<'_>) -> bool {
        match spread {
            Spread::Uniform => false,
            Spread::Regular(layout) => layout.runs.iter().any(|run| self.cell_address(start + run.offset).is_some()),
            Spread::Scattered(_) => true,
        }
    }

    #[inline(always)]
    fn cell_address(&self, offset: u64) -> Option<usize> {
        let cells = self.slot((offset / PAGE) as usize).cells.load(Relaxed);
        (cells != 0).then(|| cells + (offset % PAGE) as usize / usize::from(WORD) * size_of::<Cell>())
    }

    /// Locks a page, unless it is the one that is held.
    #[inline(always)]
    fn hold<'a, 'h>(
        &'a self,
        held: &'h mut Option<(usize, MutexGuard<'a, PageHistory>)>,
        index: usize,
    ) -> &'h mut PageHistory {
        held.take_if(|(page, _)| *page != index);
        &mut held.get_or_insert_with(|| (index, self.slot(index).history.lock())).1
    }

    #[cold]
    fn give_cells(&self, index: usize, history: &mut PageHistory, marker: &mut Marker<'_>) {
        let words = (self.len - index as u64 * PAGE).min(PAGE).div_ceil(WORD.into()) as usize;
        let cells = Cells::new(words, &mut Home { index, records: &mut history.records }, marker);
        self.slot(index).cells.store(history.cells.insert(cells).address(), Relaxed);
        if !self.has_cells.load(Relaxed) {
            self.has_cells.store(true, Relaxed);
        }
    }

    #[inline]
    fn slot(&self, index: usize) -> &Slot {
        let new = || (0..PAGES_IN_SECTION.min(self.len.div_ceil(PAGE) as usize)).map(|_| Slot::default()).collect();
        &self.sections[index / PAGES_IN_SECTION].get_or_init(new)[index % PAGES_IN_SECTION]
    }
}

impl PageHistory {
    #[inline]
    fn wants_cells(&mut self, new: &Record) -> bool {
        let is_short_in_lines = new.is_short() && matches!(self.records, Page::Lines(_));
        self.short_in_lines = self.short_in_lines.saturating_add(is_short_in_lines.into());
        self.short_in_lines > MOST_SHORT_IN_LINES || self.records.is_scattered(new)
    }
}

enum Need {
    OnlyRead,
    OnlyAtomic,
    Shadow(Arc<BufferShadow>),
}

/// One block's view of the shadows, so that it need not take the launch's locks.
#[derive(Default)]
pub(super) struct ShadowCache {
    needs: FxHashMap<u64, Need>,
    kinds: KindCache,
}

/// A buffer's history, ready for one access.
pub(super) struct Shadow<'a>(&'a BufferShadow, Marker<'a>);

impl ShadowCache {
    pub fn is_only_read(&mut self, launch: &GlobalShadow, allocation: &Allocation) -> bool {
        matches!(launch.cached_need(&mut self.needs, allocation), Need::OnlyRead)
    }

    /// Nothing, if no access to the buffer can race.
    #[inline]
    pub fn get<'a>(
        &'a mut self,
        launch: &'a GlobalShadow,
        allocation: &Allocation,
        access: &Access<'_>,
    ) -> Option<Shadow<'a>> {
        let need = launch.cached_need(&mut self.needs, allocation);
        // A pointer may have strayed from one buffer into another.
        let is_unforeseen = match need {
            Need::OnlyRead => access.kind != AccessKind::Read,
            Need::OnlyAtomic => access.strength.is_exposed(access.kind),
            Need::Shadow(_) => false,
        };
        if is_unforeseen {
            *need = launch.shadow_of(allocation);
        }
        let Need::Shadow(shadow) = need else { return None };
        Some(Shadow(shadow, Marker { kinds: &launch.kinds, cache: &mut self.kinds }))
    }
}

impl Shadow<'_> {
    #[inline]
    pub fn access(mut self, judge: &mut Judge<'_, '_>) {
        self.0.access(&mut self.1, judge);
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
