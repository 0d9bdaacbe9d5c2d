//! Replays with a record of every operation, to learn how one value was made.

mod calls;
mod meaning;
mod slice;
mod sum;
mod tape;
mod tracer;
mod writers;

use std::sync::Arc;

pub use meaning::Meaning;
use rustc_hash::FxHashSet;
pub use slice::BackwardSlice;
pub use tape::{Id, Origin, Tape, View};
use warpcheck_engine::DeviceState;
use warpcheck_ptx::Type;

use self::tracer::{Selection, Tracer};
use self::writers::{Blocks, writers_of};
use crate::replay::{Checkpoint, Journal, LaunchRecord, Replica};

/// Tracing starts no earlier than this many threads before the value's time, unless the value was stored earlier.
pub const THREADS_TRACED: u64 = 4 << 20;
/// A value is followed back through this many large calls of libraries, at one more replay each.
const CALLS_FOLLOWED: u32 = 3;
/// And through this many large launches, at two more replays each.
const LAUNCHES_FOLLOWED: u32 = 3;

/// How one value was made.
pub struct Trace {
    pub tape: Tape,
    /// The store that made the value, if a kernel stored it.
    pub store: Option<Id>,
    /// The value that the replay gave.
    pub bits: u64,
    /// Earlier launches, or products of matrices, were replayed without being traced.
    pub is_partial: bool,
}

/// The history of the number of type `ty` at `address`, after the first `position` events of the journal. The
/// replay begins at `shortcut` if that is early enough.
pub fn trace(
    device: &Arc<DeviceState>,
    shortcut: Option<&Checkpoint>,
    journal: &Journal,
    position: usize,
    address: u64,
    ty: Type,
) -> Option<Trace> {
    let subject = Subject { beginning: Checkpoint::at_start(device), shortcut, journal, position, address, ty };
    match subject.trace(&Selection::AllIfFew) {
        Err(Failure::Overflow) => subject.trace_writers().or_else(|| subject.trace(&Selection::All).ok()),
        traced => traced.ok(),
    }
}

/// The value to be traced, and where replays can start from.
struct Subject<'a> {
    beginning: Checkpoint,
    shortcut: Option<&'a Checkpoint>,
    journal: &'a Journal,
    position: usize,
    address: u64,
    ty: Type,
}

enum Failure {
    NoReplay,
    Overflow,
}

impl Subject<'_> {
    fn trace(&self, selection: &Selection) -> Result<Trace, Failure> {
        let Self { journal, position, address, ty, .. } = *self;
        let (mut threads, mut last_node) = (THREADS_TRACED, Id::MAX);
        let (mut wanted, mut depth) = (calls::Wanted::default(), 0);
        loop {
            let (start, first_launch) = self.start(threads);
            let tracer = Tracer::new(first_launch, selection.clone(), last_node, ty, wanted.clone());
            let mut replica = Replica::new(start, tracer, 0);
            let bytes = replica.bytes_at(journal, position, address..address + u64::from(ty.bytes()));
            let bits = crate::value::Value::at(ty, &bytes.ok_or(Failure::NoReplay)?, 0).bits;
            let mut tracer = replica.witness.lock();
            let tape = std::mem::take(&mut tracer.tape);
            let store = tape.last_store(address);
            let (bare, has_gaps) = store.and_then(|store| tape.get(store)).map(calls::unexplained).unwrap_or_default();
            match store {
                _ if tracer.has_overflowed => return Err(Failure::Overflow),
                // Later work has pushed the value's history off the tape, so the next attempt stops at the store.
                Some(store) if tape.is_fading(store) && last_node == Id::MAX => last_node = store,
                None if first_launch > 1 => threads = threads.saturating_mul(8),
                _ if !bare.is_empty() && depth < CALLS_FOLLOWED => {
                    wanted.extend(bare);
                    (depth, last_node) = (depth + 1, Id::MAX);
                }
                _ => {
                    let is_partial = first_launch > 1 || tracer.has_missed || has_gaps;
                    return Ok(Trace { tape, store, bits, is_partial });
                }
            }
        }
    }

    /// Traces only the blocks that store the value, then also those that store what these have loaded, and so on.
    ///
    /// Absent if that would tell less than a trace of all blocks.
    fn trace_writers(&self) -> Option<Trace> {
        let Self { journal, position, address, .. } = *self;
        let allocation = journal.allocation_at(address)?;
        let latest = journal.last_writer(position, allocation);
        let (mut addresses, mut blocks, mut found) = (vec![address], Blocks::default(), None);
        for _ in 0..LAUNCHES_FOLLOWED {
            let writers = writers_of(addresses.clone(), self.start(THREADS_TRACED).0, journal, position)?;
            if found.is_some() && writers == blocks {
                return found;
            }
            // Two tapes would take twice the memory.
            drop(found);
            blocks = writers;
            let trace = self.trace(&Selection::Only(blocks.clone())).ok()?;
            let store = trace.tape.get(trace.store?)?;
            // An element that the last launch has passed over is explained by what its neighbours' threads did.
            let is_passed_over = store.launch().is_some() && latest.is_some_and(|launch| !store.is_in(launch));
            addresses.extend(global_loads(store).filter(|_| !is_passed_over)?);
            found = Some(trace);
        }
        found.map(|trace| Trace { is_partial: true, ..trace })
    }

    /// Where a replay begins that traces about so many threads, and the number of its first launch to be traced.
    fn start(&self, threads: u64) -> (&Checkpoint, u64) {
        let (first_event, first_launch) =
            self.journal.go_back(self.position, threads).map_or((0, 1), |(at, launch)| (at, launch.number));
        (self.shortcut.filter(|shortcut| shortcut.position <= first_event).unwrap_or(&self.beginning), first_launch)
    }
}

/// The addresses in global memory from which a value descends. Absent if some of its history has left the tape.
fn global_loads(root: View<'_>) -> Option<Vec<u64>> {
    let (mut addresses, mut pending, mut seen) = (Vec::new(), vec![root], FxHashSet::default());
    while let Some(view) = pending.pop() {
        if view.is_cut() {
            return None;
        }
        addresses.extend(view.is_global_load().then_some(view.node.address));
        pending.extend(view.operands().filter(|operand| seen.insert(operand.id)));
    }
    Some(addresses)
}

/// The first operations of the launch at `position` in the journal, for a question about numbers of type `ty`.
pub fn trace_launch(
    start: &Checkpoint,
    journal: &Journal,
    position: usize,
    launch: &LaunchRecord,
    ty: Type,
) -> Option<Tape> {
    let tracer = Tracer::new(launch.number, Selection::All, tape::CAPACITY, ty, calls::Wanted::default());
    let mut replica = Replica::new(start, tracer, 0);
    replica.advance(journal, position + 1)?;
    Some(std::mem::take(&mut replica.witness.lock().tape))
}
