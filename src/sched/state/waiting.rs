//! Permits, and the events that join and leave the line. `dispatch` serves it.
//!
//! In each method, `waker` is taken if it is stored, and then holds the one that it replaced.

use super::State;
use crate::base::clock::Tick;
use crate::model::{Cause, LabelRow, Room};
use crate::sched::entry::{GroupId, Need, Payload};
use crate::sched::line::{Ticket, Waiter, Wish};

/// How a caller with no job yet asks for room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ask {
    pub(crate) need: Need,
    pub(crate) deadline: Tick,
    /// Whether, if it has to wait, it is only woken and not given the room.
    pub(crate) notice_only: bool,
    /// It is a job of one of the pools that are draining together.
    pub(crate) from_inside: bool,
}

#[derive(Debug)]
pub(crate) enum Reservation {
    Granted(Room),
    Waiting(Ticket),
    Refused(Cause),
}

impl<J: Payload, W> State<J, W> {
    /// Reserves room, or joins the line if there is a `waker`. With a `ticket` it looks at that
    /// first. One who was only given notice asks anew, and has its old place if the room is gone.
    pub(crate) fn reserve(
        &mut self,
        id: GroupId,
        ask: Ask,
        ticket: Option<Ticket>,
        waker: &mut Option<W>,
    ) -> Reservation {
        let found = self.room_for(id, ask.need);
        let group = self.groups.edit(id);
        if let Some(ticket) = ticket {
            match group.take_grant(ticket) {
                Some(room) if group.admits(true) => return Reservation::Granted(room),
                None if group.swap_waker(ticket, waker) => return Reservation::Waiting(ticket),
                _ => {}
            }
        }
        if !group.admits(ask.from_inside) {
            return Reservation::Refused(Cause::ShutDown);
        }
        if ask.deadline <= self.now {
            return Reservation::Refused(Cause::Deadline);
        }
        let lack = match found {
            Ok(room) => {
                group.add_permit(Need { room, ..ask.need }, self.now);
                return Reservation::Granted(room);
            }
            Err(lack) if waker.is_none() => return Reservation::Refused(Cause::Full(lack)),
            Err(lack) => lack,
        };
        if let Some(cause) = group.bar_from_line(ask.need, lack) {
            return Reservation::Refused(cause);
        }
        self.allow_timer_start();
        let wish = if ask.notice_only { Wish::Notice } else { Wish::Permit };
        let waiter = Waiter { need: ask.need, deadline: ask.deadline, wish, waker: waker.take() };
        Reservation::Waiting(self.groups.edit(id).add_waiter(ticket, waiter, self.now))
    }

    /// Counts a job that was never submitted, because its reservation was refused.
    pub(crate) fn count_refusal(&mut self, id: GroupId, label: LabelRow, cause: &Cause) {
        self.groups.edit(id).ledger_mut().refused(label, cause.outcome());
    }

    /// Gives up a permit.
    pub(crate) fn release(&mut self, id: GroupId, held: Need) {
        self.groups.edit(id).remove_permit(held, self.now);
    }

    /// Gives up a ticket, and the room if that had just been granted.
    pub(crate) fn leave_line(&mut self, id: GroupId, need: Need, ticket: Ticket) -> Option<W> {
        let group = self.groups.edit(id);
        if let Some(room) = group.take_grant(ticket) {
            group.remove_permit(Need { room, ..need }, self.now);
        }
        group.take_waiter(ticket, self.now)?.waker
    }

    /// Whether `ticket` is in the line, and has been given neither room nor notice.
    #[cfg(feature = "tower")]
    pub(crate) fn is_waiting(&self, id: GroupId, ticket: Ticket) -> bool {
        self.groups.get(id).line().get(ticket).is_some()
    }

    /// Gives job `job`, if it is in the line, the place of a `ticket` that has been given notice.
    #[cfg(feature = "tower")]
    pub(crate) fn move_up(&mut self, id: GroupId, job: u64, ticket: Ticket) {
        let group = self.groups.edit(id);
        if let Some(own) = group.line().ticket_of(job).filter(|_| group.admits(true)) {
            group.relist_waiter(own, ticket, self.now);
        }
    }

    /// Whether job `job` is in the line. If it is, `waker` is woken when it leaves.
    pub(crate) fn follow(&mut self, id: GroupId, job: u64, waker: &mut Option<W>) -> bool {
        let group = self.groups.edit_in_place(id);
        group.line().ticket_of(job).is_some_and(|ticket| group.swap_waker(ticket, waker))
    }

    /// Counts a refusal of a job like `job`, if that is still in the line, and gives its cause.
    pub(crate) fn refuse_behind(&mut self, id: GroupId, job: u64) -> Option<Cause> {
        let line = self.groups.get(id).line();
        let waiter = line.get(line.ticket_of(job)?)?;
        let label = waiter.entry()?.record.label();
        let cause = Cause::Full(self.room_for(id, waiter.need).err()?);
        self.count_refusal(id, label, &cause);
        Some(cause)
    }
}
