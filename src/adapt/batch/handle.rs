//! A batch as its caller sees it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::members::{End, Members, RunnerHandle};
use super::runner::Runner;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::base::clock::Tick;
use crate::base::contain::drop_contained;
use crate::model::{Cause, ErrorKind, JobId, JoinError};
use crate::runtime::Pool;

impl ThreadPoolExecutor {
    /// Runs `map` over `items` on as many of the pool's threads as are free, and gives the results
    /// in the items' order. It starts at once, like [`submit`](Self::submit).
    ///
    /// The batch enters the pool as one job, under the rejection policy. That job takes on a helper
    /// whenever a thread is free, and one that runs out of items steals from another. While other
    /// jobs or callers are waiting, they give their threads up within about a millisecond, between
    /// items. The last one then takes turns with the queued jobs. Hooks and timings see each turn
    /// as a job.
    ///
    /// # Errors
    ///
    /// The batch is all or nothing. It resolves only when no item is running any more.
    ///
    /// | Event | Result |
    /// |---|---|
    /// | An item panics | That panic. No further items start. |
    /// | [`Batch::abort`], or dropping the batch | `Aborted`. Running items get their token set, and no further items start. |
    /// | The batch is rejected, or expires before it starts | That error. No item has run. |
    /// | Its deadline passes later | `Expired`, otherwise as for an abort. |
    /// | `shutdown` | An accepted batch finishes. |
    /// | `shutdown_now` | `ShutDown`, otherwise as for an abort. |
    ///
    /// Once the batch has started, no error counts as [rejected](JoinError::is_rejected).
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::Builder::cpu_bound().build()?;
    /// let squares = pool.map(0..10_000_u64, |n| n * n).await?;
    /// assert_eq!(squares[100], 10_000);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn map<T, F, R>(&self, items: impl IntoIterator<Item = T>, map: F) -> Batch<R>
    where
        T: Send + 'static,
        F: Fn(T) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        self.job().map(items, map)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::map`] with these options. A delay or a `max_queue_wait` concerns the
    /// batch's start, and `bytes` is for the whole batch.
    ///
    /// ```
    /// let doubled = offlane::default_pool().job().priority(-1).map([1, 2, 3], |n| n * 2);
    /// assert_eq!(doubled.blocking_join()?, [2, 4, 6]);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[track_caller]
    pub fn map<T, F, R>(mut self, items: impl IntoIterator<Item = T>, map: F) -> Batch<R>
    where
        T: Send + 'static,
        F: Fn(T) -> R + Send + Sync + 'static,
        R: Send + 'static,
    {
        self.options = self.options.located();
        let (pool, members) = (self.pool.pool(), Arc::new(Members::new()));
        let first = Runner::first(&self, Arc::clone(&members), Vec::from_iter(items), map);
        let first = pool.package_work(&self.options, first);
        members.announce(&first);
        pool.submit(&first, &self.options);
        let id = first.id();
        members.enlist(first);
        let (pool, deadline) = (Arc::clone(pool), self.options.deadline);
        Batch { id, pool, deadline, members, awaited: None, outcome: None, resolved: false }
    }
}

/// The results of [`map`](ThreadPoolExecutor::map), as a future. Dropping it aborts the batch.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// let batch: offlane::Batch<usize> = offlane::default_pool().map(["a", "bb"], str::len);
/// assert_eq!(batch.await?, [1, 2]);
/// # Ok(()) }
/// ```
#[must_use = "dropping it aborts the batch"]
pub struct Batch<R> {
    id: JobId,
    pool: Arc<Pool>,
    deadline: Tick,
    members: Arc<Members<R>>,
    awaited: Option<RunnerHandle<R>>,
    outcome: Option<Result<Vec<R>, JoinError>>,
    resolved: bool,
}

impl<R> Batch<R> {
    /// Stops the batch between items. If every item has already run, the results still come.
    ///
    /// ```
    /// let batch = offlane::default_pool().job().delay(std::time::Duration::MAX).map([1], |n| n);
    /// batch.abort();
    /// assert_eq!(batch.blocking_join().unwrap_err().kind(), offlane::ErrorKind::Aborted);
    /// ```
    pub fn abort(&self) {
        self.members.abort();
    }

    /// Blocks until the batch is over, as [`JoinHandle::blocking_join`](crate::JoinHandle::blocking_join) does.
    ///
    /// # Errors
    ///
    /// The batch's error, or `WouldDeadlock`.
    ///
    /// ```
    /// assert_eq!(offlane::default_pool().map(1..=3, |n| n + 1).blocking_join()?, [2, 3, 4]);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn blocking_join(mut self) -> Result<Vec<R>, JoinError> {
        while let Some(runner) = self.awaited.take().or_else(|| self.members.next_runner()) {
            runner.block_until_finished()?;
            self.record(runner.take());
        }
        self.resolve()
    }

    /// Keeps the most telling outcome among the runners'.
    fn record(&mut self, runner: Result<Option<Vec<R>>, JoinError>) {
        let weight =
            |outcome: &Result<Vec<R>, JoinError>| match outcome.as_ref().map_err(JoinError::kind) {
                Ok(_) => 3,
                Err(ErrorKind::Panicked) => 2,
                // The others are aborted when one runner fails, so this is not the reason.
                Err(ErrorKind::Aborted) => 0,
                Err(_) => 1,
            };
        let mut runner = runner.transpose();
        if runner.as_ref().map(weight) > self.outcome.as_ref().map(weight) {
            std::mem::swap(&mut self.outcome, &mut runner);
        }
        drop_contained(runner);
    }

    fn resolve(&mut self) -> Result<Vec<R>, JoinError> {
        assert!(!std::mem::replace(&mut self.resolved, true), "Batch polled after completion");
        let stopped = |cause: Cause| Err(JoinError::new(self.id, &self.pool.common.name, cause));
        match self.outcome.take() {
            Some(Ok(results)) => Ok(results),
            Some(Err(error)) if error.is_panic() => Err(error),
            _ if self.members.was_aborted() => stopped(Cause::Aborted),
            Some(Err(error)) if error.is_rejected() && !self.members.has_started() => Err(error),
            // From here on the error may be that of a helper that never started, so it is no guide.
            _ if self
                .members
                .stopped_at()
                .is_some_and(|at| self.pool.clock().tick_at(at) >= self.deadline) =>
            {
                stopped(Cause::CutShort(ErrorKind::Expired))
            }
            Some(Err(error))
                if error.kind() == ErrorKind::SpawnFailed && !self.pool.is_shut_down() =>
            {
                stopped(Cause::CutShort(ErrorKind::SpawnFailed))
            }
            _ => stopped(Cause::CutShort(ErrorKind::ShutDown)),
        }
    }
}

impl<R> Unpin for Batch<R> {}

impl<R> Future for Batch<R> {
    type Output = Result<Vec<R>, JoinError>;

    /// A runner enlists its helpers before it ends, so none is missed.
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        loop {
            if self.awaited.is_none() {
                self.awaited = self.members.next_runner();
            }
            let Some(runner) = &mut self.awaited else {
                return Poll::Ready(self.resolve());
            };
            let outcome = ready!(Pin::new(runner).poll(cx));
            self.awaited = None;
            self.record(outcome);
        }
    }
}

impl<R> Drop for Batch<R> {
    fn drop(&mut self) {
        // Only the wait for its start says anything about the caller's patience with the queue.
        if let Some(runner) = &mut self.awaited {
            runner.set_awaited(false);
            if !self.members.has_started() {
                runner.give_up();
            }
        }
        self.members.end(End::Stopped);
        while self.members.next_runner().is_some() {}
        drop_contained(self.outcome.take());
    }
}

impl<R> fmt::Debug for Batch<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("id", &self.id).finish_non_exhaustive()
    }
}
