//! What a buffer held when the journal first saw it. Most inputs never change, so a thrifty journal copies it only
//! before a write.

use std::ops::Range;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::{io, thread};

use parking_lot::Mutex;
use warpcheck_engine::memory::{Buffer, ByteState};

use super::mirror::PIECE;
use super::read;
use crate::spool::{Kept, Spool};

/// Even the search for the bytes that a larger buffer holds would cost too much.
const LARGEST: u64 = 2 << 30;

/// The first contents of one buffer.
pub struct Contents(Mutex<Holder>);

enum Holder {
    /// The buffer itself, for as long as it has this version.
    Buffer(Arc<Buffer>, u64),
    /// The pieces that are not zero, by address.
    Copy(Vec<(u64, Kept)>),
}

impl Contents {
    pub fn of(buffer: &Arc<Buffer>) -> Self {
        Self(Mutex::new(Holder::Buffer(buffer.clone(), buffer.version())))
    }

    pub fn copy_of(buffer: &Buffer, spool: &Spool) -> io::Result<Self> {
        Ok(Self(Mutex::new(copy(buffer, spool, 1)?)))
    }

    /// Lets go of the buffer, which is about to change. Fails if it has, or is too large.
    pub fn detach(&self, spool: &Spool, threads: usize) -> io::Result<()> {
        let mut holder = self.0.lock();
        if let Holder::Buffer(buffer, version) = &*holder {
            let may_copy = buffer.version() == *version && (*version == 0 || buffer.allocation.len <= LARGEST);
            *holder = may_copy.then(|| copy(buffer, spool, threads)).ok_or(io::ErrorKind::InvalidData)??;
        }
        Ok(())
    }

    /// Gives each piece with its address. Fails if they are lost.
    pub fn for_each(&self, mut visit: impl FnMut(u64, &[u8]) -> Option<()>) -> Option<()> {
        match &*self.0.lock() {
            Holder::Buffer(buffer, version) if buffer.version() != *version => None,
            Holder::Buffer(buffer, _) => {
                pieces(buffer).try_for_each(|it| visit(buffer.allocation.base + it.start, &read(buffer, it)))
            }
            Holder::Copy(copy) => copy.iter().try_for_each(|(address, kept)| visit(*address, &kept.bytes().ok()?)),
        }
    }
}

/// Every worker of a launch waits for this, so it may take as many threads.
fn copy(buffer: &Buffer, spool: &Spool, threads: usize) -> io::Result<Holder> {
    let keep = |pieces: &[Range<u64>]| -> io::Result<Vec<_>> {
        let read = pieces.iter().map(|piece| (buffer.allocation.base + piece.start, read(buffer, piece.clone())));
        let kept = read.filter(|(_, bytes)| bytes.iter().fold(0, |all, byte| all | byte) != 0);
        kept.map(|(address, bytes)| Ok((address, spool.keep(bytes.into())?))).collect()
    };
    let pieces = Vec::from_iter(pieces(buffer));
    let threads = threads.min((pieces.iter().map(|it| it.end - it.start).sum::<u64>() / PIECE) as usize).max(1);
    let mut shares = pieces.chunks(pieces.len().div_ceil(threads).max(1));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let helpers = Vec::from_iter(shares.map(|share| scope.spawn(move || keep(share))));
        let mut all = keep(own)?;
        for helper in helpers {
            all.extend(helper.join().unwrap_or_else(|panic| resume_unwind(panic))?);
        }
        Ok(Holder::Copy(all))
    })
}

fn pieces(buffer: &Buffer) -> impl Iterator<Item = Range<u64>> {
    // Looking through a large buffer takes long even if nothing has ever written it.
    let len = if buffer.version() == 0 { 0 } else { buffer.allocation.len };
    let runs = buffer.states(0..len).filter(|(_, state)| *state != ByteState::Undefined);
    runs.flat_map(|(run, _)| run.clone().step_by(PIECE as usize).map(move |start| start..run.end.min(start + PIECE)))
}

#[cfg(test)]
mod tests {
    use warpcheck_engine::memory::{MemoryKind, Origin};
    use warpcheck_engine::{DeviceState, Limits};

    use super::*;

    #[test]
    fn a_copy_by_several_threads_has_every_byte_that_is_set_and_not_zero() {
        let device = DeviceState::new(Limits::default()).unwrap();
        let buffer = device.memory.allocate(7 * PIECE, MemoryKind::Device, Origin::default()).unwrap();
        let mut expected = Vec::from_iter((0..6 * PIECE - 5).map(|index| (index % 251) as u8));
        expected[PIECE as usize..2 * PIECE as usize].fill(0);
        buffer.write(0, &expected);
        let (contents, spool) = (Contents::of(&buffer), Spool::new(usize::MAX));
        contents.detach(&spool, 4).unwrap();
        buffer.fill(0..7 * PIECE, &[9]);

        let mut copied = vec![0; expected.len()];
        let put = |address: u64, bytes: &[u8]| {
            copied
                .get_mut((address - buffer.allocation.base) as usize..)?
                .get_mut(..bytes.len())?
                .copy_from_slice(bytes);
            Some(())
        };
        assert!(contents.for_each(put).is_some() && copied == expected);
        assert_eq!(spool.bytes_in_memory(), expected.len() - PIECE as usize);
    }
}
