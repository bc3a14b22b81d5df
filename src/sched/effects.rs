//! What a step leaves for its caller to do after unlocking.

use std::mem;

use super::entry::{Entry, GroupId};
use crate::model::Cause;

/// A worker's index in its pool.
pub(crate) type WorkerId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimerOrder {
    /// Start its thread, then call `release_termination_holds(1)`.
    Start,
    Wake,
}

#[derive(Debug)]
pub(crate) struct Effects<J, W> {
    /// Sleepers to unpark.
    pub(crate) unpark: Vec<WorkerId>,
    /// Workers to start. Each already counts as a thread, and holds termination up until the
    /// caller's `release_termination_holds`.
    pub(crate) spawn: usize,
    pub(crate) timer: Option<TimerOrder>,
    pub(crate) wake: Vec<W>,
    /// Jobs whose handles the caller resolves. They are already counted.
    pub(crate) removed: Vec<(Entry<J>, Cause)>,
    /// For each, run the termination hook, then call `finish_terminating`.
    pub(crate) terminate: Vec<GroupId>,
    /// The step met more work than one may do. Call `catch_up` in another.
    pub(crate) is_behind: bool,
}

impl<J, W> Effects<J, W> {
    pub(crate) fn new() -> Self {
        Self {
            unpark: Vec::new(),
            spawn: 0,
            timer: None,
            wake: Vec::new(),
            removed: Vec::new(),
            terminate: Vec::new(),
            is_behind: false,
        }
    }

    /// Takes them all, unless there is nothing to do but `unpark`. Most steps end so.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Box<Self>> {
        let count = self.spawn + self.wake.len() + self.removed.len() + self.terminate.len();
        let any = count > 0 || self.timer.is_some() || self.is_behind;
        any.then(|| Box::new(mem::replace(self, Self::new())))
    }
}

/// The search copies the state between steps, when there are no effects.
impl<J, W> Clone for Effects<J, W> {
    fn clone(&self) -> Self {
        Self::new()
    }
}
