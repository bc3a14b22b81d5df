//! `auto_shed`: gives [`Patience`](super::patience::Patience) its samples, and acts on its verdicts.

use super::group::Group;
use super::{Claim, GroupId, Need, Payload, Request, Room, Standing, State};
use crate::base::clock::Tick;
use crate::base::slab::Slot;
use crate::model::{Cause, Lack, NO_KEY, Outcome};

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// The caller of job `job` has left. Takes the job out of the queue or the line if it is there.
    /// `running_since` is when it became due, if it is running.
    pub(crate) fn abandon(
        &mut self,
        id: GroupId,
        (slot, job): (Slot, u64),
        running_since: Option<Tick>,
    ) {
        let group = &self.groups[id];
        if group.patience.is_none() {
            return;
        }
        let since = if group.queue.holds(slot, job) {
            let entry = group.queue.entry(slot);
            if entry.standing >= Standing::Kept {
                return;
            }
            (!entry.delayed).then_some(entry.since)
        } else if let Some(request) =
            group.line.ticket_of(job).and_then(|it| group.line.request(it))
        {
            if request.claim != (Claim::Wait { limited: true }) {
                return;
            }
            // A wait in the line says nothing about the queue.
            None
        } else {
            running_since
        };
        since.inspect(|&since| self.note_caller_left(id, since));
        self.cancel(id, (slot, job), Outcome::Aborted);
    }

    /// The caller of a job that `abandon` keeps has left, and is about to abort it.
    pub(crate) fn note_kept_job_left(&mut self, id: GroupId, (slot, job): (Slot, u64)) {
        let queue = &self.groups[id].queue;
        let entry = queue.holds(slot, job).then(|| queue.entry(slot));
        let entry = entry.filter(|entry| entry.standing >= Standing::Kept && !entry.delayed);
        if let Some(since) = entry.map(|entry| entry.since) {
            self.note_caller_left(id, since);
        }
    }

    fn note_caller_left(&mut self, id: GroupId, due_since: Tick) {
        let (threads, queued) = (self.pace(id), self.groups[id].waiting_to_start());
        if let Some(patience) = &mut self.groups[id].patience {
            patience.note_queue(queued, threads);
            patience.note_left(self.now.saturating_sub(due_since), self.now);
        }
    }

    /// Gives a permit up, and counts a refusal, if the caller of its job would leave before it ran.
    #[cfg(feature = "tower")]
    pub(crate) fn judge_permit(
        &mut self,
        id: GroupId,
        request: &Request,
        held: Need,
    ) -> Option<Cause> {
        let is_open = self.groups[id].phase.admits(true);
        let cause = Cause::Full(self.judge_wait(id, request, held).err().filter(|_| is_open)?);
        self.count_refusal(id, request.label, &cause);
        self.release(id, held);
        Some(cause)
    }

    /// Refuses a job for which there is room, if its caller would leave before it ran.
    #[inline]
    pub(super) fn judge_wait(
        &mut self,
        id: GroupId,
        request: &Request,
        need: Need,
    ) -> Result<(), Lack> {
        if !self.groups[id].may_shed_for_leavers(self.now) || need.room == Room::Queue {
            return Ok(());
        }
        let verdict = self.judge_by_patience(id, request);
        self.watch_patience(id);
        verdict
    }

    fn judge_by_patience(&mut self, id: GroupId, request: &Request) -> Result<(), Lack> {
        let threads = self.pace(id);
        let (spare, group, now) = (self.spare_slots(id), &mut self.groups[id], self.now);
        let key = group.keys.get(request.key);
        let cap =
            if group.caps_key(request.key) { group.limits.max_running_per_key } else { usize::MAX };
        if group.in_need_of_threads() < spare && key.is_below(cap) {
            return Ok(());
        }
        let unchosen = group.promised.saturating_sub(group.queue.chosen());
        let mut ahead = group.queue.ahead_of(request.priority).saturating_sub(unchosen);
        if group.keys.are_in_use() || request.key != NO_KEY {
            // Each other key starts about one job for each of this key's, and one before the first.
            let others = group.keys.contenders() - usize::from(group.keys.is_ready(request.key));
            let in_turns =
                key.due.saturating_mul(others + 1).saturating_add(others.saturating_sub(1));
            let under_cap = (key.due.min(ahead) as f64 * threads / cap as f64) as usize;
            ahead = ahead.min(in_turns).max(under_cap);
        }
        // The front of the queue is this job's concern only as far as it has to wait behind it.
        let oldest_wait = group.queue.oldest_since().map_or(0, |since| now.saturating_sub(since));
        let part = (ahead as f64 / group.queued().max(1) as f64).min(1.0);
        let oldest_wait = (oldest_wait as f64 * part) as Tick;
        let queued = group.waiting_to_start();
        let patience = group.patience.as_mut().expect("`judge_wait` has looked");
        patience.note_queue(queued, threads);
        let Some((expected_wait, patience)) = patience.verdict(ahead, oldest_wait, now) else {
            return Ok(());
        };
        // As with a full queue, a pool that fills its queue first grows before it refuses.
        if spare > 0 && key.is_below(cap) && self.promise(id, true) {
            return Ok(());
        }
        Err(Lack::Time { expected_wait, patience })
    }

    /// How many threads work a group's queue off. While other lanes contend, it is the group's share.
    fn pace(&self, id: GroupId) -> f64 {
        let group = &self.groups[id];
        if !self.lanes.has_contender_besides(&group.share) {
            return (group.running + group.promised).max(1) as f64;
        }
        let weight = group.limits.weight;
        let part = f64::from(weight) / self.lanes.total_weight_with(&group.share, weight) as f64;
        let share = (self.threads.busy().max(1) as f64 * part).max(group.guarantee() as f64);
        share.min(self.thread_limit(id) as f64)
    }

    /// Under `auto_shed`, the wait at the back of the queue, and the patience while one is learnt.
    pub(crate) fn waits(&self, id: GroupId, now: Tick) -> Option<(Tick, Option<Tick>)> {
        let group = &self.groups[id];
        let (patience, ahead) = (group.patience.as_ref()?, group.waiting_to_start());
        Some((patience.expected_wait(ahead, self.pace(id)), patience.learnt(now)))
    }

    /// [`waits`](Self::waits) as of the latest step.
    #[cfg(feature = "metrics")]
    pub(crate) fn last_waits(&self, id: GroupId) -> Option<(Tick, Option<Tick>)> {
        self.waits(id, self.now)
    }
}

impl<J: Payload, W> Group<J, W> {
    /// Whether `auto_shed` has to see each job that arrives or starts. Only `abandon` makes it so.
    #[inline]
    pub(super) fn may_shed_for_leavers(&self, now: Tick) -> bool {
        self.patience.as_ref().is_some_and(|patience| patience.is_alert(now))
    }

    /// Due jobs that no worker is coming for.
    fn waiting_to_start(&self) -> usize {
        self.backlog() + self.keys.blocked
    }

    /// Why the job in `slot`, which is next, is to be dropped for those behind it, if it is. A job
    /// that nobody awaits has no caller to be late for.
    #[inline]
    pub(super) fn too_late(&mut self, slot: Slot, now: Tick) -> Option<Cause> {
        let has_others_behind = self.queue.due() > self.promised;
        let (patience, entry) = (self.patience.as_mut()?, self.queue.entry(slot));
        (has_others_behind && !entry.is_pinned() && entry.job.is_awaited())
            .then(|| patience.too_late(now.saturating_sub(entry.since), now))?
            .map(Cause::TooLate)
    }
}
