//! A block's registers.
//!
//! A write usually replaces a whole register, whatever lanes are active, and so keeps its shape. Only a register that
//! parked lanes still need is written under the mask.

use warpcheck_alu::{Input, Mask, Row};

use super::needed::Needed;
use super::pattern::{Patterns, ValueShape};
use super::register::{BY_LANE, HAS_UNDEFINED, LACKS_ROWS, Register, RegisterState, Rows, SavedValue, splat};
use super::undefined::{UndefinedBits, UndefinedLanes};
use crate::ir::{Operand, Slot, Source, is_wide};

/// The registers of all of a block's frames.
pub(crate) struct Registers {
    all: Vec<Register>,
    /// Where the running lanes' frame starts: a multiple of the bits in a word of `needed`.
    pub frame: usize,
    pub needed: Needed,
    warps: usize,
    /// The narrow and the wide rows that the next result is made in.
    scratch: [Rows; 2],
    spare: [Vec<Rows>; 2],
    /// Uniform inputs, spread over a warp.
    splats: [[Row; 2]; 5],
}

impl Registers {
    pub const FRAME_ALIGNMENT: u32 = usize::BITS;

    pub fn new(warps: usize, constants: &[u64]) -> Self {
        // A constant's rows stay its own, so those of one warp are enough.
        let constant = |&base| Register { base, rows: [Row::default(); 2].into(), ..Register::default() };
        Self {
            all: constants.iter().map(constant).collect(),
            frame: 0,
            needed: Needed::default(),
            warps,
            scratch: [warps, 2 * warps].map(|rows| vec![Row::default(); rows].into()),
            spare: Default::default(),
            splats: Default::default(),
        }
    }

    pub fn reserve(&mut self, registers: usize) {
        if self.all.len() < registers {
            self.all.resize_with(registers, Register::default);
        }
    }

    pub fn save(&self, slot: Slot) -> SavedValue {
        let rows = || SavedValue::Rows(self.get(slot).rows[..].into());
        self.shape(Source::Register(slot)).map_or_else(rows, SavedValue::Shape)
    }

    /// Replaces the whole register, whoever needs it.
    #[inline(always)]
    pub fn restore(&mut self, slot: Slot, value: &SavedValue) {
        match value {
            SavedValue::Shape(shape) => self.get_mut(slot).replace_by(*shape),
            SavedValue::Rows(rows) => {
                self.own_rows(self.frame + slot as usize);
                let register = self.get_mut(slot);
                register.rows.copy_from_slice(rows);
                (register.state, register.shadow) = (RegisterState::PLAIN_ROWS, None);
            }
        }
    }

    #[inline(always)]
    pub fn shape(&self, source: Source) -> Option<ValueShape> {
        match source {
            Source::Constant(value) => Some(ValueShape::uniform(value)),
            Source::Register(slot) => Some(self.get(slot).shape()).filter(|shape| shape.pattern != BY_LANE),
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
        match register.state.pattern() {
            0 => register.base,
            BY_LANE => Input::by_lane(&register.rows).lane(is_wide(slot), lane),
            _ => patterns.lane(register.shape(), is_wide(slot), lane),
        }
    }

    /// The states of the first `N` operands, joined.
    #[inline(always)]
    pub fn joined_state<const N: usize>(&self, operands: &[Operand; 4]) -> RegisterState {
        RegisterState(operands[..N].iter().fold(0, |all, operand| all | self.operand(operand).state.0))
    }

    /// The shapes of the first `N` operands, and then zeros.
    #[inline(always)]
    pub fn shapes<const N: usize>(&self, operands: &[Operand; 4]) -> [ValueShape; 4] {
        let shape = |k: usize| if k < N { self.operand(&operands[k]).shape() } else { ValueShape::uniform(0) };
        [shape(0), shape(1), shape(2), shape(3)]
    }

    #[inline(always)]
    pub fn give_rows_to<const N: usize>(&mut self, operands: &[Operand; 4], patterns: &Patterns) {
        for operand in &operands[..N] {
            self.give_rows(self.index_of(operand), patterns);
        }
    }

    /// The first `N` operands, which must have rows, and the scratch rows.
    #[inline(always)]
    pub fn inputs_and_scratch<const N: usize>(
        &mut self,
        operands: &[Operand; 4],
        wide: bool,
    ) -> ([Input<'_>; N], &mut [Row]) {
        let mut inputs = [Input::ABSENT; N];
        for (input, operand) in inputs.iter_mut().zip(operands) {
            *input = self.all[self.index_of(operand)].input();
        }
        (inputs, &mut self.scratch[usize::from(wide)])
    }

    /// Whether a register has no shape and is defined in every lane.
    #[inline(always)]
    pub fn is_plain_rows(&self, slot: Slot) -> bool {
        self.get(slot).state.is_plain_rows()
    }

    /// The rows of a register that has no shape, and the scratch rows.
    #[inline(always)]
    pub fn rows_and_scratch(&mut self, slot: Slot, wide: bool) -> (&[Row], &mut [Row]) {
        (&self.all[self.frame + slot as usize].rows, &mut self.scratch[usize::from(wide)])
    }

    /// Rows with any contents, to fill and then [`Self::commit`].
    #[inline(always)]
    pub fn scratch(&mut self, wide: bool) -> &mut [Row] {
        &mut self.scratch[usize::from(wide)]
    }

    /// Makes `source` ready for [`Self::input`], as the input in that position.
    #[inline(always)]
    pub fn prepare(&mut self, position: usize, source: Source, wide: bool, patterns: &Patterns) {
        match (self.uniform(source), source) {
            (Some(value), _) => splat(&mut self.splats[position], value, wide),
            (None, Source::Register(slot)) => self.give_rows(self.frame + slot as usize, patterns),
            _ => {}
        }
    }

    #[inline(always)]
    pub fn input(&self, position: usize, source: Source) -> Input<'_> {
        match source {
            Source::Register(slot) if self.get(slot).state.pattern() != 0 => Input::by_lane(&self.get(slot).rows),
            _ => Input::same_in_each_warp(&self.splats[position]),
        }
    }

    /// Whether any lane of `source` is undefined or excused, running or not.
    #[inline(always)]
    pub fn has_undefined(&self, source: Source) -> bool {
        source.slot().is_some_and(|slot| self.get(slot).state.has_undefined())
    }

    /// What is undefined in `source`, if anything is in `lanes`.
    #[inline(always)]
    pub fn undefined_lanes(&self, source: Source, lanes: &Mask) -> Option<&UndefinedLanes> {
        self.get(source.slot()?).shadow.as_deref().filter(|shadow| shadow.touches(lanes))
    }

    pub fn undefined_bits(&self, source: Source, lane: usize) -> Option<UndefinedBits> {
        self.get(source.slot()?).shadow.as_ref()?.get(lane)
    }

    /// Makes undefined some lanes of a register that has just been written.
    #[inline(always)]
    pub fn mark_undefined(&mut self, slot: Slot, shadow: Option<Box<UndefinedLanes>>) {
        if shadow.is_some() {
            let register = self.get_mut(slot);
            register.state.0 |= HAS_UNDEFINED;
            UndefinedLanes::merge(&mut register.shadow, shadow);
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
    pub fn set_shape(&mut self, slot: Slot, shape: ValueShape, lanes: &Mask, patterns: &Patterns) {
        if self.is_needed(slot) {
            return self.blend_shape(slot, shape, lanes, patterns);
        }
        self.get_mut(slot).replace_by(shape);
    }

    /// Gives a register the value in the scratch rows.
    #[inline(always)]
    pub fn commit(&mut self, slot: Slot, lanes: &Mask, patterns: &Patterns) {
        let (index, wide) = (self.frame + slot as usize, is_wide(slot));
        if self.is_needed(slot) {
            self.spread_out(index, patterns);
            return self.all[index].blend(Input::by_lane(&self.scratch[usize::from(wide)]), wide, lanes);
        }
        let register = &mut self.all[index];
        std::mem::swap(&mut register.rows, &mut self.scratch[usize::from(wide)]);
        let was = std::mem::replace(&mut register.state, RegisterState::PLAIN_ROWS);
        if was.has_undefined() || self.scratch[usize::from(wide)].is_empty() {
            self.tidy_after_commit(index);
        }
    }

    #[cold]
    fn tidy_after_commit(&mut self, index: usize) {
        let wide = is_wide(index as Slot);
        self.all[index].shadow = None;
        if self.scratch[usize::from(wide)].is_empty() {
            self.scratch[usize::from(wide)] = self.blank(wide);
        }
    }

    #[inline(always)]
    pub fn set_rows(&mut self, slot: Slot, mut rows: Rows, lanes: &Mask, patterns: &Patterns) {
        std::mem::swap(&mut rows, &mut self.scratch[usize::from(is_wide(slot))]);
        self.recycle(is_wide(slot), rows);
        self.commit(slot, lanes, patterns);
    }

    /// Gives each of `outputs` its rows, and recycles those that are left over.
    #[inline(always)]
    pub fn set_outputs(
        &mut self,
        outputs: &[Slot],
        results: &mut [Rows],
        wide: bool,
        lanes: &Mask,
        patterns: &Patterns,
    ) {
        for (position, rows) in results.iter_mut().map(std::mem::take).enumerate() {
            match outputs.get(position) {
                Some(&output) => self.set_rows(output, rows, lanes, patterns),
                None => self.recycle(wide, rows),
            }
        }
    }

    /// Copies a value that is defined and has no shape straight into a register that is written under the mask.
    /// Returns false, having done nothing, if the register is not.
    #[inline(always)]
    pub fn blend_copy(&mut self, slot: Slot, from: &Operand, lanes: &Mask, patterns: &Patterns) -> bool {
        let (index, from) = (self.frame + slot as usize, self.index_of(from));
        if index != from && self.is_needed(slot) {
            self.spread_out(index, patterns);
            if let Ok([into, from]) = self.all.get_disjoint_mut([index, from]) {
                into.blend(from.input(), is_wide(slot), lanes);
                return true;
            }
        }
        index == from
    }

    /// Gives each of `lanes` the value that `value` returns for it.
    pub fn set_each(&mut self, slot: Slot, lanes: &Mask, patterns: &Patterns, mut value: impl FnMut(usize) -> u64) {
        let rows = self.scratch(is_wide(slot));
        if is_wide(slot) {
            let wide: &mut [u64] = bytemuck::cast_slice_mut(rows);
            lanes.lanes().for_each(|lane| wide[lane] = value(lane));
        } else {
            let narrow: &mut [u32] = bytemuck::cast_slice_mut(rows);
            lanes.lanes().for_each(|lane| narrow[lane] = value(lane) as u32);
        }
        self.commit(slot, lanes, patterns);
    }

    /// Copies a value of the frame at `from` into the current frame.
    pub fn pass(&mut self, from: usize, source: Source, slot: Slot, lanes: &Mask, patterns: &Patterns) {
        let to = std::mem::replace(&mut self.frame, from);
        let shadow = self.undefined_lanes(source, lanes).map(|shadow| shadow.restricted(lanes));
        let value = self.shape(source).ok_or_else(|| {
            let mut rows = self.blank(is_wide(slot));
            source.slot().inspect(|&source| rows.copy_from_slice(&self.get(source).rows));
            rows
        });
        self.frame = to;
        match value {
            Ok(shape) if is_wide(slot) => self.set_shape(slot, shape, lanes, patterns),
            Ok(shape) => {
                self.set_shape(slot, ValueShape { base: u64::from(shape.base as u32), ..shape }, lanes, patterns)
            }
            Err(rows) => self.set_rows(slot, rows, lanes, patterns),
        }
        self.mark_undefined(slot, shadow);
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
    pub fn is_needed(&self, slot: Slot) -> bool {
        self.needed.contains(self.frame + slot as usize)
    }

    #[inline(always)]
    fn index_of(&self, operand: &Operand) -> usize {
        (self.frame as u32 & operand.frame_bits) as usize + operand.slot as usize
    }

    #[inline(always)]
    fn operand(&self, operand: &Operand) -> &Register {
        &self.all[self.index_of(operand)]
    }

    #[inline(always)]
    fn own_rows(&mut self, index: usize) {
        #[cold]
        fn allocate(registers: &mut Registers, index: usize) {
            registers.all[index].rows = registers.blank(is_wide(index as Slot));
        }
        if self.all[index].rows.is_empty() {
            allocate(self, index);
        }
    }

    #[inline(always)]
    fn give_rows(&mut self, index: usize, patterns: &Patterns) {
        if self.all[index].state.lacks_rows() {
            self.own_rows(index);
            let (register, wide) = (&mut self.all[index], is_wide(index as Slot));
            match register.shape() {
                ValueShape { base, pattern: 0 } => splat(&mut register.rows, base, wide),
                shape => patterns.expand(shape, wide, &mut register.rows),
            }
            register.state.0 &= !LACKS_ROWS;
        }
    }

    /// Makes a register give up its shape, and hold a value for each lane.
    #[inline(always)]
    fn spread_out(&mut self, index: usize, patterns: &Patterns) {
        if !self.all[index].state.is_by_lane() {
            self.own_rows(index);
            let register = &mut self.all[index];
            patterns.expand(register.shape(), is_wide(index as Slot), &mut register.rows);
            register.state.0 = register.state.0 & HAS_UNDEFINED | RegisterState::PLAIN_ROWS.0;
        }
    }

    #[inline(never)]
    fn blend_shape(&mut self, slot: Slot, shape: ValueShape, lanes: &Mask, patterns: &Patterns) {
        if self.get(slot).shape() == shape {
            return self.get_mut(slot).define(lanes);
        }
        patterns.expand(shape, is_wide(slot), self.scratch(is_wide(slot)));
        self.commit(slot, lanes, patterns);
    }
}
