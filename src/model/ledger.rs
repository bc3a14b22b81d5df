//! The running totals that the state machine keeps.

use std::time::Duration;

use super::timings::wide_duration;
use super::{LabelRow, LabelStats, Outcome, Timings};
use crate::base::clock::{Tick, duration};

/// The counts that go up and down. [`Stats`](super::Stats) describes each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Levels {
    pub(crate) threads: usize,
    pub(crate) idle: usize,
    pub(crate) running: usize,
    pub(crate) running_in_lanes: usize,
    pub(crate) queued: usize,
    pub(crate) suspended: usize,
    pub(crate) futures: usize,
    pub(crate) delayed: usize,
    pub(crate) reserved: usize,
    pub(crate) waiters: usize,
    pub(crate) bytes: usize,
    pub(crate) keys: usize,
}

/// A number of threads, added up over time.
#[derive(Clone, Debug, Default)]
struct ThreadTime {
    threads: usize,
    since: Tick,
    before: u128,
}

impl ThreadTime {
    #[inline]
    fn set(&mut self, threads: usize, now: Tick) {
        if threads != self.threads {
            *self = Self { threads, since: now, before: self.until(now) };
        }
    }

    fn until(&self, now: Tick) -> u128 {
        self.before + self.threads as u128 * u128::from(now.saturating_sub(self.since))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) submitted: u64,
    /// The part of `submitted` that came through the intake.
    pub(crate) collected: u64,
    pub(crate) outcomes: [u64; Outcome::COUNT],
    pub(crate) thread_spawn_failures: u64,
    pub(super) queue_high_water: usize,
    pub(super) queue_wait: Timings,
    pub(super) run_time: Timings,
    /// Indexed by the label's row.
    pub(super) labels: Vec<LabelStats>,
    pub(super) created: Tick,
    /// The jobs that have started and not stopped, and the sum of their start times.
    running: usize,
    running_since: u128,
    in_lanes: ThreadTime,
    allowed: ThreadTime,
}

impl Ledger {
    pub(crate) fn new(created: Tick) -> Self {
        Self { created, ..Self::default() }
    }

    #[inline]
    fn row(&mut self, label: LabelRow) -> Option<&mut LabelStats> {
        let row = label? as usize;
        if row >= self.labels.len() {
            self.labels.resize_with(row + 1, LabelStats::new);
        }
        self.labels.get_mut(row)
    }

    #[inline]
    pub(crate) fn submitted(&mut self, label: LabelRow) {
        self.submitted += 1;
        if let Some(row) = self.row(label) {
            row.submitted += 1;
            row.waiting += 1;
        }
    }

    pub(crate) fn refused(&mut self, label: LabelRow, outcome: Outcome) {
        self.submitted(label);
        self.settled(label, outcome);
    }

    #[inline]
    pub(crate) fn note_queued(&mut self, queued: usize) {
        self.queue_high_water = self.queue_high_water.max(queued);
    }

    #[inline]
    pub(crate) fn started(&mut self, label: LabelRow, due: Tick, now: Tick) {
        let waited = now.saturating_sub(due);
        self.queue_wait.record(waited);
        self.running += 1;
        self.running_since += u128::from(now);
        if let Some(row) = self.row(label) {
            row.waiting -= 1;
            row.running += 1;
            row.total_queue_wait += duration(waited);
        }
    }

    /// A job has left its thread, and waits to be settled or started again.
    #[inline]
    pub(crate) fn stopped(&mut self, label: LabelRow, started: Tick, now: Tick) {
        let run_time = now.saturating_sub(started);
        self.run_time.record(run_time);
        self.running -= 1;
        self.running_since -= u128::from(started);
        if let Some(row) = self.row(label) {
            row.running -= 1;
            row.waiting += 1;
            row.total_run_time += duration(run_time);
        }
    }

    #[inline]
    pub(crate) fn settled(&mut self, label: LabelRow, outcome: Outcome) {
        self.outcomes[outcome as usize] += 1;
        if let Some(row) = self.row(label) {
            row.waiting -= 1;
            match outcome {
                Outcome::Completed => row.completed += 1,
                Outcome::Panicked => row.panicked += 1,
                _ => row.not_run += 1,
            }
        }
    }

    /// Notes how many jobs are queued, and how many may run at once, from `now` on.
    #[inline]
    pub(crate) fn note_levels(&mut self, queued: usize, max_threads: usize, now: Tick) {
        self.note_queued(queued);
        self.allowed.set(max_threads, now);
    }

    #[inline]
    pub(crate) fn note_running_in_lanes(&mut self, threads: usize, now: Tick) {
        self.in_lanes.set(threads, now);
    }

    pub(crate) fn mean_run_time(&self) -> Tick {
        self.run_time.mean().as_nanos() as Tick
    }

    /// Includes the time so far of the running jobs, so that a stuck pool does not look idle.
    pub(super) fn busy_time(&self, now: Tick) -> Duration {
        let so_far = (self.running as u128 * u128::from(now)).saturating_sub(self.running_since);
        self.run_time.total().saturating_add(wide_duration(so_far))
    }

    pub(super) fn busy_time_in_lanes(&self, now: Tick) -> Duration {
        wide_duration(self.in_lanes.until(now))
    }

    pub(super) fn allowed_time(&self, now: Tick) -> u128 {
        self.allowed.until(now)
    }
}
