//! The blocking value inside a bridge.

use std::mem;
use std::sync::{Arc, Mutex};

use super::jobs::Jobs;
use super::lock::lock;
use super::must_run;
use crate::base::contain::drop_contained;
use crate::model::JobId;
use crate::task::{Runtime, current};

/// Jobs borrow the value from here instead of owning it, so a job that is refused does not take it
/// along. It is dropped on the pool, since its destructor may block.
pub(super) struct Inner<T: Send + 'static> {
    jobs: Jobs,
    /// Out while a job uses it, and for good after a panic.
    value: Mutex<Option<T>>,
    last_user: Mutex<Option<JobId>>,
}

impl<T: Send + 'static> Inner<T> {
    pub(super) fn new(jobs: Jobs, value: T) -> Arc<Self> {
        Arc::new(Self { jobs, value: Mutex::new(Some(value)), last_user: Mutex::default() })
    }

    pub(super) fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    /// For one job at a time. Gives `None` if an earlier call panicked.
    pub(super) fn with<R>(&self, call: impl FnOnce(&mut T) -> R) -> Option<R> {
        let mut value = self.take()?;
        let result = call(&mut value);
        *lock(&self.value) = Some(value);
        *lock(&self.last_user) = running_job();
        Some(result)
    }

    /// No job may be under way.
    #[cfg(feature = "fs")]
    pub(super) fn has_panicked(&self) -> bool {
        lock(&self.value).is_none()
    }

    pub(super) fn take(&self) -> Option<T> {
        lock(&self.value).take()
    }
}

impl<T: Send + 'static> Drop for Inner<T> {
    fn drop(&mut self) {
        let Some(value) = self.take().filter(|_| mem::needs_drop::<T>()) else { return };
        // The bridge's last job drops it too: a shutdown waits for that one, and refuses another.
        if running_job().is_some_and(|job| Some(job) == *lock(&self.last_user)) {
            let _hold = (!self.jobs.is_daemon()).then(Runtime::hold_current);
            drop_contained(value);
        } else {
            must_run::submit(&self.jobs, move || drop(value));
        }
    }
}

fn running_job() -> Option<JobId> {
    current::innermost().map(|(job, _)| job.header().id)
}

/// The error of a reader or writer whose value is gone.
#[cfg(feature = "fs")]
pub(super) fn panicked_earlier() -> std::io::Error {
    std::io::Error::other("the blocking value panicked in an earlier call, and was dropped")
}
