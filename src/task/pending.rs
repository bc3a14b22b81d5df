//! A job that has left the pool without running.

use std::fmt;
use std::sync::Arc;

use super::header::{ABORTED, PENDING};
use super::job::move_to;
use super::{Job, Scheduler, current_pool, discard};
use crate::model::{Cause, JobId, Options, Outcome};

/// A job that has not run, from [`shutdown_now`](crate::ThreadPoolExecutor::shutdown_now) or a
/// [custom rejection handler](crate::RejectionPolicy::custom).
///
/// Its handle resolves when it is run, or when it is dropped: then with the reason why it left the
/// pool. Aborting the handle resolves it too, and leaves this value with nothing to run.
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// let job = pool.job().delay(std::time::Duration::from_secs(3600)).submit(|| ());
/// drop(pool.shutdown_now());
/// assert_eq!(job.blocking_join().unwrap_err().kind(), offlane::ErrorKind::ShutDown);
/// # Ok::<(), offlane::BuildError>(())
/// ```
pub struct PendingJob {
    job: Arc<dyn Job>,
    options: Box<Options>,
    /// Why it left the pool. `None` once it has been run or passed on.
    cause: Option<Cause>,
}

impl PendingJob {
    pub(crate) fn new(options: Options, job: Arc<dyn Job>, cause: Cause) -> Self {
        let pending = Self { job, options: Box::new(options), cause: Some(cause) };
        pending.hold();
        pending
    }

    /// From here on an abort discards the job itself. One that came earlier is carried out now.
    fn hold(&self) {
        self.job.set_hold(false);
        if self.job.header().set_and_probe(PENDING, ABORTED) {
            discard(Arc::clone(&self.job), Cause::Aborted);
        }
    }

    /// Takes the job back from the reach of aborts, unless one has already got it.
    fn reclaim(&mut self) -> Option<Cause> {
        self.cause.take().filter(|_| !self.job.header().clear_and_probe(PENDING, ABORTED))
    }

    /// Runs the job now, on this thread and in its submitter's context. The result or the panic
    /// goes to its handle. The pool's job hooks run too, unless it has terminated. A job whose
    /// [deadline](crate::JobBuilder::deadline) has passed gives `Expired` instead.
    ///
    /// It blocks while a future waits. In async code, and for a stream, that could deadlock, so
    /// there the first wait drops the future, and its handle gives `WouldDeadlock`.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let job = pool.job().delay(std::time::Duration::from_secs(3600)).submit(|| 42);
    /// pool.shutdown_now().into_iter().for_each(offlane::PendingJob::run);
    /// assert_eq!(job.blocking_join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run(mut self) {
        if self.reclaim().is_some() {
            current_pool(&*self.job).run_here(&self.job, &self.options);
        }
    }

    /// Makes the job one of `pool`, unless `admit` says no.
    pub(crate) fn move_to(
        mut self,
        pool: Arc<dyn Scheduler>,
        admit: impl FnOnce(&Arc<dyn Job>, &Options) -> bool,
    ) -> Result<(), Self> {
        // First, so that an abort from now on looks for the job in the new pool.
        let previous = current_pool(&*self.job).into_owned();
        move_to(&*self.job, Arc::clone(&pool));
        let Some(cause) = self.reclaim() else { return Ok(()) };
        if !admit(&self.job, &self.options) {
            move_to(&*self.job, previous);
            self.cause = Some(cause);
            self.hold();
            return Err(self);
        }
        // An abort may have searched the queue before the job got there.
        if self.job.header().has(ABORTED) {
            pool.cancel(self.job.header(), Outcome::Aborted);
        }
        Ok(())
    }

    /// The id that its handle has.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let job = pool.job().delay(std::time::Duration::MAX).submit(|| ());
    /// assert_eq!(pool.shutdown_now()[0].id(), job.id());
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn id(&self) -> JobId {
        self.job.header().id
    }

    /// Its [label](crate::JobBuilder::label).
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.job().label("flush").delay(std::time::Duration::MAX).submit(|| ());
    /// assert_eq!(pool.shutdown_now()[0].label(), Some("flush"));
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn label(&self) -> Option<&str> {
        self.options.origin.label()
    }
}

impl Drop for PendingJob {
    fn drop(&mut self) {
        if let Some(cause) = self.cause.take() {
            discard(Arc::clone(&self.job), cause);
        }
    }
}

impl fmt::Debug for PendingJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingJob")
            .field("id", &self.id())
            .field("label", &self.label())
            .finish_non_exhaustive()
    }
}
