//! The jobs of one `invoke_all` or `invoke_any`: submitted as room comes, under one time limit.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::iter::Enumerate;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{io, mem, vec};

use super::JobSet;
use super::feeder::Feeder;
use crate::api::{JobBuilder, ThreadPoolExecutor};
use crate::base::clock::{Tick, ticks};
use crate::base::contain::drop_contained;
use crate::base::sync::Mutex;
use crate::model::{Cause, JobId, JoinError, Outcome, Start};
use crate::runtime::Watch;
use crate::sched::Until;
use crate::task::{Job, JoinHandle, current_pool};

/// After this many submissions and results, the future lets its runtime's other tasks run.
const STEPS_PER_POLL: usize = 128;

/// The most due jobs that are submitted beyond the pool's threads, which bounds the cost of giving up.
const MAX_AHEAD: usize = 4096;

/// What the jobs share with their future.
#[derive(Default)]
struct Race {
    /// By position, those that the future has not yet seen finish.
    jobs: BTreeMap<usize, Arc<dyn Job>>,
    is_won: bool,
}

/// Aborts the jobs that have not started. The winner does, since the future may not be polled soon.
fn win(race: &Mutex<Race>) {
    let losers = mem::replace(&mut *race.lock(), Race { is_won: true, ..Race::default() }).jobs;
    for job in losers.values() {
        current_pool(&**job).cancel(job.header(), Outcome::Aborted);
    }
}

/// Dropping it aborts the jobs.
pub(super) struct Invocation<F, T> {
    pool: ThreadPoolExecutor,
    unsubmitted: Enumerate<vec::IntoIter<F>>,
    /// Dropped before `submitted`, or aborting those jobs would make room for the one in line.
    feeder: Feeder,
    submitted: JobSet<T>,
    max_submitted: usize,
    positions: HashMap<JobId, usize>,
    race: Arc<Mutex<Race>>,
    wins: Option<fn(&T) -> bool>,
    steps_left: usize,
    limit: Tick,
    deadline: Tick,
    alarm: Watch,
}

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Invocation<F, T> {
    /// No job starts after one has returned a value that `wins`.
    #[track_caller]
    pub(super) fn new(
        job: JobBuilder<'_>,
        jobs: impl IntoIterator<Item = F>,
        limit: Duration,
        wins: Option<fn(&T) -> bool>,
    ) -> Self {
        let pool = job.pool.pool();
        let deadline = pool.clock().after(limit);
        let max_submitted = match job.options.start {
            // A delay counts from each job's submission, so holding one back would add to it.
            Start::After(1..) => usize::MAX,
            _ => pool.read(|state, id| state.thread_limit(id)).saturating_add(MAX_AHEAD),
        };
        Self {
            pool: job.pool.clone(),
            unsubmitted: Vec::from_iter(jobs).into_iter().enumerate(),
            feeder: Feeder::new(job.clone()),
            submitted: JobSet::new(),
            max_submitted,
            positions: HashMap::new(),
            race: Arc::default(),
            wins,
            steps_left: STEPS_PER_POLL,
            limit: ticks(limit),
            deadline,
            alarm: Watch::new(pool, Until::Terminated, deadline),
        }
    }

    pub(super) fn unfinished(&self) -> usize {
        self.unsubmitted.len() + self.submitted.len()
    }

    /// The next job to finish and its position, or `None` when all have or the time is up.
    pub(super) async fn next(&mut self) -> Option<(usize, Result<T, JoinError>)> {
        let handle = poll_fn(|cx| {
            let polled = self.poll_next(cx);
            if polled.is_pending() {
                self.steps_left = STEPS_PER_POLL;
            }
            polled
        })
        .await?;
        let position = self.positions.remove(&handle.id())?;
        let _finished = self.race.lock().jobs.remove(&position);
        Some((position, handle.take()))
    }

    fn poll_next(&mut self, cx: &Context<'_>) -> Poll<Option<JoinHandle<T>>> {
        while self.unfinished() > 0 {
            // Counted here and not in tokio's budget, so that it holds on any executor.
            let Some(steps_left) = self.steps_left.checked_sub(1) else {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            };
            self.steps_left = steps_left;
            if let Some(handle) = self.submitted.pop_finished_or_register(cx.waker()) {
                return Poll::Ready(Some(handle));
            }
            if self.is_overdue() || self.submit_one(cx).is_pending() {
                ready!(self.alarm.poll(cx.waker()));
                return Poll::Ready(self.submitted.pop_finished());
            }
        }
        Poll::Ready(None)
    }

    fn is_overdue(&self) -> bool {
        self.pool.pool().clock().now() >= self.deadline
    }

    fn submit_one(&mut self, cx: &Context<'_>) -> Poll<()> {
        let is_at_limit = self.submitted.len() >= self.max_submitted;
        if self.unsubmitted.len() == 0 || is_at_limit || self.race.lock().is_won {
            return Poll::Pending;
        }
        ready!(self.feeder.poll_ready(cx.waker()));
        let (position, job) = self.unsubmitted.next().expect("checked above");
        let handle = match self.wins {
            None => self.feeder.submit(job),
            Some(wins) => {
                let race = Arc::downgrade(&self.race);
                let handle = self.feeder.submit(move || {
                    let value = job();
                    race.upgrade().filter(|_| wins(&value)).inspect(|race| win(race));
                    value
                });
                self.race.lock().jobs.insert(position, handle.job());
                handle
            }
        };
        self.positions.insert(self.submitted.insert(handle).id(), position);
        Poll::Ready(())
    }

    /// By position, the submitted jobs that `next` never gave.
    pub(super) fn unfinished_ids(&self) -> HashMap<usize, JobId> {
        self.positions.iter().map(|(&id, &position)| (position, id)).collect()
    }

    /// Makes the errors of the jobs that `next` never gave.
    pub(super) fn unfinished_error(&self) -> impl Fn(Option<JobId>) -> JoinError {
        let (is_overdue, is_terminated) = (self.is_overdue(), self.pool.is_terminated());
        move |id| {
            let cause = match (is_overdue, is_terminated) {
                (true, _) => Cause::TimeLimit(self.limit),
                (_, true) => Cause::ShutDown,
                _ => Cause::SpawnFailed(Arc::new(io::Error::other("no timer for the time limit"))),
            };
            JoinError::new(id.unwrap_or_else(JobId::next), &self.pool.pool().common.name, cause)
        }
    }
}

impl<F, T> Drop for Invocation<F, T> {
    /// One at a time: a destructor's panic must not cost the caller the results.
    fn drop(&mut self) {
        self.unsubmitted.by_ref().for_each(drop_contained);
    }
}
