//! Keeps bytes for later: in memory up to a budget, and beyond it in a file that has no name.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// Decides where bytes are kept.
pub struct Spool {
    budget: usize,
    in_memory: Arc<AtomicUsize>,
    disk: Mutex<Option<Arc<Disk>>>,
    is_thrifty: AtomicBool,
}

/// The nameless file, and its free space.
pub struct Disk {
    file: File,
    len: AtomicU64,
    /// The offsets of what has been dropped, by length. A program's snapshots have few lengths.
    free: Mutex<FxHashMap<usize, Vec<u64>>>,
}

/// Bytes in the spool. Dropping them frees their space.
pub enum Kept {
    Memory { bytes: Vec<u8>, total: Arc<AtomicUsize> },
    Disk { disk: Arc<Disk>, offset: u64, len: usize },
}

impl Spool {
    pub fn new(budget: usize) -> Self {
        Self { budget, in_memory: Arc::default(), disk: Mutex::default(), is_thrifty: false.into() }
    }

    /// A thrifty spool uses no disk, so what exceeds its budget cannot be kept.
    pub fn set_thrifty(&self, is_thrifty: bool) {
        self.is_thrifty.store(is_thrifty, Relaxed);
    }

    pub fn is_thrifty(&self) -> bool {
        self.is_thrifty.load(Relaxed)
    }

    pub fn bytes_in_memory(&self) -> usize {
        self.in_memory.load(Relaxed)
    }

    pub fn bytes_on_disk(&self) -> u64 {
        self.disk.lock().as_ref().map_or(0, |disk| disk.len.load(Relaxed))
    }

    pub fn keep(&self, bytes: Cow<'_, [u8]>) -> io::Result<Kept> {
        let len = bytes.len();
        if self.in_memory.fetch_update(Relaxed, Relaxed, |it| Some(it + len).filter(|&it| it <= self.budget)).is_ok() {
            return Ok(Kept::Memory { bytes: bytes.into_owned(), total: self.in_memory.clone() });
        }
        if self.is_thrifty() {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let disk = match &mut *self.disk.lock() {
            Some(disk) => disk.clone(),
            absent => {
                let file = tempfile::tempfile_in(folder())?;
                absent.insert(Arc::new(Disk { file, len: 0.into(), free: Mutex::default() })).clone()
            }
        };
        let freed = disk.free.lock().get_mut(&len).and_then(Vec::pop);
        let offset = freed.unwrap_or_else(|| disk.len.fetch_add(len as u64, Relaxed));
        disk.file.write_all_at(&bytes, offset)?;
        Ok(Kept::Disk { disk, offset, len })
    }
}

/// `/tmp` is often held in memory, which would defeat the purpose.
pub fn folder() -> PathBuf {
    std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into()).into()
}

impl Kept {
    pub fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        match self {
            Self::Memory { bytes, .. } => Ok(bytes.into()),
            Self::Disk { disk, offset, len } => {
                let mut bytes = vec![0; *len];
                disk.file.read_exact_at(&mut bytes, *offset)?;
                Ok(bytes.into())
            }
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        match self {
            Self::Memory { bytes, total } => _ = total.fetch_sub(bytes.len(), Relaxed),
            Self::Disk { disk, offset, len } => disk.free.lock().entry(*len).or_default().push(*offset),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_exceeds_the_budget_goes_to_disk_and_comes_back_whole() {
        let spool = Spool::new(250);
        let mut kept: Vec<_> = (0..5).map(|byte| spool.keep(vec![byte; 100].into()).unwrap()).collect();
        assert_eq!(kept.iter().filter(|kept| matches!(kept, Kept::Memory { .. })).count(), 2);
        assert!((0..).zip(&kept).all(|(byte, kept)| *kept.bytes().unwrap() == [byte; 100]));
        kept.clear();
        assert!(matches!(spool.keep(vec![0; 250].into()), Ok(Kept::Memory { .. })));
    }

    #[test]
    fn room_on_disk_is_used_again() {
        let spool = Spool::new(0);
        for byte in 0..5 {
            assert_eq!(*spool.keep(vec![byte; 100].into()).unwrap().bytes().unwrap(), [byte; 100]);
        }
        assert_eq!(spool.disk.lock().as_ref().unwrap().file.metadata().unwrap().len(), 100);
    }
}
