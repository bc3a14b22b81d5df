//! What workers, their starters and the timer thread do.

use super::super::super::timing::Timer;
use super::super::super::{Claim, Inline, Obstacle, ROOT, Room, Run, Step, TimerStep, Visit};
use super::super::rig::{Job, JobId, no_thread};
use super::{Doing, Known, Place, World};
use crate::base::clock::NEVER;
use crate::model::Outcome;

impl World {
    pub(super) fn proceed(&mut self, worker: usize) {
        let visit = match self.workers[worker].doing {
            Doing::Starting { .. } | Doing::Returning => Visit::Arrived,
            Doing::Unparked { idle_since } => Visit::Woken { idle_since, gap: 0 },
            Doing::Running(_) => {
                let (mut run, job) = self.stack(worker).pop().unwrap();
                let job = self.end(job.id, Outcome::Completed);
                self.step.stopped = Some(job);
                if let Place::Inline { guest } = job.place {
                    return self.state.finish_inline(run, guest, Outcome::Completed, self.now);
                }
                if let Some(job) = self.state.run_next(&mut run, Outcome::Completed, self.now) {
                    return self.start(worker, (run, job), Place::Running);
                }
                Visit::Finished(run, Outcome::Completed)
            }
            Doing::Asleep { .. } => unreachable!("a sleeper needs an unpark or a time-out"),
        };
        self.visit(worker, visit);
    }

    pub(super) fn time_out(&mut self, worker: usize) {
        let Doing::Asleep { idle_since, .. } = self.workers[worker].doing else {
            unreachable!("only a sleep times out")
        };
        self.visit(worker, Visit::TimedOut { idle_since });
    }

    pub(super) fn give_way(&mut self, worker: usize) {
        let (run, job) = self.stack(worker).pop().unwrap();
        let known = self.job(job.id);
        let stopped = *known;
        (known.place, known.deadline, known.in_order) = (Place::Due, NEVER, false);
        (known.request.claim, known.request.deadline) = (Claim::SpareThread, NEVER);
        self.step.stopped = Some(stopped);
        self.visit(worker, Visit::Yielded(run, job));
    }

    fn visit(&mut self, worker: usize, visit: Visit<Job>) {
        self.workers[worker].doing =
            match self.state.visit(&self.workers[worker].id, visit, self.now) {
                Step::Run(run, job) => {
                    self.workers[worker].doing = Doing::Running(Vec::new());
                    return self.start(worker, (run, job), Place::Running);
                }
                Step::ComeBack => Doing::Returning,
                Step::Sleep { idle_since, until, .. } => Doing::Asleep { idle_since, until },
                Step::Exit => {
                    self.workers.remove(worker);
                    self.step.termination_holds += 1;
                    return;
                }
            };
    }

    fn start(&mut self, worker: usize, (run, job): (Run, Job), place: Place) {
        let (now, known) = (self.now, self.job(job.id));
        let was = *known;
        known.place = place;
        assert!(!was.has_started(), "a job started twice");
        assert!(was.request.due <= now && now < was.deadline, "{was:?} started at {now}");
        assert_eq!(
            (run.group, run.key, run.bytes),
            (was.group, was.request.key, was.request.bytes)
        );
        self.books(was.group).submitted += u64::from(was.is_in_line());
        self.step.started = Some(Known { place, ..was });
        self.stack(worker).push((run, job));
    }

    fn stack(&mut self, worker: usize) -> &mut Vec<(Run, Job)> {
        match &mut self.workers[worker].doing {
            Doing::Running(jobs) => jobs,
            other => unreachable!("a worker that is {other:?} has no job"),
        }
    }

    pub(super) fn join(&mut self, worker: usize, id: JobId) {
        let job = *self.job(id);
        let guest = self.stack(worker).iter().all(|(run, _)| run.group != job.group);
        match self.state.start_inline(job.group, (job.slot, id), guest, self.now) {
            Inline::Run(run, next) => self.start(worker, (run, next), Place::Inline { guest }),
            Inline::NotDue(due) => assert!(self.now < due && due <= job.request.due),
            Inline::NotQueued => assert!(job.has_started()),
            Inline::Blocked(obstacle) => {
                assert!(self.is_real(obstacle, job), "{job:?} waits for {obstacle:?} in vain");
            }
        }
    }

    /// A joiner that waits for what no other thread will do waits for ever.
    fn is_real(&self, obstacle: Obstacle, joined: Known) -> bool {
        let (group, mut jobs) = (joined.group, self.jobs_of(joined.group));
        let figures = &self.figures[&group];
        match obstacle {
            _ if self.groups[&group].is_changing => true,
            Obstacle::Lane => figures.running + figures.guests >= self.limits(group).max_threads,
            Obstacle::Key(key) => {
                let started = jobs.filter(|job| job.request.key == key && job.has_started());
                started.count() >= self.cap(group, key)
            }
            // Then no queued job that holds bytes could run here.
            Obstacle::Bytes | Obstacle::BytesOrKeys => !jobs.any(|job| {
                let key = figures.key(job.request.key);
                let may_start = job.place == Place::Chosen
                    || (job.place == Place::Due && key.running < self.cap(group, job.request.key));
                may_start && job.request.bytes > 0
            }),
            Obstacle::Passing => figures.slots.promised + self.state.effects.removed.len() > 0,
        }
    }

    pub(super) fn fail_spawn(&mut self, worker: usize) {
        let Doing::Starting { triggering_job } = self.workers.remove(worker).doing else {
            unreachable!("only a thread that is starting can fail to");
        };
        let slot = |id| self.jobs.iter().find(|job| job.id == id).map_or(0, |job| job.slot);
        let place = triggering_job.map(|(group, id)| (group, slot(id), id));
        self.state.spawn_failed(1, place, &no_thread());
        self.step.termination_holds += 1;
    }

    pub(super) fn timer_visit(&mut self) {
        self.timer = match self.state.timer_visit(self.now) {
            TimerStep::SleepUntil(until) => {
                assert!(self.now < until, "the timer would spin");
                Timer::AsleepUntil(until)
            }
            TimerStep::FindSlowJobs(..) | TimerStep::Again => Timer::Awake,
            TimerStep::Exit => Timer::Off,
        };
        // A waiting job that has fallen due can take a thread too.
        for job in self.jobs.iter_mut().filter(|it| it.is_in_line() && it.request.due <= self.now) {
            job.place = Place::Line(Room::Any);
        }
    }

    pub(super) fn fail_timer(&mut self) {
        (self.timer, self.timer_failed) = (Timer::Off, true);
        self.state.timer_failed(&no_thread());
    }

    pub(super) fn max_threads(&self) -> usize {
        self.limits(ROOT).max_threads
    }
}
