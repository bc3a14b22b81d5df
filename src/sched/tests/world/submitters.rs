//! What users of a pool do.

use super::super::super::{Claim, Request, Reservation, Room, indexes};
use super::super::rig::{Job, JobId, slot_of};
use super::{Claimant, Expected, World};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Cause, Limits, Outcome, PolicyKind};
use crate::sched::ROOT;

impl World {
    pub(super) fn submit(&mut self, request: Request, now: Tick) -> Option<JobId> {
        let (id, delayed, limits) = (self.next_serial(), request.due > now, *self.limits());
        let has_room = self.has_room(if delayed { Room::Queue } else { Room::Any });
        let victim = self.victim_for(request).filter(|_| !has_room && !delayed);
        let fits = match request.claim {
            Claim::Policy | Claim::Try => has_room || victim.is_some(),
            Claim::Permit(_) | Claim::Forced => true,
            Claim::SpareThread => self.state.has_spare_thread(ROOT),
        };
        let queued = self.state.levels(ROOT).queued;

        let job = Job::new(id);
        let outcome = self.state.admit(ROOT, job, request, now);
        // Shedding comes first, and changes the room that there is.
        if !self.state.effects.removed.iter().any(|(_, cause)| cause.outcome() == Outcome::Shed) {
            assert_eq!(outcome.is_ok(), fits && self.is_open(), "admission");
            let evicted = self.state.effects.removed.iter().map(|(job, _)| job.id);
            assert!(evicted.eq(victim.filter(|_| self.is_open())), "should evict {victim:?}");
        }
        if let Err(refusal) = outcome {
            let expected = self.outcome_of_refused(request.claim, delayed);
            assert_eq!((refusal.job.id, refusal.outcome), (id, expected));
            if request.claim != Claim::SpareThread {
                self.submitted += 1;
                self.count(refusal.outcome);
            }
            return None;
        }

        let pinned = !matches!(request.claim, Claim::Policy | Claim::Try);
        let most = limits.queue_capacity.max(queued);
        assert!(pinned || self.state.levels(ROOT).queued <= most, "queued past the capacity");
        let due = request.due.max(now);
        let pool_wait = if request.claim == Claim::Forced { NEVER } else { limits.max_queue_wait };
        let deadline = due.saturating_add(request.max_wait.unwrap_or(pool_wait));
        let (priority, arrival, stamp) = (request.priority, id, due);
        self.queue.push(Expected { id, arrival, due, stamp, deadline, priority, pinned, delayed });
        self.submitted += 1;
        Some(id)
    }

    /// The oldest of the least urgent jobs that have no thread coming and were promised nothing.
    fn victim_for(&self, request: Request) -> Option<JobId> {
        if request.claim != Claim::Policy || self.limits().policy != PolicyKind::DiscardOldest {
            return None;
        }
        let waiting = self.state.queue_head(ROOT).skip(self.free_threads().min(self.due()));
        waiting
            .map(|entry| self.expected(entry.job.id))
            .filter(|job| !job.pinned && !job.delayed && job.priority <= request.priority)
            .min_by_key(|job| (job.priority, job.arrival))
            .map(|job| job.id)
    }

    fn outcome_of_refused(&self, claim: Claim, delayed: bool) -> Outcome {
        match (claim, self.limits().policy) {
            (Claim::Policy, PolicyKind::Custom) => Outcome::Delegated,
            _ if !self.is_open() => Outcome::ShutDown,
            (Claim::Policy, PolicyKind::Discard) => Outcome::Discarded,
            (Claim::Policy, PolicyKind::CallerRuns) if !delayed => Outcome::CallerRan,
            _ => Outcome::Rejected,
        }
    }

    pub(super) fn abort(&mut self, id: JobId) {
        let found = self.state.cancel(ROOT, (slot_of(&self.state, id), id), Outcome::Aborted);
        let queued = self.queue.iter().any(|job| job.id == id);
        let removed = self.state.effects.removed.len();
        assert_eq!((found, removed), (queued, usize::from(queued)), "invariant 7");
    }

    pub(super) fn reserve(&mut self, room: Room) {
        let (waker, has_room) = (self.next_serial(), self.has_room(room));
        let answer = self.state.reserve(ROOT, room, true, &mut Some(waker));
        assert_eq!(matches!(answer, Reservation::Refused(Cause::ShutDown)), !self.is_open());
        assert_eq!(matches!(answer, Reservation::Granted), self.is_open() && has_room);
        let ticket = match answer {
            Reservation::Granted => None,
            Reservation::Waiting(ticket) => Some(ticket),
            _ => return,
        };
        self.claimants.push(Claimant { waker, room, ticket, waiting: ticket.is_some() });
    }

    pub(super) fn spend(&mut self, claimant: usize, request: Request, now: Tick) -> Option<JobId> {
        let room = self.claimants.remove(claimant).room;
        // A job that was due when it was reserved for is still due.
        let due = if room == Room::Any { 0 } else { request.due };
        self.submit(Request { claim: Claim::Permit(room), due, ..request }, now)
    }

    pub(super) fn release(&mut self, claimant: usize, polled: bool) {
        let Claimant { waker, room, ticket, waiting } = self.claimants.remove(claimant);
        let returned = self.state.release(ROOT, room, ticket.filter(|_| waiting || !polled));
        assert_eq!(returned, waiting.then_some(waker));
    }

    pub(super) fn reconfigure(&mut self, limits: Limits, now: Tick) {
        if indexes::needs(self.limits()) != indexes::needs(&limits) {
            // New indexes order the jobs by when they fell due, not by when the timer saw so.
            let due = self.state.queue_head(ROOT).filter(|entry| !entry.delayed);
            let mut order: Vec<_> = due.map(|entry| (entry.since, entry.job.id)).collect();
            order.sort_by_key(|job| job.0);
            for (_, id) in order {
                self.requeue(id);
            }
        }
        self.state.reconfigure(ROOT, limits, now);
    }

    pub(super) fn shutdown_now(&mut self) {
        let promised = self.free_threads().min(self.due());
        for entry in self.state.shutdown_now(ROOT) {
            self.settle(entry.job.id, Outcome::Drained);
        }
        assert_eq!(self.queue.len(), promised, "only jobs that have a thread stay");
    }
}
