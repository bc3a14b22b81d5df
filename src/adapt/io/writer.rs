//! A blocking writer as an async one.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncSeek, AsyncWrite};

use super::inner::{Inner, panicked_earlier};
use super::{ExitHold, Limits, Sink, WriteBehind, job, seek_while_busy};
use crate::api::ThreadPoolExecutor;
use crate::task::AbortOnDrop;

const LIMITS: Limits = Limits { max_write: 256 << 10, merge: true };

enum Done {
    Flush,
    Seek(u64),
}

/// The [`AsyncWrite`] from [`writer`](ThreadPoolExecutor::writer). It seeks if its writer does.
///
/// Accepted bytes reach the blocking writer in order, with no flush. That holds if this is dropped
/// or the pool is shut down, and dropping the runtime waits for them. The blocking writer is then
/// dropped on the pool. Only `flush` and `shutdown` call its own `flush`.
///
/// A write that fails keeps its bytes. A later call reports the error, and each call after that
/// tries the bytes again, and fails until they are written. After a panic or a shutdown, writes and
/// flushes give an error of kind `Other`.
///
/// ```
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// use tokio::io::AsyncWriteExt;
///
/// let mut writer = offlane::default_pool().writer(std::io::Cursor::new([0; 2]));
/// writer.write_all(b"too long").await?;
/// assert!(writer.flush().await.is_err());
/// assert!(writer.flush().await.is_err());
/// # Ok(()) }
/// ```
pub struct Writer<W: Send + 'static> {
    writes: WriteBehind,
    job: Option<AbortOnDrop<io::Result<Done>>>,
    inner: Arc<Inner<W>>,
    sought: u64,
}

impl<W: Write + Send> Sink for Inner<W> {
    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.with(|writer| writer.write(bytes)).ok_or_else(panicked_earlier)?
    }
}

impl ThreadPoolExecutor {
    /// Runs a blocking writer on the pool. Needs the feature `fs`.
    ///
    /// A write copies its bytes and returns. Those that arrive while a job is writing are merged for
    /// the next, up to 256 KiB, and then the caller waits. Its jobs wait for room.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// use tokio::io::AsyncWriteExt;
    ///
    /// let mut out = offlane::default_pool().writer(std::io::stdout());
    /// out.write_all(b"printed on the pool\n").await?;
    /// out.flush().await?;
    /// # Ok(()) }
    /// ```
    pub fn writer<W: Write + Send + 'static>(&self, writer: W) -> Writer<W> {
        let inner = Inner::new(self, writer);
        Writer { writes: WriteBehind::new(self, &inner), job: None, inner, sought: 0 }
    }
}

impl<W: Send + 'static> Writer<W> {
    /// Waits until the accepted bytes are written, and returns the blocking writer, unflushed. This
    /// works after a shutdown too.
    ///
    /// # Errors
    ///
    /// If they cannot be written, or the writer has panicked. To keep the writer for another try,
    /// call `flush` first.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// use tokio::io::AsyncWriteExt;
    ///
    /// let mut writer = offlane::default_pool().writer(Vec::new());
    /// writer.write_all(b"kept").await?;
    /// assert_eq!(writer.into_inner().await?, b"kept");
    /// # Ok(()) }
    /// ```
    pub async fn into_inner(mut self) -> io::Result<W> {
        let last_call = poll_fn(|cx| self.poll_job(cx)).await;
        poll_fn(|cx| self.writes.poll_written(cx)).await?;
        self.inner.take().ok_or_else(|| last_call.err().unwrap_or_else(panicked_earlier))
    }

    fn start(&mut self, call: impl FnOnce(&mut W) -> io::Result<Done> + Send + 'static) {
        let inner = Arc::clone(&self.inner);
        let call = move || inner.with(call).ok_or_else(panicked_earlier)?;
        self.job = Some(job(&self.inner.pool).submit(call).abort_on_drop());
    }

    /// Waits until no flush or seek is under way. Returns whether that ended a flush.
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(false)) };
        let done = ready!(Pin::new(job).poll(cx));
        self.job = None;
        let Done::Seek(position) = done?? else { return Poll::Ready(Ok(true)) };
        self.sought = position;
        Poll::Ready(Ok(false))
    }
}

impl<W: Write + Send + 'static> AsyncWrite for Writer<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_job(cx))?;
        self.writes.poll_write(cx, slices, LIMITS)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !ready!(self.poll_job(cx))? {
            ready!(self.writes.poll_written(cx))?;
            self.start(|writer| writer.flush().map(|()| Done::Flush));
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl<W: Seek + Send + 'static> AsyncSeek for Writer<W> {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        if self.job.is_some() || !self.writes.is_positioned() {
            return Err(seek_while_busy());
        }
        self.start(move |writer| writer.seek(target).map(Done::Seek));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        ready!(self.poll_job(cx))?;
        self.writes.poll_written(cx).map_ok(|()| self.sought)
    }
}

impl<W: Send + 'static> Drop for Writer<W> {
    fn drop(&mut self) {
        // A writer's destructor may write too, as that of a `BufWriter` does.
        let _ = self.inner.outlived_by.set(Box::new(ExitHold::current()));
        self.writes.leave_behind(|| Arc::clone(&self.inner));
    }
}

impl<W: Send + 'static> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("pool", &self.inner.pool.name()).finish_non_exhaustive()
    }
}
