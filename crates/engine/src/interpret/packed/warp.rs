//! Up to 32 lanes of a block, side by side: their registers, and where each of them is.

use warpcheck_alu::simd::Supported;
use warpcheck_alu::{Input, Lane, Mask, Row, set_bits};

use crate::ir::{Kernel, Operand, Slot, Source, is_wide};
use crate::values::{Patterns, Registers, blend_lanes, splat};

/// One register. A narrow one uses only the first row.
pub(super) type PackedRows = [Row; 2];

/// Lanes of one frame that have been packed together.
pub(super) struct PackedWarp {
    /// The kernel's constants, and from `frame` on the registers.
    registers: Vec<PackedRows>,
    frame: u32,
    /// The block's lane for each packed one.
    pub lanes: [u16; 32],
    count: usize,
    pub pc: u32,
    /// The packed lanes that are at `pc`, as the first warp.
    pub running: Mask,
    /// Where the others are, the earliest last.
    pub waiting: Vec<(u32, u32)>,
}

impl PackedWarp {
    pub fn new(kernel: &Kernel) -> Box<Self> {
        let slots = kernel.functions.iter().map(|function| function.slots as usize).max().unwrap_or(0);
        let mut registers = vec![PackedRows::default(); kernel.constants.len() + slots];
        for ((slot, rows), &value) in (0..).zip(&mut registers).zip(&kernel.constants) {
            splat(rows, value, is_wide(slot));
        }
        let frame = kernel.constants.len() as u32;
        Box::new(Self { registers, frame, lanes: [0; 32], count: 0, pc: 0, running: Mask::EMPTY, waiting: Vec::new() })
    }

    pub fn start(&mut self, lanes: &Mask, pc: u32) {
        self.lanes.iter_mut().zip(lanes.lanes()).for_each(|(packed, lane)| *packed = lane as u16);
        (self.count, self.pc) = (lanes.count() as usize, pc);
        self.running.set_word(0, u32::MAX >> (32 - self.count));
        self.waiting.clear();
    }

    /// Copies a register of the block.
    pub fn take(&mut self, slot: Slot, registers: &Registers, patterns: &Patterns) {
        let rows = &mut self.registers[(self.frame + slot) as usize];
        let values =
            self.lanes[..self.count].iter().map(|&lane| registers.lane(Source::Register(slot), lane.into(), patterns));
        match registers.uniform(Source::Register(slot)) {
            Some(value) => splat(rows, value, is_wide(slot)),
            None if is_wide(slot) => u64::warps_mut(rows)[0].iter_mut().zip(values).for_each(|(it, value)| *it = value),
            None => rows[0].0.iter_mut().zip(values).for_each(|(it, value)| *it = value as u32),
        }
    }

    /// Copies a register back to the block's `lanes`, which are all that were packed.
    pub fn give(&self, slot: Slot, lanes: &Mask, registers: &mut Registers, patterns: &Patterns) {
        fn spread<L: Lane>(from: &[Row], lanes: &[u16], into: &mut [Row]) {
            let into: &mut [L] = bytemuck::cast_slice_mut(into);
            lanes.iter().zip(&L::warps(from)[0]).for_each(|(&lane, &value)| into[usize::from(lane)] = value);
        }
        let spread = if is_wide(slot) { spread::<u64> } else { spread::<u32> };
        spread(self.rows(slot), &self.lanes[..self.count], registers.scratch(is_wide(slot)));
        registers.commit(slot, lanes, patterns);
    }

    /// The block's lanes for some packed ones.
    pub fn lanes_of(&self, word: u32) -> Mask {
        set_bits(word).map(|packed| self.lanes[packed].into()).collect()
    }

    #[inline(always)]
    pub fn rows(&self, slot: Slot) -> &PackedRows {
        &self.registers[(self.frame + slot) as usize]
    }

    #[inline(always)]
    pub fn input(&self, operand: &Operand) -> Input<'_> {
        Input::same_in_each_warp(&self.registers[((self.frame & operand.frame_bits) + operand.slot) as usize])
    }

    /// Gives a register new values in the running lanes.
    #[inline(always)]
    pub fn write(&mut self, slot: Slot, values: &PackedRows, level: Supported) {
        let (rows, word) = (&mut self.registers[(self.frame + slot) as usize], self.running.word(0));
        match is_wide(slot) {
            true => blend_lanes(&mut u64::warps_mut(rows)[0], &u64::warps(values)[0], word, level),
            false => blend_lanes(&mut rows[0].0, &values[0].0, word, level),
        }
    }

    /// Sends those of the running lanes that are in `word` to `taken`, and the rest to `otherwise`.
    #[inline(always)]
    pub fn branch(&mut self, word: u32, taken: u32, otherwise: u32) {
        let (near, far, running) = (taken.min(otherwise), taken.max(otherwise), self.running.word(0));
        let going_far = running & if far == taken { word } else { !word };
        if going_far != 0 {
            self.wait(far, going_far);
        }
        self.running.set_word(0, running & !going_far);
        self.jump(near);
    }

    /// The earliest lanes run next, together with all that are at the same place.
    #[inline(always)]
    pub fn jump(&mut self, target: u32) {
        self.pc = target;
        if self.running.is_empty() || self.waiting.last().is_some_and(|&(pc, _)| pc <= target) {
            if !self.running.is_empty() {
                self.wait(target, self.running.word(0));
            }
            let (pc, word) = self.waiting.pop().expect("the running lanes have just been added");
            self.pc = pc;
            self.running.set_word(0, word);
        }
    }

    #[inline(always)]
    fn wait(&mut self, pc: u32, word: u32) {
        let later = self.waiting.iter().rposition(|&(other, _)| other >= pc);
        match later {
            Some(index) if self.waiting[index].0 == pc => self.waiting[index].1 |= word,
            _ => self.waiting.insert(later.map_or(0, |index| index + 1), (pc, word)),
        }
    }
}
