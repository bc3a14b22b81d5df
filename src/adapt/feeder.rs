//! Submitting jobs one after another, as fast as the pool has room.

use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use crate::api::JobBuilder;
use crate::model::{Admission, Options};
use crate::runtime::Pool;
use crate::task::{Job, JoinHandle, Scheduler};

/// At most one of its jobs waits in the line, and moves up by itself (invariant 11). Dropping this
/// takes that one back, as if it had never been offered.
pub(super) struct Feeder {
    pool: Arc<Pool>,
    options: Options,
    /// The latest job, until it is known to have left the line.
    latest: Option<Arc<dyn Job>>,
}

impl Feeder {
    #[track_caller]
    pub(super) fn new(job: JobBuilder<'_>) -> Self {
        let pool = Arc::clone(job.pool.pool());
        let mut options = job.options.located();
        if matches!(options.admission, Admission::Policy | Admission::Wait) {
            options.admission = Admission::WaitWithCaller;
        }
        Self { pool, options, latest: None }
    }

    /// Ready when the next job may be submitted.
    pub(super) fn poll_ready(&mut self, waker: &Waker) -> Poll<()> {
        if let Some(job) = &self.latest {
            ready!(self.pool.poll_past_line(job.header(), waker));
            self.latest = None;
        }
        Poll::Ready(())
    }

    pub(super) fn submit<T: Send + 'static>(
        &mut self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let handle = self.pool.package(&self.options, job);
        self.pool.submit(&handle, &self.options);
        self.latest = (!handle.header().has_left_line()).then(|| handle.job());
        handle
    }

    pub(super) fn has_job_in_line(&self) -> bool {
        self.latest.as_ref().is_some_and(|job| !job.header().has_left_line())
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        if let Some(job) = &self.latest {
            self.pool.retract(job.header());
        }
    }
}
