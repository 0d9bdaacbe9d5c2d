//! Replays with a record of every operation, to learn how one value was made.

mod cone;
mod meaning;
mod sum;
mod tape;
mod tracer;

pub use cone::Cone;
pub use meaning::Meaning;
pub use tape::{Id, Tape, View};
use warpcheck_engine::Device;
use warpcheck_ptx::Type;

use self::tracer::Tracer;
use crate::replay::{Event, Journal, Replica};

/// Tracing starts no earlier than this many threads before the value's time, unless the value was stored earlier.
const THREADS_TRACED: u64 = 4 << 20;

pub struct Trace {
    pub tape: Tape,
    /// The store that made the value, if a kernel stored it.
    pub store: Option<Id>,
    /// The value that the replay gave.
    pub bits: u64,
    /// Earlier launches, or products of matrices, were replayed without being traced.
    pub is_partial: bool,
}

/// The history of the number of type `ty` at `address`, after the first `position` events of the journal.
pub fn trace(device: &Device, journal: &Journal, position: usize, address: u64, ty: Type) -> Option<Trace> {
    let (mut threads, mut last_node) = (THREADS_TRACED, Id::MAX);
    loop {
        let first_launch = first_launch(&journal.events[..position], threads);
        let mut replica = Replica::new(device, Tracer::new(first_launch, last_node, ty), 0);
        let bytes = replica.bytes_at(journal, position, address..address + u64::from(ty.bytes()))?;
        let bits = crate::value::Value::at(ty, &bytes, 0).bits;
        let mut tracer = replica.witness.lock();
        let tape = std::mem::take(&mut tracer.tape);
        match tape.last_store(address) {
            // Later work has pushed the value's history off the tape, so the next attempt stops at the store.
            Some(store) if tape.is_fading(store) && last_node == Id::MAX => last_node = store,
            None if first_launch > 1 => threads = threads.saturating_mul(8),
            store => return Some(Trace { tape, store, bits, is_partial: first_launch > 1 || tracer.has_missed }),
        }
    }
}

/// The earliest launch from which on no more than `threads` threads ran, or else the last.
fn first_launch(events: &[Event], threads: u64) -> u64 {
    let launches = events.iter().rev().filter_map(|event| if let Event::Launch(it) = event { Some(it) } else { None });
    let mut total = 0u64;
    let within = launches.take_while(|launch| {
        let size = launch.config.blocks().saturating_mul(launch.config.threads() as u64);
        let before = total;
        total = total.saturating_add(size);
        before < threads
    });
    within.last().map_or(1, |launch| launch.number)
}
