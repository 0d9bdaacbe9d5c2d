//! From the analog prototype to a digital filter, by the bilinear transform.

use std::f64::consts::PI;

use gpu_common::{Result, require};

use crate::Prototype;

/// `[b0, b1, b2, 1, a1, a2]`, as `scipy.signal.sosfilt` takes it.
pub type Section = [f64; 6];

/// The end of the pass band of a digital filter.
#[derive(Clone, Copy, Debug)]
pub struct Cutoff {
    sample_rate: f64,
    warped: f64,
}

impl Cutoff {
    pub fn new(frequency: f64, sample_rate: f64) -> Result<Cutoff> {
        require!(sample_rate > 0.0 && sample_rate.is_finite(), "the sample rate must be positive, not {sample_rate}");
        let nyquist = sample_rate / 2.0;
        require!(
            frequency > 1e-9 * nyquist && frequency < nyquist,
            "the cutoff must lie between 0 and half the sample rate ({nyquist}), not at {frequency}"
        );
        Ok(Cutoff { sample_rate, warped: (PI * frequency / sample_rate).tan() })
    }

    pub fn nyquist(self) -> f64 {
        self.sample_rate / 2.0
    }

    /// Where, in rad/s, the prototype responds as the digital filter does at `frequency`.
    pub fn prototype_omega(self, frequency: f64) -> f64 {
        (PI * frequency / self.sample_rate).tan() / self.warped
    }

    /// The sharpest resonance comes last. Each section passes frequency 0 unchanged, so no gain underflows; only the
    /// first of an even order also lowers it by the ripple.
    pub fn sections(self, prototype: &Prototype) -> Vec<Section> {
        let mut level = if prototype.spec.order % 2 == 1 { 1.0 } else { prototype.spec.epsilon.hypot(1.0).recip() };
        let sections = prototype.poles.chunks(2).rev().map(|pair| {
            let [re, im] = pair[0].map(|part| part * self.warped);
            let level = std::mem::replace(&mut level, 1.0);
            if pair.len() == 1 {
                let b = level * -re / (1.0 - re);
                return [b, b, 0.0, 1.0, -(1.0 + re) / (1.0 - re), 0.0];
            }
            let square = re * re + im * im;
            let a0 = 1.0 - 2.0 * re + square;
            let b = level * square / a0;
            [b, 2.0 * b, b, 1.0, 2.0 * (square - 1.0) / a0, (1.0 + 2.0 * re + square) / a0]
        });
        sections.collect()
    }
}
