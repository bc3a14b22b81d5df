//! What travels with a job besides its closure.

use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::Location;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::{Label, LabelRow};
use crate::base::clock::{Clock, NEVER, Tick, ticks};

/// What tells people which job this is.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub(crate) location: &'static Location<'static>,
    pub(crate) label: Option<Arc<Label>>,
}

impl Origin {
    #[inline]
    #[track_caller]
    pub(crate) const fn here() -> Self {
        Self { location: Location::caller(), label: None }
    }

    pub(crate) fn label(&self) -> Option<&str> {
        self.label.as_ref().map(|label| &*label.text)
    }

    #[inline]
    pub(crate) fn label_row(&self) -> LabelRow {
        self.label.as_ref().map(|label| label.row)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Start {
    Now,
    After(Duration),
    At(Instant),
}

impl Start {
    /// The moment on `clock`. One that `Instant` cannot hold never comes.
    pub(crate) fn at_tick(tick: Tick, clock: &Clock) -> Self {
        let moment = clock.instant_at(tick).filter(|_| tick != NEVER);
        moment.map_or(Self::After(Duration::MAX), Self::At)
    }

    #[inline]
    pub(crate) fn due(self, clock: &Clock, now: Tick) -> Tick {
        match self {
            Self::Now => now,
            Self::After(delay) => now.saturating_add(ticks(delay)),
            Self::At(moment) => clock.tick_at(moment),
        }
    }
}

/// The hash of a user's key. Keys whose 64 bits collide are one key.
pub(crate) type Key = u64;

pub(crate) const NO_KEY: Key = 0;

/// The seed is random, so that a client cannot choose to collide, and one for the process, so that
/// a job keeps its key in another pool.
pub(crate) fn hash_key(key: impl Hash) -> Key {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    SEED.hash_one(key).max(NO_KEY + 1)
}

/// What a job does when there is no room for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    No,
    /// It waits in the line, unless `max_waiters` are there.
    Limited,
    /// It waits whatever `max_waiters` says, and stays when its handle is dropped.
    Unlimited,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) origin: Origin,
    pub(crate) priority: i32,
    pub(crate) start: Start,
    pub(crate) max_wait: Option<Tick>,
    pub(crate) deadline: Option<Instant>,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
    pub(crate) wait: Wait,
    pub(crate) forced: bool,
    pub(crate) with_span: bool,
    /// The end of its submitter's runtime waits for it.
    pub(crate) holds_runtime: bool,
}

impl Options {
    #[inline]
    #[track_caller]
    pub(crate) const fn new() -> Self {
        Self {
            origin: Origin::here(),
            priority: 0,
            start: Start::Now,
            max_wait: None,
            deadline: None,
            key: NO_KEY,
            bytes: 0,
            wait: Wait::No,
            forced: false,
            with_span: true,
            holds_runtime: true,
        }
    }

    /// Records the user's call as the job's call site.
    #[inline]
    #[track_caller]
    pub(crate) fn located(mut self) -> Self {
        self.origin.location = Location::caller();
        self
    }
}
