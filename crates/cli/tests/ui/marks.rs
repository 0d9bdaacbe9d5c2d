//! What a test program's comments expect, and whether a run meets it.

use std::path::Path;

use warpcheck_render::Diagnostic;
use warpcheck_report::{Kind, Level};

use crate::Outcome;

/// One root fault must not bury the user.
const MOST_FINDINGS: usize = 6;

#[derive(Clone, Default)]
pub struct Marks {
    file_name: String,
    /// A line, and the kinds of which one must name it.
    lines: Vec<(u32, Vec<String>)>,
    also: Vec<String>,
    status: Option<i32>,
    pub flags: Vec<String>,
    pub has_fix: bool,
}

impl Marks {
    pub fn read(program: &Path) -> Self {
        let text = std::fs::read_to_string(program).unwrap();
        let file_name = program.file_name().unwrap().to_string_lossy().into_owned();
        let mut marks = Self { file_name, has_fix: text.contains("FIXED"), ..Self::default() };
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        for (number, line) in (1..).zip(text.lines()) {
            if let Some((_, mark)) = line.split_once("//~") {
                marks.lines.push((number, words(mark)[0].split('|').map(str::to_owned).collect()));
            } else if let Some(kinds) = line.strip_prefix("// also:") {
                marks.also = words(kinds);
            } else if let Some(flags) = line.strip_prefix("//@ flags:") {
                marks.flags = words(flags);
            } else if let Some(status) = line.strip_prefix("//@ status:") {
                marks.status = Some(status.trim().parse().unwrap());
            }
        }
        marks
    }

    pub fn is_failing(&self) -> bool {
        !self.lines.is_empty() || self.status.is_some()
    }

    pub fn judge_failing(&self, outcome: &Outcome) -> Result<(), String> {
        let found = &outcome.report.diagnostics;
        for (line, kinds) in &self.lines {
            let is_marked =
                |finding: &Diagnostic| kinds.contains(&finding.kind.to_string()) && self.names(finding, *line);
            require(found.iter().any(is_marked), format!("no {} names line {line}", kinds.join(" or ")))?;
        }
        let loud: Vec<&Diagnostic> = found.iter().filter(|finding| finding.level != Level::Note).collect();
        let marked: Vec<&String> = self.lines.iter().flat_map(|(_, kinds)| kinds).collect();
        for kind in loud.iter().map(|finding| finding.kind.to_string()) {
            require(marked.contains(&&kind) || self.also.contains(&kind), format!("{kind} is unexpected"))?;
        }
        require(loud.len() <= MOST_FINDINGS, format!("there are {} findings for one fault", loud.len()))?;
        let quiet_kinds = [Kind::Rounding, Kind::NonFinite].map(|kind| kind.to_string());
        let may_be_quiet = self.status.is_some() || marked.iter().all(|kind| quiet_kinds.contains(kind));
        require(!loud.is_empty() || may_be_quiet, "the fault is only a note".to_owned())?;
        let expected = self.status.unwrap_or(i32::from(outcome.report.count(Level::Error) > 0));
        require(outcome.status == Some(expected), format!("the status is {:?}, not {expected}", outcome.status))
    }

    pub fn judge_correct(&self, outcome: &Outcome) -> Result<(), String> {
        for finding in outcome.report.diagnostics.iter().filter(|finding| finding.level != Level::Note) {
            let is_tolerated = self.lines.is_empty() && self.also.contains(&finding.kind.to_string());
            require(finding.level == Level::Warning && is_tolerated, format!("{} is a false alarm", finding.kind))?;
        }
        require(outcome.status == Some(0), format!("the status is {:?}", outcome.status))
    }

    fn names(&self, finding: &Diagnostic, line: u32) -> bool {
        let mut places = finding.labels().chain(&finding.notes).flat_map(|span| &span.stack);
        places.any(|at| at.line == line && Path::new(&at.file).ends_with(&self.file_name))
    }
}

fn require(holds: bool, complaint: String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(complaint) }
}
