//! Copies and memsets of up to three dimensions.

mod run;
mod side;

use std::ops::Range;

use smallvec::SmallVec;
use warpcheck_checks::copies::{Problem, Span};
use warpcheck_engine::AccessKind;
use warpcheck_engine::memory::{Buffer, ByteState, Located};
use warpcheck_report::Level;

pub(crate) use run::{BoundFill, BoundTransfer};
pub(crate) use side::{Memory, Side};
use side::{reject, report};

use crate::{Call, Code, Error, Result, Runtime, require};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: Strided,
    pub from: Strided,
    pub extent: Extent,
    pub direction: Direction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fill {
    pub to: Strided,
    pub extent: Extent,
    /// Of 1, 2, 4 or 8 bytes.
    pub pattern: SmallVec<[u8; 8]>,
}

/// Where rows of bytes lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Strided {
    pub address: u64,
    pub pitch: u64,
    /// Bytes from one slice to the next.
    pub slice_pitch: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Extent {
    /// In bytes.
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

/// What the call takes each side for: `Some(true)` for device memory, `Some(false)` for the host's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Direction {
    pub to_device: Option<bool>,
    pub from_device: Option<bool>,
}

impl Direction {
    pub const INFERRED: Self = Self { to_device: None, from_device: None };
    pub const HOST_TO_HOST: Self = Self { to_device: Some(false), from_device: Some(false) };
    pub const HOST_TO_DEVICE: Self = Self { to_device: Some(true), from_device: Some(false) };
    pub const DEVICE_TO_HOST: Self = Self { to_device: Some(false), from_device: Some(true) };
    pub const DEVICE_TO_DEVICE: Self = Self { to_device: Some(true), from_device: Some(true) };
}

impl Extent {
    pub fn linear(bytes: u64) -> Self {
        Self::flat(bytes, 1)
    }

    pub fn flat(width: u64, height: u64) -> Self {
        Self { width, height, depth: 1 }
    }

    pub fn is_empty(self) -> bool {
        self.width == 0 || self.height == 0 || self.depth == 0
    }
}

impl Strided {
    pub fn linear(address: u64) -> Self {
        Self::flat(address, 0)
    }

    pub fn flat(address: u64, pitch: u64) -> Self {
        Self { address, pitch, slice_pitch: 0 }
    }

    /// From the first byte to just past the last.
    fn span(self, extent: Extent) -> u64 {
        let slices = (extent.depth - 1).saturating_mul(self.slice_pitch);
        slices.saturating_add((extent.height - 1).saturating_mul(self.pitch)).saturating_add(extent.width)
    }

    /// Fails with `code` if rows or slices would overlap.
    fn check_pitch(self, extent: Extent, code: Code) -> Result<()> {
        let Extent { width, height, depth } = extent;
        if height > 1 && width > self.pitch {
            Err(Error::new(code, format!("rows of {width} bytes do not fit a pitch of {} bytes", self.pitch))
                .help("both the width and the pitches count bytes."))
        } else if depth > 1 && self.span(Extent::flat(width, height)) > self.slice_pitch {
            Err(Error::new(code, format!("{height} rows do not fit a slice of {} bytes", self.slice_pitch)))
        } else {
            Ok(())
        }
    }
}

impl Transfer {
    pub fn linear(to: u64, from: u64, bytes: u64, direction: Direction) -> Self {
        Self { to: Strided::linear(to), from: Strided::linear(from), extent: Extent::linear(bytes), direction }
    }

    /// Checks the copy as submitting it would, without doing it.
    pub fn validate(&self, runtime: &Runtime) -> Result<()> {
        if self.extent.is_empty() { Ok(()) } else { self.bind(runtime, &Call::current()).map(drop) }
    }

    pub(crate) fn bind(&self, runtime: &Runtime, call: &Call) -> Result<BoundTransfer> {
        self.bind_sides(runtime, call).inspect_err(|_| {
            // The source too, in case the two were swapped.
            [self.to, self.from].into_iter().for_each(|side| excuse_after_failure(runtime, side, self.extent));
        })
    }

    fn bind_sides(&self, runtime: &Runtime, call: &Call) -> Result<BoundTransfer> {
        let extent = self.extent;
        [self.to, self.from].into_iter().try_for_each(|side| side.check_pitch(extent, Code::InvalidPitchValue))?;
        let mut to = Side::locate(runtime, call, self.to, extent, AccessKind::Write)?;
        let mut from = Side::locate(runtime, call, self.from, extent, AccessKind::Read)?;
        let claims = [(&to, self.direction.to_device), (&from, self.direction.from_device)];
        for (side, _) in claims.iter().filter(|(_, is_device)| *is_device == Some(true)) {
            require_device(call, side)?;
        }
        // An H100 gets these right, although the manual calls them undefined.
        let mistaken = claims.iter().find_map(|(side, is_device)| {
            let buffer =
                side.buffer().filter(|it| *is_device == Some(false) && !it.allocation.kind.is_host_visible())?;
            Some((Problem::NotHost(buffer.allocation.clone()), side.span))
        });
        mistaken.inspect(|(problem, span)| report(call, problem, *span, Level::Warning));
        let distance = self.to.address.abs_diff(self.from.address);
        if let Some(buffer) = to.buffer().filter(|_| (1..extent.width).contains(&distance)) {
            report(call, &Problem::Overlap(buffer.allocation.clone()), to.span, Level::Warning);
        }
        to.check_host_bounds(call, extent);
        from.check_host_bounds(call, extent);
        Ok(BoundTransfer { to, from, extent })
    }
}

impl Fill {
    pub fn with_byte(to: Strided, byte: u8, extent: Extent) -> Self {
        Self { to, extent, pattern: [byte][..].into() }
    }

    /// Checks the memset as submitting it would, without doing it.
    pub fn validate(&self, runtime: &Runtime) -> Result<()> {
        if self.extent.is_empty() { Ok(()) } else { self.bind(runtime, &Call::current()).map(drop) }
    }

    pub(crate) fn bind(&self, runtime: &Runtime, call: &Call) -> Result<BoundFill> {
        let bind = || {
            let size = self.pattern.len() as u64;
            require(self.to.address.is_multiple_of(size), || format!("the pointer is not aligned to {size} bytes"))?;
            self.to.check_pitch(self.extent, Code::InvalidValue)?;
            let to = Side::locate(runtime, call, self.to, self.extent, AccessKind::Write)?;
            require_device(call, &to)?;
            Ok(BoundFill { to, extent: self.extent, pattern: self.pattern.clone() })
        };
        bind().inspect_err(|_| excuse_after_failure(runtime, self.to, self.extent))
    }
}

impl Runtime {
    /// The address of `bytes` bytes at `offset` in a variable, for one side of a copy.
    pub fn within_variable(&self, variable: &Buffer, offset: u64, bytes: u64, is_written: bool) -> Result<u64> {
        let allocation = &variable.allocation;
        let address = allocation.base.wrapping_add(offset);
        let kind = if is_written { AccessKind::Write } else { AccessKind::Read };
        allocation.offset_of(address, bytes).map(|_| address).ok_or_else(|| {
            reject(&Call::current(), &Problem::Outside(allocation.clone()), Span { kind, address, len: bytes })
        })
    }
}

fn require_device(call: &Call, side: &Side) -> Result<()> {
    match side.memory {
        Memory::Buffer(_) => Ok(()),
        _ => Err(reject(call, &Problem::NotDevice, side.span)),
    }
}

fn excuse_after_failure(runtime: &Runtime, side: Strided, extent: Extent) {
    if let Located::Inside(buffer) = runtime.device.memory.locate(side.address) {
        let start = side.address - buffer.allocation.base;
        excuse_unwritten(&buffer, start..start.saturating_add(side.span(extent)).min(buffer.allocation.len));
    }
}

/// These bytes would have been written but for a fault that has been reported, so nothing more is said of them.
pub(crate) fn excuse_unwritten(buffer: &Buffer, bytes: Range<u64>) {
    for (run, _) in buffer.states(bytes).filter(|(_, state)| *state == ByteState::Undefined) {
        buffer.set_state(run, ByteState::Excused);
    }
}
