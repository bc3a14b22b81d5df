//! What the state machine asks its caller to do after unlocking.

use super::queue::Entry;
use crate::clock::Tick;

/// How full a pool was when it turned a job away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub(crate) busy: u32,
    pub(crate) max_threads: u32,
    pub(crate) queued: u32,
    pub(crate) capacity: u32,
}

/// Why the pool took an accepted job out of its queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Removal {
    Evicted(Load),
    Expired,
    /// Carries the target wait.
    Shed(Tick),
    ShutDown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimerOrder {
    /// Start its thread, then call `release_attendants(1)`.
    Start,
    Wake,
}

#[derive(Debug)]
pub(crate) struct Effects<J, P, W> {
    /// A sleeper to unpark.
    pub(crate) unpark: Option<P>,
    /// Workers to start. Each is already counted as a thread, and as an attendant until the
    /// caller's `release_attendants`.
    pub(crate) spawn: usize,
    pub(crate) timer: Option<TimerOrder>,
    /// Run the termination hook, then call `finish_terminating`.
    pub(crate) terminate: bool,
    pub(crate) unpark_more: Vec<P>,
    pub(crate) wake: Vec<W>,
    /// Jobs whose handles the caller resolves. They are already counted.
    pub(crate) removed: Vec<(Entry<J>, Removal)>,
}

impl<J, P, W> Effects<J, P, W> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            unpark: None,
            spawn: 0,
            timer: None,
            terminate: false,
            unpark_more: Vec::new(),
            wake: Vec::new(),
            removed: Vec::new(),
        }
    }

    /// Whether there is anything to do besides `unpark`.
    #[inline]
    pub(crate) fn has_more(&self) -> bool {
        self.spawn != 0
            || self.timer.is_some()
            || self.terminate
            || !self.unpark_more.is_empty()
            || !self.wake.is_empty()
            || !self.removed.is_empty()
    }
}
