//! The instructions that mean something else in a gang than in one block. Any that it cannot run abandons it.

use warpcheck_alu::Mask;
use warpcheck_ptx::Space;

use super::GangState;
use super::lanes::{MEMBERS, Members, across, for_each_thread, members_in};
use crate::config::coordinates;
use crate::interpret::access::Indexed;
use crate::interpret::block::{Frame, Group};
use crate::interpret::interpreter::{Interpreter, Step};
use crate::interpret::warp::{Route, shuffle_width};
use crate::ir::{Callee, Op, Shuffle, Source, Special, WarpOp};
use crate::values::ValueShape;

impl Interpreter<'_> {
    /// Says whether it has dealt with the instruction. The rest run as they would in one block.
    #[inline(always)]
    pub fn step_gang(&mut self, step: &Step<'_>, frame: &Frame) -> bool {
        use Op::*;
        match step.instruction.op {
            Compute(_) | Parameter { .. } | StackAddress(_) | Undefine => return false,
            Jump(_) | Branch { .. } | Switch(_) | Latch { .. } => return false,
            Enter | Call(Callee::Function(_)) | Return | Exit => return false,
            Load(ref memory) | Store(ref memory) if memory.space == Some(Space::Local) => return false,
            Load(_) | Store(_) | Atomic(..) => {
                self.access_in_gang(step, frame, &Indexed::plain(step.instruction.inputs[0]));
            }
            Special(special) => self.in_gang(|this, gang| this.special_in_gang(gang, *step, special)),
            Barrier(op) if op.waits && step.instruction.inputs[..] == [Source::Constant(0)] => {
                self.in_gang(|this, gang| this.meet_in_gang(gang, step.lanes))
            }
            Warp(op) => self.in_gang(|this, gang| this.exchange_in_gang(gang, step, op)),
            _ => self.block.is_abandoned = true,
        }
        true
    }

    #[inline(always)]
    pub(super) fn in_gang(&mut self, run: impl FnOnce(&mut Self, &mut GangState) -> Option<()>) {
        let Some(mut gang) = self.block.gang.take() else { return };
        self.block.is_abandoned |= run(self, &mut gang).is_none();
        self.block.gang = Some(gang);
    }

    #[inline(never)]
    fn special_in_gang(&mut self, gang: &GangState, step: Step<'_>, special: Special) -> Option<()> {
        let (registers, patterns) = (&mut self.block.registers, &mut self.caches.patterns);
        let mut by_thread =
            |value: &dyn Fn(u64) -> u64| patterns.special(special, |lane| value((lane / MEMBERS) as u64));
        let shape = match special {
            Special::Thread(axis) => by_thread(&|thread| coordinates(thread, gang.sides)[usize::from(axis)].into()),
            Special::Lane => by_thread(&|thread| thread % 32),
            Special::Warp => by_thread(&|thread| thread / 32),
            Special::Threads(axis) => ValueShape::uniform(gang.sides[usize::from(axis)].into()),
            Special::Block(axis) => match gang.coordinates.map(|it| u64::from(it[usize::from(axis)])) {
                all if all == [all[0]; MEMBERS] => ValueShape::uniform(all[0]),
                all if all.iter().zip(all[0]..).all(|(&it, next)| it == next) => {
                    ValueShape { base: all[0], ..patterns.special(special, |lane| (lane % MEMBERS) as u64) }
                }
                all => {
                    registers.set_each(step.instruction.outputs[0], step.lanes, patterns, |lane| all[lane % MEMBERS]);
                    return Some(());
                }
            },
            Special::Blocks(_) | Special::DynamicShared => {
                self.special(step, special);
                return Some(());
            }
            _ => return None,
        };
        registers.set_shape(step.instruction.outputs[0], shape, step.lanes, patterns);
        Some(())
    }

    /// A `__syncthreads`, at which each member must have all of its threads or none, but for those about to exit.
    #[inline(always)]
    fn meet_in_gang(&mut self, gang: &mut GangState, lanes: &Mask) -> Option<()> {
        let (members, absent) = (members_in(lanes), self.members_elsewhere(lanes));
        gang.shared.phases.advance(members, absent == 0);
        gang.journal.meetings.get_or_insert_default().add_of_block(members);
        (absent & members == 0).then_some(())
    }

    /// Those with a thread that is neither among `lanes` nor about to exit.
    #[inline(always)]
    fn members_elsewhere(&self, lanes: &Mask) -> Members {
        let mut absent = self.block.live.without(lanes);
        let is_leaving = |group: &&Group| {
            matches!(self.kernel.functions[group.frame.function as usize].code[group.frame.pc as usize].op, Op::Exit)
        };
        self.block.groups.iter().filter(is_leaving).for_each(|group| absent.remove_all(&group.lanes));
        members_in(&absent)
    }

    /// A warp's barrier or a shuffle, which each member must make with every thread that it ever had, or with none.
    #[inline(never)]
    fn exchange_in_gang(&mut self, gang: &mut GangState, step: &Step<'_>, op: WarpOp) -> Option<()> {
        let (threads, members) = (self.launch.config.threads() / MEMBERS, members_in(step.lanes));
        let (registers, inputs) = (&self.block.registers, &step.instruction.inputs);
        let is_whole = step.lanes.count() == threads as u32 * Members::count_ones(members)
            && (registers.uniform(inputs[0])? as u32).trailing_ones() as usize >= threads.min(32)
            && inputs.iter().all(|&input| registers.undefined_lanes(input, step.lanes).is_none());
        match op {
            WarpOp::Sync if is_whole && threads <= 32 => {
                gang.shared.phases.advance(members, self.members_elsewhere(step.lanes) == 0);
                gang.journal.meetings.get_or_insert_default().add_of_warp(members);
                Some(())
            }
            WarpOp::Shuffle(mode) if is_whole && threads.is_multiple_of(32) => self.shuffle_in_gang(step, mode),
            _ => None,
        }
    }

    fn shuffle_in_gang(&mut self, step: &Step<'_>, mode: Shuffle) -> Option<()> {
        let (registers, patterns, lanes) = (&mut self.block.registers, &self.caches.patterns, step.lanes);
        let &[_, value, distance, bounds] = &step.instruction.inputs[..] else { return None };
        let bounds = registers.uniform(bounds).filter(|&bounds| shuffle_width(bounds).is_power_of_two())?;
        let route = Route::new(mode, registers.uniform(distance)? as u32, bounds as u32);
        registers.prepare(0, value, false, patterns);
        let mut results = registers.blank(false);
        let (from, into) = (registers.input(0, value), bytemuck::cast_slice_mut(&mut results));
        for_each_thread(lanes, |thread, _| {
            let source = thread / 32 * 32 + route.sources[thread % 32] as usize % 32;
            into[thread] = *across(from.warp::<u32>(source / 2), source);
        });
        registers.set_rows(*step.instruction.outputs.first()?, results, lanes, patterns);
        if let [_, is_in_range] = step.instruction.outputs[..] {
            registers.set_each(is_in_range, lanes, patterns, |lane| route.are_in_range[lane / MEMBERS % 32].into());
        }
        Some(())
    }
}
