//! The awaitable handle.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use super::answered::note_answer;
use super::awaited::{is_polling, note_awaited};
use super::cell::Join;
use super::header::{DETACHED, QUICK, UNJUDGED};
use super::{AbortHandle, Cell, Header, Job, Work, current_pool, with_budget, withdraw};
use crate::model::{Cause, ErrorKind, JobId, JoinError, Outcome};

/// A set is polled again whenever one of its jobs ends, so a few at a time are enough.
const MOST_NOTED: usize = 64;

#[cold]
fn already_taken() -> ! {
    panic!("JoinHandle polled after completion")
}

/// A job's result, as a future. The job runs whether or not this is awaited, and dropping it
/// detaches the job; see [`abort_on_drop`](Self::abort_on_drop) and
/// [`auto_shed`](crate::Builder::auto_shed). In an overload, a poll may refuse a job that has not
/// started, and then gives the error.
///
/// Awaiting `&mut handle` is cancel-safe. Polling after the result was taken panics.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// let handle = offlane::spawn_blocking(|| 6 * 7);
/// assert_eq!(handle.await?, 42);
/// # Ok(()) }
/// ```
pub struct JoinHandle<T> {
    cell: Arc<dyn Join<T>>,
    /// Somebody has waited for it, so dropping it means that they have left.
    awaited: bool,
}

impl<T> JoinHandle<T> {
    #[inline]
    pub(crate) fn new<W: Work<Output = T>>(cell: Arc<Cell<W>>) -> Self {
        Self { cell, awaited: false }
    }

    #[inline]
    pub(crate) fn header(&self) -> &Header {
        self.cell.header()
    }

    #[inline]
    pub(crate) fn job(&self) -> Arc<dyn Job> {
        Arc::clone(&self.cell).into_job()
    }

    /// Waits for the result without taking it, spinning or spending budget.
    pub(crate) fn poll_finished(&self, waker: &Waker) -> Poll<()> {
        if self.is_finished() || self.cell.register(waker, true) {
            Poll::Ready(())
        } else {
            note_awaited(|| self.job());
            Poll::Pending
        }
    }

    /// If a future on a pool is being polled, it waits for these jobs.
    pub(crate) fn note_all_awaited<'a>(handles: impl Iterator<Item = &'a Self>)
    where
        T: 'a,
    {
        let handles = is_polling().then_some(handles).into_iter().flatten();
        handles.take(MOST_NOTED).for_each(|handle| note_awaited(|| handle.job()));
    }

    /// The same as [`poll_finished`](Self::poll_finished) for a caller who takes the result next, and so would hear of a refusal.
    #[inline]
    pub(crate) fn poll_or_refuse(&self, waker: &Waker) -> Poll<()> {
        // The waker comes first, or a request for a judgement could fall in between.
        let polled = self.poll_finished(waker);
        if polled.is_ready() || !self.is_unjudged() {
            return polled;
        }
        self.header().clear(UNJUDGED);
        current_pool(&*self.job()).judge(self.header());
        self.poll_finished(waker)
    }

    #[inline]
    pub(crate) fn is_unjudged(&self) -> bool {
        self.header().has(UNJUDGED)
    }

    /// The error that a finished job would give.
    pub(crate) fn error_kind(&self) -> Option<ErrorKind> {
        self.is_finished().then(|| self.cell.error_kind()).flatten()
    }

    /// Takes the result of a finished job.
    #[inline]
    pub(crate) fn take(&self) -> Result<T, JoinError> {
        let mut result = None;
        self.cell.take(&mut result);
        result.unwrap_or_else(|| already_taken())
    }

    /// The same, and cheaper if the pool has let go of the job.
    #[inline]
    fn take_as_owner(&mut self) -> Result<T, JoinError> {
        let is_alone = Arc::strong_count(&self.cell) == 1;
        let mut result = None;
        match is_alone.then(|| Arc::get_mut(&mut self.cell)).flatten() {
            Some(cell) => cell.take_alone(&mut result),
            None => self.cell.take(&mut result),
        }
        result.unwrap_or_else(|| already_taken())
    }

    /// Cancels the job. If it has not started, it never will: its closure is dropped and its slot
    /// freed at once, and the handle gives [`ErrorKind::Aborted`]. If it is running, its
    /// [`CancellationToken`](crate::CancellationToken) is set, and the handle gives whatever it
    /// returns. For a [`spawn_blocking`](crate::spawn_blocking) job, another thread drops the closure.
    /// A future is dropped at once, or when its poll returns.
    ///
    /// ```
    /// let job = offlane::default_pool().job().delay(std::time::Duration::from_secs(3600)).submit(|| ());
    /// job.abort();
    /// assert_eq!(job.blocking_join().unwrap_err().kind(), offlane::ErrorKind::Aborted);
    /// ```
    pub fn abort(&self) {
        if !self.is_finished() {
            withdraw(&self.job(), Outcome::Aborted);
        }
    }

    /// Aborts the job only if it is queued, and says whether it was.
    pub(crate) fn abort_unstarted(&self) -> bool {
        !self.is_finished() && current_pool(&*self.job()).cancel(self.header(), Outcome::Aborted)
    }

    /// Drops the job unrun and uncounted, if it is still waiting for room.
    pub(crate) fn retract(&self) {
        if !self.is_finished() {
            current_pool(&*self.job()).retract(self.header());
        }
    }

    /// Says whether dropping the handle means that a caller has left. Polling it does so too.
    pub(crate) fn set_awaited(&mut self, awaited: bool) {
        self.awaited = awaited;
    }

    /// Tells the pool that the caller has left, if there was one. It may be that it `aborts` next.
    #[inline]
    pub(super) fn leave(&mut self, aborts: bool) {
        if std::mem::take(&mut self.awaited) && !self.is_finished() {
            current_pool(&*self.job()).abandon(self.header(), aborts);
        }
    }

    /// Counts as a caller leaving, for an adapter that aborts the job next.
    pub(crate) fn give_up(&self) {
        if !self.is_finished() {
            current_pool(&*self.job()).abandon(self.header(), true);
        }
    }

    /// A handle that can abort the job but not await it.
    ///
    /// ```
    /// let job = offlane::spawn_blocking(|| ());
    /// assert_eq!(job.abort_handle().id(), job.id());
    /// ```
    #[must_use]
    pub fn abort_handle(&self) -> AbortHandle {
        AbortHandle::of_job(self.job())
    }

    /// Whether the result is ready, or has been taken.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// let mut job = offlane::spawn_blocking(|| ());
    /// (&mut job).await?;
    /// assert!(job.is_finished());
    /// # Ok(()) }
    /// ```
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.header().is_done()
    }

    /// The job's id.
    ///
    /// ```
    /// println!("started job {}", offlane::spawn_blocking(|| ()).id());
    /// ```
    pub fn id(&self) -> JobId {
        self.header().id
    }

    /// Blocks this thread until the result is ready. For plain threads and jobs; in async code it
    /// would stall the runtime, so `.await` the handle there.
    ///
    /// Called from a job of the same pool, it runs the joined job right here if no other thread
    /// can take it, so that nested jobs finish even on one thread.
    ///
    /// # Errors
    ///
    /// The job's error. Or [`ErrorKind::WouldDeadlock`], with the job detached, if jobs of one pool
    /// would wait for each other in a circle, or if the pool's own thread calls this outside a job,
    /// as from a waker or a thread hook.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let inner = pool.clone();
    /// let outer = pool.submit(move || inner.submit(|| 21).blocking_join().map(|half| half * 2));
    /// assert_eq!(outer.blocking_join()??, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn blocking_join(self) -> Result<T, JoinError> {
        self.block_until_finished()?;
        self.take()
    }

    /// Returns whether to look again soon, instead of waiting to be woken.
    #[inline]
    fn wait_awake(&self, can_yield: bool) -> bool {
        self.header().has(QUICK) && {
            let common = self.cell.first_pool().common();
            common.join_spin.wait(self.header(), &common.clock, can_yield)
        }
    }

    pub(crate) fn block_until_finished(&self) -> Result<(), JoinError> {
        self.wait_awake(false);
        if self.is_finished() {
            return Ok(());
        }
        let job = self.job();
        if current_pool(&*job).block_until_done(&job) {
            Ok(())
        } else {
            Err(JoinError::new(self.id(), &job.first_pool().common().name, Cause::WouldDeadlock))
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.set_awaited(true);
        let finished = with_budget(cx, |cx| {
            // tokio's deferred wake would not do: it never comes while another executor's
            // `block_on` holds the runtime's thread.
            if self.wait_awake(true) {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            self.poll_or_refuse(cx.waker())
        });
        ready!(finished);
        let result = self.take_as_owner();
        note_answer(result.is_ok());
        Poll::Ready(result)
    }
}

impl<T> futures_core::FusedFuture for JoinHandle<T> {
    fn is_terminated(&self) -> bool {
        self.header().has(DETACHED)
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if !self.header().has(DETACHED) {
            self.leave(false);
            self.cell.detach();
        }
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("id", &self.id()).finish()
    }
}

impl<T> UnwindSafe for JoinHandle<T> {}
impl<T> RefUnwindSafe for JoinHandle<T> {}
