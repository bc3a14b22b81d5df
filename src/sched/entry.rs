//! A job as the queue keeps it.

use crate::base::clock::{NEVER, Tick};
use crate::model::{Cause, Key, LabelRow, NO_KEY};

/// How firmly a job holds its place. Each level is spared what the one before is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Standing {
    Plain,
    /// It was promised its place, so it is neither evicted nor shed.
    Pinned,
    /// It stays when its caller leaves.
    Kept,
    /// It was only offered to a spare thread, and goes if that thread cannot be started.
    Offer,
    /// It came in past the queue's capacity.
    Forced,
}

/// Which setting an entry's deadline comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expiry {
    PoolWait,
    OwnWait,
    Deadline,
    /// The job also has a `max_queue_wait` of its own, which would end later.
    DeadlineBeforeOwnWait,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<J> {
    pub(crate) job: J,
    /// When it became due, or will.
    pub(crate) since: Tick,
    /// `since`, raised so that it is above that of every job that became due before.
    pub(super) order: Tick,
    /// When it expires unless it has started.
    pub(crate) deadline: Tick,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
    pub(crate) priority: i32,
    pub(crate) label: LabelRow,
    pub(crate) standing: Standing,
    pub(crate) expiry: Expiry,
    pub(crate) delayed: bool,
    /// A worker is coming for this very job, which already counts as running for its key.
    pub(super) chosen: bool,
}

impl<J> Entry<J> {
    /// A job with no options, that is due `since` then.
    #[inline(always)]
    pub(super) fn plain(job: J, since: Tick) -> Self {
        Self {
            job,
            since,
            order: 0,
            deadline: NEVER,
            key: NO_KEY,
            bytes: 0,
            priority: 0,
            label: None,
            standing: Standing::Plain,
            expiry: Expiry::PoolWait,
            delayed: false,
            chosen: false,
        }
    }

    #[inline]
    pub(super) fn is_pinned(&self) -> bool {
        self.standing >= Standing::Pinned
    }

    /// Whether its place in the order depends on more than its arrival.
    #[inline]
    pub(super) fn is_ranked(&self) -> bool {
        self.priority != 0 || self.key != NO_KEY
    }

    /// Why it fails once its deadline has passed.
    pub(super) fn expired(&self) -> Cause {
        match self.expiry {
            Expiry::Deadline | Expiry::DeadlineBeforeOwnWait => Cause::Deadline,
            _ => Cause::Expired(self.deadline.saturating_sub(self.since)),
        }
    }
}
