//! What a worker does next: run, sleep or exit.

use std::io;
use std::sync::Arc;

use super::{Credits, State};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Admission, Cause, Outcome};
use crate::sched::effects::WorkerId;
use crate::sched::entry::{GroupId, Payload, Place, ROOT, Record, STEP_LIMIT, Stage};
use crate::sched::group::Phase;
use crate::sched::run::{End, Host, Run};

/// How long a worker may go from job to job without a full step. Meanwhile it does not look at the
/// intake or at other lanes. Lanes are charged for the time, so this changes no share.
const SLICE: Tick = 20_000;

/// Why a worker comes to the pool.
#[derive(Debug)]
pub(crate) enum Visit<J> {
    /// Its thread has started, or it is back from [`Next::ComeBack`].
    Arrived,
    /// It was unparked. If it was spinning, `gap` is the time between its last two looks.
    Woken {
        idle_since: Tick,
        gap: Tick,
    },
    TimedOut {
        idle_since: Tick,
    },
    Ran(Run, End<J>),
}

#[derive(Debug)]
pub(crate) enum Next<J> {
    Run(Run, J),
    Sleep {
        idle_since: Tick,
        until: Tick,
        spin: bool,
    },
    /// It has effects to carry out first. Those may be slow, and as a sleeper it would meanwhile
    /// take a wake-up that another could have answered (invariant 5).
    ComeBack,
    /// The worker holds termination up until it calls `release_termination_holds(1)`.
    Exit,
}

impl<J> Visit<J> {
    /// Only a job that yields takes a place in the queue.
    #[inline]
    pub(crate) fn credits(&self) -> Credits {
        match self {
            Self::Ran(run, End::Done(_)) => Credits::TopUp(run.record.group()),
            Self::Ran(_, End::Yield(_)) => Credits::RecallAll,
            _ => Credits::Keep,
        }
    }
}

impl<J: Payload, W> State<J, W> {
    /// Reports on the last job and takes the next in one step, so that the slot is free and the
    /// job counted before its handle resolves (invariant 6).
    #[inline]
    pub(crate) fn visit(&mut self, worker: WorkerId, visit: Visit<J>) -> Next<J> {
        let idle_since = match visit {
            Visit::Arrived => {
                self.workers.note_arrival();
                self.now
            }
            Visit::Woken { idle_since, gap } => {
                self.idle.end_search(gap, self.now);
                idle_since
            }
            // Its unpark is on the way. Taking it here keeps a later sleep from ending early.
            Visit::TimedOut { idle_since } if !self.idle.leave(worker) => {
                return Next::Sleep { idle_since, until: NEVER, spin: false };
            }
            Visit::TimedOut { idle_since } => idle_since,
            Visit::Ran(run, end) => {
                let started = run.started;
                self.end_run(run, end);
                self.dispatch();
                if self.workers.starting().is_empty() {
                    self.idle.note_last_job(started, self.now.saturating_sub(started));
                } else {
                    self.idle.note_next_job();
                }
                self.now
            }
        };
        self.next_for(worker, idle_since)
    }

    /// In place of a step for `visit`, where the slot would only be freed and given to the same
    /// group's next job. It turns `run` into that job's and has no effects, or does nothing.
    #[inline]
    pub(crate) fn follow_on(&mut self, run: &mut Run, outcome: Outcome, now: Tick) -> Option<J> {
        // With a clock that has not moved, a slice would never end.
        let shortest = Tick::from(self.lane_count > 0);
        let is_in_slice = (shortest..SLICE).contains(&now.saturating_sub(run.dispatched));
        if !(self.allows_follow_on && is_in_slice) {
            return None;
        }
        let (group, now) = (self.groups.edit_in_place(run.record.group()), now.max(run.started));
        let Some(&(_, slot)) = self.workers.starting().front() else {
            return group.follow_on(run, None, outcome, now);
        };
        // It takes a job that another worker was to come for, and so leaves that one free.
        let job =
            (self.lane_count == 0).then(|| group.follow_on(run, Some(slot), outcome, now))??;
        self.workers.take_starting();
        self.workers.free();
        Some(job)
    }

    /// Takes a job off its thread, which is a worker's or a joiner's.
    #[inline]
    pub(crate) fn end_run(&mut self, run: Run, end: End<J>) {
        let (id, now) = (run.record.group(), self.now);
        if run.host == Host::Worker {
            self.workers.free();
        }
        let group = self.groups.edit(id);
        group.vacate(&run, matches!(end, End::Done(_)), now);
        // Under the lock, so that a wake-up or an abort finds it either running or in the queue.
        let (stage, job) = match end {
            End::Done(outcome) => return group.finish(&run.record, outcome, now),
            End::Suspend(job) if job.suspend() => (Stage::Suspended, job),
            End::Suspend(job) | End::Yield(job) => (Stage::Due, job),
        };
        let cause = if job.is_aborted() {
            Some(Cause::Aborted)
        } else if run.record.options().deadline <= now {
            Some(Cause::Deadline)
        } else {
            (group.phase() == Phase::Stopped).then_some(Cause::ShutDown)
        };
        let slot = group.pause(job, run, stage, now);
        if let Some(cause) = cause {
            group.fail(slot, cause, now, &mut self.effects);
        }
    }

    #[inline]
    fn next_for(&mut self, worker: WorkerId, idle_since: Tick) -> Next<J> {
        // Only a worker within the limit takes a job (invariant 3).
        if self.workers.count() > self.workers.max() {
            return self.retire();
        }
        while let Some(&(id, slot)) = self.workers.starting().front() {
            let record = &self.groups.get(id).queue().entry(slot).record;
            // The timer thread may be late, or missing.
            if record.expires() > self.now {
                self.workers.take_starting();
                let (run, job) = self.groups.edit_in_place(id).begin(slot, Host::Worker, self.now);
                return Next::Run(run, job);
            }
            if self.effects.removed.len() >= STEP_LIMIT {
                return Next::ComeBack;
            }
            self.fail(id, slot, record.expiry(), Outcome::Expired);
            self.dispatch();
        }
        let until = self.workers.retires_at(idle_since);
        if !self.effects.removed.is_empty() || self.budget == 0 {
            return Next::ComeBack;
        }
        if until <= self.now || self.workers_must_exit() {
            return self.retire();
        }
        let spin = self.idle.push(worker, idle_since, self.limits(ROOT).spin, self.now);
        Next::Sleep { idle_since, until, spin }
    }

    fn retire(&mut self) -> Next<J> {
        self.workers.retire();
        // The next job may have a thread to start, which a credit cannot do.
        if !self.borrowers.is_empty() {
            self.credits_due = Some(Credits::RecallAll);
        }
        Next::Exit
    }

    /// Between a call with true and one with false, a worker that finds no job exits.
    pub(crate) fn retire_idle_workers(&mut self, begins: bool) {
        self.workers.set_retiring(begins);
    }

    /// Starts one thread if the pool is below its core size.
    pub(crate) fn prestart(&mut self) {
        if self.workers.is_below_core() && self.groups.edit(ROOT).phase() == Phase::Running {
            self.start_thread();
        }
    }

    /// Rolls back `count` threads that will never serve, and fails the jobs that depended on them.
    /// The caller gets a termination hold. `trigger` was admitted on the strength of those threads.
    pub(crate) fn spawn_failed(
        &mut self,
        count: usize,
        trigger: Option<(GroupId, Place)>,
        error: &Arc<io::Error>,
    ) {
        self.workers.roll_back(count);
        self.groups.edit(ROOT).ledger_mut().thread_spawn_failures += 1;
        self.unassign_while(None, |state| state.workers.busy() > state.workers.count());
        let cause = || Cause::SpawnFailed(Arc::clone(error));
        if self.workers.count() == 0 {
            // Waiting jobs too. Each would move up, try for a thread and fail, one inside the other.
            for id in Vec::from_iter(self.groups.ids()) {
                self.groups.edit(id).fail_all(Stage::Due, cause, self.now, &mut self.effects);
            }
        } else if let Some((id, place)) = trigger.filter(|it| self.groups.contains(it.0)) {
            // Live workers carry on, but the failure must not stretch the queue past its capacity.
            let group = self.groups.get(id);
            let is_overfull = group.queue().counts().queued() > group.limits().queue_capacity;
            let must_go = |job: &Record| {
                let is_offer = job.admission() == Admission::SpareThread && !job.has_run();
                job.stage() == Stage::Due && (is_offer || (is_overfull && job.may_be_dropped()))
            };
            if group.queue().find(place).is_some_and(must_go) {
                self.fail(id, place.0, cause(), Outcome::SpawnFailed);
            }
        }
    }
}
