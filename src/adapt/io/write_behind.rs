//! The one write that a file or a writer may have outstanding, and what came of it.
//!
//! 1. A write counts as accepted once the pool has taken its job. That job needs nobody to poll it,
//!    and runs even if the pool gives it up.
//! 2. Bytes that fail are dropped. The failure is kept until a call has reported it, and after that
//!    until the user moves on.

use std::io::{self, IoSlice, Write};
use std::mem;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker, ready};

use super::jobs::Jobs;
use super::lock::lock;
use super::must_run;
use crate::base::contain::{PanicPayload, catch, contain, panic_message};
use crate::task::JoinHandle;

/// A failure that no call has reported.
struct Failure {
    error: io::Error,
    unwritten: usize,
}

#[derive(Default)]
struct Shared {
    is_writing: bool,
    /// Kept from the last write, to save the next an allocation.
    buffer: Vec<u8>,
    unreported: Option<Failure>,
    waker: Option<Waker>,
    /// Takes the outcome of the write, once the owner has gone.
    heir: Option<Box<dyn FnOnce(Option<Failure>) + Send>>,
}

#[derive(Default)]
pub(crate) struct WriteBehind {
    shared: Arc<Mutex<Shared>>,
    /// Awaited for speed alone: a handle can wait for a short job without going to sleep.
    job: Option<JoinHandle<()>>,
    reported: Option<io::Error>,
}

impl WriteBehind {
    /// Accepts up to `limit` bytes of `slices`, for a job to pass to `write`. That must advance the
    /// slice past what it has written. No write may be outstanding.
    pub(crate) fn start(
        &mut self,
        jobs: &Jobs,
        slices: &[IoSlice<'_>],
        limit: usize,
        write: impl FnOnce(&mut &[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<usize> {
        self.report()?;
        let mut shared = lock(&self.shared);
        debug_assert!(!shared.is_writing);
        shared.is_writing = true;
        let mut bytes = mem::take(&mut shared.buffer);
        drop(shared);
        bytes.clear();
        for slice in slices {
            bytes.extend_from_slice(&slice[..slice.len().min(limit - bytes.len())]);
        }
        let length = bytes.len();
        let shared = Arc::clone(&self.shared);
        let job = must_run::try_submit(jobs, move || run(&shared, bytes, write));
        self.job = Some(job.inspect_err(|_| lock(&self.shared).is_writing = false)?);
        self.move_on();
        Ok(length)
    }

    pub(crate) fn is_writing(&self) -> bool {
        lock(&self.shared).is_writing
    }

    pub(crate) fn has_unreported_failure(&self) -> bool {
        lock(&self.shared).unreported.is_some()
    }

    /// Waits until no write is outstanding, whatever came of it.
    pub(crate) fn poll_idle(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Some(job) = &mut self.job {
            drop(ready!(Pin::new(job).poll(cx)));
            self.job = None;
        }
        if !self.is_writing() {
            return Poll::Ready(());
        }
        // A spare thread has it. Wakers are user code, so they are cloned and dropped unlocked.
        let waker = cx.waker().clone();
        let mut shared = lock(&self.shared);
        let is_writing = shared.is_writing;
        let unused = if is_writing { shared.waker.replace(waker) } else { Some(waker) };
        drop(shared);
        contain(|| drop(unused));
        if is_writing { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Gives a failure that has not been reported yet.
    pub(crate) fn report(&mut self) -> io::Result<()> {
        let Some(Failure { error, .. }) = lock(&self.shared).unreported.take() else {
            return Ok(());
        };
        self.reported = Some(copy_of(&error));
        Err(error)
    }

    /// For a flush or a sync. Gives a failure, reported or not, until the user has moved on.
    pub(crate) fn check(&mut self) -> io::Result<()> {
        self.report()?;
        self.reported.as_ref().map_or(Ok(()), |error| Err(copy_of(error)))
    }

    /// Forgets a failure that the user has heard of.
    pub(crate) fn move_on(&mut self) {
        self.reported = None;
    }

    /// For the owner's `Drop`. Calls `then` once no write is outstanding, with the failure that
    /// nobody is left to hear of, if there is one.
    pub(crate) fn leave(
        &mut self,
        jobs: &Jobs,
        then: impl FnOnce(Option<io::Error>) + Send + 'static,
    ) {
        let mut shared = lock(&self.shared);
        if shared.is_writing {
            let jobs = jobs.clone();
            shared.heir = Some(Box::new(move |failure| then(announce_loss(&jobs, failure))));
        } else {
            let failure = shared.unreported.take();
            drop(shared);
            then(announce_loss(jobs, failure));
        }
    }
}

fn run(shared: &Mutex<Shared>, bytes: Vec<u8>, write: impl FnOnce(&mut &[u8]) -> io::Result<()>) {
    let mut rest = bytes.as_slice();
    // The call drops `write` too, so an owner who sees the write end has its file to itself.
    let (result, panic) = match catch(|| write(&mut rest)) {
        Ok(result) => (result, None),
        Err(payload) => (Err(error_for(&payload)), Some(payload)),
    };
    let mut failure = result.err().map(|error| Failure { error, unwritten: rest.len() });
    let mut shared = lock(shared);
    shared.is_writing = false;
    shared.buffer = bytes;
    let heir = shared.heir.take();
    if heir.is_none() {
        shared.unreported = failure.take();
    }
    let waker = shared.waker.take();
    drop(shared);
    contain(|| waker.map(Waker::wake));
    if let Some(heir) = heir {
        heir(failure);
    }
    // For the pool to count.
    if let Some(payload) = panic {
        resume_unwind(payload);
    }
}

fn error_for(panic: &PanicPayload) -> io::Error {
    io::Error::other(match panic_message(&**panic) {
        Some(message) => format!("the writer panicked with message {message:?}"),
        None => "the writer panicked".to_owned(),
    })
}

#[cfg_attr(not(feature = "tracing"), allow(unused_variables, reason = "only events use them"))]
fn announce_loss(jobs: &Jobs, failure: Option<Failure>) -> Option<io::Error> {
    let Failure { error, unwritten: bytes } = failure?;
    #[cfg(feature = "tracing")]
    contain(|| {
        let pool = jobs.pool().name();
        tracing::error!(target: "offlane", event = "write_lost", pool, bytes, %error, "a write failed for good");
    });
    Some(error)
}

/// Like [`Write::write_all`], but leaves in `rest` what was not written.
pub(crate) fn write_all(mut sink: impl Write, rest: &mut &[u8]) -> io::Result<()> {
    while !rest.is_empty() {
        match sink.write(rest) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(length) => *rest = &rest[length..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Keeps the kind, the OS's code and the text.
pub(crate) fn copy_of(error: &io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(code) => io::Error::from_raw_os_error(code),
        None => io::Error::new(error.kind(), error.to_string()),
    }
}
