//! Runs a worker's claimed blocks as a gang, for as long as that mostly succeeds.

use std::ops::Range;

use super::dispatch::Progress;
use crate::interpret::{Block, Gang, Interpreter, KernelCaches, LaunchState, MEMBERS, Pause};

/// Fewer blocks are as quick by themselves.
const FEWEST_MEMBERS: u64 = 4;
/// A gang that runs longer is dropped, since only blocks that run by themselves can be proved to hang.
const MOST_FUEL: i64 = 4_000_000;

/// A worker's gang for one kernel, and what decides when to try it.
#[derive(Default)]
pub(super) struct Gangs {
    gang: Option<Box<Gang>>,
    /// The fuel that the running gang has spent, if one has started.
    spent: Option<i64>,
    /// So many blocks run by themselves before the next try.
    rest: u64,
    /// Each failure doubles this, and each success halves it.
    next_rest: u64,
}

impl Gangs {
    /// How many blocks it would like to have claimed.
    pub fn wanted(&self, launch: &LaunchState) -> Option<u64> {
        (self.rest == 0 && Gang::suits(launch)).then_some(MEMBERS as u64)
    }

    pub fn note_single_block(&mut self) {
        self.rest = self.rest.saturating_sub(1);
    }

    /// Lets the first of `claimed` have a turn, and takes out those that finish. Returns the fuel spent, or nothing if
    /// the next block must run by itself. `block` stands in for each of them before the observers.
    pub fn take_turn(
        &mut self,
        (launch, progress): (&LaunchState, &Progress),
        claimed: &mut Range<u64>,
        (block, caches): (&mut Block, &mut KernelCaches),
        turn: i64,
    ) -> Option<i64> {
        let members = claimed.start..claimed.end.min(claimed.start + MEMBERS as u64);
        if self.spent.is_none() {
            self.start(launch, progress, members.clone(), block)?;
        }
        let (gang, mut fuel) = (self.gang.as_mut()?, turn);
        let pause = gang.run(block, &mut fuel);
        self.spent =
            self.spent.map(|spent| spent + turn - fuel).filter(|&it| pause == Some(Pause::Busy) && it < MOST_FUEL);
        if pause == Some(Pause::Finished) {
            claimed.start +=
                gang.commit(&mut Interpreter { launch, kernel: &launch.kernel, block, caches, fuel }) as u64;
        }
        if claimed.start == members.end {
            self.next_rest /= 2;
        } else if self.spent.is_none() {
            self.next_rest = 2 * self.next_rest + MEMBERS as u64;
            self.rest = self.next_rest;
        }
        Some((turn - fuel) * FEWEST_MEMBERS as i64)
    }

    pub fn end_launch(&mut self) {
        self.gang.take_if(|gang| !gang.end_launch());
    }

    fn start(
        &mut self,
        launch: &LaunchState,
        progress: &Progress,
        members: Range<u64>,
        block: &mut Block,
    ) -> Option<()> {
        block.watch(launch);
        if members.end - members.start < FEWEST_MEMBERS || !block.may_hide_shared(&launch.kernel) {
            return None;
        }
        self.gang = self.gang.take().or_else(|| Gang::new(launch));
        self.gang.as_mut()?.start(launch, members.map(|position| progress.cluster_at(position)));
        self.spent = Some(0);
        Some(())
    }
}
