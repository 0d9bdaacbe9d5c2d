//! Surface accesses, which take the bytes of an image as they are.

use crate::Image;

/// What an access outside the surface does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    Trap,
    Clamp,
    /// A load gives zero and a store is dropped.
    Zero,
}

/// The first coordinate that lies outside the surface, and the surface's size in that coordinate's unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfRange {
    pub axis: usize,
    pub coordinate: i64,
    pub limit: u64,
}

impl Image {
    /// The address of `size` bytes, or `None` if the access is to be skipped.
    ///
    /// The coordinates are a byte of a row, a row, and a slice or layer.
    pub fn surface_address(&self, mut at: [i64; 3], size: u32, boundary: Boundary) -> Result<Option<u64>, OutOfRange> {
        let level = &self.levels[0];
        let row_bytes = i64::from(level.extent[0]) * i64::from(self.format.bytes());
        let limits = [(row_bytes, i64::from(size)), (level.size(1).into(), 1), (level.size(2).into(), 1)];
        for (axis, (coordinate, (limit, step))) in at.iter_mut().zip(limits).enumerate() {
            if (0..=limit - step).contains(coordinate) {
                continue;
            }
            match boundary {
                Boundary::Trap => return Err(OutOfRange { axis, coordinate: *coordinate, limit: limit as u64 }),
                Boundary::Clamp if limit >= step => *coordinate = (*coordinate).clamp(0, limit - limit % step - step),
                _ => return Ok(None),
            }
        }
        Ok(Some(level.address_of(at[0] as u64, at[1] as u32, at[2] as u32)))
    }
}
