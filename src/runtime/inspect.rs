//! Stats, dumps, and the record of running jobs behind dumps and slow-job reports.

use std::cmp::Reverse;

use super::registry::thread_name;
use super::{Pool, Queued};
use crate::base::clock::{NEVER, Tick, duration};
use crate::base::sync::Padded;
use crate::model::{Dump, DumpedJob, JobId, Origin, Stats};
use crate::sched::GroupId;

/// How much of the queue a dump shows.
const DUMPED_QUEUE_HEAD: usize = 32;

struct RunningJob {
    id: JobId,
    origin: Origin,
    group: GroupId,
    started: Tick,
    reported_slow: bool,
}

/// By worker index. A worker has several while a job runs another; the innermost is last.
#[derive(Default)]
pub(super) struct RunningJobs(Vec<Padded<Vec<RunningJob>>>);

impl RunningJobs {
    /// Without a `start`, the job takes the group and age of the one that it runs inside.
    #[inline]
    pub(super) fn begin(&mut self, worker: usize, job: &Queued, start: Option<(GroupId, Tick)>) {
        if worker >= self.0.len() {
            self.0.resize_with(worker + 1, Padded::default);
        }
        let jobs = &mut self.0[worker].0;
        let outer = || jobs.last().map(|outer| (outer.group, outer.started));
        let (group, started) = start.or_else(outer).expect("a guest runs inside a job");
        let (id, origin) = (job.header().id, job.header().origin.clone());
        jobs.push(RunningJob { id, origin, group, started, reported_slow: false });
    }

    #[inline]
    pub(super) fn end(&mut self, worker: usize) {
        self.0[worker].0.pop();
    }

    fn of(&mut self, group: GroupId) -> impl Iterator<Item = (usize, &mut RunningJob)> {
        let by_worker = self.0.iter_mut().enumerate();
        let all =
            by_worker.flat_map(|(worker, jobs)| jobs.0.iter_mut().map(move |job| (worker, job)));
        all.filter(move |(_, job)| job.group == group)
    }
}

/// A job that has been in its present state `since` then, or will be due then.
fn describe(id: JobId, origin: &Origin, since: Tick, now: Tick) -> DumpedJob {
    let (label, age) = (origin.label().map(str::to_owned), duration(now.saturating_sub(since)));
    DumpedJob { id, label, location: origin.location, thread: None, age, due_in: None }
}

impl Pool {
    pub(crate) fn stats(&self) -> Stats {
        self.name_stats(self.read(|state, group| state.stats(group, self.clock().now())))
    }

    pub(super) fn name_stats(&self, mut stats: Stats) -> Stats {
        stats.name = self.common.name.to_string();
        self.labels.name_rows(&mut stats.labels);
        stats
    }

    fn describe_running(&self, worker: usize, job: &RunningJob, now: Tick) -> DumpedJob {
        let thread = Some(thread_name(&self.shared.settings.name, worker));
        DumpedJob { thread, ..describe(job.id, &job.origin, job.started, now) }
    }

    pub(crate) fn dump(&self) -> Dump {
        let locked = &mut *self.shared.locked.lock();
        let now = self.clock().now();
        let head = locked.state.queue_head(self.group).take(DUMPED_QUEUE_HEAD);
        let queued = head.map(|entry| DumpedJob {
            due_in: entry.delayed.then(|| duration(entry.since.saturating_sub(now))),
            ..describe(entry.job.header().id, &entry.job.header().origin, entry.since, now)
        });
        let running = locked.running.of(self.group);
        let mut running: Vec<DumpedJob> =
            running.map(|(worker, job)| self.describe_running(worker, job, now)).collect();
        running.sort_by_key(|job| Reverse(job.age));
        let more_queued = locked.state.unstarted(self.group).saturating_sub(DUMPED_QUEUE_HEAD);
        Dump { name: self.common.name.to_string(), running, queued: queued.collect(), more_queued }
    }

    /// The jobs that have newly passed `threshold`. Sets the timer for when the next one will.
    pub(super) fn find_slow_jobs(&self, threshold: Tick, now: Tick) -> Vec<DumpedJob> {
        let locked = &mut *self.shared.locked.lock();
        let (mut slow, mut next) = (Vec::new(), NEVER);
        for (worker, job) in locked.running.of(self.group).filter(|(_, job)| !job.reported_slow) {
            let slow_at = job.started.saturating_add(threshold);
            if slow_at <= now {
                job.reported_slow = true;
                slow.push(self.describe_running(worker, job, now));
            } else {
                next = next.min(slow_at);
            }
        }
        locked.state.expect_slow_job(self.group, next);
        slow
    }
}
