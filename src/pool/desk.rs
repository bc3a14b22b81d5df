//! What other threads can see of a worker: how to wake it, and what it is running.

use std::ops::Deref;
use std::sync::Arc;

use super::Parker;
use crate::clock::{Tick, duration};
use crate::job::{Job, Queued, interrupt};
use crate::sync::{Mutex, Padded};
use crate::{DumpedJob, JobId};

struct Running {
    job: Queued,
    started: Tick,
    reported_slow: bool,
}

struct Work {
    /// More than one while a job runs another on the same thread; the innermost is last.
    running: Vec<Running>,
    /// Every job that starts has its token set.
    stopping: bool,
}

pub(crate) struct Desk {
    pub(super) parker: Padded<Parker>,
    /// Under a lock of its own, which keeps this bookkeeping out of the pool's.
    work: Mutex<Work>,
    pub(super) pool_id: u64,
    pub(super) index: usize,
    pub(super) name: String,
}

/// Compares by identity.
#[derive(Clone)]
pub(crate) struct DeskRef(Arc<Desk>);

impl DeskRef {
    pub(super) fn new(pool_id: u64, index: usize, name: String, stopping: bool) -> Self {
        Self(Arc::new(Desk {
            parker: Padded(Parker::new()),
            work: Mutex::new(Work { running: Vec::new(), stopping }),
            pool_id,
            index,
            name,
        }))
    }
}

impl Deref for DeskRef {
    type Target = Desk;

    #[inline]
    fn deref(&self) -> &Desk {
        &self.0
    }
}

impl PartialEq for DeskRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Desk {
    #[inline]
    pub(super) fn begin(&self, job: &Queued, started: Tick) {
        let mut work = self.work.lock();
        work.running.push(Running { job: job.clone(), started, reported_slow: false });
        let stopping = work.stopping;
        drop(work);
        if stopping {
            interrupt(&*job.job);
        }
    }

    /// Begins a job that the running one runs by itself, and whose age it takes. Returns false,
    /// and does nothing, if none is running.
    pub(super) fn begin_guest(&self, job: &Queued) -> bool {
        let host_started = self.work.lock().running.last().map(|host| host.started);
        host_started.map(|started| self.begin(job, started)).is_some()
    }

    /// The caller still holds the job, so this frees nothing.
    #[inline]
    pub(super) fn end(&self) {
        self.work.lock().running.pop();
    }

    pub(super) fn stop(&self) {
        let mut work = self.work.lock();
        work.stopping = true;
        let jobs: Vec<Arc<dyn Job>> =
            work.running.iter().map(|running| Arc::clone(&running.job.job)).collect();
        drop(work);
        jobs.iter().for_each(|job| interrupt(&**job));
    }

    pub(super) fn innermost_job(&self) -> Option<Arc<dyn Job>> {
        self.work.lock().running.last().map(|running| Arc::clone(&running.job.job))
    }

    pub(super) fn job_ids(&self) -> Vec<JobId> {
        self.work.lock().running.iter().map(|running| running.job.job.header().id).collect()
    }

    pub(super) fn dump(&self, now: Tick) -> Vec<DumpedJob> {
        self.work.lock().running.iter().map(|running| self.describe(running, now)).collect()
    }

    /// Adds to `slow` the jobs that have newly passed `threshold`, and lowers `next` to when the
    /// others will.
    pub(super) fn find_slow(
        &self,
        threshold: Tick,
        now: Tick,
        slow: &mut Vec<DumpedJob>,
        next: &mut Tick,
    ) {
        for running in self.work.lock().running.iter_mut().filter(|running| !running.reported_slow)
        {
            let slow_at = running.started.saturating_add(threshold);
            if slow_at <= now {
                running.reported_slow = true;
                slow.push(self.describe(running, now));
            } else {
                *next = slow_at.min(*next);
            }
        }
    }

    fn describe(&self, running: &Running, now: Tick) -> DumpedJob {
        DumpedJob {
            thread: Some(self.name.clone()),
            ..describe(&running.job, running.started, now)
        }
    }
}

/// A job that has been in its present state `since` then, or will be due then.
pub(super) fn describe(job: &Queued, since: Tick, now: Tick) -> DumpedJob {
    DumpedJob {
        id: job.job.header().id,
        label: job.origin.label().map(str::to_owned),
        location: job.origin.location,
        thread: None,
        age: duration(now.saturating_sub(since)),
        due_in: None,
    }
}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use super::*;

    #[test]
    fn desks_compare_by_identity() {
        let new = || DeskRef::new(1, 0, "pool-0".to_owned(), false);
        let desk = new();
        assert!(desk == desk.clone() && desk != new());
    }
}
