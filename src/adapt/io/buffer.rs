//! Bytes that a job has read and the user has not.

use std::io::{self, Read, SeekFrom};

use tokio::io::ReadBuf;

/// The most bytes that one call on a file or a writer moves by default. It is tokio's figure.
pub(crate) const MAX_TRANSFER: usize = 2 << 20;

#[derive(Default)]
pub(crate) struct Buffer {
    /// Never shortened, so that it is zeroed only once.
    bytes: Vec<u8>,
    start: usize,
    end: usize,
}

impl Buffer {
    pub(crate) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    pub(crate) fn clear(&mut self) {
        self.start = 0;
        self.end = 0;
    }

    /// Replaces the contents with one read of up to `size` bytes.
    pub(crate) fn fill(&mut self, mut source: impl Read, size: usize) -> io::Result<()> {
        self.clear();
        if self.bytes.len() < size {
            self.bytes = vec![0; size];
        }
        loop {
            match source.read(&mut self.bytes[..size]) {
                Ok(length) => {
                    assert!(length <= size, "a reader claims {length} bytes in a buffer of {size}");
                    self.end = length;
                    return Ok(());
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub(crate) fn move_to(&mut self, target: &mut ReadBuf<'_>) {
        let length = self.unread().len().min(target.remaining());
        target.put_slice(&self.unread()[..length]);
        self.start += length;
    }
}

/// Restates a user's seek for a source that is `unread` bytes ahead of the user.
pub(crate) fn before_unread(target: SeekFrom, unread: usize) -> io::Result<SeekFrom> {
    let SeekFrom::Current(offset) = target else { return Ok(target) };
    let before_start =
        || io::Error::new(io::ErrorKind::InvalidInput, "cannot seek to a negative position");
    offset.checked_sub_unsigned(unread as u64).map(SeekFrom::Current).ok_or_else(before_start)
}

pub(crate) fn seek_while_busy() -> io::Error {
    io::Error::other("another operation is under way; call poll_complete before start_seek")
}
