//! A worker that waits in `blocking_join` for a job of its own pool. If no other thread can take
//! that job, the worker runs it *inline*, so that nested jobs finish even on one thread.

use super::State;
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Key, Outcome, Room};
use crate::sched::entry::{GroupId, Need, Payload, Place, Record, Stage};
use crate::sched::run::{Host, Run};

/// The answer to such a worker.
#[derive(Debug)]
pub(crate) enum Inline<J> {
    /// Run it now, then call `end_run`. It may be a job that has to go before the awaited one.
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
    /// None for long: a job is about to start, or waits for something outside the pool.
    Passing,
}

impl<J: Payload, W> State<J, W> {
    /// `host` says whether the worker is running a job of group `id` already.
    pub(crate) fn start_inline(&mut self, id: GroupId, place: Place, host: Host) -> Inline<J> {
        let found = match self.groups.get(id).queue().find(place) {
            Some(_) => self.next_towards(id, place.0, host),
            None => self.next_towards_waiting(id, place.1, host),
        };
        let slot = match found {
            Ok(slot) => slot,
            Err(answer) => return answer,
        };
        let record = &self.groups.get(id).queue().entry(slot).record;
        if record.expires() <= self.now {
            self.fail(id, slot, record.expiry(), Outcome::Expired);
        } else if self.spare_slots(id) > 0
            && !self.workers.start_failed()
            && self.has_worker_for(id, true)
        {
            self.assign(id, slot);
        } else {
            let group = self.groups.edit(id);
            group.assign(slot, host, self.now);
            let (run, job) = group.begin(slot, host, self.now);
            return Inline::Run(run, job);
        }
        Inline::Blocked(Obstacle::Passing)
    }

    /// The job to run so that the one in `slot` can end.
    fn next_towards(&mut self, id: GroupId, slot: Slot, host: Host) -> Result<Slot, Inline<J>> {
        let record = &self.groups.get(id).queue().entry(slot).record;
        let key = record.options().key;
        match record.stage() {
            _ if record.expires() <= self.now => return Ok(slot),
            Stage::Starting | Stage::Suspended => return Err(Inline::Blocked(Obstacle::Passing)),
            Stage::Delayed if record.since() > self.now => {
                return Err(Inline::NotDue(record.since().min(record.expires())));
            }
            // The timer thread may be late, or missing.
            Stage::Delayed => self.groups.edit(id).make_due(slot, self.now),
            Stage::Due => {}
        }
        self.check_caps(id, key, host)?;
        Ok(self.first_of_capped(id, key).unwrap_or(slot))
    }

    /// The same for a job in the line. It passes through the queue, and takes no place there.
    fn next_towards_waiting(
        &mut self,
        id: GroupId,
        job: u64,
        host: Host,
    ) -> Result<Slot, Inline<J>> {
        let group = self.groups.get(id);
        let (line, room) = (group.line(), group.own_room());
        let record_at = |ticket| line.get(ticket).and_then(|it| Some(&it.entry()?.record));
        let mut ticket = line.ticket_of(job).ok_or(Inline::NotQueued)?;
        let record: &Record = record_at(ticket).ok_or(Inline::NotQueued)?;
        let (need, deadline) = (record.need(), record.options().deadline);
        if record.since().min(deadline) > self.now {
            return Err(Inline::NotDue(record.since().min(deadline)));
        }
        if deadline > self.now {
            self.check_caps(id, need.key, host)?;
            if let Some(slot) = self.first_of_capped(id, need.key) {
                return Ok(slot);
            }
            if room.cap_of(need.key) != usize::MAX {
                let is_due =
                    |ticket: &_| record_at(*ticket).is_some_and(|it| it.since() <= self.now);
                ticket = line.like(need).find(is_due).unwrap_or(ticket);
            }
            let bytes = record_at(ticket).map_or(0, |record| record.options().bytes);
            let lacks_bytes =
                room.bytes_over_limit(Need { bytes, room: Room::Any, ..need }, true).is_some();
            if lacks_bytes || room.futures_lack(need).is_some() {
                // Queued jobs may hold what it lacks, and have no thread but this one.
                let obstacle = match group.queue().keys().blocked().jobs {
                    _ if !lacks_bytes || self.is_starting(id, |_| true) => Obstacle::Passing,
                    0 => Obstacle::Bytes,
                    _ => Obstacle::BytesOrKeys,
                };
                let next = self.groups.edit(id).next(self.now, &mut self.effects);
                return self.next_towards(id, next.ok_or(Inline::Blocked(obstacle))?, host);
            }
        }
        let group = self.groups.edit(id);
        let entry = group.release_waiter(ticket, self.now, &mut self.effects);
        Ok(group.accept(entry.ok_or(Inline::NotQueued)?, self.now))
    }

    fn check_caps(&self, id: GroupId, key: Key, host: Host) -> Result<(), Inline<J>> {
        let group = self.groups.get(id);
        let (obstacle, is_passing) = if host == Host::OtherGroup && group.jobs_below_cap() == 0 {
            (Obstacle::Lane, self.is_starting(id, |_| true))
        } else if group.queue().counts_of(key).running >= group.own_room().cap_of(key) {
            (Obstacle::Key(key), self.is_starting(id, |job| job.options().key == key))
        } else {
            return Ok(());
        };
        Err(Inline::Blocked(if is_passing { Obstacle::Passing } else { obstacle }))
    }

    fn is_starting(&self, id: GroupId, is_meant: impl Fn(&Record) -> bool) -> bool {
        let mut own = self.workers.starting().iter().filter(|job| job.0 == id);
        own.any(|job| is_meant(&self.groups.get(id).queue().entry(job.1).record))
    }

    /// A key with a cap keeps its order.
    fn first_of_capped(&self, id: GroupId, key: Key) -> Option<Slot> {
        let group = self.groups.get(id);
        let key = group
            .queue()
            .keys()
            .slot_of(key)
            .filter(|_| group.own_room().cap_of(key) != usize::MAX);
        group.queue().jobs_of(key?).next()
    }
}
