//! Export through the `metrics` facade. `docs/operations.md` lists the series.
//!
//! Each step under the pool lock yields the difference that it made, which is applied after
//! unlocking. Differences add up in any order, so no gauge stays wrong after a race, pools that
//! share a name sum, and a terminated pool leaves every gauge at zero.

use std::sync::Arc;

use metrics::{Counter, Gauge, Histogram, Unit, counter, describe_histogram, gauge, histogram};

use super::shared::Locked;
use crate::base::clock::{Tick, duration};
use crate::base::contain::contain;
use crate::model::{Ledger, Levels, Limits, Outcome};
use crate::sched::Phase;

const GAUGES: [(&str, &str); 10] = [
    ("offlane_threads", "Worker threads"),
    ("offlane_idle_threads", "Worker threads with no job"),
    ("offlane_running_jobs", "Jobs that have a thread"),
    ("offlane_queued_jobs", "Jobs that use queue capacity"),
    ("offlane_delayed_jobs", "Queued jobs that are not yet due"),
    ("offlane_reserved_slots", "Slots held by permits"),
    ("offlane_waiters", "Callers waiting for a permit"),
    ("offlane_core_threads", "The core size; -1 if unbounded"),
    ("offlane_max_threads", "The thread limit; -1 if unbounded"),
    ("offlane_queue_capacity", "The queue limit; -1 if unbounded"),
];

const SUBMITTED: &str = "offlane_jobs_submitted_total";
const FINISHED: &str = "offlane_jobs_finished_total";
const SPAWN_FAILURES: &str = "offlane_thread_spawn_failures_total";
const SLOW_JOBS: &str = "offlane_slow_jobs_total";
const QUEUE_WAIT: &str = "offlane_queue_wait_seconds";
const RUN_TIME: &str = "offlane_run_time_seconds";

/// The pool's numbers, or the difference between two sets of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Reading {
    gauges: [i64; GAUGES.len()],
    outcomes: [u64; Outcome::COUNT],
    submitted: u64,
    spawn_failures: u64,
}

impl Reading {
    /// `limits` is `None` once the pool is finished with.
    #[inline]
    pub(crate) fn of(levels: Levels, limits: Option<&Limits>, ledger: &Ledger) -> Self {
        let Levels { threads, idle, running, queued, delayed, reserved, waiters } = levels;
        let [core, max, capacity] =
            limits.map_or([0; 3], |of| [of.core_threads, of.max_threads, of.queue_capacity]);
        let counts =
            [threads, idle, running, queued, delayed, reserved, waiters, core, max, capacity];
        Self {
            // Huge values would lose precision as floats, and never add up to zero again.
            gauges: counts.map(|count| i32::try_from(count).map_or(-1, i64::from)),
            outcomes: ledger.outcomes,
            submitted: ledger.submitted,
            spawn_failures: ledger.thread_spawn_failures,
        }
    }

    /// Becomes `newer`, and returns the difference.
    #[inline]
    pub(crate) fn advance_to(&mut self, newer: Self) -> Self {
        let older = std::mem::replace(self, newer);
        Self {
            gauges: std::array::from_fn(|at| newer.gauges[at] - older.gauges[at]),
            outcomes: std::array::from_fn(|at| newer.outcomes[at] - older.outcomes[at]),
            submitted: newer.submitted - older.submitted,
            spawn_failures: newer.spawn_failures - older.spawn_failures,
        }
    }
}

/// Where a group's numbers go, and what they were when they last did.
#[derive(Default)]
pub(super) struct Export(Option<Arc<Meters>>, Reading);

impl Export {
    pub(super) fn to(meters: Option<Arc<Meters>>) -> Self {
        Self(meters, Reading::default())
    }
}

/// The differences that a step has made, to add after unlocking.
pub(super) fn collect(
    Locked { state, groups, .. }: &mut Locked,
) -> impl Iterator<Item = (Arc<Meters>, Reading)> + use<> {
    let mut changes = groups.iter_mut().enumerate().filter_map(|(id, parts)| {
        let Export(meters, last) = &mut parts.export;
        let limits = (state.phase(id) < Phase::Tidying).then(|| state.limits(id));
        let reading = Reading::of(state.levels(id), limits, state.ledger(id));
        (reading != *last).then(|| Some((meters.clone()?, last.advance_to(reading))))?
    });
    // Most steps change one group, and then this allocates nothing.
    changes.next().into_iter().chain(Vec::from_iter(changes))
}

/// One pool's series. A recorder is user code: its panic is contained, and no lock is held here.
pub(crate) struct Meters {
    gauges: [Gauge; GAUGES.len()],
    finished: [Counter; Outcome::COUNT],
    submitted: Counter,
    spawn_failures: Counter,
    slow_jobs: Counter,
    queue_wait: Histogram,
    run_time: Histogram,
}

impl Meters {
    /// Binds to the recorder that is installed now.
    pub(crate) fn register(pool: &str) -> Option<Arc<Self>> {
        contain(|| Arc::new(Self::new(pool)))
    }

    fn new(pool: &str) -> Self {
        for (name, help) in GAUGES {
            metrics::describe_gauge!(name, help);
        }
        metrics::describe_counter!(SUBMITTED, "Jobs offered, accepted or not");
        metrics::describe_counter!(FINISHED, "Jobs that left the pool, by outcome");
        metrics::describe_counter!(SPAWN_FAILURES, "Attempts to start a thread that failed");
        metrics::describe_counter!(SLOW_JOBS, "Jobs that passed the slow-job threshold");
        describe_histogram!(QUEUE_WAIT, Unit::Seconds, "From when a job was due until it started");
        describe_histogram!(RUN_TIME, Unit::Seconds, "How long a job held a thread");
        let labels = [("pool", pool.to_owned())];
        Self {
            gauges: GAUGES.map(|(name, _)| gauge!(name, &labels)),
            finished: std::array::from_fn(
                |at| counter!(FINISHED, "pool" => pool.to_owned(), "outcome" => Outcome::NAMES[at]),
            ),
            submitted: counter!(SUBMITTED, &labels),
            spawn_failures: counter!(SPAWN_FAILURES, &labels),
            slow_jobs: counter!(SLOW_JOBS, &labels),
            queue_wait: histogram!(QUEUE_WAIT, &labels),
            run_time: histogram!(RUN_TIME, &labels),
        }
    }

    pub(crate) fn add(&self, difference: &Reading) {
        contain(|| {
            for (gauge, change) in self.gauges.iter().zip(difference.gauges) {
                match change {
                    ..0 => gauge.decrement(-change as f64),
                    0 => {}
                    1.. => gauge.increment(change as f64),
                }
            }
            let finished = self.finished.iter().zip(difference.outcomes);
            let others = [
                (&self.submitted, difference.submitted),
                (&self.spawn_failures, difference.spawn_failures),
            ];
            for (counter, change) in others.into_iter().chain(finished).filter(|pair| pair.1 > 0) {
                counter.increment(change);
            }
        });
    }

    pub(crate) fn job_ran(&self, queue_wait: Tick, run_time: Tick) {
        contain(|| {
            self.queue_wait.record(duration(queue_wait));
            self.run_time.record(duration(run_time));
        });
    }

    pub(crate) fn job_slow(&self) {
        contain(|| self.slow_jobs.increment(1));
    }
}
