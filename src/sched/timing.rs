//! Everything that happens because time passes: delays, deadlines, shedding and the timer thread.

use std::io;
use std::sync::Arc;

use super::group::Group;
use super::{Effects, Entry, GroupId, Payload, Phase, ROOT, State, TimerOrder};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Limits};

/// Overload is lasting once waits have been over their target for this many targets.
const SHED_PATIENCE: Tick = 10;

/// The least time that an idle timer thread stays, or a zero keep-alive would start one per job.
const MIN_TIMER_KEEP_ALIVE: Tick = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timer {
    Off,
    /// It will visit again before it sleeps.
    Awake,
    AsleepUntil(Tick),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimerStep {
    SleepUntil(Tick),
    /// Report the group's jobs that have run for this long, call `expect_slow_job`, and visit again.
    FindSlowJobs(GroupId, Tick),
    Exit,
}

#[derive(Clone, Debug)]
pub(super) struct GroupTiming {
    find_slow_jobs_at: Tick,
    /// Since when the oldest job has been over the target wait without a break.
    late_since: Tick,
    shedding_until: Tick,
}

impl GroupTiming {
    pub(super) const NEW: Self =
        Self { find_slow_jobs_at: NEVER, late_since: NEVER, shedding_until: 0 };
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Sees to it that the timer thread visits at `moment` or earlier.
    #[inline]
    pub(super) fn arm_timer(&mut self, moment: Tick) {
        if moment == NEVER {
            return;
        }
        self.timer_idle_since = NEVER;
        match self.timer {
            Timer::Off => {
                self.threads.termination_holds += 1;
                self.effects.timer = Some(TimerOrder::Start);
            }
            Timer::AsleepUntil(until) if moment < until => {
                self.effects.timer = Some(TimerOrder::Wake)
            }
            Timer::AsleepUntil(_) | Timer::Awake => return,
        }
        self.timer = Timer::Awake;
    }

    /// Has the timer thread, if there is one, think again about when to exit.
    pub(super) fn rouse_timer(&mut self) {
        if let Timer::AsleepUntil(_) = self.timer {
            self.timer = Timer::Awake;
            self.effects.timer = Some(TimerOrder::Wake);
        }
    }

    /// Sets the timer for a job that has just become due.
    #[inline]
    pub(super) fn watch_due_job(&mut self, id: GroupId, mut deadline: Tick, now: Tick) {
        let Group { limits, timing, .. } = &mut self.groups[id];
        if limits.slow_job_threshold != NEVER && timing.find_slow_jobs_at == NEVER {
            timing.find_slow_jobs_at = now.saturating_add(limits.slow_job_threshold);
            deadline = deadline.min(timing.find_slow_jobs_at);
        }
        self.arm_timer(deadline);
    }

    /// Notes when one of the group's running jobs will pass the threshold.
    pub(crate) fn expect_slow_job(&mut self, id: GroupId, moment: Tick) {
        let timing = &mut self.groups[id].timing;
        timing.find_slow_jobs_at = timing.find_slow_jobs_at.min(moment);
    }

    /// Follows a change of limits from `old`.
    pub(super) fn retime(&mut self, id: GroupId, old: &Limits, now: Tick) {
        let group = &mut self.groups[id];
        if old.slow_job_threshold != group.limits.slow_job_threshold {
            // In an idle pool too: a check set by the old threshold would stand in for the next job's.
            let moment = if group.is_idle() { NEVER } else { now };
            group.timing.find_slow_jobs_at = moment;
            self.arm_timer(moment);
        }
        if old.keep_alive != self.groups[id].limits.keep_alive {
            self.rouse_timer();
        }
    }

    /// Does what is due at `now`.
    pub(crate) fn timer_visit(&mut self, now: Tick) -> TimerStep {
        self.timer = Timer::Awake;
        let mut until = NEVER;
        for id in 0..self.groups.len() {
            self.ring(id, now);
            let group = &mut self.groups[id];
            if group.timing.find_slow_jobs_at <= now {
                let threshold = group.limits.slow_job_threshold;
                group.timing.find_slow_jobs_at =
                    if group.is_idle() { NEVER } else { now.saturating_add(threshold) };
                return TimerStep::FindSlowJobs(id, threshold);
            }
            until = until.min(group.next_alarm());
        }
        if until == NEVER {
            self.timer_idle_since = self.timer_idle_since.min(now);
            let keep_alive = self.threads.limits.keep_alive.max(MIN_TIMER_KEEP_ALIVE);
            until = self.timer_idle_since.saturating_add(keep_alive);
        }
        if until <= now || self.groups[ROOT].phase == Phase::Terminated {
            self.timer = Timer::Off;
            return TimerStep::Exit;
        }
        self.timer = Timer::AsleepUntil(until);
        TimerStep::SleepUntil(until)
    }

    /// Does what is due in one group.
    fn ring(&mut self, id: GroupId, now: Tick) {
        let has_come = |first: &(Tick, Slot)| first.0 <= now;
        while let Some((_, slot)) = self.groups[id].queue.first_delayed().filter(has_come) {
            let entry = self.groups[id].queue.remove(slot);
            self.watch_due_job(id, entry.deadline, now);
            self.groups[id].queue.push(Entry { delayed: false, ..entry });
            self.threads.start_failed = false;
        }
        let group = &mut self.groups[id];
        while let Some((_, slot)) = group.queue.first_deadline().filter(has_come) {
            group.expire(slot, &mut self.effects);
        }
        group.watchers.ring_alarms(now, &mut self.effects.wake);
        self.finish_step(id);
    }

    /// The timer thread could not start. Fails the delayed jobs, and ends timed waits early.
    /// Workers still check deadlines, and the next timed job tries again.
    pub(crate) fn timer_failed(&mut self, error: &Arc<io::Error>) {
        (self.timer, self.timer_idle_since) = (Timer::Off, NEVER);
        self.groups[ROOT].ledger.thread_spawn_failures += 1;
        for id in 0..self.groups.len() {
            let group = &mut self.groups[id];
            group.timing = GroupTiming::NEW;
            while let Some((_, slot)) = group.queue.first_delayed() {
                group.fail(slot, Cause::SpawnFailed(Arc::clone(error)), &mut self.effects);
            }
            group.watchers.ring_alarms(NEVER, &mut self.effects.wake);
        }
        self.finish_step_for_all();
    }
}

impl<J: Payload, W> Group<J, W> {
    fn next_alarm(&self) -> Tick {
        let jobs = [self.queue.first_delayed(), self.queue.first_deadline()];
        let moments = jobs.into_iter().flatten().map(|first| first.0);
        moments.chain(self.watchers.first_alarm()).fold(self.timing.find_slow_jobs_at, Tick::min)
    }

    pub(super) fn expire<P>(&mut self, slot: Slot, effects: &mut Effects<J, P, W>) {
        let entry = self.queue.entry(slot);
        self.fail(slot, Cause::Expired(entry.deadline.saturating_sub(entry.since)), effects);
    }

    /// Controlled delay: a queue that recovers by itself is left alone, and one that stays late
    /// loses every job that is over the target, until a whole interval has passed without one.
    pub(super) fn shed<P>(&mut self, now: Tick, effects: &mut Effects<J, P, W>) {
        if self.first_late_job(now).is_none() {
            self.timing.late_since = NEVER;
            return;
        }
        let target = self.limits.shed_target;
        let interval = target.saturating_mul(SHED_PATIENCE);
        self.timing.late_since = self.timing.late_since.min(now);
        if now >= self.timing.shedding_until && now - self.timing.late_since < interval {
            return;
        }
        while let Some(slot) = self.first_late_job(now) {
            self.fail(slot, Cause::Shed(target), effects);
        }
        self.timing.late_since = NEVER;
        self.timing.shedding_until = now.saturating_add(interval);
    }

    fn first_late_job(&self, now: Tick) -> Option<Slot> {
        let oldest = (self.backlog() > 0).then(|| self.queue.first_to_shed(self.promised))??;
        let waited = now.saturating_sub(self.queue.entry(oldest).since);
        (waited > self.limits.shed_target).then_some(oldest)
    }
}
