//! The intake: a way in for plain jobs that keeps submitters off the workers' lock.
//!
//! The state machine lends it *credits*. Each is a place in one group's queue that is free now, for
//! a job that would need no thread started and no sleeper woken. Taking one decides nothing, so it
//! needs only the intake's own lock. The job joins the queue when a later step *collects* it.
//!
//! A step collects before it looks at the queue, and *recalls* the credits before it takes a place
//! or changes a limit. Any step that ends with [`State::must_recall`] recalls them too.

use std::mem;

use super::group::Group;
use super::{
    Claim, Entry, Expiry, GroupId, Payload, Phase, ROOT, Request, STEP_LIMIT, State, Visit,
};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, LabelRow, NO_KEY};

/// How many groups may have credits at once, so that recalling them is a short step.
const MAX_BORROWERS: usize = 32;

/// A job that has taken a credit.
#[derive(Clone, Debug)]
pub(crate) struct Arrival<J> {
    job: J,
    since: Tick,
    group: GroupId,
    label: LabelRow,
    claim: Claim,
    /// It has lifted the pool's `max_queue_wait`, which is off anyway.
    never_expires: bool,
}

impl Request {
    /// Whether admitting it takes nothing but a place in the queue.
    #[inline]
    pub(crate) fn is_plain(&self, now: Tick) -> bool {
        (self.priority, self.deadline, self.key, self.bytes) == (0, NEVER, NO_KEY, 0)
            && self.due <= now
            && matches!(self.max_wait, None | Some(NEVER))
            && matches!(self.claim, Claim::Policy | Claim::Try | Claim::Wait { .. })
    }
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first, to share a cache line with the lock.
pub(crate) struct Intake<J> {
    root_credits: usize,
    arrivals: Vec<Arrival<J>>,
    /// By `GroupId`.
    lane_credits: Vec<usize>,
}

impl<J> Intake<J> {
    pub(crate) fn new() -> Self {
        Self { root_credits: 0, arrivals: Vec::new(), lane_credits: Vec::new() }
    }

    #[inline]
    pub(super) fn credits(&mut self, id: GroupId) -> &mut usize {
        if id == ROOT {
            return &mut self.root_credits;
        }
        if id >= self.lane_credits.len() {
            self.lane_credits.resize(id + 1, 0);
        }
        &mut self.lane_credits[id]
    }

    /// Admits a plain job, or gives it back if its group has no credit.
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        group: GroupId,
        job: J,
        request: &Request,
        now: Tick,
    ) -> Result<(), J> {
        let credits = self.credits(group);
        let Some(left) = credits.checked_sub(1) else { return Err(job) };
        *credits = left;
        let (Request { label, claim, .. }, never_expires) = (*request, request.max_wait.is_some());
        self.arrivals.push(Arrival { job, since: now, group, label, claim, never_expires });
        Ok(())
    }
}

/// The state machine's side of the intake.
#[derive(Clone, Debug)]
pub(super) struct Loans<J> {
    /// The groups that have been lent credits since they were last recalled.
    borrowers: Vec<GroupId>,
    /// Taken from the intake, and queued once its lock is released. Empty between steps.
    collected: Vec<Arrival<J>>,
    /// How long queues were when jobs left them unaware of the intake, since the last collection.
    lengths: Vec<(GroupId, Tick, usize)>,
}

impl<J> Loans<J> {
    pub(super) fn new() -> Self {
        Self { borrowers: Vec::new(), collected: Vec::new(), lengths: Vec::new() }
    }
}

impl<J: Payload> Loans<J> {
    /// A job has left the group's queue without a collection. With the jobs in the intake, the queue
    /// may have been at its longest just before. That holds for at most one job per credit.
    #[inline(always)]
    pub(super) fn note_start<W>(&mut self, id: GroupId, group: &Group<J, W>, now: Tick) {
        let length = group.queued() + 1;
        if group.lent > 0 && length + group.lent > group.ledger.queue_high_water {
            self.lengths.push((id, now, length));
        }
    }
}

/// What to do with the credits while collecting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Credits {
    Keep,
    /// Lend this group what it may have.
    TopUp(GroupId),
    Recall(GroupId),
    RecallAll,
}

impl<J> Visit<J> {
    /// Only a job that yields takes a place.
    #[inline]
    pub(crate) fn credits(&self) -> Credits {
        match self {
            Self::Finished(run, _) => Credits::TopUp(run.group),
            Self::Yielded(..) => Credits::RecallAll,
            _ => Credits::Keep,
        }
    }
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// If not, the intake is empty and stays so.
    #[inline]
    pub(crate) fn has_lent(&self) -> bool {
        !self.loans.borrowers.is_empty()
    }

    /// How many jobs have come to group `id` through the intake.
    #[cfg(feature = "metrics")]
    pub(crate) fn collected(&self, id: GroupId) -> u64 {
        self.groups[id].collected
    }

    /// Takes the intake's jobs in one swap. `queue_collected` follows, outside the intake's lock.
    pub(crate) fn collect(&mut self, intake: &mut Intake<J>, credits: Credits) {
        mem::swap(&mut self.loans.collected, &mut intake.arrivals);
        match credits {
            Credits::Keep => {}
            Credits::TopUp(id) if self.loans.borrowers.contains(&id) => self.lend(id, intake),
            Credits::TopUp(_) => {}
            Credits::Recall(_) | Credits::RecallAll => self.loans.borrowers.retain(|&id| {
                let stays = credits != Credits::RecallAll && credits != Credits::Recall(id);
                self.groups[id].lent -= if stays { 0 } else { mem::take(intake.credits(id)) };
                stays
            }),
        }
    }

    /// Raises the high-water marks to each noted length, plus the jobs in the intake at that time.
    fn note_past_lengths(&mut self) {
        let Loans { collected, lengths, .. } = &mut self.loans;
        while let Some(&(id, ..)) = lengths.first() {
            let mut arrivals = collected.iter().filter(|arrival| arrival.group == id).peekable();
            let mut arrived = 0;
            for (_, at, length) in lengths.iter().filter(|noted| noted.0 == id) {
                while arrivals.next_if(|arrival| arrival.since <= *at).is_some() {
                    arrived += 1;
                }
                self.groups[id].ledger.note_queued(length + arrived);
            }
            lengths.retain(|noted| noted.0 != id);
        }
    }

    pub(crate) fn queue_collected(&mut self) {
        self.note_past_lengths();
        let mut collected = mem::take(&mut self.loans.collected);
        // The group of the latest arrivals in a row, and when the first of them came.
        let mut row = collected.first().map(|first| (first.group, first.since));
        for Arrival { job, since, group: id, label, claim, never_expires } in collected.drain(..) {
            if let Some(row) = row.as_mut().filter(|row| row.0 != id) {
                self.finish_arrivals(mem::replace(row, (id, since)));
            }
            let group = &mut self.groups[id];
            (group.lent, group.collected) = (group.lent - 1, group.collected + 1);
            group.ledger.submitted(label);
            let mut entry = Entry::plain(job, since);
            (entry.label, entry.standing) = (label, claim.standing());
            entry.expiry = if never_expires { Expiry::OwnWait } else { Expiry::PoolWait };
            group.queue.push_plain(entry);
        }
        if let Some(row) = row {
            self.finish_arrivals(row);
        }
        self.loans.collected = collected;
    }

    fn finish_arrivals(&mut self, (id, since): (GroupId, Tick)) {
        // The last step may be long ago, and a lane that joined as of then would earn by resting.
        self.set_time(since);
        self.threads.start_failed = false;
        self.finish_step(id);
        self.note_queued(id);
    }

    /// Whether a job has just had to queue behind another, and its group may have credits.
    /// A pool that is not under load lends none, and so never pays for recalling them.
    #[inline]
    pub(crate) fn should_lend(&self, id: GroupId) -> bool {
        self.groups[id].queue.due() > 1
            && self.loans.borrowers.len() < MAX_BORROWERS
            && self.allowance(id) > 0
    }

    pub(crate) fn lend(&mut self, id: GroupId, intake: &mut Intake<J>) {
        let more = self.allowance(id).saturating_sub(self.groups[id].lent);
        self.threads.idle.note_load(self.now);
        self.groups[id].lent += more;
        *intake.credits(id) += more;
        if !self.loans.borrowers.contains(&id) {
            self.loans.borrowers.push(id);
        }
    }

    /// How many credits the group may have out.
    pub(super) fn allowance(&self, id: GroupId) -> usize {
        let group = &self.groups[id];
        let needs_no_decision = group.phase == Phase::Running
            && group.line.len() + group.line.permits() == 0
            && (group.limits.max_queue_wait, group.limits.shed_target) == (NEVER, NEVER)
            && group.is_watched_for_slow_jobs()
            && !group.may_shed_for_leavers(self.now)
            && !group.keys.are_in_use()
            && self.reach(id) > 0;
        if needs_no_decision { group.free_places().min(self.jobs_without_a_start()) } else { 0 }
    }

    /// How many more jobs could come without a sleeper to wake or a thread to start (invariant 5).
    fn jobs_without_a_start(&self) -> usize {
        let (threads, limits) = (&self.threads, &self.threads.limits);
        let below_core = limits.growth == Growth::QueueFirst && threads.count < limits.core_threads;
        let most =
            if self.lanes.guaranteed > 0 { limits.max_threads } else { threads.within_reach() };
        if below_core || threads.needs_waking() {
            0
        } else if threads.count >= most {
            STEP_LIMIT
        } else if self.lanes.count == 0 {
            (threads.count - threads.busy()).min(STEP_LIMIT)
        } else {
            0
        }
    }

    /// Whether a step that kept the credits has made them more than they may be.
    #[inline]
    pub(crate) fn must_recall(&self) -> bool {
        self.has_lent() && {
            let most = self.jobs_without_a_start();
            most == 0 || (self.lanes.count == 0 && self.groups[ROOT].lent > most)
        }
    }
}
