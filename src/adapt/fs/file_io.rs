//! Reading, writing and seeking a file.
//!
//! A file has bytes read ahead or bytes to write, never both: a write first gives the former back,
//! and a read first waits for the latter. Only a pipe's bytes, which cannot go back, outlast a write.

use std::io::{self, IoSlice, SeekFrom};
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncSeek, AsyncWrite, ReadBuf};
use tokio::task::coop;

use super::File;
use super::descriptor::{Descriptor, Miss, Waited};
use crate::adapt::io::{Limits, job, seek_while_busy};
use crate::task::AbortOnDrop;

/// The window starts small and grows, so that little is wasted on a reader who soon stops or seeks.
const FIRST_WINDOW: usize = 8 << 10;
const WINDOW_GROWTH: usize = 4;
const MAX_WINDOW: usize = 256 << 10;
/// Only a reader who empties a window this fast notices the trips. A slower one would hold the
/// memory of a larger window for long, and see its bytes go stale.
const FAST_READER: Duration = Duration::from_millis(2);
const MAX_FAST_WINDOW: usize = 2 << 20;

enum Done {
    Read,
    Seek(u64),
}

#[derive(Default)]
pub(super) struct Cursor {
    job: Option<AbortOnDrop<io::Result<Done>>>,
    /// How much the next job may read. It is 0 until reads come in sequence.
    window: usize,
    /// Saves a run of writes the buffer's lock.
    may_be_ahead: bool,
    /// The job under way replaces bytes that were stale on arrival.
    is_second_try: bool,
    /// Where the last seek ended.
    sought: u64,
}

impl Cursor {
    /// Waits until no read or seek is under way. Returns whether that ended a read.
    pub(super) fn poll_job(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<bool>> {
        let Some(job) = &mut self.job else { return Poll::Ready(Ok(false)) };
        let done = ready!(Pin::new(job).poll(cx));
        self.job = None;
        let Done::Seek(position) = done?? else { return Poll::Ready(Ok(true)) };
        self.sought = position;
        Poll::Ready(Ok(false))
    }
}

impl File {
    fn start(&mut self, call: impl FnOnce(&Descriptor) -> io::Result<Done> + Send + 'static) {
        self.cursor.job = Some(job(self.writes.pool()).submit(self.lend(call)).abort_on_drop());
    }

    fn poll_serve(
        &mut self,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let asked = target.remaining().min(self.max_buf_size);
        loop {
            let was_read = ready!(self.cursor.poll_job(cx))?;
            let waited = match (was_read, mem::take(&mut self.cursor.is_second_try)) {
                (false, _) => Waited::No,
                (true, false) => Waited::Once,
                (true, true) => Waited::Twice,
            };
            match self.descriptor().serve(target, asked, waited) {
                Ok(()) => return Poll::Ready(Ok(())),
                Err(Miss::Stale) => self.cursor.window = 0,
                Err(Miss::TooFew) => {}
            }
            ready!(self.writes.poll_positioned(cx))?;
            let is_fast = self.descriptor().was_read_within(FAST_READER);
            let most = if is_fast { MAX_FAST_WINDOW } else { MAX_WINDOW };
            let window = self.cursor.window.min(most).min(self.max_buf_size);
            let grown = window.max(asked).saturating_mul(WINDOW_GROWTH);
            self.cursor.window = grown.max(FIRST_WINDOW);
            self.cursor.may_be_ahead = true;
            self.cursor.is_second_try = was_read;
            self.start(move |file| file.fetch(asked, window).map(|()| Done::Read));
        }
    }
}

impl AsyncRead for File {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        target: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if target.remaining() > 0 {
            let budget = ready!(coop::poll_proceed(cx));
            ready!(self.poll_serve(cx, target))?;
            budget.made_progress();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for File {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // What came of a cancelled read or seek is not this call's to report.
        let _ = ready!(self.cursor.poll_job(cx));
        self.cursor.may_be_ahead = self.cursor.may_be_ahead && !self.descriptor().give_back();
        self.cursor.window = 0;
        // To a pipe or a device, each write may be a message.
        let merge = self.descriptor().known_id().is_some();
        let limits = Limits { max_write: self.max_buf_size, merge };
        self.writes.poll_write(cx, slices, limits)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let written = ready!(self.writes.poll_written(cx));
        // Whoever shares the position must not find it moved by a read that was cancelled here.
        self.descriptor().give_back();
        Poll::Ready(written)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

impl AsyncSeek for File {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        if self.cursor.job.is_some() || !self.writes.is_positioned() {
            return Err(seek_while_busy());
        }
        if target != SeekFrom::Current(0) {
            self.cursor.window = 0;
        }
        if self.descriptor().seeks_at_once(target) {
            self.cursor.sought = self.descriptor().seek(target)?;
        } else {
            self.start(move |file| file.seek(target).map(Done::Seek));
        }
        Ok(())
    }

    fn poll_complete(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<u64>> {
        let budget = ready!(coop::poll_proceed(cx));
        ready!(self.cursor.poll_job(cx))?;
        ready!(self.writes.poll_positioned(cx))?;
        budget.made_progress();
        Poll::Ready(Ok(self.cursor.sought))
    }
}
