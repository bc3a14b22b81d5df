//! What users of a pool do.

use super::super::super::{Claim, Request, Reservation, Room, Ticket};
use super::super::rig::{Job, JobId, ask, reconfigure, release, slot_of};
use super::{Claimant, Expected, World};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Cause, Limits, Outcome, PolicyKind};
use crate::sched::ROOT;

impl World {
    pub(super) fn submit(&mut self, request: Request, now: Tick) -> Option<JobId> {
        let (id, delayed, limits) = (self.next_serial(), request.due > now, *self.limits());
        let has_room = self.has_room(if delayed { Room::Queue } else { Room::Any });
        let victims = if has_room || delayed { Vec::new() } else { self.victims_for(request) };
        let fits = match request.claim {
            Claim::Policy | Claim::Try => has_room || victims.len() > self.excess(),
            Claim::Wait { .. } => unreachable!("this world has no waiting jobs"),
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
            assert!(
                evicted.eq(victims.iter().copied().filter(|_| self.is_open())),
                "should evict {victims:?}"
            );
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
        let offered = request.claim == Claim::SpareThread;
        self.queue.push(Expected {
            id,
            arrival,
            due,
            stamp,
            deadline,
            priority,
            pinned,
            offered,
            delayed,
        });
        self.submitted += 1;
        Some(id)
    }

    /// The oldest of the least urgent jobs that have no thread coming and were promised nothing,
    /// as many as get the queue below its capacity, or else those that are above it by themselves.
    fn victims_for(&self, request: Request) -> Vec<JobId> {
        if request.claim != Claim::Policy || self.limits().policy != PolicyKind::DiscardOldest {
            return Vec::new();
        }
        let promised = self.free_threads().min(self.due());
        let waiting = self.state.queue_head(ROOT, usize::MAX).skip(promised);
        let mut jobs: Vec<&Expected> = waiting.map(|entry| self.expected(entry.job.id)).collect();
        jobs.retain(|job| !job.pinned && !job.delayed && job.priority <= request.priority);
        jobs.sort_by_key(|job| (job.priority, job.arrival));
        let above = jobs.len().saturating_sub(self.limits().queue_capacity);
        jobs.get(..=self.excess()).unwrap_or(&jobs[..above]).iter().map(|job| job.id).collect()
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
        let answer = self.state.reserve(ROOT, ask(room), &mut Some(waker));
        assert_eq!(matches!(answer, Reservation::Refused(Cause::ShutDown)), !self.is_open());
        assert_eq!(matches!(answer, Reservation::Granted(_)), self.is_open() && has_room);
        let ticket = match answer {
            Reservation::Granted(_) => None,
            Reservation::Waiting(ticket) => Some(ticket),
            _ => return,
        };
        self.claimants.push(Claimant { waker, room, ticket, waiting: ticket.is_some() });
    }

    /// Polls for the permit of a waiter that has been woken.
    fn collect_permit(&mut self, room: Room, ticket: Option<Ticket>) {
        if let Some(ticket) = ticket {
            let answer = self.state.poll_reservation(ROOT, ask(room), ticket, &mut None);
            assert_eq!(matches!(answer, Reservation::Granted(_)), self.is_open());
        }
    }

    pub(super) fn spend(&mut self, claimant: usize, request: Request, now: Tick) -> Option<JobId> {
        let Claimant { room, ticket, .. } = self.claimants.remove(claimant);
        self.collect_permit(room, ticket);
        // A job that was due when it was reserved for is still due.
        let due = if room == Room::Any { 0 } else { request.due };
        self.submit(Request { claim: Claim::Permit(room), due, ..request }, now)
    }

    pub(super) fn release(&mut self, claimant: usize, polled: bool) {
        let Claimant { waker, room, ticket, waiting } = self.claimants.remove(claimant);
        if polled && !waiting {
            self.collect_permit(room, ticket);
        }
        let returned = release(&mut self.state, room, ticket.filter(|_| waiting || !polled));
        assert_eq!(returned, waiting.then_some(waker));
    }

    pub(super) fn reconfigure(&mut self, limits: Limits, now: Tick) {
        reconfigure(&mut self.state, ROOT, limits, now);
    }

    pub(super) fn shutdown_now(&mut self) {
        let promised = self.free_threads().min(self.due());
        for entry in self.state.shutdown_now(ROOT) {
            self.settle(entry.job.id, Outcome::Drained);
        }
        assert_eq!(self.queue.len(), promised, "only jobs that have a thread stay");
    }
}
