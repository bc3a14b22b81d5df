//! A directory's entry, and fetching the metadata of the next ones ahead.
//!
//! A trip to the pool costs several times as much as the system call, so a caller who asks for one
//! entry's metadata after another, and does next to nothing in between, gets many to a trip. One who
//! takes longer gains little from that, and may have changed the files meanwhile.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self, FileType, Metadata};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::changes::{FileId, Version};
use super::handle::AtExit;
use super::{Fs, closing};
use crate::adapt::io::{TIME_SLICE, job, lock};

/// The longest pause between an answer and the next question. Writing or removing a file takes longer.
const MAX_PAUSE: Duration = Duration::from_micros(5);
/// The task may have waited for its turn, without any pause of its own.
const MAX_AGE: Duration = Duration::from_millis(10);
/// A caller may skip an entry, such as a directory, and still count as going in order.
const MAX_STEP: usize = 2;
const WINDOW_GROWTH: usize = 4;
const MAX_WINDOW: usize = 256;

pub(super) struct Listed {
    pub(super) entry: fs::DirEntry,
    pub(super) file_type: Option<FileType>,
}

pub(super) struct Chunk {
    pub(super) walk: Arc<Walk>,
    pub(super) entries: Vec<Listed>,
    /// The place in the walk of the first entry.
    pub(super) first: usize,
}

pub(super) struct Walk {
    pub(super) fs: Fs,
    prefetch: Mutex<Prefetch>,
}

impl Walk {
    pub(super) fn new(fs: Fs) -> Arc<Self> {
        Arc::new(Self { fs, prefetch: Mutex::default() })
    }
}

#[derive(Default)]
struct Prefetch {
    /// The place that was last answered for, and when.
    last: Option<(usize, Instant)>,
    /// Of the entries after that place.
    ahead: Option<Ahead>,
    /// How many entries the last job was to look at.
    window: usize,
}

struct Ahead {
    metadata: VecDeque<Metadata>,
    version: Version,
    fetched_at: Instant,
}

impl Prefetch {
    /// The metadata at `place`, or else how many entries a job should look at.
    fn take(&mut self, place: usize) -> Result<Metadata, usize> {
        let now = Instant::now();
        let step = self.last.take().filter(|last| now - last.1 <= MAX_PAUSE);
        let step = step.and_then(|last| place.checked_sub(last.0));
        let mut pays_off = false;
        if let Some(step @ 1..=MAX_STEP) = step {
            pays_off = true;
            if let Some(ahead) = self.ahead.as_mut().filter(|ahead| ahead.metadata.len() >= step) {
                let metadata = ahead.metadata.drain(..step).next_back().expect("it has that many");
                if ahead.is_current(&metadata, now) {
                    self.last = Some((place, now));
                    return Ok(metadata);
                }
                pays_off = false;
            }
        }
        self.ahead = None;
        let window =
            if pays_off { self.window * WINDOW_GROWTH } else { self.window / WINDOW_GROWTH };
        self.window = window.clamp(1, MAX_WINDOW);
        Err(self.window)
    }
}

impl Ahead {
    fn is_current(&self, metadata: &Metadata, now: Instant) -> bool {
        // A file leaves `closing` after its last change, so in this order none slips through.
        let is_unchanged = |id: FileId| !closing::may_include(id) && self.version.has_file(id);
        now - self.fetched_at <= MAX_AGE
            && self.version.has_paths()
            && FileId::of(metadata).is_none_or(is_unchanged)
    }

    /// Stops at an error, which the entry's own job will then meet.
    fn fetch(entries: &[Listed]) -> Self {
        let (version, began) = (Version::now(), Instant::now());
        let in_time = entries.iter().take_while(|_| began.elapsed() < TIME_SLICE);
        let mut metadata = VecDeque::with_capacity(entries.len());
        metadata.extend(in_time.map_while(|listed| listed.entry.metadata().ok()));
        Self { metadata, version, fetched_at: began }
    }
}

/// A name in a directory, from [`ReadDir`](super::ReadDir). See [`std::fs::DirEntry`].
#[doc = example!(
    "let entry: DirEntry = fs::read_dir(dir).await?.next_entry().await?.unwrap();",
    "assert_eq!(fs::read(entry.path()).await?, b\"hello\");",
)]
pub struct DirEntry {
    pub(super) chunk: Arc<Chunk>,
    pub(super) index: usize,
}

macro_rules! entry_example {
    ($code:literal) => {
        example!("let entry = fs::read_dir(dir).await?.next_entry().await?.unwrap();", $code)
    };
}

impl DirEntry {
    fn listed(&self) -> &Listed {
        &self.chunk.entries[self.index]
    }

    /// The path that was given to `read_dir`, joined with the entry's name.
    #[doc = entry_example!("assert_eq!(entry.path(), dir.join(\"greeting\"));")]
    pub fn path(&self) -> PathBuf {
        self.listed().entry.path()
    }

    /// The entry's name alone.
    #[doc = entry_example!("assert_eq!(entry.file_name(), \"greeting\");")]
    pub fn file_name(&self) -> OsString {
        self.listed().entry.file_name()
    }

    /// The entry's inode number, as the directory has it. Unix only.
    #[doc = entry_example!("println!(\"inode {}\", entry.ino());")]
    #[cfg(unix)]
    pub fn ino(&self) -> u64 {
        std::os::unix::fs::DirEntryExt::ino(&self.listed().entry)
    }

    /// The entry's type as it was listed. A symbolic link is not followed.
    #[doc = entry_example!("assert!(entry.file_type().await?.is_file());")]
    pub async fn file_type(&self) -> io::Result<FileType> {
        if let Some(file_type) = self.listed().file_type {
            return Ok(file_type);
        }
        let (chunk, index) = (Arc::clone(&self.chunk), self.index);
        job(self.chunk.walk.fs.pool())
            .submit_wait(move || chunk.entries[index].entry.file_type())
            .await?
    }

    /// The entry's metadata. A symbolic link is not followed.
    ///
    /// If it is asked for entry after entry, with pauses of under 5 µs, it is fetched ahead. It can
    /// then miss a change of the last 10 ms, unless that was made through this module.
    /// Asking again always looks afresh.
    #[doc = entry_example!("assert_eq!(entry.metadata().await?.len(), 5);")]
    pub async fn metadata(&self) -> io::Result<Metadata> {
        let Walk { fs, prefetch } = &*self.chunk.walk;
        let (index, place) = (self.index, self.chunk.first + self.index);
        let window = match lock(prefetch).take(place) {
            Ok(metadata) => return Ok(metadata),
            Err(window) => window,
        };
        let chunk = Arc::clone(&self.chunk);
        let fetched = fs.run([self.path()], AtExit::Abandon, move |_| {
            let entries = &chunk.entries[index..chunk.entries.len().min(index + window)];
            Ok((entries[0].entry.metadata()?, Ahead::fetch(&entries[1..])))
        });
        let (metadata, ahead) = fetched.await?;
        let mut prefetch = lock(prefetch);
        prefetch.ahead = Some(ahead);
        prefetch.last = Some((place, Instant::now()));
        Ok(metadata)
    }
}

impl fmt::Debug for DirEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.listed().entry.fmt(f)
    }
}
