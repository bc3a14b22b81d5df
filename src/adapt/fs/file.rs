//! An open file: making one, the calls on it as a whole, and taking it apart.

use std::fs::{self, Metadata, Permissions};
use std::future::poll_fn;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use super::closing::Closing;
use super::descriptor::Descriptor;
use super::file_io::Cursor;
use super::{FileTimes, Fs, OpenOptions};
use crate::adapt::io::{WriteBehind, job};
use crate::api::ThreadPoolExecutor;

const DEFAULT_MAX_BUF_SIZE: usize = 2 << 20;

/// An open file that is read, written and sought through tokio's traits. All three are cancel-safe.
///
/// # Writing
///
/// A write copies its bytes and returns. They reach the file in order and with no flush, also if the
/// file is dropped or its pool shut down, and dropping the runtime waits for them. Writes to a
/// regular file may be merged. Only `flush` tells whether they succeeded, and after it, dropping the
/// file closes it at once.
///
/// A write that fails keeps its bytes. A later call reports the error, and each call after that
/// tries the bytes again, and fails until they are written.
///
/// # Reading ahead
///
/// From the second read in a row, a regular file is read ahead: by up to 256 KiB, or 2 MiB for a
/// reader who empties that within 2 ms. If another process, or `std::fs`, overwrites or truncates those
/// bytes, reads can give the old ones for up to 50 ms. A change through this module is seen at once,
/// and so are bytes that are appended. But a read that was cancelled may have gone ahead, and the
/// next read then gets what it found.
///
/// After a seek or a flush, reads start afresh. [`try_clone`](Self::try_clone) and asking for the raw
/// descriptor or handle end reading ahead for good.
#[doc = example!(
    "let mut file = File::options().read(true).write(true).open(&path).await?;",
    "assert_eq!(file.read_u8().await?, b'h');",
    "file.write_all(b\"ullo\").await?;",
    "file.flush().await?;",
    "assert_eq!(fs::read_to_string(&path).await?, \"hullo\");",
)]
pub struct File {
    /// `None` once `into_std` has taken it.
    descriptor: Option<Arc<Descriptor>>,
    pub(super) writes: WriteBehind,
    pub(super) cursor: Cursor,
    pub(super) max_buf_size: usize,
}

impl File {
    pub(super) fn new(pool: &ThreadPoolExecutor, descriptor: Descriptor) -> Self {
        let descriptor = Arc::new(descriptor);
        Self {
            writes: WriteBehind::new(pool, &descriptor),
            descriptor: Some(descriptor),
            cursor: Cursor::default(),
            max_buf_size: DEFAULT_MAX_BUF_SIZE,
        }
    }

    pub(super) fn descriptor(&self) -> &Arc<Descriptor> {
        self.descriptor.as_ref().expect("taken only from a file that is being consumed")
    }

    /// Makes `call` into a job's closure, which writes and `into_std` wait for.
    pub(super) fn lend<T, F>(&self, call: F) -> impl FnOnce() -> T + Send + use<T, F>
    where
        F: FnOnce(&Descriptor) -> T + Send,
    {
        // The descriptor is let go first, whether the closure runs or not.
        let in_order = (Arc::clone(self.descriptor()), self.writes.call());
        move || {
            let in_order = in_order;
            call(&in_order.0)
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Descriptor) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        job(self.writes.pool()).submit_wait(self.lend(call)).await?
    }

    /// Opens a file for reading. See [`std::fs::File::open`].
    #[doc = example!("assert_eq!(File::open(&path).await?.read_u8().await?, b'h');")]
    pub async fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Fs::DEFAULT.open(path).await
    }

    /// Opens a file for writing, created or emptied. See [`std::fs::File::create`].
    #[doc = example!("File::create(&path).await?.write_all(b\"new\").await?;")]
    pub async fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        Fs::DEFAULT.create(path).await
    }

    /// Creates a file for reading and writing, unless it exists. See [`std::fs::File::create_new`].
    #[doc = example!("assert!(File::create_new(&path).await.is_err());")]
    pub async fn create_new<P: AsRef<Path>>(path: P) -> io::Result<Self> {
        Fs::DEFAULT.create_new(path).await
    }

    /// The same as [`OpenOptions::new`].
    #[doc = example!("File::options().append(true).open(&path).await?.write_u8(b'!').await?;")]
    #[must_use]
    pub fn options() -> OpenOptions {
        OpenOptions::new()
    }

    /// Takes over an open file. A duplicate that was made of it earlier shares its position, and sees
    /// that run ahead while this one is being read.
    #[doc = example!("File::from_std(tempfile::tempfile()?).write_all(b\"scratch\").await?;")]
    pub fn from_std(std: fs::File) -> Self {
        Fs::DEFAULT.from_std(std)
    }

    /// Writes what is outstanding, and waits until the disk has the contents and the metadata.
    #[doc = example!("File::create(&path).await?.sync_all().await?;")]
    pub async fn sync_all(&self) -> io::Result<()> {
        self.writes.written().await?;
        self.run(|file| file.std.sync_all()).await
    }

    /// Like [`sync_all`](Self::sync_all), but may leave out metadata that reading does not need.
    #[doc = example!("File::create(&path).await?.sync_data().await?;")]
    pub async fn sync_data(&self) -> io::Result<()> {
        self.writes.written().await?;
        self.run(|file| file.std.sync_data()).await
    }

    /// Cuts the file to `size`, or fills it up with zeros. The position stays where it is.
    #[doc = example!(
        "File::options().write(true).open(&path).await?.set_len(4).await?;",
        "assert_eq!(fs::read(&path).await?, b\"hell\");",
    )]
    pub async fn set_len(&self, size: u64) -> io::Result<()> {
        self.writes.positioned().await?;
        self.descriptor().give_back();
        self.run(move |file| file.changed(file.std.set_len(size))).await
    }

    /// The file's metadata, after the writes so far.
    #[doc = example!("assert_eq!(File::open(&path).await?.metadata().await?.len(), 5);")]
    pub async fn metadata(&self) -> io::Result<Metadata> {
        self.after_writes(|file| file.std.metadata()).await
    }

    /// A second handle with the same position, which reads, writes and seeks of either one move.
    /// Flush one before using the other.
    #[doc = example!(
        "let mut file = File::open(&path).await?;",
        "let mut twin = file.try_clone().await?;",
        "assert_eq!([file.read_u8().await?, twin.read_u8().await?], *b\"he\");",
    )]
    pub async fn try_clone(&self) -> io::Result<Self> {
        self.writes.positioned().await?;
        let twin = self.run(|file| {
            let twin = Descriptor::from(file.share().try_clone()?);
            twin.share();
            twin.id();
            Ok(twin)
        });
        let mut twin = Self::new(self.writes.pool(), twin.await?);
        twin.max_buf_size = self.max_buf_size;
        Ok(twin)
    }

    /// Waits for what is under way, and returns the file at the position that this one has.
    ///
    /// Bytes that cannot be written are lost, so call `flush` first to hear of them. So are those
    /// that a cancelled read took from a pipe.
    #[doc = example!(
        "let mut file = File::open(&path).await?;",
        "file.read_u8().await?;",
        "assert_eq!(std::io::read_to_string(file.into_std().await)?, \"ello\");",
    )]
    pub async fn into_std(mut self) -> fs::File {
        let _ = poll_fn(|cx| self.cursor.poll_job(cx)).await;
        self.writes.write_or_lose().await;
        self.take_std()
    }

    /// [`into_std`](Self::into_std) without waiting.
    ///
    /// # Errors
    ///
    /// Gives the file back if something is under way, or bytes would be lost.
    #[doc = example!("assert!(File::open(&path).await?.try_into_std().is_ok());")]
    #[allow(clippy::result_large_err, reason = "tokio's signature")]
    pub fn try_into_std(mut self) -> Result<fs::File, Self> {
        if self.writes.is_positioned() && self.descriptor().give_back() {
            return Ok(self.take_std());
        }
        Err(self)
    }

    /// No job or call may be under way.
    fn take_std(&mut self) -> fs::File {
        self.descriptor().give_back();
        let descriptor = self.descriptor.take().and_then(Arc::into_inner);
        descriptor.expect("jobs let go of the descriptor before they end").std
    }

    /// Changes the file's permissions. See [`std::fs::File::set_permissions`].
    #[doc = example!(
        "let file = File::create(&path).await?;",
        "file.set_permissions(dir.metadata()?.permissions()).await?;",
    )]
    pub async fn set_permissions(&self, perm: Permissions) -> io::Result<()> {
        self.after_writes(|file| file.changed(file.std.set_permissions(perm))).await
    }

    /// Changes the file's timestamps, after the writes so far. See [`std::fs::File::set_times`].
    #[doc = example!(
        "let times = FileTimes::new().set_accessed(std::time::UNIX_EPOCH);",
        "File::create(&path).await?.set_times(times).await?;",
    )]
    pub async fn set_times(&self, times: FileTimes) -> io::Result<()> {
        self.after_writes(move |file| file.changed(file.std.set_times(times.0))).await
    }

    /// [`set_times`](Self::set_times) for the time of modification alone.
    #[doc = example!("File::create(&path).await?.set_modified(std::time::UNIX_EPOCH).await?;")]
    pub async fn set_modified(&self, time: SystemTime) -> io::Result<()> {
        self.set_times(FileTimes::new().set_modified(time)).await
    }

    /// For calls that failed writes do not stand in the way of.
    async fn after_writes<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Descriptor) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.writes.attempt_ended().await;
        self.run(call).await
    }

    /// The most bytes that one read or write moves, and that are read ahead. Default: 2 MiB.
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

impl Drop for File {
    fn drop(&mut self) {
        if let Some(descriptor) = &self.descriptor {
            descriptor.give_back();
            self.writes.leave_behind(|| Closing::new(descriptor));
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("File");
        fields.field("std", &self.descriptor().std).field("pool", &self.writes.pool().name());
        fields.finish_non_exhaustive()
    }
}
