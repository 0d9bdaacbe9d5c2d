//! The operations of `kernels/scheme.cuh` in the same order, a few planes to a task.

use gpu_common::{Real, Result, memory};
use rayon::prelude::*;

use crate::model::{Coefficients, FIRST_STEP, Model, Rule, Tap};

/// Less work than this is done sooner than another thread wakes.
const NODES_A_TASK: usize = 1 << 15;

/// The pressure at each of the receivers' taps, step by step.
pub fn simulate<R: Real>(model: &Model, mut progress: impl FnMut(usize)) -> Result<Vec<R>> {
    let [nx, ny, nz] = model.nodes;
    let place = |tap: Tap| (tap.node[0] as usize * ny + tap.node[1] as usize) * nz + tap.node[2] as usize;
    let heard: Vec<_> = model.receiver_taps().map(place).collect();
    let (mut now, mut old) = (memory::zeroed::<R>(nx * ny * nz)?, memory::zeroed::<R>(nx * ny * nz)?);
    let mut trace = memory::zeroed(model.steps * heard.len())?;
    let scheme = Scheme { nodes: model.nodes, rule: model.walls.rule, coefficients: model.walls.coefficients() };

    for (step, record) in trace.chunks_mut(heard.len()).enumerate().skip(FIRST_STEP) {
        let planes = old.par_chunks_mut(ny * nz).enumerate().with_min_len(NODES_A_TASK.div_ceil(ny * nz));
        planes.for_each(|(x, plane)| {
            plane.chunks_mut(nz).enumerate().for_each(|(y, row)| scheme.advance_row(&now, x, y, row));
        });
        std::mem::swap(&mut now, &mut old);
        for tap in model.source_taps() {
            now[place(tap)] = now[place(tap)] + R::nearest(tap.weight) * model.drive(step);
        }
        record.iter_mut().zip(&heard).for_each(|(value, &at)| *value = now[at]);
        progress(step + 1);
    }
    Ok(trace)
}

struct Scheme<R> {
    nodes: [usize; 3],
    rule: Rule,
    coefficients: Coefficients<R>,
}

impl<R: Real> Scheme<R> {
    /// Replaces `old`, a row from two steps ago, with the next one.
    fn advance_row(&self, now: &[R], x: usize, y: usize, old: &mut [R]) {
        let ([nx, ny, nz], Coefficients { third, wall }) = (self.nodes, self.coefficients);
        let row = |x: usize, y: usize| &now[(x * ny + y) * nz..][..nz];
        // A node at a wall stands in for its missing neighbour.
        let (x_before, x_after) = (row(x.saturating_sub(1), y), row((x + 1).min(nx - 1), y));
        let (y_before, y_after) = (row(x, y.saturating_sub(1)), row(x, (y + 1).min(ny - 1)));
        let (centre, old, last) = (row(x, y), &mut old[..nz], nz - 1);
        let lossless = |z: usize, along: R, old: R| {
            ((x_before[z] + x_after[z]) + (y_before[z] + y_after[z]) + along) * third - old
        };
        let inward = [(x == 0, x_after), (x == nx - 1, x_before), (y == 0, y_after), (y == ny - 1, y_before)];
        let mut inward = inward.into_iter().filter_map(|(at_wall, row)| at_wall.then_some(row));

        match self.rule {
            Rule::Cell => {
                let (losses, walls) = ([R::nearest(0.0), wall[0], wall[1], wall[2]], inward.count());
                let damped = |next: R, old: R, loss: R| next + loss * (old - next);
                for z in 1..last {
                    old[z] = damped(lossless(z, centre[z - 1] + centre[z + 1], old[z]), old[z], losses[walls]);
                }
                for (z, inner) in [(0, 1), (last, last - 1)] {
                    old[z] = damped(lossless(z, centre[z] + centre[inner], old[z]), old[z], losses[walls + 1]);
                }
            }
            Rule::Face => {
                let follow = |old: &mut R, inward: R| *old = wall[0] * inward - wall[1] * *old;
                if let Some(inward) = inward.next() {
                    return old.iter_mut().zip(inward).for_each(|(old, &inward)| follow(old, inward));
                }
                for z in 1..last {
                    old[z] = lossless(z, centre[z - 1] + centre[z + 1], old[z]);
                }
                follow(&mut old[0], centre[1]);
                follow(&mut old[last], centre[last - 1]);
            }
        }
    }
}
