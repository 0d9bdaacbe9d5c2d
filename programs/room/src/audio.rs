//! From the raw response at the grid's rate to a band-limited one at 48 kHz.

use std::f64::consts::PI;
use std::io;
use std::path::Path;

use gpu_common::{Result, output, require};
use rayon::prelude::*;

use crate::model::{FIRST_STEP, differenced};

pub const SAMPLE_RATE: u32 = 48_000;
/// The low-pass filter reaches this many periods of the top frequency to each side.
const FILTER_PERIODS: f64 = 8.0;
/// It is 6 dB down at this multiple of the top frequency, and over 70 dB down from 1.3 times it.
const FILTER_EDGE: f64 = 1.1;
const FILTER_TABLE: usize = 8192;
const PEAK: f64 = 0.9;

/// What to drive a simulation with, how long to run it, and how to make audio of its result.
#[derive(Clone, Copy, Debug)]
pub struct Recording {
    rate: f64,
    max_frequency: f64,
    duration: f64,
}

impl Recording {
    /// `rate` is the grid's steps a second.
    pub fn new(rate: f64, max_frequency: f64, duration: f64) -> Result<Recording> {
        require!((1e-4..=80.0).contains(&duration), "the duration must be from 0.0001 to 80 s, not {duration}");
        Ok(Recording { rate, max_frequency, duration })
    }

    /// A differenced impulse, which [`Recording::channels`] integrates again.
    pub fn drive() -> Vec<f64> {
        let mut impulse = vec![0.0; FIRST_STEP + 1];
        impulse[FIRST_STEP] = 1.0;
        differenced(&impulse)
    }

    /// The duration, and beyond it all that the low-pass filter looks at.
    pub fn steps(&self) -> usize {
        (self.duration * self.rate + self.reach()).ceil() as usize + FIRST_STEP
    }

    pub fn samples(&self) -> usize {
        (self.duration * f64::from(SAMPLE_RATE)).round() as usize
    }

    /// A channel for each response, all scaled by one factor that puts the highest peak at 0.9.
    pub fn channels(&self, responses: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut channels: Vec<_> = responses.iter().map(|raw| self.resampled(&self.integrated(raw))).collect();
        let peak = channels.iter().flatten().fold(f64::MIN_POSITIVE, |peak, sample| peak.max(sample.abs()));
        channels.iter_mut().flatten().for_each(|sample| *sample *= PEAK / peak);
        channels
    }

    /// Undoes the drive's difference. A fourth-order Butterworth high-pass removes the rise in pressure that follows
    /// from pushing air into a closed room.
    fn integrated(&self, raw: &[f64]) -> Vec<f64> {
        let warped = (PI * (self.max_frequency / 10.0).min(20.0) / self.rate).tan();
        let mut signal = raw.to_vec();
        for damping in [1.0, 3.0].map(|eighths| 2.0 * (eighths * PI / 8.0).sin()) {
            // A state-variable section stays accurate when its cutoff is far below the rate.
            let (mut band, mut low) = (0.0, 0.0);
            for sample in &mut signal {
                *sample = (*sample - (damping + warped) * band - low) / (1.0 + warped * (damping + warped));
                low += 2.0 * warped * (band + warped * *sample);
                band += 2.0 * warped * *sample;
            }
        }
        (2..signal.len()).for_each(|step| signal[step] += signal[step - 2]);
        signal
    }

    /// A sinc in a Blackman window both removes what the grid carries badly and interpolates, and delays nothing.
    fn resampled(&self, signal: &[f64]) -> Vec<f64> {
        let entry = |at: usize| {
            let share = (at as f64 / FILTER_TABLE as f64).clamp(1e-12, 1.0);
            let angle = 2.0 * PI * FILTER_EDGE * FILTER_PERIODS * share;
            angle.sin() / angle * (0.42 + 0.5 * (PI * share).cos() + 0.08 * (2.0 * PI * share).cos())
        };
        let (table, reach): (Vec<_>, _) = ((0..FILTER_TABLE + 2).map(entry).collect(), self.reach());
        let sample = |sample: usize| {
            // What the source gains at a step is a push at the step before.
            let centre = sample as f64 * self.rate / f64::from(SAMPLE_RATE) + (FIRST_STEP - 1) as f64;
            let steps = (centre - reach).ceil() as usize..((centre + reach) as usize + 1).min(signal.len());
            let weighted = steps.map(|step| {
                let at = (step as f64 - centre).abs() * (FILTER_TABLE as f64 / reach);
                let (below, above) = (table[at as usize], table[at as usize + 1]);
                signal[step] * (below + (above - below) * (at - at as usize as f64))
            });
            weighted.sum()
        };
        (0..self.samples()).into_par_iter().map(sample).collect()
    }

    fn reach(&self) -> f64 {
        FILTER_PERIODS * self.rate / self.max_frequency
    }
}

/// Writes 32-bit floats. The channels, of which there is at least one, have the same length.
pub fn write_wav(path: &Path, channels: &[Vec<f64>]) -> Result<()> {
    let spec = hound::WavSpec {
        channels: channels.len() as u16,
        sample_rate: SAMPLE_RATE,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut samples = (0..channels[0].len()).flat_map(|at| channels.iter().map(move |channel| channel[at] as f32));
    output::write(path, |file| {
        let mut wav = hound::WavWriter::new(file, spec).map_err(io::Error::other)?;
        samples.try_for_each(|sample| wav.write_sample(sample)).and_then(|()| wav.finalize()).map_err(io::Error::other)
    })
}
