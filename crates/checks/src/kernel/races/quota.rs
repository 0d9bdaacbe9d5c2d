//! Bounds the detector's memory. Whatever could grow without end asks for room first.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// All workers share a pool, so a quota borrows from it seldom, and this much at least.
const LEAST_LOAN: usize = 4 << 10;

/// The bytes that the race detector may take in one launch, beyond its fixed cost for each page.
#[derive(Clone, Copy, Debug)]
pub struct RaceLimits {
    /// For the accesses to each page.
    pub page: usize,
    /// For those of all pages that need more.
    pub history: usize,
    /// For vector clocks, and as much again for the tables of releases, locks and bulk copies.
    pub order: usize,
}

impl Default for RaceLimits {
    fn default() -> Self {
        Self { page: 16 << 10, history: 512 << 20, order: 256 << 20 }
    }
}

/// Bytes that many quotas borrow from.
pub(super) struct Pool {
    /// What each quota has without borrowing.
    own: usize,
    left: AtomicUsize,
}

/// The room that one structure has taken. What it has borrowed goes back when it is dropped.
pub(super) struct Quota {
    pool: Arc<Pool>,
    used: usize,
    borrowed: usize,
}

impl Pool {
    pub fn new(own: usize, shared: usize) -> Arc<Self> {
        Arc::new(Self { own, left: AtomicUsize::new(shared) })
    }
}

impl Quota {
    pub fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: pool.clone(), used: 0, borrowed: 0 }
    }

    /// Says whether there was room.
    #[inline]
    pub fn take(&mut self, bytes: usize) -> bool {
        let loan = (self.used + bytes).saturating_sub(self.pool.own + self.borrowed).next_multiple_of(LEAST_LOAN);
        if loan > 0 && self.pool.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(loan)).is_err() {
            return false;
        }
        (self.used, self.borrowed) = (self.used + bytes, self.borrowed + loan);
        true
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.used -= bytes;
        let needed = self.used.saturating_sub(self.pool.own).next_multiple_of(LEAST_LOAN);
        if needed < self.borrowed {
            self.pool.left.fetch_add(self.borrowed - needed, Relaxed);
            self.borrowed = needed;
        }
    }

    pub fn give_all_back(&mut self) {
        self.give_back(self.used);
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        self.give_all_back();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotas_have_their_own_part_and_share_the_rest() {
        let pool = Pool::new(100, 2 * LEAST_LOAN);
        let [mut one, mut other] = [(); 2].map(|()| Quota::new(&pool));
        assert!(one.take(100 + 2 * LEAST_LOAN) && !one.take(1));
        assert!(other.take(100) && !other.take(1));
        one.give_back(LEAST_LOAN);
        assert!(other.take(LEAST_LOAN) && !other.take(1));
        drop(one);
        assert!(other.take(LEAST_LOAN) && !other.take(1));
    }
}
