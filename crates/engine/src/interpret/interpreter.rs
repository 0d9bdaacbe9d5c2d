//! The interpreter: runs one block until it ends, waits or has had its turn.

use warpcheck_alu::{Mask, vectorised};

use super::block::{Block, Frame, Group, GroupState};
use super::caches::KernelCaches;
use super::launch::LaunchState;
use crate::events::{Fault, FaultKind, Outcome};
use crate::ir::{ComputeKind, Instruction, Kernel, Op, Site};

/// Lanes that loop without polling give way to the others once in this many turns, in case they spin on a plain load.
const TURNS_BEFORE_YIELDING: u32 = 16;

/// One block while it runs, with all that its instructions need.
pub(crate) struct Interpreter<'a> {
    pub launch: &'a LaunchState,
    pub kernel: &'a Kernel,
    pub block: &'a mut Block,
    pub caches: &'a mut KernelCaches,
    /// Instructions left in this turn.
    pub fuel: i64,
}

/// One instruction and the lanes that run it.
///
/// The busiest functions take it by reference, since copying what has just been stored field by field stalls.
#[derive(Clone, Copy)]
pub(crate) struct Step<'a> {
    pub instruction: &'a Instruction,
    pub lanes: &'a Mask,
    pub site: Site,
}

/// What becomes of the running group after an instruction that steers it. Its position is already updated.
pub(crate) enum Next {
    Run,
    /// It is parked in its state, unless it has no lanes left.
    Switch,
    End(Outcome),
}

/// Why a block stopped running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pause {
    Finished,
    Ended(Outcome),
    /// Its turn is over.
    Busy,
    /// Its turn is over, and it may be waiting for another block.
    Yielded,
    /// Every thread waits, and nothing changed.
    Spinning,
}

impl Pause {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Finished | Self::Ended(_))
    }
}

impl Interpreter<'_> {
    pub fn run(&mut self) -> Pause {
        let pause = run_groups(self);
        self.caches.tracing.end_turn();
        pause
    }

    #[inline(always)]
    fn run_groups(&mut self) -> Pause {
        loop {
            if let Some(mut group) = self.block.groups.next(&self.kernel.functions, &mut self.block.registers) {
                if let Next::End(outcome) = self.execute(&mut group) {
                    return Pause::Ended(outcome);
                }
                if self.block.is_abandoned {
                    return Pause::Finished;
                }
                if self.fuel <= 0 && !self.block.live.is_empty() {
                    return self.preempt(group);
                }
                self.block.groups.park(group);
            } else if self.block.live.is_empty() {
                return Pause::Finished;
            } else if !self.wake(|state| matches!(state, GroupState::Deferred)) {
                let has_changed_memory = std::mem::take(&mut self.block.polling.has_changed_memory);
                let is_any_paused = self.block.groups.iter().any(|group| matches!(group.state, GroupState::Paused(_)));
                if is_any_paused && (has_changed_memory || !std::mem::take(&mut self.block.polling.has_woken)) {
                    self.block.polling.has_woken = self.wake(|state| matches!(state, GroupState::Paused(_)));
                } else if is_any_paused || !self.resolve_divergence() {
                    return Pause::Spinning;
                }
            }
        }
    }

    #[inline(always)]
    fn execute(&mut self, group: &mut Group) -> Next {
        let (kernel, is_always_careful, is_gang) = (self.kernel, self.launch.is_careful(), self.launch.is_gang);
        self.block.proof.iter_mut().for_each(|proof| proof.note_running(&group.lanes));
        if kernel.functions.len() > 1 {
            self.block.calls.clear();
            self.block.calls.extend(group.frames().skip(1).map(Frame::activation));
        }
        loop {
            let code = &kernel.functions[group.frame.function as usize].code;
            let (first_pc, is_careful) = (group.frame.pc, is_always_careful | self.caches.tracing.is_recording());
            let instruction = loop {
                // Arithmetic is most of what runs, so a stretch of it has a loop of its own.
                let mut pc = group.frame.pc;
                let step_at = |pc: u32| Step {
                    instruction: &code[pc as usize],
                    lanes: &group.lanes,
                    site: Site(group.frame.first_site + pc),
                };
                while let (instruction @ Instruction { op: Op::Compute(compute), .. }, false) =
                    (&code[pc as usize], is_careful)
                {
                    if compute.kind == ComputeKind::Address
                        && let Some(address) = self.indexed_address(instruction, compute, &group.lanes)
                        && match is_gang {
                            true => {
                                self.access_in_gang(&step_at(pc + 1), &Frame { pc: pc + 1, ..group.frame }, &address)
                            }
                            false => self.access_indexed(&address, &step_at(pc + 1), !group.callers.is_empty()),
                        }
                    {
                        pc += 2;
                        continue;
                    }
                    self.compute(&step_at(pc), compute);
                    pc += 1;
                }
                group.frame.pc = pc;
                let instruction = &code[pc as usize];
                let step = Step { instruction, lanes: &group.lanes, site: group.frame.site() };
                let is_done =
                    is_careful && self.run_carefully(step, group) || is_gang && self.step_gang(&step, &group.frame);
                if is_gang && self.block.is_abandoned {
                    return Next::Switch;
                }
                if !is_done && !self.perform(&step, group) {
                    break instruction;
                }
                group.frame.pc += 1;
            };
            self.fuel -= i64::from(group.frame.pc - first_pc) + 1;
            if let Some(tally) = &mut self.caches.tally {
                tally.count(group.frame.function, first_pc..=group.frame.pc, group.lanes.count());
            }
            let next = match &instruction.op {
                Op::Jump(target) => self.jump(group, *target),
                Op::Branch { taken, otherwise } => self.branch(group, instruction, *taken, *otherwise),
                Op::Latch { header, index } => self.latch(group, *header, *index),
                Op::Switch(targets) => self.switch(group, instruction, targets),
                Op::Barrier(barrier) => self.barrier(group, instruction, *barrier),
                Op::Warp(op) => self.warp_operation(group, instruction, *op),
                Op::Bulk(op) => self.bulk(group, instruction, op),
                Op::Allocate => self.allocate_on_stack(group, instruction),
                Op::Enter => self.enter(group),
                Op::Call(callee) => self.call(group, instruction, *callee),
                Op::Return => self.return_to_caller(group, instruction),
                Op::Exit => self.exit(group),
                Op::Trap => self.end(group, FaultKind::Trap, Outcome::Trap),
                Op::Refuse(reason) => self.end(group, FaultKind::Unsupported(reason.clone()), Outcome::Unsupported),
                _ => unreachable!("the inner loop runs every other operation"),
            };
            if !matches!(next, Next::Run) || self.block.is_abandoned {
                return next;
            }
        }
    }

    /// Looks at an instruction before it runs, and says whether that has run it too.
    #[cold]
    fn run_carefully(&mut self, step: Step<'_>, group: &Group) -> bool {
        self.record(step, group);
        self.probe(step, group)
    }

    #[cold]
    pub fn fault(&mut self, site: Site, lanes: &Mask, kind: FaultKind) {
        self.block.is_abandoned |= self.launch.is_gang;
        let fault = Fault { site, lanes: *lanes, kind };
        self.block.observers.iter_mut().for_each(|observer| observer.fault(&fault));
    }

    #[cold]
    pub fn end(&mut self, group: &Group, kind: FaultKind, outcome: Outcome) -> Next {
        self.fault(group.frame.site(), &group.lanes, kind);
        Next::End(outcome)
    }

    #[cold]
    pub fn refuse(&mut self, group: &Group, reason: &str) -> Next {
        self.end(group, FaultKind::Unsupported(reason.into()), Outcome::Unsupported)
    }

    fn wake(&mut self, test: impl Fn(GroupState) -> bool) -> bool {
        self.block.groups.change_state(&self.block.live, test, GroupState::Ready)
    }

    #[inline(never)]
    fn preempt(&mut self, mut group: Group) -> Pause {
        self.block.preemptions += 1;
        let has_polled = std::mem::take(&mut self.block.polling.is_recent);
        let yields =
            self.block.proof.is_none() && (has_polled || self.block.preemptions.is_multiple_of(TURNS_BEFORE_YIELDING));
        if yields {
            self.wake(|state| matches!(state, GroupState::Paused(_) | GroupState::Deferred));
            if matches!(group.state, GroupState::Ready) && !self.block.groups.is_empty() {
                group.state = GroupState::Paused(self.block.polling.latest.filter(|_| has_polled));
            }
        }
        self.block.groups.park(group);
        if yields { Pause::Yielded } else { Pause::Busy }
    }
}

vectorised! {
    /// Operands that are written with narrow stores and read with wide loads would stall every instruction.
    fn run_groups(interpreter: &mut Interpreter<'_>) -> Pause {
        interpreter.run_groups()
    }
}
