//! A group: jobs that share a queue, a line of waiters, limits, counters and a shutdown. A pool has
//! one for its own jobs and one for each lane.
//!
//! This file follows a job through the group. `waiting` has the line and the permits, `upkeep`
//! what follows from time, new settings and shutdown, and `shedding` the rule for overload.

mod shedding;
mod upkeep;
mod waiting;

use super::capacity::Capacity;
use super::controlled_delay::ControlledDelay;
use super::effects::Effects;
use super::entry::{Entry, Payload, Record, STEP_LIMIT, Stage};
use super::line::{Line, Ticket};
use super::queue::Queue;
use super::room::{RoomCheck, Supply};
use super::run::{Host, Run};
use super::shedding::{Caller, Shedder};
use super::victims::Among;
use super::watchers::Watchers;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Admission, Cause, Ledger, Limits, Outcome, PolicyKind};

/// A group's phases only advance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Running,
    /// Admits only what the jobs of the pools that shut down together submit.
    Draining,
    /// Refuses new jobs and finishes the accepted ones.
    ShutDown,
    /// Also gives back its queue, and signals its running jobs.
    Stopped,
    /// The termination hook is running.
    Tidying,
    Terminated,
}

/// A job that did not get in.
#[derive(Debug)]
pub(crate) struct Refusal<J> {
    pub(crate) entry: Entry<J>,
    /// How the job was counted, which is also what the caller does with it.
    pub(crate) outcome: Outcome,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug)]
pub(super) struct Group<J, W> {
    queue: Queue<J>,
    capacity: Capacity,
    ledger: Ledger,
    /// Whether a job may come through the intake, and follow another without a full step. Each
    /// step that changes the group sets this anew.
    is_plain: bool,
    limits: Limits,
    phase: Phase,
    shedder: Shedder,
    line: Line<J, W>,
    /// Where the line and woken futures take turns at the threads, whose turn was the last.
    line_went_last: bool,
    watchers: Watchers<W>,
    controlled_delay: ControlledDelay,
    /// When the timer next looks for slow jobs.
    slow_job_check: Tick,
    /// Shutdown keeps the delayed jobs that are due by then.
    horizon: Tick,
    /// The first waiter that shutdown has yet to look at.
    unswept: Option<Ticket>,
    /// `shutdown_now` has yet to take some of its jobs.
    is_being_emptied: bool,
    /// Accepted jobs that shutdown has dropped. Those that `shutdown_now` gives back do not count.
    dropped: usize,
}

impl<J: Payload, W> Group<J, W> {
    pub(super) fn new(limits: Limits, now: Tick) -> Self {
        Self {
            queue: Queue::new(&limits),
            capacity: Capacity::default(),
            ledger: Ledger::new(now),
            is_plain: false,
            limits,
            phase: Phase::Running,
            shedder: Shedder::default(),
            line: Line::new(),
            line_went_last: false,
            watchers: Watchers::new(),
            controlled_delay: ControlledDelay::new(),
            slow_job_check: NEVER,
            horizon: NEVER,
            unswept: None,
            is_being_emptied: false,
            dropped: 0,
        }
    }

    pub(super) fn queue(&self) -> &Queue<J> {
        &self.queue
    }

    pub(super) fn capacity(&self) -> &Capacity {
        &self.capacity
    }

    pub(super) fn line(&self) -> &Line<J, W> {
        &self.line
    }

    pub(super) fn shedder(&self) -> &Shedder {
        &self.shedder
    }

    pub(super) fn limits(&self) -> &Limits {
        &self.limits
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub(super) fn ledger_mut(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    pub(super) fn watchers(&mut self) -> &mut Watchers<W> {
        &mut self.watchers
    }

    pub(super) fn phase(&self) -> Phase {
        self.phase
    }

    pub(super) fn is_plain(&self) -> bool {
        self.is_plain
    }

    pub(super) fn dropped(&self) -> usize {
        self.dropped
    }

    pub(super) fn room(&self, supply: Supply) -> RoomCheck<'_, J, W> {
        let Self { limits, queue, capacity, line, .. } = self;
        RoomCheck { limits, queue, capacity, line, supply }
    }

    /// For the questions whose answers do not depend on the threads.
    pub(super) fn own_room(&self) -> RoomCheck<'_, J, W> {
        self.room(Supply::default())
    }

    /// `from_inside` is a job of one of the pools that are draining together.
    pub(super) fn admits(&self, from_inside: bool) -> bool {
        self.phase == Phase::Running || (self.phase == Phase::Draining && from_inside)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queue.counts().running + self.queue.counts().due == 0
    }

    /// Whether it has a job that lacks nothing but a thread.
    #[inline]
    pub(super) fn has_job_to_start(&self) -> bool {
        self.queue.backlog() > 0 && !self.is_being_emptied
    }

    /// Whether its jobs and permits need another thread to fit in the queue.
    pub(super) fn overflows(&self) -> bool {
        self.queue.counts().places() > self.limits.queue_capacity
    }

    /// A lane that is done has none.
    pub(super) fn guarantee(&self) -> usize {
        if self.phase < Phase::Tidying { self.limits.guaranteed_threads } else { 0 }
    }

    pub(super) fn unused_guarantee(&self) -> usize {
        self.guarantee().saturating_sub(self.capacity.slots())
    }

    /// How many more jobs its own `max_threads` allows.
    pub(super) fn jobs_below_cap(&self) -> usize {
        self.limits.max_threads.saturating_sub(self.capacity.jobs_under_cap())
    }

    /// Counts and queues a job for which there is room.
    #[inline]
    pub(super) fn accept(&mut self, mut entry: Entry<J>, now: Tick) -> Slot {
        self.ledger.submitted(entry.record.label());
        self.capacity.add_job(entry.record.need());
        entry.record.limit_wait(self.limits.max_queue_wait);
        let slot = self.queue.push(entry, now);
        self.rank_waiters();
        slot
    }

    /// Counts a job that did not get in, as its policy will treat it.
    pub(super) fn refuse(&mut self, entry: Entry<J>, cause: Cause) -> Refusal<J> {
        let (record, options) = (&entry.record, entry.record.options());
        let uses_policy = record.admission() == Admission::Policy;
        let policy = if uses_policy { self.limits.policy } else { PolicyKind::Abort };
        // Nothing starts early on the caller, or beside the jobs that its key is limited to. And a
        // future would block it.
        let suits_caller = record.stage() == Stage::Due
            && self.own_room().cap_of(options.key) == usize::MAX
            && !options.is_future;
        let (outcome, cause) = match (policy, cause) {
            (_, Cause::Deadline) => (Outcome::Expired, Cause::Deadline),
            (PolicyKind::Custom, cause) => (Outcome::Delegated, cause),
            (PolicyKind::Discard, Cause::Full(lack)) => {
                (Outcome::Discarded, Cause::Discarded(lack))
            }
            (PolicyKind::CallerRuns, cause @ Cause::Full(_)) if suits_caller => {
                (Outcome::CallerRan, cause)
            }
            (_, cause) => (cause.outcome(), cause),
        };
        if record.admission() != Admission::SpareThread {
            self.ledger.refused(record.label(), outcome);
        }
        Refusal { entry, outcome, cause }
    }

    /// The job that the next thread is for.
    #[inline]
    pub(super) fn next(&mut self, now: Tick, effects: &mut Effects<J, W>) -> Option<Slot> {
        self.shed_late_jobs(now, effects);
        self.queue.next(now)
    }

    /// Gives a due job a thread.
    #[inline]
    pub(super) fn assign(&mut self, slot: Slot, host: Host, now: Tick) {
        match host {
            Host::Worker => self.capacity.take_worker(),
            Host::OwnGroup => {}
            Host::OtherGroup => self.capacity.add_guest(),
        }
        self.queue.move_to(slot, Stage::Starting, now);
        self.rank_waiters();
    }

    /// Makes a job due: one that is delayed or suspended, or that loses the worker it was to have.
    pub(super) fn make_due(&mut self, slot: Slot, now: Tick) {
        if self.queue.entry(slot).record.stage() == Stage::Starting {
            self.capacity.free_worker();
        }
        self.queue.move_to(slot, Stage::Due, now);
        self.rank_waiters();
    }

    /// Hands a starting job to its thread.
    #[inline]
    pub(super) fn begin(&mut self, slot: Slot, host: Host, now: Tick) -> (Run, J) {
        let Entry { job, record } = self.queue.take(slot);
        self.ledger.started(record.label(), record.since(), now);
        (Run { record, host, started: now, caller: Caller::None, dispatched: now }, job)
    }

    /// Ends `run` and turns it into that of the next job, if nothing else follows from that. The next
    /// is one that is `starting`, or else the first in the queue.
    #[inline]
    pub(super) fn follow_on(
        &mut self,
        run: &mut Run,
        starting: Option<Slot>,
        outcome: Outcome,
        now: Tick,
    ) -> Option<J> {
        if !self.is_plain {
            return None;
        }
        let Entry { job, record } = match starting {
            Some(slot) => {
                let entry = self.queue.take_starting_after(&run.record, slot, now)?;
                self.capacity.free_worker();
                entry
            }
            None => self.queue.take_next_after(&run.record, now)?,
        };
        self.sample(run, true, 1, now);
        self.ledger.stopped(run.record.label(), run.started, now);
        self.count_out(&run.record, outcome);
        self.ledger.started(record.label(), record.since(), now);
        run.record = record;
        run.started = now;
        Some(job)
    }

    /// A job has left its thread. `finish` or `pause` follows.
    #[inline]
    pub(super) fn vacate(&mut self, run: &Run, is_done: bool, now: Tick) {
        self.sample(run, is_done, 0, now);
        match run.host {
            Host::Worker => self.capacity.free_worker(),
            Host::OwnGroup => {}
            Host::OtherGroup => self.capacity.remove_guest(),
        }
        self.ledger.stopped(run.record.label(), run.started, now);
    }

    #[inline]
    pub(super) fn finish(&mut self, record: &Record, outcome: Outcome, now: Tick) {
        self.queue.stop(record, now);
        self.count_out(record, outcome);
        self.rank_waiters();
    }

    /// Takes back a job that has given its thread up. The capacity is not checked: a future uses
    /// none, and any other job yields only when there is a place for it.
    pub(super) fn pause(
        &mut self,
        job: J,
        Run { mut record, started, .. }: Run,
        stage: Stage,
        now: Tick,
    ) -> Slot {
        record.note_pause(started, now);
        let slot = self.queue.put_back(Entry { job, record }, stage, now);
        self.rank_waiters();
        slot
    }

    /// Takes out a job that will not run, and counts it.
    pub(super) fn withdraw(&mut self, slot: Slot, outcome: Outcome, now: Tick) -> Entry<J> {
        let entry = self.queue.remove(slot, now);
        if entry.record.stage() == Stage::Starting {
            self.capacity.free_worker();
        }
        self.count_out(&entry.record, outcome);
        self.rank_waiters();
        entry
    }

    /// Withdraws a job, for the step's caller to resolve with `cause`.
    pub(super) fn fail(
        &mut self,
        slot: Slot,
        cause: Cause,
        now: Tick,
        effects: &mut Effects<J, W>,
    ) {
        let outcome = cause.outcome();
        self.fail_as(slot, cause, outcome, now, effects);
    }

    pub(super) fn fail_as(
        &mut self,
        slot: Slot,
        cause: Cause,
        outcome: Outcome,
        now: Tick,
        effects: &mut Effects<J, W>,
    ) {
        let entry = self.withdraw(slot, outcome, now);
        let cause = if entry.record.is_started_future() { cause.part_way() } else { cause };
        effects.removed.push((entry, cause));
    }

    #[inline]
    fn count_out(&mut self, record: &Record, outcome: Outcome) {
        self.ledger.settled(record.label(), outcome);
        self.capacity.remove_job(record.need());
        self.dropped += usize::from(outcome == Outcome::ShutDown);
    }

    /// Applies `shed_load`, and returns whether that has dropped any job.
    #[inline]
    pub(super) fn shed_late_jobs(&mut self, now: Tick, effects: &mut Effects<J, W>) -> bool {
        let target = self.limits.shed_target;
        if target == NEVER {
            return false;
        }
        let is_late =
            |slot: &Slot| now.saturating_sub(self.queue.entry(*slot).record.since()) > target;
        let mut late = self.queue.victims().among(Among::Oldest, 0).take_while(is_late).peekable();
        if !self.controlled_delay.sheds(late.peek().is_some(), target, now) {
            return false;
        }
        for slot in Vec::from_iter(late.take(STEP_LIMIT)) {
            self.fail(slot, Cause::Shed(target), now, effects);
        }
        true
    }
}
