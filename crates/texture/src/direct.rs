//! The commonest fetch, for a whole warp at once: each thread reads exactly one texel of a plane or a buffer.
//!
//! This gives what [`Texture::taps`] would, in a form that the compiler can vectorise.

use crate::sampler::ONE;
use crate::{AddressMode, Texture};

impl Texture {
    /// Writes the address of each thread's texel, and returns the threads for which that is the whole fetch.
    ///
    /// The coordinates are the bits of `f32`s, or else integers. The fetch has no layer, offset or level.
    #[inline(always)]
    pub fn single_texels(&self, at: [&[u32; 32]; 2], are_integers: bool, addresses: &mut [u64; 32]) -> u32 {
        let level = &self.image.levels[0];
        let is_scaled_and_filtered = self.normalised_bits.is_some() && self.sampler.linear_filter && !are_integers;
        if is_scaled_and_filtered || self.image.is_mipmapped || level.extent[0] == 0 {
            return 0;
        }
        let (x, y) = (self.indices(0, at[0], are_integers), self.indices(1, at[1], are_integers));
        let (bytes, mut lanes) = (u64::from(self.image.format.bytes()), 0);
        for lane in 0..32 {
            let offset = u64::from(y[lane]).wrapping_mul(level.pitch).wrapping_add(u64::from(x[lane]) * bytes);
            addresses[lane] = level.address.wrapping_add(offset);
            lanes |= u32::from((x[lane] < level.size(0)) & (y[lane] < level.size(1))) << lane;
        }
        lanes
    }

    /// An index past the image stands for a coordinate that is not so simple.
    #[inline(always)]
    fn indices(&self, axis: usize, coordinates: &[u32; 32], are_integers: bool) -> [u32; 32] {
        /// Added to a smaller whole number, this leaves that number in the low bits.
        const SHIFTER: f32 = (1 << 23) as f32;
        const HALF_STEP: f32 = 0.5 / ONE as f32;
        let mut indices = *coordinates;
        if are_integers {
            return indices;
        }
        if let Some(bits) = self.normalised_bits {
            return self.scaled_indices(axis, coordinates, bits);
        }
        let size = self.image.levels[0].size(axis) as f32;
        let clamps = self.sampler.address_modes[axis] == AddressMode::Clamp;
        let (least, most) = if clamps { (0.5, size - 0.5) } else { (f32::NEG_INFINITY, f32::INFINITY) };
        let (from, to) = if self.sampler.linear_filter { (0.5 - HALF_STEP, 0.5 + HALF_STEP) } else { (0.0, 1.0) };
        for index in &mut indices {
            let coordinate = f32::from_bits(*index).clamp(least, most);
            let whole = coordinate.floor();
            let is_simple = (0.0..size).contains(&coordinate) & (from..to).contains(&(coordinate - whole));
            *index = if is_simple { (whole + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) } else { u32::MAX };
        }
        indices
    }

    #[inline(always)]
    fn scaled_indices(&self, axis: usize, coordinates: &[u32; 32], bits: u32) -> [u32; 32] {
        /// Added to a whole number of either sign, this leaves that number in the low bits.
        const SHIFTER: f64 = (3u64 << 51) as f64;
        let size = u64::from(self.image.levels[0].size(axis));
        let range = if self.sampler.address_modes[axis] == AddressMode::Wrap { -1e6..1e6 } else { 0.0..1.0 };
        let mut indices = *coordinates;
        for index in &mut indices {
            let coordinate = f32::from_bits(*index);
            let fixed = f64::from((coordinate * (1 << bits) as f32).floor());
            let fraction = (fixed + SHIFTER).to_bits() & ((1 << bits) - 1);
            let is_simple = range.contains(&coordinate) & !coordinate.is_subnormal();
            *index = if is_simple { (fraction.wrapping_mul(size) >> bits) as u32 } else { u32::MAX };
        }
        indices
    }
}
