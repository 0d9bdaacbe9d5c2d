//! What a search has found so far.

use std::collections::BTreeSet;

use gpu_common::{Error, Result};

use super::{Observer, Outcome};
use crate::chain::{Chain, Landscape};
use crate::exact::Listing;
use crate::{MOST_SOLUTIONS, Map, Orders, Puzzle};

pub struct Findings<'a> {
    puzzle: &'a Puzzle,
    orders: BTreeSet<Orders>,
    maps: BTreeSet<Map>,
    best: Option<Orders>,
    lowest: f32,
    /// How many chains have reached `lowest` since the last news.
    confirmations: usize,
}

impl<'a> Findings<'a> {
    pub fn new(puzzle: &'a Puzzle) -> Self {
        let (orders, maps) = Default::default();
        Findings { puzzle, orders, maps, best: None, lowest: f32::INFINITY, confirmations: 0 }
    }

    /// Takes in the chains' results, and says whether they hold a new solution or a better fit.
    pub fn collect(&mut self, land: &Landscape, chains: &[Chain], observer: &mut impl Observer) -> Result<bool> {
        let mut news = false;
        for chain in chains {
            let improved = chain.lowest < self.lowest;
            if improved {
                (self.lowest, self.best) = (chain.lowest, Some(chain.best(land)));
            }
            let is_new_map =
                chain.lowest == 0.0 && self.puzzle.totals_agree() && self.keep(chain.best(land), observer)?;
            if improved || is_new_map {
                (news, self.confirmations) = (true, 0);
            } else if chain.lowest == self.lowest {
                self.confirmations += 1;
            }
        }
        Ok(news)
    }

    /// Says whether the orders give a new map.
    fn keep(&mut self, orders: Orders, observer: &mut impl Observer) -> Result<bool> {
        if self.is_full() || self.orders.contains(&orders) {
            return Ok(false);
        }
        let map = self.puzzle.map(&orders);
        observer.solution(self.orders.len() + 1, &orders)?;
        self.orders.insert(orders);
        Ok(self.maps.insert(map))
    }

    pub fn is_full(&self) -> bool {
        self.orders.len() >= MOST_SOLUTIONS
    }

    pub fn distinct_maps(&self) -> usize {
        self.maps.len()
    }

    pub fn best(&self) -> Option<&Orders> {
        self.best.as_ref()
    }

    pub fn confirmations(&self) -> usize {
        self.confirmations
    }

    /// Adds the maps that only the exact search found, and the reflections that nothing found.
    pub fn conclude(mut self, oracle: Option<Listing>, observer: &mut impl Observer) -> Result<Outcome> {
        let annealed = self.maps.len();
        let Listing { solutions: mut others, complete } =
            oracle.unwrap_or(Listing { solutions: Vec::new(), complete: false });
        let listed = others.len();
        if !complete {
            others.extend(self.orders.iter().chain(&others).map(Orders::reflected).collect::<Vec<_>>());
        }
        for orders in others {
            if !self.maps.contains(&self.puzzle.map(&orders)) {
                self.keep(orders, observer)?;
            }
        }
        if complete && self.maps.len() > listed {
            return Err(Error::Mismatch("the annealer found a solution that the exact search did not".into()));
        }
        let complete = complete && self.maps.len() == listed;
        Ok(Outcome { solutions: self.maps.into_iter().collect(), complete, annealed, best: self.best })
    }
}
