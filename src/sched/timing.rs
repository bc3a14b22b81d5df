//! Everything that happens because time passes: delays, deadlines, shedding and the timer thread.

use std::io;
use std::sync::Arc;

use super::group::Group;
use super::{Effects, Entry, GroupId, Payload, Phase, ROOT, Room, STEP_LIMIT, State, TimerOrder};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Limits};

/// Overload is lasting once waits have been over their target for this many targets.
const SHED_PATIENCE: Tick = 10;

/// The least time that an idle timer thread stays, or a zero keep-alive would start one per job.
const MIN_TIMER_KEEP_ALIVE: Tick = 1_000_000_000;

/// The least time between two searches for slow jobs, or a tiny threshold would spin the timer.
const MIN_SLOW_JOB_INTERVAL: Tick = 1_000_000;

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
    /// More is due than one step does.
    Again,
    /// Report the group's jobs that have run for this long, call `expect_slow_job`, and visit again.
    FindSlowJobs(GroupId, Tick),
    Exit,
}

#[derive(Clone, Debug)]
pub(super) struct GroupTiming {
    pub(super) created: Tick,
    /// Its moment in `State::alarms`.
    alarm: Tick,
    find_slow_jobs_at: Tick,
    /// Since when the oldest job has been over the target wait without a break.
    late_since: Tick,
    shedding_until: Tick,
    /// Whether a step is wanted when the patience fades, and a moment that is not after that.
    times_patience: bool,
    patience_fades_at: Tick,
}

impl GroupTiming {
    pub(super) const NEW: Self = Self {
        created: 0,
        alarm: NEVER,
        find_slow_jobs_at: NEVER,
        late_since: NEVER,
        shedding_until: 0,
        times_patience: false,
        patience_fades_at: NEVER,
    };
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Sees to it that the timer thread visits group `id` at `moment` or earlier.
    #[inline]
    pub(super) fn arm_timer(&mut self, id: GroupId, moment: Tick) {
        if moment != NEVER {
            self.bring_timer_forward(id, moment);
        }
    }

    fn set_alarm(&mut self, id: GroupId, moment: Tick) {
        let old = std::mem::replace(&mut self.groups[id].timing.alarm, moment);
        if old != moment {
            self.alarms.remove(&(old, id));
            self.alarms.extend((moment != NEVER).then_some((moment, id)));
        }
    }

    pub(super) fn clear_alarm(&mut self, id: GroupId) {
        self.groups[id].timing.find_slow_jobs_at = NEVER;
        self.groups[id].timing.patience_fades_at = NEVER;
        self.set_alarm(id, NEVER);
    }

    fn bring_timer_forward(&mut self, id: GroupId, moment: Tick) {
        self.set_alarm(id, moment.min(self.groups[id].timing.alarm));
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
            let threshold = limits.slow_job_threshold.max(MIN_SLOW_JOB_INTERVAL);
            timing.find_slow_jobs_at = now.saturating_add(threshold);
            deadline = deadline.min(timing.find_slow_jobs_at);
        }
        self.arm_timer(id, deadline);
    }

    /// Notes when one of the group's running jobs will pass the threshold.
    pub(crate) fn expect_slow_job(&mut self, id: GroupId, moment: Tick) {
        let timing = &mut self.groups[id].timing;
        let moment = moment.max(self.now.saturating_add(MIN_SLOW_JOB_INTERVAL));
        timing.find_slow_jobs_at = timing.find_slow_jobs_at.min(moment);
        self.set_alarm(id, self.groups[id].next_alarm());
    }

    /// From now on the timer takes a step when the group's patience fades. Metrics need that, since
    /// they change only with a step.
    #[cfg(feature = "metrics")]
    pub(crate) fn time_patience(&mut self, id: GroupId) {
        self.groups[id].timing.times_patience = true;
    }

    /// Follows whatever may have taught the group a patience, or made it fade sooner.
    pub(super) fn watch_patience(&mut self, id: GroupId) {
        let group = &mut self.groups[id];
        let moment = group.patience_fades_at(self.now);
        if moment < group.timing.patience_fades_at {
            group.timing.patience_fades_at = moment;
            self.arm_timer(id, moment);
        }
        self.touch(id);
    }

    /// Follows a change of limits from `old`.
    pub(super) fn retime(&mut self, id: GroupId, old: &Limits) {
        let group = &mut self.groups[id];
        if old.slow_job_threshold != group.limits.slow_job_threshold {
            // In an idle pool too: a check set by the old threshold would stand in for the next job's.
            let moment = if group.is_idle() { NEVER } else { self.now };
            group.timing.find_slow_jobs_at = moment;
            self.arm_timer(id, moment);
        }
        if old.keep_alive != self.groups[id].limits.keep_alive {
            self.rouse_timer();
        }
    }

    /// Does what is due at `now`.
    pub(crate) fn timer_visit(&mut self, now: Tick) -> TimerStep {
        self.set_time(now);
        self.timer = Timer::Awake;
        let (mut until, mut budget) = (NEVER, STEP_LIMIT);
        while let Some(&(moment, id)) = self.alarms.first() {
            if moment <= now {
                if budget == 0 {
                    return TimerStep::Again;
                }
                self.ring(id, now, &mut budget);
            }
            let slow_jobs = self.groups[id].take_slow_job_check(now);
            let next = self.groups[id].next_alarm();
            self.set_alarm(id, next);
            if let Some(threshold) = slow_jobs {
                return TimerStep::FindSlowJobs(id, threshold);
            }
            if next == moment && moment > now {
                until = moment;
                break;
            }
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

    /// Does what is due in one group, as far as `budget` goes.
    fn ring(&mut self, id: GroupId, now: Tick, budget: &mut usize) {
        *budget -= 1;
        let mut take = |moment: Tick| {
            let is_due = moment <= now && *budget > 0;
            *budget -= usize::from(is_due);
            is_due
        };
        while let Some((_, slot)) = self.groups[id].queue.first_delayed().filter(|it| take(it.0)) {
            let entry = self.groups[id].dequeue(slot, now);
            self.watch_due_job(id, entry.deadline, now);
            self.groups[id].enqueue(Entry { delayed: false, ..entry }, now);
            self.threads.start_failed = false;
        }
        let group = &mut self.groups[id];
        while let Some((_, slot)) = group.queue.first_deadline().filter(|it| take(it.0)) {
            group.expire(slot, now, &mut self.effects);
        }
        while let Some((_, ticket)) = group.line.first_alarm().filter(|it| take(it.0)) {
            group.ring_in_line(ticket, now, &mut self.effects);
        }
        group.watchers.ring_alarms(now, &mut self.effects.wake);
        group.timing.patience_fades_at = group.patience_fades_at(self.now);
        self.finish_step(id);
    }

    /// The timer thread could not start. Fails the delayed jobs, and ends timed waits early.
    /// Workers still check deadlines, and the next timed job tries again.
    pub(crate) fn timer_failed(&mut self, error: &Arc<io::Error>) {
        (self.timer, self.timer_idle_since) = (Timer::Off, NEVER);
        self.groups[ROOT].ledger.thread_spawn_failures += 1;
        for id in 0..self.groups.len() {
            self.clear_alarm(id);
            let (group, cause) = (&mut self.groups[id], || Cause::SpawnFailed(Arc::clone(error)));
            while let Some((_, slot)) = group.queue.first_delayed() {
                group.fail(slot, cause(), self.now, &mut self.effects);
            }
            for ticket in group.line.jobs(Room::Queue) {
                group.dismiss(ticket, cause(), self.now, &mut self.effects);
            }
            group.watchers.ring_alarms(NEVER, &mut self.effects.wake);
            self.set_alarm(id, self.groups[id].next_alarm());
        }
        self.finish_step_for_all();
    }
}

impl<J: Payload, W> Group<J, W> {
    fn next_alarm(&self) -> Tick {
        let jobs = [self.queue.first_delayed(), self.queue.first_deadline()];
        let moments = jobs.into_iter().flatten().map(|first| first.0);
        let others = self.line.first_alarm().map(|first| first.0).into_iter();
        let moments = moments.chain(others).chain(self.watchers.first_alarm());
        moments.fold(self.timing.find_slow_jobs_at.min(self.timing.patience_fades_at), Tick::min)
    }

    /// `NEVER` if it has faded, or nobody wants to know.
    fn patience_fades_at(&self, now: Tick) -> Tick {
        let is_wanted = self.timing.times_patience && self.phase < Phase::Tidying;
        let moment = self.patience.as_ref().map(|patience| patience.fades_at());
        moment.filter(|&moment| is_wanted && moment > now).unwrap_or(NEVER)
    }

    /// Whether one more due job would leave the search for slow jobs as it is.
    pub(super) fn is_watched_for_slow_jobs(&self) -> bool {
        self.limits.slow_job_threshold == NEVER || self.timing.find_slow_jobs_at != NEVER
    }

    /// The threshold, if it is time to look for slow jobs.
    fn take_slow_job_check(&mut self, now: Tick) -> Option<Tick> {
        let threshold = self.limits.slow_job_threshold;
        let next = now.saturating_add(threshold.max(MIN_SLOW_JOB_INTERVAL));
        (self.timing.find_slow_jobs_at <= now).then(|| {
            self.timing.find_slow_jobs_at = if self.is_idle() { NEVER } else { next };
            threshold
        })
    }

    pub(super) fn expire<P>(&mut self, slot: Slot, now: Tick, effects: &mut Effects<J, P, W>) {
        self.fail(slot, self.queue.entry(slot).expired(), now, effects);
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
        for _ in 0..STEP_LIMIT {
            let Some(slot) = self.first_late_job(now) else { break };
            self.fail(slot, Cause::Shed(target), now, effects);
        }
        self.timing.late_since = NEVER;
        self.timing.shedding_until = now.saturating_add(interval);
    }

    fn first_late_job(&self, now: Tick) -> Option<Slot> {
        let oldest = (self.queue.due() > self.promised)
            .then(|| self.queue.first_to_shed(self.promised))??;
        let waited = now.saturating_sub(self.queue.entry(oldest).since);
        (waited > self.limits.shed_target).then_some(oldest)
    }
}
