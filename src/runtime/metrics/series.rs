//! The names of a pool's series, and a recorder's handles to them.

use std::time::{Duration, Instant};

use metrics::{Counter, Gauge, Histogram, Key, Label, Level, Metadata, Recorder, Unit};

use crate::model::{Name, Outcome};

/// Marks a limit as unbounded, in a way that survives adding pools up and taking one out again.
/// It is above any sum of bounded limits.
pub(super) const UNBOUNDED: i64 = 1 << 40;

/// How many gauges are the sum over the pools of one name. They come first.
pub(super) const SUMMED: usize = 14;
/// How many come from a [`Tally`](super::tally::Tally).
pub(super) const TALLIED: usize = 3;

pub(super) const GAUGES: [(&str, &str); SUMMED + TALLIED] = [
    ("offlane_threads", "Worker threads"),
    ("offlane_idle_threads", "Worker threads with no job"),
    ("offlane_core_threads", "The core size; -1 if unbounded"),
    ("offlane_max_threads", "The thread limit; -1 if unbounded"),
    ("offlane_running_jobs", "Jobs that have a thread"),
    ("offlane_queued_jobs", "Jobs that use queue capacity"),
    ("offlane_delayed_jobs", "Queued jobs that are not yet due"),
    ("offlane_reserved_slots", "Slots held by permits"),
    ("offlane_waiters", "Jobs waiting for room, and callers waiting for a permit"),
    ("offlane_queue_capacity", "The queue limit; -1 if unbounded"),
    ("offlane_keys", "Keys that have a job, a permit or a waiter"),
    ("offlane_futures", "Futures and streams that have not ended"),
    ("offlane_suspended_futures", "Futures that have been polled, and have no thread now"),
    ("offlane_held_bytes", "Bytes that jobs and permits declare"),
    ("offlane_max_bytes", "The limit on declared bytes; -1 if unbounded"),
    ("offlane_patience_seconds", "How long callers wait before they leave; 0 if not known"),
    ("offlane_expected_wait_seconds", "The wait at the back of the queue; 0 if not known"),
];

/// Places in [`GAUGES`].
const MAX_THREADS: usize = 3;
const HELD_BYTES: usize = SUMMED - 1;
pub(super) const MAX_BYTES: usize = SUMMED;

/// A group's numbers are its gauges, then two counters, then one for each outcome.
pub(super) const FIRST_COUNTER: usize = GAUGES.len();
pub(super) const FIRST_OUTCOME: usize = FIRST_COUNTER + 2;
pub(super) const NUMBERS: usize = FIRST_OUTCOME + Outcome::COUNT;

/// A lane has this in place of the gauges up to `MAX_THREADS`, so that a sum over a pool's series
/// counts each thread once.
const LANE_MAX_THREADS: (&str, &str) =
    ("offlane_lane_max_threads", "The most jobs that the lane may run at once; -1 if unbounded");

/// What gauge `at` shows for the number that is kept for it.
#[inline]
pub(super) fn shown(at: usize, kept: i64) -> f64 {
    match at {
        ..HELD_BYTES if kept > UNBOUNDED / 2 => -1.0,
        // Differences come in any order, so a sum can be a little too low for a moment.
        ..SUMMED => kept.max(0) as f64,
        MAX_BYTES => kept as f64,
        _ => Duration::from_nanos(kept as u64).as_secs_f64(),
    }
}

const SUBMITTED: &str = "offlane_jobs_submitted_total";
const FINISHED: &str = "offlane_jobs_finished_total";
const SPAWN_FAILURES: &str = "offlane_thread_spawn_failures_total";
const SLOW_JOBS: &str = "offlane_slow_jobs_total";
const QUEUE_WAIT: &str = "offlane_queue_wait_seconds";
const RUN_TIME: &str = "offlane_run_time_seconds";

/// An exporter may forget a series that has been idle, and never tells the handle. So handles are
/// trusted for this long, which is far below any useful idle time-out.
const TRUSTED_FOR: Duration = Duration::from_millis(10);

const METADATA: Metadata<'static> = Metadata::new("offlane::runtime::metrics", Level::INFO, None);

pub(super) fn describe(recorder: &dyn Recorder) {
    for (name, help) in GAUGES.into_iter().chain([LANE_MAX_THREADS]) {
        recorder.describe_gauge(name.into(), None, help.into());
    }
    let counters = [
        (SUBMITTED, "Jobs offered, accepted or not"),
        (FINISHED, "Jobs that left the pool, by outcome"),
        (SPAWN_FAILURES, "Attempts to start a thread that failed"),
        (SLOW_JOBS, "Jobs that passed the slow-job threshold"),
    ];
    for (name, help) in counters {
        recorder.describe_counter(name.into(), None, help.into());
    }
    let histograms = [
        (QUEUE_WAIT, "From when a job was due until it started"),
        (RUN_TIME, "How long a job held a thread"),
    ];
    for (name, help) in histograms {
        recorder.describe_histogram(name.into(), Some(Unit::Seconds), help.into());
    }
}

/// One `T` for each series, by kind: first the keys, then the handles.
pub(super) struct Series<G, C, H> {
    pub(super) gauges: [G; GAUGES.len()],
    pub(super) counters: [C; NUMBERS - FIRST_COUNTER],
    pub(super) slow_jobs: C,
    pub(super) queue_wait: H,
    pub(super) run_time: H,
}

pub(super) type Keys = Series<Option<Key>, Key, Key>;

pub(super) struct Handles {
    pub(super) series: Series<Gauge, Counter, Histogram>,
    /// Tells whose they are.
    pub(super) recorder: usize,
    trusted_until: Instant,
}

impl Keys {
    pub(super) fn new(name: &Name) -> Self {
        let pool = Label::new("pool", name.pool().unwrap_or(name).to_owned());
        let lane = name.pool().map(|_| Label::new("lane", str::to_owned(name)));
        let labels = || std::iter::once(pool.clone()).chain(lane.clone());
        // Shared labels, since a recorder may clone the key each time it is asked for a handle.
        let key = |name: &'static str| Key::from_shared_labels(name, labels().collect());
        let finished = |outcome: &'static str| {
            Key::from_shared_labels(
                FINISHED,
                labels().chain([Label::new("outcome", outcome)]).collect(),
            )
        };
        Self {
            gauges: std::array::from_fn(|at| match (at, &lane) {
                (..MAX_THREADS, Some(_)) => None,
                (MAX_THREADS, Some(_)) => Some(key(LANE_MAX_THREADS.0)),
                _ => Some(key(GAUGES[at].0)),
            }),
            counters: std::array::from_fn(|at| match at {
                0 => key(SUBMITTED),
                1 => key(SPAWN_FAILURES),
                _ => finished(Outcome::NAMES[FIRST_COUNTER + at - FIRST_OUTCOME]),
            }),
            slow_jobs: key(SLOW_JOBS),
            queue_wait: key(QUEUE_WAIT),
            run_time: key(RUN_TIME),
        }
    }

    /// Brings back any series that `recorder` has forgotten.
    pub(super) fn register(&self, recorder: &dyn Recorder, identity: usize) -> Handles {
        let counter = |key: &Key| recorder.register_counter(key, &METADATA);
        let gauge = |key: &Key| recorder.register_gauge(key, &METADATA);
        let series = Series {
            gauges: self.gauges.each_ref().map(|key| key.as_ref().map_or_else(Gauge::noop, gauge)),
            counters: self.counters.each_ref().map(counter),
            slow_jobs: counter(&self.slow_jobs),
            queue_wait: recorder.register_histogram(&self.queue_wait, &METADATA),
            run_time: recorder.register_histogram(&self.run_time, &METADATA),
        };
        Handles { series, recorder: identity, trusted_until: Instant::now() + TRUSTED_FOR }
    }
}

impl Handles {
    #[inline]
    pub(super) fn are_trusted(&self) -> bool {
        Instant::now() < self.trusted_until
    }

    /// Keeps the counters from expiring, so that a rare event is a rise and not a new series.
    pub(super) fn touch_counters(&self) {
        let counters = self.series.counters.iter().chain([&self.series.slow_jobs]);
        counters.for_each(|counter| counter.increment(0));
    }
}
