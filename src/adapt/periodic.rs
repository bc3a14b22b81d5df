//! Jobs that repeat. Each run is an ordinary job, submitted when the one before it has ended.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_core::Stream;

use super::{Schedule, wake_driven};
use crate::api::JobBuilder;
use crate::base::clock::Tick;
use crate::base::contain::{Contained, contain};
use crate::base::sync::Mutex;
use crate::model::{BuildError, ErrorKind, JoinError, Options, Start};
use crate::runtime::{Permit, Pool, Reserve, Watch};
use crate::sched::{Claim, Until};
use crate::task::{AbortHandle, JoinHandle};

/// How many unread results are kept.
const HISTORY: usize = 64;

/// The least time from a refused run to the next, or a tiny period would spin on a full pool.
const PAUSE_AFTER_REFUSAL: Tick = 1_000_000;

/// A run gives `None` if it found the series detached.
type Run<T> = JoinHandle<Option<T>>;

struct Status<T> {
    unread: VecDeque<Run<T>>,
    reader: Option<Waker>,
    detached: bool,
    ended: bool,
    aborted: bool,
    current_run: Option<AbortHandle>,
    /// Set while the series waits outside the queue.
    series: Option<Waker>,
}

impl<T> Status<T> {
    /// Takes out the oldest result if one more would be too many.
    fn make_room(&mut self) -> Option<Run<T>> {
        (self.unread.len() >= HISTORY).then(|| self.unread.pop_front()).flatten()
    }
}

impl JobBuilder<'_> {
    /// Runs `job` again and again on `schedule`, each time with these options. The first run is due
    /// after the [`delay`](Self::delay), or now. Runs never overlap.
    ///
    /// The next run waits in the queue as a delayed job. If the queue has no room for it, it is
    /// offered when it is due instead. A run that is refused or expires is reported like any job,
    /// no policy applies to it, and the series goes on.
    ///
    /// The series ends with shutdown, with a [panic](Schedule::continue_after_panic), or if no timer
    /// thread can be started: that error is its last item. [`Periodic::abort`] ends it without one.
    ///
    /// # Errors
    ///
    /// If the schedule's period is zero.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// use offlane::{MissedTicks, Schedule};
    ///
    /// let pool = offlane::Builder::single().build()?;
    /// let mut beats = 0;
    /// let schedule = Schedule::fixed_rate(std::time::Duration::from_millis(20), MissedTicks::Skip);
    /// let mut heartbeat = pool.job().label("heartbeat").repeat(schedule, move || { beats += 1; beats })?;
    /// while heartbeat.join_next().await.unwrap()? < 3 {}
    /// heartbeat.abort();
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn repeat<F, T>(self, schedule: Schedule, job: F) -> Result<Periodic<T>, BuildError>
    where
        F: FnMut() -> T + Send + 'static,
        T: Send + 'static,
    {
        if schedule.period == 0 {
            let problem = "a periodic job's period is zero; give it one above zero";
            return Err(BuildError::new(
                crate::model::BuildErrorKind::InvalidValue,
                &self.pool.pool().common.name,
                problem,
            ));
        }
        let status = Arc::new(Mutex::new(Status {
            unread: VecDeque::new(),
            reader: None,
            detached: false,
            ended: false,
            aborted: false,
            current_run: None,
            series: None,
        }));
        let pool = self.pool.pool();
        let series = Series {
            pool: Arc::clone(pool),
            options: self.options.located(),
            schedule,
            status: Arc::clone(&status),
        };
        wake_driven::start(pool, series.run(Arc::new(Mutex::new(Contained::new(Box::new(job))))));
        Ok(Periodic { status })
    }
}

/// Runs take turns with it, so its lock is never contended.
type SharedJob<T> = Arc<Mutex<Contained<Box<dyn FnMut() -> T + Send>>>>;

struct Series<T> {
    pool: Arc<Pool>,
    options: Options,
    schedule: Schedule,
    status: Arc<Mutex<Status<T>>>,
}

impl<T: Send + 'static> Series<T> {
    async fn run(self, job: SharedJob<T>) {
        let clock = self.pool.clock();
        let began = clock.now();
        // A start that has passed means now, and leaves no ticks to catch up on.
        let mut due = self.options.start.due(clock, began).max(began);
        let last_run = loop {
            let options = Options { start: Start::at_tick(due, clock), ..self.options.clone() };
            let permit = Reserve::new(&self.pool, options.clone()).now_or_never();
            if permit.is_none() && !self.pool.is_shut_down() {
                self.sleep_until(due).await;
            }
            let Some(run) = self.submit(&job, permit, &options) else { break None };
            poll_fn(|cx| run.poll_finished(cx.waker())).await;

            let now = clock.now();
            due = match run.error_kind() {
                None => self.schedule.next(due, now),
                Some(ErrorKind::Panicked) if self.schedule.survives_panics => {
                    self.schedule.next(due, now)
                }
                Some(ErrorKind::Aborted) => break None,
                Some(ErrorKind::Panicked | ErrorKind::ShutDown) => break Some(run),
                // Only without a timer thread does a run end before it is due.
                Some(_) if now < due => break Some(run),
                Some(_) => self.schedule.next(due, now).max(now + PAUSE_AFTER_REFUSAL),
            };
            self.report(Some(run), false);
        };
        drop(job);
        self.report(last_run, true);
    }

    /// Returns `None` if the series has been aborted.
    fn submit(
        &self,
        job: &SharedJob<T>,
        permit: Option<Permit>,
        options: &Options,
    ) -> Option<Run<T>> {
        if self.status.lock().aborted {
            return None;
        }
        let (job, status) = (Arc::clone(job), Arc::clone(&self.status));
        let run = self.pool.package(options, move || {
            let value = (**job.lock())();
            // Unwanted results are dropped here, while the worker still counts as busy.
            let mut status = status.lock();
            let (oldest, wanted) = (status.make_room(), !status.detached);
            drop((status, oldest));
            wanted.then_some(value)
        });
        match permit {
            Some(permit) => permit.spend(&run),
            None => self.pool.submit(&run, options, Claim::Try),
        }
        let mut status = self.status.lock();
        let (previous, aborted) = (status.current_run.replace(run.abort_handle()), status.aborted);
        drop((status, previous));
        if aborted {
            run.abort();
        }
        Some(run)
    }

    async fn sleep_until(&self, due: Tick) {
        let mut alarm = Watch::new(&self.pool, Until::Terminated, due);
        poll_fn(|cx| {
            let mut status = self.status.lock();
            if status.aborted {
                return Poll::Ready(());
            }
            status.series = Some(cx.waker().clone());
            drop(status);
            alarm.poll(cx.waker())
        })
        .await;
        self.status.lock().series = None;
    }

    /// A result that nobody will read is dropped with its handle, which reports an unread panic.
    fn report(&self, mut run: Option<Run<T>>, ended: bool) {
        let mut status = self.status.lock();
        let oldest = run.is_some().then(|| status.make_room());
        if !status.detached {
            status.unread.extend(run.take());
        }
        status.ended = ended;
        let reader = status.reader.take();
        drop((status, run, oldest));
        contain(|| reader.map(Waker::wake));
    }
}

/// A series from [`repeat`](JobBuilder::repeat): a [`Stream`] of each run's result, which ends when
/// the series does.
///
/// The series never waits for its reader: the latest 64 unread results are kept. Dropping this
/// detaches it, and it runs until the pool shuts down. Failures also reach the pool's hooks, events
/// and stats.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::BuildError> {
/// let schedule = offlane::Schedule::fixed_delay(std::time::Duration::from_secs(60));
/// let mut series = offlane::default_pool().job().repeat(schedule, || panic!("broken"))?;
/// assert!(series.join_next().await.unwrap().unwrap_err().is_panic());
/// assert!(series.join_next().await.is_none());
/// # Ok(()) }
/// ```
pub struct Periodic<T> {
    status: Arc<Mutex<Status<T>>>,
}

impl<T> Periodic<T> {
    /// The oldest unread result, or `None` once the series has ended. It is cancel-safe.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let schedule = offlane::Schedule::fixed_delay(std::time::Duration::from_secs(60));
    /// let mut series = offlane::default_pool().job().repeat(schedule, || "swept")?;
    /// assert_eq!(series.join_next().await.unwrap()?, "swept");
    /// # Ok(()) }
    /// ```
    pub async fn join_next(&mut self) -> Option<Result<T, JoinError>> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// Ends the series. A waiting run is aborted. A running one has its token set and gives its
    /// result. It may be called from the job itself.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::BuildError> {
    /// let hour = std::time::Duration::from_secs(3600);
    /// let mut series = offlane::default_pool().job().delay(hour).repeat(offlane::Schedule::fixed_delay(hour), || ())?;
    /// series.abort();
    /// assert!(series.join_next().await.is_none());
    /// # Ok(()) }
    /// ```
    pub fn abort(&self) {
        let mut status = self.status.lock();
        status.aborted = true;
        let (run, series) = (status.current_run.take(), status.series.take());
        drop(status);
        if let Some(run) = run {
            run.abort();
        }
        if let Some(series) = series {
            series.wake();
        }
    }
}

impl<T> Stream for Periodic<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let waker = cx.waker().clone();
        let mut status = self.status.lock();
        let run = status.unread.pop_front();
        if run.is_some() || status.ended {
            drop(status);
            return Poll::Ready(run.and_then(|run| run.take().transpose()));
        }
        let replaced = status.reader.replace(waker);
        drop((status, replaced));
        Poll::Pending
    }
}

impl<T> Drop for Periodic<T> {
    fn drop(&mut self) {
        let mut status = self.status.lock();
        status.detached = true;
        let leftovers = (std::mem::take(&mut status.unread), status.reader.take());
        drop((status, leftovers));
    }
}

impl<T> fmt::Debug for Periodic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic").finish_non_exhaustive()
    }
}
