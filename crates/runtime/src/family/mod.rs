//! An operation that decides on the device what more is to run: a grid that launches others, or a conditional node.
//!
//! To the host and to other streams the whole family is one operation. Inside it, one member runs at a time, and
//! another starts beside it only when it stalls or lasts long, as in the streams.

mod calls;
mod grid;
mod queries;
mod tree;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use warpcheck_checks::family::{FamilyRaces, LaunchPoint, Member, Position, Turn as Order};
use warpcheck_checks::streams::{Recorder, Work};
use warpcheck_engine::{Launch, LaunchConfig, Observer, Outcome, StopReason, Turn};

use crate::graphs::Branch;
use crate::operation::Job;
use crate::process::{reporter, settings};
use crate::schedule::{Grids, worker_count};
use crate::transfer::Side;
use crate::{Call, Extent, Function, Runtime};
use grid::Grid;
use tree::Tree;

/// After this many turns for each worker, a second or two, a grid lets other members run beside it.
const LONG_RUN: u64 = 1000;
/// With more members pending, they run at once and so take no more memory.
const LARGEST_BACKLOG: usize = 1 << 16;

pub(crate) struct Family {
    runtime: &'static Runtime,
    work: Arc<Work>,
    races: Option<Arc<FamilyRaces>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    tree: Tree,
    /// The one that had the last turn is at the back.
    running: VecDeque<Running>,
    is_starting: bool,
    ending: Option<Outcome>,
    is_over: bool,
    /// What other streams and the host see of the family: one for each kernel, and one for all copies and memsets.
    recorders: FxHashMap<Option<String>, Arc<Recorder>>,
}

struct Running {
    id: u64,
    launch: Arc<Launch>,
    progressed_turns: u64,
    is_stalled: bool,
}

enum Pick {
    Start(Arc<Member>, Job),
    Continue(u64, Arc<Launch>),
    Nothing,
}

impl Family {
    pub fn new(runtime: &'static Runtime, work: Arc<Work>, root: Job) -> Arc<Self> {
        let races = (!settings().skip.races).then(|| Arc::new(FamilyRaces::new(reporter().clone())));
        let call = Call { name: work.call, stack: work.stack.clone(), in_kernel: None };
        let family = Arc::new(Self { runtime, work, races, state: Mutex::default() });
        family.submit(None, &call, Order::InStream { stream: 0, after: Position::default() }, None, root);
        family
    }

    /// Returns the new member's id.
    fn submit(&self, by: Option<&Arc<Member>>, call: &Call, turn: Order, point: Option<LaunchPoint>, job: Job) -> u64 {
        let identity = match &job {
            Job::Launch { function, .. } => (function.name.clone(), Some(function.kernel.clone())),
            _ => (call.name.into(), None),
        };
        let tree = &mut self.state.lock().tree;
        let id = tree.new_id();
        let member = Member::new(id, identity, call.place(), by, turn, point.unwrap_or_default());
        tree.add(member, by.map(|by| by.id), job);
        id
    }

    fn start(self: &Arc<Self>, member: &Arc<Member>, job: Job) {
        self.races.iter().for_each(|races| races.start(member));
        let mut launch = None;
        match job {
            Job::Launch { function, config, is_checked } => {
                launch = Some(Arc::new(self.launch(member, function, config, is_checked)));
            }
            Job::Copy(copy) => {
                self.check_bulk(member, &[&copy.from, &copy.to], copy.extent);
                copy.run(self.runtime, &self.work, self.recorder(None).as_deref());
            }
            Job::Fill(fill) => {
                self.check_bulk(member, &[&fill.to], fill.extent);
                fill.run(self.runtime, self.recorder(None).as_deref());
            }
            Job::Branch(branch) => self.take_branch(member, branch),
            _ => {}
        }
        let mut state = self.state.lock();
        state.is_starting = false;
        match launch {
            Some(launch) => {
                state.running.push_back(Running { id: member.id, launch, progressed_turns: 0, is_stalled: false })
            }
            None => state.tree.end(member.id),
        }
    }

    fn launch(
        self: &Arc<Self>,
        member: &Arc<Member>,
        function: Arc<Function>,
        config: LaunchConfig,
        is_checked: bool,
    ) -> Launch {
        let recorder = is_checked.then(|| self.recorder(Some(&function))).flatten();
        let mut observers: Vec<Arc<dyn Observer>> = vec![Grid::new(self, member.clone(), function.clone(), is_checked)];
        observers.extend(recorder.map(|recorder| recorder as _));
        self.runtime.new_launch(&function.kernel, config, is_checked, member.submitted_at.clone(), observers)
    }

    fn check_bulk(&self, member: &Arc<Member>, sides: &[&Side], extent: Extent) {
        for side in sides {
            if let Some((races, buffer)) = self.races.as_ref().zip(side.buffer()) {
                races.bulk(member, &buffer.allocation, side.span.kind, side.rows(extent));
            }
        }
    }

    /// Submits the body that the condition picks. A loop then submits itself as a tail, to decide again.
    fn take_branch(&self, member: &Arc<Member>, branch: Arc<Branch>) {
        let Some(body) = branch.pick() else { return };
        let mut ends: Vec<Position> = Vec::with_capacity(body.len());
        for step in body {
            let mut position = Position::default();
            step.after.iter().for_each(|&earlier| position.join(&ends[earlier]));
            let turn = Order::InStream { stream: step.lane, after: position.clone() };
            position.add(step.lane, self.submit(Some(member), &step.call, turn, None, step.job(self.runtime)));
            ends.push(position);
        }
        if branch.repeats() {
            self.submit(Some(member), &branch.call.clone(), Order::Tail, None, Job::Branch(branch));
        }
    }

    fn recorder(&self, function: Option<&Function>) -> Option<Arc<Recorder>> {
        let key = function.map(|function| function.kernel.mangled_name.clone());
        if let Some(recorder) = self.state.lock().recorders.get(&key) {
            return Some(recorder.clone());
        }
        let Work { moment, clock, stream, call, stack, kernel } = &*self.work;
        let kernel = function.map(|function| &function.name).or(kernel.as_ref()).cloned();
        let work =
            Work { moment: *moment, clock: clock.clone(), stream: stream.clone(), call, stack: stack.clone(), kernel };
        let recorder =
            self.runtime.begin_recorder(&Arc::new(work), function.map(|function| function.kernel.clone()))?;
        self.state.lock().recorders.insert(key, recorder.clone());
        Some(recorder)
    }

    fn take_turn(&self, id: u64, launch: &Launch) -> Turn {
        let turn = launch.work();
        if matches!(turn, Turn::Finished(_)) {
            self.runtime.comparer().inspect(|comparer| comparer.launched());
        }
        let state = &mut *self.state.lock();
        let Some(index) = state.running.iter().position(|running| running.id == id) else { return Turn::Idle };
        match turn {
            Turn::Idle => return Turn::Idle,
            Turn::Progressed | Turn::Stalled => {
                let running = &mut state.running[index];
                running.is_stalled = turn == Turn::Stalled;
                running.progressed_turns += u64::from(!running.is_stalled);
                if !state.tree.has_ready() && state.running.iter().all(|running| running.is_stalled) {
                    return Turn::Stalled;
                }
            }
            Turn::Finished(Outcome::Completed) => {
                state.running.remove(index);
                state.tree.end(id);
            }
            Turn::Finished(outcome) => _ = state.ending.get_or_insert(outcome),
        }
        Turn::Progressed
    }

    /// Gives the outcome once, when the last member is complete or one has failed.
    fn finish(&self) -> Option<Outcome> {
        let mut state = self.state.lock();
        let outcome = state.ending.or((state.tree.pending() == 0).then_some(Outcome::Completed))?;
        if std::mem::replace(&mut state.is_over, true) {
            return None;
        }
        let mut recorders: Vec<_> = state.recorders.drain().collect();
        drop(state);
        recorders.sort_by(|one, other| one.0.cmp(&other.0));
        recorders.iter().for_each(|(_, recorder)| self.runtime.compare(&self.work, recorder));
        Some(outcome)
    }

    fn launches(&self) -> Vec<Arc<Launch>> {
        self.state.lock().running.iter().map(|running| running.launch.clone()).collect()
    }
}

impl State {
    fn pick(&mut self) -> Pick {
        if self.is_starting || self.ending.is_some() {
            return Pick::Nothing;
        }
        let long_run = LONG_RUN * worker_count() as u64;
        let is_urgent = |running: &Running| !running.is_stalled && running.progressed_turns <= long_run;
        let urgent = self.running.iter().rposition(is_urgent);
        let is_overfull = self.tree.pending() > LARGEST_BACKLOG && self.running.len() == 1;
        if (urgent.is_none() || is_overfull)
            && let Some((member, job)) = self.tree.take_ready()
        {
            self.is_starting = true;
            return Pick::Start(member, job);
        }
        let Some(running) = self.running.remove(urgent.unwrap_or(0)) else { return Pick::Nothing };
        let pick = Pick::Continue(running.id, running.launch.clone());
        self.running.push_back(running);
        pick
    }
}

impl Grids for Arc<Family> {
    fn work(&self) -> Turn {
        let pick = self.state.lock().pick();
        let turn = match pick {
            Pick::Start(member, job) => {
                self.start(&member, job);
                Turn::Progressed
            }
            Pick::Continue(id, launch) => self.take_turn(id, &launch),
            Pick::Nothing => Turn::Idle,
        };
        self.finish().map_or(turn, Turn::Finished)
    }

    fn progress(&self) -> (u64, u64) {
        self.launches().last().map_or((0, 1), |launch| launch.progress())
    }

    /// Asking a launch runs its threads a little, so they may submit more.
    fn is_stuck(&self) -> bool {
        let launches = self.launches();
        !launches.is_empty() && launches.iter().all(|launch| launch.is_stuck()) && {
            let state = self.state.lock();
            !state.is_starting && !state.tree.has_ready() && state.running.len() == launches.len()
        }
    }

    fn stop(&self, reason: StopReason) {
        self.launches().iter().for_each(|launch| launch.stop(reason));
        self.state.lock().ending.get_or_insert(Outcome::Stopped(reason));
    }
}
