//! An open file, and the bytes that have been read from it ahead of the user.
//!
//! The OS's position is ahead of the user's by those bytes. Giving them back is a relative seek.
//! On a regular file that touches no disk, so any thread may do it.

use std::fs::{self, Metadata};
use std::io::{self, Seek, SeekFrom, Write};
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio::io::ReadBuf;

use super::changes::{self, FileId, Version};
use crate::adapt::io::{Buffer, Sink, before_unread, lock};

/// Older bytes are read again, which bounds how late a change from outside this module is seen.
const MAX_AGE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Regular(FileId),
    /// Has a position, and is never read ahead.
    #[cfg(unix)]
    BlockDevice,
    /// A pipe, a terminal and the like, whose bytes come only once.
    Stream,
}

impl Kind {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        if std::os::unix::fs::FileTypeExt::is_block_device(&metadata.file_type()) {
            return Self::BlockDevice;
        }
        FileId::of(metadata).map_or(Self::Stream, Self::Regular)
    }
}

#[derive(Default)]
struct Ahead {
    buffer: Buffer,
    /// The buffer is as the last job left it. If it is empty too, that job met the end of the file.
    is_intact: bool,
    /// When a regular file was read.
    read_at: Option<(FileId, Version, Instant)>,
}

impl Ahead {
    fn is_stale(&self) -> bool {
        self.read_at
            .is_some_and(|(id, version, at)| !version.has_file(id) || at.elapsed() > MAX_AGE)
    }
}

/// How many jobs a read has waited for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waited {
    No,
    /// Its bytes can be stale already, if the read was cancelled and taken up much later.
    Once,
    /// Its bytes are taken as they are, so that a file that changes all the time can be read.
    Twice,
}

/// Why the buffer could not serve a read.
#[derive(PartialEq, Eq)]
pub(super) enum Miss {
    TooFew,
    Stale,
}

pub(super) struct Descriptor {
    pub(super) std: fs::File,
    /// Set by the first job.
    kind: OnceLock<Kind>,
    /// Somebody else can see the position, so it must be the user's.
    shared: AtomicBool,
    ahead: Mutex<Ahead>,
}

impl From<fs::File> for Descriptor {
    fn from(std: fs::File) -> Self {
        Self { std, kind: OnceLock::new(), shared: AtomicBool::new(false), ahead: Mutex::default() }
    }
}

/// These may block.
impl Descriptor {
    /// `None` unless it is a regular file.
    pub(super) fn id(&self) -> Option<FileId> {
        if self.kind.get().is_none() {
            let kind = self.std.metadata().map_or(Kind::Stream, |metadata| Kind::of(&metadata));
            let _ = self.kind.set(kind);
        }
        self.known_id()
    }

    /// Passes on the result of a call that may have changed the file.
    pub(super) fn changed<T>(&self, result: T) -> T {
        if let Some(id) = self.id() {
            changes::file_changed(id);
        }
        result
    }

    /// Reads `asked` bytes into the empty buffer, or up to `window` from a regular file.
    pub(super) fn fetch(&self, asked: usize, window: usize) -> io::Result<()> {
        let id = self.id();
        let mut size = asked;
        if id.is_some() && window > asked && !self.is_shared() {
            // Files under /proc claim to be regular and empty, and reading some of them consumes.
            let length = self.std.metadata().map_or(0, |metadata| metadata.len());
            // A read never takes less than it asks for, so the rest of a window would be wasted.
            let whole_reads = window - window % asked;
            size = usize::try_from(length).unwrap_or(usize::MAX).clamp(asked, whole_reads);
        }
        let mut buffer = mem::take(&mut lock(&self.ahead).buffer);
        let version = Version::now();
        let mut filled = buffer.fill(&self.std, size);
        if filled.is_err() && size > asked {
            // The fault may lie in bytes that the user will never ask for.
            filled = buffer.fill(&self.std, asked);
        }
        let read_at = id.map(|id| (id, version, Instant::now()));
        *lock(&self.ahead) = Ahead { buffer, is_intact: filled.is_ok(), read_at };
        filled
    }

    pub(super) fn seek(&self, target: SeekFrom) -> io::Result<u64> {
        // Taken out, so that nobody gives the bytes back meanwhile.
        let mut buffer = mem::take(&mut lock(&self.ahead).buffer);
        let unread = buffer.unread().len();
        let position = if target == SeekFrom::Current(0) {
            (&self.std).stream_position().map(|position| position.saturating_sub(unread as u64))
        } else {
            let moved = before_unread(target, unread).and_then(|target| (&self.std).seek(target));
            moved.inspect(|_| buffer.clear())
        };
        lock(&self.ahead).buffer = buffer;
        position
    }
}

/// These never block.
impl Descriptor {
    pub(super) fn known_id(&self) -> Option<FileId> {
        match self.kind.get()? {
            Kind::Regular(id) => Some(*id),
            _ => None,
        }
    }

    /// Whether the last read of a regular file was at most `span` ago.
    pub(super) fn was_read_within(&self, span: Duration) -> bool {
        lock(&self.ahead).read_at.is_some_and(|(_, _, at)| at.elapsed() <= span)
    }

    pub(super) fn may_be_regular(&self) -> bool {
        self.kind.get().is_none_or(|kind| matches!(kind, Kind::Regular(_)))
    }

    /// Whether [`seek`](Self::seek) would not block either. One from the end has to ask the file
    /// system, and one on a shared position waits for the other side's reads.
    pub(super) fn seeks_at_once(&self, target: SeekFrom) -> bool {
        !matches!(target, SeekFrom::End(_)) && self.known_id().is_some() && !self.is_shared()
    }

    /// Serves a read from the buffer, or else gives the buffer back. Bytes that are left over from
    /// an earlier read must cover all that was `asked`, so that reading ahead makes no read short.
    pub(super) fn serve(
        &self,
        target: &mut ReadBuf<'_>,
        asked: usize,
        waited: Waited,
    ) -> Result<(), Miss> {
        let mut ahead = lock(&self.ahead);
        let waited = if ahead.is_intact { waited } else { Waited::No };
        let miss = match waited {
            Waited::No if ahead.buffer.unread().len() < asked => Some(Miss::TooFew),
            Waited::No | Waited::Once => ahead.is_stale().then_some(Miss::Stale),
            Waited::Twice => None,
        };
        if let Some(miss) = miss.filter(|_| self.rewind(&mut ahead)) {
            return Err(miss);
        }
        ahead.buffer.move_to(target);
        if self.is_shared() {
            self.rewind(&mut ahead);
        }
        Ok(())
    }

    /// Moves the OS's position back to the user's. Returns false if bytes have to stay in the
    /// buffer, as those do that a cancelled read took from a pipe.
    pub(super) fn give_back(&self) -> bool {
        self.rewind(&mut lock(&self.ahead))
    }

    fn rewind(&self, ahead: &mut Ahead) -> bool {
        ahead.is_intact = false;
        let unread = ahead.buffer.unread().len() as i64;
        let has_position = self.kind.get() != Some(&Kind::Stream);
        if unread > 0 && has_position && (&self.std).seek_relative(-unread).is_ok() {
            ahead.buffer.clear();
        }
        ahead.buffer.unread().is_empty()
    }

    fn is_shared(&self) -> bool {
        self.shared.load(Relaxed)
    }

    /// Stops reading ahead for good.
    pub(super) fn share(&self) -> &fs::File {
        self.shared.store(true, Relaxed);
        self.give_back();
        &self.std
    }
}

impl Sink for Descriptor {
    fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        // Before a write that may hang, so that no call on another pool has to ask this disk for it.
        self.id();
        self.changed((&self.std).write(bytes))
    }

    fn is_read_only(&self, error: &io::Error) -> bool {
        const EBADF: i32 = 9;
        const ERROR_ACCESS_DENIED: i32 = 5;
        error.raw_os_error() == Some(if cfg!(windows) { ERROR_ACCESS_DENIED } else { EBADF })
    }
}
