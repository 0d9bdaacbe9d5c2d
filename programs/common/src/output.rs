//! Output files that are replaced whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Writes beside `path`, then renames, so a failure leaves an earlier file as it was.
pub fn write(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
    let write_to = |file: &File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        writer.flush()
    };
    let replace = || match stage(path)? {
        Some((draft, target)) => {
            write_to(draft.as_file())?;
            draft.as_file().sync_all()?;
            draft.persist(target).map(drop).map_err(|failure| failure.error)
        }
        None => write_to(&File::create(path)?),
    };
    replace().map_err(Error::at(path))
}

pub fn write_text(path: &Path, text: &str) -> Result<()> {
    write(path, |file| file.write_all(text.as_bytes()))
}

/// Fails now, rather than after long work or after replacing some of the files, if one cannot be written.
pub fn require_writable<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    paths.into_iter().try_for_each(|path| stage(path).map(drop).map_err(Error::at(path)))
}

/// A draft and the file it will replace, or `None` for a pipe or a device, which must be written in place.
fn stage(path: &Path) -> io::Result<Option<(NamedTempFile, PathBuf)>> {
    let (target, permissions) = match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => return Ok(None),
        Ok(found) => (fs::canonicalize(path)?, found.permissions()),
        Err(_) => (std::path::absolute(path)?, Permissions::from_mode(0o666)),
    };
    let folder = target.parent().unwrap_or(&target);
    // The draft's random name would only confuse the message.
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder).map_err(|error| error.kind())?;
    Ok(Some((draft, target)))
}
