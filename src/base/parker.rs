//! Putting a thread to sleep until another says so.
//!
//! Not `thread::park`, whose one token per thread a job could take or leave behind.

use std::sync::{Arc, PoisonError};
use std::task::{Poll, Wake, Waker};

use crate::base::clock::{Clock, NEVER, Tick, duration};
use crate::base::sync::atomic::{AtomicU8, Ordering};
use crate::base::sync::{Condvar, Mutex};

const AWAKE: u8 = 0;
const BLOCKED: u8 = 1;
const NOTIFIED: u8 = 2;

/// One thread parks, and any may unpark. An unpark that comes first ends the next park.
#[derive(Debug)]
pub(crate) struct Parker {
    state: AtomicU8,
    /// Held from setting `BLOCKED` until the wait begins, so that no signal falls in between.
    lock: Mutex<()>,
    signal: Condvar,
}

impl Parker {
    pub(crate) fn new() -> Self {
        Self { state: AtomicU8::new(AWAKE), lock: Mutex::new(()), signal: Condvar::new() }
    }

    /// Makes no system call unless the thread is blocked.
    #[inline]
    pub(crate) fn unpark(&self) {
        if self.state.swap(NOTIFIED, Ordering::AcqRel) == BLOCKED {
            self.recheck();
        }
    }

    /// Has a blocked thread look at its state and its clock again.
    pub(crate) fn recheck(&self) {
        drop(self.lock.lock());
        self.signal.notify_one();
    }

    /// Consumes an unpark if one has come.
    #[inline]
    pub(crate) fn take_unpark(&self) -> bool {
        self.state.load(Ordering::Relaxed) == NOTIFIED
            && self.state.swap(AWAKE, Ordering::AcqRel) == NOTIFIED
    }

    /// Returns true if unparked, and false once `clock` has reached `deadline`.
    pub(crate) fn park_until(&self, clock: &Clock, deadline: Tick) -> bool {
        let mut guard = self.lock.lock();
        while self.state.swap(BLOCKED, Ordering::AcqRel) != NOTIFIED {
            guard = if deadline == NEVER {
                self.signal.wait(guard).unwrap_or_else(PoisonError::into_inner)
            } else {
                let left = deadline.saturating_sub(clock.now());
                if left == 0 {
                    return self.state.swap(AWAKE, Ordering::AcqRel) == NOTIFIED;
                }
                self.signal
                    .wait_timeout(guard, duration(left))
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            };
        }
        self.state.swap(AWAKE, Ordering::AcqRel);
        true
    }

    /// Polls until ready, or until `clock` reaches `deadline`.
    pub(crate) fn block_on<T>(
        clock: &Clock,
        deadline: Tick,
        mut poll: impl FnMut(&Waker) -> Poll<T>,
    ) -> Option<T> {
        let parker = Arc::new(Self::new());
        let waker = Waker::from(Arc::clone(&parker));
        loop {
            if let Poll::Ready(value) = poll(&waker) {
                return Some(value);
            }
            if !parker.park_until(clock, deadline) {
                return None;
            }
        }
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        self.unpark();
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;

    #[test]
    fn an_unpark_is_taken_once() {
        let parker = Parker::new();
        assert!(!parker.take_unpark());
        parker.unpark();
        assert_eq!([parker.take_unpark(), parker.take_unpark()], [true, false]);
        assert!(!parker.park_until(&Clock::default(), 0));
    }
}
