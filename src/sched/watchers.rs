//! Those who wait, with a time limit, for a group to fall idle, close or terminate.

use std::collections::{BTreeMap, BTreeSet};

use super::{GroupId, Payload, Phase, State, Ticket};
use crate::base::clock::{NEVER, Tick};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    /// Nothing is running or due, in the group or in its lanes.
    Idle,
    /// Nor is a due job in the line, or a delayed one within the grace. Its watchers are also woken
    /// when it is merely idle.
    Drained,
    /// It refuses work from outside.
    Closed,
    Terminated,
}

#[derive(Clone, Debug)]
pub(super) struct Watchers<W> {
    /// Each with its deadline.
    all: BTreeMap<Ticket, (W, Tick)>,
    /// Kept apart, so that falling idle costs nothing for each of the other watchers.
    until_idle: BTreeSet<Ticket>,
    until_closed: BTreeSet<Ticket>,
    alarms: BTreeSet<(Tick, Ticket)>,
    last_ticket: Ticket,
}

impl<W> Watchers<W> {
    pub(super) fn new() -> Self {
        let (until_idle, until_closed, alarms) = Default::default();
        Self { all: BTreeMap::new(), until_idle, until_closed, alarms, last_ticket: 0 }
    }

    pub(super) fn first_alarm(&self) -> Option<Tick> {
        self.alarms.first().map(|alarm| alarm.0)
    }

    /// Wakes the watchers whose deadline is `now` or earlier.
    pub(super) fn ring_alarms(&mut self, now: Tick, wake: &mut Vec<W>) {
        while let Some(&(_, ticket)) = self.alarms.first().filter(|alarm| alarm.0 <= now) {
            wake.extend(self.remove(ticket));
        }
    }

    /// Wakes those whose wait is over, in a group that is idle.
    #[inline]
    pub(super) fn wake_at_idle(&mut self, phase: Phase, wake: &mut Vec<W>) {
        while let Some(&ticket) = match phase {
            Phase::Terminated => self.all.keys().next(),
            _ => self.until_idle.first(),
        } {
            wake.extend(self.remove(ticket));
        }
    }

    pub(super) fn wake_at_close(&mut self, wake: &mut Vec<W>) {
        while let Some(&ticket) = self.until_closed.first() {
            wake.extend(self.remove(ticket));
        }
    }

    fn remove(&mut self, ticket: Ticket) -> Option<W> {
        let (waker, deadline) = self.all.remove(&ticket)?;
        self.until_idle.remove(&ticket);
        self.until_closed.remove(&ticket);
        self.alarms.remove(&(deadline, ticket));
        Some(waker)
    }
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    pub(crate) fn has_reached(&self, id: GroupId, until: Until) -> bool {
        match until {
            Until::Idle => self.is_idle(id),
            Until::Drained => self.is_drained(id),
            Until::Closed => self.groups[id].phase != Phase::Running,
            Until::Terminated => self.groups[id].phase == Phase::Terminated,
        }
    }

    /// Has `waker` woken at `until` or at `deadline`. Returns `None` if the wait is over.
    /// `waker` is taken if it is stored, and then holds the one that it replaced.
    pub(crate) fn watch(
        &mut self,
        id: GroupId,
        ticket: Option<Ticket>,
        (until, deadline): (Until, Tick),
        waker: &mut Option<W>,
    ) -> Option<Ticket> {
        let is_over = self.has_reached(id, until);
        let watchers = &mut self.groups[id].watchers;
        if let Some(ticket) = ticket {
            std::mem::swap(&mut watchers.all.get_mut(&ticket)?.0, waker.as_mut()?);
            return Some(ticket);
        }
        let ticket = watchers.last_ticket + 1;
        watchers.all.insert(ticket, (waker.take_if(|_| !is_over)?, deadline));
        watchers.last_ticket = ticket;
        watchers.until_idle.extend(matches!(until, Until::Idle | Until::Drained).then_some(ticket));
        watchers.until_closed.extend((until == Until::Closed).then_some(ticket));
        watchers.alarms.extend((deadline != NEVER).then_some((deadline, ticket)));
        self.arm_timer(id, deadline);
        Some(ticket)
    }

    pub(crate) fn unwatch(&mut self, id: GroupId, ticket: Ticket) -> Option<W> {
        self.groups[id].watchers.remove(ticket)
    }
}
