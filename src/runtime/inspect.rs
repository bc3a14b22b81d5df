//! Stats, dumps, and the record of running jobs behind dumps and slow-job reports.

use std::cmp::Reverse;

use super::registry::thread_name;
use super::shared::Locked;
use super::{Pool, Queued};
use crate::base::clock::{NEVER, Tick, duration};
use crate::base::sync::Padded;
use crate::model::{Dump, DumpedJob, DumpedKey, JobId, Key, NO_KEY, Origin, Stats};
use crate::sched::{GroupId, KeyLoad, Obstacle, Run};
use crate::task::Header;

/// How much of the queue a dump shows.
const DUMPED_QUEUE_HEAD: usize = 32;
const DUMPED_KEYS: usize = 8;

struct RunningJob {
    id: JobId,
    origin: Origin,
    group: GroupId,
    started: Tick,
    /// `None` for a job that did not come from the queue.
    due: Option<Tick>,
    key: Key,
    has_bytes: bool,
    reported_slow: bool,
}

/// By worker index. A worker has several while a job runs another; the innermost is last.
#[derive(Default)]
pub(super) struct RunningJobs(Vec<Padded<Vec<RunningJob>>>);

impl RunningJobs {
    /// Without a `run`, the job takes the group and age of the one that it runs inside.
    #[inline]
    pub(super) fn begin(&mut self, worker: usize, job: &Queued, run: Option<&Run>) {
        if worker >= self.0.len() {
            self.0.resize_with(worker + 1, Padded::default);
        }
        let (jobs, header) = (&mut self.0[worker].0, job.header());
        let outer = || jobs.last().map(|outer| (outer.group, outer.started));
        let start = run.map(|run| (run.group, run.started)).or_else(outer);
        let (group, started) = start.expect("a guest runs inside a job");
        let (id, origin) = (header.id, header.origin.clone());
        let (due, key, has_bytes) =
            run.map_or((None, NO_KEY, false), |run| (Some(run.due), run.key, run.bytes > 0));
        let reported_slow = false;
        jobs.push(RunningJob { id, origin, group, started, due, key, has_bytes, reported_slow });
    }

    /// `end` and `begin` in one, for a worker's own job and the next of its group, which has no key.
    #[inline(always)]
    pub(super) fn replace(&mut self, worker: usize, header: &Header, run: &Run) {
        let job = &mut self.0[worker].0[0];
        (job.id, job.started, job.due) = (header.id, run.started, Some(run.due));
        (job.has_bytes, job.reported_slow) = (run.bytes > 0, false);
        job.origin.location = header.origin.location;
        if job.origin.label.is_some() | header.origin.label.is_some() {
            job.origin.label.clone_from(&header.origin.label);
        }
    }

    #[inline]
    pub(super) fn end(&mut self, worker: usize) {
        self.0[worker].0.pop();
    }

    fn all(&self) -> impl Iterator<Item = (usize, &RunningJob)> {
        let by_worker = self.0.iter().enumerate();
        by_worker.flat_map(|(worker, jobs)| jobs.iter().map(move |job| (worker, job)))
    }

    pub(super) fn due_of(&self, id: JobId) -> Option<Tick> {
        self.all().find(|(_, job)| job.id == id)?.1.due
    }

    pub(super) fn has_job(&self, worker: usize) -> bool {
        self.0.get(worker).is_some_and(|jobs| !jobs.is_empty())
    }

    pub(super) fn has_job_of(&self, worker: usize, group: GroupId) -> bool {
        self.0[worker].iter().any(|job| job.group == group)
    }

    /// The jobs that make up `obstacle` in `group`.
    pub(super) fn causing(&self, group: GroupId, obstacle: Obstacle) -> Vec<JobId> {
        let causes = |job: &&RunningJob| match obstacle {
            Obstacle::Lane => true,
            Obstacle::Key(key) => job.key == key,
            Obstacle::Bytes => job.has_bytes,
            Obstacle::BytesOrKeys => job.has_bytes || job.key != NO_KEY,
            Obstacle::Passing => false,
        };
        let own = self.all().map(|(_, job)| job).filter(|job| job.group == group);
        own.filter(causes).map(|job| job.id).collect()
    }

    fn of(&mut self, group: GroupId) -> impl Iterator<Item = (usize, &mut RunningJob)> {
        let by_worker = self.0.iter_mut().enumerate();
        let all =
            by_worker.flat_map(|(worker, jobs)| jobs.0.iter_mut().map(move |job| (worker, job)));
        all.filter(move |(_, job)| job.group == group)
    }
}

impl Pool {
    pub(crate) fn stats(&self) -> Stats {
        self.name_stats(self.read(|state, group| state.stats(group, self.clock().now())))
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

    /// One of its jobs, that has been in its present state `since` then, or will be due then.
    fn describe(&self, id: JobId, origin: &Origin, since: Tick, now: Tick) -> DumpedJob {
        let (label, age) = (origin.label().map(str::to_owned), duration(now.saturating_sub(since)));
        let lane = self.is_lane().then(|| self.names().0);
        DumpedJob { id, label, location: origin.location, lane, thread: None, age, due_in: None }
    }

    fn describe_running(&self, worker: usize, job: &RunningJob, now: Tick) -> DumpedJob {
        let thread = Some(thread_name(&self.shared.settings.name, worker));
        DumpedJob { thread, ..self.describe(job.id, &job.origin, job.started, now) }
    }

    pub(crate) fn dump(&self) -> Dump {
        let busiest = self.busiest_keys();
        let locked = &*self.shared.lock_to_read();
        let now = self.clock().now();
        let queued =
            locked.state.queue_head(self.group, DUMPED_QUEUE_HEAD).map(|entry| DumpedJob {
                due_in: entry.delayed.then(|| duration(entry.since.saturating_sub(now))),
                ..self.describe(entry.job.header().id, &entry.job.header().origin, entry.since, now)
            });
        let family = locked.state.family(self.group);
        let running = locked.running.all().filter(|(_, job)| family.contains(&job.group));
        let mut running = Vec::from_iter(running.filter_map(|(worker, job)| {
            Some(locked.groups[job.group].pool.as_ref()?.describe_running(worker, job, now))
        }));
        running.sort_by_key(|job| Reverse(job.age));
        let more_queued = locked.state.unstarted(self.group).saturating_sub(DUMPED_QUEUE_HEAD);
        let keys = busiest.iter().filter_map(|load| self.describe_key(locked, load)).collect();
        let (name, lane_of) = self.names();
        Dump { name, lane_of, running, queued: queued.collect(), more_queued, keys }
    }

    /// Takes the lock anew for each few keys (invariant 13).
    fn busiest_keys(&self) -> Vec<KeyLoad> {
        let (mut loads, mut next) = (Vec::new(), Some(usize::MAX));
        while let Some(end) = next {
            next = self.read(|state, group| state.key_loads(group, end, &mut loads));
            loads.sort_by_key(|load| load.key);
            loads.dedup_by_key(|load| load.key);
            loads.sort_by_key(|load| Reverse(load.running + load.queued));
            loads.truncate(DUMPED_KEYS);
        }
        loads
    }

    /// `None` if its jobs have ended since they were counted.
    fn describe_key(&self, locked: &Locked, load: &KeyLoad) -> Option<DumpedKey> {
        let next = locked.state.next_of_key(self.group, load.key).map(|job| &job.header().origin);
        let is_own = |job: &&RunningJob| (job.group, job.key) == (self.group, load.key);
        let running = || Some(&locked.running.all().map(|(_, job)| job).find(is_own)?.origin);
        let origin = next.or_else(running)?;
        let (label, KeyLoad { running, queued, .. }) = (origin.label().map(str::to_owned), *load);
        Some(DumpedKey { label, location: origin.location, running, queued })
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
