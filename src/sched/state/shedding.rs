//! The events of [shedding](crate::sched::shedding): a caller leaves, or polls its handle.

use super::State;
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Admission, Cause, Key, Lack, Outcome, Shedding};
use crate::sched::entry::{Entry, GroupId, Past, Payload, Place, Record, STEP_LIMIT, Stage};
use crate::sched::shedding::{Backlog, Departure};

/// How a caller leaves a job that has not ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaving {
    /// It aborts the job next.
    pub(crate) aborts: bool,
    /// Another job has just given it what it wanted, so it is not late.
    pub(crate) is_answered: bool,
}

impl<J: Payload, W> State<J, W> {
    /// `running` finds the job if it is on a thread. Returns true if this caller proves an overload:
    /// then the [`due_jobs`](Self::due_jobs) are to be judged.
    pub(crate) fn caller_left(
        &mut self,
        id: GroupId,
        place: Place,
        leaving: Leaving,
        running: impl FnOnce() -> Option<(Key, Past)>,
    ) -> bool {
        let (limits, record) = (self.limits(id), self.record_of(id, place));
        if limits.shedding == Shedding::Off {
            return false;
        }
        let is_kept = |it: &Record| {
            it.has_run() || matches!(it.admission(), Admission::Forced | Admission::WaitUnlimited)
        };
        let drops = limits.auto_shed() && record.is_some_and(|it| !is_kept(it));
        let takes_job = drops || (leaving.aborts && record.is_some());
        let job = record.map(|it| (it.options().key, it.past(self.now))).or_else(running);
        let threads = self.threads_for(id);
        let is_proof = job.filter(|_| !leaving.is_answered).is_some_and(|(key, past)| {
            self.groups.edit(id).note_left(Departure { key, past, takes_job }, threads, self.now)
        });
        if drops {
            self.cancel(id, place, Outcome::Aborted);
        }
        is_proof
    }

    /// Adds some due jobs to `found`. `from` is 0, and then what the last call returned.
    pub(crate) fn due_jobs(
        &self,
        id: GroupId,
        from: Slot,
        found: impl FnMut(&Entry<J>),
    ) -> Option<Slot> {
        let (queue, end) = (self.groups.get(id).queue(), from + STEP_LIMIT as Slot);
        let (slots, has_more) = queue.within(from..end);
        let entries = slots.into_iter().map(|slot| queue.entry(slot));
        entries.filter(|entry| entry.record.stage() == Stage::Due).for_each(found);
        has_more.then_some(end)
    }

    /// For a handle that is being polled: fails its job if that is queued and would end too late.
    pub(crate) fn judge_queued(&mut self, id: GroupId, place: Place) {
        let record = self.groups.get(id).queue().find(place);
        if let Some(record) = record.filter(|it| it.stage() == Stage::Due && !it.has_run()).cloned()
        {
            if let Err(lack) = self.judge(&record, Some(place.0)) {
                self.fail(id, place.0, Cause::Full(lack), Outcome::Rejected);
            }
        }
    }

    /// For a group that is refusing: judges a newcomer now, or leaves that to its first poll.
    #[cold]
    pub(super) fn judge_newcomer(&mut self, Entry { job, record }: &Entry<J>) -> Result<(), Lack> {
        let is_judged_now = record.may_be_dropped() && self.limits(record.group()).auto_shed();
        if is_judged_now && record.stage() == Stage::Due {
            return self.judge(record, None);
        }
        job.judge_at_next_poll();
        Ok(())
    }

    fn judge(&mut self, record: &Record, slot: Option<Slot>) -> Result<(), Lack> {
        let (id, threads) = (record.group(), self.threads_for(record.group()));
        let verdict = self.groups.edit(id).judge((record, slot), threads, self.now);
        // A pool that fills its queue before it grows would never grow.
        let grows = verdict.is_err() && self.spare_slots(id) > 0 && self.start_job(id, true);
        if grows { Ok(()) } else { verdict }
    }

    /// How many threads a group can count on. Beside other lanes that wait, it is its share.
    fn threads_for(&self, id: GroupId) -> f64 {
        let group = self.groups.get(id);
        let (own, others) =
            (f64::from(group.limits().weight), self.lanes.weight_besides(self.groups.member(id)));
        if others == 0 {
            return group.capacity().on_workers().max(1) as f64;
        }
        let share = self.workers.count().max(1) as f64 * own / (own + others as f64);
        share.max(group.guarantee() as f64).min(self.thread_limit(id) as f64)
    }

    /// The shortest patience that is known, and the expected wait at the back of the queue. With no
    /// setting, the wait too is known only in an overload.
    pub(crate) fn patience_and_wait(&self, id: GroupId) -> (Option<Tick>, Option<Tick>) {
        let group = self.groups.get(id);
        let patience = group.shedder().patience(self.now);
        let wait = (patience.is_some() || group.limits().auto_shed()).then(|| {
            let backlog = Backlog { jobs: group.queue().backlog(), threads: self.threads_for(id) };
            group.shedder().expected_wait(backlog)
        });
        (patience, wait)
    }
}
