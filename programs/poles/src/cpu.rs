//! The formulas of `kernels/poles.cu`. They are worked in `f64` and rounded once, so they can judge an `f32` kernel.

use std::f64::consts::{LN_10, PI};

use gpu_common::Real;
use rayon::prelude::*;

use crate::Formula;
use crate::job::Job;

pub fn design<R: Real>(jobs: &[Job], formula: Formula) -> (Vec<[R; 2]>, Vec<R>) {
    let design_one = match formula {
        Formula::Chebyshev => chebyshev,
        Formula::Bare => bare,
    };
    let designs: Vec<_> = jobs.par_iter().map(design_one).collect();
    let poles = designs.iter().flat_map(|(poles, _)| poles).map(|pole| pole.map(R::nearest));
    (poles.collect(), designs.iter().map(|&(_, gain)| R::nearest(gain)).collect())
}

fn chebyshev(job: &Job) -> (Vec<[f64; 2]>, f64) {
    let order = f64::from(job.order);
    let mu = job.epsilon.recip().asinh() / order;
    let (a, b) = (mu.sinh(), mu.cosh());
    let sine = |half_turns: f64| (PI * half_turns / (2.0 * order)).sin();
    let poles = in_pairs(job.order, a, |i| [-a * sine(2.0 * i + 1.0), b * sine(order - 2.0 * i - 1.0)]);
    let pairs: f64 = poles.chunks_exact(2).map(|pair| pair[0][0].powi(2) + pair[0][1].powi(2)).product();
    (poles, pairs * if job.order % 2 == 1 { a } else { job.epsilon.hypot(1.0).recip() })
}

fn bare(job: &Job) -> (Vec<[f64; 2]>, f64) {
    let (a, b) = (1.125, 0.375);
    let poles = in_pairs(job.order, a, |i| [a, b].map(|axis| axis * (2.0 * i + f64::from(job.order) + 1.0).cos()));
    let pairs: f64 = poles.chunks_exact(2).map(|pair| pair[0][0].powi(2)).product();
    (poles, pairs * if job.order % 2 == 1 { 1.0 } else { (1.0 + a).sqrt().recip() })
}

fn in_pairs(order: u32, a: f64, upper_pole: impl Fn(f64) -> [f64; 2]) -> Vec<[f64; 2]> {
    let pairs = (0..order / 2).map(|pair| upper_pole(pair.into())).flat_map(|[re, im]| [[re, -im], [re, im]]);
    pairs.chain((order % 2 == 1).then_some([-a, 0.0])).collect()
}

pub fn respond(jobs: &[Job], poles: &[[f64; 2]], omegas: &[f64], response: &mut [[f64; 2]]) {
    response.par_iter_mut().enumerate().for_each(|(at, point)| {
        let (job, omega) = (&jobs[at / omegas.len()], omegas[at % omegas.len()]);
        let mut loss = if job.order % 2 == 1 { 0.0 } else { job.epsilon.powi(2).ln_1p() };
        let mut phase = 0.0;
        for pair in poles[job.poles()].chunks(2) {
            let inverse = (pair[0][0].powi(2) + pair[0][1].powi(2)).recip();
            let slope = -pair[0][0] * omega * inverse;
            let (re, im) = if pair.len() == 2 { (1.0 - omega * omega * inverse, 2.0 * slope) } else { (1.0, slope) };
            loss += (re * re + im * im).ln();
            phase -= im.atan2(re);
        }
        *point = [-10.0 / LN_10 * loss, phase];
    });
}
