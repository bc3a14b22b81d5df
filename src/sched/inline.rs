//! Running a job inside the `blocking_join` that waits for it, on the joiner's thread.

use super::group::Group;
use super::{Entry, GroupId, Payload, Run, State};
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Key, NO_KEY, Outcome};

/// The answer to a worker that waits for a job of its own pool.
#[derive(Debug)]
pub(crate) enum Inline<J> {
    /// Run it now, then call `finish_inline`. It may be a job that has to go before the awaited one.
    Run(Run, J),
    NotDue(Tick),
    NotQueued,
    Blocked(Obstacle),
}

/// Which jobs keep an awaited one from starting, until one of them ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// Those that its lane runs.
    Lane,
    /// Those that its key runs.
    Key(Key),
    /// Those that hold bytes.
    Bytes,
    /// Those too, or any with a key: the bytes may belong to a job that waits for its key.
    BytesOrKeys,
    /// One that is about to start, or has just left.
    Passing,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Hands job `job` to the worker that is about to wait for it, if it is still in `slot` or in
    /// the line. A `guest`'s thread is running no job of group `id`.
    pub(crate) fn start_inline(
        &mut self,
        id: GroupId,
        (slot, job): (Slot, u64),
        guest: bool,
        now: Tick,
    ) -> Inline<J> {
        self.set_time(now);
        let group = &mut self.groups[id];
        let found = if group.queue.holds(slot, job) {
            group.next_towards(slot, guest, now)
        } else {
            group.next_towards_waiting(job, guest, now)
        };
        let slot = match found {
            Ok(slot) => slot,
            Err(answer) => return answer,
        };
        self.effects.wake.extend(group.line.followers.remove(&group.queue.entry(slot).job.id()));
        let started = group.start_or_expire(id, slot, now, &mut self.effects);
        group.inline += usize::from(started.is_some());
        group.guests += usize::from(started.is_some() && guest);
        self.revoke_promises_above_cap(id);
        self.finish_step(id);
        started.map_or(Inline::Blocked(Obstacle::Passing), |(run, job)| Inline::Run(run, job))
    }

    pub(crate) fn finish_inline(&mut self, run: Run, guest: bool, outcome: Outcome, now: Tick) {
        self.set_time(now);
        let group = &mut self.groups[run.group];
        group.inline -= 1;
        group.guests -= usize::from(guest);
        group.count_for(run.key, now, |it| it.running -= 1);
        group.count_end(&run, outcome, now);
        self.finish_step(run.group);
    }
}

impl<J: Payload, W> Group<J, W> {
    /// The job to run so that the one in `slot` can end.
    fn next_towards(&self, slot: Slot, guest: bool, now: Tick) -> Result<Slot, Inline<J>> {
        let &Entry { since, delayed, key, chosen, deadline, .. } = self.queue.entry(slot);
        if deadline <= now {
            return Ok(slot);
        }
        if delayed && since > now {
            return Err(Inline::NotDue(since.min(deadline)));
        }
        self.check_caps(if chosen { NO_KEY } else { key }, guest)?;
        if !chosen && self.keys.are_in_use() {
            self.check_promises(guest)?;
        }
        Ok(self.first_of_capped(key).filter(|_| !chosen).unwrap_or(slot))
    }

    /// The same for a job in the line. It passes through the queue, and takes no place there.
    fn next_towards_waiting(
        &mut self,
        job: u64,
        guest: bool,
        now: Tick,
    ) -> Result<Slot, Inline<J>> {
        let ticket = self.line.ticket_of(job).ok_or(Inline::NotQueued)?;
        let request = *self.line.request(ticket).ok_or(Inline::NotQueued)?;
        if request.due.min(request.deadline) > now {
            return Err(Inline::NotDue(request.due.min(request.deadline)));
        }
        let mut next = ticket;
        if request.deadline > now {
            self.check_caps(request.key, guest)?;
            self.check_promises(guest)?;
            if let Some(slot) = self.first_of_capped(request.key) {
                return Ok(slot);
            }
            if self.caps_key(request.key) {
                next = self.line.first_job_like(request.need(now)).unwrap_or(ticket);
            }
            let bytes = self.line.request(next).map_or(0, |request| request.bytes);
            if self.check_bytes(bytes).is_err() {
                // Queued jobs may hold the bytes, and have no thread but this one.
                let obstacle =
                    if self.keys.blocked > 0 { Obstacle::BytesOrKeys } else { Obstacle::Bytes };
                let keyed = || Some(self.queue.first_of(self.keys.first_ready()?)?.1);
                let slot = self.queue.next().or_else(keyed).ok_or(Inline::Blocked(obstacle))?;
                return self.next_towards(slot, guest, now);
            }
        }
        let (job, request) = self.take_job_at(next, now).ok_or(Inline::NotQueued)?;
        let entry = self.register(job, request, now);
        Ok(self.enqueue(entry, now))
    }

    fn check_caps(&self, key: Key, guest: bool) -> Result<(), Inline<J>> {
        if guest && self.running + self.guests >= self.limits.max_threads {
            return Err(Inline::Blocked(Obstacle::Lane));
        }
        if key == NO_KEY || self.keys.get(key).running < self.limits.max_running_per_key {
            return Ok(());
        }
        let is_starting = self.queue.chosen_order().any(|slot| self.queue.entry(slot).key == key);
        Err(Inline::Blocked(if is_starting { Obstacle::Passing } else { Obstacle::Key(key) }))
    }

    /// A guest sends no job that is about to start back to the queue, which may have no place for it.
    fn check_promises(&self, guest: bool) -> Result<(), Inline<J>> {
        let displaces =
            guest && self.running + self.guests + self.promised >= self.limits.max_threads;
        if displaces { Err(Inline::Blocked(Obstacle::Passing)) } else { Ok(()) }
    }

    /// A key with a cap keeps its order.
    fn first_of_capped(&self, key: Key) -> Option<Slot> {
        self.caps_key(key).then(|| Some(self.queue.first_of(key)?.1))?
    }
}
