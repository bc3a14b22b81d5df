//! The pool that calls run on.

use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{DirBuilder, File, OpenOptions, closing};
use crate::adapt::default_pool;
use crate::adapt::io::{ExitHold, job};
use crate::api::ThreadPoolExecutor;
use crate::model::JoinError;

/// All of [`offlane::fs`](super) on one pool or lane, from [`fs`](ThreadPoolExecutor::fs). Files and
/// directories that it opens stay on that pool. Clones are cheap.
#[doc = example!(
    "let disk: Fs = pool.fs();",
    "assert_eq!(disk.read(&path).await?, b\"hello\");",
)]
#[derive(Clone, Debug)]
pub struct Fs {
    /// `None` is the default pool. Asking for that fixes it, so it is put off until a job is due.
    pool: Option<ThreadPoolExecutor>,
}

/// What becomes of a call that is under way when `main` returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AtExit {
    Abandon,
    /// For calls that would leave half a file.
    Finish,
}

impl ThreadPoolExecutor {
    /// File calls on this pool, so that a disk that hangs takes only its threads. Needs the feature `fs`.
    #[doc = example!(
        "let archive = offlane::Builder::io_bound().name(\"archive\").max_threads(4).build()?;",
        "assert_eq!(archive.fs().read_to_string(&path).await?, \"hello\");",
    )]
    pub fn fs(&self) -> Fs {
        Fs { pool: Some(self.clone()) }
    }
}

impl Fs {
    pub(super) const DEFAULT: Self = Self { pool: None };

    pub(super) fn pool(&self) -> &ThreadPoolExecutor {
        self.pool.as_ref().unwrap_or_else(|| default_pool())
    }

    /// Runs `call` as a job, once the files that were dropped at `paths` are written.
    pub(super) async fn run<const N: usize, T: Send + 'static>(
        &self,
        paths: [PathBuf; N],
        at_exit: AtExit,
        call: impl FnOnce([PathBuf; N]) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let must_look = !closing::is_empty();
        let call_if_clear = move || {
            let files = if must_look { closing::at(&paths) } else { Vec::new() };
            if files.is_empty() { Break(call(paths)) } else { Continue((files, || call(paths))) }
        };
        match self.submit(at_exit, call_if_clear).await? {
            Break(result) => result,
            // Not in the job: the writes may need its thread.
            Continue((files, call)) => {
                for closed in files {
                    closed.wait().await;
                }
                self.submit(at_exit, call).await?
            }
        }
    }

    async fn submit<T: Send + 'static>(
        &self,
        at_exit: AtExit,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        // Only the job has the hold, so a future that is never polled again keeps nobody waiting.
        let hold = (at_exit == AtExit::Finish).then(ExitHold::current);
        job(self.pool()).submit_wait(move || (call(), hold).0).await
    }

    /// [`File::open`] on this pool.
    #[doc = example!("assert_eq!(pool.fs().open(&path).await?.read_u8().await?, b'h');")]
    pub async fn open(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.options().read(true).open(path).await
    }

    /// [`File::create`] on this pool.
    #[doc = example!("pool.fs().create(&path).await?.write_all(b\"new\").await?;")]
    pub async fn create(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.options().write(true).create(true).truncate(true).open(path).await
    }

    /// [`File::create_new`] on this pool.
    #[doc = example!("assert!(pool.fs().create_new(&path).await.is_err());")]
    pub async fn create_new(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.options().read(true).write(true).create_new(true).open(path).await
    }

    /// [`File::from_std`] on this pool.
    #[doc = example!("pool.fs().from_std(tempfile::tempfile()?).write_all(b\"scratch\").await?;")]
    #[allow(clippy::wrong_self_convention, reason = "named after `File::from_std`")]
    pub fn from_std(&self, file: fs::File) -> File {
        File::new(self.pool(), file.into())
    }

    /// [`OpenOptions::new`] on this pool.
    #[doc = example!("pool.fs().options().append(true).open(&path).await?.write_u8(b'!').await?;")]
    #[must_use]
    pub fn options(&self) -> OpenOptions {
        OpenOptions::on(self.clone())
    }

    /// [`DirBuilder::new`] on this pool.
    #[doc = example!("pool.fs().dir_builder().recursive(true).create(dir.join(\"a/b\")).await?;")]
    #[must_use]
    pub fn dir_builder(&self) -> DirBuilder {
        DirBuilder::on(self.clone())
    }
}
