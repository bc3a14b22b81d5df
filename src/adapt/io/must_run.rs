//! Work that outlives its pool: writes that were accepted, and destructors that may block.

use std::cell::Cell;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::jobs::Jobs;
use super::lock::lock;
use crate::base::spare;
#[cfg(feature = "fs")]
use crate::model::JoinError;
use crate::task::{JoinHandle, Runtime};

/// How long one thread waits in all for work that comes too late for its runtime's end. The work
/// may be queued behind a job that waits for the next task to be dropped.
const LATE_WORK_LIMIT: Duration = Duration::from_secs(5);

/// Sends its work to a spare thread if it is dropped with it.
struct Rescue<F: FnOnce() + Send + 'static> {
    work: Mutex<Option<F>>,
    is_daemon: bool,
}

impl<F: FnOnce() + Send + 'static> Rescue<F> {
    fn take(&self) -> Option<F> {
        lock(&self.work).take()
    }
}

impl<F: FnOnce() + Send + 'static> Drop for Rescue<F> {
    fn drop(&mut self) {
        if let Some(work) = self.take() {
            // A job is dropped in its own runtime, and before its hold on that is.
            let runtime = if self.is_daemon { Runtime::current() } else { Runtime::hold_current() };
            spare::run(move || runtime.enter_for(work));
        }
    }
}

/// Submits `work`. If the pool refuses the job or drops it unrun, a spare thread runs it.
pub(super) fn submit(jobs: &Jobs, work: impl FnOnce() + Send + 'static) {
    submit_with(jobs, work, false);
}

/// Like [`submit`], but work that the pool refuses outright is an error, and never runs.
#[cfg(feature = "fs")]
pub(super) fn try_submit(
    jobs: &Jobs,
    work: impl FnOnce() + Send + 'static,
) -> Result<JoinHandle<()>, JoinError> {
    match submit_with(jobs, work, true) {
        (job, true) => Err(job.blocking_join().expect_err("a job that has not run has no value")),
        (job, false) => Ok(job),
    }
}

/// Also returns whether the work was refused and taken back.
fn submit_with(
    jobs: &Jobs,
    work: impl FnOnce() + Send + 'static,
    may_refuse: bool,
) -> (JoinHandle<()>, bool) {
    let is_daemon = jobs.is_daemon();
    // Taken before the question, so that an end which begins after it finds the hold.
    let hold = (!is_daemon).then(Runtime::hold_current);
    let is_late = hold.as_ref().is_some_and(Runtime::came_too_late);
    let (running, ended) = is_late.then(mpsc::channel::<()>).unzip();
    let work = move || {
        work();
        drop(running);
    };
    // This reference puts the rescue off until a refusal has been ruled out.
    let rescue = Arc::new(Rescue { work: Mutex::new(Some(work)), is_daemon });
    let in_job = Arc::clone(&rescue);
    let job = jobs.for_accepted_work().submit(move || in_job.take().map_or((), |work| work()));
    let is_refused = may_refuse && job.is_finished() && rescue.take().is_some();
    drop(rescue);
    if let Some(ended) = ended {
        _ = ended.recv_timeout(time_left_for_late_work());
    }
    (job, is_refused)
}

fn time_left_for_late_work() -> Duration {
    thread_local! {
        static FIRST_WAIT: Cell<Option<Instant>> = const { Cell::new(None) };
    }
    let began = FIRST_WAIT.get().unwrap_or_else(Instant::now);
    FIRST_WAIT.set(Some(began));
    LATE_WORK_LIMIT.saturating_sub(began.elapsed())
}
