//! The instructions that mean something else in a gang than in one block. Any that it cannot run abandons it.

use warpcheck_ptx::Space;

use super::GangState;
use super::lanes::MEMBERS;
use crate::config::coordinates;
use crate::interpret::access::Indexed;
use crate::interpret::block::Frame;
use crate::interpret::interpreter::{Interpreter, Step};
use crate::ir::{Callee, Op, Source, Special};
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
            Barrier(op) if op.waits && !op.is_counted && step.instruction.inputs[0] == Source::Constant(0) => {
                self.in_gang(|this, gang| this.meet_in_gang(gang, step))
            }
            BarrierTally => self.in_gang(|this, gang| this.give_tally(gang, step)),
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
}
