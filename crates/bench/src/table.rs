//! Markdown tables with a row for each program, and the geometric mean of each ratio.

use std::fmt::{self, Display, Formatter};
use std::path::Path;

pub struct Table {
    title: String,
    rows: Vec<(String, Vec<Cell>)>,
}

pub struct Cell {
    heading: String,
    value: f64,
    is_ratio: bool,
}

impl Cell {
    pub fn amount(heading: impl Into<String>, value: f64) -> Self {
        Self { heading: heading.into(), value, is_ratio: false }
    }

    pub fn ratio(heading: impl Into<String>, value: f64) -> Self {
        Self { is_ratio: true, ..Self::amount(heading, value) }
    }
}

impl Table {
    pub fn new(title: String) -> Self {
        Self { title, rows: Vec::new() }
    }

    pub fn add(&mut self, program: &Path, cells: Vec<Cell>) {
        let name = program.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        eprintln!("measured {name}");
        self.rows.push((name, cells));
    }

    fn geometric_mean(&self, column: usize) -> f64 {
        (self.rows.iter().map(|(_, cells)| cells[column].value.ln()).sum::<f64>() / self.rows.len() as f64).exp()
    }
}

impl Display for Table {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Some((_, first)) = self.rows.first() else { return Ok(()) };
        let mut lines: Vec<(&str, Vec<String>)> = vec![
            ("", first.iter().map(|cell| cell.heading.clone()).collect()),
            ("---", first.iter().map(|_| "--:".to_owned()).collect()),
        ];
        lines.extend(
            self.rows.iter().map(|(name, cells)| (&**name, cells.iter().map(|cell| figure(cell.value)).collect())),
        );
        if first.iter().any(|cell| cell.is_ratio) {
            let mean = |column: usize| first[column].is_ratio.then(|| figure(self.geometric_mean(column)));
            lines.push(("geometric mean", (0..first.len()).map(|column| mean(column).unwrap_or_default()).collect()));
        }
        writeln!(out, "{}:\n", self.title)?;
        for (name, texts) in lines {
            write!(out, "| {name:14} |")?;
            for (text, cell) in texts.iter().zip(first) {
                write!(out, " {text:>width$} |", width = cell.heading.chars().count())?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

/// About three significant digits.
fn figure(value: f64) -> String {
    let decimals = [100.0, 10.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}
