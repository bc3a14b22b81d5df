//! An open file as its jobs see it: the system calls behind each method of `File`.

use std::fs;
use std::io::{self, Seek, SeekFrom};
use std::sync::{Mutex, OnceLock};

use tokio::io::ReadBuf;

use super::file_id::FileId;
use super::lost_writes::{self, Stamp};
use crate::adapt::io::{Buffer, before_unread, lock, write_all};

pub(super) struct Descriptor {
    std: fs::File,
    id: OnceLock<Option<FileId>>,
    /// Has bytes left only after a cancelled read. The OS's position is ahead by that many.
    /// A job locks it while it blocks, so the owner must not look while a job is under way.
    buffer: Mutex<Buffer>,
    /// How the last write left the file, if it failed.
    failed_at: Mutex<Option<Stamp>>,
}

/// These never block.
impl Descriptor {
    pub(super) fn new(std: fs::File) -> Self {
        Self { std, id: OnceLock::new(), buffer: Mutex::default(), failed_at: Mutex::default() }
    }

    pub(super) fn std(&self) -> &fs::File {
        &self.std
    }

    pub(super) fn into_std(self) -> fs::File {
        self.std
    }

    pub(super) fn known_id(&self) -> Option<FileId> {
        *self.id.get()?
    }

    pub(super) fn may_be_regular(&self) -> bool {
        self.id.get() != Some(&None)
    }

    /// Moves bytes that were read to `target`. Returns whether there were any.
    pub(super) fn take_unread(&self, target: &mut ReadBuf<'_>) -> bool {
        let mut buffer = lock(&self.buffer);
        let has_bytes = !buffer.unread().is_empty();
        buffer.move_to(target);
        has_bytes
    }

    /// Keeps the file from being published, since nobody has heard of its last write's `error`.
    pub(super) fn mark_lost(&self, error: io::Error) {
        if let Some(stamp) = *lock(&self.failed_at) {
            lost_writes::remember(stamp, error);
        }
    }
}

/// These block.
impl Descriptor {
    /// `None` unless it is a regular file.
    pub(super) fn id(&self) -> Option<FileId> {
        if self.id.get().is_none() {
            let _ = self.id.set(self.std.metadata().ok().as_ref().and_then(FileId::of));
        }
        self.known_id()
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { id: self.id.clone(), ..Self::new(self.std.try_clone()?) })
    }

    pub(super) fn read(&self, size: usize) -> io::Result<()> {
        lock(&self.buffer).fill(&self.std, size)
    }

    pub(super) fn write(&self, rest: &mut &[u8]) -> io::Result<()> {
        // Before a write that may hang, so that no call on another pool has to ask this disk for it.
        let id = self.id();
        let result = self.give_back_unread().and_then(|()| write_all(&self.std, rest));
        let stamp = if result.is_err() { Stamp::of(self.std.metadata()) } else { None };
        *lock(&self.failed_at) = stamp;
        if let (Ok(()), Some(id)) = (&result, id) {
            lost_writes::forget(id);
        }
        result
    }

    pub(super) fn seek(&self, target: SeekFrom) -> io::Result<u64> {
        let mut buffer = lock(&self.buffer);
        let Ok(restated) = before_unread(target, buffer.unread().len()) else {
            drop(buffer);
            self.give_back_unread()?;
            return (&self.std).seek(target);
        };
        buffer.clear();
        (&self.std).seek(restated)
    }

    pub(super) fn set_len(&self, size: u64) -> io::Result<()> {
        self.give_back_unread()?;
        self.change(|std| std.set_len(size))?;
        self.known_id().into_iter().for_each(lost_writes::forget);
        Ok(())
    }

    /// For a call that changes the length or the times. A failed write still counts after it.
    pub(super) fn change(&self, call: impl FnOnce(&fs::File) -> io::Result<()>) -> io::Result<()> {
        call(&self.std)?;
        if lock(&self.failed_at).is_some() {
            let stamp = Stamp::of(self.std.metadata());
            *lock(&self.failed_at) = stamp;
        }
        Ok(())
    }

    /// Moves the OS's position back to the user's. A pipe has none, so its bytes stay for the next read.
    fn give_back_unread(&self) -> io::Result<()> {
        let mut buffer = lock(&self.buffer);
        let unread = buffer.unread().len() as i64;
        if unread == 0 {
            return Ok(());
        }
        match (&self.std).seek_relative(-unread) {
            Err(error) if error.kind() == io::ErrorKind::NotSeekable => Ok(()),
            result => {
                buffer.clear();
                result
            }
        }
    }
}
