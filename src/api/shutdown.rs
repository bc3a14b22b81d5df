//! Stopping a pool, and waiting for it.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use super::ThreadPoolExecutor;
use crate::model::JoinError;
use crate::runtime::{Pool, Watch};
use crate::sched::Until;
use crate::task::PendingJob;

impl ThreadPoolExecutor {
    /// Refuses new jobs and lets the accepted ones finish, without waiting for them.
    ///
    /// A job whose submission has returned runs, even if it is still [waiting for room](crate::JobBuilder::wait_for_room).
    /// Callers who wait in `submit_wait` or `reserve` get `ShutDown`, and so do permits, and delayed jobs beyond
    /// [`keep_delayed_at_shutdown`](crate::Builder::keep_delayed_at_shutdown). Calling it again does nothing.
    ///
    /// On a pool, this and every other way to stop or wait covers its lanes too.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let accepted = pool.submit(|| 42);
    /// pool.shutdown();
    /// assert!(pool.execute(|| ()).is_err());
    /// assert_eq!(accepted.blocking_join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown(&self) {
        self.pool().shutdown();
    }

    /// Refuses new jobs, sets the [token](crate::CancellationToken) of the running ones, and returns
    /// those that are queued, delayed or waiting for room, in the order in which they would have
    /// started. It does not wait.
    ///
    /// A job that a worker was already waking up for counts as running: it starts, with its token set.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let running = pool.submit(|| offlane::CancellationToken::current().sleep(std::time::Duration::MAX));
    /// let queued = pool.submit(|| ());
    /// assert_eq!(pool.shutdown_now().len(), 1);
    /// assert!(!running.blocking_join()?);
    /// assert!(queued.blocking_join().is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn shutdown_now(&self) -> Vec<PendingJob> {
        self.pool().shutdown_now()
    }

    /// Whether a shutdown of either kind has begun.
    ///
    /// ```
    /// assert!(!offlane::default_pool().is_shutdown());
    /// ```
    pub fn is_shutdown(&self) -> bool {
        self.pool().is_shut_down()
    }

    /// Whether the pool is shut down and done.
    ///
    /// Then no job is queued or running on it, and none will be. Every job that its workers ran has
    /// had its closure dropped and its handle resolved. Every worker has dropped its
    /// [`WorkerLocal`](crate::WorkerLocal) values and run its stop hook, and the termination hook
    /// has returned. The OS threads may still be running their `thread_local!` destructors:
    /// [`blocking_await_termination`](Self::blocking_await_termination) waits for those too.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.shutdown();
    /// assert!(pool.is_terminated());
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn is_terminated(&self) -> bool {
        self.pool().is_terminated()
    }

    /// Waits up to `timeout` for the pool to [terminate](Self::is_terminated), and says whether it
    /// has. It does not start a shutdown, and needs no runtime's timer.
    ///
    /// It gives false at once on the pool's own threads, where the wait could only time out, and if
    /// the OS refuses the pool a timer thread.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::Builder::single().build()?;
    /// pool.execute(|| println!("last words"))?;
    /// pool.shutdown();
    /// assert!(pool.await_termination(std::time::Duration::from_secs(60)).await);
    /// # Ok(()) }
    /// ```
    pub async fn await_termination(&self, timeout: Duration) -> bool {
        let pool = self.pool();
        if !pool.needs_this_thread() {
            let mut watch = Watch::new(pool, Until::Terminated, pool.clock().after(timeout));
            poll_fn(|cx| watch.poll(cx.waker())).await;
        }
        self.is_terminated()
    }

    /// [`await_termination`](Self::await_termination) for plain threads. If the pool terminates in
    /// time, this also joins its threads, for as long as their `thread_local!` destructors take.
    ///
    /// # Errors
    ///
    /// [`WouldDeadlock`](crate::ErrorKind::WouldDeadlock) on the pool's own threads.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.execute(|| println!("last words"))?;
    /// pool.shutdown();
    /// assert!(pool.blocking_await_termination(std::time::Duration::from_secs(60))?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn blocking_await_termination(&self, timeout: Duration) -> Result<bool, JoinError> {
        self.pool().block_until_terminated(self.pool().clock().after(timeout))
    }

    /// The usual way to stop: [`shutdown`](Self::shutdown) and wait up to `drain`; if that was not
    /// enough, [`shutdown_now`](Self::shutdown_now), drop what it returns, and wait up to `stop`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use std::time::Duration;
    ///
    /// let pool = offlane::Builder::single().build()?;
    /// pool.submit(|| offlane::CancellationToken::current().sleep(Duration::MAX));
    /// pool.submit(|| ());
    /// let report = pool.shutdown_and_wait(Duration::from_millis(1), Duration::from_secs(60)).await;
    /// assert_eq!((report.drained, report.dropped_jobs, report.terminated), (false, 1, true));
    /// # Ok(()) }
    /// ```
    pub async fn shutdown_and_wait(&self, drain: Duration, stop: Duration) -> ShutdownReport {
        let family = self.pool().shutdown();
        if self.await_termination(drain).await {
            return ShutdownReport::of(&family, None);
        }
        let unstarted = self.shutdown_now().len();
        self.await_termination(stop).await;
        ShutdownReport::of(&family, Some(unstarted))
    }

    /// [`shutdown_and_wait`](Self::shutdown_and_wait) for plain threads. It joins the pool's threads.
    ///
    /// # Errors
    ///
    /// [`WouldDeadlock`](crate::ErrorKind::WouldDeadlock) on the pool's own threads. The graceful
    /// shutdown has begun even then.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let pool = offlane::Builder::single().build()?;
    /// pool.execute(|| println!("last words"))?;
    /// assert!(pool.blocking_shutdown_and_wait(Duration::from_secs(60), Duration::from_secs(5))?.drained);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn blocking_shutdown_and_wait(
        &self,
        drain: Duration,
        stop: Duration,
    ) -> Result<ShutdownReport, JoinError> {
        let family = self.pool().shutdown();
        if self.blocking_await_termination(drain)? {
            return Ok(ShutdownReport::of(&family, None));
        }
        let unstarted = self.shutdown_now().len();
        self.blocking_await_termination(stop)?;
        Ok(ShutdownReport::of(&family, Some(unstarted)))
    }
}

/// What [`shutdown_and_wait`](ThreadPoolExecutor::shutdown_and_wait) had to do.
///
/// ```
/// let limit = std::time::Duration::from_secs(5);
/// let report = offlane::Builder::single().build()?.blocking_shutdown_and_wait(limit, limit)?;
/// if !report.terminated {
///     eprintln!("exiting with {} jobs still running", report.still_running);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ShutdownReport {
    /// The pool terminated within the first wait, so no running job was stopped. Delayed jobs may
    /// have been dropped all the same: see `dropped_jobs`.
    pub drained: bool,
    /// Accepted jobs that never ran: delayed ones that were not due in time, and those that were
    /// still waiting after the first wait. So too futures that were stopped part-way. Their handles
    /// give `ShutDown`.
    pub dropped_jobs: usize,
    /// The pool terminated within either wait.
    pub terminated: bool,
    /// Jobs that were still running after the second wait.
    pub still_running: usize,
}

impl ShutdownReport {
    /// `unstarted` is how many jobs `shutdown_now` gave back, if it came to that. No pool or lane
    /// may be in `pools` twice.
    pub(super) fn of(pools: &[Arc<Pool>], unstarted: Option<usize>) -> Self {
        let (drained, dropped_jobs) = (unstarted.is_none(), unstarted.unwrap_or(0));
        let mut report = Self { drained, dropped_jobs, terminated: true, still_running: 0 };
        let whole =
            BTreeSet::from_iter(pools.iter().filter(|it| !it.is_lane()).map(|it| it.family_id()));
        for pool in pools {
            pool.read(|state, id| {
                // A pool counts for its lanes, some of which may be gone by now.
                if !pool.is_lane() {
                    report.dropped_jobs += state.dropped(id) + state.dropped_by_lanes();
                } else if !whole.contains(&pool.family_id()) {
                    report.dropped_jobs += state.dropped(id);
                }
                report.still_running += state.levels(id).running;
                report.terminated &= state.has_reached(id, Until::Terminated);
            });
        }
        report
    }
}
