//! The three lists of lengths, and the maps that may explain them.

use gpu_common::{Result, require};

/// For each enzyme, so that a fragment's index is a byte.
const MOST_FRAGMENTS: usize = 256;
const LONGEST_MOLECULE: u64 = 2_000_000_000;

#[derive(Clone, Debug)]
pub struct Puzzle {
    /// A and B as they were given.
    listed: Map,
    /// A and B stretched to C's total, which they already have unless the lengths are noisy.
    pub(crate) fitted: Map,
    /// Longest first, with zeros for shared cuts up to one fewer than A and B have fragments.
    pub(crate) c: Vec<u32>,
}

/// The fragments' lengths from one end of the molecule to the other.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Map {
    pub a: Vec<u32>,
    pub b: Vec<u32>,
}

/// A map as indices into the puzzle's lists. Unlike a [`Map`], it tells fragments of equal length apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Orders {
    pub a: Vec<u8>,
    pub b: Vec<u8>,
}

impl Puzzle {
    /// The totals may differ by `tolerance` percent.
    pub fn new([a, b, mut c]: [Vec<u32>; 3], tolerance: f64) -> Result<Puzzle> {
        require!((0.0..=50.0).contains(&tolerance), "the tolerance must be from 0 to 50 percent, not {tolerance}");
        for (name, list) in [("A", &a), ("B", &b)] {
            let count = list.len();
            require!(
                (1..=MOST_FRAGMENTS).contains(&count),
                "{name} must have 1 to {MOST_FRAGMENTS} lengths, not {count}"
            );
            require!(!list.contains(&0), "{name} has a length of 0");
        }
        let totals = [&a, &b, &c].map(|list| total(list));
        let [in_a, in_b, in_c] = totals;
        require!(
            totals.iter().all(|total| total.abs_diff(in_c) as f64 <= in_c as f64 * tolerance / 100.0),
            "the totals disagree: A adds up to {in_a}, B to {in_b} and C to {in_c}. \
             If the lengths are measured, allow for that with --tolerance PERCENT"
        );
        require!(in_c <= LONGEST_MOLECULE, "the total length must be at most {LONGEST_MOLECULE}, not {in_c}");

        let gaps = a.len() + b.len() - 1;
        c.retain(|&length| length > 0);
        require!(c.len() <= gaps, "C has {} lengths, but the cuts of A and B give at most {gaps}", c.len());
        c.sort_unstable_by(|one, other| other.cmp(one));
        c.resize(gaps, 0);
        Ok(Puzzle { fitted: Map { a: stretched(&a, in_c)?, b: stretched(&b, in_c)? }, listed: Map { a, b }, c })
    }

    /// Only then can a map be exact.
    pub fn totals_agree(&self) -> bool {
        self.listed == self.fitted
    }

    pub fn listed_orders(&self) -> Orders {
        let in_order = |list: &[u32]| (0..=u8::MAX).take(list.len()).collect();
        Orders { a: in_order(&self.listed.a), b: in_order(&self.listed.b) }
    }

    pub fn map(&self, orders: &Orders) -> Map {
        self.listed.arranged(orders)
    }

    /// The map with A and B stretched to C's total, so that its cuts can be laid side by side.
    pub fn fitted_map(&self, orders: &Orders) -> Map {
        self.fitted.arranged(orders)
    }

    /// H: the sum of (C - gap)² / C over both lists sorted. A zero in C has weight 1.
    pub fn energy(&self, orders: &Orders) -> f64 {
        let mut gaps = self.fitted_map(orders).gaps();
        gaps.sort_unstable_by(|one, other| other.cmp(one));
        gaps.iter().zip(&self.c).map(|(&gap, &c)| f64::from(gap.abs_diff(c)).powi(2) / f64::from(c.max(1))).sum()
    }
}

fn total(lengths: &[u32]) -> u64 {
    lengths.iter().copied().map(u64::from).sum()
}

/// Scales the lengths to `target`. The longest takes up the rounding.
fn stretched(lengths: &[u32], target: u64) -> Result<Vec<u32>> {
    let scale = target as f64 / total(lengths) as f64;
    let mut scaled: Vec<_> =
        lengths.iter().map(|&length| (f64::from(length) * scale).round().max(1.0) as u32).collect();
    let excess = total(&scaled) as i64 - target as i64;
    if let Some(longest) = scaled.iter_mut().max() {
        require!(i64::from(*longest) > excess, "the lengths are too short to be scaled to C's total of {target}");
        *longest = (i64::from(*longest) - excess) as u32;
    }
    Ok(scaled)
}

impl Map {
    fn arranged(&self, orders: &Orders) -> Map {
        let pick = |lengths: &[u32], order: &[u8]| order.iter().map(|&index| lengths[usize::from(index)]).collect();
        Map { a: pick(&self.a, &orders.a), b: pick(&self.b, &orders.b) }
    }

    pub fn reflected(&self) -> Map {
        Map { a: self.a.iter().rev().copied().collect(), b: self.b.iter().rev().copied().collect() }
    }

    /// Where each enzyme cuts, measured from the left end.
    pub fn cuts(&self) -> [Vec<u32>; 2] {
        [&self.a, &self.b].map(|lengths| ends(lengths).take(lengths.len() - 1).collect())
    }

    /// The fragments of both enzymes together, from left to right. A cut that both make gives a 0.
    pub fn gaps(&self) -> Vec<u32> {
        let mut cuts: Vec<_> = ends(&self.a).chain(ends(&self.b)).chain([0]).collect();
        cuts.sort_unstable();
        cuts.pop();
        cuts.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }
}

/// Where each fragment ends.
pub fn ends(lengths: &[u32]) -> impl Iterator<Item = u32> {
    lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end)
    })
}

impl Orders {
    pub fn reflected(&self) -> Orders {
        Orders { a: self.a.iter().rev().copied().collect(), b: self.b.iter().rev().copied().collect() }
    }
}

/// The place of `order` among all orders, sorted as words are. It fits for up to 34 fragments.
pub fn lehmer_rank(order: &[u8]) -> Option<u128> {
    (0..order.len()).try_fold(0u128, |rank, place| {
        let smaller_later = order[place..].iter().filter(|&&later| later < order[place]).count();
        rank.checked_mul((order.len() - place) as u128)?.checked_add(smaller_later as u128)
    })
}
