//! Everything that happens because time passes: delays, deadlines, shedding and the timer thread.

use super::{Effects, Entry, Payload, Phase, Removal, Slot, State, TimerOrder};
use crate::clock::{NEVER, Tick};
use crate::config::Limits;
use crate::observe::Fate;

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
    /// Report the jobs that have run for this long, then visit again.
    FindSlowJobs(Tick),
    Exit,
}

#[derive(Clone, Debug)]
pub(super) struct Timing {
    pub(super) timer: Timer,
    pub(super) timer_idle_since: Tick,
    find_slow_jobs_at: Tick,
    /// Since when the oldest job has been over the target wait without a break.
    late_since: Tick,
    shedding_until: Tick,
}

impl Timing {
    pub(super) fn new() -> Self {
        Self {
            timer: Timer::Off,
            timer_idle_since: NEVER,
            find_slow_jobs_at: NEVER,
            late_since: NEVER,
            shedding_until: 0,
        }
    }
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Sees to it that the timer thread visits at `moment` or earlier.
    #[inline]
    pub(super) fn arm_timer(&mut self, moment: Tick, effects: &mut Effects<J, P, W>) {
        if moment == NEVER {
            return;
        }
        self.timing.timer_idle_since = NEVER;
        match self.timing.timer {
            Timer::Off => {
                self.attendants += 1;
                effects.timer = Some(TimerOrder::Start);
            }
            Timer::AsleepUntil(until) if moment < until => effects.timer = Some(TimerOrder::Wake),
            Timer::AsleepUntil(_) | Timer::Awake => return,
        }
        self.timing.timer = Timer::Awake;
    }

    /// Has the timer thread, if there is one, think again about when to exit.
    pub(super) fn rouse_timer(&mut self, effects: &mut Effects<J, P, W>) {
        if let Timer::AsleepUntil(_) = self.timing.timer {
            self.timing.timer = Timer::Awake;
            effects.timer = Some(TimerOrder::Wake);
        }
    }

    /// Sets the timer for a job that has just become due.
    #[inline]
    pub(super) fn watch_due_job(
        &mut self,
        deadline: Tick,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) {
        self.arm_timer(deadline, effects);
        if self.limits.slow_job_threshold != NEVER && self.timing.find_slow_jobs_at == NEVER {
            self.timing.find_slow_jobs_at = now.saturating_add(self.limits.slow_job_threshold);
            self.arm_timer(self.timing.find_slow_jobs_at, effects);
        }
    }

    /// Follows a change of limits from `old`.
    pub(super) fn retime(&mut self, old: &Limits, now: Tick, effects: &mut Effects<J, P, W>) {
        if old.slow_job_threshold != self.limits.slow_job_threshold {
            // In an idle pool too: a check set by the old threshold would stand in for the next job's.
            self.timing.find_slow_jobs_at = if self.is_idle() { NEVER } else { now };
            self.arm_timer(self.timing.find_slow_jobs_at, effects);
        }
        if old.keep_alive != self.limits.keep_alive {
            self.rouse_timer(effects);
        }
    }

    /// Does what is due at `now`. `next_slow_job` is when a running job will pass the threshold.
    pub(crate) fn timer_visit(
        &mut self,
        next_slow_job: Tick,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> TimerStep {
        self.timing.timer = Timer::Awake;
        self.timing.find_slow_jobs_at = self.timing.find_slow_jobs_at.min(next_slow_job);
        let mut any_fell_due = false;
        while let Some((_, slot)) = self.queue.first_delayed().filter(|first| first.0 <= now) {
            let entry = self.queue.remove(slot);
            self.watch_due_job(entry.deadline, now, effects);
            self.queue.push(Entry { delayed: false, ..entry });
            any_fell_due = true;
        }
        while let Some((_, slot)) = self.queue.first_deadline().filter(|first| first.0 <= now) {
            self.expire(slot, effects);
        }
        if any_fell_due {
            self.grow(effects);
        }
        self.waiting.ring_alarms(now, &mut effects.wake);
        self.balance(effects);
        self.next_timer_step(now)
    }

    fn next_timer_step(&mut self, now: Tick) -> TimerStep {
        if self.phase == Phase::Terminated {
            self.timing.timer = Timer::Off;
            return TimerStep::Exit;
        }
        if self.timing.find_slow_jobs_at <= now {
            let threshold = self.limits.slow_job_threshold;
            self.timing.find_slow_jobs_at =
                if self.is_idle() { NEVER } else { now.saturating_add(threshold) };
            return TimerStep::FindSlowJobs(threshold);
        }
        let moments = [
            self.queue.first_delayed().map(|first| first.0),
            self.queue.first_deadline().map(|first| first.0),
            self.waiting.first_alarm(),
        ];
        let mut until =
            moments.into_iter().flatten().fold(self.timing.find_slow_jobs_at, Tick::min);
        if until == NEVER {
            self.timing.timer_idle_since = self.timing.timer_idle_since.min(now);
            until = self
                .timing
                .timer_idle_since
                .saturating_add(self.limits.keep_alive.max(MIN_TIMER_KEEP_ALIVE));
            if until <= now {
                self.timing.timer = Timer::Off;
                return TimerStep::Exit;
            }
        }
        self.timing.timer = Timer::AsleepUntil(until);
        TimerStep::SleepUntil(until)
    }

    /// The timer thread could not start. Returns the delayed jobs, which fail, and ends timed
    /// waits early. Workers still check deadlines, and the next timed job tries again.
    pub(crate) fn timer_failed(&mut self, effects: &mut Effects<J, P, W>) -> Vec<J> {
        self.timing = Timing::new();
        self.ledger.thread_spawn_failures += 1;
        let delayed: Vec<Slot> = self.queue.delayed_order().collect();
        let jobs =
            delayed.into_iter().map(|slot| self.withdraw(slot, Fate::SpawnFailed).job).collect();
        self.waiting.ring_alarms(NEVER, &mut effects.wake);
        self.balance(effects);
        jobs
    }

    pub(super) fn expire(&mut self, slot: Slot, effects: &mut Effects<J, P, W>) {
        effects.removed.push((self.withdraw(slot, Fate::Expired), Removal::Expired));
    }

    /// Controlled delay: a queue that recovers by itself is left alone, and one that stays late
    /// loses every job that is over the target, until a whole interval has passed without one.
    pub(super) fn shed(&mut self, now: Tick, effects: &mut Effects<J, P, W>) {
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
            effects.removed.push((self.withdraw(slot, Fate::Shed), Removal::Shed(target)));
        }
        self.timing.late_since = NEVER;
        self.timing.shedding_until = now.saturating_add(interval);
    }

    fn first_late_job(&self, now: Tick) -> Option<Slot> {
        if self.backlog() == 0 {
            return None;
        }
        let oldest = self.queue.first_to_shed(self.promised())?;
        (now.saturating_sub(self.queue.entry(oldest).since) > self.limits.shed_target)
            .then_some(oldest)
    }
}
