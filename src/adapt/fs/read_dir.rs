//! Listing a directory, a chunk of entries to a job.

use std::future::poll_fn;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Instant;
use std::{fmt, fs, io};

use super::dir_entry::{Chunk, Listed, Walk};
use super::handle::AtExit;
use super::{DirEntry, Fs};
use crate::adapt::io::{TIME_SLICE, job, lock};
use crate::task::AbortOnDrop;

/// The job that opens the directory reads this many, for callers who want only the first.
const FIRST_CHUNK: usize = 32;
const MAX_CHUNK: usize = 512;

/// What follows a chunk.
enum Rest {
    More,
    Error(io::Error),
    End,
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
    /// Not owned by the job, so that a job that is refused does not end the listing.
    std: Arc<Mutex<fs::ReadDir>>,
    chunk: Arc<Chunk>,
    next: usize,
    rest: Rest,
    job: Option<AbortOnDrop<(Vec<Listed>, Rest)>>,
}

impl Fs {
    /// [`read_dir`](fn@super::read_dir) on this pool.
    #[doc = example!("assert!(pool.fs().read_dir(dir).await?.next_entry().await?.is_some());")]
    pub async fn read_dir(&self, path: impl AsRef<Path>) -> io::Result<ReadDir> {
        let opened = self.run([path.as_ref().to_owned()], AtExit::Abandon, |[path]| {
            let mut std = fs::read_dir(path)?;
            Ok((read_chunk(&mut std, FIRST_CHUNK), std))
        });
        let ((entries, rest), std) = opened.await?;
        let chunk = Arc::new(Chunk { walk: Walk::new(self.clone()), entries, first: 0 });
        Ok(ReadDir { std: Arc::new(Mutex::new(std)), chunk, next: 0, rest, job: None })
    }
}

fn read_chunk(std: &mut fs::ReadDir, size: usize) -> (Vec<Listed>, Rest) {
    let mut entries = Vec::new();
    let mut began = None;
    loop {
        match std.next() {
            Some(Ok(entry)) => entries.push(Listed { file_type: entry.file_type().ok(), entry }),
            Some(Err(error)) => return (entries, Rest::Error(error)),
            None => return (entries, Rest::End),
        }
        // The OS lists many at once, so the first takes long and says nothing about the others.
        let is_slow = entries.len() % 8 == 0
            && began.get_or_insert_with(Instant::now).elapsed() >= TIME_SLICE;
        if entries.len() == size || is_slow {
            return (entries, Rest::More);
        }
    }
}

impl ReadDir {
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
        while self.next == self.chunk.entries.len() {
            match std::mem::replace(&mut self.rest, Rest::More) {
                Rest::More => ready!(self.poll_next_chunk(cx))?,
                Rest::Error(error) => return Poll::Ready(Err(error)),
                Rest::End => {
                    self.rest = Rest::End;
                    return Poll::Ready(Ok(None));
                }
            }
        }
        self.next += 1;
        Poll::Ready(Ok(Some(DirEntry { chunk: Arc::clone(&self.chunk), index: self.next - 1 })))
    }

    fn poll_next_chunk(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Chunk { walk, entries, first } = &*self.chunk;
        let running = self.job.get_or_insert_with(|| {
            let std = Arc::clone(&self.std);
            job(walk.fs.pool())
                .submit(move || read_chunk(&mut lock(&std), MAX_CHUNK))
                .abort_on_drop()
        });
        let done = ready!(Pin::new(running).poll(cx));
        self.job = None;
        let (walk, first) = (Arc::clone(walk), first + entries.len());
        let (entries, rest) = done?;
        (self.chunk, self.next, self.rest) = (Arc::new(Chunk { walk, entries, first }), 0, rest);
        Poll::Ready(Ok(()))
    }
}

impl fmt::Debug for ReadDir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadDir")
            .field("listed", &(self.chunk.first + self.next))
            .finish_non_exhaustive()
    }
}
