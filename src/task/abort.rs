//! Aborting a job, wherever it is.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::cancellation::interrupt;
use super::header::{ABORTED, HELD};
use super::{Job, JoinHandle, current_pool, discard};
use crate::model::{Cause, JobId, JoinError, Outcome};

/// Keeps the job from starting, or sets its token if it has. A queued job is counted as `outcome`.
///
/// The flag comes first. Whoever is moving the job at that moment, from the queue to a thread or
/// between a queue and a `PendingJob`, looks at it afterwards.
pub(crate) fn withdraw(job: &Arc<dyn Job>, outcome: Outcome) {
    let header = job.header();
    if header.is_done() {
        return;
    }
    if header.set_and_probe(ABORTED, HELD) {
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

    /// As [`JoinHandle::abort`].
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

/// A [`JoinHandle`] that aborts its job when dropped. It derefs to the handle, for `id`, `abort`
/// and the rest.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use std::time::Duration;
///
/// let job = offlane::spawn_blocking(|| offlane::CancellationToken::current().sleep(Duration::MAX));
/// // Giving up drops the handle, which ends the job's sleep.
/// assert!(tokio::time::timeout(Duration::from_millis(1), job.abort_on_drop()).await.is_err());
/// # }
/// ```
#[must_use = "dropping it aborts the job"]
pub struct AbortOnDrop<T> {
    /// Emptied only by `detach`.
    handle: Option<JoinHandle<T>>,
}

const NOT_DETACHED: &str = "`detach` consumes the guard";

impl<T> AbortOnDrop<T> {
    pub(super) fn new(handle: JoinHandle<T>) -> Self {
        Self { handle: Some(handle) }
    }

    /// Gives the plain handle back, so that the job runs on if that is dropped.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let guard = pool.job().delay(std::time::Duration::from_secs(3600)).submit(|| ()).abort_on_drop();
    /// drop(guard.detach());
    /// assert_eq!(pool.stats().queued, 1);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn detach(mut self) -> JoinHandle<T> {
        self.handle.take().expect(NOT_DETACHED)
    }
}

impl<T> std::ops::Deref for AbortOnDrop<T> {
    type Target = JoinHandle<T>;

    fn deref(&self) -> &JoinHandle<T> {
        self.handle.as_ref().expect(NOT_DETACHED)
    }
}

impl<T> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.handle.as_mut().expect(NOT_DETACHED)).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        if let Some(handle) = &mut self.handle {
            handle.leave();
            handle.abort();
        }
    }
}

impl<T> fmt::Debug for AbortOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AbortOnDrop").field(&**self).finish()
    }
}
