//! Options for one job.

use std::hash::Hash;
use std::time::{Duration, Instant};

use super::ThreadPoolExecutor;
use crate::base::clock::ticks;
use crate::model::{Admission, Options, Start, hash_key};
use crate::task::Runtime;

/// Options for a job, from [`ThreadPoolExecutor::job`]. They combine freely, and any way to submit
/// ends the chain. Every job shares the pool's one bounded queue, whatever its options.
///
/// ```
/// use std::time::Duration;
///
/// let pool = offlane::Builder::single().build()?;
/// let retry = pool.job().label("retry").priority(1).delay(Duration::from_millis(5)).submit(|| "sent");
/// assert_eq!(retry.blocking_join()?, "sent");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct JobBuilder<'pool> {
    pub(crate) pool: &'pool ThreadPoolExecutor,
    pub(crate) options: Options,
}

impl ThreadPoolExecutor {
    /// Starts a job with options: priority, delay, deadline, key, label and more.
    ///
    /// ```
    /// let job = offlane::default_pool().job().label("import").submit(|| 42);
    /// assert_eq!(job.blocking_join()?, 42);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn job(&self) -> JobBuilder<'_> {
        JobBuilder { pool: self, options: Options::new() }
    }
}

impl JobBuilder<'_> {
    /// Higher priorities leave the queue first, and equal ones in order of arrival. Default: 0.
    /// See [`priority_aging`](crate::Builder::priority_aging) against starvation.
    ///
    /// ```
    /// offlane::default_pool().job().priority(10).submit(|| "urgent").blocking_join()?;
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// The job is due `delay` after it is submitted, and never starts earlier. Until then it takes
    /// a place in the queue and no thread, so a hand-off pool refuses it.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let submitted = Instant::now();
    /// let started = offlane::default_pool().job().delay(Duration::from_millis(5)).submit(Instant::now);
    /// assert!(started.blocking_join()? - submitted >= Duration::from_millis(5));
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn delay(mut self, delay: Duration) -> Self {
        self.options.start = Start::After(ticks(delay));
        self
    }

    /// Like [`delay`](Self::delay), which it replaces, with a moment. One that has passed means now.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let due = Instant::now() + Duration::from_millis(5);
    /// assert!(offlane::default_pool().job().start_at(due).submit(Instant::now).blocking_join()? >= due);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn start_at(mut self, moment: Instant) -> Self {
        self.options.start = Start::At(self.pool.pool().clock().tick_at(moment));
        self
    }

    /// The job gives [`Expired`](crate::ErrorKind::Expired) if it has been due this long without
    /// starting. It replaces the [pool's limit](crate::Builder::max_queue_wait), and
    /// `Duration::MAX` lifts that. Waiting for room does not count.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let (release, gate) = std::sync::mpsc::channel::<()>();
    /// let _stuck = pool.submit(move || gate.recv());
    /// let job = pool.job().max_queue_wait(std::time::Duration::from_millis(1)).submit(|| ());
    /// assert_eq!(job.blocking_join().unwrap_err().kind(), offlane::ErrorKind::Expired);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn max_queue_wait(mut self, limit: Duration) -> Self {
        self.options.max_wait = Some(ticks(limit));
        self
    }

    /// One limit for the wait for room, the queue and the run, for a service that passes a request's
    /// deadline down. It takes std's `Instant` or tokio's. Under a paused clock, the job gets as much
    /// real time as tokio's `Instant` is ahead of that clock.
    ///
    /// A job that has not started by then gives [`Expired`](crate::ErrorKind::Expired), on time,
    /// and never runs. One that is running has its [token](crate::CancellationToken) set.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let pool = offlane::Builder::single().build()?;
    /// let late = pool.job().deadline(Instant::now()).submit(|| ());
    /// assert_eq!(late.blocking_join().unwrap_err().kind(), offlane::ErrorKind::Expired);
    /// pool.job().deadline(Instant::now() + Duration::from_secs(60)).submit(|| ()).blocking_join()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn deadline(mut self, moment: impl Into<Instant>) -> Self {
        self.options.deadline = self.pool.pool().clock().tick_at(Runtime::real_moment(moment));
        self
    }

    /// Says whose job this is: a tenant's, an account's, a file's. Keys need no set-up, and an idle
    /// key leaves nothing behind. Two keys are the same if they hash alike, so keep to one type.
    ///
    /// Within a priority, keys share thread time equally, and the jobs without a key count as one
    /// more. One key cannot fill the queue: see
    /// [`max_queued_per_key`](crate::Builder::max_queued_per_key) and
    /// [`max_running_per_key`](crate::Builder::max_running_per_key).
    ///
    /// ```
    /// let pool = offlane::Builder::fixed(4).max_running_per_key(1).build()?;
    /// let first = pool.job().key("account 7").submit(std::time::Instant::now);
    /// let second = pool.job().key("account 7").submit(std::time::Instant::now);
    /// assert!(first.blocking_join()? <= second.blocking_join()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn key(mut self, key: impl Hash) -> Self {
        self.options.key = hash_key(key);
        self
    }

    /// Declares how much memory the job holds, which counts against
    /// [`max_bytes`](crate::Builder::max_bytes) from when it is admitted until it ends, in any way.
    ///
    /// ```
    /// let pool = offlane::Builder::single().max_bytes(64 << 20).build()?;
    /// let upload = vec![0_u8; 1 << 20];
    /// pool.job().bytes(upload.len()).submit(move || upload.len()).blocking_join()?;
    /// assert_eq!(pool.stats().bytes, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn bytes(mut self, bytes: usize) -> Self {
        self.options.bytes = bytes;
        self
    }

    /// If the pool is full, the job waits in line instead of meeting the rejection policy. `submit`
    /// still returns at once, and the job moves up and runs in its turn though nobody polls it.
    ///
    /// While it waits it counts in [`Stats::waiters`](crate::Stats::waiters), abort takes it out,
    /// and a graceful shutdown still runs it. Past [`max_waiters`](crate::Builder::max_waiters) it gets
    /// `QueueFull`. Once in the queue it is neither evicted nor shed. `try_submit` never waits.
    ///
    /// ```
    /// let pool = offlane::Builder::cached(1).build()?;
    /// let jobs: Vec<_> = (1..=10).map(|n| pool.job().wait_for_room().submit(move || n)).collect();
    /// assert_eq!(jobs.into_iter().map(|job| job.blocking_join()).sum::<Result<u32, _>>()?, 55);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn wait_for_room(mut self) -> Self {
        if self.options.admission == Admission::Policy {
            self.options.admission = Admission::Wait;
        }
        self
    }

    /// [`wait_for_room`](Self::wait_for_room) for an adapter that bounds its own jobs and promises
    /// no refusals. `max_waiters` does not apply, and `auto_shed` leaves the job alone.
    pub(crate) fn past_waiter_limit(mut self) -> Self {
        self.options = self.options.admitted_by(Admission::WaitUnlimited);
        self
    }

    /// Runs the job outside the submitter's `tracing` span. For background work, which would keep
    /// a request's span open until it ends. A job that runs on its caller, or inside a
    /// `blocking_join`, is still within whatever span that thread has entered.
    ///
    /// ```
    /// offlane::default_pool().job().without_span().execute(|| println!("refreshing the cache"))?;
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    pub fn without_span(mut self) -> Self {
        self.options.with_span = false;
        self
    }

    /// Names the kind of job, for hooks, events, dumps and [`Stats::labels`](crate::Stats::labels).
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.job().label("resize").execute(|| ())?;
    /// assert_eq!(pool.stats().labels[0].submitted, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn label(mut self, label: impl AsRef<str>) -> Self {
        self.options.origin.label = Some(self.pool.pool().labels.intern(label.as_ref()));
        self
    }

    /// Admits the job even if the queue is full. This is for clean-up from a `Drop`, which can
    /// neither wait nor fail.
    ///
    /// The job is never evicted or shed, and the pool's `max_queue_wait`, `max_bytes` and limit on
    /// a key's queued jobs do not apply. The limits on running jobs do, and a pool that is shut
    /// down still refuses it.
    ///
    /// ```
    /// let pool = offlane::Builder::cached(1).build()?;
    /// let (release, gate) = std::sync::mpsc::channel::<()>();
    /// let _busy = pool.submit(move || gate.recv());
    /// assert!(pool.execute(|| ()).is_err());
    /// pool.job().bypass_queue_limit().execute(|| println!("closing the file"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn bypass_queue_limit(mut self) -> Self {
        self.options.admission = Admission::Forced;
        self
    }
}
