//! A future as a job.

use std::pin::Pin;

use futures_task::{FutureObj, Spawn, SpawnError};

use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::model::{ErrorKind, Options};
use crate::task::{JoinHandle, Polled};

impl ThreadPoolExecutor {
    /// Polls `future` on the pool, for CPU-heavy work that has to await. It holds a thread only
    /// during a poll, and counts against [`max_futures`](crate::Builder::max_futures) until it ends.
    ///
    /// It is admitted once, as by [`submit`](Self::submit), except that `CallerRuns` refuses it. Its
    /// timers and sockets stay on the caller's runtime, and **a `tokio::spawn` inside it still goes
    /// to that event loop**.
    ///
    /// An abort, a deadline, [`shutdown_now`](Self::shutdown_now) or the end of its runtime drops it
    /// when its poll returns, or at once if it has no thread. A graceful shutdown waits for it.
    /// Dropping the handle detaches it.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::Builder::cpu_bound().build()?;
    /// let (sender, mut chunks) = tokio::sync::mpsc::channel::<Vec<u8>>(4);
    /// let checksum = pool.spawn(async move {
    ///     let mut sum = 0;
    ///     while let Some(chunk) = chunks.recv().await {
    ///         sum += chunk.into_iter().map(u64::from).sum::<u64>();
    ///     }
    ///     sum
    /// });
    /// sender.send(vec![40, 2]).await?;
    /// drop(sender);
    /// assert_eq!(checksum.await?, 42);
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.job().spawn_boxed(Box::pin(future), false)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::spawn`] with these options. The key, priority and label apply to each
    /// poll; the bytes and the deadline to its whole life; a delay and `max_queue_wait` to its start.
    ///
    /// ```
    /// let answer = offlane::default_pool().job().key("tenant 7").spawn(async { 6 * 7 });
    /// assert_eq!(answer.blocking_join()?, 42);
    /// # Ok::<(), offlane::JoinError>(())
    /// ```
    #[track_caller]
    pub fn spawn<F>(self, future: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        self.spawn_boxed(Box::pin(future), false)
    }

    /// If it `needs_reader`, it waits for whoever has its handle.
    #[track_caller]
    pub(super) fn spawn_boxed<T: Send + 'static>(
        self,
        future: Pin<Box<dyn Future<Output = T> + Send>>,
        needs_reader: bool,
    ) -> JoinHandle<T> {
        let (pool, options) =
            (self.pool.pool(), Options { is_future: true, ..self.options.located() });
        let submit = |handle: &JoinHandle<T>| {
            if needs_reader {
                handle.header().note_need_of_reader();
            }
            pool.submit(handle, &options);
        };
        Polled::spawn(future, pool.is_daemon(), |work| pool.package_work(&options, work), submit)
    }
}

/// For libraries that take a spawner. They read any error as a shutdown, so a future that finds the
/// pool full [waits for room](JobBuilder::wait_for_room). Past
/// [`max_waiters`](crate::Builder::max_waiters) it is refused.
///
/// ```
/// use futures::task::SpawnExt;
///
/// let answer = offlane::default_pool().spawn_with_handle(async { 42 })?;
/// assert_eq!(futures::executor::block_on(answer), 42);
/// # Ok::<(), futures::task::SpawnError>(())
/// ```
impl Spawn for ThreadPoolExecutor {
    #[track_caller]
    fn spawn_obj(&self, future: FutureObj<'static, ()>) -> Result<(), SpawnError> {
        match self.job().wait_for_room().spawn(future).error_kind() {
            None | Some(ErrorKind::Panicked) => Ok(()),
            Some(_) => Err(SpawnError::shutdown()),
        }
    }

    fn status(&self) -> Result<(), SpawnError> {
        if self.pool().is_shut_down() { Err(SpawnError::shutdown()) } else { Ok(()) }
    }
}
