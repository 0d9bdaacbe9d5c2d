//! One side of a copy or a memset: which memory it is, and whether it lies within bounds.

use std::ops::Range;
use std::sync::Arc;

use warpcheck_checks::copies::{Problem, Span};
use warpcheck_engine::AccessKind;
use warpcheck_engine::memory::{Buffer, Located};
use warpcheck_report::{Finding, Level};

use crate::process::{self, HostMemory, reporter, settings};
use crate::{Call, Code, Error, Extent, MemoryKind, Result, Runtime, Strided, require};

/// Addresses this close to 0 come from a null pointer.
const NULL_REACH: u64 = 1 << 16;

pub(crate) struct Side {
    pub memory: Memory,
    /// Its address counts from the start of `memory`.
    pub layout: Strided,
    pub span: Span,
    /// Bytes from here on are outside the host's object, and are left alone.
    pub limit: u64,
}

pub(crate) enum Memory {
    Buffer(Arc<Buffer>),
    Pageable(HostMemory),
    /// A copy of pageable memory, which the program may reuse as soon as the call returns.
    Staged(Vec<u8>),
}

impl Side {
    pub fn locate(runtime: &Runtime, call: &Call, layout: Strided, extent: Extent, kind: AccessKind) -> Result<Self> {
        let span = Span { kind, address: layout.address, len: layout.span(extent) };
        let new = |memory, address| Self { memory, layout: Strided { address, ..layout }, span, limit: u64::MAX };
        let is_device_address = runtime.device.memory.reserved().contains(&span.address);
        let problem = match runtime.device.memory.locate(span.address) {
            Located::Inside(buffer) => {
                let allocation = buffer.allocation.clone();
                let is_allowed = allocation.kind != MemoryKind::Heap || call.in_kernel.is_some();
                require(is_allowed, || "the host cannot use memory from a kernel's malloc")?;
                match (runtime.pending_free(allocation.base), allocation.offset_of(span.address, span.len)) {
                    (Some(place), _) => Problem::Freed(allocation, Some(place)),
                    (None, Some(offset)) => return Ok(new(Memory::Buffer(buffer), offset)),
                    (None, None) => Problem::Outside(allocation),
                }
            }
            Located::Freed(allocation) => Problem::Freed(allocation.clone(), allocation.freed_at().cloned()),
            Located::Outside(nearest) if is_device_address => nearest.map_or(Problem::Unmapped, Problem::Outside),
            _ if span.address < NULL_REACH => Problem::Null,
            _ => match HostMemory::new(span.address, span.len) {
                Some(memory) => return Ok(new(Memory::Pageable(memory), 0)),
                None => process::object_near(span.address).map_or(Problem::Unmapped, Problem::OutsideHostObject),
            },
        };
        Err(reject(call, &problem, span))
    }

    /// A GPU would go on and overrun the host's object, so the copy succeeds, but only within the object.
    pub fn check_host_bounds(&mut self, call: &Call, extent: Extent) {
        let Span { address, len, .. } = self.span;
        let is_checked = matches!(self.memory, Memory::Pageable(_)) && !settings().skip.host;
        if !is_checked || process::first_forbidden(address..address + len).is_none() {
            return;
        }
        let forbidden =
            self.rows(extent).find_map(|row| process::first_forbidden(address + row.start..address + row.end));
        if let Some(forbidden) = forbidden {
            self.limit = forbidden - address;
            let object = process::object_near(if forbidden > address { forbidden - 1 } else { address });
            report(call, &object.map_or(Problem::Unmapped, Problem::OutsideHostObject), self.span, Level::Error);
        }
    }

    pub fn buffer(&self) -> Option<&Arc<Buffer>> {
        match &self.memory {
            Memory::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }

    pub fn rows(&self, extent: Extent) -> impl Iterator<Item = Range<u64>> + Clone + use<> {
        let Strided { address, pitch, slice_pitch } = self.layout;
        let starts = (0..extent.depth).flat_map(move |z| (0..extent.height).map(move |y| z * slice_pitch + y * pitch));
        starts.map(move |start| address + start..address + start + extent.width)
    }
}

pub(super) fn reject(call: &Call, problem: &Problem, span: Span) -> Error {
    report(call, problem, span, Level::Error);
    Error::quiet(Code::InvalidValue)
}

pub(super) fn report(call: &Call, problem: &Problem, span: Span, level: Level) {
    if !settings().skip.memory {
        reporter().raise((problem.kind(span), call.place()), 1, || Finding {
            level,
            ..problem.finding(call.name, call.place(), span)
        });
    }
}
