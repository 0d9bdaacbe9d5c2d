//! Decides, before each instruction of a recorded block, what later blocks must do for it.

use warpcheck_alu::Mask;
use warpcheck_ptx::Space;

use super::builder::TraceBuilder;
use super::conflicts::Conflicts;
use super::entries::{Action, Entry};
use super::meeting::Place;
use crate::interpret::block::Group;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{AccessKind, ComputeKind, Instruction, Kernel, MbarrierOp, Memory, Op, Special, WarpOp};

/// The state of a recording.
pub(super) struct Recorder {
    pub builder: TraceBuilder,
    live: Mask,
    pub conflicts: Conflicts,
    /// No fence orders the kernel's shared accesses, and none is asynchronous.
    may_hide: bool,
    /// Observers have been shown the shared accesses since the last barrier, and so must see the rest.
    is_shown: bool,
    /// An mbarrier at which the threads have yet to wait, and the entry in which they arrived.
    pub arrival: Option<(Place, usize)>,
}

impl Recorder {
    pub fn new(kernel: &Kernel, live: &Mask) -> Box<Self> {
        let mut memories = kernel.functions.iter().flat_map(|it| &it.code).filter_map(|it| it.op.memory());
        let may_hide = !(kernel.has_fences || memories.any(|it| it.strength.is_async));
        let (builder, conflicts) = (TraceBuilder::new(kernel.functions[0].slots), Conflicts::default());
        Box::new(Self { builder, live: *live, conflicts, may_hide, is_shown: false, arrival: None })
    }

    pub fn hides(&self) -> bool {
        self.may_hide && !self.is_shown
    }

    /// Whether the instruction can come between an arrival and its wait, or is not there.
    fn admits(&self, instruction: &Instruction) -> bool {
        use Op::*;
        match instruction.op {
            Compute(_) | Special(_) | Parameter { .. } | Jump(_) | Mbarrier(_, MbarrierOp::Test) => true,
            Branch { .. } if self.builder.is_fixed(instruction.inputs[0]) => true,
            _ => self.arrival.is_none(),
        }
    }

    fn show_shared(&mut self, lanes: &Mask) {
        if !std::mem::replace(&mut self.is_shown, true) {
            self.builder.note(lanes, Action::CatchUp);
        }
    }
}

impl Interpreter<'_> {
    /// Adds the instruction that is about to run to the recording, if there is one, or else ends that.
    #[cold]
    pub fn record(&mut self, step: Step<'_>, group: &Group) {
        let Some(mut recorder) = self.caches.tracing.recorder.take() else { return };
        if !recorder.live.is(&self.block.live) {
            recorder.live = self.block.live;
            recorder.builder.note(&self.block.live, Action::Live);
        }
        let is_recorded = !recorder.builder.is_full()
            && recorder.admits(step.instruction)
            && self.record_instruction(&mut recorder, step, group);
        if is_recorded {
            recorder.builder.trace.instructions.push((group.frame.pc, step.lanes.count()));
        } else if let Some((_, entry)) = recorder.arrival {
            recorder.builder.end_at_arrival(entry);
        } else {
            recorder.builder.trace.end = Some(recorder.builder.exit(group, self.block));
        }
        if !is_recorded || matches!(step.instruction.op, Op::Exit | Op::Return) && self.block.groups.is_empty() {
            self.caches.tracing.trace = Some(Box::new(recorder.builder.trace));
        } else {
            self.caches.tracing.recorder = Some(recorder);
        }
    }

    /// Returns false for an instruction that may wait, call, or end the launch.
    fn record_instruction(&mut self, recorder: &mut Recorder, step: Step<'_>, group: &Group) -> bool {
        let (instruction, builder) = (step.instruction, &mut recorder.builder);
        if self.gives_fixed_results(step) && builder.leave_out(step, &self.block.registers) {
            if let Op::Parameter { offset, size } = instruction.op {
                builder.trace.parameters.insert((offset, size), self.launch.config.load_parameter(offset, size));
            }
            return true;
        }
        let action = match instruction.op {
            Op::Jump(_) | Op::Latch { .. } | Op::Exit | Op::Return => return true,
            Op::Branch { .. } if builder.is_fixed(instruction.inputs[0]) => return true,
            Op::Branch { .. } => {
                let taking = builder.mask(&self.lanes_where(instruction.inputs[0], true, step.lanes));
                Action::Branch(taking, builder.exit(group, self.block))
            }
            Op::Barrier(op) if self.is_plain_barrier(step.lanes, instruction, op) => {
                recorder.conflicts.pass_barrier();
                recorder.is_shown = false;
                Action::Barrier
            }
            Op::Warp(op) if self.is_of_whole_warps(step.lanes, instruction, op) => {
                if op == WarpOp::Sync {
                    recorder.show_shared(step.lanes);
                }
                recorder.builder.supply(step, &instruction.inputs, &self.block.registers);
                Action::Warp(op, recorder.builder.exit(group, self.block))
            }
            Op::Load(ref memory) | Op::Store(ref memory) | Op::Atomic(ref memory, _) if !memory.strength.is_flag => {
                self.record_access(recorder, step, memory, group.frame.pc);
                return true;
            }
            Op::Mbarrier(_, MbarrierOp::Init) => {
                recorder.show_shared(step.lanes);
                Action::Run
            }
            Op::Mbarrier(..) => return self.record_meeting(recorder, step, group).is_some(),
            Op::Compute(_) => Action::Compute,
            Op::Special(_) | Op::Parameter { .. } | Op::StackAddress(_) | Op::Undefine | Op::ActiveMask => Action::Run,
            Op::AlignVector(..) | Op::Matrix(_) | Op::Image(_) => Action::Run,
            Op::Fence { .. } | Op::CommitCopies | Op::AwaitCopies(_) => Action::Run,
            _ => return false,
        };
        recorder.builder.supply(step, &instruction.inputs, &self.block.registers);
        recorder.builder.push(step, group.frame.pc, action, &self.block.registers);
        true
    }

    /// Whether fixed inputs give the instruction fixed and defined results, and it does nothing else.
    fn gives_fixed_results(&mut self, step: Step<'_>) -> bool {
        use Special::*;
        match step.instruction.op {
            // Where floats stop being finite is noted as they are computed.
            Op::Compute(ref compute) => !compute.makes_floats && !self.may_leave_domain(&step, compute),
            Op::Special(special) => matches!(special, Thread(_) | Threads(_) | Lane | Warp | LaneMask { .. }),
            Op::Parameter { offset, .. } => !self.caches.tracing.changing_parameters.contains(&offset),
            Op::StackAddress(_) | Op::ActiveMask => true,
            Op::Undefine => step.instruction.outputs.is_empty(),
            Op::Warp(op @ (WarpOp::Ballot | WarpOp::Shuffle(_))) => {
                !self.kernel.has_fences && self.is_of_whole_warps(step.lanes, step.instruction, op)
            }
            _ => false,
        }
    }

    fn record_access(&mut self, recorder: &mut Recorder, step: Step<'_>, memory: &Memory, pc: u32) {
        let (inputs, may_be_shared) = (&step.instruction.inputs, matches!(memory.space, None | Some(Space::Shared)));
        if may_be_shared
            && recorder.builder.is_fixed(inputs[0])
            && let Some(access) = self.place(step, memory)
        {
            let (part, writes) = (access.part(step.lanes, 0), access.kind == AccessKind::Write);
            let is_hidden = memory.is_quiet || recorder.hides() && !recorder.conflicts.add(&part, access.size, writes);
            if !is_hidden {
                recorder.show_shared(step.lanes);
            }
            recorder.builder.bytes += access.bytes();
            recorder.builder.supply(step, &inputs[1..], &self.block.registers);
            return recorder.builder.push(step, pc, Action::Placed { access, is_hidden }, &self.block.registers);
        }
        let is_address = |entry: &mut Entry| {
            let op = &self.kernel.functions[0].code[entry.pc as usize].op;
            entry.pc + 1 == pc && !entry.is_masked && matches!(op, Op::Compute(it) if it.kind == ComputeKind::Address)
        };
        let is_computed = !recorder.builder.is_fixed(inputs[0]);
        let address = recorder.builder.trace.entries.pop_if(|entry| is_computed && is_address(entry));
        if may_be_shared {
            recorder.show_shared(step.lanes);
        }
        let action = if address.is_some() { Action::RunIndexed } else { Action::Run };
        recorder.builder.supply(step, inputs, &self.block.registers);
        recorder.builder.push(step, pc, action, &self.block.registers);
    }
}
