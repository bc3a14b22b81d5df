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
    pub(crate) queued: usize,
    pub(crate) delayed: usize,
    pub(crate) reserved: usize,
    pub(crate) waiters: usize,
    pub(crate) bytes: usize,
    pub(crate) keys: usize,
}

#[derive(Clone, Debug, Default)]
#[repr(C)] // What every job writes stays together.
pub(crate) struct Ledger {
    pub(crate) submitted: u64,
    pub(crate) queue_high_water: usize,
    /// The sum of the running jobs' start times, from which their time so far follows.
    running_since: u128,
    pub(crate) queue_wait: Timings,
    pub(crate) run_time: Timings,
    pub(crate) outcomes: [u64; Outcome::COUNT],
    pub(crate) thread_spawn_failures: u64,
    /// Indexed by the label's row.
    pub(crate) labels: Vec<LabelStats>,
}

impl Ledger {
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

    /// Includes the time so far of the `running` jobs, so that a stuck pool does not look idle.
    pub(crate) fn busy_time(&self, running: usize, now: Tick) -> Duration {
        let so_far = (running as u128 * u128::from(now)).saturating_sub(self.running_since);
        self.run_time.total().saturating_add(wide_duration(so_far))
    }
}
