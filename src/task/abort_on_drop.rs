//! A handle that takes its job with it.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::JoinHandle;
use crate::model::JoinError;

/// A [`JoinHandle`] that aborts its job when dropped. It derefs to the handle, for `id`, `abort`
/// and the rest.
///
/// ```
/// # #[tokio::main] async fn main() {
/// use std::time::Duration;
///
/// let job = offlane::spawn_blocking(|| offlane::CancellationToken::current().sleep(Duration::MAX));
/// // Giving up drops the handle, which ends the job's sleep.
/// assert!(tokio::time::timeout(Duration::from_millis(1), job.abort_on_drop()).await.is_err());
/// # }
/// ```
#[must_use = "dropping it aborts the job"]
pub struct AbortOnDrop<T> {
    /// Emptied only by `detach`.
    handle: Option<JoinHandle<T>>,
}

const NOT_DETACHED: &str = "`detach` consumes the guard";

impl<T> AbortOnDrop<T> {
    /// Gives the plain handle back, so that the job runs on if that is dropped.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let guard = pool.job().delay(std::time::Duration::from_secs(3600)).submit(|| ()).abort_on_drop();
    /// drop(guard.detach());
    /// assert_eq!(pool.stats().queued, 1);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn detach(mut self) -> JoinHandle<T> {
        let mut handle = self.handle.take().expect(NOT_DETACHED);
        handle.set_awaited(false);
        handle
    }
}

impl<T> AbortOnDrop<T> {
    /// Until its next poll, dropping it does not mean that a caller has given up.
    pub(crate) fn note_answered(&mut self) {
        self.handle.as_mut().expect(NOT_DETACHED).set_awaited(false);
    }
}

impl<T> std::ops::Deref for AbortOnDrop<T> {
    type Target = JoinHandle<T>;

    fn deref(&self) -> &JoinHandle<T> {
        self.handle.as_ref().expect(NOT_DETACHED)
    }
}

impl<T> Future for AbortOnDrop<T> {
    type Output = Result<T, JoinError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(self.handle.as_mut().expect(NOT_DETACHED)).poll(cx)
    }
}

impl<T> Drop for AbortOnDrop<T> {
    fn drop(&mut self) {
        if let Some(handle) = &mut self.handle {
            handle.leave(true);
            handle.abort();
        }
    }
}

impl<T> fmt::Debug for AbortOnDrop<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AbortOnDrop").field(&**self).finish()
    }
}

impl<T> JoinHandle<T> {
    /// Makes dropping the handle abort the job, so that a caller who leaves frees its slot.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// drop(pool.job().delay(std::time::Duration::from_secs(3600)).submit(|| ()).abort_on_drop());
    /// assert_eq!(pool.stats().queued, 0);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn abort_on_drop(self) -> AbortOnDrop<T> {
        AbortOnDrop { handle: Some(self) }
    }
}
