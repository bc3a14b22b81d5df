//! Carries items from a job to a stream.
//!
//! The job puts each item in as it comes, and the stream takes out all that are there. So slow
//! items travel alone and fast ones in chunks, and neither side has to guess which it has.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use super::lock::lock;
use crate::base::contain::contain;
use crate::model::JoinError;
use crate::task::{AbortOnDrop, CancellationToken, JoinHandle, Runtime, on_thread, with_budget};

/// A token cannot wake a thread that waits for something else, so a blocked sender looks at it.
const TOKEN_CHECK_INTERVAL: Duration = Duration::from_millis(50);

struct State<T> {
    items: VecDeque<T>,
    waker: Option<Waker>,
    sender_waits: bool,
    /// Stands in for the hold of a sender that has been given room, until it has its own back.
    hold: Option<Runtime>,
    closed: bool,
}

pub(super) struct Channel<T> {
    state: Mutex<State<T>>,
    emptied: Condvar,
}

pub(super) enum Unsent<T> {
    Full(T),
    Closed(T),
}

impl<T> Channel<T> {
    /// Adds `item`, unless `capacity` items are there already.
    pub(super) fn send(&self, item: T, capacity: usize) -> Result<(), Unsent<T>> {
        let mut state = lock(&self.state);
        if state.closed {
            return Err(Unsent::Closed(item));
        }
        if state.items.len() >= capacity {
            return Err(Unsent::Full(item));
        }
        state.items.push_back(item);
        let waker = state.waker.take();
        drop(state);
        contain(|| waker.map(Waker::wake));
        Ok(())
    }

    /// Blocks until the receiver has taken the items or gone, or `token` is set. Meanwhile the job
    /// holds up neither its runtime's end nor a paused clock, since the receiver may be asleep.
    pub(super) fn wait_until_empty(&self, token: &CancellationToken) {
        let mut state = lock(&self.state);
        // A receiver that has come already has left no hold in place of this job's.
        if state.items.is_empty() {
            return;
        }
        state.sender_waits = true;
        drop(state);
        on_thread::without_hold(|| {
            let mut state = lock(&self.state);
            while !state.items.is_empty() && !token.is_cancelled() {
                let waited = self.emptied.wait_timeout(state, TOKEN_CHECK_INTERVAL);
                state = waited.unwrap_or_else(PoisonError::into_inner).0;
            }
        });
        let mut state = lock(&self.state);
        state.sender_waits = false;
        let _hold = state.hold.take();
        drop(state);
    }

    /// Swaps the items into `empty`. If there are none, `waker` is woken for the next.
    fn receive(&self, empty: &mut VecDeque<T>, mut waker: Option<Waker>) {
        let mut hold = None;
        let mut state = lock(&self.state);
        if state.sender_waits {
            // Taking a hold calls into tokio, so the lock is open for it.
            drop(state);
            hold = Some(Runtime::hold_current());
            state = lock(&self.state);
        }
        mem::swap(&mut state.items, empty);
        if empty.is_empty() {
            mem::swap(&mut state.waker, &mut waker);
        }
        if state.sender_waits {
            mem::swap(&mut state.hold, &mut hold);
            self.emptied.notify_one();
        }
        drop(state);
        contain(|| drop(waker));
    }
}

enum Event<T> {
    Item(T),
    /// After the job's last item. Carries whether the job got to the end of the data.
    JobEnded(Result<bool, JoinError>),
}

/// The stream's end. Dropping it aborts the job.
pub(super) struct Receiver<T> {
    channel: Arc<Channel<T>>,
    taken: VecDeque<T>,
    job: Option<AbortOnDrop<bool>>,
    /// Held back while the job's items are handed out.
    outcome: Option<Result<bool, JoinError>>,
    ended: bool,
}

impl<T> Receiver<T> {
    pub(super) fn new() -> Self {
        let state = State {
            items: VecDeque::new(),
            waker: None,
            sender_waits: false,
            hold: None,
            closed: false,
        };
        let channel = Arc::new(Channel { state: Mutex::new(state), emptied: Condvar::new() });
        Self { channel, taken: VecDeque::new(), job: None, outcome: None, ended: false }
    }

    /// Calls `start_job` whenever the items have run out, until a job returns true or fails.
    pub(super) fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        mut start_job: impl FnMut(Arc<Channel<T>>) -> JoinHandle<bool>,
    ) -> Poll<Option<Result<T, JoinError>>> {
        while !self.ended {
            if self.is_idle() {
                self.job = Some(start_job(Arc::clone(&self.channel)).abort_on_drop());
            }
            match ready!(self.poll_event(cx)) {
                Event::Item(item) => return Poll::Ready(Some(Ok(item))),
                Event::JobEnded(Ok(ended)) => self.ended = ended,
                Event::JobEnded(Err(error)) => {
                    self.ended = true;
                    return Poll::Ready(Some(Err(error)));
                }
            }
        }
        Poll::Ready(None)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    /// Aborts the job, waits for it, and returns the items that were not yielded.
    pub(super) async fn stop(&mut self) -> Vec<T> {
        self.job.iter().for_each(|job| job.abort());
        let mut items = Vec::new();
        while !self.is_idle() {
            if let Event::Item(item) = poll_fn(|cx| self.poll_event(cx)).await {
                items.push(item);
            }
        }
        items
    }

    fn is_idle(&self) -> bool {
        self.job.is_none() && self.outcome.is_none()
    }

    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Event<T>> {
        loop {
            if self.taken.is_empty() {
                self.channel.receive(&mut self.taken, Some(cx.waker().clone()));
            }
            if !self.taken.is_empty() {
                // A job that stays ahead of its consumer must not keep the task from yielding.
                ready!(with_budget(cx, |_| Poll::Ready(())));
            }
            if let Some(item) = self.taken.pop_front() {
                return Poll::Ready(Event::Item(item));
            }
            if let Some(outcome) = self.outcome.take() {
                return Poll::Ready(Event::JobEnded(outcome));
            }
            let job = self.job.as_mut().expect("the receiver is not idle");
            self.outcome = Some(ready!(Pin::new(job).poll(cx)));
            self.job = None;
        }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        lock(&self.channel.state).closed = true;
        let mut untaken = VecDeque::new();
        self.channel.receive(&mut untaken, None);
        // One at a time: a second panic while the first unwinds would abort the process.
        for item in self.taken.drain(..).chain(untaken) {
            contain(|| drop(item));
        }
    }
}
