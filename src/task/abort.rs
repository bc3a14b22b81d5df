//! Aborting a job, wherever it is.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::cancellation::interrupt;
use super::header::{ABORTED, PENDING};
use super::{Job, current_pool, discard};
use crate::model::{Cause, JobId, Outcome};

/// Keeps the job from starting, or sets its token if it has. A queued job is counted as `outcome`.
///
/// The flag comes first. Whoever is moving the job at that moment, from the queue to a thread or
/// between a queue and a `PendingJob`, looks at it afterwards.
pub(crate) fn withdraw(job: &Arc<dyn Job>, outcome: Outcome) {
    let header = job.header();
    if header.is_done() {
        return;
    }
    if header.set_and_probe(ABORTED, PENDING) {
        discard(Arc::clone(job), Cause::Aborted);
    } else if !current_pool(&**job).cancel(header, outcome) {
        interrupt(&**job);
    }
}

/// The right to abort a job, without the right to its result. Dropping it does nothing.
///
/// ```
/// let job = offlane::default_pool().job().delay(std::time::Duration::from_secs(3600)).submit(|| ());
/// let remote = job.abort_handle();
/// std::thread::spawn(move || remote.abort());
/// assert!(job.blocking_join().unwrap_err().is_cancelled());
/// ```
#[derive(Clone)]
pub struct AbortHandle {
    target: Target,
}

#[derive(Clone)]
enum Target {
    Job(Arc<dyn Job>),
    Other(Arc<dyn Abortable>),
}

/// Work that is more than one job.
pub(crate) trait Abortable: Send + Sync {
    fn abort(&self);
    fn is_finished(&self) -> bool;
    fn id(&self) -> JobId;
}

impl AbortHandle {
    pub(super) fn of_job(job: Arc<dyn Job>) -> Self {
        Self { target: Target::Job(job) }
    }

    pub(crate) fn of(work: Arc<dyn Abortable>) -> Self {
        Self { target: Target::Other(work) }
    }

    /// As [`JoinHandle::abort`](crate::JoinHandle::abort).
    ///
    /// ```
    /// offlane::spawn_blocking(|| ()).abort_handle().abort();
    /// ```
    pub fn abort(&self) {
        match &self.target {
            Target::Job(job) => withdraw(job, Outcome::Aborted),
            Target::Other(work) => work.abort(),
        }
    }

    /// Whether the job has a result.
    ///
    /// ```
    /// let job = offlane::spawn_blocking(|| ());
    /// let remote = job.abort_handle();
    /// job.blocking_join()?;
    /// assert!(remote.is_finished());
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn is_finished(&self) -> bool {
        match &self.target {
            Target::Job(job) => job.header().is_done(),
            Target::Other(work) => work.is_finished(),
        }
    }

    /// The job's id.
    ///
    /// ```
    /// println!("{}", offlane::spawn_blocking(|| ()).abort_handle().id());
    /// ```
    pub fn id(&self) -> JobId {
        match &self.target {
            Target::Job(job) => job.header().id,
            Target::Other(work) => work.id(),
        }
    }
}

impl fmt::Debug for AbortHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AbortHandle").field("id", &self.id()).finish()
    }
}

impl UnwindSafe for AbortHandle {}
impl RefUnwindSafe for AbortHandle {}
