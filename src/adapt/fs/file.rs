//! An open file.
//!
//! It has one read, write, seek or `set_len` under way at most, and every call first waits for that.
//! A call that is cancelled leaves its job running, and only a later call of the same kind reports
//! the job's error. A write's error is never dropped in that way.

use std::fmt;
use std::fs::{self, Metadata, Permissions};
use std::future::poll_fn;
use std::io::{self, IoSlice, SeekFrom};
use std::panic::UnwindSafe;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use tokio::sync::{Mutex, MutexGuard, RwLock};

use super::closing::Closing;
use super::descriptor::Descriptor;
use super::file_times::FileTimes;
use crate::adapt::io::{Call, Effect, Jobs, MAX_TRANSFER, WriteBehind, seek_while_busy};

enum Done {
    Read(io::Result<()>),
    Seek(io::Result<u64>),
}

#[derive(Default)]
struct State {
    writes: WriteBehind,
    job: Option<Call<Done>>,
    /// Where the last seek ended.
    sought: u64,
}

impl State {
    /// Waits until nothing is under way. The error is the pool's, for a job that did not run.
    fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<Done>>> {
        ready!(self.writes.poll_idle(cx));
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(None)) };
        let done = ready!(Pin::new(job).poll(cx));
        self.job = None;
        if let Ok(Done::Seek(Ok(position))) = done {
            self.sought = position;
        }
        Poll::Ready(Ok(Some(done?)))
    }

    fn poll_seek(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(match ready!(self.poll_idle(cx))? {
            Some(Done::Seek(result)) => result,
            _ => Ok(self.sought),
        })
    }

    fn is_busy(&self) -> bool {
        self.job.is_some() || self.writes.is_writing()
    }
}

/// An open file that is read, written and sought through tokio's traits.
///
/// Like tokio's, it has no buffer: each read and write is one job and one system call of that size.
/// Put tokio's `BufReader` or `BufWriter` around it for small ones. Both are cancel-safe.
///
/// A write copies its bytes and returns, and the next call waits until they are written. That
/// happens also if the file is dropped or its pool shut down, and dropping the runtime waits for it.
///
/// The bytes of a write that fails are dropped, and the next write, flush, sync or shutdown gives
/// the error. Flushes and syncs go on giving it until a later write, seek or `set_len`.
#[doc = example!(
    "let mut file = File::options().read(true).write(true).open(&path).await?;",
    "assert_eq!(file.read_u8().await?, b'h');",
    "file.write_all(b\"ullo\").await?;",
    "file.flush().await?;",
    "assert_eq!(fs::read_to_string(&path).await?, \"hullo\");",
)]
pub struct File {
    descriptor: Arc<Descriptor>,
    /// Reads, writes and seeks report the place where the file was opened.
    jobs: Jobs,
    state: Mutex<State>,
    /// Read-locked by each job but a write, also one whose call was cancelled, for `into_std` to wait on.
    loans: Arc<RwLock<()>>,
    max_buf_size: usize,
}

impl File {
    pub(super) fn new(jobs: Jobs, descriptor: Descriptor) -> Self {
        Self {
            descriptor: Arc::new(descriptor),
            jobs,
            state: Mutex::default(),
            loans: Arc::default(),
            max_buf_size: MAX_TRANSFER,
        }
    }

    pub(super) fn std(&self) -> &fs::File {
        self.descriptor.std()
    }

    /// Takes over an open file.
    #[doc = example!("File::from_std(tempfile::tempfile()?).write_all(b\"scratch\").await?;")]
    #[track_caller]
    pub fn from_std(std: fs::File) -> Self {
        Self::new(Jobs::on_default_pool(), Descriptor::new(std))
    }

    async fn idle(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().await;
        drop(poll_fn(|cx| state.poll_idle(cx)).await);
        state
    }

    /// Makes `call` into a job's closure, which `into_std` waits for.
    fn lend<T, F>(&self, call: F) -> impl FnOnce() -> T + Send + use<T, F>
    where
        F: FnOnce(&Descriptor) -> T + Send,
    {
        let loan = Arc::clone(&self.loans).try_read_owned().expect("only `into_std` excludes it");
        // The descriptor is let go first, whether the closure runs or not.
        let in_order = (Arc::clone(&self.descriptor), loan);
        move || {
            let in_order = in_order;
            call(&in_order.0)
        }
    }

    fn start(&mut self, effect: Effect, call: impl FnOnce(&Descriptor) -> Done + Send + 'static) {
        self.state.get_mut().job = Some(self.jobs.call(effect, self.lend(call)));
    }

    /// Runs a call that leaves the position and the contents alone, after what is under way.
    #[track_caller]
    fn run<T: Send + 'static>(
        &self,
        effect: Effect,
        call: impl FnOnce(&Descriptor) -> io::Result<T> + Send + 'static,
    ) -> impl Future<Output = io::Result<T>> {
        let jobs = self.jobs.located();
        async move {
            drop(self.idle().await);
            jobs.call(effect, self.lend(call)).await?
        }
    }

    #[track_caller]
    fn sync(&self, call: fn(&fs::File) -> io::Result<()>) -> impl Future<Output = io::Result<()>> {
        // It runs after a failed write too, for the sake of the bytes before that.
        let synced = self.run(Effect::Changes, move |file| call(file.std()));
        async move {
            let synced = synced.await;
            self.state.lock().await.writes.check().and(synced)
        }
    }

    /// Writes what is outstanding, and waits until the disk has the contents and the metadata.
    #[doc = example!("File::create(&path).await?.sync_all().await?;")]
    #[track_caller]
    pub fn sync_all(&self) -> impl Future<Output = io::Result<()>> {
        self.sync(fs::File::sync_all)
    }

    /// Like [`sync_all`](Self::sync_all), but may leave out metadata that reading does not need.
    #[doc = example!("File::create(&path).await?.sync_data().await?;")]
    #[track_caller]
    pub fn sync_data(&self) -> impl Future<Output = io::Result<()>> {
        self.sync(fs::File::sync_data)
    }

    /// Cuts the file to `size`, or fills it up with zeros. The position stays where it is.
    #[doc = example!(
        "File::options().write(true).open(&path).await?.set_len(4).await?;",
        "assert_eq!(fs::read(&path).await?, b\"hell\");",
    )]
    #[track_caller]
    pub fn set_len(&self, size: u64) -> impl Future<Output = io::Result<()>> {
        let jobs = self.jobs.located();
        async move {
            let mut state = self.idle().await;
            state.writes.move_on();
            let sought = state.sought;
            // It counts as a seek, since it may move the OS's position back.
            let call = self.lend(move |file| Done::Seek(file.set_len(size).map(|()| sought)));
            state.job = Some(jobs.call(Effect::Changes, call));
            poll_fn(|cx| state.poll_seek(cx)).await.map(drop)
        }
    }

    /// The file's metadata, after the writes so far.
    #[doc = example!("assert_eq!(File::open(&path).await?.metadata().await?.len(), 5);")]
    #[track_caller]
    pub fn metadata(&self) -> impl Future<Output = io::Result<Metadata>> {
        self.run(Effect::Looks, |file| file.std().metadata())
    }

    /// A second handle with the same position, which reads, writes and seeks of either one move.
    /// Flush one before using the other.
    #[doc = example!(
        "let mut file = File::open(&path).await?;",
        "let mut twin = file.try_clone().await?;",
        "assert_eq!([file.read_u8().await?, twin.read_u8().await?], *b\"he\");",
    )]
    #[track_caller]
    pub fn try_clone(&self) -> impl Future<Output = io::Result<Self>> {
        let jobs = self.jobs.located();
        let twin = self.run(Effect::Looks, |file| file.try_clone());
        async move {
            let mut twin = Self::new(jobs, twin.await?);
            twin.max_buf_size = self.max_buf_size;
            Ok(twin)
        }
    }

    /// Waits for what is under way, and returns the file.
    ///
    /// Call `flush` first to hear of a write that failed. Bytes that a cancelled read has taken are
    /// lost, as with tokio's.
    #[doc = example!(
        "let mut file = File::open(&path).await?;",
        "file.read_u8().await?;",
        "assert_eq!(std::io::read_to_string(file.into_std().await)?, \"ello\");",
    )]
    pub async fn into_std(self) -> fs::File {
        drop(self.idle().await);
        drop(self.loans.write().await);
        self.take_std()
    }

    /// [`into_std`](Self::into_std) without waiting.
    ///
    /// # Errors
    ///
    /// Gives the file back if something is under way, or a write has failed and no call has reported that.
    #[doc = example!("assert!(File::open(&path).await?.try_into_std().is_ok());")]
    #[allow(clippy::result_large_err, reason = "tokio's signature")]
    pub fn try_into_std(mut self) -> Result<fs::File, Self> {
        let writes = &self.state.get_mut().writes;
        // In this order, because a write lets go of the descriptor before it records its failure.
        let is_written = !writes.is_writing() && !writes.has_unreported_failure();
        if is_written && Arc::strong_count(&self.descriptor) == 1 {
            return Ok(self.take_std());
        }
        Err(self)
    }

    /// No job may be under way.
    fn take_std(self) -> fs::File {
        let descriptor = Arc::clone(&self.descriptor);
        drop(self);
        Arc::into_inner(descriptor).expect("jobs let go of the descriptor as they end").into_std()
    }

    /// Changes the file's permissions. See [`std::fs::File::set_permissions`].
    #[doc = example!(
        "let file = File::create(&path).await?;",
        "file.set_permissions(dir.metadata()?.permissions()).await?;",
    )]
    #[track_caller]
    pub fn set_permissions(&self, perm: Permissions) -> impl Future<Output = io::Result<()>> {
        self.run(Effect::Changes, |file| file.std().set_permissions(perm))
    }

    /// Changes the file's timestamps, after the writes so far. See [`std::fs::File::set_times`].
    #[doc = example!(
        "let times = FileTimes::new().set_accessed(std::time::UNIX_EPOCH);",
        "File::create(&path).await?.set_times(times).await?;",
    )]
    #[track_caller]
    pub fn set_times(&self, times: FileTimes) -> impl Future<Output = io::Result<()>> {
        self.run(Effect::Changes, move |file| file.change(|std| std.set_times(times.0)))
    }

    /// [`set_times`](Self::set_times) for the time of modification alone.
    #[doc = example!("File::create(&path).await?.set_modified(std::time::UNIX_EPOCH).await?;")]
    #[track_caller]
    pub fn set_modified(&self, time: SystemTime) -> impl Future<Output = io::Result<()>> {
        self.set_times(FileTimes::new().set_modified(time))
    }

    /// The most bytes that one read or write moves. Default: 2 MiB.
    ///
    /// # Panics
    ///
    /// If `max_buf_size` is 0.
    #[doc = example!(
        "let mut file = File::open(&path).await?;",
        "file.set_max_buf_size(2);",
        "assert_eq!(file.read(&mut [0; 5]).await?, 2);",
    )]
    #[track_caller]
    pub fn set_max_buf_size(&mut self, max_buf_size: usize) {
        assert!(max_buf_size > 0, "max_buf_size is 0, so no byte could move; set it to 1 or more");
        self.max_buf_size = max_buf_size;
    }

    /// What [`set_max_buf_size`](Self::set_max_buf_size) has set.
    #[doc = example!("assert_eq!(File::open(&path).await?.max_buf_size(), 2 << 20);")]
    pub fn max_buf_size(&self) -> usize {
        self.max_buf_size
    }
}

impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        loop {
            let done = ready!(self.state.get_mut().poll_idle(cx))?;
            let had_bytes = self.descriptor.take_unread(target);
            if let Some(Done::Read(result)) = done {
                return Poll::Ready(result);
            }
            if had_bytes || target.remaining() == 0 {
                return Poll::Ready(Ok(()));
            }
            let size = target.remaining().min(self.max_buf_size);
            self.start(Effect::Looks, move |file| Done::Read(file.read(size)));
        }
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { descriptor, jobs, state, max_buf_size, .. } = self.get_mut();
        let state = state.get_mut();
        // A failure that is known by now need not wait for a cancelled read.
        state.writes.report()?;
        drop(ready!(state.poll_idle(cx)));
        let descriptor = Arc::clone(descriptor);
        let write = move |rest: &mut &[u8]| descriptor.write(rest);
        Poll::Ready(state.writes.start(jobs, slices, *max_buf_size, write))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let state = self.state.get_mut();
        drop(ready!(state.poll_idle(cx)));
        Poll::Ready(state.writes.check())
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        let state = self.state.get_mut();
        if state.is_busy() {
            return Err(seek_while_busy());
        }
        state.writes.move_on();
        self.start(Effect::Changes, move |file| Done::Seek(file.seek(target)));
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        self.state.get_mut().poll_seek(cx)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let writes = &mut self.state.get_mut().writes;
        let must_list = writes.is_writing() && self.descriptor.may_be_regular();
        let closing = must_list.then(|| Closing::new(&self.descriptor));
        let descriptor = Arc::clone(&self.descriptor);
        writes.leave(&self.jobs, move |failure| {
            // Calls that wait for the file must find it marked and closed.
            if let Some(error) = failure {
                descriptor.mark_lost(error);
            }
            drop(descriptor);
            drop(closing);
        });
    }
}

impl UnwindSafe for File {}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("std", self.std()).finish_non_exhaustive()
    }
}
