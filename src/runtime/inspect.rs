//! Stats, dumps and slow-job reports.

use std::cmp::Reverse;

use super::Pool;
use super::registry::thread_name;
use super::running::RunningJob;
use super::shared::{Entry, Locked};
use crate::base::clock::{NEVER, Tick, duration};
use crate::base::contain::contain;
use crate::model::{Dump, DumpedJob, DumpedKey, JobId, Origin, Stats};
use crate::sched::{KeyJobs, Stage, WorkerId};

/// How much of the queue a dump shows, and how many suspended futures.
const DUMPED_JOBS: usize = 32;
const DUMPED_KEYS: usize = 8;

impl Pool {
    pub(crate) fn stats(&self) -> Stats {
        self.name_stats(self.read(|state, group| state.stats(group)))
    }

    pub(super) fn name_stats(&self, mut stats: Stats) -> Stats {
        (stats.name, stats.lane_of) = self.names();
        self.labels.name_rows(&mut stats.labels);
        stats
    }

    /// Its own, and for a lane its pool's.
    fn names(&self) -> (String, Option<String>) {
        let name = &self.common.name;
        (str::to_owned(name), name.pool().map(str::to_owned))
    }

    /// One of its jobs, that has been in its present state `since` then.
    fn describe(&self, id: JobId, origin: &Origin, since: Tick, now: Tick) -> DumpedJob {
        DumpedJob {
            id,
            label: origin.label().map(str::to_owned),
            location: origin.location,
            lane: self.is_lane().then(|| self.names().0),
            thread: None,
            age: duration(now.saturating_sub(since)),
            due_in: None,
            is_suspended: false,
        }
    }

    fn describe_running(&self, worker: WorkerId, job: &RunningJob, now: Tick) -> DumpedJob {
        let thread = Some(thread_name(&self.shared.settings.name, worker));
        DumpedJob { thread, ..self.describe(job.id, &job.origin, job.started, now) }
    }

    fn describe_waiting(&self, entry: &Entry, now: Tick) -> DumpedJob {
        let (header, stage, since) =
            (entry.job.header(), entry.record.stage(), entry.record.since());
        DumpedJob {
            due_in: (stage == Stage::Delayed).then(|| duration(since.saturating_sub(now))),
            is_suspended: stage == Stage::Suspended,
            ..self.describe(header.id, &header.origin(entry.record.options()), since, now)
        }
    }

    pub(crate) fn dump(&self) -> Dump {
        let (busiest, (name, lane_of)) = (self.busiest_keys(), self.names());
        self.shared.read(|locked| {
            let now = self.clock().now();
            let describe = |(entries, count): (Vec<&Entry>, usize)| {
                let jobs = Vec::from_iter(entries.iter().map(|it| self.describe_waiting(it, now)));
                (jobs, count - entries.len())
            };
            let (queued, more_queued) = describe(locked.state.queue_head(self.group, DUMPED_JOBS));
            let (suspended, more_suspended) =
                describe(locked.state.suspended(self.group, DUMPED_JOBS));
            let running =
                locked.running.all().filter(|it| !self.is_lane() || it.1.group == self.group);
            let mut running = Vec::from_iter(running.filter_map(|(worker, job)| {
                let pool = locked.groups.get(&job.group)?.pool.as_deref()?;
                Some(Self::of(pool).describe_running(worker, job, now))
            }));
            running.sort_by_key(|job| Reverse(job.age));
            let keys = busiest.iter().filter_map(|jobs| self.describe_key(locked, jobs)).collect();
            Dump { name, lane_of, running, queued, more_queued, suspended, more_suspended, keys }
        })
    }

    /// Takes the lock anew for each few keys (invariant 13).
    fn busiest_keys(&self) -> Vec<KeyJobs> {
        let (mut keys, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            next = self.read(|state, group| state.key_jobs(group, from, &mut keys));
            keys.sort_by_key(|jobs| Reverse(jobs.running + jobs.queued));
            keys.truncate(DUMPED_KEYS);
        }
        keys
    }

    /// `None` if its jobs have ended since they were counted.
    fn describe_key(&self, locked: &Locked, jobs: &KeyJobs) -> Option<DumpedKey> {
        let next = locked.state.next_of_key(self.group, jobs.key);
        let next = next.map(|entry| entry.job.header().origin(entry.record.options()));
        let mut running = locked.running.all().map(|(_, job)| job);
        let is_own = |job: &&RunningJob| (job.group, job.key) == (self.group, jobs.key);
        let origin = next.or_else(|| Some(running.find(is_own)?.origin.clone()))?;
        let label = origin.label().map(str::to_owned);
        Some(DumpedKey {
            label,
            location: origin.location,
            running: jobs.running,
            queued: jobs.queued,
        })
    }

    /// Reports the jobs that have newly passed `threshold`, and sets the timer for the next that will.
    pub(super) fn report_slow_jobs(&self, threshold: Tick, now: Tick) {
        let (slow, effects) = self.shared.step(|Locked { state, running, .. }| {
            let (mut slow, mut next) = (Vec::new(), NEVER);
            let unreported = running.all_mut().filter(|(_, job)| !job.was_reported_slow());
            for (worker, job) in unreported.filter(|(_, job)| job.group == self.group) {
                let slow_at = job.started.saturating_add(threshold);
                if slow_at <= now {
                    job.note_reported_slow();
                    slow.push(self.describe_running(worker, job, now));
                } else {
                    next = next.min(slow_at);
                }
            }
            state.expect_slow_job(self.group, next);
            slow
        });
        self.shared.apply(effects);
        for job in &slow {
            self.events.job_slow(job);
            self.meters.job_slow();
            if let Some(hook) = &self.hooks().slow_job {
                contain(|| hook(job));
            }
        }
    }
}
