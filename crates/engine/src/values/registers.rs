//! A block's registers.
//!
//! A write usually replaces a whole register, whatever lanes are active, and so keeps its shape. Only a register that
//! parked lanes still need is written under the mask.

use fixedbitset::FixedBitSet;
use warpcheck_alu::{Input, Lane, Mask, Row, vectorised};

use super::{Patterns, Shape, Stain, Taint};
use crate::ir::{Operand, Slot, Source, is_wide};

/// The lanes of one register.
pub(crate) type Rows = Box<[Row]>;

/// In place of a pattern, for a value that has none.
pub(crate) const BY_LANE: u32 = u32::MAX;

pub(crate) struct Registers {
    all: Vec<Register>,
    /// Where the running lanes' frame starts: a multiple of the bits in a word of `needed`.
    pub frame: usize,
    /// The registers that parked lanes still need, one bit each.
    needed: Vec<usize>,
    warps: usize,
    /// Narrow and wide rows to compute into.
    spare: [Vec<Rows>; 2],
    /// Uniform inputs, spread over a warp.
    splats: [[Row; 2]; 5],
}

#[derive(Default)]
#[repr(align(64))]
struct Register {
    shape: Shape,
    /// The rows hold the value, whether or not it has a shape too. If it is uniform, only the first warp's do.
    has_rows: bool,
    rows: Rows,
    taint: Option<Box<Taint>>,
}

impl Registers {
    pub const FRAME_ALIGNMENT: u32 = usize::BITS;

    pub fn new(warps: usize, constants: &[u64]) -> Self {
        // A constant's rows stay its own, so those of one warp are enough.
        let constant =
            |&value| Register { shape: Shape::uniform(value), rows: [Row::default(); 2].into(), ..Register::default() };
        Self {
            all: constants.iter().map(constant).collect(),
            frame: 0,
            needed: Vec::new(),
            warps,
            spare: Default::default(),
            splats: Default::default(),
        }
    }

    pub fn reserve(&mut self, registers: usize) {
        if self.all.len() < registers {
            self.all.resize_with(registers, Register::default);
        }
    }

    pub fn forget_needs(&mut self) {
        self.needed.clear();
    }

    pub fn keep(&mut self, frame: usize, slots: &FixedBitSet) {
        let first = frame / usize::BITS as usize;
        let words = slots.as_slice();
        self.needed.resize(self.needed.len().max(first + words.len()), 0);
        self.needed[first..].iter_mut().zip(words).for_each(|(needed, word)| *needed |= word);
    }

    #[inline(always)]
    pub fn shape(&self, source: Source) -> Option<Shape> {
        match source {
            Source::Constant(value) => Some(Shape::uniform(value)),
            Source::Register(slot) => Some(self.get(slot).shape).filter(|shape| shape.pattern != BY_LANE),
        }
    }

    #[inline(always)]
    pub fn uniform(&self, source: Source) -> Option<u64> {
        self.shape(source).filter(|shape| shape.pattern == 0).map(|shape| shape.base)
    }

    #[inline]
    pub fn lane(&self, source: Source, lane: usize, patterns: &Patterns) -> u64 {
        let slot = match source {
            Source::Constant(value) => return value,
            Source::Register(slot) => slot,
        };
        let register = self.get(slot);
        match register.shape.pattern {
            0 => register.shape.base,
            BY_LANE => Input::by_lane(&register.rows).lane(is_wide(slot), lane),
            _ => patterns.lane(register.shape, is_wide(slot), lane),
        }
    }

    /// The operands' shapes, their patterns joined by `or`, and whether any may be tainted.
    #[inline(always)]
    pub fn survey(&self, operands: &[Operand; 4]) -> ([Shape; 4], u32, bool) {
        let [a, b, c, d] = self.operands(operands);
        let is_tainted = a.taint.is_some() | b.taint.is_some() | c.taint.is_some() | d.taint.is_some();
        (
            [a.shape, b.shape, c.shape, d.shape],
            a.shape.pattern | b.shape.pattern | c.shape.pattern | d.shape.pattern,
            is_tainted,
        )
    }

    #[inline(always)]
    pub fn inputs(&mut self, operands: &[Operand; 4], patterns: &Patterns) -> [Input<'_>; 4] {
        for operand in operands {
            let index = self.index_of(operand);
            if !self.all[index].has_rows {
                self.give_rows(index, patterns);
            }
        }
        let [a, b, c, d] = self.operands(operands);
        [a.input(), b.input(), c.input(), d.input()]
    }

    /// Makes `source` ready for [`Self::input`], as the input in that position.
    #[inline(always)]
    pub fn prepare(&mut self, position: usize, source: Source, wide: bool, patterns: &Patterns) {
        match (self.uniform(source), source) {
            (Some(value), _) => splat(&mut self.splats[position], value, wide),
            (None, Source::Register(slot)) if !self.get(slot).has_rows => {
                self.give_rows(self.frame + slot as usize, patterns)
            }
            _ => {}
        }
    }

    #[inline(always)]
    pub fn input(&self, position: usize, source: Source) -> Input<'_> {
        match source {
            Source::Register(slot) if self.get(slot).shape.pattern != 0 => Input::by_lane(&self.get(slot).rows),
            _ => Input::same_in_each_warp(&self.splats[position]),
        }
    }

    /// The taint of `source`, if any of `lanes` has one.
    #[inline(always)]
    pub fn taint(&self, source: Source, lanes: &Mask) -> Option<&Taint> {
        self.get(source.slot()?).taint.as_deref().filter(|taint| taint.touches(lanes))
    }

    pub fn stain(&self, source: Source, lane: usize) -> Option<Stain> {
        self.get(source.slot()?).taint.as_ref()?.get(lane)
    }

    /// Stains some lanes of a register that has just been written.
    #[inline(always)]
    pub fn add_taint(&mut self, slot: Slot, taint: Option<Box<Taint>>) {
        if let Some(taint) = taint {
            match &mut self.get_mut(slot).taint {
                Some(present) => present.absorb(&taint),
                absent => *absent = Some(taint),
            }
        }
    }

    /// Rows with any contents, to fill and then pass to [`Self::set_rows`] or [`Self::recycle`].
    #[inline(always)]
    pub fn blank(&mut self, wide: bool) -> Rows {
        let rows = self.warps << usize::from(wide);
        self.spare[usize::from(wide)].pop().unwrap_or_else(|| vec![Row::default(); rows].into())
    }

    #[inline(always)]
    pub fn recycle(&mut self, wide: bool, rows: Rows) {
        if !rows.is_empty() {
            self.spare[usize::from(wide)].push(rows);
        }
    }

    #[inline(always)]
    pub fn set_shape(&mut self, slot: Slot, shape: Shape, lanes: &Mask, patterns: &Patterns) {
        if self.is_needed(slot) {
            return self.blend_shape(slot, shape, lanes, patterns);
        }
        let register = self.get_mut(slot);
        (register.shape, register.has_rows, register.taint) = (shape, false, None);
    }

    #[inline(always)]
    pub fn set_rows(&mut self, slot: Slot, mut rows: Rows, lanes: &Mask, patterns: &Patterns) {
        if self.is_needed(slot) {
            self.blend_rows(slot, &rows, lanes, patterns);
        } else {
            let register = self.get_mut(slot);
            std::mem::swap(&mut register.rows, &mut rows);
            (register.shape.pattern, register.has_rows, register.taint) = (BY_LANE, true, None);
        }
        self.recycle(is_wide(slot), rows);
    }

    /// Gives each of `lanes` the value that `value` returns for it.
    pub fn set_each(&mut self, slot: Slot, lanes: &Mask, patterns: &Patterns, mut value: impl FnMut(usize) -> u64) {
        let mut rows = self.blank(is_wide(slot));
        if is_wide(slot) {
            let wide: &mut [u64] = bytemuck::cast_slice_mut(&mut rows);
            lanes.lanes().for_each(|lane| wide[lane] = value(lane));
        } else {
            let narrow: &mut [u32] = bytemuck::cast_slice_mut(&mut rows);
            lanes.lanes().for_each(|lane| narrow[lane] = value(lane) as u32);
        }
        self.set_rows(slot, rows, lanes, patterns);
    }

    /// Copies a value of the frame at `from` into the current frame.
    pub fn pass(&mut self, from: usize, source: Source, slot: Slot, lanes: &Mask, patterns: &Patterns) {
        let to = std::mem::replace(&mut self.frame, from);
        let taint = self.taint(source, lanes).map(|taint| taint.restricted(lanes));
        let value = self.shape(source).ok_or_else(|| {
            let mut rows = self.blank(is_wide(slot));
            source.slot().inspect(|&source| rows.copy_from_slice(&self.get(source).rows));
            rows
        });
        self.frame = to;
        match value {
            Ok(shape) if is_wide(slot) => self.set_shape(slot, shape, lanes, patterns),
            Ok(shape) => self.set_shape(slot, Shape { base: u64::from(shape.base as u32), ..shape }, lanes, patterns),
            Err(rows) => self.set_rows(slot, rows, lanes, patterns),
        }
        self.add_taint(slot, taint);
    }

    #[inline(always)]
    fn get(&self, slot: Slot) -> &Register {
        &self.all[self.frame + slot as usize]
    }

    #[inline(always)]
    fn get_mut(&mut self, slot: Slot) -> &mut Register {
        &mut self.all[self.frame + slot as usize]
    }

    #[inline(always)]
    fn is_needed(&self, slot: Slot) -> bool {
        let (index, bits) = (self.frame + slot as usize, usize::BITS as usize);
        self.needed.get(index / bits).is_some_and(|word| word >> (index % bits) & 1 != 0)
    }

    #[inline(always)]
    fn index_of(&self, operand: &Operand) -> usize {
        (self.frame as u32 & operand.frame_bits) as usize + operand.slot as usize
    }

    #[inline(always)]
    fn operands(&self, [a, b, c, d]: &[Operand; 4]) -> [&Register; 4] {
        [
            &self.all[self.index_of(a)],
            &self.all[self.index_of(b)],
            &self.all[self.index_of(c)],
            &self.all[self.index_of(d)],
        ]
    }

    #[inline(always)]
    fn give_rows(&mut self, index: usize, patterns: &Patterns) {
        let wide = is_wide(index as Slot);
        if self.all[index].rows.is_empty() {
            self.all[index].rows = self.blank(wide);
        }
        let register = &mut self.all[index];
        match register.shape {
            Shape { base, pattern: 0 } => splat(&mut register.rows, base, wide),
            shape => patterns.expand(shape, wide, &mut register.rows),
        }
        register.has_rows = true;
    }

    fn blend_shape(&mut self, slot: Slot, shape: Shape, lanes: &Mask, patterns: &Patterns) {
        if self.get(slot).shape == shape {
            return self.cleanse(slot, lanes);
        }
        let mut rows = self.blank(is_wide(slot));
        patterns.expand(shape, is_wide(slot), &mut rows);
        self.blend_rows(slot, &rows, lanes, patterns);
        self.recycle(is_wide(slot), rows);
    }

    fn blend_rows(&mut self, slot: Slot, rows: &[Row], lanes: &Mask, patterns: &Patterns) {
        if !self.get(slot).has_rows {
            self.give_rows(self.frame + slot as usize, patterns);
        }
        let register = self.get_mut(slot);
        if register.shape.pattern == 0 {
            patterns.expand(register.shape, is_wide(slot), &mut register.rows);
        }
        register.shape.pattern = BY_LANE;
        if is_wide(slot) {
            blend::<u64>(&mut register.rows, rows, lanes);
        } else {
            blend::<u32>(&mut register.rows, rows, lanes);
        }
        self.cleanse(slot, lanes);
    }

    fn cleanse(&mut self, slot: Slot, lanes: &Mask) {
        self.get_mut(slot).taint.take_if(|taint| {
            taint.lanes.remove_all(lanes);
            taint.lanes.is_empty()
        });
    }
}

impl Register {
    #[inline(always)]
    fn input(&self) -> Input<'_> {
        if self.shape.pattern == 0 { Input::same_in_each_warp(&self.rows) } else { Input::by_lane(&self.rows) }
    }
}

/// Fills the rows of the first warp.
#[inline(always)]
fn splat(rows: &mut [Row], value: u64, wide: bool) {
    let row: Row = bytemuck::cast([if wide { value } else { u64::from(value as u32) * (1 << 32 | 1) }; 16]);
    rows[0] = row;
    rows[usize::from(wide)] = row;
}

/// A warp's mask word spread over its lanes, as 0 or all ones.
#[inline(always)]
pub(crate) fn lane_bits(word: u32) -> [u32; 32] {
    let mut bits = [0; 32];
    for (lane, bit) in bits.iter_mut().enumerate() {
        *bit = if word & 1 << lane != 0 { u32::MAX } else { 0 };
    }
    bits
}

vectorised! {
    fn blend[L: Lane](into: &mut [Row], from: &[Row], lanes: &Mask) {
        let (into, from) = (L::warps_mut(into), L::warps(from));
        for warp in lanes.warps() {
            let (into, from, chosen) = (&mut into[warp], &from[warp], lane_bits(lanes.word(warp)));
            for lane in 0..32 {
                let chosen = chosen[lane] as i32 as u64;
                into[lane] = L::truncate(from[lane].into() & chosen | into[lane].into() & !chosen);
            }
        }
    }
}
