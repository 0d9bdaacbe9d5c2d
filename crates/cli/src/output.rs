//! Writes a report where the user asked for it.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use warpcheck_render::{Report, Sources, sarif, terminal};

use crate::args::ReportArgs;

const DEFAULT_PRINT_LIMIT: usize = 100;

/// A line of warpcheck's own on stderr.
pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "warpcheck: {text}");
}

/// Fails before a long run, rather than after it, if a report could not be written.
pub fn check_destinations(args: &ReportArgs) -> Result<()> {
    for path in args.sarif.iter().filter(|path| !is_device(path)) {
        anyhow::ensure!(!path.is_dir(), "cannot write {}: it is a folder", path.display());
        tempfile::tempfile_in(folder_of(path)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

pub fn publish(report: &Report, sources: &Sources, args: &ReportArgs) -> Result<()> {
    let _ = anstream::stderr().write_all(terminal::render(report, sources, print_limit(args.print_limit)).as_bytes());
    if let Some(path) = &args.sarif {
        write_whole(path, &sarif::render(report, sources))?;
    }
    Ok(())
}

pub fn print_limit(asked: Option<usize>) -> usize {
    match asked {
        Some(0) => usize::MAX,
        limit => limit.unwrap_or(DEFAULT_PRINT_LIMIT),
    }
}

/// Readers see the old file or the new one, never a part.
pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    let write = || {
        if is_device(path) {
            return fs::OpenOptions::new().append(true).open(path)?.write_all(text.as_bytes());
        }
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(path))?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// /dev/stdout and pipes must be written to, not replaced.
fn is_device(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| !about.is_file() && !about.is_dir()) && path.exists()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
