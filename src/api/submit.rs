//! The ways to submit a job. Each is a method of both the pool and its job builder.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::owner::Owner;
use super::{JobBuilder, ThreadPoolExecutor};
use crate::model::{Admission, Cause, ErrorKind, JoinError, Options, TrySubmitError};
use crate::runtime::{Permit, Pool, Reserve};
use crate::task::{Boxed, JoinHandle, PendingJob, Plain, discard, is_large};

impl ThreadPoolExecutor {
    /// Starts `job` on the pool, or queues it. If the pool is full, its
    /// [rejection policy](crate::RejectionPolicy) decides, and the handle gives the outcome.
    ///
    /// This never waits for room and never panics.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::Builder::cpu_bound().build()?;
    /// assert_eq!(pool.submit(|| 6 * 7).await?, 42);
    /// # Ok(()) }
    /// ```
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(&self, job: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.pool().submit_plain(job, false)
    }

    /// Like [`submit`](Self::submit), but no policy applies.
    ///
    /// # Errors
    ///
    /// If the pool is full, is shut down or cannot start the thread that the job needs. The error
    /// holds `job`.
    ///
    /// ```
    /// let pool = offlane::Builder::cpu_bound().build()?;
    /// let answer = match pool.try_submit(|| 42) {
    ///     Ok(handle) => handle.blocking_join()?,
    ///     Err(refusal) => refusal.into_inner()(),
    /// };
    /// assert_eq!(answer, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_submit<F, T>(&self, job: F) -> Result<JoinHandle<T>, TrySubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.job().try_submit(job)
    }

    /// Like [`submit`](Self::submit), with no handle. A panic goes to
    /// [`on_unawaited_panic`](crate::Builder::on_unawaited_panic), and a later eviction or expiry
    /// to [`on_rejection`](crate::Builder::on_rejection).
    ///
    /// # Errors
    ///
    /// If the job was refused, except by [`Discard`](crate::RejectionPolicy::Discard).
    ///
    /// ```
    /// let (sender, receiver) = std::sync::mpsc::channel();
    /// offlane::default_pool().execute(move || sender.send(42).unwrap())?;
    /// assert_eq!(receiver.recv()?, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn execute<F>(&self, job: F) -> Result<(), JoinError>
    where
        F: FnOnce() + Send + 'static,
    {
        refusal_of(self.pool().submit_plain(job, false))
    }

    /// Waits for a slot. Waiters are served in order, and `submit` cannot overtake them.
    ///
    /// It is cancel-safe. But a future that is kept and no longer polled keeps its place, and then
    /// its slot. Enough of those, as in a `buffered` stream whose consumer waits for this pool, fill
    /// the pool for ever with no job at all. Unless you need the slot before you have the job, use
    /// [`submit_wait`](Self::submit_wait) or [`wait_for_room`](JobBuilder::wait_for_room).
    ///
    /// # Errors
    ///
    /// `ShutDown`, or `QueueFull` if [`max_waiters`](crate::Builder::max_waiters) are waiting.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::Builder::cached(2).build()?;
    /// let mut handles = Vec::new();
    /// for n in 0..100 {
    ///     handles.push(pool.reserve().await?.submit(move || n));
    /// }
    /// assert_eq!(pool.stats().rejected, 0);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn reserve(&self) -> Reserve {
        self.job().reserve()
    }

    /// When first polled, submits `job` to [wait for room](JobBuilder::wait_for_room), and then waits
    /// for its result. The job moves up and runs even if the future is not polled again.
    ///
    /// Dropping the future before it has a slot drops `job` unrun. Dropping it later detaches the job.
    ///
    /// # Errors
    ///
    /// `ShutDown`, `QueueFull` if [`max_waiters`](crate::Builder::max_waiters) are waiting, or the job's.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::Builder::cached(1).build()?;
    /// let (one, two) = tokio::join!(pool.submit_wait(|| 1), pool.submit_wait(|| 2));
    /// assert_eq!(one? + two?, 3);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn submit_wait<F, T>(
        &self,
        job: F,
    ) -> impl Future<Output = Result<T, JoinError>> + Send + use<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.job().submit_wait(job)
    }

    /// [`reserve`](Self::reserve) for plain threads.
    ///
    /// # Errors
    ///
    /// As for `reserve`. On the pool's own threads it gives `WouldDeadlock` instead of waiting.
    ///
    /// ```
    /// let pool = offlane::Builder::cached(1).build()?;
    /// for line in ["one", "two"] {
    ///     pool.blocking_reserve()?.submit(move || println!("{line}"));
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[track_caller]
    pub fn blocking_reserve(&self) -> Result<Permit, JoinError> {
        self.job().blocking_reserve()
    }

    /// [`submit_wait`](Self::submit_wait) for plain threads.
    ///
    /// # Errors
    ///
    /// As for [`blocking_reserve`](Self::blocking_reserve), then [`JoinHandle::blocking_join`].
    ///
    /// ```
    /// assert_eq!(offlane::default_pool().blocking_submit_wait(|| 42)?, 42);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[track_caller]
    pub fn blocking_submit_wait<F, T>(&self, job: F) -> Result<T, JoinError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        self.job().blocking_submit_wait(job)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::submit`] with these options.
    ///
    /// ```
    /// assert_eq!(offlane::default_pool().job().priority(1).submit(|| 42).blocking_join()?, 42);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn submit<F, T>(self, job: F) -> JoinHandle<T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let (pool, options) = (self.pool.pool(), self.options.located());
        let handle = pool.package(&options, job);
        pool.submit(&handle, &options);
        handle
    }

    /// [`ThreadPoolExecutor::try_submit`] with these options.
    ///
    /// ```
    /// assert!(offlane::default_pool().job().priority(1).try_submit(|| 42).is_ok());
    /// ```
    #[inline]
    #[track_caller]
    pub fn try_submit<F, T>(self, job: F) -> Result<JoinHandle<T>, TrySubmitError<F>>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let options = self.options.located();
        if const { is_large::<F, T>() } {
            self.pool.pool().try_submit(Boxed(Box::new(job)), options, |work| *work.0)
        } else {
            self.pool.pool().try_submit(Plain(job), options, |work| work.0)
        }
    }

    /// [`ThreadPoolExecutor::execute`] with these options.
    ///
    /// ```
    /// offlane::default_pool().job().label("audit").execute(|| println!("logged"))?;
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn execute<F>(self, job: F) -> Result<(), JoinError>
    where
        F: FnOnce() + Send + 'static,
    {
        refusal_of(self.submit(job))
    }

    /// [`ThreadPoolExecutor::reserve`] for a job with these options. A delayed job needs a place in
    /// the queue, so a hand-off pool gives it `QueueFull`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// let permit = offlane::default_pool().job().priority(1).reserve().await?;
    /// assert_eq!(permit.submit(|| 42).await?, 42);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn reserve(self) -> Reserve {
        let reserve = Reserve::new(self.pool.pool(), self.options.located());
        reserve.keeping(self.pool.lane_owner().map(|owner| owner as _))
    }

    /// [`ThreadPoolExecutor::submit_wait`] with these options.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
    /// assert_eq!(offlane::default_pool().job().priority(1).submit_wait(|| 42).await?, 42);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn submit_wait<F, T>(
        self,
        job: F,
    ) -> impl Future<Output = Result<T, JoinError>> + Send + use<F, T>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        let options = self.options.admitted_by(Admission::WaitWithCaller).located();
        // Until it is submitted it must not hold its runtime, even if it bypasses the queue limit.
        let unsubmitted = Options { admission: Admission::WaitWithCaller, ..options.clone() };
        let handle = self.pool.pool().package(&unsubmitted, job);
        let (pool, _lane) = (Arc::clone(self.pool.pool()), self.pool.lane_owner());
        Waiting { handle, unsubmitted: Some(options), pool, _lane }
    }

    /// [`ThreadPoolExecutor::blocking_reserve`] for a job with these options.
    ///
    /// ```
    /// offlane::default_pool().job().label("import").blocking_reserve()?.submit(|| ());
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[track_caller]
    pub fn blocking_reserve(self) -> Result<Permit, JoinError> {
        self.reserve().block().granted()
    }

    /// [`ThreadPoolExecutor::blocking_submit_wait`] with these options.
    ///
    /// ```
    /// assert_eq!(offlane::default_pool().job().label("import").blocking_submit_wait(|| 42)?, 42);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[track_caller]
    pub fn blocking_submit_wait<F, T>(self, job: F) -> Result<T, JoinError>
    where
        F: FnOnce() -> T + Send + 'static,
        T: Send + 'static,
    {
        if !self.pool.pool().needs_this_thread() {
            let options = self.options.admitted_by(Admission::WaitWithCaller);
            return Self { options, ..self }.submit(job).blocking_join();
        }
        let reserve = self.reserve();
        let handle = reserve.package(job);
        reserve.block().spend(&handle);
        handle.blocking_join()
    }
}

impl ThreadPoolExecutor {
    /// Keeps a temporary lane open for a caller who waits. Dropping a pool ends the wait instead.
    fn lane_owner(&self) -> Option<Arc<Owner>> {
        self.pool().is_lane().then(|| Arc::clone(&self.owner))
    }
}

impl PendingJob {
    /// Offers the job to `pool`, with its options. Its handle then works on that pool.
    ///
    /// # Errors
    ///
    /// Gives the job back if `pool` refuses it. As in `try_submit`, it does not wait for room and no
    /// rejection policy applies, so pools that are each other's backup cannot recurse.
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
    pub fn submit_to(self, pool: &ThreadPoolExecutor) -> Result<(), Self> {
        pool.pool().adopt(self)
    }
}

/// Detaches the job, unless the pool has already turned it away.
#[inline]
fn refusal_of(handle: JoinHandle<()>) -> Result<(), JoinError> {
    match handle.error_kind() {
        None | Some(ErrorKind::Discarded | ErrorKind::Panicked | ErrorKind::Aborted) => Ok(()),
        Some(_) => handle.take(),
    }
}

/// The future of `submit_wait`. Its job joins the line when it is first polled.
struct Waiting<T> {
    handle: JoinHandle<T>,
    unsubmitted: Option<Options>,
    pool: Arc<Pool>,
    _lane: Option<Arc<Owner>>,
}

impl<T> Future for Waiting<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(options) = self.unsubmitted.take() {
            self.pool.submit(&self.handle, &options);
        }
        Pin::new(&mut self.handle).poll(cx)
    }
}

/// A job that has no room yet is dropped in its context, as an abort would drop it.
impl<T> Drop for Waiting<T> {
    fn drop(&mut self) {
        match self.unsubmitted {
            Some(_) => discard(self.handle.job(), Cause::Aborted),
            None => self.handle.retract(),
        }
    }
}
