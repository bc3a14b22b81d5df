//! A job that has left the pool without running.

use std::fmt;
use std::sync::Arc;

use super::abort::current_pool;
use super::header::{ABORTED, HELD, MOVED};
use super::{Cause, Job, JobId, Options, Queued, Ran, Turn};
use crate::ThreadPoolExecutor;
use crate::clock::Tick;
use crate::observe::Fate;
use crate::pool::state::{Claim, Load};
use crate::pool::{Shared, current};

/// A job that has not run, from [`shutdown_now`](ThreadPoolExecutor::shutdown_now) or a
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
    options: Options,
    /// `None` if the pool was shut down.
    load: Option<Load>,
    held: bool,
}

impl PendingJob {
    pub(crate) fn new(job: Arc<dyn Job>, options: Options, load: Option<Load>) -> Self {
        let mut pending = Self { job, options, load, held: false };
        pending.hold();
        pending
    }

    /// From here on an abort discards the job itself. One that came earlier is carried out now.
    fn hold(&mut self) {
        self.held = true;
        #[cfg(feature = "test-util")]
        super::paused_clock::release_paused_clock(&*self.job);
        if self.job.header().set_and_probe(HELD, ABORTED) {
            self.job.discard(Cause::Aborted);
        }
    }

    /// Takes the job back from the reach of aborts, unless one has already got it.
    fn reclaim(&mut self) -> bool {
        self.held = false;
        !self.job.header().clear_and_probe(HELD, ABORTED)
    }

    /// Runs the job now, on this thread and in its submitter's context. The result or the panic
    /// goes to its handle. The pool's job hooks run too, unless it has terminated.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let job = pool.job().delay(std::time::Duration::from_secs(3600)).submit(|| 42);
    /// pool.shutdown_now().into_iter().for_each(offlane::PendingJob::run);
    /// assert_eq!(job.blocking_join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run(mut self) {
        if !self.reclaim() {
            return;
        }
        let pool = current_pool(&*self.job);
        let hooks = pool.worker_hooks();
        let turn = |started: Tick| Turn {
            pool: &pool,
            hooks: &hooks,
            origin: &self.options.origin,
            due: started,
            started,
            top_level: false,
        };
        let guest = Queued { job: Arc::clone(&self.job), origin: self.options.origin.clone() };
        current::with_guest_job(guest, || {
            self.job
                .header()
                .runtime
                .enter_for(|| while self.job.run(&turn(pool.clock.now())) == Ran::Yielded {});
        });
        self.job.publish().fire();
    }

    /// Offers the job to `pool`, with its options. Its handle then works on that pool.
    ///
    /// # Errors
    ///
    /// Gives the job back if `pool` refuses it. No rejection policy applies, so pools that are
    /// each other's backup cannot recurse.
    ///
    /// ```
    /// let (old, new) = (offlane::Builder::single().build()?, offlane::Builder::single().build()?);
    /// let job = old.job().delay(std::time::Duration::from_millis(10)).submit(|| 42);
    /// for pending in old.shutdown_now() {
    ///     pending.submit_to(&new).expect("the new pool is empty");
    /// }
    /// assert_eq!(job.blocking_join()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn submit_to(mut self, pool: &ThreadPoolExecutor) -> Result<(), Self> {
        let pool = pool.shared();
        let previous = self.move_to(Some(Arc::clone(pool)));
        if !self.reclaim() {
            return Ok(());
        }
        let mut options = self.options.clone();
        options.origin.label = options.origin.label().map(|label| pool.labels.intern(label));
        let header = self.job.header();
        match pool.admit(Arc::clone(&self.job), header, &options, Claim::Try) {
            Ok(()) => {
                // An abort may have searched the queue before the job got there.
                if header.has(ABORTED) {
                    pool.cancel_queued(header, Fate::Aborted);
                }
                Ok(())
            }
            Err(refused) => {
                pool.report_rejection(header.id, &options.origin, refused.cause.kind(), refused.at);
                self.move_to(previous);
                self.hold();
                Err(self)
            }
        }
    }

    fn move_to(&self, mut pool: Option<Arc<Shared>>) -> Option<Arc<Shared>> {
        self.job.with_extras(&mut |extras| std::mem::swap(&mut extras.moved_to, &mut pool));
        self.job.header().set(MOVED);
        pool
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
        if self.held {
            self.job.discard(self.load.map_or(Cause::ShutDown, Cause::Full));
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
