//! Giving memory back as a collection empties, so that a burst leaves little behind (invariant 13).

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

/// Room for this many items is always kept. Each lane and each priority in use may keep that much.
const RETAINED: usize = 128;

pub(crate) trait Shrink {
    /// Follows a removal. It takes constant time on average.
    fn shrink_if_sparse(&mut self);
}

#[inline]
fn is_sparse(len: usize, capacity: usize) -> bool {
    capacity > RETAINED && capacity / 8 > len
}

impl<T> Shrink for Vec<T> {
    #[inline]
    fn shrink_if_sparse(&mut self) {
        if is_sparse(self.len(), self.capacity()) {
            self.shrink_to(self.len() * 2);
        }
    }
}

impl<K: Eq + Hash, V, S: BuildHasher> Shrink for HashMap<K, V, S> {
    #[inline]
    fn shrink_if_sparse(&mut self) {
        if is_sparse(self.len(), self.capacity()) {
            self.shrink_to(self.len() * 2);
        }
    }
}
