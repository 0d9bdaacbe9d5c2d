//! The files that warpcheck writes: whole or not at all, and never over the user's own work.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use crate::cache;
use crate::compile::is_compiler_input;

/// A folder gets a file of a new name, so that each test of a suite can be given the same option.
pub fn destination(asked: &Path, extension: &str) -> Result<PathBuf> {
    let check = || {
        let mut path = asked.to_owned();
        if asked.is_dir() || asked.as_os_str().as_encoded_bytes().ends_with(b"/") {
            fs::create_dir_all(asked)?;
            path.push(format!("{}.{extension}", &cache::key((SystemTime::now(), std::process::id()))[..16]));
        }
        ensure!(path.file_name().is_some(), "it names no file");
        if let Some(file) = replaced_file(&path)? {
            // An option whose value was forgotten takes the next word, which is one of these.
            ensure!(!is_compiler_input(&path) && !is_program(&file), "it is a source or a program, and not a report");
            tempfile::tempfile_in(folder_of(&file))?;
        }
        Ok(path)
    };
    check().with_context(|| format!("cannot write {}", asked.display()))
}

/// Readers see the old file or the new one, never a part.
pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    let write = || {
        let Some(old) = replaced_file(path)? else {
            return File::options().append(true).open(path)?.write_all(text.as_bytes());
        };
        let mut new =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(&old))?;
        new.write_all(text.as_bytes())?;
        new.persist(old)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn is_same_file(a: Option<&Path>, b: Option<&Path>) -> bool {
    let [a, b] = [a, b].map(|path| replaced_file(path?).ok()?);
    a.is_some() && a == b
}

/// Where links lead. It is `None` for a pipe, and for /dev/stdout and its kin wherever they lead: those are added to.
fn replaced_file(path: &Path) -> io::Result<Option<PathBuf>> {
    match path.metadata() {
        Ok(about) if !about.is_file() => Ok(None),
        Ok(_) if path.is_symlink() && ["/dev", "/proc"].iter().any(|folder| path.starts_with(folder)) => Ok(None),
        Ok(_) => path.canonicalize().map(Some),
        Err(_) => std::path::absolute(path).map(Some),
    }
}

fn is_program(file: &Path) -> bool {
    let mut start = [0; 4];
    File::open(file).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (&start == b"\x7fELF" || start.starts_with(b"#!"))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
