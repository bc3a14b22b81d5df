//! What travels with a job besides its closure.

use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::Location;
use std::sync::{Arc, LazyLock};

use super::{Label, LabelRow};
use crate::base::clock::{NEVER, Tick};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    After(Tick),
    At(Tick),
}

impl Start {
    pub(crate) const NOW: Self = Self::After(0);

    /// When a job that is submitted `now` is due.
    pub(crate) fn due(self, now: Tick) -> Tick {
        match self {
            Self::After(delay) => now.saturating_add(delay),
            Self::At(moment) => moment.max(now),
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

/// The kind of room that a job needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Room {
    /// A thread or a place in the queue.
    Any,
    /// A place in the queue, for a job that cannot start yet.
    Queue,
}

/// On what grounds a job asks for room, and what happens if there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Admission {
    /// The rejection policy decides.
    Policy,
    /// It is refused.
    Try,
    /// It waits in the line, unless `max_waiters` are there.
    Wait,
    /// The same, and its caller waits with it. So its submission has not returned.
    WaitWithCaller,
    /// It waits whatever `max_waiters` says, and stays when its handle is dropped.
    WaitUnlimited,
    /// It brings a reservation, which was made with its key and its bytes.
    Permit(Room),
    /// It ignores the limits on the queue, on keys' shares of it and on bytes.
    Forced,
    /// Only if it would start at once. A refusal is not counted: the job was merely an offer.
    SpareThread,
}

impl Admission {
    /// Whether any free room will do, and it has none yet.
    pub(crate) fn asks_for_room(self) -> bool {
        !matches!(self, Self::Permit(_) | Self::Forced | Self::SpareThread)
    }

    /// Whether a job in the line has been accepted, so that a graceful shutdown runs it.
    pub(crate) fn is_final(self) -> bool {
        self != Self::WaitWithCaller
    }
}

/// The one record of a job's options. `NEVER` switches a timed one off.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) origin: Origin,
    pub(crate) priority: i32,
    pub(crate) start: Start,
    /// Replaces the pool's `max_queue_wait`.
    pub(crate) max_wait: Option<Tick>,
    pub(crate) deadline: Tick,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
    pub(crate) admission: Admission,
    pub(crate) with_span: bool,
    /// It gives its thread up whenever it waits, and counts against `max_futures`.
    pub(crate) is_future: bool,
    /// The end of its submitter's runtime waits for it.
    pub(crate) holds_runtime: bool,
    /// An abort leaves its closure for another thread to drop.
    pub(crate) drops_elsewhere: bool,
}

impl Options {
    #[track_caller]
    pub(crate) const fn new() -> Self {
        Self {
            origin: Origin::here(),
            priority: 0,
            start: Start::NOW,
            max_wait: None,
            deadline: NEVER,
            key: NO_KEY,
            bytes: 0,
            admission: Admission::Policy,
            with_span: true,
            is_future: false,
            holds_runtime: true,
            drops_elsewhere: false,
        }
    }

    /// Whether the queue needs to know nothing of the job but its admission.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        (self.priority, self.start, self.key, self.bytes) == (0, Start::NOW, NO_KEY, 0)
            && (self.max_wait, self.deadline) == (None, NEVER)
            && self.origin.label.is_none()
            && !self.is_future
    }

    /// Whether it is submitted as soon as it is made, and due then.
    #[inline]
    pub(crate) fn is_prompt(&self) -> bool {
        self.start == Start::NOW && self.admission != Admission::WaitWithCaller
    }

    /// Sets the admission, unless the job bypasses the queue limit.
    pub(crate) fn admitted_by(mut self, admission: Admission) -> Self {
        if self.admission != Admission::Forced {
            self.admission = admission;
        }
        self
    }

    /// Records the user's call as the job's call site.
    #[inline]
    #[track_caller]
    pub(crate) fn located(mut self) -> Self {
        self.origin.location = Location::caller();
        self
    }
}
