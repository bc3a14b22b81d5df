//! Work that outlives its pool: writes that were accepted, and destructors that may block.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;

use super::{job, lock};
use crate::api::ThreadPoolExecutor;
use crate::base::contain::contain;
use crate::model::JoinError;
use crate::task::JoinHandle;

/// More than one, so that a write that hangs does not hold up all the others.
const MAX_SPARE_THREADS: usize = 16;

/// Where a piece of work is being run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Pool,
    /// The pool has given it up.
    SpareThread,
}

type Work = Box<dyn FnOnce(Place) + Send>;

/// Sends its work to a spare thread if it is dropped with it.
struct Rescue(Mutex<Option<Work>>);

impl Rescue {
    fn take(&self) -> Option<Work> {
        lock(&self.0).take()
    }
}

impl Drop for Rescue {
    fn drop(&mut self) {
        if let Some(work) = self.take() {
            run_on_spare_thread(work);
        }
    }
}

/// Work that the pool refused outright. Unless it is withdrawn, it goes to a spare thread.
pub(super) struct Refused {
    #[cfg_attr(not(feature = "fs"), allow(dead_code, reason = "only writes are withdrawn"))]
    parts: (JoinError, Arc<Rescue>),
}

#[cfg(feature = "fs")]
impl Refused {
    pub(super) fn withdraw(self) -> JoinError {
        let (error, rescue) = self.parts;
        drop(rescue.take());
        error
    }
}

/// Submits `work`. If the pool drops the job unrun, at a shutdown, a spare thread runs it.
#[track_caller]
pub(super) fn submit(
    pool: &ThreadPoolExecutor,
    work: impl FnOnce(Place) + Send + 'static,
) -> Result<JoinHandle<()>, Refused> {
    // This reference puts the rescue off until the caller has heard of a refusal.
    let rescue = Arc::new(Rescue(Mutex::new(Some(Box::new(work)))));
    let in_job = Arc::clone(&rescue);
    let handle = job(pool).submit(move || in_job.take().map_or((), |work| work(Place::Pool)));
    if handle.is_finished() && lock(&rescue.0).is_some() {
        let error = handle.blocking_join().expect_err("a job that has not run has no value");
        return Err(Refused { parts: (error, rescue) });
    }
    Ok(handle)
}

struct Spare {
    queue: VecDeque<Work>,
    threads: usize,
}

static SPARE: Mutex<Spare> = Mutex::new(Spare { queue: VecDeque::new(), threads: 0 });

fn run_on_spare_thread(work: Work) {
    let mut spare = lock(&SPARE);
    spare.queue.push_back(work);
    if spare.threads == MAX_SPARE_THREADS {
        return;
    }
    spare.threads += 1;
    drop(spare);
    if thread::Builder::new().name("offlane-spare".to_owned()).spawn(empty_the_queue).is_err() {
        // With no thread to be had, blocking the caller is better than losing its bytes.
        empty_the_queue();
    }
}

fn empty_the_queue() {
    loop {
        let mut spare = lock(&SPARE);
        let Some(work) = spare.queue.pop_front() else {
            spare.threads -= 1;
            spare.queue.shrink_to_fit();
            return;
        };
        drop(spare);
        contain(|| work(Place::SpareThread));
    }
}
