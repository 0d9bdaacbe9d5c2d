//! The exact search: extend whichever map is shorter, and strike each new gap from C.

use crate::{MOST_SOLUTIONS, Orders, Puzzle};

pub struct Listing {
    /// One for each distinct pair of length sequences, reflections included.
    pub solutions: Vec<Orders>,
    /// Whether the search ran to its end, so that there are no others.
    pub complete: bool,
}

/// Lists the solutions. Now and then `give_up` is told how many partial maps were tried, and may end the search.
pub fn search(puzzle: &Puzzle, give_up: impl FnMut(u64) -> bool) -> Listing {
    if !puzzle.totals_agree() {
        return Listing { solutions: Vec::new(), complete: true };
    }
    let runs = puzzle.c.chunk_by(u32::eq).rev().map(|run| (run[0], run.len()));
    let enzymes = [&puzzle.fitted.a[..], &puzzle.fitted.b[..]].map(Enzyme::new);
    let mut search = Search { enzymes, gaps_left: runs.collect(), solutions: Vec::new(), tried: 0, give_up };
    let complete = search.extend([0, 0]).is_some();
    Listing { solutions: search.solutions, complete }
}

struct Search<F> {
    enzymes: [Enzyme; 2],
    /// Each length of C, shortest first, and how many of it are not yet struck.
    gaps_left: Vec<(u32, usize)>,
    solutions: Vec<Orders>,
    tried: u64,
    give_up: F,
}

struct Enzyme {
    /// Each distinct length with the indices of its unused fragments, so that equal ones are tried only once.
    unused: Vec<(u32, Vec<u8>)>,
    order: Vec<u8>,
    count: usize,
}

impl Enzyme {
    fn new(lengths: &[u32]) -> Enzyme {
        let mut fragments: Vec<_> = lengths.iter().copied().zip(0..=u8::MAX).collect();
        fragments.sort_unstable_by(|one, other| other.cmp(one));
        let runs = fragments.chunk_by(|one, other| one.0 == other.0);
        let unused = runs.map(|run| (run[0].0, run.iter().map(|&(_, index)| index).collect())).collect();
        Enzyme { unused, order: Vec::new(), count: lengths.len() }
    }
}

impl<F: FnMut(u64) -> bool> Search<F> {
    /// Tries every way to go on from maps that reach to `ends`. `None` means that the search was cut short.
    fn extend(&mut self, ends: [u32; 2]) -> Option<()> {
        self.tried += 1;
        if self.tried.is_multiple_of(1 << 10) && (self.give_up)(self.tried) {
            return None;
        }
        let behind = usize::from(ends[1] < ends[0]);
        if self.enzymes[behind].order.len() == self.enzymes[behind].count {
            let [a, b] = self.enzymes.each_ref().map(|enzyme| enzyme.order.clone());
            return (self.solutions.len() < MOST_SOLUTIONS).then(|| self.solutions.push(Orders { a, b }));
        }
        (0..self.enzymes[behind].unused.len()).try_for_each(|choice| self.place(ends, behind, choice))
    }

    fn place(&mut self, mut ends: [u32; 2], behind: usize, choice: usize) -> Option<()> {
        let (length, unused) = &self.enzymes[behind].unused[choice];
        let Some(&index) = unused.last() else { return Some(()) };
        // From a shared cut the gap is 0, and its length is known only once the other enzyme has followed.
        let gap = (ends[1 - behind] - ends[behind]).min(*length);
        ends[behind] += length;
        let struck = match self.gaps_left.binary_search_by_key(&gap, |&(length, _)| length) {
            _ if gap == 0 => None,
            Ok(at) if self.gaps_left[at].1 > 0 => Some(at),
            _ => return Some(()),
        };

        struck.inspect(|&at| self.gaps_left[at].1 -= 1);
        self.enzymes[behind].unused[choice].1.pop();
        self.enzymes[behind].order.push(index);
        self.extend(ends)?;
        self.enzymes[behind].order.pop();
        self.enzymes[behind].unused[choice].1.push(index);
        struck.inspect(|&at| self.gaps_left[at].1 += 1);
        Some(())
    }
}
