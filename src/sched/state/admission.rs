//! Whether a job gets in, and how one gets out without running.

use super::{Credits, State};
use crate::model::{Admission, Cause, Lack, Outcome, PolicyKind, Room};
use crate::sched::entry::{Entry, GroupId, Need, Payload, Place, Record, Stage};
use crate::sched::group::{Phase, Refusal};
use crate::sched::line::{Waiter, Wish};
use crate::sched::room::Eviction;

#[derive(Debug)]
pub(crate) enum Admitted<J> {
    /// It is in the queue or the line. If it `is_quick`, its result is worth waiting for awake.
    Yes {
        is_quick: bool,
    },
    No(Refusal<J>),
    /// It has evicted as many jobs as one step may. Offer it again.
    Again(Entry<J>),
}

impl<J: Payload, W> State<J, W> {
    /// `from_inside` is a job of one of the pools that are draining together.
    #[inline]
    pub(crate) fn admit(&mut self, mut entry: Entry<J>, from_inside: bool) -> Admitted<J> {
        entry.record.note_time(self.now);
        let (record, id) = (&entry.record, entry.record.group());
        let group = self.groups.edit(id);
        if let Admission::Permit(room) = record.admission() {
            group.remove_permit(Need { room, ..record.need() }, self.now);
        }
        if !group.admits(from_inside) {
            return Admitted::No(group.refuse(entry, Cause::ShutDown));
        }
        if record.options().deadline <= self.now {
            return Admitted::No(group.refuse(entry, Cause::Deadline));
        }
        if group.shed_late_jobs(self.now, &mut self.effects) && record.admission().asks_for_room() {
            // What that has freed goes to those who were waiting before this job.
            self.dispatch();
        }
        if record.needs_only_a_place() {
            self.credits_due = Some(Credits::Offer(id));
        } else {
            self.allow_timer_start();
        }
        let is_refusing = self.groups.get(id).shedder().is_refusing();
        let verdict = if is_refusing { self.judge_newcomer(&entry) } else { Ok(()) };
        if let Err(lack) = verdict.and_then(|()| self.find_room(record)) {
            return self.admit_without_room(entry, lack);
        }
        let is_quick = record.stage() == Stage::Due
            && self.workers.busy() == 0
            && self.idle.expects_quick_result(self.now);
        self.accept(entry);
        Admitted::Yes { is_quick }
    }

    #[inline]
    fn find_room(&self, record: &Record) -> Result<(), Lack> {
        let (id, need) = (record.group(), record.need());
        match record.admission() {
            Admission::Permit(_) | Admission::Forced => Ok(()),
            Admission::SpareThread => match self.room_for(id, need) {
                Ok(Room::Any) if self.has_spare_thread(id) => Ok(()),
                _ => Err(self.lack_of_room(id)),
            },
            _ => self.room_for(id, need).map(drop),
        }
    }

    /// The kind of room that a newcomer may take.
    #[inline]
    pub(super) fn room_for(&self, id: GroupId, need: Need) -> Result<Room, Lack> {
        let group = self.groups.get(id);
        // There may be room that the line has not been given yet.
        if self.groups.is_behind(id) && group.room(self.supply(id)).for_waiter().is_some() {
            return Err(self.lack_of_room(id));
        }
        group.room(self.supply(id)).for_newcomer(need)
    }

    fn lack_of_room(&self, id: GroupId) -> Lack {
        Lack::Room(self.groups.get(id).room(self.supply(id)).load())
    }

    /// Whether a job would start at once, without the queue having to overflow first.
    pub(super) fn has_spare_thread(&self, id: GroupId) -> bool {
        let group = self.groups.get(id);
        let within_reach = self.workers.slots_within_reach().max(group.unused_guarantee());
        // After a failed start, only a real job has the pool try again.
        group.phase() == Phase::Running
            && (self.workers.idle() > 0 || !self.workers.start_failed())
            && group.own_room().in_need_of_threads() < within_reach.min(self.spare_slots(id))
    }

    #[cold]
    fn admit_without_room(&mut self, entry: Entry<J>, lack: Lack) -> Admitted<J> {
        let (record, need) = (&entry.record, entry.record.need());
        let group = self.groups.edit(record.group());
        let evicts = group.limits().policy == PolicyKind::DiscardOldest && need.room == Room::Any;
        let refusal = match record.admission() {
            Admission::Policy if evicts => return self.evict_for(entry, lack),
            Admission::Wait | Admission::WaitWithCaller => group.bar_from_line(need, lack),
            Admission::WaitUnlimited => None,
            _ => Some(Cause::Full(lack)),
        };
        if let Some(cause) = refusal {
            return Admitted::No(group.refuse(entry, cause));
        }
        let deadline = record.options().deadline;
        group.add_waiter(
            None,
            Waiter { need, deadline, wish: Wish::Job(entry), waker: None },
            self.now,
        );
        Admitted::Yes { is_quick: false }
    }

    /// `DiscardOldest`: evicts jobs that do not rank above the newcomer, if that makes it fit.
    fn evict_for(&mut self, entry: Entry<J>, lack: Lack) -> Admitted<J> {
        let (id, need) = (entry.record.group(), entry.record.need());
        let priority = entry.record.options().priority;
        let room = self.groups.get(id).room(self.supply(id));
        let mut next = Some((lack, room.eviction(need, priority, lack)));
        if !next.iter().all(|it| it.1.helps())
            || !room.evictions(need, priority).all(|it| it.1.helps())
        {
            return Admitted::No(self.groups.edit(id).refuse(entry, Cause::Full(lack)));
        }
        // From here on it gets in. A lack that evictions bring about, and cannot end, is only of a
        // turn or a fair share, and is not worth the jobs that have been dropped.
        while let Some((lack, eviction)) = next {
            let are_enough = matches!(eviction, Eviction::Enough(_));
            if let Eviction::Enough(victims) | Eviction::Part(victims) = eviction {
                for slot in victims {
                    self.fail(id, slot, Cause::Evicted(lack), Outcome::Evicted);
                }
            }
            if !are_enough {
                return Admitted::Again(entry);
            }
            let room = self.groups.get(id).room(self.supply(id));
            next = room.evictions(need, priority).find(|it| it.1.helps());
        }
        self.accept(entry);
        Admitted::Yes { is_quick: false }
    }

    /// Aborts a job if it is still in its `place` (invariant 7) or in the line, and counts it as
    /// `outcome`.
    pub(crate) fn cancel(&mut self, id: GroupId, place: Place, outcome: Outcome) -> bool {
        if self.groups.get(id).queue().find(place).is_none() {
            return self.cancel_waiting(id, place.1, Some(outcome));
        }
        self.fail(id, place.0, Cause::Aborted, outcome);
        true
    }

    /// Aborts job `job` if it is in the line. With no `outcome`, it is as if it had never come.
    pub(crate) fn cancel_waiting(
        &mut self,
        id: GroupId,
        job: u64,
        outcome: Option<Outcome>,
    ) -> bool {
        let Some(ticket) = self.groups.get(id).line().ticket_of(job) else { return false };
        self.groups.edit(id).dismiss_waiter(
            ticket,
            (Cause::Aborted, outcome),
            self.now,
            &mut self.effects,
        );
        true
    }

    /// Makes a suspended job due. A wake-up needs no room, so it is never refused.
    pub(crate) fn resume(&mut self, id: GroupId, place: Place) {
        if self.groups.get(id).queue().find(place).is_some_and(|it| it.stage() == Stage::Suspended)
        {
            self.groups.edit(id).make_due(place.0, self.now);
            self.workers.allow_start();
            self.idle.note_arrival(self.now);
        }
    }

    /// The record of a job that is still in its `place` or in the line.
    pub(crate) fn record_of(&self, id: GroupId, place: Place) -> Option<&Record> {
        let (queue, line) = (self.groups.get(id).queue(), self.groups.get(id).line());
        queue.find(place).or_else(|| Some(&line.get(line.ticket_of(place.1)?)?.entry()?.record))
    }
}
