//! Solving a puzzle: the exact search, the annealer, or both.

mod annealer;
mod findings;

use std::time::{Duration, Instant};

use gpu_common::{Device, Result, require};

use crate::chain::{Landscape, MOST_FRAGMENTS};
use crate::{Generator, Map, Orders, Puzzle, exact};
use annealer::{Annealer, Goal};
use findings::Findings;

/// How many partial maps the exact search may try before the annealer takes over: about a second's work.
const ORACLE_BUDGET: u64 = 5_000_000;
/// How long the annealer may take to confirm solutions that are already known, and to find unknown ones.
const CONFIRMING_TIME: Duration = Duration::from_secs(2);
const SEARCHING_TIME: Duration = Duration::from_secs(30);
const MOST_CHAINS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// The exact search for about a second, then the annealer, to confirm its list or to go where it could not
    #[default]
    Auto,
    /// Annealing with restarts, until rounds bring nothing new
    Anneal,
    /// Plain annealing on H with beta = 1e-4 exp(1e-4 t), until every chain has solved
    Baseline,
    /// The exact search alone, on the CPU
    Exact,
}

/// Each `None` leaves the choice to the method.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub method: Method,
    pub generator: Generator,
    pub seed: u64,
    pub chains: Option<usize>,
    /// For each chain in each round.
    pub steps: Option<u64>,
    pub rounds: Option<u32>,
    pub time_limit: Option<Duration>,
    /// Repeat every step of the GPU on the CPU, and fail if they part.
    pub check: bool,
}

impl Settings {
    pub fn validate(&self, puzzle: &Puzzle) -> Result<()> {
        let Settings { method, chains, steps, rounds, check, .. } = *self;
        require!(
            chains.is_none_or(|chains| (1..=MOST_CHAINS).contains(&chains)),
            "chains must be from 1 to {MOST_CHAINS}"
        );
        require!(steps != Some(0) && rounds != Some(0), "steps and rounds must be at least 1");
        require!(
            method != Method::Exact || !check,
            "the exact search runs only on the CPU, so there is nothing to check"
        );
        require!(
            puzzle.c.len() < MOST_FRAGMENTS || (matches!(method, Method::Auto | Method::Exact) && !check),
            "the annealer takes at most {MOST_FRAGMENTS} fragments of A and B together"
        );
        Ok(())
    }
}

pub struct Outcome {
    /// Every distinct exact map that was found, with its reflection, sorted.
    pub solutions: Vec<Map>,
    /// Whether it is certain that there are no others.
    pub complete: bool,
    /// How many of them the annealer's chains reached by themselves.
    pub annealed: usize,
    /// The orders with the lowest H that any chain met.
    pub best: Option<Orders>,
}

/// The state after a round of annealing.
pub struct Round<'a> {
    pub number: u32,
    pub chains: usize,
    pub unsolved_chains: usize,
    pub total_steps: u64,
    pub elapsed: Duration,
    /// Distinct exact maps that the chains have reached so far.
    pub solutions: usize,
    pub best: &'a Orders,
}

/// Follows a search as it runs. `()` ignores everything.
pub trait Observer {
    /// The chains, and how a GPU runs them, whenever their number changes.
    fn launching(&mut self, _chains: usize, _blocks: usize, _threads: usize) {}

    /// Called often, with how much of the current round is done, if that is known. `false` ends the search.
    fn go_on(&mut self, _share_done: Option<f64>) -> bool {
        true
    }

    fn round_done(&mut self, _round: &Round<'_>) {}

    /// Called once for each exact pair of orders, numbered from 1.
    fn solution(&mut self, _number: usize, _orders: &Orders) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {}

pub fn solve(device: &Device, puzzle: &Puzzle, settings: &Settings, observer: &mut impl Observer) -> Result<Outcome> {
    settings.validate(puzzle)?;
    let Settings { method, rounds, time_limit, .. } = *settings;
    let land = Landscape::new(puzzle, method != Method::Baseline).filter(|_| method != Method::Exact);

    let start = Instant::now();
    let is_past = |limit: Option<Duration>| limit.is_some_and(|limit| start.elapsed() >= limit);
    let oracle = matches!(method, Method::Auto | Method::Exact).then(|| {
        let budget = if land.is_some() { ORACLE_BUDGET } else { u64::MAX };
        let limit = time_limit.or((method == Method::Auto).then_some(SEARCHING_TIME));
        exact::search(puzzle, |tried| tried > budget || is_past(limit) || !observer.go_on(None))
    });
    let goal = match &oracle {
        _ if !puzzle.totals_agree() => Goal::BestFit,
        Some(listing) if listing.complete && listing.solutions.is_empty() => Goal::BestFit,
        Some(listing) if listing.complete => Goal::Confirm(listing.solutions.len()),
        _ => Goal::Unknown,
    };

    let mut findings = Findings::new(puzzle);
    if let Some(land) = land {
        let usual_limit = match goal {
            _ if method == Method::Baseline || rounds.is_some() => None,
            Goal::Confirm(_) => Some(start.elapsed() + CONFIRMING_TIME),
            Goal::BestFit | Goal::Unknown => Some(SEARCHING_TIME),
        };
        let annealer = Annealer { land, settings, goal, molecule: puzzle.c.iter().sum() };
        annealer.run(device, &mut findings, observer, || is_past(time_limit.or(usual_limit)))?;
    }
    findings.conclude(oracle, observer)
}
