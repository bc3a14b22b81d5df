//! Options for one job.

use std::time::{Duration, Instant};

use super::ThreadPoolExecutor;
use crate::base::clock::ticks;
use crate::model::{Options, Start};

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
    /// Starts a job with options: priority, delay, deadline, label.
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
        self.options.start = Start::After(delay);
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
        self.options.start = Start::At(moment);
        self
    }

    /// The job gives [`Expired`](crate::ErrorKind::Expired) if it has been due this long without
    /// starting. It replaces the [pool's limit](crate::Builder::max_queue_wait), and
    /// `Duration::MAX` lifts that. Waiting for a permit does not count.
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
    /// The job is never evicted or shed, and the pool's `max_queue_wait` does not apply. The thread
    /// limit does, and a pool that is shut down still refuses it.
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
        self.options.forced = true;
        self
    }
}
