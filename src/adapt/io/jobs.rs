//! The pool and the options with which a bridge or a file submits its jobs.

#![cfg_attr(not(feature = "fs"), allow(dead_code, reason = "files and writers use the rest"))]

use std::pin::Pin;
use std::task::{Context, Poll};

use crate::adapt::default_pool::default_pool;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::base::clock::{Clock, NEVER};
use crate::model::{Admission, JoinError, Options, Start};
use crate::task::{ClockHold, JoinHandle, Runtime};

/// Half a file is of no use, so these jobs wait for room, and expire only if their user asks for it.
/// They report the user's call site, which was recorded before any poll.
#[derive(Clone, Debug)]
pub(crate) struct Jobs {
    /// `None` is the default pool. Asking for that fixes it, so it is put off until a job is due.
    pool: Option<ThreadPoolExecutor>,
    options: Options,
}

impl Jobs {
    #[track_caller]
    pub(crate) fn new(job: JobBuilder<'_>) -> Self {
        Self::with(Some(job.pool.clone()), job.options)
    }

    #[track_caller]
    pub(crate) fn on_default_pool() -> Self {
        Self::with(None, Options::new())
    }

    #[track_caller]
    fn with(pool: Option<ThreadPoolExecutor>, options: Options) -> Self {
        let mut options = options.admitted_by(Admission::WaitUnlimited);
        options.max_wait.get_or_insert(NEVER);
        // A delay counts once, and not anew for each job.
        if options.start != Start::NOW {
            options.start = Start::At(options.start.due(Clock::default().now()));
        }
        Self { pool, options: options.located() }
    }

    /// The same, with the caller's call site.
    #[track_caller]
    pub(crate) fn located(&self) -> Self {
        Self { pool: self.pool.clone(), options: self.options.clone().located() }
    }

    /// The same, for work that must not be put off or expire in the queue. A deadline that has
    /// already passed still refuses it.
    pub(crate) fn for_accepted_work(&self) -> Self {
        let mut jobs = self.clone();
        jobs.options.start = Start::NOW;
        jobs.options.max_wait = Some(NEVER);
        if jobs.options.deadline > Clock::default().now() {
            jobs.options.deadline = NEVER;
        }
        jobs
    }

    pub(crate) fn is_daemon(&self) -> bool {
        self.pool().pool().is_daemon()
    }

    pub(crate) fn pool(&self) -> &ThreadPoolExecutor {
        self.pool.as_ref().unwrap_or_else(|| default_pool())
    }

    pub(crate) fn submit<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.enqueue(self.pool().pool().package(&self.options, job))
    }

    /// A bridge's read may block for ever, so its runtime's end does not wait for it. A paused clock does.
    pub(crate) fn read<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let is_due = match self.options.start {
            Start::After(delay) => delay == 0,
            Start::At(moment) => moment <= Clock::default().now(),
        };
        let clock = is_due.then(ClockHold::if_paused).flatten();
        let mut jobs = self.clone();
        jobs.options.holds_runtime = false;
        jobs.submit(move || {
            let output = job();
            clock.into_iter().for_each(ClockHold::pass_to_job);
            output
        })
    }

    pub(crate) fn call<T: Send + 'static>(
        &self,
        effect: Effect,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Call<T> {
        Call { job: self.submit(job), effect }
    }

    /// Gives `job` the caller's context and hold now. The closure that is returned submits it, on any thread.
    pub(crate) fn prepare<T: Send + 'static>(
        self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> impl FnOnce() -> JoinHandle<T> + Send {
        let handle = self.pool().pool().package(&self.options, job);
        let hold = (!self.is_daemon()).then(Runtime::hold_current);
        move || {
            let _hold = hold;
            self.enqueue(handle)
        }
    }

    fn enqueue<T>(&self, handle: JoinHandle<T>) -> JoinHandle<T> {
        self.pool().pool().submit(&handle, &self.options);
        handle
    }
}

/// Decides what becomes of a call that is dropped while it waits for room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It still runs, as on tokio.
    Changes,
    /// It is taken back, so that callers who give up on a disk that hangs leave nothing behind.
    Looks,
}

pub(crate) struct Call<T> {
    job: JoinHandle<T>,
    effect: Effect,
}

impl<T> Future for Call<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.job).poll(cx)
    }
}

impl<T> Drop for Call<T> {
    fn drop(&mut self) {
        if self.effect == Effect::Looks {
            self.job.retract();
        }
    }
}
