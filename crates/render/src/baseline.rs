//! Tells new findings from those of an earlier report, although lines have moved since.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::{Diagnostic, Report, Sources};

/// Digests the finding's kind, its level, and the file and text of its lines, without their white space.
pub fn fingerprint(diagnostic: &mut Diagnostic, sources: &Sources) {
    let sides = diagnostic.sides().map(|at| match sources.line(at) {
        Some(text) => format!("{} {}", sources.name(&at.file), text.split_whitespace().collect::<String>()),
        None => sources.place(at),
    });
    let mut sides: Vec<String> = sides.collect();
    sides.sort();
    if sides.is_empty() {
        sides.push(diagnostic.message.clone());
    }
    let identity = format!("{} {} {}", diagnostic.kind, diagnostic.level, sides.join("\n"));
    diagnostic.fingerprint = format!("{:016x}", xxh3_64(identity.as_bytes()));
}

/// Each finding of the baseline excuses one finding of the report, so a copy of a faulty line is new.
pub fn set_known_aside(report: &mut Report, baseline: &Report) {
    let mut excuses: HashMap<&str, usize> = HashMap::new();
    for diagnostic in baseline.diagnostics.iter().chain(&baseline.known) {
        *excuses.entry(&diagnostic.fingerprint).or_default() += 1;
    }
    let is_excused = |diagnostic: &mut Diagnostic| {
        excuses.get_mut(diagnostic.fingerprint.as_str()).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    };
    report.known.extend(report.diagnostics.extract_if(.., is_excused));
}
