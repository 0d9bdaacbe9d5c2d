//! The first NaN and the first infinity that each instruction has made from operands that had none.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use warpcheck_alu::{MOST_INPUTS, Operation};
use warpcheck_report::Place;

const MOST_BIRTHS: usize = 64;

#[derive(Clone)]
pub struct Birth {
    pub kernel: String,
    pub place: Place,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    pub operation: Operation,
    pub inputs: [u64; MOST_INPUTS],
    pub is_nan: bool,
}

#[derive(Default)]
pub struct Births {
    any: AtomicBool,
    all: Mutex<Vec<Birth>>,
}

impl Births {
    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// Earliest first.
    pub fn all(&self) -> Vec<Birth> {
        self.all.lock().clone()
    }

    pub(crate) fn add(&self, birth: Birth) {
        let mut all = self.all.lock();
        if all.len() < MOST_BIRTHS
            && !all.iter().any(|known| (&known.place, known.is_nan) == (&birth.place, birth.is_nan))
        {
            all.push(birth);
            self.any.store(true, Relaxed);
        }
    }
}
