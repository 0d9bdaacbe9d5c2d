//! Adds entries to a trace, and keeps track of which registers hold fixed values.

use rustc_hash::FxHashMap;
use warpcheck_alu::Mask;

use super::entries::{Action, Entry, Exit, Trace};
use crate::interpret::block::{Block, Group};
use crate::interpret::interpreter::Step;
use crate::ir::{Slot, Source};
use crate::values::{Registers, SavedValue};

/// A longer trace would not stay in the cache, and would take long to record.
const MOST_BYTES: usize = 1 << 20;
/// A recording must end within its block's first turn.
const MOST_INSTRUCTIONS: usize = 30_000;

/// A trace so far.
pub(super) struct TraceBuilder {
    pub trace: Trace,
    /// About how much memory it takes.
    pub bytes: usize,
    /// By slot.
    registers: Vec<Content>,
    masks: FxHashMap<Mask, u32>,
}

/// What a register holds at this point, in a block that runs the trace.
#[derive(Clone)]
enum Content {
    Varying,
    Fixed,
    /// Its value is fixed, but nothing has put it there. It is saved when first asked for.
    Missing(Option<SavedValue>),
}

impl TraceBuilder {
    pub fn new(slots: u32) -> Self {
        let registers = vec![Content::Varying; slots as usize];
        Self { trace: Trace::default(), bytes: 0, registers, masks: FxHashMap::default() }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES || self.trace.instructions.len() >= MOST_INSTRUCTIONS
    }

    pub fn is_fixed(&self, source: Source) -> bool {
        source.slot().is_none_or(|slot| !matches!(self.registers[slot as usize], Content::Varying))
    }

    /// Leaves out an instruction that only computes, if all that it reads or partly overwrites is fixed. Says whether.
    pub fn leave_out(&mut self, step: Step<'_>, registers: &Registers) -> bool {
        let mut sources = step.instruction.inputs.iter().copied().chain(kept_outputs(step, registers));
        let is_fixed = sources.all(|source| self.is_fixed(source));
        if is_fixed {
            step.instruction.registers_written().for_each(|slot| self.registers[slot] = Content::Missing(None));
        }
        is_fixed
    }

    /// Puts the fixed ones among `inputs` in their registers, and likewise the outputs that are partly overwritten.
    pub fn supply(&mut self, step: Step<'_>, inputs: &[Source], registers: &Registers) {
        for slot in inputs.iter().copied().chain(kept_outputs(step, registers)).filter_map(Source::slot) {
            if let Some(value) = self.missing_value(slot, registers) {
                self.registers[slot as usize] = Content::Fixed;
                self.note(step.lanes, Action::Set(slot, Box::new(value)));
            }
        }
    }

    /// Adds the entry that runs an instruction, whose inputs have been supplied.
    pub fn push(&mut self, step: Step<'_>, pc: u32, action: Action, registers: &Registers) {
        let (lanes, is_masked) = (self.mask(step.lanes), kept_outputs(step, registers).next().is_some());
        step.instruction.registers_written().for_each(|slot| self.registers[slot] = Content::Varying);
        self.add(Entry { pc, lanes, is_masked, action });
    }

    /// Adds an entry that stands for no instruction.
    pub fn note(&mut self, lanes: &Mask, action: Action) {
        self.note_for(0, lanes, action);
    }

    /// Adds an entry for an instruction that has been left out.
    pub fn note_for(&mut self, pc: u32, lanes: &Mask, action: Action) {
        let lanes = self.mask(lanes);
        self.add(Entry { pc, lanes, is_masked: false, action });
    }

    /// Ends the trace before the arrival that is this entry.
    pub fn end_at_arrival(&mut self, entry: usize) {
        if let Some(Action::Arrive(_, exit)) = self.trace.entries.drain(entry..).next().map(|it| it.action) {
            self.trace.instructions.truncate(exit.instructions);
            self.trace.end = Some(exit);
        }
    }

    /// The way out before the instruction that `group` is at.
    pub fn exit(&mut self, group: &Group, block: &Block) -> Box<Exit> {
        let groups: Vec<Group> = block.groups.iter().chain([group]).cloned().collect();
        let slots = self.registers.len() as Slot;
        let missing = |slot| Some((slot, self.missing_value(slot, &block.registers)?));
        let registers: Vec<_> = (0..slots).filter_map(missing).collect();
        self.bytes += size_of::<Exit>() + size_of_val(&groups[..]) + size_of_val(&registers[..]);
        Box::new(Exit { groups, registers, instructions: self.trace.instructions.len() })
    }

    /// The index of a mask in the trace.
    pub fn mask(&mut self, lanes: &Mask) -> u32 {
        *self.masks.entry(*lanes).or_insert_with(|| {
            self.bytes += size_of::<Mask>();
            self.trace.masks.push(*lanes);
            self.trace.masks.len() as u32 - 1
        })
    }

    fn add(&mut self, entry: Entry) {
        self.bytes += size_of::<Entry>();
        self.trace.entries.push(entry);
    }

    fn missing_value(&mut self, slot: Slot, registers: &Registers) -> Option<SavedValue> {
        let Content::Missing(saved) = &mut self.registers[slot as usize] else { return None };
        let save = || {
            let value = registers.save(slot);
            self.bytes += value.bytes();
            value
        };
        Some(saved.get_or_insert_with(save).clone())
    }
}

/// The outputs that keep their values in other lanes.
fn kept_outputs(step: Step<'_>, registers: &Registers) -> impl Iterator<Item = Source> {
    step.instruction.outputs.iter().filter(|&&slot| registers.is_needed(slot)).map(|&slot| Source::Register(slot))
}
