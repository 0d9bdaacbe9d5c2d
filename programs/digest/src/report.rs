//! The result as text, JSON and a drawing.

use gpu_digest::{MOST_SOLUTIONS, Map, Orders, Outcome, Puzzle, drawing, groups};
use serde_json::json;

/// Text and drawings show this many groups. JSON has every solution.
const MOST_GROUPS_SHOWN: usize = 50;

pub struct Report<'a> {
    puzzle: &'a Puzzle,
    outcome: &'a Outcome,
    groups: Vec<Vec<&'a Map>>,
}

impl<'a> Report<'a> {
    pub fn new(puzzle: &'a Puzzle, outcome: &'a Outcome) -> Self {
        Report { puzzle, outcome, groups: groups::equivalent(&outcome.solutions) }
    }

    pub fn summary(&self) -> String {
        let Outcome { solutions, complete, annealed, .. } = self.outcome;
        let (count, groups) = (solutions.len(), self.groups.len());
        let extent = match complete {
            true => "there are no others",
            false if count >= MOST_SOLUTIONS => "no more are kept",
            false => "there may be others",
        };
        match (count, complete) {
            (0, true) => "no map is exact".into(),
            (0, false) => "no exact map was found, though one may exist".into(),
            _ => format!("solutions: {count}, groups: {groups}, reached by the annealer: {annealed}; {extent}"),
        }
    }

    pub fn print(&self) {
        println!("{}", self.summary());
        for (caption, map) in self.shown(Puzzle::map) {
            let [a_cuts, b_cuts] = map.cuts();
            println!("\n{caption}");
            println!("  A: {}\n     cuts at {}", spaced(&map.a), spaced(&a_cuts));
            println!("  B: {}\n     cuts at {}", spaced(&map.b), spaced(&b_cuts));
        }
    }

    /// Written a solution at a time, since a tree of a million would take many times their memory.
    pub fn json(&self) -> String {
        let solutions: Vec<_> =
            self.outcome.solutions.iter().map(|map| json!({"a": map.a, "b": map.b}).to_string()).collect();
        let best = self.best_fit().map(|orders| {
            let map = self.puzzle.map(orders);
            format!(",\"best\":{}", json!({"a": map.a, "b": map.b, "energy": self.puzzle.energy(orders)}))
        });
        format!("{{\"solutions\":[{}]{}}}", solutions.join(","), best.unwrap_or_default())
    }

    pub fn svg(&self) -> String {
        drawing::draw(&self.shown(Puzzle::fitted_map))
    }

    fn best_fit(&self) -> Option<&Orders> {
        self.outcome.best.as_ref().filter(|_| self.groups.is_empty())
    }

    /// One map of each group, or else the best fit, each with its caption.
    fn shown(&self, lengths: fn(&Puzzle, &Orders) -> Map) -> Vec<(String, Map)> {
        let groups = (1..=MOST_GROUPS_SHOWN).zip(&self.groups).map(|(number, group)| {
            (format!("group {number} of {}, equivalent maps: {}", self.groups.len(), group.len()), group[0].clone())
        });
        let best = self.best_fit().map(|orders| {
            (format!("best map found, with energy {:.6}", self.puzzle.energy(orders)), lengths(self.puzzle, orders))
        });
        groups.chain(best).collect()
    }
}

pub fn spaced(lengths: &[u32]) -> String {
    lengths.iter().map(u32::to_string).collect::<Vec<_>>().join(" ")
}
