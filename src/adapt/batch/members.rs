//! A batch's jobs, as its handle and the jobs themselves see them.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use crate::base::sync::Mutex;
use crate::model::Outcome;
use crate::task::{Job, JoinHandle, current_pool, withdraw};

/// The runner that hands in the last result gives the results.
pub(super) type RunnerHandle<R> = JoinHandle<Option<Vec<R>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// Every item has run.
    Finished,
    Stopped,
}

impl End {
    fn dismiss(self, runner: &Arc<dyn Job>) {
        match self {
            // One that has left the queue finds no item and returns, which is no abort.
            Self::Finished => {
                _ = current_pool(&**runner).cancel(runner.header(), Outcome::Completed)
            }
            Self::Stopped => withdraw(runner, Outcome::Aborted),
        }
    }
}

struct Roster<R> {
    unjoined: Vec<RunnerHandle<R>>,
    jobs: Vec<Arc<dyn Job>>,
    end: Option<End>,
    ended_at: Option<Instant>,
    started: bool,
    aborted: bool,
}

pub(super) struct Members<R>(Mutex<Roster<R>>);

impl<R> Members<R> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Roster {
            unjoined: Vec::new(),
            jobs: Vec::new(),
            end: None,
            ended_at: None,
            started: false,
            aborted: false,
        }))
    }

    /// Puts a runner within reach of `end` before it is submitted: it may run, even to its end,
    /// before submitting returns.
    pub(super) fn announce(&self, runner: &RunnerHandle<R>) {
        let mut roster = self.0.lock();
        let gone = Self::take_finished(&mut roster);
        roster.jobs.push(runner.job());
        let end = roster.end;
        drop((roster, gone));
        if let Some(end) = end {
            end.dismiss(&runner.job());
        }
    }

    /// Helpers come and go as other jobs pass, and must not pile up (invariant 13). One that is
    /// over before the batch has ended has neither the results nor the batch's error.
    fn take_finished(roster: &mut Roster<R>) -> (Vec<RunnerHandle<R>>, Vec<Arc<dyn Job>>) {
        if roster.end.is_some() {
            return Default::default();
        }
        let (handles, jobs);
        (handles, roster.unjoined) = roster.unjoined.drain(..).partition(JoinHandle::is_finished);
        (jobs, roster.jobs) = roster.jobs.drain(..).partition(|job| job.header().is_done());
        (handles, jobs)
    }

    /// Has the batch wait for a runner that has been submitted.
    pub(super) fn enlist(&self, runner: RunnerHandle<R>) {
        let (job, mut roster) = (runner.job(), self.0.lock());
        roster.unjoined.push(runner);
        let end = roster.end;
        drop(roster);
        // The end may have searched the queue before the runner got there.
        if let Some(end) = end {
            end.dismiss(&job);
        }
    }

    pub(super) fn next_runner(&self) -> Option<RunnerHandle<R>> {
        self.0.lock().unjoined.pop()
    }

    pub(super) fn abort(&self) {
        self.0.lock().aborted = true;
        self.end(End::Stopped);
    }

    /// Ends every runner, and those in the queue at once. The first call decides how.
    pub(super) fn end(&self, end: End) {
        let mut roster = self.0.lock();
        roster.ended_at.get_or_insert_with(Instant::now);
        let (end, jobs) = (*roster.end.get_or_insert(end), mem::take(&mut roster.jobs));
        drop(roster);
        jobs.iter().for_each(|job| end.dismiss(job));
    }

    pub(super) fn stopped_at(&self) -> Option<Instant> {
        self.0.lock().ended_at
    }

    pub(super) fn note_start(&self) {
        self.0.lock().started = true;
    }

    pub(super) fn has_started(&self) -> bool {
        self.0.lock().started
    }

    pub(super) fn was_aborted(&self) -> bool {
        self.0.lock().aborted
    }
}
