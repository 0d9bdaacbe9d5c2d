//! Delivers the runtime library that this binary carries.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::cache::{self, BUILDS, Cache, Entry};

static CARRIED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.so"));

/// The loader sees that these are one file, so they share one device.
const NAMES: [&str; 4] = ["libcudart.so.13", "libcudart.so", "libcuda.so.1", "libcuda.so"];

pub struct Library {
    pub file: PathBuf,
    _entry: Option<Entry>,
}

impl Library {
    pub fn deliver(cache: &Cache) -> Result<Self> {
        if let Some(named) = env::var_os("WARPCHECK_LIBRARY") {
            let file = fs::canonicalize(&named).with_context(|| format!("WARPCHECK_LIBRARY names {named:?}"))?;
            return Ok(Self { file, _entry: None });
        }
        let name = "libwarpcheck.so";
        let write = |folder: &Path| fs::write(folder.join(name), CARRIED).context("cannot write to the cache");
        let entry = cache.get_or_fill(BUILDS, &cache::key(CARRIED), write)?;
        Ok(Self { file: entry.path.join(name), _entry: Some(entry) })
    }

    /// Makes the library loadable from `folder` under each of NVIDIA's names.
    pub fn link_into(&self, folder: &Path) -> io::Result<()> {
        NAMES.iter().try_for_each(|name| std::os::unix::fs::symlink(&self.file, folder.join(name)))
    }
}
