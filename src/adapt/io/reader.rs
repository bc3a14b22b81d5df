//! A blocking reader as an async one.

use std::future::poll_fn;
use std::io::{self, Read, Seek, SeekFrom};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use tokio::io::{AsyncRead, AsyncSeek, ReadBuf};

use super::buffer::{Buffer, before_unread, seek_while_busy};
use super::inner::{Inner, panicked_earlier};
use super::jobs::Jobs;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::task::{AbortOnDrop, CancellationToken};

const MAX_READ: usize = 1 << 20;

/// How a job ended. If its call was cancelled, only a call of the same kind reports its error.
enum Done {
    Read(io::Result<Buffer>),
    Seek(io::Result<u64>),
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
    #[track_caller]
    pub fn reader<R: Read + Send + 'static>(&self, reader: R) -> Reader<R> {
        self.job().reader(reader)
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::reader`], whose jobs all have these options. A delay counts once, from
    /// this call. A read or seek that misses the deadline or `max_queue_wait` is an error.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// use tokio::io::AsyncReadExt;
    ///
    /// let mut upload = offlane::default_pool().job().key("tenant 7").reader("text".as_bytes());
    /// assert_eq!(upload.read_u8().await?, b't');
    /// # Ok(()) }
    /// ```
    #[track_caller]
    pub fn reader<R: Read + Send + 'static>(self, reader: R) -> Reader<R> {
        let inner = Inner::new(Jobs::new(self), reader);
        Reader { job: None, inner, buffer: Buffer::default(), sought: 0 }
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

    fn start(&mut self, call: impl FnOnce(&mut R) -> Done + Send + 'static) {
        let inner = Arc::clone(&self.inner);
        let call = move || inner.with(call).ok_or_else(panicked_earlier);
        self.job = Some(self.inner.jobs().read(call).abort_on_drop());
    }

    /// Waits until no job is under way. What a read has found goes to `self.buffer`.
    fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Done>>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let done = ready!(Pin::new(job).poll(cx));
        self.job = None;
        let mut done = done??;
        match &mut done {
            Done::Read(Ok(buffer)) => mem::swap(&mut self.buffer, buffer),
            Done::Seek(Ok(position)) => {
                self.buffer.clear();
                self.sought = *position;
            }
            _ => {}
        }
        Poll::Ready(Ok(Some(done)))
    }
}

impl<R: Read + Send + 'static> AsyncRead for Reader<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        while target.remaining() > 0 {
            if let Some(Done::Read(result)) = ready!(self.poll_job(cx))? {
                result?;
                break;
            }
            if !self.buffer.unread().is_empty() {
                break;
            }
            let mut buffer = mem::take(&mut self.buffer);
            let size = target.remaining().min(MAX_READ);
            self.start(move |reader| {
                let filled = buffer.fill(reader, size);
                let is_empty = filled.is_ok() && buffer.unread().is_empty();
                if is_empty && CancellationToken::current().is_cancelled() {
                    return Done::CutShort;
                }
                Done::Read(filled.map(|()| buffer))
            });
        }
        self.buffer.move_to(target);
        Poll::Ready(Ok(()))
    }
}

impl<R: Seek + Send + 'static> AsyncSeek for Reader<R> {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        if self.job.is_some() {
            return Err(seek_while_busy());
        }
        let target = before_unread(target, self.buffer.unread().len())?;
        self.start(move |reader| Done::Seek(reader.seek(target)));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(match ready!(self.poll_job(cx))? {
            Some(Done::Seek(result)) => result,
            _ => Ok(self.sought),
        })
    }
}

impl<R: Send + 'static> fmt::Debug for Reader<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("pool", &self.inner.jobs().pool().name())
            .finish_non_exhaustive()
    }
}
