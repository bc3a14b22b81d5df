//! A group's permits, and its side of waiting for room.

use super::{Group, Phase};
use crate::base::clock::Tick;
use crate::model::{Cause, Lack, NO_KEY, Outcome, Room};
use crate::sched::effects::Effects;
use crate::sched::entry::{Entry, Need, Payload};
use crate::sched::line::{Ticket, Waiter, Wish};

impl<J: Payload, W> Group<J, W> {
    /// Tells the line of the keys whose jobs have changed. Every change to the queue ends with this.
    #[inline]
    pub(super) fn rank_waiters(&mut self) {
        while let Some(key) = self.queue.take_changed_key() {
            let load = self.own_room().key_load(key);
            self.line.rank(key, load);
        }
    }

    pub(crate) fn add_permit(&mut self, need: Need, now: Tick) {
        self.capacity.add_permit(need);
        self.queue.count_for(need, now, |counts| counts.permits[need.room as usize] += 1);
        self.rank_waiters();
    }

    /// Shutdown has voided the permits of a group that is closed.
    pub(crate) fn remove_permit(&mut self, need: Need, now: Tick) {
        if self.phase <= Phase::Draining {
            self.capacity.remove_permit(need);
            self.queue.count_for(need, now, |counts| counts.permits[need.room as usize] -= 1);
            self.rank_waiters();
        }
    }

    /// Has permits hold `slots` of the pool's, and returns how many they held.
    pub(crate) fn hold_slots(&mut self, slots: usize) -> usize {
        let held = self.capacity.held();
        self.capacity.set_held(slots);
        held
    }

    /// Why one that finds no room may not wait for it, if it may not.
    pub(crate) fn bar_from_line(&self, need: Need, lack: Lack) -> Option<Cause> {
        let limits = &self.limits;
        if self.line.len() >= limits.max_waiters {
            return Some(Cause::TooManyWaiters(limits.max_waiters));
        }
        let has_no_place = limits.queue_capacity == 0
            || (need.key != NO_KEY && limits.max_queued_per_key == Some(0));
        let is_hopeless = lack == Lack::Threads || (need.room == Room::Queue && has_no_place);
        is_hopeless.then_some(Cause::Full(lack))
    }

    /// Adds a waiter at the back, or in the place of a `ticket` that it had before.
    pub(crate) fn add_waiter(
        &mut self,
        ticket: Option<Ticket>,
        waiter: Waiter<J, W>,
        now: Tick,
    ) -> Ticket {
        let (ticket, need) = (ticket.unwrap_or_else(|| self.line.new_ticket()), waiter.need);
        self.line.insert(ticket, waiter);
        self.queue.count_for(need, now, |counts| counts.waiters += 1);
        self.rank_waiters();
        ticket
    }

    pub(crate) fn take_waiter(&mut self, ticket: Ticket, now: Tick) -> Option<Waiter<J, W>> {
        let waiter = self.line.remove(ticket)?;
        self.queue.count_for(waiter.need, now, |counts| counts.waiters -= 1);
        self.rank_waiters();
        Some(waiter)
    }

    /// Takes a waiter out and has it woken. Returns its job, if it has one.
    pub(crate) fn release_waiter(
        &mut self,
        ticket: Ticket,
        now: Tick,
        effects: &mut Effects<J, W>,
    ) -> Option<Entry<J>> {
        let Waiter { wish, waker, .. } = self.take_waiter(ticket, now)?;
        effects.wake.extend(waker);
        let Wish::Job(mut entry) = wish else { return None };
        entry.record.note_time(now);
        Some(entry)
    }

    /// Gives a waiter the room that it is `granted`. Returns its job, for the caller to accept.
    pub(crate) fn serve_waiter(
        &mut self,
        ticket: Ticket,
        granted: Need,
        now: Tick,
        effects: &mut Effects<J, W>,
    ) -> Option<Entry<J>> {
        self.line.end_turn(granted.key);
        // Before it leaves the line, so that its key is not forgotten in between.
        if self.line.get(ticket).is_some_and(|waiter| matches!(waiter.wish, Wish::Permit)) {
            self.add_permit(granted, now);
            self.line.grant(ticket, granted.room);
        }
        self.release_waiter(ticket, now, effects)
    }

    /// Takes a waiter out. A job fails with `cause` and counts as `outcome`; any other asks again.
    pub(crate) fn dismiss_waiter(
        &mut self,
        ticket: Ticket,
        (cause, outcome): (Cause, Option<Outcome>),
        now: Tick,
        effects: &mut Effects<J, W>,
    ) {
        if let Some(entry) = self.release_waiter(ticket, now, effects) {
            if let Some(outcome) = outcome {
                self.count_waiter_out(&entry, outcome);
            }
            effects.removed.push((entry, cause));
        }
    }

    pub(super) fn count_waiter_out(&mut self, entry: &Entry<J>, outcome: Outcome) {
        self.ledger.refused(entry.record.label(), outcome);
        self.dropped +=
            usize::from(outcome == Outcome::ShutDown && entry.record.admission().is_final());
    }

    /// Returns true every other time.
    pub(crate) fn take_turn_for_line(&mut self) -> bool {
        self.line_went_last ^= true;
        self.line_went_last
    }

    pub(crate) fn take_grant(&mut self, ticket: Ticket) -> Option<Room> {
        self.line.take_grant(ticket)
    }

    pub(crate) fn swap_waker(&mut self, ticket: Ticket, waker: &mut Option<W>) -> bool {
        self.line.swap_waker(ticket, waker)
    }

    /// Whether waiters may be served. Not while shutdown has yet to send some of them away.
    pub(crate) fn serves_line(&self) -> bool {
        self.line.len() > 0 && self.unswept.is_none() && self.phase < Phase::Stopped
    }

    /// Gives a waiting job another place, or has it wait for another kind of room once it is due.
    pub(crate) fn relist_waiter(&mut self, from: Ticket, to: Ticket, now: Tick) {
        let Some(mut waiter) = self.take_waiter(from, now) else { return };
        if let Wish::Job(entry) = &mut waiter.wish {
            entry.record.note_time(now);
            waiter.need = entry.record.need();
        }
        self.add_waiter(Some(to), waiter, now);
    }
}
