//! Judges a report against the baseline, and writes it where the user asked for it.

use std::fmt::Display;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use warpcheck_render::{Report, baseline, html, sarif, terminal};
use warpcheck_report::Level;

use crate::args::{Denied, ReportArgs};
use crate::project::Project;
use crate::{UNCHECKED, cache};

pub struct Output<'a> {
    args: &'a ReportArgs,
    pub project: Project,
    baseline: Report,
    sarif: Option<PathBuf>,
    html: Option<PathBuf>,
}

impl<'a> Output<'a> {
    /// Fails before a long run, rather than after it.
    pub fn prepare(args: &'a ReportArgs) -> Result<Self> {
        Ok(Self {
            args,
            project: Project::find(args.root.as_deref())?,
            baseline: args.baseline.as_deref().map(read_sarif).transpose()?.unwrap_or_default(),
            sarif: args.sarif.as_deref().map(|path| destination(path, "sarif")).transpose()?,
            html: args.html.as_deref().map(|path| destination(path, "html")).transpose()?,
        })
    }

    /// Returns the exit status.
    pub fn publish(&self, mut report: Report, programs_own_status: u8) -> Result<u8> {
        self.judge(&mut report);
        let text = terminal::render(&report, &self.project.from_here, self.args.most_printed());
        let _ = anstream::stderr().write_all(text.as_bytes());
        self.write_files(&report)?;
        Ok(exit_status(&report, 1, programs_own_status))
    }

    pub fn judge(&self, report: &mut Report) {
        for diagnostic in report.diagnostics.iter_mut().filter(|diagnostic| diagnostic.fingerprint.is_empty()) {
            baseline::fingerprint(diagnostic, &self.project.from_root);
        }
        baseline::set_known_aside(report, &self.baseline);
        for diagnostic in &mut report.diagnostics {
            let is_warning = diagnostic.level == Level::Warning;
            if self.args.deny.contains(&Denied::Kind(diagnostic.kind))
                || (is_warning && self.args.deny.contains(&Denied::Warnings))
            {
                diagnostic.level = Level::Error;
            }
        }
    }

    pub fn write_files(&self, report: &Report) -> Result<()> {
        if let Some(path) = &self.sarif {
            write_whole(path, &sarif::render(report, &self.project.from_root))?;
        }
        if let Some(path) = &self.html {
            write_whole(path, &html::render(report, &self.project.from_root))?;
        }
        Ok(())
    }
}

pub fn exit_status(report: &Report, on_error: u8, programs_own: u8) -> u8 {
    if !report.summary.refusals.is_empty() {
        UNCHECKED
    } else if report.count(Level::Error) > 0 {
        on_error
    } else {
        programs_own
    }
}

/// A line of warpcheck's own on stderr.
pub fn say(text: impl Display) {
    let _ = writeln!(std::io::stderr(), "warpcheck: {text}");
}

/// Unlike `print!`, does not panic when the reader has left.
pub fn print(text: impl Display) {
    let _ = write!(std::io::stdout(), "{text}");
}

pub fn read_sarif(path: &Path) -> Result<Report> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    sarif::parse(json).with_context(|| format!("{} is not a SARIF file that warpcheck wrote", path.display()))
}

/// A folder gets a file of a new name, so that each test of a suite can be given the same option.
pub fn destination(asked: &Path, extension: &str) -> Result<PathBuf> {
    let check = || {
        let mut path = asked.to_owned();
        if asked.is_dir() || asked.as_os_str().as_encoded_bytes().ends_with(b"/") {
            fs::create_dir_all(asked)?;
            path.push(format!("{}.{extension}", &cache::key((SystemTime::now(), std::process::id()))[..16]));
        }
        ensure!(path.file_name().is_some(), "it names no file");
        if !is_device(&path) {
            tempfile::tempfile_in(folder_of(&path))?;
        }
        Ok(path)
    };
    check().with_context(|| format!("cannot write {}", asked.display()))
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
