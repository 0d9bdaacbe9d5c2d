//! How fast a response dies away, by Schroeder's backward integration.

use gpu_common::plot::{self, Chart, Mark};

/// The energy that is still to come at each sample, in dB below the whole.
pub fn curve(response: &[f64]) -> Vec<f64> {
    let mut left = vec![0.0; response.len()];
    let mut total = f64::MIN_POSITIVE;
    for (left, sample) in left.iter_mut().zip(response).rev() {
        total += sample * sample;
        *left = total;
    }
    left.iter().map(|left| 10.0 * (left / total).log10()).collect()
}

/// The seconds that a fall of 60 dB takes, from a line through the curve between -5 and -35 dB (T30), or -25 dB
/// (T20) if the response is short. `None` if it is too short for either.
pub fn reverberation_time(response: &[f64], sample_rate: f64) -> Option<f64> {
    let curve = curve(response);
    // Every curve plunges at its end, where the recording stops and not the sound.
    let trusted = &curve[..curve.len() * 3 / 4];
    let reaching = |level: f64| trusted.iter().position(|&left| left <= level);
    let fall = &curve[reaching(-5.0)?..=reaching(-35.0).or_else(|| reaching(-25.0))?];
    let offsets = || (0..fall.len()).map(|at| at as f64 - (fall.len() - 1) as f64 / 2.0);
    let slope =
        offsets().zip(fall).map(|(at, level)| at * level).sum::<f64>() / offsets().map(|at| at * at).sum::<f64>();
    (slope < 0.0).then(|| -60.0 / (slope * sample_rate))
}

/// Each channel and its decay curve, as SVG.
pub fn plot(channels: &[Vec<f64>], sample_rate: f64) -> String {
    let timed =
        |values: &[f64]| values.iter().enumerate().map(|(at, &value)| [at as f64 / sample_rate, value]).collect();
    let chart =
        |title, y_label, series| Chart { title, x_label: "seconds", y_label, mark: Mark::Line, floor: -80.0, series };
    plot::render(&[
        chart("Impulse response", "pressure", channels.iter().map(|channel| timed(channel)).collect()),
        chart("Energy decay", "dB", channels.iter().map(|channel| timed(&curve(channel))).collect()),
    ])
}
