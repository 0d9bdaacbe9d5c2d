//! Everything that changed the device's memory, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use warpcheck_engine::memory::{Allocation, Buffer, Located, MemoryKind};
use warpcheck_engine::{DeviceState, Kernel, LaunchConfig};
use warpcheck_report::Place;
use warpcheck_routine::Computation;

use super::contents::Contents;
use super::mirror::{Mirror, changes};
use super::{CallRecord, Event, LaunchRecord};
use crate::repeats::{NotedRepeats, Repeat};
use crate::spool::{Kept, Spool};

/// Looking at a buffer takes as long as copying this many bytes.
const BYTES_FOR_A_LOOK: u64 = 128;

/// The events so far, and what they leave known of each buffer.
pub struct Journal {
    pub events: Vec<Event>,
    pub repeats: NotedRepeats,
    /// What its launches have taken, on all workers together.
    pub took: Duration,
    /// The bytes that it has copied or compared, with its other work counted as so many.
    pub handled: u64,
    /// Every replay is given up at this time.
    pub deadline: Option<Instant>,
    /// The bytes of the freed buffers that it keeps alive.
    retained: u64,
    pub spool: Arc<Spool>,
    /// The live buffers that a launch has been able to see, by address.
    known: BTreeMap<u64, Known>,
    pub launches: u64,
    running: Vec<Arc<LaunchRecord>>,
    /// How many launches and calls have yet to end, and the position of the stores that precede them.
    unfinished: (u32, usize),
    /// The buffers with mirrors that they use.
    in_use: BTreeSet<u64>,
    /// Those that earlier work has used, and whether it has changed them.
    shared_uses: BTreeMap<u64, bool>,
    /// What has been copied to the host since the last launch.
    copied_back: Vec<(Arc<Buffer>, Range<u64>)>,
}

struct Known {
    buffer: Arc<Buffer>,
    /// Present if the host can store to it unseen.
    mirror: Option<Mirror>,
    /// Its first contents, while it still holds them for the journal.
    attached: Option<Arc<Contents>>,
}

impl Journal {
    pub fn new(spool: Arc<Spool>) -> Self {
        Self {
            events: Vec::new(),
            repeats: NotedRepeats::default(),
            took: Duration::ZERO,
            handled: 0,
            deadline: None,
            retained: 0,
            spool,
            known: BTreeMap::new(),
            launches: 0,
            running: Vec::new(),
            unfinished: (0, 0),
            in_use: BTreeSet::new(),
            shared_uses: BTreeMap::new(),
            copied_back: Vec::new(),
        }
    }

    pub fn launching(
        &mut self,
        device: &DeviceState,
        kernel: Arc<Kernel>,
        config: LaunchConfig,
        place: Place,
    ) -> io::Result<()> {
        self.begin_work(device)?;
        self.detach(device, kernel.reach.written.addresses(&config.parameters), config.workers)?;
        self.launches += 1;
        let launch = LaunchRecord {
            number: self.launches,
            kernel,
            config,
            place,
            took: OnceLock::new(),
            started: Instant::now(),
        };
        let launch = Arc::new(launch);
        self.running.push(launch.clone());
        self.events.push(Event::Launch(launch));
        self.copied_back.clear();
        Ok(())
    }

    pub fn computing(
        &mut self,
        device: &DeviceState,
        computation: Arc<Computation>,
        name: &'static str,
        place: Place,
    ) -> io::Result<()> {
        self.begin_work(device)?;
        let call = CallRecord { position: self.events.len(), launches: self.launches, name, place, computation };
        self.events.push(Event::Compute(Arc::new(call)));
        self.copied_back.clear();
        Ok(())
    }

    /// Some launch or call has ended. What changed in memory meanwhile is put down to it.
    pub fn launched(&mut self) {
        for launch in self.running.drain(..) {
            let workers = launch.config.blocks().min(launch.config.workers as u64) as u32;
            self.took += *launch.took.get_or_init(|| launch.started.elapsed()) * workers;
        }
        for base in &self.in_use {
            if let Some(Known { buffer, mirror: Some(mirror), .. }) = self.known.get_mut(base) {
                self.handled += buffer.allocation.len;
                *self.shared_uses.entry(*base).or_default() |= mirror.refresh(buffer);
            }
        }
        self.unfinished.0 = self.unfinished.0.saturating_sub(1);
        if self.unfinished.0 == 0 {
            self.in_use.clear();
        }
    }

    pub fn has_shared_uses(&self) -> bool {
        !self.shared_uses.is_empty()
    }

    pub fn take_shared_uses(&mut self) -> Vec<(Arc<Buffer>, bool)> {
        let uses = std::mem::take(&mut self.shared_uses).into_iter();
        uses.filter_map(|(base, has_changed)| Some((self.known.get(&base)?.buffer.clone(), has_changed))).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.unfinished.0 == 0
    }

    /// What it keeps in memory.
    pub fn bytes(&self) -> u64 {
        self.spool.bytes_in_memory() as u64 + self.retained
    }

    /// A launch that no replay needs keeps only its number.
    pub fn count_launch(&mut self) {
        self.launches += 1;
    }

    /// The launch that has just been noted ends without having run.
    pub fn left_out(&mut self, repeat: &Repeat) -> io::Result<()> {
        self.running.last().inspect(|launch| _ = launch.took.set(repeat.took));
        for base in repeat.read.iter().chain(&repeat.written) {
            if let Some(Known { buffer, mirror: Some(_), .. }) = self.known.get(base) {
                self.using(&buffer.clone())?;
            }
        }
        self.launched();
        Ok(())
    }

    /// Running work is about to use a buffer that the host can see. Only now is it searched for the host's stores, so
    /// that idle buffers cost nothing.
    pub fn using(&mut self, buffer: &Buffer) -> io::Result<()> {
        let (unfinished, position) = self.unfinished;
        if unfinished > 0 && !self.in_use.contains(&buffer.allocation.base) {
            let found = self.find_stores(buffer, 0..buffer.allocation.len)?;
            self.in_use.insert(buffer.allocation.base);
            if let Some(Event::Stores(stores)) = self.events.get_mut(position) {
                stores.extend(found);
            }
        }
        Ok(())
    }

    /// Notes what the host has stored in these bytes, which are about to be looked at.
    pub fn note_stores(&mut self, buffer: &Buffer, bytes: Range<u64>) -> io::Result<()> {
        let stores = self.find_stores(buffer, bytes)?;
        self.events.extend((!stores.is_empty()).then_some(Event::Stores(stores)));
        Ok(())
    }

    /// The host is about to write `bytes`.
    ///
    /// Where it only returns what it fetched, this notes a copy, so that a replay carries its own values across.
    pub fn writing(&mut self, to: &Buffer, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.detach_at(to.allocation.base)?;
        if !self.update_mirror(to, offset, |mirror| mirror[..bytes.len()].copy_from_slice(bytes)) {
            return Ok(());
        }
        let to = to.allocation.base + offset;
        let fetched = self.copied_back.iter().rev().filter(|(_, range)| range.end - range.start == bytes.len() as u64);
        let candidates = fetched.map(|(source, range)| {
            (source.allocation.base + range.start, changes(&read(source, range.clone()), bytes))
        });
        let changed = |(_, changes): &(u64, Vec<Range<usize>>)| changes.iter().map(Range::len).sum::<usize>();
        match candidates.min_by_key(changed).filter(|closest| changed(closest) < bytes.len()) {
            Some((from, changes)) => {
                self.events.push(Event::Copy { to, from, len: bytes.len() as u64 });
                changes.into_iter().try_for_each(|run| self.write(to + run.start as u64, &bytes[run]))
            }
            None => self.write(to, bytes),
        }
    }

    pub fn filling(&mut self, to: &Buffer, bytes: Range<u64>, pattern: &[u8]) -> io::Result<()> {
        self.detach_at(to.allocation.base)?;
        let len = (bytes.end - bytes.start) as usize;
        let fill =
            |mirror: &mut [u8]| mirror[..len].iter_mut().zip(pattern.iter().cycle()).for_each(|(old, new)| *old = *new);
        if self.update_mirror(to, bytes.start, fill) {
            let base = to.allocation.base;
            self.events.push(Event::Fill { to: base + bytes.start..base + bytes.end, pattern: pattern.into() });
        }
        Ok(())
    }

    pub fn copying(&mut self, to: &Buffer, offset: u64, from: &Buffer, bytes: Range<u64>) -> io::Result<()> {
        self.detach_at(to.allocation.base)?;
        // The host may have stored to a source that it can see.
        if self.known.get(&from.allocation.base).is_none_or(|known| known.mirror.is_some()) {
            return self.writing(to, offset, &read(from, bytes));
        }
        let len = bytes.end - bytes.start;
        if self.update_mirror(to, offset, |mirror| from.read(bytes.start, &mut mirror[..len as usize])) {
            self.events.push(Event::Copy {
                to: to.allocation.base + offset,
                from: from.allocation.base + bytes.start,
                len,
            });
        }
        Ok(())
    }

    pub fn copied_back(&mut self, from: &Arc<Buffer>, bytes: Range<u64>) {
        const MOST_REMEMBERED: usize = 8;
        if self.known.contains_key(&from.allocation.base) {
            self.copied_back.drain(..self.copied_back.len().saturating_sub(MOST_REMEMBERED - 1));
            self.copied_back.push((from.clone(), bytes));
        }
    }

    /// Notes the allocations and frees that have happened unannounced.
    pub fn catch_up(&mut self, device: &DeviceState) -> io::Result<()> {
        let is_freed = |known: &Known| known.buffer.allocation.is_freed();
        for (&base, known) in self.known.iter().filter(|(_, known)| is_freed(known)) {
            self.events.push(Event::Free(base));
            self.retained += known.attached.as_ref().map_or(0, |_| known.buffer.allocation.len);
        }
        self.known.retain(|_, known| !is_freed(known));
        // A replay's kernels allocate from the heap for themselves.
        for buffer in device.memory.buffers().into_iter().filter(|buffer| buffer.allocation.kind != MemoryKind::Heap) {
            let base = buffer.allocation.base;
            if !self.known.contains_key(&base) {
                let known = self.adopt(buffer)?;
                self.known.insert(base, known);
            }
        }
        Ok(())
    }

    /// The bytes that the live buffers hold.
    pub fn memory(&self) -> u64 {
        self.known.values().map(|known| known.buffer.allocation.len).sum()
    }

    /// The launches among the first `position` events, latest first, each with its own position.
    pub fn launches_before(&self, position: usize) -> impl Iterator<Item = (usize, &Arc<LaunchRecord>)> {
        self.events[..position].iter().enumerate().rev().filter_map(|(position, event)| match event {
            Event::Launch(launch) => Some((position, launch)),
            _ => None,
        })
    }

    /// The launch from which on `threads` threads have run by `position`, or else the first.
    pub fn go_back(&self, position: usize, threads: u64) -> Option<(usize, &Arc<LaunchRecord>)> {
        let mut total = 0u64;
        let within = self.launches_before(position).take_while(|(_, launch)| {
            let before = total;
            total = total.saturating_add(launch.config.blocks().saturating_mul(launch.config.threads() as u64));
            before < threads
        });
        within.last()
    }

    /// The latest launch among the first `position` events that may have written an allocation.
    pub fn last_writer(&self, position: usize, allocation: &Allocation) -> Option<&LaunchRecord> {
        self.launches_before(position).map(|(_, it)| &**it).find(|it| it.config.may_write(&it.kernel, allocation))
    }

    /// The freed ones too.
    pub fn allocations(&self) -> impl Iterator<Item = &Arc<Allocation>> {
        self.events.iter().filter_map(|event| if let Event::Allocate(it) = event { Some(it) } else { None })
    }

    /// The allocation that held `address` at some time.
    pub fn allocation_at(&self, address: u64) -> Option<&Arc<Allocation>> {
        self.allocations().find(|allocation| allocation.offset_of(address, 1).is_some())
    }

    fn begin_work(&mut self, device: &DeviceState) -> io::Result<()> {
        self.catch_up(device)?;
        self.handled += BYTES_FOR_A_LOOK * (8 + self.known.len() as u64);
        if self.unfinished.0 == 0 {
            self.unfinished.1 = self.events.len();
            self.events.push(Event::Stores(Vec::new()));
        }
        self.unfinished.0 += 1;
        Ok(())
    }

    /// While work uses a buffer, what changes in it is put down to that work.
    fn find_stores(&mut self, buffer: &Buffer, bytes: Range<u64>) -> io::Result<Vec<(u64, Kept)>> {
        self.handled += if buffer.allocation.kind.is_host_visible() { bytes.end - bytes.start } else { 0 };
        let known =
            self.known.get_mut(&buffer.allocation.base).filter(|_| !self.in_use.contains(&buffer.allocation.base));
        known
            .and_then(|known| known.mirror.as_mut())
            .map_or(Ok(Vec::new()), |it| it.catch_up(buffer, bytes, &self.spool))
    }

    fn adopt(&mut self, buffer: Arc<Buffer>) -> io::Result<Known> {
        let allocation = &buffer.allocation;
        self.events.push(Event::Allocate(allocation.clone()));
        if allocation.kind.is_host_visible() {
            return Ok(Known { mirror: Some(Mirror::of_zeros(allocation.len)), buffer, attached: None });
        }
        let contents = Arc::new(if self.spool.is_thrifty() {
            Contents::of(&buffer)
        } else {
            Contents::copy_of(&buffer, &self.spool)?
        });
        self.events.push(Event::Contents(contents.clone()));
        Ok(Known { buffer, mirror: None, attached: self.spool.is_thrifty().then_some(contents) })
    }

    /// A launch is about to write the buffers at or near these addresses, or else any.
    fn detach(&mut self, device: &DeviceState, addresses: Option<Vec<u64>>, threads: usize) -> io::Result<()> {
        let base = |address| match device.memory.locate(address) {
            Located::Inside(buffer) => Some(buffer.allocation.base),
            Located::Outside(nearest) => Some(nearest?.base),
            _ => None,
        };
        let bases: Vec<_> = match addresses {
            Some(addresses) => addresses.into_iter().filter_map(base).collect(),
            None => self.known.keys().copied().collect(),
        };
        bases.into_iter().try_for_each(|base| self.detach_with(base, threads))
    }

    /// The buffer at this address is about to be written.
    pub fn detach_at(&mut self, base: u64) -> io::Result<()> {
        self.detach_with(base, 1)
    }

    fn detach_with(&mut self, base: u64, threads: usize) -> io::Result<()> {
        let attached = self.known.get_mut(&base).and_then(|known| known.attached.take());
        attached.map_or(Ok(()), |contents| contents.detach(&self.spool, threads))
    }

    /// Returns whether the buffer is known. One that is not gets its contents noted when it is first needed.
    fn update_mirror(&mut self, buffer: &Buffer, offset: u64, update: impl FnOnce(&mut [u8])) -> bool {
        let known = self.known.get_mut(&buffer.allocation.base);
        known.map(|known| known.mirror.as_mut().map(|mirror| update(mirror.bytes_from(offset)))).is_some()
    }

    fn write(&mut self, to: u64, bytes: &[u8]) -> io::Result<()> {
        self.handled += bytes.len() as u64;
        self.events.push(Event::Write { to, bytes: self.spool.keep(bytes.into())? });
        Ok(())
    }
}

pub fn read(buffer: &Buffer, range: Range<u64>) -> Vec<u8> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    buffer.read(range.start, &mut bytes);
    bytes
}
