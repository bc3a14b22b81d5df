//! When the timer thread has to visit which group, and when that thread starts and exits.

use std::collections::{BTreeMap, BTreeSet};

use super::effects::TimerOrder;
use super::entry::GroupId;
use crate::base::clock::{NEVER, Tick};

/// The least time that an idle timer thread stays, or a zero keep-alive would start one per job.
const MIN_KEEP_ALIVE: Tick = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Thread {
    Off,
    /// It could not be started. Nothing is tried until the next job or caller needs it.
    Failed,
    /// It will visit again before it sleeps.
    Awake,
    AsleepUntil(Tick),
}

#[derive(Clone, Debug)]
pub(super) struct Timers {
    thread: Thread,
    idle_since: Tick,
    /// For each group with something to time, a moment that is not after the first such thing.
    alarms: BTreeSet<(Tick, GroupId)>,
    by_group: BTreeMap<GroupId, Tick>,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self {
            thread: Thread::Off,
            idle_since: NEVER,
            alarms: BTreeSet::new(),
            by_group: BTreeMap::new(),
        }
    }

    /// Sees to it that the timer thread visits group `id` at `moment` or earlier.
    pub(super) fn arm(&mut self, id: GroupId, moment: Tick) -> Option<TimerOrder> {
        if self.by_group.get(&id).is_none_or(|&noted| moment < noted) {
            self.set(id, moment);
        }
        self.idle_since = NEVER;
        let order = match self.thread {
            Thread::Off => TimerOrder::Start,
            Thread::AsleepUntil(until) if moment < until => TimerOrder::Wake,
            _ => return None,
        };
        self.thread = Thread::Awake;
        Some(order)
    }

    /// Moves a group's alarm, and tells the timer thread nothing.
    pub(super) fn set(&mut self, id: GroupId, moment: Tick) {
        if let Some(old) = self.by_group.remove(&id) {
            self.alarms.remove(&(old, id));
        }
        if moment != NEVER {
            self.by_group.insert(id, moment);
            self.alarms.insert((moment, id));
        }
    }

    pub(super) fn first(&self) -> Option<(Tick, GroupId)> {
        self.alarms.first().copied()
    }

    pub(super) fn armed_groups(&self) -> Vec<GroupId> {
        self.by_group.keys().copied().collect()
    }

    /// Has the timer thread, if it sleeps, think again about when to exit.
    pub(super) fn rouse(&mut self) -> Option<TimerOrder> {
        let Thread::AsleepUntil(_) = self.thread else { return None };
        self.thread = Thread::Awake;
        Some(TimerOrder::Wake)
    }

    pub(super) fn begin_visit(&mut self) {
        self.thread = Thread::Awake;
    }

    /// Until when the timer thread sleeps. With `None` it exits.
    pub(super) fn end_visit(&mut self, keep_alive: Option<Tick>, now: Tick) -> Option<Tick> {
        let until = keep_alive.map(|keep_alive| match self.first() {
            Some((moment, _)) => moment,
            None => {
                self.idle_since = self.idle_since.min(now);
                self.idle_since.saturating_add(keep_alive.max(MIN_KEEP_ALIVE))
            }
        });
        let until = until.filter(|&until| until > now);
        self.thread = until.map_or(Thread::Off, Thread::AsleepUntil);
        until
    }

    pub(super) fn note_failed_start(&mut self) {
        self.thread = Thread::Failed;
    }

    /// A job or a caller has come that may need the timer. Alarms that are set have it started now,
    /// or a step that only reads could be the one to do so.
    #[inline]
    pub(super) fn allow_start(&mut self) -> Option<TimerOrder> {
        if self.thread != Thread::Failed {
            return None;
        }
        self.thread = Thread::Off;
        self.first().and_then(|(moment, id)| self.arm(id, moment))
    }
}
