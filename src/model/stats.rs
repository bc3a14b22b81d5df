//! One consistent snapshot of a pool.

use std::ops::Sub;
use std::time::Duration;

use super::{LabelStats, Ledger, Levels, Limits, Timings};

/// Lists the outcomes once, for the fields, the subtraction and the reports.
macro_rules! stats {
    ($($(#[$doc:meta])* $outcome:ident = $variant:ident,)*) => {
        /// A pool at one instant, from [`stats`](crate::ThreadPoolExecutor::stats).
        ///
        /// In every snapshot, `submitted` = `queued` + `running` + [`finished()`](Self::finished).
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
            /// How long callers wait before they leave, while `auto_shed` goes by that.
            #[cfg_attr(feature = "serde", serde(serialize_with = "optional_seconds"))]
            pub patience: Option<Duration>,
            /// Under `auto_shed`, how long a job at the back of the queue can expect to wait.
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
            /// The time since the pool was built.
            #[cfg_attr(feature = "serde", serde(serialize_with = "seconds"))]
            pub elapsed: Duration,
            /// Labelled jobs, sorted by label.
            pub labels: Vec<LabelStats>,
        }

        /// How a job left the pool's books. Each job has exactly one (invariant 8).
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Outcome {
            $($variant,)*
        }

        impl Outcome {
            pub(crate) const NAMES: &[&str] = &[$(stringify!($outcome),)*];
            pub(crate) const COUNT: usize = Self::NAMES.len();
        }

        impl Stats {
            /// Leaves empty what depends on the clock, the name or the thread history.
            pub(crate) fn assemble(limits: &Limits, levels: Levels, ledger: &Ledger) -> Self {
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
                    busy_time: Duration::ZERO,
                    elapsed: Duration::ZERO,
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
                    elapsed: self.elapsed.saturating_sub(earlier.elapsed),
                    labels: LabelStats::since(&self.labels, &earlier.labels),
                    ..self.clone()
                }
            }
        }
    };
}

stats! {
    /// Outcome: ran on a worker and returned.
    completed = Completed,
    /// Outcome: panicked on a worker.
    panicked = Panicked,
    /// Outcome: aborted before it started, or left by its caller under `auto_shed`.
    aborted = Aborted,
    /// Outcome: refused with `QueueFull`.
    rejected = Rejected,
    /// Outcome: dropped by the `Discard` policy.
    discarded = Discarded,
    /// Outcome: pushed out by the `DiscardOldest` policy.
    evicted = Evicted,
    /// Outcome: did not start within its `max_queue_wait` or by its deadline.
    expired = Expired,
    /// Outcome: dropped from the queue by `shed_load` or `auto_shed`.
    shed = Shed,
    /// Outcome: came after shutdown, or was not due at shutdown.
    shut_down = ShutDown,
    /// Outcome: no thread could be started for it.
    spawn_failed = SpawnFailed,
    /// Outcome: run by its submitter under the `CallerRuns` policy.
    caller_ran = CallerRan,
    /// Outcome: given to the custom rejection handler.
    delegated = Delegated,
    /// Outcome: returned by `shutdown_now`.
    drained = Drained,
}

impl Stats {
    /// The sum of the outcome counters.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.execute(|| ())?;
    /// let stats = pool.stats();
    /// assert_eq!(stats.submitted, (stats.queued + stats.running) as u64 + stats.finished());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn finished(&self) -> u64 {
        self.outcomes().iter().map(|outcome| outcome.1).sum()
    }

    /// `busy_time` as a share of what `max_threads` could have given in `elapsed`. Most useful on
    /// an interval. It can pass 1 after `max_threads` was lowered, or while jobs join each other.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// assert_eq!(pool.stats().utilization(), 0.0);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn utilization(&self) -> f64 {
        if self.elapsed.is_zero() {
            return 0.0;
        }
        self.busy_time.div_duration_f64(self.elapsed) / self.max_threads as f64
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
