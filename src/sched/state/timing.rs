//! The timer thread's visits.

use std::io;
use std::sync::Arc;

use super::State;
use crate::base::clock::{NEVER, Tick};
use crate::model::{Cause, Outcome};
use crate::sched::entry::{GroupId, Payload, ROOT, STEP_LIMIT, Stage};
use crate::sched::group::Phase;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimerStep {
    SleepUntil(Tick),
    /// It has done something, and more may be due.
    Again,
    /// Report the group's jobs that have run for this long, call `expect_slow_job`, and visit again.
    FindSlowJobs(GroupId, Tick),
    Exit,
}

impl<J: Payload, W> State<J, W> {
    /// Does what is due in one group, or else says how long to sleep.
    pub(crate) fn timer_visit(&mut self) -> TimerStep {
        self.timers.begin_visit();
        let Some((moment, id)) = self.timers.first() else { return self.timer_rests() };
        // An alarm is not moved when its reason goes away, so it may be early.
        if moment > self.now && moment == self.groups.get(id).next_alarm() {
            return self.timer_rests();
        }
        // All that falls due goes into the queue before any gets a thread, so the best goes first.
        let _ = (0..STEP_LIMIT).take_while(|_| self.ring(id)).count();
        let slow_jobs = self.groups.edit(id).take_slow_job_check(self.now);
        self.timers.set(id, NEVER);
        slow_jobs.map_or(TimerStep::Again, |threshold| TimerStep::FindSlowJobs(id, threshold))
    }

    fn timer_rests(&mut self) -> TimerStep {
        let keep_alive =
            (self.phase(ROOT) != Phase::Terminated).then(|| self.limits(ROOT).keep_alive);
        self.timers.end_visit(keep_alive, self.now).map_or(TimerStep::Exit, TimerStep::SleepUntil)
    }

    /// Does one thing that is due in a group. Returns false if nothing is.
    fn ring(&mut self, id: GroupId) -> bool {
        let (group, now) = (self.groups.edit(id), self.now);
        if let Some((_, slot)) = group.queue().first_deadline().filter(|first| first.0 <= now) {
            let cause = group.queue().entry(slot).record.expiry();
            self.fail(id, slot, cause, Outcome::Expired);
        } else if let Some((_, slot)) = group.queue().first_delayed().filter(|first| first.0 <= now)
        {
            group.make_due(slot, now);
            self.workers.allow_start();
        } else {
            return group.ring_for_callers(now, &mut self.effects);
        }
        true
    }

    /// Notes when one of the group's running jobs will pass the threshold.
    pub(crate) fn expect_slow_job(&mut self, id: GroupId, moment: Tick) {
        self.groups.edit(id).expect_slow_job(moment, self.now);
    }

    /// The timer thread could not start. Fails the delayed jobs, and ends timed waits early.
    /// Workers still check deadlines, and the next timed job tries again.
    pub(crate) fn timer_failed(&mut self, error: &Arc<io::Error>) {
        self.timers.note_failed_start();
        self.groups.edit(ROOT).ledger_mut().thread_spawn_failures += 1;
        for id in self.timers.armed_groups() {
            let (group, cause) = (self.groups.edit(id), || Cause::SpawnFailed(Arc::clone(error)));
            group.fail_all(Stage::Delayed, cause, self.now, &mut self.effects);
            group.watchers().wake_overdue(NEVER, usize::MAX, &mut self.effects.wake);
        }
    }
}
