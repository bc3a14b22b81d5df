//! What a pool does when it is full.

use std::fmt;
use std::sync::Arc;

use crate::base::contain::{Contained, contain};
use crate::model::{ErrorKind, PolicyKind, Stats};
use crate::task::PendingJob;

/// What happens to a job that finds every thread busy and the queue full.
///
/// After shutdown, the four built-in policies all give [`ErrorKind::ShutDown`].
///
/// ```
/// use offlane::{RejectionPolicy, ThreadPoolExecutor};
///
/// // For a feed in which only recent items matter.
/// let pool = ThreadPoolExecutor::builder().rejection_policy(RejectionPolicy::DiscardOldest).build()?;
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum RejectionPolicy {
    /// The handle, or `execute`, gives [`ErrorKind::QueueFull`].
    #[default]
    Abort,
    /// The job runs inside `submit`, on the caller's thread and outside the pool's limit. Hooks
    /// run and panics are caught as on a worker. A future, or a job that is not due, gets `QueueFull`.
    ///
    /// In async code this stalls every task on the caller's thread: use
    /// [`submit_wait`](crate::ThreadPoolExecutor::submit_wait) to slow a caller down instead.
    CallerRuns,
    /// `execute` returns `Ok`, and a handle gives [`ErrorKind::Discarded`].
    Discard,
    /// The oldest queued job of the lowest priority gets [`ErrorKind::Evicted`], and the new job
    /// takes its place. The new job gets `QueueFull` if it ranks lower still, is not due, or finds
    /// no victim. Jobs that are delayed, waited for room, had a permit or bypassed the queue limit
    /// are never evicted.
    DiscardOldest,
    /// Made by [`RejectionPolicy::custom`].
    Custom(RejectionHandler),
}

impl RejectionPolicy {
    /// Calls `handler` inside `submit` with the reason (`QueueFull` or `ShutDown`), a snapshot of
    /// the pool and the job. It may run the job, drop it, keep it for later or pass it to another
    /// pool; the job's handle resolves in each case, also if the handler panics.
    ///
    /// ```
    /// use offlane::{Builder, RejectionPolicy};
    ///
    /// let backup = Builder::single().name("backup").build()?;
    /// let spill = RejectionPolicy::custom(move |_reason, _stats, job| {
    ///     // If the backup is full too, the job comes back, and dropping it resolves its handle.
    ///     drop(job.submit_to(&backup));
    /// });
    /// let pool = Builder::single().rejection_policy(spill).build()?;
    /// pool.shutdown();
    /// let thread = pool.submit(|| std::thread::current().name().map(String::from)).blocking_join()?;
    /// assert_eq!(thread.as_deref(), Some("backup-0"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn custom(handler: impl Fn(ErrorKind, &Stats, PendingJob) + Send + Sync + 'static) -> Self {
        Self::Custom(RejectionHandler(Arc::new(Contained::new(Box::new(handler)))))
    }

    pub(crate) fn kind(&self) -> PolicyKind {
        match self {
            Self::Abort => PolicyKind::Abort,
            Self::CallerRuns => PolicyKind::CallerRuns,
            Self::Discard => PolicyKind::Discard,
            Self::DiscardOldest => PolicyKind::DiscardOldest,
            Self::Custom(_) => PolicyKind::Custom,
        }
    }

    pub(crate) fn handler(&self) -> Option<RejectionHandler> {
        match self {
            Self::Custom(handler) => Some(handler.clone()),
            _ => None,
        }
    }
}

type HandlerFn = dyn Fn(ErrorKind, &Stats, PendingJob) + Send + Sync;

/// The function given to [`RejectionPolicy::custom`].
#[derive(Clone)]
pub struct RejectionHandler(Arc<Contained<Box<HandlerFn>>>);

impl RejectionHandler {
    pub(crate) fn call(&self, reason: ErrorKind, stats: &Stats, job: PendingJob) {
        contain(|| (self.0)(reason, stats, job));
    }
}

impl fmt::Debug for RejectionHandler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RejectionHandler").finish_non_exhaustive()
    }
}
