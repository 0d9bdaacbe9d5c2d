//! How many threads have run each instruction of a kernel, and so each line.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use warpcheck_ptx::Location;
use warpcheck_report::LineCounts;

use super::kernel::Kernel;

/// For each function, by how much each instruction's count exceeds that of the one before. A stretch of code then
/// takes two additions, however long it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(Vec<Vec<i64>>);

impl Tally {
    pub(crate) fn blank(kernel: &Kernel) -> Self {
        Self(kernel.functions.iter().map(|function| vec![0; function.code.len() + 1]).collect())
    }

    #[inline]
    pub(crate) fn count(&mut self, function: u32, code: RangeInclusive<u32>, threads: u32) {
        let steps = &mut self.0[function as usize];
        steps[*code.start() as usize] += i64::from(threads);
        steps[*code.end() as usize + 1] -= i64::from(threads);
    }

    /// Adds another tally of the same kernel so many times, which may be negative.
    pub fn add(&mut self, other: &Self, times: i64) {
        self.0.resize(self.0.len().max(other.0.len()), Vec::new());
        for (steps, others) in self.0.iter_mut().zip(&other.0) {
            steps.resize(others.len(), 0);
            steps.iter_mut().zip(others).for_each(|(step, other)| *step += other * times);
        }
    }
}

impl Kernel {
    /// Adds what its counted launches have run. Where a line is inlined, it has run as often as its busiest
    /// instruction there; a line that has only inlined code, as often as the first of that.
    pub fn count_lines(&self, lines: &mut LineCounts) {
        for (function, steps) in self.functions.iter().zip(&self.tally.lock().0) {
            let Some(body) = &function.module.functions[function.index].body else { continue };
            let caller = |at: &&Location| Some(&body.locations[at.inlined_at? as usize]);
            // By the line and those that it is inlined at: the count, and whether it is that of an own instruction.
            let mut places: FxHashMap<Vec<(&str, u32)>, (u64, bool)> = FxHashMap::default();
            let mut count = 0;
            for (instruction, step) in function.code.iter().zip(steps) {
                count += step;
                let at = body.instructions.get(instruction.origin as usize).and_then(|it| it.location);
                let chain = std::iter::successors(at.map(|index| &body.locations[index as usize]), caller);
                let chain: Vec<_> = chain.map(|at| (&*at.file, at.line)).collect();
                for depth in 0..chain.len() {
                    let known = places.entry(chain[depth..].to_vec()).or_insert((count as u64, depth == 0));
                    if depth == 0 {
                        *known = (if known.1 { known.0 } else { 0 }.max(count as u64), true);
                    }
                }
            }
            for (chain, (count, _)) in places.into_iter().filter(|(chain, _)| chain[0].1 > 0) {
                *lines.entry(chain[0].0.to_owned()).or_default().entry(chain[0].1).or_default() += count;
            }
        }
    }

    /// The mangled names of the kernel and of all that it can call.
    pub fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|function| function.module.functions[function.index].name.as_str())
    }
}
