//! The blocking value inside a bridge.

use std::mem;
use std::sync::{Arc, Mutex, OnceLock};

use super::{lock, must_run};
use crate::api::ThreadPoolExecutor;

/// Jobs borrow the value from here instead of owning it, so a job that is refused does not take it
/// along. It is dropped on the pool, since its destructor may block.
pub(super) struct Inner<T: Send + 'static> {
    pub(super) pool: ThreadPoolExecutor,
    /// Out while a job uses it, and for good after a panic.
    value: Mutex<Option<T>>,
    /// Kept until the value has been dropped.
    pub(super) outlived_by: OnceLock<Box<dyn Send + Sync>>,
}

impl<T: Send + 'static> Inner<T> {
    pub(super) fn new(pool: &ThreadPoolExecutor, value: T) -> Arc<Self> {
        let value = Mutex::new(Some(value));
        Arc::new(Self { pool: pool.clone(), value, outlived_by: OnceLock::new() })
    }

    /// For one job at a time. Gives `None` if an earlier call panicked.
    pub(super) fn with<R>(&self, call: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut value = self.take()?;
        let result = call(&mut value);
        *lock(&self.value) = Some(value);
        Some(result)
    }

    pub(super) fn take(&self) -> Option<T> {
        lock(&self.value).take()
    }
}

impl<T: Send + 'static> Drop for Inner<T> {
    fn drop(&mut self) {
        if let Some(value) = self.take().filter(|_| mem::needs_drop::<T>()) {
            let in_order = (value, self.outlived_by.take());
            drop(must_run::submit(&self.pool, move |_| drop(in_order)));
        }
    }
}

/// The error of a reader or writer whose value is gone.
#[cfg(feature = "fs")]
pub(super) fn panicked_earlier() -> std::io::Error {
    std::io::Error::other("the blocking value panicked in an earlier call, and was dropped")
}
