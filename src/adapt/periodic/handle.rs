//! Jobs that repeat, as the caller sees them.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_core::Stream;

use super::Schedule;
use super::series::{self, Control, Results};
use crate::api::JobBuilder;
use crate::base::contain::drop_contained;
use crate::base::sync::Mutex;
use crate::model::{BuildError, BuildErrorKind, JoinError};
use crate::task::{AbortHandle, Abortable};

impl JobBuilder<'_> {
    /// Runs `job` again and again on `schedule`, each time with these options. The first run is due
    /// after the [`delay`](Self::delay), or now. Runs never overlap.
    ///
    /// The next run waits in the queue as a delayed job. If the queue has no room for it, it is
    /// offered when it is due instead. A run that is refused or expires is reported like any job,
    /// no policy applies to it, and the series goes on. The run after a refused one waits for room.
    ///
    /// The series ends with shutdown, at its [`deadline`](Self::deadline), with a
    /// [panic](Schedule::continue_after_panic), or if no timer thread can be started: that error is
    /// its last item. [`Periodic::abort`] ends it without one.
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
                BuildErrorKind::InvalidValue,
                &self.pool.pool().common.name,
                problem,
            ));
        }
        let (control, results) =
            series::start(self.pool.pool(), self.options.located(), schedule, job);
        Ok(Periodic { control, results })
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
    control: Arc<Control>,
    results: Arc<Mutex<Results<T>>>,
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
        self.control.abort();
    }

    /// A handle that can [`abort`](Self::abort) the series from elsewhere, even after this has been
    /// dropped. It is finished once the series has ended, and its id is no run's.
    ///
    /// ```
    /// let hour = std::time::Duration::from_secs(3600);
    /// let hourly = offlane::default_pool().job().delay(hour).repeat(offlane::Schedule::fixed_delay(hour), || ())?;
    /// let remote = hourly.abort_handle();
    /// drop(hourly);
    /// remote.abort();
    /// assert!(remote.is_finished());
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    #[must_use]
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle::of(Arc::clone(&self.control) as _)
    }
}

impl<T> Stream for Periodic<T> {
    type Item = Result<T, JoinError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let waker = cx.waker().clone();
        let mut results = self.results.lock();
        let run = results.unread.pop_front();
        if run.is_some() || self.control.is_finished() {
            drop(results);
            return Poll::Ready(run.and_then(|run| run.take().transpose()));
        }
        let replaced = results.reader.replace(waker);
        drop(results);
        drop_contained(replaced);
        Poll::Pending
    }
}

impl<T> Drop for Periodic<T> {
    fn drop(&mut self) {
        let mut results = self.results.lock();
        results.detached = true;
        let (unread, reader) = (std::mem::take(&mut results.unread), results.reader.take());
        drop((results, unread));
        drop_contained(reader);
    }
}

impl<T> fmt::Debug for Periodic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Periodic").finish_non_exhaustive()
    }
}
