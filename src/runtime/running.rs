//! What each worker is running, for dumps, slow-job reports and joins. It is kept under the pool's
//! lock.

use std::sync::Arc;

use super::worker_slot::WorkerRef;
use crate::base::clock::Tick;
use crate::base::sync::Padded;
use crate::model::{JobId, Key, NO_KEY, Origin};
use crate::sched::{GroupId, Obstacle, Past, Record, WorkerId};
use crate::task::Header;

pub(super) struct RunningJob {
    pub(super) id: JobId,
    pub(super) origin: Origin,
    pub(super) group: GroupId,
    pub(super) started: Tick,
    /// Until `started`.
    pub(super) past: Past,
    pub(super) key: Key,
    has_bytes: bool,
    was_reported_slow: bool,
}

impl RunningJob {
    #[inline]
    pub(super) fn new(header: &Header, record: &Record, started: Tick) -> Self {
        let options = record.options();
        Self {
            id: header.id,
            origin: Origin { location: header.location, label: options.origin.label.clone() },
            group: record.group(),
            started,
            past: record.past(started),
            key: options.key,
            has_bytes: options.bytes > 0,
            was_reported_slow: false,
        }
    }

    pub(super) fn was_reported_slow(&self) -> bool {
        self.was_reported_slow
    }

    pub(super) fn note_reported_slow(&mut self) {
        self.was_reported_slow = true;
    }

    fn is_part_of(&self, obstacle: Obstacle) -> bool {
        match obstacle {
            Obstacle::Lane => true,
            Obstacle::Key(key) => self.key == key,
            Obstacle::Bytes => self.has_bytes,
            Obstacle::BytesOrKeys => self.has_bytes || self.key != NO_KEY,
            Obstacle::Passing => false,
        }
    }
}

#[derive(Default)]
struct Worker {
    slot: Option<WorkerRef>,
    /// Several while a job runs another. The innermost is last.
    jobs: Vec<RunningJob>,
}

/// By `WorkerId`.
#[derive(Default)]
pub(super) struct Running(Vec<Padded<Worker>>);

impl Running {
    /// Comes before a worker's first visit.
    pub(super) fn add_worker(&mut self, slot: &WorkerRef) {
        self.0.resize_with(self.0.len().max(slot.index + 1), Padded::default);
        self.0[slot.index].0.slot = Some(Arc::clone(slot));
    }

    pub(super) fn slot(&self, worker: WorkerId) -> WorkerRef {
        self.0[worker].slot.clone().expect("a worker is added before its first visit")
    }

    #[inline]
    pub(super) fn begin(&mut self, worker: WorkerId, job: RunningJob) {
        self.0[worker].0.jobs.push(job);
    }

    #[inline]
    pub(super) fn end(&mut self, worker: WorkerId) {
        self.0[worker].0.jobs.pop();
    }

    /// The jobs that hold a worker's thread, from the outermost in.
    pub(super) fn on(&self, worker: WorkerId) -> &[RunningJob] {
        self.0.get(worker).map_or(&[], |worker| &worker.jobs)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (WorkerId, &RunningJob)> {
        self.0
            .iter()
            .enumerate()
            .flat_map(|(id, worker)| worker.jobs.iter().map(move |job| (id, job)))
    }

    pub(super) fn all_mut(&mut self) -> impl Iterator<Item = (WorkerId, &mut RunningJob)> {
        let workers = self.0.iter_mut().enumerate();
        workers.flat_map(|(id, worker)| worker.0.jobs.iter_mut().map(move |job| (id, job)))
    }

    /// The jobs that make up `obstacle` in `group`.
    pub(super) fn making_up(&self, group: GroupId, obstacle: Obstacle) -> Vec<JobId> {
        let jobs = self.all().map(|(_, job)| job);
        jobs.filter(|job| job.group == group && job.is_part_of(obstacle))
            .map(|job| job.id)
            .collect()
    }
}
