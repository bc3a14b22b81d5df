//! The owner's side of a write queue: accepting bytes, and waiting until they are written.
//!
//! A failed attempt keeps its bytes and is reported once. The next call makes a new attempt, and
//! reports that. So no call that depends on the bytes succeeds until they are written.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, MutexGuard};
use std::task::{Context, Poll, ready};

use tokio::task::coop;

use super::ExitHold;
use super::write_queue::{Call, Sink, State, WriteQueue};
use crate::api::ThreadPoolExecutor;
use crate::base::contain::contain;
use crate::task::JoinHandle;

/// The most bytes that small writes gather behind the batch that is being written.
const MAX_GATHERED: usize = 256 << 10;

/// A short write is only a copy, and giving up the thread costs as much as dozens of them. So this
/// many of them share one unit of the task's budget.
const SHORT_WRITES_PER_UNIT: u8 = 16;
const SHORT_WRITE: usize = 1 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// A longer write is cut to this. No other is split.
    pub(crate) max_write: usize,
    /// Whether several writes may reach the sink as one.
    pub(crate) merge: bool,
}

pub(crate) struct WriteBehind {
    queue: Arc<WriteQueue>,
    /// Awaited for speed alone: a handle can wait for a short job without going to sleep.
    job: Option<JoinHandle<()>>,
    /// How many more short writes the last unit of budget covers.
    prepaid: u8,
}

impl WriteBehind {
    pub(crate) fn new(pool: &ThreadPoolExecutor, sink: &Arc<impl Sink + 'static>) -> Self {
        let sink = Arc::downgrade(sink);
        Self { queue: WriteQueue::new(pool, sink), job: None, prepaid: 0 }
    }

    pub(crate) fn pool(&self) -> &ThreadPoolExecutor {
        &self.queue.pool
    }

    pub(crate) fn call(&self) -> Call {
        Call::new(&self.queue)
    }

    pub(crate) fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
        limits: Limits,
    ) -> Poll<io::Result<usize>> {
        let offered = slices.iter().fold(0, |sum: usize, slice| sum.saturating_add(slice.len()));
        let length = offered.min(limits.max_write);
        if length == 0 {
            return Poll::Ready(Ok(0));
        }
        // A sink that keeps up never makes the task wait, so it has to yield of its own accord.
        let is_prepaid = self.prepaid > 0 && length <= SHORT_WRITE;
        let budget = if is_prepaid { None } else { Some(ready!(coop::poll_proceed(cx))) };
        // A job holds up one runtime's exit, so only that one's writes may count on it.
        let can_join = |state: &State| {
            let is_open = limits.merge && !state.given_up && !state.failed;
            is_open && state.job.as_ref().is_some_and(ExitHold::is_current)
        };
        let has_room = |state: &State| {
            state.bytes.is_empty()
                || state.bytes.len() + length <= MAX_GATHERED.min(limits.max_write)
        };
        let mut joins = false;
        let mut state = ready!(self.poll_state(cx, |state| {
            joins = can_join(state);
            !joins || has_room(state)
        }));
        if joins {
            append(&mut state.bytes, slices, length);
            drop(state);
        } else {
            let is_written = state.is_idle() && state.bytes.is_empty();
            drop(state);
            if !is_written {
                ready!(self.poll_written(cx))?;
            }
            self.start(slices, length)?;
        }
        if let Some(budget) = budget {
            budget.made_progress();
            self.prepaid = SHORT_WRITES_PER_UNIT;
        }
        self.prepaid -= 1;
        Poll::Ready(Ok(length))
    }

    /// Waits until no job or call is under way, and every accepted byte is written.
    pub(crate) fn poll_written(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        loop {
            ready!(self.poll_idle(cx));
            match self.retry()? {
                Some(job) => self.job = Some(job),
                None => return Poll::Ready(Ok(())),
            }
        }
    }

    /// Waits until the sink is at the position that the user sees.
    pub(crate) fn poll_positioned(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_idle(cx));
        if self.is_positioned() { Poll::Ready(Ok(())) } else { self.poll_written(cx) }
    }

    pub(crate) fn is_positioned(&self) -> bool {
        let state = self.queue.state();
        state.is_idle() && (state.bytes.is_empty() || state.read_only)
    }

    /// Waits until no job or call is under way, whatever came of them.
    pub(crate) fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(job) = &mut self.job {
            // The outcome is in the state, also if a spare thread has taken over.
            drop(ready!(Pin::new(job).poll(cx)));
            self.job = None;
        }
        self.poll_state(cx, State::is_idle).map(drop)
    }

    /// [`poll_written`](Self::poll_written) for those who share the owner. Their calls may overlap.
    pub(crate) async fn written(&self) -> io::Result<()> {
        loop {
            self.attempt_ended().await;
            if self.queue.state().is_written() {
                return Ok(());
            }
            self.retry()?;
        }
    }

    /// [`poll_positioned`](Self::poll_positioned) for those who share the owner.
    pub(crate) async fn positioned(&self) -> io::Result<()> {
        self.until(State::is_idle).await;
        if self.is_positioned() { Ok(()) } else { self.written().await }
    }

    pub(crate) async fn attempt_ended(&self) {
        self.until(|state| state.job.is_none()).await;
    }

    /// For the owner's `Drop`. If bytes are unwritten, a job goes on with them, and then drops what
    /// `keep` returns. That must include the sink.
    pub(crate) fn leave_behind<K: Send + 'static>(&mut self, keep: impl FnOnce() -> K) {
        if self.queue.state().is_written() {
            return;
        }
        let kept = Box::new(keep());
        let hold = ExitHold::current();
        let mut state = self.queue.state();
        if state.is_written() {
            return;
        }
        state.left_behind = Some(kept);
        if state.job.is_none() {
            let earlier_error = state.error.take();
            state.job = Some(hold);
            drop(state);
            drop((self.queue.submit(), earlier_error));
        }
    }

    /// For an owner that takes its sink back, and has no way to return an error.
    pub(crate) async fn write_or_lose(&mut self) {
        // The first call may only report an old failure. The second makes a new attempt.
        let _ = poll_fn(|cx| self.poll_written(cx)).await;
        if let Err(error) = poll_fn(|cx| self.poll_written(cx)).await {
            let lost = mem::take(&mut self.queue.state().bytes);
            self.queue.report_loss(lost.len(), &error);
        }
    }

    /// Starts a job with the first bytes. They count as accepted only if the pool takes it.
    fn start(&mut self, slices: &[IoSlice<'_>], length: usize) -> io::Result<()> {
        let hold = ExitHold::current();
        let mut state = self.queue.state();
        append(&mut state.bytes, slices, length);
        state.job = Some(hold);
        drop(state);
        self.job = Some(self.submit().inspect_err(|_| self.queue.state().bytes.clear())?);
        Ok(())
    }

    /// Reports the last attempt's failure, or else makes a new one if bytes are left.
    fn retry(&self) -> io::Result<Option<JoinHandle<()>>> {
        if self.queue.state().is_written() {
            return Ok(None);
        }
        let hold = ExitHold::current();
        let mut state = self.queue.state();
        if let Some(error) = state.error.take() {
            return Err(error);
        }
        if state.job.is_some() || state.bytes.is_empty() {
            return Ok(None);
        }
        state.job = Some(hold);
        drop(state);
        self.submit().map(Some)
    }

    fn submit(&self) -> io::Result<JoinHandle<()>> {
        self.queue.submit().map_err(|refused| {
            self.queue.end_job(self.queue.state());
            refused.withdraw().into()
        })
    }

    fn poll_state(
        &self,
        cx: &Context<'_>,
        mut is_ready: impl FnMut(&State) -> bool,
    ) -> Poll<MutexGuard<'_, State>> {
        loop {
            let state = self.queue.state();
            if is_ready(&state) {
                return Poll::Ready(state);
            }
            // Wakers are user code, so they are cloned and dropped with the lock open.
            drop(state);
            let mut waker = Some(cx.waker().clone());
            let mut state = self.queue.state();
            if !is_ready(&state) {
                mem::swap(&mut state.waker, &mut waker);
                drop(state);
                contain(|| drop(waker));
                return Poll::Pending;
            }
        }
    }

    async fn until(&self, is_ready: impl Fn(&State) -> bool) {
        loop {
            let ended = self.queue.ended.notified();
            if is_ready(&self.queue.state()) {
                return;
            }
            ended.await;
        }
    }
}

/// Appends the first `length` bytes of `slices`.
fn append(bytes: &mut Vec<u8>, slices: &[IoSlice<'_>], length: usize) {
    let end = bytes.len() + length;
    for slice in slices {
        bytes.extend_from_slice(&slice[..slice.len().min(end - bytes.len())]);
    }
}
