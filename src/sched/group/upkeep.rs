//! What a group does because time has passed, its settings have changed, or it is shutting down.
//! Whatever may concern very many jobs is done a part at a time (invariant 13).

use super::{Group, Phase};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Limits, Outcome, Room};
use crate::sched::effects::Effects;
use crate::sched::entry::{Entry, Payload, STEP_LIMIT, Stage};
use crate::sched::line::{Ticket, Waiter};
use crate::sched::victims::Victims;

/// The least time between two searches for slow jobs, or a tiny threshold would spin the timer.
const MIN_SLOW_JOB_INTERVAL: Tick = 1_000_000;

impl<J: Payload, W> Group<J, W> {
    /// Ends a step that changed the group. It could have run `max_threads` jobs at once.
    #[inline]
    pub(crate) fn review(&mut self, max_threads: usize, now: Tick) {
        let (limits, counts) = (&self.limits, self.queue.counts());
        self.ledger.note_levels(counts.queued(), max_threads, now);
        if limits.slow_job_threshold != NEVER && self.slow_job_check == NEVER && !self.is_idle() {
            self.slow_job_check =
                now.saturating_add(limits.slow_job_threshold.max(MIN_SLOW_JOB_INTERVAL));
        }
        self.is_plain = self.phase == Phase::Running
            && !self.shedder.is_refusing()
            && counts.waiters + counts.all_permits() == 0
            && (limits.max_queue_wait, limits.shed_target) == (NEVER, NEVER)
            && (limits.slow_job_threshold == NEVER || self.slow_job_check != NEVER)
            && self.capacity.jobs_under_cap() <= limits.max_threads;
    }

    /// When the timer next has something to do here.
    #[inline]
    pub(crate) fn next_alarm(&self) -> Tick {
        let of_jobs =
            [self.queue.first_delayed(), self.queue.first_deadline()].map(|it| Some(it?.0));
        let of_callers = [self.line.first_alarm().map(|it| it.0), self.watchers.first_alarm()];
        let own = self.slow_job_check.min(self.shedder.next_expiry());
        of_jobs.into_iter().chain(of_callers).flatten().fold(own, Tick::min)
    }

    /// Does one thing that is due in the line or for the watchers. Returns false if nothing is.
    pub(crate) fn ring_for_callers(&mut self, now: Tick, effects: &mut Effects<J, W>) -> bool {
        if self.shedder.next_expiry() <= now {
            self.shedder.expire(now);
        }
        if self.watchers.first_alarm().is_some_and(|moment| moment <= now) {
            self.watchers.wake_overdue(now, 1, &mut effects.wake);
            return true;
        }
        let Some((_, ticket)) = self.line.first_alarm().filter(|it| it.0 <= now) else {
            return false;
        };
        if self.line.get(ticket).is_some_and(|waiter| waiter.deadline <= now) {
            self.dismiss_waiter(ticket, (Cause::Deadline, Some(Outcome::Expired)), now, effects);
        } else {
            self.relist_waiter(ticket, ticket, now);
        }
        true
    }

    /// The threshold, if it is time to look for slow jobs. `review` sets the next check.
    pub(crate) fn take_slow_job_check(&mut self, now: Tick) -> Option<Tick> {
        let is_due = self.slow_job_check <= now;
        if is_due {
            self.slow_job_check = NEVER;
        }
        is_due.then_some(self.limits.slow_job_threshold)
    }

    /// Notes when one of its running jobs will pass the threshold.
    pub(crate) fn expect_slow_job(&mut self, moment: Tick, now: Tick) {
        let moment = moment.max(now.saturating_add(MIN_SLOW_JOB_INTERVAL));
        self.slow_job_check = self.slow_job_check.min(moment);
    }

    /// Fails the jobs in `stage` and the waiting ones like them, for want of a thread.
    pub(crate) fn fail_all(
        &mut self,
        stage: Stage,
        cause: impl Fn() -> Cause,
        now: Tick,
        effects: &mut Effects<J, W>,
    ) {
        for slot in self.queue.within(0..Slot::MAX).0 {
            if self.queue.entry(slot).record.stage() == stage {
                self.fail(slot, cause(), now, effects);
            }
        }
        let is_alike =
            |waiter: &Waiter<J, W>| waiter.entry().is_some_and(|it| it.record.stage() == stage);
        for ticket in Vec::from_iter(self.line.from(0).filter(|it| is_alike(it.1)).map(|it| it.0)) {
            self.dismiss_waiter(ticket, (cause(), Some(Outcome::SpawnFailed)), now, effects);
        }
    }

    /// Returns an index that is now of no use, and may take long to drop.
    pub(crate) fn configure(&mut self, limits: Limits, now: Tick) -> Option<Victims> {
        let old = std::mem::replace(&mut self.limits, limits);
        if old.slow_job_threshold != limits.slow_job_threshold {
            self.slow_job_check = if self.is_idle() { NEVER } else { now };
        }
        if old.shedding != limits.shedding {
            self.shedder.forget();
        }
        self.queue.configure(&old, &limits)
    }

    /// Shutdown keeps the delayed jobs that are due by then. One that is never due is not worth
    /// the wait.
    fn horizon_at(&self, now: Tick) -> Tick {
        now.saturating_add(self.limits.delayed_grace).min(NEVER - 1)
    }

    /// Moves on to `phase`, unless it is already that far.
    pub(crate) fn advance(&mut self, phase: Phase, now: Tick) {
        if self.phase >= phase {
            return;
        }
        if self.phase < Phase::ShutDown && phase >= Phase::ShutDown {
            // So that a forgotten permit holds nothing up.
            self.capacity.void_permits();
            self.queue.void_permits();
            self.unswept = (self.line.len() > 0).then_some(0);
        }
        if phase == Phase::Tidying {
            // Or each timer thread that exits would have another started for it.
            self.slow_job_check = NEVER;
        }
        self.horizon = if phase == Phase::ShutDown { self.horizon_at(now) } else { NEVER };
        self.is_being_emptied = phase == Phase::Stopped;
        self.phase = phase;
        if phase >= Phase::Tidying {
            self.shedder.forget();
        }
    }

    fn far_off_job(&self) -> Option<Slot> {
        self.queue.last_delayed().filter(|last| last.0 > self.horizon).map(|last| last.1)
    }

    /// Whether a shutdown or new settings have left work for `catch_up`.
    #[inline]
    pub(crate) fn is_behind(&self) -> bool {
        self.queue.is_stale() || self.unswept.is_some() || self.far_off_job().is_some()
    }

    pub(crate) fn catch_up(&mut self, now: Tick, effects: &mut Effects<J, W>) {
        if self.queue.is_stale() {
            self.queue.refresh(now);
            return self.rank_waiters();
        }
        if let Some(from) = self.unswept {
            return self.sweep_line(from, now, effects);
        }
        for _ in 0..STEP_LIMIT {
            let Some(slot) = self.far_off_job() else { break };
            self.fail(slot, Cause::ShutDown, now, effects);
        }
    }

    /// Sends away the callers who still wait. A job whose submission has returned stays, and runs.
    fn sweep_line(&mut self, from: Ticket, now: Tick, effects: &mut Effects<J, W>) {
        let stays = |Entry { record, .. }: &Entry<J>| {
            record.admission().is_final()
                && (record.stage() == Stage::Due || record.since() <= self.horizon)
        };
        let some = self.line.from(from).take(STEP_LIMIT);
        let some = Vec::from_iter(some.map(|(ticket, it)| (ticket, it.entry().is_some_and(stays))));
        self.unswept = some.get(STEP_LIMIT - 1).map(|last| last.0 + 1);
        for (ticket, _) in some.into_iter().filter(|waiter| !waiter.1) {
            self.dismiss_waiter(ticket, (Cause::ShutDown, Some(Outcome::ShutDown)), now, effects);
        }
    }

    /// Takes some jobs out of a stopped group, from slot `from` on, and returns where to go on.
    /// Starting jobs count as running, and stay. A future that has been polled fails instead.
    pub(crate) fn drain(
        &mut self,
        from: Slot,
        drained: &mut Vec<Entry<J>>,
        now: Tick,
        effects: &mut Effects<J, W>,
    ) -> Option<Slot> {
        let end = from + STEP_LIMIT as Slot;
        let (slots, has_more) = self.queue.within(from..end);
        for slot in slots {
            let record = &self.queue.entry(slot).record;
            if record.stage() != Stage::Starting && record.is_started_future() {
                self.fail(slot, Cause::ShutDown, now, effects);
            } else if record.stage() != Stage::Starting {
                drained.push(self.withdraw(slot, Outcome::Drained, now));
            }
        }
        self.is_being_emptied = has_more;
        if has_more {
            return Some(end);
        }
        for ticket in Vec::from_iter(self.line.from(0).take(STEP_LIMIT).map(|it| it.0)) {
            let entry = self.line.get(ticket).and_then(Waiter::entry);
            if !entry.is_some_and(|entry| entry.record.admission().is_final()) {
                self.dismiss_waiter(
                    ticket,
                    (Cause::ShutDown, Some(Outcome::ShutDown)),
                    now,
                    effects,
                );
            } else if let Some(entry) = self.release_waiter(ticket, now, effects) {
                self.count_waiter_out(&entry, Outcome::Drained);
                drained.push(entry);
            }
        }
        (self.line.len() > 0).then_some(end)
    }

    /// Whether a graceful shutdown now would wait for a job that is neither running nor due.
    pub(crate) fn has_work_ahead(&self, now: Tick) -> bool {
        let is_due =
            |waiter: &Waiter<J, W>| waiter.entry().is_some() && waiter.need.room == Room::Any;
        self.queue.counts().suspended > 0
            || self.queue.first_delayed().is_some_and(|first| first.0 <= self.horizon_at(now))
            || self.line.from(0).any(|it| is_due(it.1))
    }

    /// Whether it has been shut down, and has no job left.
    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        matches!(self.phase, Phase::ShutDown | Phase::Stopped)
            && *self.queue.counts() == Default::default()
    }
}
