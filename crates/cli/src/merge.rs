//! `warpcheck merge`: one report from the SARIF files of many runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use warpcheck_render::{Diagnostic, Repeats, Report};

use crate::args::ReportArgs;
use crate::files::is_same_file;
use crate::output::{Output, read_sarif};

pub fn merge(inputs: &[PathBuf], args: &ReportArgs) -> Result<u8> {
    let output = Output::prepare(args)?;
    let root = output.project.from_root.root();
    let mut files = Vec::new();
    for input in inputs {
        let known = files.len();
        collect(input, &mut files).with_context(|| format!("cannot read {}", input.display()))?;
        if input.is_dir() {
            // The result of an earlier merge would bring back what has been fixed since.
            files.extract_if(known.., |file| is_same_file(Some(file), args.sarif.as_deref())).for_each(drop);
        }
        ensure!(files.len() > known, "there is no .sarif file in {}", input.display());
    }
    files.sort();
    files.dedup();

    let mut all = Report::default();
    for file in files {
        let report = read_sarif(&file)?;
        all.diagnostics.extend(report.diagnostics);
        all.known.extend(report.known);
        all.summary.absorb(report.summary);
    }
    for list in [&mut all.diagnostics, &mut all.known] {
        for at in list.iter_mut().flat_map(Diagnostic::locations_mut) {
            at.file = root.join(&at.file).to_string_lossy().into();
        }
        *list = warpcheck_render::merge(std::mem::take(list), Repeats::Largest);
    }
    output.publish(all, 0)
}

fn collect(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    if !path.is_dir() {
        files.push(path.canonicalize()?);
        return Ok(());
    }
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if entry.file_type()?.is_dir()
            || entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("sarif"))
        {
            collect(&entry.path(), files)?;
        }
    }
    Ok(())
}
