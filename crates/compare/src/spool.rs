//! Keeps bytes for later: in memory up to a budget, and beyond it in a file that has no name.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::Mutex;

pub struct Spool {
    budget: usize,
    in_memory: Arc<AtomicUsize>,
    file: Mutex<Option<Arc<File>>>,
    file_len: AtomicU64,
}

pub enum Kept {
    Memory { bytes: Vec<u8>, total: Arc<AtomicUsize> },
    Disk { file: Arc<File>, offset: u64, len: usize },
}

impl Spool {
    pub fn new(budget: usize) -> Self {
        Self { budget, in_memory: Arc::default(), file: Mutex::default(), file_len: AtomicU64::default() }
    }

    pub fn keep(&self, bytes: Cow<'_, [u8]>) -> io::Result<Kept> {
        if self.in_memory.load(Relaxed) + bytes.len() <= self.budget {
            self.in_memory.fetch_add(bytes.len(), Relaxed);
            return Ok(Kept::Memory { bytes: bytes.into_owned(), total: self.in_memory.clone() });
        }
        let file = match &mut *self.file.lock() {
            Some(file) => file.clone(),
            absent => absent.insert(Arc::new(tempfile::tempfile_in(folder())?)).clone(),
        };
        let offset = self.file_len.fetch_add(bytes.len() as u64, Relaxed);
        file.write_all_at(&bytes, offset)?;
        Ok(Kept::Disk { file, offset, len: bytes.len() })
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
            Self::Disk { file, offset, len } => {
                let mut bytes = vec![0; *len];
                file.read_exact_at(&mut bytes, *offset)?;
                Ok(bytes.into())
            }
        }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Self::Memory { bytes, total } = self {
            total.fetch_sub(bytes.len(), Relaxed);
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
}
