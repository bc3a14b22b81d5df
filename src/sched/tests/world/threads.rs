//! What workers, their starters and the timer thread do.

use super::super::super::timing::Timer;
use super::super::super::{Inline, Run, Step, TimerStep, Visit};
use super::super::rig::{Job, JobId, no_thread, slot_of};
use super::{Doing, Expected, World};
use crate::base::clock::{NEVER, Tick};
use crate::model::Outcome;
use crate::sched::ROOT;

impl World {
    pub(super) fn proceed(&mut self, worker: usize, now: Tick) {
        let visit = match &mut self.workers[worker].doing {
            Doing::Starting { .. } => Visit::Arrived,
            Doing::Unparked { idle_since } => Visit::Woken { idle_since: *idle_since, gap: 0 },
            Doing::Running(jobs) => {
                let (mut run, ..) = jobs.pop().unwrap();
                let was_inline = !jobs.is_empty();
                self.count(Outcome::Completed);
                if was_inline {
                    return self.state.finish_inline(run, false, Outcome::Completed, now);
                }
                if let Some(job) = self.state.run_next(&mut run, Outcome::Completed, now) {
                    self.workers[worker].doing = Doing::Unparked { idle_since: now };
                    return self.take_job(worker, run, job, now);
                }
                Visit::Finished(run, Outcome::Completed)
            }
            Doing::Asleep { .. } => unreachable!("a sleeper needs an unpark or a time-out"),
        };
        self.visit(worker, visit, now);
    }

    pub(super) fn time_out(&mut self, worker: usize, now: Tick) {
        match self.workers[worker].doing {
            Doing::Asleep { idle_since, .. } => {
                self.visit(worker, Visit::TimedOut { idle_since }, now);
            }
            // Its sleep ended just before the unpark.
            Doing::Unparked { idle_since } => {
                let id = self.workers[worker].id;
                let step = self.state.visit(&id, Visit::TimedOut { idle_since }, now);
                assert!(matches!(step, Step::Sleep { until: NEVER, .. }), "must take its unpark");
            }
            _ => unreachable!("only a sleep times out"),
        }
    }

    pub(super) fn give_way(&mut self, worker: usize, now: Tick) {
        let (run, job, priority) = self.jobs_of(worker).pop().unwrap();
        let (id, arrival, due, stamp) = (job.id, self.next_serial(), now, now);
        let (deadline, pinned, offered, delayed) = (NEVER, true, false, false);
        self.queue.push(Expected {
            id,
            arrival,
            due,
            stamp,
            deadline,
            priority,
            pinned,
            offered,
            delayed,
        });
        self.visit(worker, Visit::Yielded(run, job), now);
    }

    fn visit(&mut self, worker: usize, visit: Visit<Job>, now: Tick) {
        let (id, limits) = (self.workers[worker].id, *self.limits());
        let idle_since = match visit {
            Visit::Woken { idle_since, .. } | Visit::TimedOut { idle_since } => idle_since,
            _ => now,
        };
        let surplus = self.workers.len() > limits.max_threads;
        let may_retire = limits.core_timeout || self.workers.len() > limits.core_threads;
        let retires_at = if may_retire { idle_since + limits.keep_alive } else { NEVER };
        self.workers[worker].doing = Doing::Unparked { idle_since };

        let step = self.state.visit(&id, visit, now);
        let best = self.state.queue_head(ROOT, usize::MAX).next().filter(|entry| !entry.delayed);
        let has_removed = !self.state.effects.removed.is_empty();
        match step {
            Step::Run(run, job) => self.take_job(worker, run, job, now),
            Step::ComeBack => {
                assert!(best.is_none() && has_removed, "has no reason to leave");
                self.workers[worker].doing = Doing::Starting { triggering_job: None };
            }
            Step::Sleep { idle_since, until, .. } => {
                assert!(!has_removed, "runs destructors while it counts as asleep");
                assert!(best.is_none() && self.is_open() && !surplus, "should not sleep");
                assert!(until == retires_at && now < until, "sleeps until {until}");
                self.workers[worker].doing = Doing::Asleep { idle_since, until };
            }
            Step::Exit => {
                let is_done = best.is_none() && (!self.is_open() || retires_at <= now);
                assert!(surplus || is_done, "should not exit");
                self.workers.remove(worker);
                self.termination_holds += 1;
            }
        }
    }

    fn take_job(&mut self, worker: usize, run: Run, job: Job, now: Tick) {
        self.read_stamps();
        let best = self.state.queue_head(ROOT, usize::MAX).next().filter(|entry| !entry.delayed);
        assert!(self.running() < self.limits().max_threads, "invariant 3");
        assert!(best.is_none_or(|next| self.may_precede(job.id, next.job.id)), "out of order");
        self.workers[worker].doing = Doing::Running(Vec::new());
        self.start(worker, run, job, now);
    }

    fn start(&mut self, worker: usize, run: Run, started: Job, now: Tick) {
        let job = self.take(started.id);
        assert!(now < job.deadline, "an expired job started");
        // An undelayed job's time is its submitter's reading, which may be later than the worker's.
        assert!(!job.delayed || job.due <= now, "a job started early");
        self.jobs_of(worker).push((run, started, job.priority));
    }

    fn jobs_of(&mut self, worker: usize) -> &mut Vec<(Run, Job, i32)> {
        match &mut self.workers[worker].doing {
            Doing::Running(jobs) => jobs,
            other => unreachable!("a worker that is {other:?} has no job"),
        }
    }

    pub(super) fn join(&mut self, worker: usize, id: JobId, now: Tick) {
        let job = self.queue.iter().find(|job| job.id == id).copied();
        match self.state.start_inline(ROOT, (slot_of(&self.state, id), id), false, now) {
            Inline::Run(run, job) => self.start(worker, run, job, now),
            Inline::NotDue(due) => assert!(job.is_some_and(|job| job.due == due && now < due)),
            Inline::NotQueued => assert!(job.is_none()),
            Inline::Blocked(_) => assert!(job.is_some_and(|job| job.deadline <= now)),
        }
    }

    pub(super) fn fail_spawn(&mut self, worker: usize, rest: bool) {
        let Doing::Starting { triggering_job } = self.workers.remove(worker).doing else {
            unreachable!("only a thread that is starting can fail to");
        };
        let others = self.workers.len();
        self.workers.retain(|other| {
            !(rest && matches!(other.doing, Doing::Starting { triggering_job: same } if same == triggering_job))
        });
        let count = 1 + others - self.workers.len();
        let place = triggering_job.map(|id| (ROOT, slot_of(&self.state, id), id));
        self.state.spawn_failed(count, place, &no_thread());
        for (job, _) in &self.state.effects.removed {
            let job = self.expected(job.id);
            let is_trigger = Some(job.id) == triggering_job && (job.offered || !job.pinned);
            assert!(!job.delayed && (self.workers.is_empty() || is_trigger), "{job:?} could wait");
        }
        self.termination_holds += 1;
    }

    pub(super) fn timer_visit(&mut self, now: Tick) {
        let mut fallen_due: Vec<Expected> =
            self.queue.iter().filter(|job| job.delayed && job.due <= now).copied().collect();
        fallen_due.sort_by_key(|job| (job.due, job.arrival));
        for job in fallen_due {
            self.requeue(job.id);
        }
        self.timer_is_starting = false;
        self.timer = match self.state.timer_visit(now) {
            TimerStep::SleepUntil(until) => {
                assert!(now < until, "the timer would spin");
                Timer::AsleepUntil(until)
            }
            TimerStep::FindSlowJobs(..) | TimerStep::Again => Timer::Awake,
            TimerStep::Exit => Timer::Off,
        };
    }

    /// Puts a job at the back of the due ones.
    pub(super) fn requeue(&mut self, id: JobId) {
        let job = Expected { arrival: self.next_serial(), delayed: false, ..self.take(id) };
        self.queue.push(job);
    }

    pub(super) fn fail_timer(&mut self) {
        self.state.timer_failed(&no_thread());
        for (job, _) in &self.state.effects.removed {
            assert!(self.expected(job.id).delayed, "a due job needs no timer");
        }
        (self.timer, self.timer_is_starting, self.timer_failed) = (Timer::Off, false, true);
    }
}
