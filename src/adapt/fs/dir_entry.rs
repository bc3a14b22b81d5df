//! A directory's entry.

use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use super::path_call;
use crate::adapt::io::{Effect, Jobs};

/// A name in a directory, from [`ReadDir`](super::ReadDir). See [`std::fs::DirEntry`].
#[doc = example!(
    "let entry: DirEntry = fs::read_dir(dir).await?.next_entry().await?.unwrap();",
    "assert_eq!(fs::read(entry.path()).await?, b\"hello\");",
)]
pub struct DirEntry {
    jobs: Arc<Jobs>,
    std: Arc<fs::DirEntry>,
    file_type: Option<FileType>,
}

macro_rules! entry_example {
    ($code:literal) => {
        example!("let entry = fs::read_dir(dir).await?.next_entry().await?.unwrap();", $code)
    };
}

impl DirEntry {
    /// It may block: some file systems list no types.
    pub(super) fn new(jobs: Arc<Jobs>, std: fs::DirEntry) -> Self {
        Self { jobs, file_type: std.file_type().ok(), std: Arc::new(std) }
    }

    /// The path that was given to `read_dir`, joined with the entry's name.
    #[doc = entry_example!("assert_eq!(entry.path(), dir.join(\"greeting\"));")]
    pub fn path(&self) -> PathBuf {
        self.std.path()
    }

    /// The entry's name alone.
    #[doc = entry_example!("assert_eq!(entry.file_name(), \"greeting\");")]
    pub fn file_name(&self) -> OsString {
        self.std.file_name()
    }

    /// The entry's inode number, as the directory has it. Unix only.
    #[doc = entry_example!("println!(\"inode {}\", entry.ino());")]
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(&*self.std)
    }

    /// The entry's type as it was listed. A symbolic link is not followed.
    #[doc = entry_example!("assert!(entry.file_type().await?.is_file());")]
    #[track_caller]
    pub fn file_type(&self) -> impl Future<Output = io::Result<FileType>> {
        let jobs = self.jobs.located();
        async move {
            if let Some(file_type) = self.file_type {
                return Ok(file_type);
            }
            let std = Arc::clone(&self.std);
            jobs.call(Effect::Looks, move || std.file_type()).await?
        }
    }

    /// The entry's metadata. A symbolic link is not followed.
    #[doc = entry_example!("assert_eq!(entry.metadata().await?.len(), 5);")]
    #[track_caller]
    pub fn metadata(&self) -> impl Future<Output = io::Result<Metadata>> {
        let jobs = self.jobs.located();
        let std = Arc::clone(&self.std);
        async move { path_call::run(&jobs, Effect::Looks, [self.path()], move |_| std.metadata()).await }
    }
}

impl fmt::Debug for DirEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.std.fmt(f)
    }
}
