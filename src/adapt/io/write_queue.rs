//! Bytes that were accepted and are not yet written, and the job that writes them.
//!
//! 1. Accepted bytes have a job on its way, unless the last attempt to write them failed.
//! 2. There is one such job at a time. It takes all that has gathered, so writes are merged exactly
//!    as far as the sink is slower than the user.
//! 3. The job needs nobody to poll it, and runs even if its pool gives it up.

use std::io;
use std::mem;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::task::Waker;
use std::time::Instant;

use tokio::sync::Notify;

use super::must_run::{self, Place, Refused};
use super::{ExitHold, TIME_SLICE, lock};
use crate::api::ThreadPoolExecutor;
use crate::base::contain::{PanicPayload, catch, contain, panic_message};
use crate::task::JoinHandle;

/// Where the bytes go.
pub(crate) trait Sink: Send + Sync {
    fn write(&self, bytes: &[u8]) -> io::Result<usize>;

    /// Whether `error` says that the sink was never open for writing.
    fn is_read_only(&self, _error: &io::Error) -> bool {
        false
    }
}

#[derive(Default)]
pub(super) struct State {
    /// Accepted, and not in the hands of the job.
    pub(super) bytes: Vec<u8>,
    /// The job's last batch, emptied, to gather the next in.
    spare: Vec<u8>,
    /// There while a job is on its way.
    pub(super) job: Option<ExitHold>,
    /// The pool has shut down under the job. It finishes what was accepted, and no more is.
    pub(super) given_up: bool,
    /// The number of [`Call`]s.
    pub(super) calls: usize,
    /// Some of the bytes have failed to be written. No more are accepted until they are.
    pub(super) failed: bool,
    /// Why the last attempt failed, until that has been reported.
    pub(super) error: Option<io::Error>,
    /// The bytes can never be written, so they do not stand in the way of reads and seeks.
    pub(super) read_only: bool,
    /// The owner's.
    pub(super) waker: Option<Waker>,
    /// What an owner that was dropped has left to the job, the sink among it.
    pub(super) left_behind: Option<Box<dyn Send>>,
}

impl State {
    pub(super) fn is_idle(&self) -> bool {
        self.job.is_none() && self.calls == 0
    }

    pub(super) fn is_written(&self) -> bool {
        self.job.is_none() && self.bytes.is_empty()
    }
}

pub(super) struct WriteQueue {
    pub(super) pool: ThreadPoolExecutor,
    /// Weak, so that the owner has the sink to itself as soon as the job is done.
    sink: Weak<dyn Sink>,
    state: Mutex<State>,
    /// Tells those who share the owner that a job or a call has ended.
    pub(super) ended: Notify,
}

impl WriteQueue {
    pub(super) fn new(pool: &ThreadPoolExecutor, sink: Weak<dyn Sink>) -> Arc<Self> {
        Arc::new(Self { pool: pool.clone(), sink, state: Mutex::default(), ended: Notify::new() })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// For whoever has just set `State::job`.
    pub(super) fn submit(self: &Arc<Self>) -> Result<JoinHandle<()>, Refused> {
        let queue = Arc::clone(self);
        must_run::submit(&self.pool, move |place| queue.write_batches(place))
    }

    fn write_batches(self: &Arc<Self>, place: Place) {
        let began = Instant::now();
        let mut state = self.state();
        state.given_up |= place == Place::SpareThread;
        loop {
            let spare = mem::take(&mut state.spare);
            let (mut batch, waker) = (mem::replace(&mut state.bytes, spare), state.waker.take());
            drop(state);
            contain(|| waker.map(Waker::wake));
            if let Err(failure) = self.write_batch(&mut batch) {
                return self.fail(batch, failure);
            }
            let must_yield = began.elapsed() >= TIME_SLICE;
            state = self.state();
            state.spare = batch;
            if state.bytes.is_empty() {
                return self.end_job(state);
            }
            if must_yield && !state.given_up {
                drop(state);
                if self.submit().map_err(Refused::withdraw).is_ok() {
                    return;
                }
                state = self.state();
                state.given_up = true;
            }
        }
    }

    /// Leaves in `batch` what was not written.
    fn write_batch(&self, batch: &mut Vec<u8>) -> Result<(), Failure> {
        let sink = self.sink.upgrade().expect("the owner has the sink, or has left it to the job");
        let mut rest = batch.as_slice();
        let attempt = catch(|| {
            while !rest.is_empty() {
                match sink.write(rest) {
                    Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                    Ok(length) => rest = &rest[length..],
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        });
        let written = batch.len() - rest.len();
        batch.drain(..written);
        attempt.map_err(Failure::of_panic)?.map_err(|error| Failure {
            read_only: sink.is_read_only(&error),
            error,
            panic: None,
        })
    }

    fn fail(&self, mut unwritten: Vec<u8>, failure: Failure) {
        let mut state = self.state();
        unwritten.append(&mut state.bytes);
        state.bytes = unwritten;
        state.failed = true;
        state.error = Some(failure.error);
        state.read_only = failure.read_only;
        self.end_job(state);
        // For the pool to count.
        if let Some(payload) = failure.panic {
            resume_unwind(payload);
        }
    }

    pub(super) fn end_job(&self, mut state: MutexGuard<'_, State>) {
        state.given_up = false;
        state.failed &= !state.bytes.is_empty();
        let (hold, left_behind) = (state.job.take(), state.left_behind.take());
        let lost = state.error.take_if(|_| left_behind.is_some());
        let bytes = state.bytes.len();
        self.announce(state);
        if let Some(error) = lost {
            self.report_loss(bytes, &error);
        }
        drop((left_behind, hold));
    }

    fn announce(&self, mut state: MutexGuard<'_, State>) {
        let waker = state.waker.take();
        drop(state);
        contain(|| waker.map(Waker::wake));
        contain(|| self.ended.notify_waiters());
    }

    /// For bytes that nobody is left to hear about.
    #[cfg_attr(not(feature = "tracing"), allow(unused_variables, reason = "only events use them"))]
    pub(super) fn report_loss(&self, bytes: usize, error: &io::Error) {
        #[cfg(feature = "tracing")]
        contain(|| {
            let (event, pool) = ("write_lost", self.pool.name());
            tracing::error!(target: "offlane", event, pool, bytes, %error, "a write failed for good");
        });
    }
}

struct Failure {
    error: io::Error,
    read_only: bool,
    panic: Option<PanicPayload>,
}

impl Failure {
    fn of_panic(payload: PanicPayload) -> Self {
        let text = match panic_message(&*payload) {
            Some(message) => format!("the writer panicked with message {message:?}"),
            None => "the writer panicked".to_owned(),
        };
        Self { error: io::Error::other(text), read_only: false, panic: Some(payload) }
    }
}

/// Marks some other job on the sink, such as a read. No write starts until it is dropped.
pub(crate) struct Call(Arc<WriteQueue>);

impl Call {
    pub(super) fn new(queue: &Arc<WriteQueue>) -> Self {
        queue.state().calls += 1;
        Self(Arc::clone(queue))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.calls -= 1;
        self.0.announce(state);
    }
}
