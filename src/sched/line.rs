//! Permits, and the line of callers who wait for one.

use std::collections::BTreeMap;
use std::mem;

use super::{GroupId, Payload, Phase, State};
use crate::model::{Cause, LabelRow};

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

#[derive(Debug)]
pub(crate) enum Reservation {
    Granted,
    Waiting(Ticket),
    Refused(Cause),
}

#[derive(Clone, Debug)]
pub(super) struct Line<W> {
    /// Permits, by `Room`, including those granted to a waiter that has not yet woken.
    reserved: [usize; 2],
    /// By `Room`. With one list, a queue full of far-off jobs would hold up jobs that could run.
    waiters: [BTreeMap<Ticket, W>; 2],
    last_ticket: Ticket,
}

impl<W> Line<W> {
    pub(super) fn new() -> Self {
        Self { reserved: [0; 2], waiters: [BTreeMap::new(), BTreeMap::new()], last_ticket: 0 }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.waiters[0].len() + self.waiters[1].len()
    }

    #[inline]
    pub(super) fn reserved(&self, room: Room) -> usize {
        self.reserved[room as usize]
    }

    pub(super) fn unreserve(&mut self, room: Room) {
        self.reserved[room as usize] -= 1;
    }

    /// Shutdown voids every permit, so that a forgotten one holds nothing up.
    pub(super) fn void(&mut self, wake: &mut Vec<W>) {
        self.reserved = [0; 2];
        wake.extend(self.waiters.iter_mut().flat_map(|list| mem::take(list).into_values()));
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
        id: GroupId,
        room: Room,
        limited: bool,
        waker: &mut Option<W>,
    ) -> Reservation {
        let has_room = self.has_room(id, room);
        let group = &mut self.groups[id];
        if group.phase != Phase::Running {
            return Reservation::Refused(Cause::ShutDown);
        }
        if has_room {
            group.line.reserved[room as usize] += 1;
            self.finish_step(id);
            return Reservation::Granted;
        }
        if limited && waker.is_some() && group.line.len() >= group.limits.max_waiters {
            return Reservation::Refused(Cause::TooManyWaiters(group.limits.max_waiters));
        }
        let could_get_room = room == Room::Any || group.limits.queue_capacity > 0;
        let Some(waker) = waker.take_if(|_| could_get_room) else {
            return Reservation::Refused(Cause::Full(self.load(id)));
        };
        group.line.last_ticket += 1;
        group.line.waiters[room as usize].insert(group.line.last_ticket, waker);
        Reservation::Waiting(group.line.last_ticket)
    }

    /// Counts a job that was never submitted, because its reservation was refused.
    pub(crate) fn count_refusal(&mut self, id: GroupId, label: LabelRow, cause: &Cause) {
        self.groups[id].ledger.refused(label, cause.outcome());
    }

    pub(crate) fn poll_reservation(
        &mut self,
        id: GroupId,
        room: Room,
        ticket: Ticket,
        waker: &mut Option<W>,
    ) -> Reservation {
        let group = &mut self.groups[id];
        match (group.line.waiters[room as usize].get_mut(&ticket), waker) {
            _ if group.phase != Phase::Running => return Reservation::Refused(Cause::ShutDown),
            (None, _) => return Reservation::Granted,
            (Some(stored), Some(newer)) => mem::swap(stored, newer),
            (Some(_), None) => {}
        }
        Reservation::Waiting(ticket)
    }

    /// Gives up a permit, or a `ticket`, and passes on the slot if one was held.
    pub(crate) fn release(&mut self, id: GroupId, room: Room, ticket: Option<Ticket>) -> Option<W> {
        let group = &mut self.groups[id];
        let waker = ticket.and_then(|ticket| group.line.waiters[room as usize].remove(&ticket));
        if waker.is_none() && group.phase == Phase::Running {
            group.line.unreserve(room);
            self.finish_step(id);
        }
        waker
    }

    /// Gives a permit to the longest waiter for whom there is room, if there is one.
    #[inline]
    pub(super) fn serve_waiter(&mut self, id: GroupId) -> bool {
        self.groups[id].line.len() > 0 && self.serve_first(id)
    }

    fn serve_first(&mut self, id: GroupId) -> bool {
        let line = &self.groups[id].line;
        let first = |room: Room| Some((*line.waiters[room as usize].first_key_value()?.0, room));
        let heads = [Room::Any, Room::Queue].into_iter().filter_map(first);
        let served = heads.filter(|head| self.has_room(id, head.1)).min_by_key(|head| head.0);
        let Some((ticket, room)) = served else { return false };
        let line = &mut self.groups[id].line;
        line.reserved[room as usize] += 1;
        self.effects.wake.extend(line.waiters[room as usize].remove(&ticket));
        if self.spare_slots(id) > 0 {
            self.take_slot(id);
        }
        true
    }
}
