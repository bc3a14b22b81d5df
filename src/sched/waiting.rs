//! Waiting for room: permits, and the steps that join, leave and serve the line.
//!
//! Every step hands free room to the line before it ends, so whoever finds room overtakes nobody who
//! could have used it.

use std::mem;

use super::group::Group;
use super::line::Waiter;
use super::{Effects, GroupId, Need, Payload, Phase, Request, Room, State, Ticket};
use crate::base::clock::Tick;
use crate::model::{Cause, LabelRow, Lack, NO_KEY};

/// How a caller with no job yet asks for room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ask {
    pub(crate) need: Need,
    pub(crate) deadline: Tick,
    /// Whether `max_waiters` applies.
    pub(crate) limited: bool,
    /// Whether, if it has to wait, it is only woken and not given the room.
    pub(crate) notice_only: bool,
    /// As in [`Request`].
    pub(crate) from_inside: bool,
}

#[derive(Debug)]
pub(crate) enum Reservation {
    Granted(Room),
    Waiting(Ticket),
    Refused(Cause),
}

/// In each method, `waker` is taken if it is stored, and then holds the one that it replaced.
impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Reserves room, or joins the line if there is a `waker`.
    pub(crate) fn reserve(&mut self, id: GroupId, ask: Ask, waker: &mut Option<W>) -> Reservation {
        self.reserve_at(id, ask, None, waker)
    }

    fn reserve_at(
        &mut self,
        id: GroupId,
        ask: Ask,
        ticket: Option<Ticket>,
        waker: &mut Option<W>,
    ) -> Reservation {
        let (found, group) = (self.find_room(id, ask.need), &mut self.groups[id]);
        if !group.phase.admits(ask.from_inside) {
            return Reservation::Refused(Cause::ShutDown);
        }
        if ask.deadline <= self.now {
            return Reservation::Refused(Cause::Deadline);
        }
        let answer = match found {
            Ok(room) => {
                group.reserve(Need { room, ..ask.need }, self.now);
                Reservation::Granted(room)
            }
            Err(lack) => {
                let barred = waker.as_ref().and(group.bar_from_line(ask.need, ask.limited, lack));
                let Some(waker) = waker.take_if(|_| barred.is_none()) else {
                    return Reservation::Refused(barred.unwrap_or(Cause::Full(lack)));
                };
                let waiter = if ask.notice_only { Waiter::Notice } else { Waiter::Permit };
                let ticket = ticket.unwrap_or_else(|| group.line.new_ticket());
                group.add_waiter(ticket, ask.need, waiter(waker, ask.deadline), self.now);
                self.arm_timer(id, ask.deadline);
                Reservation::Waiting(ticket)
            }
        };
        self.finish_step(id);
        answer
    }

    /// Counts a job that was never submitted, because its reservation was refused.
    pub(crate) fn count_refusal(&mut self, id: GroupId, label: LabelRow, cause: &Cause) {
        self.groups[id].ledger.refused(label, cause.outcome());
        self.touch(id);
    }

    /// One that was only given notice asks anew, and if the room is gone has its old place.
    pub(crate) fn poll_reservation(
        &mut self,
        id: GroupId,
        ask: Ask,
        ticket: Ticket,
        waker: &mut Option<W>,
    ) -> Reservation {
        let line = &mut self.groups[id].line;
        if let Some(room) = line.granted.remove(&ticket) {
            return Reservation::Granted(room);
        }
        match (line.waker(ticket), waker) {
            (None, waker) => return self.reserve_at(id, ask, Some(ticket), waker),
            (Some(stored), Some(newer)) => mem::swap(stored, newer),
            (Some(_), None) => {}
        }
        Reservation::Waiting(ticket)
    }

    /// Gives up a permit, and passes its room on.
    pub(crate) fn release(&mut self, id: GroupId, held: Need) {
        if self.groups[id].phase <= Phase::Draining {
            self.groups[id].unreserve(held, self.now);
            self.finish_step(id);
        }
    }

    /// Gives up a ticket, and passes on the room if that had just been granted.
    pub(crate) fn leave_line(&mut self, id: GroupId, need: Need, ticket: Ticket) -> Option<W> {
        let group = &mut self.groups[id];
        if let Some(room) = group.line.granted.remove(&ticket) {
            self.release(id, Need { room, ..need });
            return None;
        }
        let (Waiter::Permit(waker, _) | Waiter::Notice(waker, _)) =
            group.take_waiter(ticket, self.now)?
        else {
            unreachable!("a job's ticket is never given out")
        };
        self.finish_step(id);
        Some(waker)
    }

    /// Puts a job in the line.
    pub(super) fn line_up(&mut self, id: GroupId, job: J, request: Request, need: Need) {
        let group = &mut self.groups[id];
        let ticket = group.line.new_ticket();
        group.add_waiter(ticket, need, Waiter::Job(job, request), self.now);
        if let Some((moment, _)) = group.line.first_alarm() {
            self.arm_timer(id, moment);
        }
    }

    /// Takes job `job` out of the line, if it is there, as if it had never been offered.
    pub(crate) fn retract(&mut self, id: GroupId, job: u64) -> bool {
        let found = self.groups[id].take_waiting_job(job, self.now);
        self.remove_aborted(id, found.map(|(job, _)| job))
    }

    /// Whether `ticket` is in the line, and has been given neither room nor notice.
    #[cfg(feature = "tower")]
    pub(crate) fn is_waiting(&mut self, id: GroupId, ticket: Ticket) -> bool {
        self.groups[id].line.waker(ticket).is_some()
    }

    /// Gives job `job`, if it is in the line, the place of a `ticket` that has been given notice.
    #[cfg(feature = "tower")]
    pub(crate) fn move_up(&mut self, id: GroupId, job: u64, ticket: Ticket) {
        let (group, now) = (&mut self.groups[id], self.now);
        if let Some((job, request)) = group.take_waiting_job(job, now) {
            group.add_waiter(ticket, request.need(now), Waiter::Job(job, request), now);
            self.finish_step(id);
        }
    }

    /// Whether job `job` is in the line. If it is, `waker` is woken when it leaves.
    pub(crate) fn follow(&mut self, id: GroupId, job: u64, waker: &mut Option<W>) -> bool {
        let line = &mut self.groups[id].line;
        let is_waiting = line.ticket_of(job).is_some();
        if let Some(newer) = waker.take_if(|_| is_waiting) {
            *waker = line.followers.insert(job, newer);
        }
        is_waiting
    }

    /// Counts a refusal of a job like `job`, if that is still in the line, and gives its cause.
    pub(crate) fn refuse_behind(&mut self, id: GroupId, job: u64) -> Option<Cause> {
        let line = &self.groups[id].line;
        let request = *line.request(line.ticket_of(job)?)?;
        let cause = Cause::Full(self.find_room(id, request.need(self.now)).err()?);
        self.count_refusal(id, request.label, &cause);
        Some(cause)
    }

    /// Serves the first waiter for whom there is room, if there is one.
    #[inline]
    pub(super) fn serve_waiter(&mut self, id: GroupId) -> bool {
        self.groups[id].line.len() > 0 && self.serve_first(id)
    }

    fn serve_first(&mut self, id: GroupId) -> bool {
        let Some((ticket, held)) = self.first_with_room(id) else { return false };
        let (group, now) = (&mut self.groups[id], self.now);
        group.line.end_turn(held.key);
        match group.take_waiter(ticket, now).expect("a first is in the line") {
            Waiter::Notice(waker, _) => self.effects.wake.push(waker),
            Waiter::Permit(waker, _) => {
                group.reserve(held, now);
                group.line.granted.insert(ticket, held.room);
                self.effects.wake.push(waker);
            }
            Waiter::Job(job, request) => {
                self.effects.wake.extend(group.line.followers.remove(&job.id()));
                self.accept(id, job, request, now);
            }
        }
        if self.spare_slots(id) > 0 {
            self.take_slot(id);
        }
        self.note_queued(id);
        true
    }

    fn first_with_room(&self, id: GroupId) -> Option<(Ticket, Need)> {
        let group = &self.groups[id];
        let has_bytes = |&(ticket, need): &(Ticket, Need)| {
            need.bytes == 0
                || (group.check_bytes(need.bytes).is_ok() && !group.keeps_bytes_from(ticket))
        };
        group.line.firsts().filter(has_bytes).find_map(|(ticket, need)| {
            let room = self.find_place(id, need).ok()?;
            Some((ticket, Need { room, ..need }))
        })
    }
}

impl<J: Payload, W> Group<J, W> {
    /// Why one that finds no room may not wait for it, if it may not.
    pub(super) fn bar_from_line(&self, need: Need, limited: bool, lack: Lack) -> Option<Cause> {
        let Self { limits, line, .. } = self;
        let has_no_place = limits.queue_capacity == 0
            || (need.key != NO_KEY && limits.max_queued_per_key == Some(0));
        if !limited {
            None
        } else if line.len() >= limits.max_waiters {
            Some(Cause::TooManyWaiters(limits.max_waiters))
        } else {
            let is_hopeless = lack == Lack::Threads || (need.room == Room::Queue && has_no_place);
            is_hopeless.then_some(Cause::Full(lack))
        }
    }

    fn reserve(&mut self, held: Need, now: Tick) {
        self.line.reserved[held.room as usize] += 1;
        self.line.reserved_bytes += held.bytes as u128;
        self.bytes += held.bytes as u128;
        if held.key != NO_KEY {
            self.use_key(held.key, now);
            self.count_for(held.key, now, |it| it.permits[held.room as usize] += 1);
        }
    }

    pub(super) fn unreserve(&mut self, held: Need, now: Tick) {
        self.line.reserved[held.room as usize] -= 1;
        self.line.reserved_bytes -= held.bytes as u128;
        self.bytes -= held.bytes as u128;
        if held.key != NO_KEY {
            self.count_for(held.key, now, |it| it.permits[held.room as usize] -= 1);
        }
    }

    fn add_waiter(&mut self, ticket: Ticket, need: Need, waiter: Waiter<J, W>, now: Tick) {
        self.line.insert(ticket, need, waiter);
        if need.key != NO_KEY {
            self.use_key(need.key, now);
            self.count_for(need.key, now, |it| it.waiters += 1);
        }
    }

    fn take_waiter(&mut self, ticket: Ticket, now: Tick) -> Option<Waiter<J, W>> {
        let (need, waiter) = self.line.remove(ticket)?;
        if need.key != NO_KEY {
            self.count_for(need.key, now, |it| it.waiters -= 1);
        }
        Some(waiter)
    }

    pub(super) fn take_waiting_job(&mut self, job: u64, now: Tick) -> Option<(J, Request)> {
        self.take_job_at(self.line.ticket_of(job)?, now)
    }

    /// `ticket` must be a job's.
    pub(super) fn take_job_at(&mut self, ticket: Ticket, now: Tick) -> Option<(J, Request)> {
        match self.take_waiter(ticket, now)? {
            Waiter::Job(job, request) => Some((job, request)),
            _ => unreachable!("the ticket is a job's"),
        }
    }

    /// Takes a waiter out of the line. A job fails with `cause`, and any other is woken.
    pub(super) fn dismiss<P>(
        &mut self,
        ticket: Ticket,
        cause: Cause,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) {
        match self.take_waiter(ticket, now) {
            Some(Waiter::Job(job, request)) => {
                self.ledger.refused(request.label, cause.outcome());
                effects.wake.extend(self.line.followers.remove(&job.id()));
                effects.removed.push((job, cause));
            }
            Some(Waiter::Permit(waker, _) | Waiter::Notice(waker, _)) => effects.wake.push(waker),
            None => {}
        }
    }

    /// A waiter's alarm has come: it expires, or its job is due and could now take a thread too.
    pub(super) fn ring_in_line<P>(
        &mut self,
        ticket: Ticket,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) {
        if self.line.request(ticket).is_none_or(|request| request.deadline <= now) {
            self.dismiss(ticket, Cause::Deadline, now, effects);
        } else if let Some((job, request)) = self.take_job_at(ticket, now) {
            self.add_waiter(ticket, request.need(now), Waiter::Job(job, request), now);
        }
    }

    /// Shutdown voids every permit, so that a forgotten one holds nothing up.
    pub(super) fn void_line<P>(&mut self, now: Tick, effects: &mut Effects<J, P, W>) {
        while let Some(ticket) = self.line.first_ticket() {
            self.dismiss(ticket, Cause::ShutDown, now, effects);
        }
        if self.line.permits() > 0 {
            let holders = self.keys.all().iter().filter(|it| it.permits != [0; 2]);
            for key in Vec::from_iter(holders.map(|it| it.key)) {
                self.count_for(key, now, |it| it.permits = [0; 2]);
            }
        }
        self.bytes -= mem::take(&mut self.line.reserved_bytes);
        self.line.reserved = [0; 2];
        self.line.granted.clear();
    }
}
