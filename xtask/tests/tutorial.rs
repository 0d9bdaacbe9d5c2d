//! Keeps docs/tutorial.md true. Its reports and outputs are the snapshots that the `ui` tests hold warpcheck to, and its
//! fixes are the cases' own `#ifdef FIXED` sections.

use std::path::Path;
use std::{env, fs};

#[test]
fn the_tutorial_shows_what_the_cases_do() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let path = root.join("docs/tutorial.md");
    let tutorial = fs::read_to_string(&path).unwrap();
    let mut parts = tutorial.split("<!-- ");
    let mut expected = parts.next().unwrap().to_owned();
    // Each part is `KIND CASE -->`, a fenced block, and the prose after it.
    for part in parts {
        let (marker, rest) = part.split_once(" -->\n").unwrap();
        let (kind, case) = marker.split_once(' ').unwrap();
        let read = |extension| fs::read_to_string(root.join(format!("tests/cases/{case}.{extension}"))).unwrap();
        let block = match kind {
            "report" => format!("console\n$ warpcheck run {case}.cu\n{}", read("stderr")),
            "fix" => format!("diff\n{}", fix(&read("cu"))),
            "fixed" => format!("console\n$ warpcheck run -DFIXED {case}.cu\n{}", read("out")),
            _ => panic!("{marker:?} is no marker"),
        };
        expected += &format!("<!-- {marker} -->\n```{block}```\n{}", rest.split_once("\n```\n").unwrap().1);
    }
    if env::var_os("WARPCHECK_BLESS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(
        tutorial.contains("<!-- report ") && tutorial == expected,
        "the tutorial is stale: run `cargo xtask bless`"
    );
}

/// The lines that `-DFIXED` removes, then those that it adds.
fn fix(source: &str) -> String {
    let (mut removed, mut added, mut adding) = (String::new(), String::new(), None);
    for line in source.lines() {
        let code = line.split(" //~").next().unwrap();
        match (line, adding) {
            ("#ifdef FIXED", _) => adding = Some(true),
            ("#ifndef FIXED", _) => adding = Some(false),
            ("#else", _) => adding = adding.map(|adding| !adding),
            ("#endif", _) => adding = None,
            (_, Some(true)) => added += &format!("+{code}\n"),
            (_, Some(false)) => removed += &format!("-{code}\n"),
            (_, None) => {}
        }
    }
    removed + &added
}
