//! Shutting down pools whose jobs submit to each other.

use std::borrow::Borrow;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{ShutdownReport, ThreadPoolExecutor};
use crate::runtime::Watch;
use crate::sched::Until;

/// [`shutdown_and_wait`](ThreadPoolExecutor::shutdown_and_wait) for pools and lanes whose jobs
/// submit to each other, where any order of shutting them down one by one would lose work.
///
/// From its first poll they refuse outside work with `ShutDown`, but admit what their own jobs
/// submit, until all are idle at once. Those that have not terminated when `drain` ends are stopped,
/// and waited for up to `stop`. The report adds them all up.
///
/// A pool is not idle while a job waits for room, or while it has a delayed job that
/// [`keep_delayed_at_shutdown`](crate::Builder::keep_delayed_at_shutdown) would keep.
///
/// Dropping the future after its first poll leaves them in a graceful shutdown.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use std::time::Duration;
///
/// let (resize, upload) = (offlane::Builder::single().build()?, offlane::Builder::single().build()?);
/// let next = upload.clone();
/// resize.execute(move || next.execute(|| println!("uploaded")).expect("it is admitted"))?;
///
/// let limit = Duration::from_secs(30);
/// assert!(offlane::shutdown_together([&resize, &upload], limit, limit).await.drained);
/// assert_eq!(upload.stats().completed, 1);
/// # Ok(()) }
/// ```
pub fn shutdown_together<I>(
    pools: I,
    drain: Duration,
    stop: Duration,
) -> impl Future<Output = ShutdownReport> + Send + use<I>
where
    I: IntoIterator<Item: Borrow<ThreadPoolExecutor>>,
{
    let pools = pools.into_iter().map(|pool| pool.borrow().clone()).collect();
    async move { Together(pools).shut_down(drain, stop).await }
}

struct Together(Vec<ThreadPoolExecutor>);

/// A time limit that several pools share, though each has a clock of its own.
struct Limit(Instant, Duration);

impl Limit {
    fn left(&self) -> Duration {
        self.1.saturating_sub(self.0.elapsed())
    }
}

impl Together {
    async fn shut_down(self, drain: Duration, stop: Duration) -> ShutdownReport {
        let drain = Limit(Instant::now(), drain);
        // All first, so that none refuses a job of another.
        self.0.iter().for_each(|pool| pool.pool().join_drain());
        let mut all = Vec::from_iter(self.0.iter().flat_map(|pool| pool.pool().begin_draining()));
        // A lane may be here beside its pool.
        all.sort_by_key(Arc::as_ptr);
        all.dedup_by_key(|pool| Arc::as_ptr(pool));
        let was_idle = self.fall_idle(&drain).await;
        self.0.iter().for_each(ThreadPoolExecutor::shutdown);
        if self.terminate(&drain).await {
            return ShutdownReport { drained: was_idle, ..ShutdownReport::of(&all, None) };
        }
        let unstarted = Vec::from_iter(self.0.iter().flat_map(|pool| pool.shutdown_now())).len();
        self.terminate(&Limit(Instant::now(), stop)).await;
        ShutdownReport::of(&all, Some(unstarted))
    }

    /// Returns whether all were idle at once in time.
    async fn fall_idle(&self, limit: &Limit) -> bool {
        let marks = || Option::<Vec<u64>>::from_iter(self.0.iter().map(|it| it.pool().idle_mark()));
        loop {
            // If none was offered a job between two looks, all were idle in between.
            if marks().is_some_and(|first| Some(first) == marks()) {
                return true;
            }
            if limit.left().is_zero() || self.0.iter().any(|pool| pool.pool().needs_this_thread()) {
                return false;
            }
            for pool in self.0.iter().map(ThreadPoolExecutor::pool) {
                let mut watch = Watch::new(pool, Until::Drained, pool.clock().after(limit.left()));
                poll_fn(|cx| watch.poll(cx.waker())).await;
            }
        }
    }

    async fn terminate(&self, limit: &Limit) -> bool {
        for pool in &self.0 {
            pool.await_termination(limit.left()).await;
        }
        self.0.iter().all(ThreadPoolExecutor::is_terminated)
    }
}

/// Pools that were left draining would never terminate.
impl Drop for Together {
    fn drop(&mut self) {
        self.0.iter().for_each(ThreadPoolExecutor::shutdown);
    }
}
