//! One consistent snapshot of a pool.

use std::ops::Sub;
use std::time::Duration;

use super::outcome::with_outcomes;
use super::{LabelStats, Ledger, Levels, Limits, Outcome, Timings};
use crate::base::clock::{Tick, duration};

/// Makes a field of each outcome.
macro_rules! stats {
    ($($(#[$doc:meta])* $outcome:ident = $variant:ident,)*) => {
        /// A pool at one instant, from [`stats`](crate::ThreadPoolExecutor::stats).
        ///
        /// In every snapshot, `submitted` = `queued` + `running` + `suspended` + [`finished()`](Self::finished).
        /// A job is counted before its handle resolves.
        ///
        /// Subtracting an earlier snapshot gives the interval between them: counters, timings,
        /// `busy_time` and `elapsed` cover only that interval, and the rest is the later snapshot's.
        /// With the `serde` feature it serializes, with durations in seconds.
        ///
        /// ```
        /// let pool = offlane::Builder::single().build()?;
        /// pool.submit(|| ()).blocking_join()?;
        /// let before = pool.stats();
        /// pool.submit(|| ()).blocking_join()?;
        /// let interval = &pool.stats() - &before;
        /// assert_eq!((interval.completed, interval.run_time.count(), interval.threads), (1, 1, 1));
        /// println!("{interval}");
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub struct Stats {
            /// The pool's name, or the lane's.
            pub name: String,
            /// For a lane, its pool's name. Counts of jobs are the lane's own, and a pool's leave
            /// its lanes out. Counts of threads are the pool's.
            pub lane_of: Option<String>,
            /// The core size in force.
            pub core_threads: usize,
            /// The thread limit in force; `usize::MAX` if there is none, which serializes as null.
            #[cfg_attr(feature = "serde", serde(serialize_with = "limit"))]
            pub max_threads: usize,
            /// The queue limit in force; `usize::MAX` if there is none, which serializes as null.
            #[cfg_attr(feature = "serde", serde(serialize_with = "limit"))]
            pub queue_capacity: usize,
            /// The [`weight`](crate::Builder::weight) in force.
            pub weight: u32,
            /// The [`guaranteed_threads`](crate::Builder::guaranteed_threads) in force.
            pub guaranteed_threads: usize,
            /// The [`max_queued_per_key`](crate::Builder::max_queued_per_key) in force, if one is set.
            #[cfg_attr(feature = "serde", serde(serialize_with = "optional_limit"))]
            pub max_queued_per_key: Option<usize>,
            /// The limit on a key's running jobs; `usize::MAX` if there is none, which serializes as null.
            #[cfg_attr(feature = "serde", serde(serialize_with = "limit"))]
            pub max_running_per_key: usize,
            /// The limit on `bytes`; `usize::MAX` if there is none, which serializes as null.
            #[cfg_attr(feature = "serde", serde(serialize_with = "limit"))]
            pub max_bytes: usize,
            /// The limit on `futures`; `usize::MAX` if there is none, which serializes as null.
            #[cfg_attr(feature = "serde", serde(serialize_with = "limit"))]
            pub max_futures: usize,
            /// Whether [`auto_shed`](crate::Builder::auto_shed) is on.
            pub auto_shed: bool,
            /// Workers, including those that are starting.
            pub threads: usize,
            /// Workers with no job.
            pub idle: usize,
            /// The most workers that the pool has had at once.
            pub largest_threads: usize,
            /// Jobs that have a thread: started, or about to be by a worker that is waking up.
            /// A job that runs inside another's `blocking_join` counts too.
            pub running: usize,
            /// For a pool, the threads that its lanes' jobs have.
            pub running_in_lanes: usize,
            /// Futures that have been polled and have no thread now: they wait for a wake-up, or
            /// then for their turn. They use no queue capacity.
            pub suspended: usize,
            /// Futures and streams that are unfinished, whether queued, running or suspended.
            pub futures: usize,
            /// Jobs that use queue capacity: those with no thread, and those not yet due.
            pub queued: usize,
            /// The part of `queued` that is not yet due.
            pub delayed: usize,
            /// The highest that `queued` has been.
            pub queue_high_water: usize,
            /// How long the oldest due job has waited, if any is waiting for a thread.
            #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
            pub oldest_queued_age: Option<Duration>,
            /// Slots held by permits.
            pub reserved: usize,
            /// Jobs that wait for room, and callers who wait for a permit.
            pub waiters: usize,
            /// The [bytes](crate::JobBuilder::bytes) that queued jobs, running jobs and permits declare.
            pub bytes: usize,
            /// [Keys](crate::JobBuilder::key) that have a job, a permit or a waiter now.
            pub keys: usize,
            /// How long callers wait before they leave, once an overload has shown that.
            #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
            pub patience: Option<Duration>,
            /// How long a job at the back of the queue can expect to wait. It is known under
            /// `auto_shed(true)`, and otherwise while `patience` is.
            #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
            pub expected_wait: Option<Duration>,
            /// Jobs offered, accepted or not. A refused reservation counts as a job. One that waits
            /// for room counts from when it leaves the line.
            pub submitted: u64,
            $($(#[$doc])* pub $outcome: u64,)*
            /// Attempts to start a thread that failed.
            pub thread_spawn_failures: u64,
            /// From when a job was due until it started, for jobs that started.
            pub queue_wait: Timings,
            /// How long jobs held a thread, hooks included.
            pub run_time: Timings,
            /// Thread time spent in jobs, including those still running.
            #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
            pub busy_time: Duration,
            /// For a pool, the thread time spent in its lanes' jobs.
            #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
            pub busy_time_in_lanes: Duration,
            /// The thread time that `max_threads` allowed, in nanoseconds.
            #[cfg_attr(feature = "serde", serde(skip))]
            allowed_time: u128,
            /// The time since the pool was built.
            #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
            pub elapsed: Duration,
            /// Labelled jobs, sorted by label.
            pub labels: Vec<LabelStats>,
        }

        impl Stats {
            /// Leaves empty what depends on the name, the queue's order or the thread history.
            pub(crate) fn assemble(limits: &Limits, levels: Levels, ledger: &Ledger, now: Tick) -> Self {
                Self {
                    name: String::new(),
                    lane_of: None,
                    weight: limits.weight,
                    guaranteed_threads: limits.guaranteed_threads,
                    max_queued_per_key: limits.max_queued_per_key,
                    max_running_per_key: limits.max_running_per_key,
                    max_bytes: limits.max_bytes,
                    auto_shed: limits.auto_shed(),
                    bytes: levels.bytes,
                    keys: levels.keys,
                    patience: None,
                    expected_wait: None,
                    core_threads: limits.core_threads,
                    max_threads: limits.max_threads,
                    queue_capacity: limits.queue_capacity,
                    threads: levels.threads,
                    idle: levels.idle,
                    largest_threads: 0,
                    running: levels.running,
                    running_in_lanes: levels.running_in_lanes,
                    suspended: levels.suspended,
                    futures: levels.futures,
                    max_futures: limits.max_futures,
                    queued: levels.queued,
                    delayed: levels.delayed,
                    queue_high_water: ledger.queue_high_water,
                    oldest_queued_age: None,
                    reserved: levels.reserved,
                    waiters: levels.waiters,
                    submitted: ledger.submitted,
                    $($outcome: ledger.outcomes[Outcome::$variant as usize],)*
                    thread_spawn_failures: ledger.thread_spawn_failures,
                    queue_wait: ledger.queue_wait.clone(),
                    run_time: ledger.run_time.clone(),
                    busy_time: ledger.busy_time(now),
                    busy_time_in_lanes: ledger.busy_time_in_lanes(now),
                    allowed_time: ledger.allowed_time(now),
                    elapsed: duration(now.saturating_sub(ledger.created)),
                    labels: ledger.labels.clone(),
                }
            }

            pub(crate) fn outcomes(&self) -> [(&'static str, u64); Outcome::COUNT] {
                [$((stringify!($outcome), self.$outcome),)*]
            }
        }

        impl Sub for &Stats {
            type Output = Stats;

            fn sub(self, earlier: Self) -> Stats {
                Stats {
                    submitted: self.submitted.saturating_sub(earlier.submitted),
                    $($outcome: self.$outcome.saturating_sub(earlier.$outcome),)*
                    thread_spawn_failures: self.thread_spawn_failures.saturating_sub(earlier.thread_spawn_failures),
                    queue_wait: self.queue_wait.since(&earlier.queue_wait),
                    run_time: self.run_time.since(&earlier.run_time),
                    busy_time: self.busy_time.saturating_sub(earlier.busy_time),
                    busy_time_in_lanes: self.busy_time_in_lanes.saturating_sub(earlier.busy_time_in_lanes),
                    allowed_time: self.allowed_time.saturating_sub(earlier.allowed_time),
                    elapsed: self.elapsed.saturating_sub(earlier.elapsed),
                    labels: LabelStats::since(&self.labels, &earlier.labels),
                    ..self.clone()
                }
            }
        }
    };
}

with_outcomes!(stats);

impl Stats {
    /// The sum of the outcome counters.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.execute(|| ())?;
    /// let stats = pool.stats();
    /// assert_eq!(stats.submitted, (stats.queued + stats.running + stats.suspended) as u64 + stats.finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn finished(&self) -> u64 {
        self.outcomes().iter().map(|outcome| outcome.1).sum()
    }

    /// The share of the allowed thread time that went to jobs, from 0 to 1. A pool's includes its
    /// lanes' jobs, and each moment counts with the `max_threads` of then. Most useful on an interval.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// assert_eq!(pool.stats().utilization(), 0.0);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn utilization(&self) -> f64 {
        let busy = self.busy_time.as_nanos() + self.busy_time_in_lanes.as_nanos();
        // A job and the one that runs inside its `blocking_join` both count the same time.
        (busy as f64 / self.allowed_time.max(1) as f64).min(1.0)
    }
}

impl Sub for Stats {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        &self - &earlier
    }
}

/// Serializes a duration as seconds, the unit that monitoring tools expect.
#[cfg(feature = "serde")]
pub(super) fn seconds<S: serde::Serializer>(span: &Duration, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(span.as_secs_f64())
}

#[cfg(feature = "serde")]
fn optional_seconds<S: serde::Serializer>(
    span: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&span.map(|span| span.as_secs_f64()), serializer)
}

/// `usize::MAX` fits neither TOML's integers nor JavaScript's.
#[cfg(feature = "serde")]
fn limit<S: serde::Serializer>(count: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&Some(*count).filter(|&count| count != usize::MAX), serializer)
}

#[cfg(feature = "serde")]
fn optional_limit<S: serde::Serializer>(count: &Option<usize>, to: S) -> Result<S::Ok, S::Error> {
    limit(&count.unwrap_or(usize::MAX), to)
}
