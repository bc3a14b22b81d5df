//! Job ids.

use std::cell::Cell;
use std::fmt;
use std::sync::{Mutex, PoisonError};

/// Each thread takes ids in blocks of this size, so that submitters share no counter.
const BLOCK: u64 = 1 << 12;

/// Identifies a job among all jobs of all pools in the process. Ids say nothing about order.
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// assert_ne!(pool.submit(|| ()).id(), pool.submit(|| ()).id());
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobId(u64);

impl JobId {
    #[inline]
    pub(crate) fn next() -> Self {
        // No destructor, so it is still there while a thread's other locals are dropped.
        thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
        let id = following(LAST.get(), new_block);
        LAST.set(id);
        Self(id)
    }

    pub(crate) fn number(self) -> u64 {
        self.0
    }
}

#[inline]
fn following(last: u64, new_block: fn() -> u64) -> u64 {
    1 + if last % BLOCK == 0 { new_block() } else { last }
}

#[cold]
fn new_block() -> u64 {
    static TAKEN: Mutex<u64> = Mutex::new(0);
    let mut taken = TAKEN.lock().unwrap_or_else(PoisonError::into_inner);
    *taken += BLOCK;
    *taken - BLOCK
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_counts_to_the_end_of_its_block_and_takes_another() {
        let next = [0, 1, BLOCK - 1, BLOCK, BLOCK + 1].map(|last| following(last, || 7 * BLOCK));
        assert_eq!(next, [7 * BLOCK + 1, 2, BLOCK, 7 * BLOCK + 1, BLOCK + 2]);
    }
}
