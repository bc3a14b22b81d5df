//! The pool's rules, as one state machine that holds no threads and reads no clock.
//!
//! [`Threads`] decides on growth, wake-ups and retirement. Each [`Group`] has a queue, a line of
//! waiters, limits, books and a phase. `dispatch` shares the threads out among the groups.
//!
//! Each public method is one atomic step under the pool lock. It takes the time as an argument and
//! leaves in [`Effects`] what the caller does after unlocking. `docs/architecture.md` lists the
//! invariants that comments cite by number.
//!
//! The type parameters are opaque here: `J` is a job, `P` unparks a worker and `W` wakes a task.
//! None is dropped in here, because a drop may be user code (invariant 4).

mod admission;
mod dispatch;
mod effects;
mod entry;
mod eviction;
mod fair;
mod giving_way;
mod group;
mod growth;
mod idle;
mod indexes;
mod inline;
mod intake;
mod key_lists;
mod key_map;
mod keys;
mod lanes;
mod leaving;
mod lifecycle;
mod line;
mod patience;
mod queue;
mod room;
mod settings;
mod snapshot;
mod threads;
mod timing;
mod waiting;
mod watchers;
mod workers;

#[cfg(all(test, not(offlane_loom)))]
mod tests;

pub(crate) use admission::{Claim, Refusal, Request};
pub(crate) use effects::{Effects, TimerOrder};
pub(crate) use entry::{Entry, Expiry, Standing};
pub(crate) use giving_way::{Advice, Team};
pub(crate) use group::{GroupId, ROOT};
pub(crate) use idle::WORKER_SPIN;
pub(crate) use indexes::Indexes;
pub(crate) use inline::{Inline, Obstacle};
pub(crate) use intake::{Credits, Intake};
pub(crate) use lifecycle::Phase;
pub(crate) use line::Ticket;
pub(crate) use room::{Need, Room};
pub(crate) use snapshot::KeyLoad;
pub(crate) use timing::TimerStep;
pub(crate) use waiting::{Ask, Reservation};
pub(crate) use watchers::Until;
pub(crate) use workers::{Run, Step, Visit};

use std::collections::BTreeSet;

use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::Limits;
use group::Group;
use intake::Loans;
use lanes::Lanes;
use threads::Threads;
use timing::Timer;

/// The most jobs or keys that a step works through, where the rest can wait for another step
/// (invariant 13).
const STEP_LIMIT: usize = 1024;

/// What the state machine needs from a job. None of it is user code.
pub(crate) trait Payload {
    fn id(&self) -> u64;
    /// Tells the job where it is queued, so that an abort finds it in constant time.
    fn set_slot(&self, slot: Slot);
    /// Whether a task waits for its result, and so could give up on it.
    fn is_awaited(&self) -> bool;
    /// The job's own deadline. Asked only when it yields.
    fn deadline(&self) -> Tick {
        NEVER
    }
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first, to share a cache line with the lock.
pub(crate) struct State<J, P, W> {
    threads: Threads<P>,
    /// The latest time that a step was given.
    now: Tick,
    /// By `GroupId`.
    groups: Vec<Group<J, W>>,
    /// What the current step leaves for its caller, who empties it before unlocking.
    pub(crate) effects: Effects<J, P, W>,
    loans: Loans<J>,
    lanes: Lanes,
    timer: Timer,
    timer_idle_since: Tick,
    /// For each group with something to time, a moment that is not after the first such thing.
    alarms: BTreeSet<(Tick, GroupId)>,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    pub(crate) fn new(limits: Limits) -> Self {
        let (threads, groups) = (Threads::new(limits), vec![Group::new(limits)]);
        Self {
            threads,
            groups,
            effects: Effects::new(),
            now: 0,
            loans: Loans::new(),
            lanes: Lanes::new(),
            alarms: BTreeSet::new(),
            timer: Timer::Off,
            timer_idle_since: NEVER,
        }
    }

    /// Comes before each step that does not take the time as an argument.
    #[inline]
    pub(crate) fn set_time(&mut self, now: Tick) {
        self.now = self.now.max(now);
    }

    /// Ends a step that may have changed any group.
    pub(crate) fn finish_step_for_all(&mut self) {
        if self.lanes.count > 0 {
            // All first, so that no slot is given out on an old account of a guarantee.
            (0..self.groups.len()).for_each(|id| self.review_lane(id));
        }
        for id in (0..self.groups.len()).rev() {
            self.finish_step(id);
            self.note_queued(id);
        }
    }

    /// Ends a step that changed group `id`: acts on whatever the step made possible.
    #[inline]
    fn finish_step(&mut self, id: GroupId) {
        self.dispatch(id);
        self.threads.wake_for_promises(&mut self.effects);
        self.check_idle(id);
    }
}
