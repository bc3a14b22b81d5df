//! What the state machine asks its caller to do after unlocking.

use super::GroupId;
use crate::model::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimerOrder {
    /// Start its thread, then call `release_termination_holds(1)`.
    Start,
    Wake,
}

#[derive(Debug)]
pub(crate) struct Effects<J, P, W> {
    /// A sleeper to unpark.
    pub(crate) unpark: Option<P>,
    /// Workers to start. Each already counts as a thread, and holds termination up until the
    /// caller's `release_termination_holds`.
    pub(crate) spawn: usize,
    pub(crate) timer: Option<TimerOrder>,
    /// For each, run the termination hook, then call `finish_terminating`.
    pub(crate) terminate: Vec<GroupId>,
    pub(crate) unpark_more: Vec<P>,
    pub(crate) wake: Vec<W>,
    /// Jobs whose handles the caller resolves. They are already counted.
    pub(crate) removed: Vec<(J, Cause)>,
}

impl<J, P, W> Effects<J, P, W> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            unpark: None,
            spawn: 0,
            timer: None,
            terminate: Vec::new(),
            unpark_more: Vec::new(),
            wake: Vec::new(),
            removed: Vec::new(),
        }
    }

    /// Takes what there is to do besides `unpark`, if anything.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Box<Self>> {
        let listed = self.terminate.len() | self.unpark_more.len() | self.wake.len();
        let any = (self.spawn | listed | self.removed.len()) != 0 || self.timer.is_some();
        any.then(|| self.take_all())
    }

    #[cold]
    pub(crate) fn take_all(&mut self) -> Box<Self> {
        Box::new(std::mem::replace(self, Self::new()))
    }
}

/// The search copies the state between steps, when there are no effects.
impl<J, P, W> Clone for Effects<J, P, W> {
    fn clone(&self) -> Self {
        Self::new()
    }
}
