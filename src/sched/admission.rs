//! Whether a job gets in, and how one gets out without running.

use super::group::Group;
use super::{Entry, GroupId, Payload, Phase, Room, State};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Growth, LabelRow, Load, Outcome, PolicyKind};

/// On what grounds a job asks for a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    /// If there is no room, the rejection policy decides.
    Policy,
    /// If there is no room, it is refused.
    Try,
    /// It brings a reservation.
    Permit(Room),
    /// It ignores the queue's capacity.
    Forced,
    /// Only if it would start at once. A refusal is not counted: the job was merely an offer.
    SpareThread,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub(crate) claim: Claim,
    pub(crate) priority: i32,
    pub(crate) label: LabelRow,
    /// A moment that has passed means now.
    pub(crate) due: Tick,
    /// Overrides the pool's `max_queue_wait`.
    pub(crate) max_wait: Option<Tick>,
}

#[derive(Debug)]
pub(crate) struct Refusal<J> {
    pub(crate) job: J,
    /// How the job was counted, which is also what the caller does with it.
    pub(crate) outcome: Outcome,
    pub(crate) cause: Cause,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Returns whether the job's result is worth waiting for awake.
    #[inline]
    pub(crate) fn admit(
        &mut self,
        id: GroupId,
        job: J,
        request: Request,
        now: Tick,
    ) -> Result<bool, Refusal<J>> {
        let group = &mut self.groups[id];
        if group.phase != Phase::Running {
            return Err(group.refuse(job, request, None, now));
        }
        let delayed = request.due > now;
        if group.limits.shed_target != NEVER {
            group.shed(now, &mut self.effects);
            // What that frees goes to those who were waiting before this job.
            self.dispatch(id);
        }
        if !self.make_room(id, request, delayed) {
            self.finish_step(id);
            let load = self.load(id);
            return Err(self.groups[id].refuse(job, request, Some(load), now));
        }

        let (group, threads) = (&mut self.groups[id], &mut self.threads);
        let since = request.due.max(now);
        let pool_wait =
            if request.claim == Claim::Forced { NEVER } else { group.limits.max_queue_wait };
        let deadline = since.saturating_add(request.max_wait.unwrap_or(pool_wait));
        let pinned = !matches!(request.claim, Claim::Policy | Claim::Try);
        let quick = !delayed && threads.busy() == 0 && threads.idle.expects_quick_result(now);
        group.ledger.submitted(request.label);
        let Request { priority, label, .. } = request;
        group.queue.push(Entry { job, since, deadline, priority, label, pinned, delayed });
        if delayed {
            self.arm_timer(since);
        } else {
            threads.start_failed = false;
            threads.idle.note_arrival(now);
            let limits = &threads.limits;
            if limits.growth == Growth::QueueFirst && threads.count < limits.core_threads {
                // As in the JDK, even while other threads are idle.
                threads.start(&mut self.effects);
            }
            self.watch_due_job(id, deadline, now);
        }
        self.finish_step(id);
        self.note_queued(id);
        Ok(quick)
    }

    #[inline]
    pub(super) fn note_queued(&mut self, id: GroupId) {
        let group = &mut self.groups[id];
        group.ledger.note_queued(group.queued());
    }

    #[inline]
    fn make_room(&mut self, id: GroupId, request: Request, delayed: bool) -> bool {
        let room = if delayed { Room::Queue } else { Room::Any };
        match request.claim {
            Claim::Policy => {
                self.has_room(id, room) || (!delayed && self.evict(id, request.priority))
            }
            Claim::Try => self.has_room(id, room),
            Claim::Permit(reserved) => {
                self.groups[id].line.unreserve(reserved);
                true
            }
            Claim::Forced => true,
            Claim::SpareThread => self.has_spare_thread(id),
        }
    }

    /// Invariant 3.
    #[inline]
    pub(super) fn has_room(&self, id: GroupId, room: Room) -> bool {
        let group = &self.groups[id];
        let (used, capacity) = (group.places_used(), group.limits.queue_capacity);
        if used < capacity {
            return true;
        }
        let spare = self.spare_slots(id);
        match room {
            // The pool grows for a due job, so every thread that it may still start counts.
            Room::Any => group.in_need_of_threads() < spare || used - spare < capacity,
            // Permits make way by moving from the queue to idle threads.
            Room::Queue => {
                let idle = self.threads.count.saturating_sub(self.threads.busy() + group.held);
                used - group.in_need_of_threads().min(idle).min(spare) < capacity
            }
        }
    }

    /// Whether a job would start at once, without the queue having to overflow first.
    pub(crate) fn has_spare_thread(&self, id: GroupId) -> bool {
        let (group, threads) = (&self.groups[id], &self.threads);
        let reachable = threads.within_reach().saturating_sub(threads.busy() + threads.held);
        group.phase == Phase::Running
            && group.in_need_of_threads() < reachable.min(self.spare_slots(id))
    }

    /// Whether due jobs are waiting for a thread.
    pub(crate) fn is_contended(&self) -> bool {
        self.groups.iter().any(|group| group.backlog() > 0)
    }

    /// Evicts a job that does not rank above `priority`, if the policy is to and there is one.
    #[cold]
    fn evict(&mut self, id: GroupId, priority: i32) -> bool {
        let load = self.load(id);
        let group = &mut self.groups[id];
        let victim = group.queue.first_to_evict(group.promised);
        let victim = victim.filter(|&slot| group.queue.entry(slot).priority <= priority);
        victim.map(|slot| group.fail(slot, Cause::Evicted(load), &mut self.effects)).is_some()
    }

    pub(super) fn load(&self, id: GroupId) -> Load {
        let group = &self.groups[id];
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let taken = group.in_need_of_threads().min(self.spare_slots(id));
        Load {
            busy: narrow(group.slots() + taken),
            max_threads: narrow(group.limits.max_threads),
            queued: narrow(group.places_used() - taken),
            capacity: narrow(group.limits.queue_capacity),
        }
    }

    /// Aborts job `job` if it is still in `slot` (invariant 7), and counts it as `outcome`.
    pub(crate) fn cancel(
        &mut self,
        id: GroupId,
        (slot, job): (Slot, u64),
        outcome: Outcome,
    ) -> bool {
        let found = self.groups[id].queue.holds(slot, job);
        if found {
            let entry = self.groups[id].withdraw(slot, outcome);
            self.effects.removed.push((entry.job, Cause::Aborted));
            self.finish_step(id);
        }
        found
    }
}

impl<J: Payload, W> Group<J, W> {
    /// `load` is `None` if the group is shut down.
    fn refuse(&mut self, job: J, request: Request, load: Option<Load>, now: Tick) -> Refusal<J> {
        let policy =
            if request.claim == Claim::Policy { self.limits.policy } else { PolicyKind::Abort };
        let when_full = if policy == PolicyKind::Discard { Cause::Discarded } else { Cause::Full };
        let cause = load.map_or(Cause::ShutDown, when_full);
        let outcome = match policy {
            PolicyKind::Custom => Outcome::Delegated,
            // Nothing starts early, on the caller either.
            PolicyKind::CallerRuns if load.is_some() && request.due <= now => Outcome::CallerRan,
            _ => cause.outcome(),
        };
        if request.claim != Claim::SpareThread {
            self.ledger.refused(request.label, outcome);
        }
        Refusal { job, outcome, cause }
    }
}
