//! Whether a job gets in, and how one gets out without running.

use super::group::Group;
use super::{Entry, Expiry, GroupId, Need, Payload, Phase, Room, Standing, State};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Growth, Key, LabelRow, Lack, NO_KEY, Outcome, PolicyKind};

/// On what grounds a job asks for a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    /// If there is no room, the rejection policy decides.
    Policy,
    /// If there is no room, it is refused.
    Try,
    /// If there is no room, it waits in the line. `limited` applies `max_waiters`.
    Wait { limited: bool },
    /// It brings a reservation, which was made with its key and its bytes.
    Permit(Room),
    /// It ignores the limits on the queue, on keys' shares of it and on bytes.
    Forced,
    /// Only if it would start at once. A refusal is not counted: the job was merely an offer.
    SpareThread,
}

impl Claim {
    #[inline]
    pub(super) fn standing(self) -> Standing {
        match self {
            Self::Policy | Self::Try => Standing::Plain,
            Self::Wait { limited: true } | Self::Permit(_) => Standing::Pinned,
            Self::Wait { limited: false } => Standing::Kept,
            Self::SpareThread => Standing::Offer,
            Self::Forced => Standing::Forced,
        }
    }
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
    pub(crate) deadline: Tick,
    pub(crate) key: Key,
    pub(crate) bytes: usize,
    /// It comes from a job of one of the pools that are draining together.
    pub(crate) from_inside: bool,
}

impl Request {
    #[inline]
    pub(crate) fn need(&self, now: Tick) -> Need {
        let room = if self.due > now { Room::Queue } else { Room::Any };
        Need { room, key: self.key, bytes: self.bytes }
    }
}

#[derive(Debug)]
pub(crate) struct Refusal<J> {
    pub(crate) job: J,
    /// How the job was counted, which is also what the caller does with it.
    pub(crate) outcome: Outcome,
    pub(crate) cause: Cause,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Queues the job, or puts it in the line. Returns whether its result is worth waiting for awake.
    #[inline]
    pub(crate) fn admit(
        &mut self,
        id: GroupId,
        job: J,
        request: Request,
        now: Tick,
    ) -> Result<bool, Refusal<J>> {
        self.set_time(now);
        let need = request.need(now);
        let group = &mut self.groups[id];
        if !group.phase.admits(request.from_inside) || request.deadline <= now {
            return Err(self.turn_away(id, job, request));
        }
        if group.limits.shed_target != NEVER {
            group.shed(now, &mut self.effects);
            // What that frees goes to those who were waiting before this job.
            self.dispatch(id);
        }
        if let Err(lack) = self.make_room(id, &request, need) {
            return self.wait_or_refuse(id, job, request, need, lack).map(|()| false);
        }
        let threads = &self.threads;
        let quick =
            need.room == Room::Any && threads.busy() == 0 && threads.idle.expects_quick_result(now);
        self.accept(id, job, request, now);
        self.finish_step(id);
        self.note_queued(id);
        Ok(quick)
    }

    /// Queues a job for which there is room.
    #[inline]
    pub(super) fn accept(&mut self, id: GroupId, job: J, request: Request, now: Tick) {
        let (group, threads) = (&mut self.groups[id], &mut self.threads);
        let entry = group.register(job, request, now);
        let Entry { since, deadline, delayed, .. } = entry;
        group.enqueue(entry, now);
        if delayed {
            return self.arm_timer(id, since.min(deadline));
        }
        threads.start_failed = false;
        threads.idle.note_arrival(now);
        let limits = &threads.limits;
        if limits.growth == Growth::QueueFirst && threads.count < limits.core_threads {
            // As in the JDK, even while other threads are idle.
            threads.start(&mut self.effects);
        }
        self.watch_due_job(id, deadline, now);
        if request.key != NO_KEY {
            self.start_if_over_share(id, request.key);
        }
    }

    /// A job that was let in past its key's share, because a thread could be had, gets that thread
    /// whatever the growth order.
    fn start_if_over_share(&mut self, id: GroupId, key: Key) {
        let is_over = |group: &Group<J, W>| {
            let key = group.keys.get(key);
            let free = group.free_places().saturating_add(1);
            key.due > 0 && group.key_lack(key.queued() - 1, free).is_some()
        };
        // Other keys' jobs may be next. A set limit is exact, so then they get threads too.
        let is_exact = self.groups[id].limits.max_queued_per_key.is_some();
        while self.spare_slots(id) > 0 && is_over(&self.groups[id]) {
            if !(self.promise(id, true) && is_exact) {
                break;
            }
        }
    }

    #[inline]
    pub(super) fn note_queued(&mut self, id: GroupId) {
        let group = &mut self.groups[id];
        group.ledger.note_queued(group.queued());
    }

    #[inline]
    fn make_room(&mut self, id: GroupId, request: &Request, need: Need) -> Result<(), Lack> {
        match request.claim {
            Claim::Policy | Claim::Try => {
                let found = self.find_room(id, need);
                let Err(lack) = found.and_then(|_| self.judge_wait(id, request, need)) else {
                    return Ok(());
                };
                let policy = self.groups[id].limits.policy;
                let may_evict = (request.claim, policy, need.room)
                    == (Claim::Policy, PolicyKind::DiscardOldest, Room::Any);
                if may_evict {
                    self.evict_for(id, (need, request.priority), lack)
                } else {
                    Err(lack)
                }
            }
            Claim::Wait { .. } => self.find_room(id, need).map(drop),
            Claim::Permit(room) => {
                self.groups[id].unreserve(Need { room, ..need }, self.now);
                Ok(())
            }
            Claim::Forced => Ok(()),
            Claim::SpareThread => match self.find_room(id, need) {
                Ok(Room::Any) if self.has_spare_thread(id) => Ok(()),
                _ => Err(Lack::Room(self.load(id))),
            },
        }
    }

    #[cold]
    fn wait_or_refuse(
        &mut self,
        id: GroupId,
        job: J,
        request: Request,
        need: Need,
        lack: Lack,
    ) -> Result<(), Refusal<J>> {
        let cause = match request.claim {
            Claim::Wait { limited } => self.groups[id].bar_from_line(need, limited, lack),
            _ => Some(Cause::Full(lack)),
        };
        let answer = match cause {
            Some(cause) => Err(self.groups[id].refuse(job, &request, cause, need.room)),
            None => {
                self.line_up(id, job, request, need);
                Ok(())
            }
        };
        self.finish_step(id);
        answer
    }

    /// Refuses a job that comes after shutdown or after its deadline.
    #[cold]
    fn turn_away(&mut self, id: GroupId, job: J, request: Request) -> Refusal<J> {
        let (need, group) = (request.need(self.now), &mut self.groups[id]);
        let is_open = group.phase.admits(request.from_inside);
        let cause = if is_open { Cause::Deadline } else { Cause::ShutDown };
        let refusal = group.refuse(job, &request, cause, need.room);
        self.touch(id);
        if let Claim::Permit(room) = request.claim {
            self.release(id, Need { room, ..need });
        }
        refusal
    }

    /// Aborts job `job` if it is still in `slot` (invariant 7) or in the line, and counts it as
    /// `outcome`.
    pub(crate) fn cancel(
        &mut self,
        id: GroupId,
        (slot, job): (Slot, u64),
        outcome: Outcome,
    ) -> bool {
        let group = &mut self.groups[id];
        let found = if group.queue.holds(slot, job) {
            Some(group.withdraw(slot, outcome, self.now).job)
        } else {
            group.take_waiting_job(job, self.now).map(|(job, request)| {
                group.ledger.refused(request.label, outcome);
                job
            })
        };
        self.remove_aborted(id, found)
    }

    pub(super) fn remove_aborted(&mut self, id: GroupId, job: Option<J>) -> bool {
        let Some(job) = job else { return false };
        self.effects.wake.extend(self.groups[id].line.followers.remove(&job.id()));
        self.effects.removed.push((job, Cause::Aborted));
        self.finish_step(id);
        true
    }
}

impl<J: Payload, W> Group<J, W> {
    /// Counts a job and its bytes in, and makes its entry.
    #[inline]
    pub(super) fn register(&mut self, job: J, request: Request, now: Tick) -> Entry<J> {
        let Request { priority, label, key, bytes, .. } = request;
        self.ledger.submitted(label);
        self.bytes += bytes as u128;
        let standing = request.claim.standing();
        let since = request.due.max(now);
        let (wait, expiry) = match request.max_wait {
            Some(wait) => (wait, Expiry::OwnWait),
            None if standing == Standing::Forced => (NEVER, Expiry::PoolWait),
            None => (self.limits.max_queue_wait, Expiry::PoolWait),
        };
        let (deadline, expiry) = match since.saturating_add(wait) {
            waited_out if waited_out <= request.deadline => (waited_out, expiry),
            _ if expiry == Expiry::OwnWait => (request.deadline, Expiry::DeadlineBeforeOwnWait),
            _ => (request.deadline, Expiry::Deadline),
        };
        let (delayed, plain) = (request.due > now, Entry::plain(job, since));
        Entry { deadline, key, bytes, priority, label, standing, expiry, delayed, ..plain }
    }

    fn refuse(&mut self, job: J, request: &Request, cause: Cause, room: Room) -> Refusal<J> {
        let policy =
            if request.claim == Claim::Policy { self.limits.policy } else { PolicyKind::Abort };
        let (outcome, cause) = match (policy, cause) {
            (_, Cause::Deadline) => (Outcome::Expired, Cause::Deadline),
            (PolicyKind::Custom, cause) => (Outcome::Delegated, cause),
            (PolicyKind::Discard, Cause::Full(lack)) => {
                (Outcome::Discarded, Cause::Discarded(lack))
            }
            // Nothing starts early on the caller, nor beside the jobs that its key is limited to.
            (PolicyKind::CallerRuns, cause @ Cause::Full(_))
                if room == Room::Any && !self.caps_key(request.key) =>
            {
                (Outcome::CallerRan, cause)
            }
            (_, cause) => (cause.outcome(), cause),
        };
        if request.claim != Claim::SpareThread {
            self.ledger.refused(request.label, outcome);
        }
        Refusal { job, outcome, cause }
    }

    pub(super) fn caps_key(&self, key: Key) -> bool {
        key != NO_KEY && self.limits.max_running_per_key != usize::MAX
    }
}

impl Phase {
    #[inline]
    pub(super) fn admits(self, from_inside: bool) -> bool {
        self == Self::Running || (self == Self::Draining && from_inside)
    }
}
