//! The pool that calls run on.

use std::path::Path;
use std::{fs, io};

use super::descriptor::Descriptor;
use super::dir_builder::DirBuilder;
use super::file::File;
use super::open_options::OpenOptions;
use crate::adapt::io::Jobs;
use crate::api::{JobBuilder, ThreadPoolExecutor};

/// All of [`offlane::fs`](super) on one pool or lane, from [`fs`](ThreadPoolExecutor::fs). Files and
/// directories that it opens stay on that pool. Clones are cheap.
#[doc = example!(
    "let disk: Fs = pool.fs();",
    "assert_eq!(disk.read(&path).await?, b\"hello\");",
)]
#[derive(Clone, Debug)]
pub struct Fs {
    jobs: Jobs,
}

impl ThreadPoolExecutor {
    /// File calls on this pool, so that a disk that hangs takes only its threads. Needs the feature `fs`.
    #[doc = example!(
        "let archive = offlane::Builder::io_bound().name(\"archive\").max_threads(4).build()?;",
        "assert_eq!(archive.fs().read_to_string(&path).await?, \"hello\");",
    )]
    pub fn fs(&self) -> Fs {
        self.job().fs()
    }
}

impl JobBuilder<'_> {
    /// [`ThreadPoolExecutor::fs`], whose jobs all have these options, also those of the files and
    /// directories that it opens. With a [`key`](Self::key), one tenant's calls cannot fill the queue.
    ///
    /// A delay counts once, from this call. A call that misses the deadline or `max_queue_wait` is
    /// an error, but a write that a [`File`] has accepted is never delayed and never expires.
    #[doc = example!(
        "let tenant = pool.job().key(\"tenant 7\").label(\"files\").fs();",
        "assert_eq!(tenant.read_to_string(&path).await?, \"hello\");",
    )]
    pub fn fs(self) -> Fs {
        Fs { jobs: Jobs::new(self) }
    }
}

impl Fs {
    #[track_caller]
    pub(super) fn jobs(&self) -> Jobs {
        self.jobs.located()
    }

    /// [`File::open`] on this pool.
    #[doc = example!("assert_eq!(pool.fs().open(&path).await?.read_u8().await?, b'h');")]
    #[track_caller]
    pub fn open(&self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<File>> {
        self.options().for_open().into_file(path)
    }

    /// [`File::create`] on this pool.
    #[doc = example!("pool.fs().create(&path).await?.write_all(b\"new\").await?;")]
    #[track_caller]
    pub fn create(&self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<File>> {
        self.options().for_create().into_file(path)
    }

    /// [`File::create_new`] on this pool.
    #[doc = example!("assert!(pool.fs().create_new(&path).await.is_err());")]
    #[track_caller]
    pub fn create_new(&self, path: impl AsRef<Path>) -> impl Future<Output = io::Result<File>> {
        self.options().for_create_new().into_file(path)
    }

    /// [`File::from_std`] on this pool.
    #[doc = example!("pool.fs().from_std(tempfile::tempfile()?).write_all(b\"scratch\").await?;")]
    #[allow(clippy::wrong_self_convention, reason = "named after `File::from_std`")]
    #[track_caller]
    pub fn from_std(&self, file: fs::File) -> File {
        File::new(self.jobs(), Descriptor::new(file))
    }

    /// [`OpenOptions::new`] on this pool.
    #[doc = example!("pool.fs().options().append(true).open(&path).await?.write_u8(b'!').await?;")]
    #[must_use]
    pub fn options(&self) -> OpenOptions {
        OpenOptions::on(self.jobs())
    }

    /// [`DirBuilder::new`] on this pool.
    #[doc = example!("pool.fs().dir_builder().recursive(true).create(dir.join(\"a/b\")).await?;")]
    #[must_use]
    pub fn dir_builder(&self) -> DirBuilder {
        DirBuilder::on(self.jobs())
    }
}
