//! Allocations of every kind, and what the APIs remember about each.

mod free;
mod managed;
mod mapping;
mod pieces;
mod pools;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpcheck_engine::memory::{Buffer, Located, Origin};
use warpcheck_report::Place;

pub use managed::Advice;
pub use mapping::GRANULARITY;
pub use pools::{Pool, PoolAttribute};

use crate::graphs::capture;
use crate::properties::{PITCH_ALIGNMENT, TOTAL_MEMORY};
use crate::{Call, Code, Error, Handles, MemoryKind, Result, Runtime, process, require};

/// Pinned and managed memory are bounded by the host's, which is taken to be this large.
const HOST_MEMORY: u64 = 1 << 38;

pub(crate) struct Ledger {
    /// For what the program allocated through the API, by address.
    details: FxHashMap<u64, Details>,
    /// Pieces of the program's own pools: the address that each was given, and where it really lies.
    pieces: FxHashMap<u64, u64>,
    device_bytes: u64,
    default_pool: u64,
    current_pool: u64,
}

#[derive(Clone, Default)]
pub struct Details {
    pub flags: u32,
    /// The context that owns it, or 0.
    pub context: u64,
    /// The width and the pitch of its rows.
    pub pitched: Option<(u64, u64)>,
    pub pool: Option<Arc<Pool>>,
    pub advice: Advice,
    /// The call that has queued its release.
    freeing: Option<Place>,
    /// A failed attempt to free it has been reported, or it is a piece of a pool, whose own leak is what counts.
    is_leak_explained: bool,
}

impl Ledger {
    pub fn new(pools: &Handles<Pool>) -> Self {
        let default_pool = pools.insert(Pool::new(MemoryKind::Device, 0));
        Self {
            details: FxHashMap::default(),
            pieces: FxHashMap::default(),
            device_bytes: 0,
            default_pool,
            current_pool: default_pool,
        }
    }
}

impl Runtime {
    /// Device, pinned or managed memory. No bytes give the address 0.
    pub fn allocate(&self, kind: MemoryKind, bytes: u64, flags: u32) -> Result<u64> {
        capture::forbid_unsafe_call()?;
        self.allocate_with(kind, bytes, Details { flags, ..Details::default() })
    }

    /// Returns the address and the pitch.
    pub fn allocate_pitched(&self, width: u64, rows: u64) -> Result<(u64, u64)> {
        capture::forbid_unsafe_call()?;
        let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).unwrap_or(u64::MAX);
        let details = Details { pitched: Some((width, pitch)), ..Details::default() };
        Ok((self.allocate_with(MemoryKind::Device, pitch.saturating_mul(rows), details)?, pitch))
    }

    fn allocate_with(&self, kind: MemoryKind, bytes: u64, details: Details) -> Result<u64> {
        if bytes == 0 { Ok(0) } else { self.place(None, kind, bytes, details, &Call::current()) }
    }

    /// Addresses that no allocation will get unasked.
    pub(crate) fn claim_addresses(&self, bytes: u64, alignment: u64) -> Result<u64> {
        let start = bytes.checked_add(alignment).and_then(|room| self.device.memory.claim(room));
        let refusal = || Error::answer(Code::MemoryAllocation, format!("there are no {bytes} bytes of addresses left"));
        Ok(start.ok_or_else(refusal)?.next_multiple_of(alignment))
    }

    /// Allocates at an address that was claimed before, or at a new one.
    fn place(&self, address: Option<u64>, kind: MemoryKind, bytes: u64, details: Details, call: &Call) -> Result<u64> {
        let origin = Origin::at(call.place());
        let mut ledger = self.ledger.lock();
        let room = if kind == MemoryKind::Device { TOTAL_MEMORY - ledger.device_bytes } else { HOST_MEMORY };
        if bytes > room {
            let reason = format!("{bytes} bytes are asked for, and {room} are free");
            let is_absurd = bytes > i64::MAX as u64;
            return Err(if is_absurd {
                Error::new(Code::MemoryAllocation, reason)
                    .help(format!("as a signed number the size is {}.", bytes as i64))
            } else {
                Error::answer(Code::MemoryAllocation, reason)
            });
        }
        let buffer = match address {
            Some(address) => self.device.memory.allocate_at(address, bytes, kind, origin),
            None => self.device.memory.allocate(bytes, kind, origin),
        };
        let buffer = buffer.map_err(|error| {
            Error::refused(Code::MemoryAllocation, format!("cannot allocate {bytes} bytes that a GPU could: {error}"))
        })?;
        ledger.device_bytes += if kind == MemoryKind::Device { bytes } else { 0 };
        let context = if details.pool.is_some() { 0 } else { crate::contexts::top() };
        ledger.details.insert(buffer.allocation.base, Details { context, ..details });
        drop(ledger);
        self.guards.allocated(&buffer.allocation);
        Ok(buffer.allocation.base)
    }

    pub fn free_bytes(&self) -> u64 {
        TOTAL_MEMORY - self.ledger.lock().device_bytes
    }

    /// The live buffer that holds this address.
    pub fn buffer_at(&self, address: u64) -> Option<Arc<Buffer>> {
        match self.device.memory.locate(address) {
            Located::Inside(buffer) => Some(buffer),
            _ => None,
        }
    }

    pub fn details(&self, base: u64) -> Option<Details> {
        self.ledger.lock().details.get(&base).cloned()
    }

    pub(crate) fn pending_free(&self, base: u64) -> Option<Place> {
        self.ledger.lock().details.get(&base)?.freeing.clone()
    }

    /// Makes the program's own memory visible to kernels.
    pub fn register_host(&self, address: u64, bytes: u64, flags: u32) -> Result<()> {
        require(!self.device.memory.reserved().contains(&address), || "CUDA itself allocated this memory")?;
        let memory = process::HostMemory::new(address, bytes).filter(|_| bytes > 0);
        let memory = memory.ok_or_else(|| Error::invalid_value("the range is empty or is not the program's memory"))?;
        let mut ledger = self.ledger.lock();
        let is_taken = self.buffer_at(address).is_some()
            || ledger.details.keys().any(|base| (address..address + bytes).contains(base));
        if is_taken {
            return Err(Error::new(Code::HostMemoryAlreadyRegistered, "part of the range is registered already"));
        }
        let buffer = memory.register(&self.device, Origin::at(Call::current().place()));
        buffer.ok_or_else(|| Error::answer(Code::MemoryAllocation, "the host has no memory left"))?;
        ledger.details.insert(address, Details { flags, context: crate::contexts::top(), ..Details::default() });
        Ok(())
    }

    pub fn unregister_host(&'static self, address: u64) -> Result<()> {
        let not_registered =
            || Error::new(Code::HostMemoryNotRegistered, "the pointer is not that of a registered range");
        let buffer = self.buffer_at(address).ok_or_else(not_registered)?;
        let is_start = buffer.allocation.kind == MemoryKind::Registered && buffer.allocation.base == address;
        require(is_start, || "the pointer is not the start of a registered range")?;
        self.synchronise()?;
        self.release(&buffer, None);
        Ok(())
    }
}
