//! One stretch of a job on a thread, and how it ends.

use super::entry::Record;
use super::shedding::Caller;
use crate::base::clock::Tick;
use crate::model::Outcome;

/// Whose thread a job runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Worker,
    /// That of a job of its own group, which waits for it in `blocking_join`.
    OwnGroup,
    /// The same for a job of another group.
    OtherGroup,
}

#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) record: Record,
    pub(crate) host: Host,
    pub(crate) started: Tick,
    /// Whoever ran it sets this afterwards.
    pub(crate) caller: Caller,
    /// When its worker last took a full step.
    pub(super) dispatched: Tick,
}

#[derive(Debug)]
pub(crate) enum End<J> {
    Done(Outcome),
    /// It gives its thread up, and is due again at once.
    Yield(J),
    /// It gives its thread up until it is woken.
    Suspend(J),
}
