//! Those who wait, with a time limit, for a group to fall idle, close or terminate.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::entry::STEP_LIMIT;
use super::line::Ticket;
use crate::base::clock::{NEVER, Tick};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Until {
    /// Nothing is running or due, in the group or in its lanes.
    Idle,
    /// Nor is there a job that a graceful shutdown would wait for.
    Drained,
    /// It refuses work from outside.
    Closed,
    Terminated,
}

#[derive(Clone, Debug)]
pub(super) struct Watchers<W> {
    /// Each with its deadline.
    all: BTreeMap<(Until, Ticket), (W, Tick)>,
    alarms: BTreeSet<(Tick, Until, Ticket)>,
    last_ticket: Ticket,
}

impl<W> Watchers<W> {
    pub(super) fn new() -> Self {
        Self { all: BTreeMap::new(), alarms: BTreeSet::new(), last_ticket: 0 }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn any_waits_for(&self, until: Until) -> bool {
        self.all.range((until, 0)..=(until, Ticket::MAX)).next().is_some()
    }

    pub(super) fn insert(&mut self, until: Until, deadline: Tick, waker: W) -> Ticket {
        self.last_ticket += 1;
        self.all.insert((until, self.last_ticket), (waker, deadline));
        self.alarms.extend((deadline != NEVER).then_some((deadline, until, self.last_ticket)));
        self.last_ticket
    }

    /// Exchanges a watcher's waker for `waker`. Returns false if it has been woken.
    pub(super) fn swap_waker(&mut self, until: Until, ticket: Ticket, waker: &mut W) -> bool {
        self.all.get_mut(&(until, ticket)).map(|stored| mem::swap(&mut stored.0, waker)).is_some()
    }

    pub(super) fn remove(&mut self, until: Until, ticket: Ticket) -> Option<W> {
        let (waker, deadline) = self.all.remove(&(until, ticket))?;
        self.alarms.remove(&(deadline, until, ticket));
        Some(waker)
    }

    pub(super) fn first_alarm(&self) -> Option<Tick> {
        self.alarms.first().map(|alarm| alarm.0)
    }

    /// Wakes up to `most` of the watchers whose deadline is `now` or earlier.
    pub(super) fn wake_overdue(&mut self, now: Tick, most: usize, wake: &mut Vec<W>) {
        let overdue = self.alarms.iter().take_while(|alarm| alarm.0 <= now).take(most);
        for (_, until, ticket) in Vec::from_iter(overdue.copied()) {
            wake.extend(self.remove(until, ticket));
        }
    }

    /// Wakes those who wait for `until`. Returns false if some are left for another step.
    pub(super) fn wake(&mut self, until: Until, wake: &mut Vec<W>) -> bool {
        let waiting = self.all.range((until, 0)..=(until, Ticket::MAX)).map(|it| it.0.1);
        let tickets = Vec::from_iter(waiting.take(STEP_LIMIT));
        wake.extend(tickets.iter().filter_map(|&ticket| self.remove(until, ticket)));
        tickets.len() < STEP_LIMIT
    }
}
