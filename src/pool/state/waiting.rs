//! Those who wait on the pool: for a slot, or for it to fall idle or terminate.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use super::{Effects, Load, Payload, Phase, State};
use crate::clock::{NEVER, Tick};
use crate::observe::Fate;

/// A place in line. Lower tickets came first.
pub(crate) type Ticket = u64;

/// The kind of slot that a job needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    /// A thread or a place in the queue.
    Any,
    /// A place in the queue, for a job that is not due.
    Queue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reservation {
    Granted,
    Waiting(Ticket),
    ShutDown,
    /// There is no room, and waiting was not asked for or could not help.
    Full(Load),
    /// Carries the limit.
    TooManyWaiters(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until {
    /// Nothing is running or due.
    Idle,
    Terminated,
}

#[derive(Clone, Debug)]
struct Watcher<W> {
    waker: W,
    deadline: Tick,
}

#[derive(Clone, Debug)]
pub(super) struct Waiting<W> {
    /// By `Room`. With one line, a queue full of far-off jobs would hold up jobs that could run.
    lines: [BTreeMap<Ticket, W>; 2],
    /// Permits, by `Room`, including those granted to a waiter that has not yet woken.
    reserved: [usize; 2],
    watchers: BTreeMap<Ticket, Watcher<W>>,
    /// Kept apart, so that falling idle costs nothing for each of the other watchers.
    idle_watchers: BTreeSet<Ticket>,
    alarms: BTreeSet<(Tick, Ticket)>,
    last_ticket: Ticket,
}

impl<W> Waiting<W> {
    pub(super) fn new() -> Self {
        Self {
            lines: [BTreeMap::new(), BTreeMap::new()],
            reserved: [0; 2],
            watchers: BTreeMap::new(),
            idle_watchers: BTreeSet::new(),
            alarms: BTreeSet::new(),
            last_ticket: 0,
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.waiters() == 0 && self.watchers.is_empty()
    }

    #[inline]
    pub(super) fn waiters(&self) -> usize {
        self.lines[0].len() + self.lines[1].len()
    }

    #[inline]
    pub(super) fn reserved(&self, room: Room) -> usize {
        self.reserved[room as usize]
    }

    pub(super) fn unreserve(&mut self, room: Room) {
        self.reserved[room as usize] -= 1;
    }

    fn new_ticket(&mut self) -> Ticket {
        self.last_ticket += 1;
        self.last_ticket
    }

    pub(super) fn first_alarm(&self) -> Option<Tick> {
        self.alarms.first().map(|alarm| alarm.0)
    }

    /// Wakes the watchers whose deadline is `now` or earlier.
    pub(super) fn ring_alarms(&mut self, now: Tick, wake: &mut Vec<W>) {
        while let Some(&(_, ticket)) = self.alarms.first().filter(|alarm| alarm.0 <= now) {
            wake.extend(self.unwatch(ticket));
        }
    }

    fn unwatch(&mut self, ticket: Ticket) -> Option<W> {
        let watcher = self.watchers.remove(&ticket)?;
        self.idle_watchers.remove(&ticket);
        self.alarms.remove(&(watcher.deadline, ticket));
        Some(watcher.waker)
    }
}

/// In each method, `waker` is taken if it is stored, and then holds the one that it replaced.
impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Reserves a slot, or joins the line if there is a `waker`. `limited` applies `max_waiters`.
    ///
    /// Every step hands free slots to the line before it ends, so whoever finds room here or in
    /// `admit` overtakes nobody who could have used it.
    pub(crate) fn reserve(
        &mut self,
        room: Room,
        limited: bool,
        waker: &mut Option<W>,
    ) -> Reservation {
        if self.phase != Phase::Running {
            return Reservation::ShutDown;
        }
        if self.has_room(room) {
            self.waiting.reserved[room as usize] += 1;
            return Reservation::Granted;
        }
        if limited && waker.is_some() && self.waiting.waiters() >= self.limits.max_waiters {
            return Reservation::TooManyWaiters(self.limits.max_waiters);
        }
        let could_get_room = room == Room::Any || self.limits.queue_capacity > 0;
        let Some(waker) = waker.take_if(|_| could_get_room) else {
            return Reservation::Full(self.load());
        };
        let ticket = self.waiting.new_ticket();
        self.waiting.lines[room as usize].insert(ticket, waker);
        Reservation::Waiting(ticket)
    }

    /// Counts a job that was never submitted, because its reservation was refused.
    pub(crate) fn count_refused_reservation(&mut self, label: Option<usize>, fate: Fate) {
        self.ledger.refused(label, fate);
    }

    pub(crate) fn poll_reservation(
        &mut self,
        room: Room,
        ticket: Ticket,
        waker: &mut Option<W>,
    ) -> Reservation {
        if self.phase != Phase::Running {
            return Reservation::ShutDown;
        }
        match (self.waiting.lines[room as usize].get_mut(&ticket), waker) {
            (None, _) => return Reservation::Granted,
            (Some(stored), Some(newer)) => mem::swap(stored, newer),
            (Some(_), None) => {}
        }
        Reservation::Waiting(ticket)
    }

    /// Gives up a permit, or a `ticket`, and passes on the slot if one was held.
    pub(crate) fn release(
        &mut self,
        room: Room,
        ticket: Option<Ticket>,
        effects: &mut Effects<J, P, W>,
    ) -> Option<W> {
        let waker = ticket.and_then(|ticket| self.waiting.lines[room as usize].remove(&ticket));
        if waker.is_none() && self.phase == Phase::Running {
            self.waiting.unreserve(room);
            self.balance(effects);
        }
        waker
    }

    /// Shutdown voids every permit, so that a forgotten one holds nothing up.
    pub(super) fn void_reservations(&mut self, effects: &mut Effects<J, P, W>) {
        self.waiting.reserved = [0; 2];
        for line in &mut self.waiting.lines {
            effects.wake.extend(mem::take(line).into_values());
        }
    }

    pub(super) fn serve_waiting(&mut self, effects: &mut Effects<J, P, W>) {
        while let Some(room) = self.next_line_to_serve() {
            self.waiting.reserved[room as usize] += 1;
            effects
                .wake
                .extend(self.waiting.lines[room as usize].pop_first().map(|(_, waker)| waker));
        }
        if self.is_idle() {
            let done: Vec<Ticket> = match self.phase {
                Phase::Terminated => self.waiting.watchers.keys().copied().collect(),
                _ => self.waiting.idle_watchers.iter().copied().collect(),
            };
            effects.wake.extend(done.into_iter().filter_map(|ticket| self.waiting.unwatch(ticket)));
        }
    }

    fn next_line_to_serve(&self) -> Option<Room> {
        let first =
            |room: Room| Some((*self.waiting.lines[room as usize].first_key_value()?.0, room));
        let heads = [Room::Any, Room::Queue].into_iter().filter_map(first);
        heads.filter(|&(_, room)| self.has_room(room)).min_by_key(|head| head.0).map(|head| head.1)
    }

    pub(crate) fn has_reached(&self, until: Until) -> bool {
        match until {
            Until::Idle => self.is_idle(),
            Until::Terminated => self.phase == Phase::Terminated,
        }
    }

    /// Has `waker` woken at `until` or at `deadline`. Returns `None` if the wait is over.
    pub(crate) fn watch(
        &mut self,
        ticket: Option<Ticket>,
        until: Until,
        deadline: Tick,
        waker: &mut Option<W>,
        effects: &mut Effects<J, P, W>,
    ) -> Option<Ticket> {
        if let Some(ticket) = ticket {
            mem::swap(&mut self.waiting.watchers.get_mut(&ticket)?.waker, waker.as_mut()?);
            return Some(ticket);
        }
        let waker = waker.take_if(|_| !self.has_reached(until))?;
        let ticket = self.waiting.new_ticket();
        self.waiting.watchers.insert(ticket, Watcher { waker, deadline });
        if until == Until::Idle {
            self.waiting.idle_watchers.insert(ticket);
        }
        if deadline != NEVER {
            self.waiting.alarms.insert((deadline, ticket));
            self.arm_timer(deadline, effects);
        }
        Some(ticket)
    }

    pub(crate) fn unwatch(&mut self, ticket: Ticket) -> Option<W> {
        self.waiting.unwatch(ticket)
    }
}
