//! Locking for the bridges and files.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No user code runs under these locks, so poison says nothing about the state.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
