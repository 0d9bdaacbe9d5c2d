//! Moves the bytes of copies and memsets that have been accepted.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use warpcheck_checks::copies::Unwritten;
use warpcheck_checks::streams::{Recorder, Work};
use warpcheck_engine::memory::{Allocation, ByteState};
use warpcheck_report::{Kind, Place};

use super::side::{Memory, Side};
use crate::error::has_refused;
use crate::process::{reporter, settings};
use crate::{Extent, MemoryKind, Runtime};

pub(crate) struct BoundTransfer {
    pub to: Side,
    pub from: Side,
    pub extent: Extent,
}

pub(crate) struct BoundFill {
    pub to: Side,
    pub extent: Extent,
    pub(super) pattern: SmallVec<[u8; 8]>,
}

impl BoundTransfer {
    /// Follows "API synchronization behavior" in the runtime's manual.
    pub fn makes_host_wait(&self, is_blocking_call: bool) -> bool {
        let (to, from) = (&self.to, &self.from);
        let involves_host = to.is_host_visible() || from.is_host_visible();
        to.buffer().is_none() || to.is_on_host() && from.is_on_host() || is_blocking_call && involves_host
    }

    pub fn staged(mut self) -> Self {
        if let Memory::Pageable(memory) = &self.from.memory {
            let (Extent { width, height, .. }, limit) = (self.extent, self.from.limit);
            let mut bytes = Vec::new();
            for row in self.from.rows(self.extent).take_while(|row| row.start < limit) {
                memory.read(row.start..row.end.min(limit), |row| bytes.extend_from_slice(row));
            }
            (self.from.layout.pitch, self.from.layout.slice_pitch) = (width, width * height);
            self.from.limit = bytes.len() as u64;
            self.from.memory = Memory::Staged(bytes);
        }
        self
    }

    pub fn staged_bytes(&self) -> u64 {
        if let Memory::Staged(bytes) = &self.from.memory { bytes.len() as u64 } else { 0 }
    }

    pub fn spans(&self) -> Vec<(Arc<Allocation>, Range<u64>)> {
        self.to.visible_span().into_iter().chain(self.from.visible_span()).collect()
    }

    pub fn run(&self, runtime: &Runtime, work: &Work, recorder: Option<&Recorder>) {
        self.from.record(self.extent, recorder);
        self.to.record(self.extent, recorder);
        if self.to.is_host_visible() && !settings().skip.uninitialized && !has_refused() {
            self.check_written(runtime, work);
        }
        self.to
            .rows(self.extent)
            .zip(self.from.rows(self.extent))
            .for_each(|(to, from)| self.copy_row(runtime, work, to, from.start));
    }

    fn copy_row(&self, runtime: &Runtime, work: &Work, row: Range<u64>, from: u64) {
        let to = row.start;
        let len = (row.end - to).min(self.to.limit.saturating_sub(to)).min(self.from.limit.saturating_sub(from));
        let put = |bytes: &[u8]| match &self.to.memory {
            Memory::Buffer(buffer) => {
                runtime.comparer().inspect(|comparer| comparer.writing(buffer, to, bytes));
                buffer.write(to, bytes);
            }
            Memory::Pageable(memory) => memory.write(to..to + len, |into| into.copy_from_slice(bytes)),
            Memory::Staged(_) => {}
        };
        match (&self.to.memory, &self.from.memory) {
            _ if len == 0 => {}
            (Memory::Buffer(into), Memory::Buffer(source)) => {
                runtime.comparer().inspect(|comparer| comparer.copying(into, to, source, from..from + len));
                into.copy_from(to, source, from, len);
            }
            (Memory::Pageable(into), Memory::Buffer(source)) => {
                into.write(to..to + len, |into| source.read(from, into))
            }
            (Memory::Pageable(_), Memory::Pageable(source)) => put(&source.read(from..from + len, <[u8]>::to_vec)),
            (_, Memory::Pageable(source)) => source.read(from..from + len, put),
            (_, Memory::Staged(bytes)) => put(&bytes[from as usize..][..len as usize]),
            (Memory::Staged(_), _) => {}
        }
        if let Some(source) = self.from.buffer().filter(|_| len > 0 && self.to.is_on_host()) {
            let address = self.to.span.address - self.to.layout.address + to;
            runtime.copied_back(source, from..from + len, address, || Place::Host(work.stack.clone()));
        }
        if let Some(buffer) = self.to.buffer().filter(|_| to + len < row.end) {
            buffer.set_state(to + len..row.end, ByteState::Excused);
        }
    }

    fn check_written(&self, runtime: &Runtime, work: &Work) {
        let Some(source) = self.from.buffer().filter(|_| self.to.limit == u64::MAX) else { return };
        let pitched = runtime.details(source.allocation.base).and_then(|details| details.pitched);
        if let Some(unwritten) = Unwritten::find(source, self.from.rows(self.extent), pitched) {
            let describe = || unwritten.finding(work.call, Place::Host(work.stack.clone()), &source.allocation);
            reporter().raise((Kind::Uninitialized, &work.stack), 1, describe);
        }
    }
}

impl BoundFill {
    pub fn makes_host_wait(&self) -> bool {
        self.to.is_host_visible()
    }

    pub fn spans(&self) -> Vec<(Arc<Allocation>, Range<u64>)> {
        self.to.visible_span().into_iter().collect()
    }

    pub fn run(&self, runtime: &Runtime, recorder: Option<&Recorder>) {
        self.to.record(self.extent, recorder);
        if let Some(buffer) = self.to.buffer() {
            for row in self.to.rows(self.extent) {
                runtime.comparer().inspect(|comparer| comparer.filling(buffer, row.clone(), &self.pattern));
                buffer.fill(row, &self.pattern);
            }
        }
    }
}

impl Side {
    fn is_host_visible(&self) -> bool {
        self.buffer().is_none_or(|buffer| buffer.allocation.kind.is_host_visible())
    }

    fn is_on_host(&self) -> bool {
        self.buffer().is_none_or(|buffer| matches!(buffer.allocation.kind, MemoryKind::Pinned | MemoryKind::Registered))
    }

    fn visible_span(&self) -> Option<(Arc<Allocation>, Range<u64>)> {
        let start = self.layout.address;
        Some((self.buffer().filter(|_| self.is_host_visible())?.allocation.clone(), start..start + self.span.len))
    }

    fn record(&self, extent: Extent, recorder: Option<&Recorder>) {
        if let Some((recorder, buffer)) = recorder.zip(self.buffer()) {
            recorder.bulk(&buffer.allocation, self.span.kind, self.rows(extent));
        }
    }
}
