//! A blocking reader as an async one.

use std::future::poll_fn;
use std::io::{self, Read, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use tokio::io::{AsyncRead, AsyncSeek, ReadBuf};

use super::inner::{Inner, panicked_earlier};
use super::{Buffer, before_unread, job, seek_while_busy};
use crate::api::ThreadPoolExecutor;
use crate::task::{AbortOnDrop, CancellationToken};

const MAX_READ: usize = 1 << 20;

enum Done {
    Read(Buffer),
    Seek(u64),
    /// A reader that heeds the token may give nothing, which is not the end of its data. The next
    /// job then reports the shutdown.
    CutShort,
}

/// The [`AsyncRead`] from [`reader`](ThreadPoolExecutor::reader). It seeks if its reader does.
///
/// Reading is cancel-safe: the next read gets the bytes. After a panic or a shutdown every call is
/// an error of kind `Other`. Dropping it drops the blocking reader on the pool.
///
/// ```
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// use std::io::{Cursor, SeekFrom};
/// use tokio::io::{AsyncReadExt, AsyncSeekExt};
///
/// let mut reader = offlane::default_pool().reader(Cursor::new([1, 2, 3]));
/// reader.seek(SeekFrom::End(-1)).await?;
/// assert_eq!(reader.read_u8().await?, 3);
/// # Ok(()) }
/// ```
pub struct Reader<R: Send + 'static> {
    job: Option<AbortOnDrop<io::Result<Done>>>,
    inner: Arc<Inner<R>>,
    /// Has bytes left only after a cancelled read.
    buffer: Buffer,
    sought: u64,
}

impl ThreadPoolExecutor {
    /// Runs a blocking reader on the pool. Needs the feature `fs`.
    ///
    /// Each read is one job, for as many bytes as were asked for, up to 1 MiB. Nothing is read ahead,
    /// so put tokio's `BufReader` around it for small reads. Its jobs wait for room.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// use tokio::io::AsyncReadExt;
    ///
    /// let mut text = String::new();
    /// offlane::default_pool().reader("slow bytes".as_bytes()).read_to_string(&mut text).await?;
    /// assert_eq!(text, "slow bytes");
    /// # Ok(()) }
    /// ```
    pub fn reader<R: Read + Send + 'static>(&self, reader: R) -> Reader<R> {
        Reader { job: None, inner: Inner::new(self, reader), buffer: Buffer::default(), sought: 0 }
    }
}

impl<R: Send + 'static> Reader<R> {
    /// Waits for a call that is under way. Returns the reader, and the bytes that a cancelled read
    /// took from it, if any. This works after a shutdown too.
    ///
    /// # Errors
    ///
    /// If the reader has panicked.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// use tokio::io::AsyncReadExt;
    ///
    /// let mut reader = offlane::default_pool().reader("head:body".as_bytes());
    /// reader.read_exact(&mut [0; 5]).await?;
    /// assert_eq!(reader.into_inner().await?, ("body".as_bytes(), vec![]));
    /// # Ok(()) }
    /// ```
    pub async fn into_inner(mut self) -> io::Result<(R, Vec<u8>)> {
        let last_call = poll_fn(|cx| self.poll_job(cx)).await;
        match self.inner.take() {
            Some(reader) => Ok((reader, self.buffer.unread().to_vec())),
            None => Err(last_call.err().unwrap_or_else(panicked_earlier)),
        }
    }

    fn start(&mut self, call: impl FnOnce(&mut R) -> io::Result<Done> + Send + 'static) {
        let inner = Arc::clone(&self.inner);
        let call = move || inner.with(call).ok_or_else(panicked_earlier)?;
        self.job = Some(job(&self.inner.pool).submit(call).abort_on_drop());
    }

    /// Waits until no job is under way. Returns whether that ended a read.
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(false)) };
        let done = ready!(Pin::new(job).poll(cx));
        self.job = None;
        Poll::Ready(Ok(match done?? {
            Done::Read(buffer) => {
                self.buffer = buffer;
                true
            }
            Done::Seek(position) => {
                self.buffer.clear();
                self.sought = position;
                false
            }
            Done::CutShort => false,
        }))
    }
}

impl<R: Read + Send + 'static> AsyncRead for Reader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while target.remaining() > 0 {
            if ready!(self.poll_job(cx))? || !self.buffer.unread().is_empty() {
                self.buffer.move_to(target);
                break;
            }
            let (mut buffer, size) =
                (mem::take(&mut self.buffer), target.remaining().min(MAX_READ));
            self.start(move |reader| {
                buffer.fill(reader, size)?;
                let is_cut_short =
                    buffer.unread().is_empty() && CancellationToken::current().is_cancelled();
                Ok(if is_cut_short { Done::CutShort } else { Done::Read(buffer) })
            });
        }
        Poll::Ready(Ok(()))
    }
}

impl<R: Seek + Send + 'static> AsyncSeek for Reader<R> {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        if self.job.is_some() {
            return Err(seek_while_busy());
        }
        let target = before_unread(target, self.buffer.unread().len())?;
        self.start(move |reader| reader.seek(target).map(Done::Seek));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        self.poll_job(cx).map_ok(|_| self.sought)
    }
}

impl<R: Send + 'static> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").field("pool", &self.inner.pool.name()).finish_non_exhaustive()
    }
}
