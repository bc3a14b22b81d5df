//! Whether a job gets in, and how one gets out without running.

use super::{Effects, Entry, Load, Outlook, Payload, Phase, Removal, Room, Slot, State};
use crate::clock::{NEVER, Tick};
use crate::config::{Growth, PolicyKind};
use crate::observe::Fate;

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
    /// A moment that has passed means now.
    pub(crate) due: Tick,
    /// Overrides the pool's `max_queue_wait`.
    pub(crate) max_wait: Option<Tick>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Refusal {
    /// How the job was counted, which is also what the caller does with it.
    pub(crate) fate: Fate,
    /// `None` if the pool is shut down.
    pub(crate) load: Option<Load>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Admitted {
    pub(crate) slot: Slot,
    pub(crate) outlook: Outlook,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    #[inline]
    pub(crate) fn admit(
        &mut self,
        job: J,
        request: Request,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> Result<Admitted, (J, Refusal)> {
        if self.phase != Phase::Running {
            return Err(self.refuse(job, request, None, now));
        }
        if self.limits.shed_target != NEVER {
            self.shed(now, effects);
            // What that freed goes to those who were waiting before this job.
            self.serve_waiting(effects);
        }
        let delayed = request.due > now;
        if !self.make_room(request, delayed, effects) {
            self.balance(effects);
            return Err(self.refuse(job, request, Some(self.load()), now));
        }

        let since = request.due.max(now);
        let pool_wait =
            if request.claim == Claim::Forced { NEVER } else { self.limits.max_queue_wait };
        let deadline = since.saturating_add(request.max_wait.unwrap_or(pool_wait));
        let pinned = !matches!(request.claim, Claim::Policy | Claim::Try);
        let outlook =
            if !delayed && self.is_idle() { self.idle.outlook(now) } else { Outlook::Unknown };
        self.ledger.submitted(job.label());
        let slot = self.queue.push(Entry {
            job,
            since,
            deadline,
            priority: request.priority,
            pinned,
            delayed,
        });
        if delayed {
            self.arm_timer(since, effects);
        } else {
            self.idle.note_arrival(now);
            self.watch_due_job(deadline, now, effects);
            self.grow_for_new_job(effects);
        }
        self.ledger.note_queued(self.queued());
        self.balance(effects);
        Ok(Admitted { slot, outlook })
    }

    #[inline]
    fn make_room(
        &mut self,
        request: Request,
        delayed: bool,
        effects: &mut Effects<J, P, W>,
    ) -> bool {
        let room = if delayed { Room::Queue } else { Room::Any };
        match request.claim {
            Claim::Policy => {
                self.has_room(room) || (!delayed && self.evict_for(request.priority, effects))
            }
            Claim::Try => self.has_room(room),
            Claim::Permit(reserved) => {
                self.waiting.unreserve(reserved);
                true
            }
            Claim::Forced => true,
            Claim::SpareThread => self.has_spare_thread(),
        }
    }

    /// Invariant 3.
    #[inline]
    pub(super) fn has_room(&self, room: Room) -> bool {
        let due = self.queue.due() + self.waiting.reserved(Room::Any);
        let takers = match room {
            // The pool grows for a due job, so every thread that it may still start counts.
            Room::Any => self.limits.max_threads.saturating_sub(self.running),
            Room::Queue => self.free(),
        };
        let in_queue = due.saturating_sub(takers) + self.parked();
        in_queue < self.limits.queue_capacity || (room == Room::Any && due < takers)
    }

    /// Queue capacity that no thread can relieve: delayed jobs, and the permits for such jobs.
    #[inline]
    pub(super) fn parked(&self) -> usize {
        self.queue.delayed() + self.waiting.reserved(Room::Queue)
    }

    pub(crate) fn has_spare_thread(&self) -> bool {
        let reachable = match self.limits.growth {
            Growth::ThreadsFirst => self.limits.max_threads,
            Growth::QueueFirst => {
                self.threads.max(self.limits.core_threads).min(self.limits.max_threads)
            }
        };
        let spoken_for = self.running + self.queue.due() + self.waiting.reserved(Room::Any);
        self.phase == Phase::Running && spoken_for < reachable
    }

    /// Whether due jobs are waiting for a thread.
    pub(crate) fn is_contended(&self) -> bool {
        self.backlog() > 0
    }

    #[cold]
    fn evict_for(&mut self, priority: i32, effects: &mut Effects<J, P, W>) -> bool {
        let victim = self.queue.first_to_evict(self.promised());
        let Some(slot) = victim.filter(|&slot| self.queue.entry(slot).priority <= priority) else {
            return false;
        };
        let removal = Removal::Evicted(self.load());
        effects.removed.push((self.withdraw(slot, Fate::Evicted), removal));
        true
    }

    fn refuse(&mut self, job: J, request: Request, load: Option<Load>, now: Tick) -> (J, Refusal) {
        let policy =
            if request.claim == Claim::Policy { self.limits.policy } else { PolicyKind::Abort };
        let fate = match (policy, load) {
            (PolicyKind::Custom, _) => Fate::Delegated,
            (_, None) => Fate::ShutDown,
            (PolicyKind::Discard, _) => Fate::Discarded,
            // Nothing starts early, on the caller either.
            (PolicyKind::CallerRuns, _) if request.due <= now => Fate::CallerRan,
            _ => Fate::Rejected,
        };
        if request.claim != Claim::SpareThread {
            self.ledger.refused(job.label(), fate);
        }
        (job, Refusal { fate, load })
    }

    pub(super) fn load(&self) -> Load {
        let narrow = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
        let due = self.queue.due() + self.waiting.reserved(Room::Any);
        let taken = due.min(self.limits.max_threads.saturating_sub(self.running));
        Load {
            busy: narrow(self.running + taken),
            max_threads: narrow(self.limits.max_threads),
            queued: narrow(due - taken + self.parked()),
            capacity: narrow(self.limits.queue_capacity),
        }
    }

    /// Takes job `id` out of `slot` if it is still there (invariant 7).
    pub(crate) fn cancel(
        &mut self,
        slot: Slot,
        id: u64,
        fate: Fate,
        effects: &mut Effects<J, P, W>,
    ) -> Option<J> {
        if !self.queue.holds(slot, id) {
            return None;
        }
        let entry = self.withdraw(slot, fate);
        self.balance(effects);
        Some(entry.job)
    }
}
