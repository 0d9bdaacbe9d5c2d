//! Which mipmap levels a fetch reads.

use crate::sampler::ONE;
use crate::{Detail, Request, Texture};

impl Texture {
    /// A level, and the weight of the next one.
    #[inline]
    pub(crate) fn level(&self, request: &Request) -> (usize, u32) {
        let fixed = |level: f32| (level * ONE as f32) as i32;
        let biased = |level: i32| level.saturating_add(fixed(self.sampler.level_bias));
        let wanted = match request.detail {
            _ if !self.image.is_mipmapped => return (0, 0),
            Detail::Base => 0,
            Detail::Level(level) => biased(fixed(level)),
            Detail::Gradients(gradients) => biased((self.footprint(gradients).log2() * ONE as f32).round() as i32),
        };
        let [least, most] = self.sampler.level_range.map(fixed);
        let last = (self.image.levels.len() as i32 - 1) * ONE as i32;
        let level = wanted.min(most).max(least).clamp(0, last) as u32;
        if self.sampler.linear_mipmap_filter {
            ((level / ONE) as usize, level % ONE)
        } else {
            (((level + ONE / 2) / ONE) as usize, 0)
        }
    }

    /// The width in texels of a pixel: the longest of its sides and scaled diagonals, by the hardware's rough measure.
    fn footprint(&self, gradients: [[f32; 3]; 2]) -> f32 {
        const DIAGONAL: f32 = 11.0 / 16.0;
        let length = |across: f32, down: f32| {
            let mut parts: [f32; 3] = std::array::from_fn(|axis| {
                (across * gradients[0][axis] + down * gradients[1][axis]).abs() * self.image.levels[0].size(axis) as f32
            });
            parts.sort_by(f32::total_cmp);
            parts[2] + parts[1] * (11.0 / 32.0) + parts[0] / 4.0
        };
        length(1.0, 0.0).max(length(0.0, 1.0)).max(length(DIAGONAL, DIAGONAL)).max(length(DIAGONAL, -DIAGONAL))
    }
}
