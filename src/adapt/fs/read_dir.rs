//! Listing a directory, a chunk of entries to a job.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::{fmt, fs, io};

use super::dir_entry::DirEntry;
use super::path_call;
use crate::adapt::io::{Call, Effect, Jobs, lock};

/// As many as tokio lists in one go.
const CHUNK: usize = 32;

struct Chunk {
    entries: VecDeque<io::Result<DirEntry>>,
    is_last: bool,
}

impl Chunk {
    /// Stops after an error.
    fn read(jobs: &Arc<Jobs>, std: &mut fs::ReadDir) -> Self {
        let mut entries = VecDeque::with_capacity(CHUNK);
        while entries.len() < CHUNK && entries.back().is_none_or(Result::is_ok) {
            let Some(entry) = std.next() else { return Self { entries, is_last: true } };
            entries.push_back(entry.map(|entry| DirEntry::new(Arc::clone(jobs), entry)));
        }
        Self { entries, is_last: false }
    }
}

/// The entries of a directory, from [`read_dir`](fn@super::read_dir). As with std's, an entry that is
/// added or removed during the walk may or may not be listed.
#[doc = example!(
    "let mut entries = fs::read_dir(dir).await?;",
    "while let Some(entry) = entries.next_entry().await? {",
    "    println!(\"{:?} has {} bytes\", entry.file_name(), entry.metadata().await?.len());",
    "}",
)]
pub struct ReadDir {
    jobs: Arc<Jobs>,
    /// Not owned by the job, so that a job that is refused does not end the listing.
    std: Arc<Mutex<fs::ReadDir>>,
    chunk: Chunk,
    job: Option<Call<Chunk>>,
}

impl ReadDir {
    pub(super) async fn open(jobs: Jobs, path: impl AsRef<Path>) -> io::Result<Self> {
        let shared = Arc::new(jobs.clone());
        let open = move |[path]: [PathBuf; 1]| {
            let mut std = fs::read_dir(path)?;
            let chunk = Chunk::read(&shared, &mut std);
            Ok(Self { jobs: shared, std: Arc::new(Mutex::new(std)), chunk, job: None })
        };
        path_call::run(&jobs, Effect::Looks, [path.as_ref().to_owned()], open).await
    }

    /// The next entry, or `None` after the last. It is cancel-safe.
    #[doc = example!(
        "let entry = fs::read_dir(dir).await?.next_entry().await?;",
        "assert_eq!(entry.unwrap().path(), path);",
    )]
    pub async fn next_entry(&mut self) -> io::Result<Option<DirEntry>> {
        poll_fn(|cx| self.poll_next_entry(cx)).await
    }

    /// [`next_entry`](Self::next_entry) for hand-written futures and streams.
    #[doc = example!(
        "use futures::{StreamExt, stream};",
        "",
        "let mut entries = fs::read_dir(dir).await?;",
        "let entries = stream::poll_fn(|cx| entries.poll_next_entry(cx).map(Result::transpose));",
        "assert_eq!(entries.count().await, 1);",
    )]
    pub fn poll_next_entry(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<Option<DirEntry>>> {
        while self.chunk.entries.is_empty() && !self.chunk.is_last {
            let job = self.job.get_or_insert_with(|| {
                let jobs = Arc::clone(&self.jobs);
                let std = Arc::clone(&self.std);
                self.jobs.call(Effect::Looks, move || Chunk::read(&jobs, &mut lock(&std)))
            });
            let chunk = ready!(Pin::new(job).poll(cx));
            self.job = None;
            self.chunk = chunk?;
        }
        Poll::Ready(self.chunk.entries.pop_front().transpose())
    }
}

impl fmt::Debug for ReadDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadDir").finish_non_exhaustive()
    }
}
