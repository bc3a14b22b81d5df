//! A blocking writer as an async one.

use std::fmt;
use std::future::poll_fn;
use std::io::{self, IoSlice, Seek, SeekFrom, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncSeek, AsyncWrite};

use super::buffer::{MAX_TRANSFER, seek_while_busy};
use super::inner::{Inner, panicked_earlier};
use super::jobs::Jobs;
use super::write_behind::{WriteBehind, write_all};
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::task::JoinHandle;

enum Done {
    Flush,
    /// If the call was cancelled, only another seek reports its error.
    Seek(io::Result<u64>),
}

/// The [`AsyncWrite`] from [`writer`](ThreadPoolExecutor::writer). It seeks if its writer does.
///
/// Accepted bytes reach the blocking writer in order, with no flush. That holds if this is dropped
/// or the pool is shut down, and dropping the runtime waits for them. The blocking writer is then
/// dropped on the pool. Only `flush` and `shutdown` call its own `flush`.
///
/// The bytes of a write that fails are dropped, and the next write, flush or shutdown gives the
/// error. Flushes go on giving it until a later write or seek. After a panic or a shutdown of the
/// pool, writes and flushes give an error of kind `Other`.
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
    job: Option<JoinHandle<io::Result<Done>>>,
    inner: Arc<Inner<W>>,
    sought: u64,
}

impl ThreadPoolExecutor {
    /// Runs a blocking writer on the pool. Needs the feature `fs`.
    ///
    /// A write copies up to 2 MiB and returns, and the next waits until they are written. Each is one
    /// job, so put tokio's `BufWriter` around it for small writes. Its jobs wait for room.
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
    #[track_caller]
    pub fn writer<W: Write + Send + 'static>(&self, writer: W) -> Writer<W> {
        self.job().writer(writer)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::writer`], whose jobs all have these options. Calls after the deadline
    /// fail, but a write that was accepted is never delayed and never expires.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// use tokio::io::AsyncWriteExt;
    ///
    /// let mut export = offlane::default_pool().job().key("tenant 7").priority(-1).writer(Vec::new());
    /// export.write_all(b"rows").await?;
    /// assert_eq!(export.into_inner().await?, b"rows");
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn writer<W: Write + Send + 'static>(self, writer: W) -> Writer<W> {
        let inner = Inner::new(Jobs::new(self), writer);
        Writer { writes: WriteBehind::default(), job: None, inner, sought: 0 }
    }
}

impl<W: Send + 'static> Writer<W> {
    /// Waits until the accepted bytes are written, and returns the blocking writer, unflushed. This
    /// works after a shutdown too.
    ///
    /// # Errors
    ///
    /// If a write has failed and no call has reported that, or the writer has panicked. To get the
    /// writer back after a failed write, call `flush` first.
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
        let last_call = poll_fn(|cx| self.poll_idle(cx)).await;
        self.writes.report()?;
        self.inner.take().ok_or_else(|| last_call.err().unwrap_or_else(panicked_earlier))
    }

    fn start(&mut self, call: impl FnOnce(&mut W) -> io::Result<Done> + Send + 'static) {
        let inner = Arc::clone(&self.inner);
        let call = move || inner.with(call).ok_or_else(panicked_earlier)?;
        self.job = Some(self.inner.jobs().submit(call));
    }

    /// Waits until no job is under way. A flush writes too, so any call reports its error.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Done>>> {
        ready!(self.writes.poll_idle(cx));
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let done = ready!(Pin::new(job).poll(cx));
        self.job = None;
        Poll::Ready(Ok(Some(done??)))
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
        ready!(self.poll_idle(cx))?;
        if self.inner.has_panicked() {
            self.writes.report()?;
            return Poll::Ready(Err(panicked_earlier()));
        }
        let Self { writes, inner, .. } = &mut *self;
        let in_job = Arc::clone(inner);
        Poll::Ready(writes.start(inner.jobs(), slices, MAX_TRANSFER, move |rest| {
            in_job.with(|writer| write_all(writer, rest)).ok_or_else(panicked_earlier)?
        }))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !matches!(ready!(self.poll_idle(cx))?, Some(Done::Flush)) {
            self.writes.check()?;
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
        if self.job.is_some() || self.writes.is_writing() {
            return Err(seek_while_busy());
        }
        self.writes.move_on();
        self.start(move |writer| Ok(Done::Seek(writer.seek(target))));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        if let Some(Done::Seek(result)) = ready!(self.poll_idle(cx))? {
            self.sought = result?;
        }
        Poll::Ready(Ok(self.sought))
    }
}

impl<W: Send + 'static> Drop for Writer<W> {
    fn drop(&mut self) {
        self.writes.leave(self.inner.jobs(), drop);
    }
}

impl<W: Send + 'static> fmt::Debug for Writer<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer")
            .field("pool", &self.inner.jobs().pool().name())
            .finish_non_exhaustive()
    }
}
