//! What the shedder is told.

use crate::base::clock::Tick;
use crate::model::Key;
use crate::sched::entry::Past;

pub(super) const MILLISECOND: Tick = 1_000_000;

/// Who a job is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    /// No task has waited for it.
    None,
    Waiting,
    Left,
}

/// A job that has ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finished {
    pub(crate) key: Key,
    pub(crate) caller: Caller,
    pub(crate) run_time: Tick,
    /// From when it became due.
    pub(crate) latency: Tick,
}

/// A caller who left a job that had not ended.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departure {
    pub(crate) key: Key,
    pub(crate) past: Past,
    /// The job goes with its caller, and will not run again.
    pub(crate) takes_job: bool,
}

impl Departure {
    pub(super) fn waited(&self, now: Tick) -> Tick {
        now.saturating_sub(self.past.since)
    }

    pub(super) fn was_mostly_queued(&self, now: Tick) -> bool {
        self.past.queued > self.waited(now) / 2
    }
}

/// A group's queue at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backlog {
    /// Due jobs that lack nothing but a thread.
    pub(crate) jobs: usize,
    /// How many threads work them off. A lane that shares threads may have a fraction of one.
    pub(crate) threads: f64,
}

impl Backlog {
    /// How long the threads take for `work`.
    pub(super) fn time_for(&self, work: Tick) -> Tick {
        (work as f64 / self.threads) as Tick
    }
}

/// Where a job is, or would be, in the queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub(crate) key: Key,
    pub(crate) waited: Tick,
    /// Its key's jobs that start before it.
    pub(crate) ahead: usize,
    /// The other keys that take turns with its key.
    pub(crate) other_keys: usize,
    /// The other keys' jobs that have a higher priority.
    pub(crate) above: usize,
}
