//! `wmma.load` and `wmma.store`, as the ordinary accesses that each lane makes.

use crate::layouts::{self, Role};
use crate::spelling::Spelling;
use crate::{Element, Fragment};

/// A matrix in memory is a series of *lines*, a stride apart: its rows, or else its columns.
#[derive(Clone, Debug)]
pub struct Transfer {
    pub is_store: bool,
    pub fragment: Fragment,
    is_row_major: bool,
}

/// One access by every lane, relative to the lane's [`Transfer::origin`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub line: usize,
    pub offset: usize,
    pub bytes: usize,
    pub register: usize,
    /// Where these bytes lie in the register.
    pub first_byte: usize,
}

impl Transfer {
    pub fn decode(opcode: &str) -> Option<Self> {
        let Spelling { shape, types, is_row_major, words } = Spelling::parse(opcode)?;
        let (&[element], &[is_row_major]) = (&types[..], &is_row_major[..]) else { return None };
        let role = match words[..] {
            ["wmma", "load", "a"] => Role::A,
            ["wmma", "load", "b"] => Role::B,
            ["wmma", "load", "c"] | ["wmma", "store", "d"] => Role::Accumulator,
            _ => return None,
        };
        let is_valid = match element {
            Element::F16 | Element::F64 => true,
            Element::F32 | Element::S32 => role == Role::Accumulator,
            Element::S4 | Element::U4 | Element::B1 => role == if is_row_major { Role::A } else { Role::B },
            _ => role != Role::Accumulator,
        };
        (is_valid && shape.suits_wmma(element)).then(|| Self {
            is_store: words[1] == "store",
            fragment: layouts::wmma(role, shape, element),
            is_row_major,
        })
    }

    /// The stride in elements, for an instruction that gives none.
    pub fn default_stride(&self) -> usize {
        if self.is_row_major { self.fragment.columns } else { self.fragment.rows }
    }

    /// The line of a lane's first element, and its offset there in bytes.
    pub fn origin(&self, lane: usize) -> (usize, usize) {
        self.locate(lane, 0)
    }

    /// The accesses that cover the fragment's distinct registers. Any further registers repeat those.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        let (bits, per_register) = (self.fragment.element.bits(), self.fragment.element.per_register());
        let is_packed_along_line = self.locate(0, per_register - 1).0 == 0;
        let items = if is_packed_along_line { per_register } else { 1 };
        (0..self.fragment.items()).step_by(items).map(move |item| {
            let (line, offset) = self.locate(0, item);
            let (register, first_byte) = (item / per_register, item % per_register * bits / 8);
            Piece { line, offset, bytes: items * bits / 8, register, first_byte }
        })
    }

    fn locate(&self, lane: usize, item: usize) -> (usize, usize) {
        let (row, column) = self.fragment.position(lane, item);
        let (line, index) = if self.is_row_major { (row, column) } else { (column, row) };
        (line, index * self.fragment.element.bits() / 8)
    }
}
