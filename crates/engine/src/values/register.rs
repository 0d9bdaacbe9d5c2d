//! One register of a block: a shape, a value for each lane, or both.

use std::sync::Arc;

use warpcheck_alu::{Input, Lane, Mask, Row, vectorised};

use super::blend_lanes;
use super::pattern::ValueShape;
use super::undefined::UndefinedLanes;

/// The lanes of one register.
pub(crate) type Rows = Box<[Row]>;

/// In place of a pattern, for a value that has none.
pub(super) const BY_LANE: u32 = u32::MAX;

/// The rows do not hold the value. Otherwise they do, even if it has a shape; if it is uniform, only the first warp's.
pub(super) const LACKS_ROWS: u64 = 1 << 32;

pub(super) const HAS_UNDEFINED: u64 = 1 << 33;

/// The value of a register that is defined in every lane, kept for other blocks.
#[derive(Clone)]
pub(crate) enum SavedValue {
    Shape(ValueShape),
    Rows(Arc<[Row]>),
}

impl SavedValue {
    /// The memory that its rows take.
    pub fn bytes(&self) -> usize {
        if let Self::Rows(rows) = self { size_of_val(&**rows) } else { 0 }
    }
}

/// One register of a block.
#[repr(align(64))]
pub(super) struct Register {
    pub base: u64,
    pub state: RegisterState,
    pub rows: Rows,
    pub shadow: Option<Box<UndefinedLanes>>,
}

/// A pattern and the flags above in one word, so that an `or` sums up several operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RegisterState(pub(super) u64);

impl RegisterState {
    pub(super) const PLAIN_ROWS: Self = Self(BY_LANE as u64);

    #[inline(always)]
    pub fn pattern(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn is_by_lane(self) -> bool {
        self.pattern() == BY_LANE
    }

    /// Some operand has no shape, and all are defined and have rows.
    #[inline(always)]
    pub fn is_plain_rows(self) -> bool {
        self == Self::PLAIN_ROWS
    }

    #[inline(always)]
    pub fn has_undefined(self) -> bool {
        self.0 & HAS_UNDEFINED != 0
    }

    #[inline(always)]
    pub fn lacks_rows(self) -> bool {
        self.0 & LACKS_ROWS != 0
    }
}

impl Default for Register {
    fn default() -> Self {
        Self { base: 0, state: RegisterState(LACKS_ROWS), rows: Rows::default(), shadow: None }
    }
}

impl Register {
    #[inline(always)]
    pub(super) fn shape(&self) -> ValueShape {
        ValueShape { base: self.base, pattern: self.state.pattern() }
    }

    #[inline(always)]
    pub(super) fn replace_by(&mut self, shape: ValueShape) {
        (self.base, self.state, self.shadow) = (shape.base, RegisterState(u64::from(shape.pattern) | LACKS_ROWS), None);
    }

    #[inline(always)]
    pub(super) fn input(&self) -> Input<'_> {
        if self.state.pattern() == 0 { Input::same_in_each_warp(&self.rows) } else { Input::by_lane(&self.rows) }
    }

    #[inline(always)]
    pub(super) fn blend(&mut self, from: Input<'_>, wide: bool, lanes: &Mask) {
        if wide {
            blend::<u64>(&mut self.rows, from, lanes);
        } else {
            blend::<u32>(&mut self.rows, from, lanes);
        }
        self.define(lanes);
    }

    #[inline(always)]
    pub(super) fn define(&mut self, lanes: &Mask) {
        #[cold]
        fn define(register: &mut Register, lanes: &Mask) {
            register.shadow.iter_mut().for_each(|shadow| shadow.lanes.remove_all(lanes));
            if register.shadow.take_if(|shadow| shadow.lanes.is_empty()).is_some() {
                register.state.0 &= !HAS_UNDEFINED;
            }
        }
        if self.state.has_undefined() {
            define(self, lanes);
        }
    }
}

/// Fills the rows of the first warp.
#[inline(always)]
pub(crate) fn splat(rows: &mut [Row], value: u64, wide: bool) {
    let row: Row = bytemuck::cast([if wide { value } else { u64::from(value as u32) * (1 << 32 | 1) }; 16]);
    rows[0] = row;
    rows[usize::from(wide)] = row;
}

vectorised! {
    fn blend[L: Lane](into: &mut [Row], from: Input<'_>, lanes: &Mask) {
        for warp in lanes.warps() {
            blend_lanes(&mut L::warps_mut(into)[warp], from.warp::<L>(warp), lanes.word(warp), LEVEL);
        }
    }
}
