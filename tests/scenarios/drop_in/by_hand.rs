//! Polling without a runtime, so that a test sees each wake-up.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use crate::support::{Counter, wait_until};

struct CountingWaker(Counter);

impl Wake for CountingWaker {
    fn wake(self: Arc<Self>) {
        self.0.bump();
    }
}

/// A waker, and how often it has been woken.
pub struct Task(Arc<CountingWaker>);

impl Task {
    pub fn new() -> Self {
        Self(Arc::new(CountingWaker(Counter::new())))
    }

    pub fn enter<T>(&self, poll: impl FnOnce(&mut Context<'_>) -> T) -> T {
        poll(&mut Context::from_waker(&Waker::from(Arc::clone(&self.0))))
    }

    pub fn poll<F: Future + Unpin>(&self, future: &mut F) -> Poll<F::Output> {
        self.enter(|cx| Pin::new(future).poll(cx))
    }

    pub fn wakes(&self) -> usize {
        self.0.0.get()
    }

    /// Clones of the waker that someone still holds.
    pub fn wakers_held(&self) -> usize {
        Arc::strong_count(&self.0) - 1
    }
}

/// A future that has been polled, and was pending.
pub struct Waiting<F> {
    pub future: Pin<Box<F>>,
    pub task: Task,
}

impl<F: Future> Waiting<F> {
    #[track_caller]
    pub fn on(future: F) -> Self {
        let mut waiting = Self { future: Box::pin(future), task: Task::new() };
        assert!(waiting.poll().is_pending(), "it did not wait");
        waiting
    }

    pub fn poll(&mut self) -> Poll<F::Output> {
        self.task.poll(&mut self.future)
    }

    /// Polls only after a wake-up, as an executor would, until the output comes.
    #[track_caller]
    pub fn finish(mut self) -> F::Output {
        let mut seen = 0;
        loop {
            wait_until("the future is woken", || self.task.wakes() > seen);
            seen = self.task.wakes();
            if let Poll::Ready(output) = self.poll() {
                return output;
            }
        }
    }
}

/// The output of a future that must not wait.
#[track_caller]
pub fn at_once<F: Future>(future: F) -> F::Output {
    match Task::new().poll(&mut Box::pin(future)) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("it had to wait"),
    }
}
