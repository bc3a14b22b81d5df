//! The settings that both the builder and a live reconfiguration take.

use std::time::Duration;

use super::{Builder, Changes};
use crate::model::Growth;
use crate::runtime::RejectionPolicy;

/// Changes to a live pool, given to [`reconfigure`](crate::ThreadPoolExecutor::reconfigure).
/// A setting that is not named keeps its value.
///
/// ```
/// let pool = offlane::Builder::fixed(2).build()?;
/// pool.reconfigure(|change| change.core_threads(4).max_threads(8))?;
/// assert_eq!(pool.stats().max_threads, 8);
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Reconfiguration {
    pub(super) changes: Changes,
}

/// Defines each setter on both types, with an example made from the call in brackets.
macro_rules! live_settings {
    (for $builder:literal; $($(#[$doc:meta])* fn $name:ident($($argument:ident: $kind:ty)?) [$example:literal] sets $field:ident = $value:expr;)*) => {
        impl Builder {$(
            $(#[$doc])*
            ///
            /// ```
            /// # use {offlane::*, std::time::Duration};
            #[doc = concat!("let pool = ", $builder, ".", stringify!($name), "(", $example, ").build()?;")]
            /// # Ok::<(), BuildError>(())
            /// ```
            pub fn $name(mut self $(, $argument: $kind)?) -> Self {
                self.changes.$field = Some($value);
                self
            }
        )*}

        impl Reconfiguration {$(
            #[doc = concat!("Changes [`Builder::", stringify!($name), "`].")]
            ///
            /// ```
            /// # use {offlane::*, std::time::Duration};
            #[doc = concat!("# let pool = ", $builder, ".build()?;")]
            #[doc = concat!("pool.reconfigure(|change| change.", stringify!($name), "(", $example, "))?;")]
            /// # Ok::<(), BuildError>(())
            /// ```
            pub fn $name(mut self $(, $argument: $kind)?) -> Self {
                self.changes.$field = Some($value);
                self
            }
        )*}
    };
}

live_settings! {
    for "ThreadPoolExecutor::builder()";

    /// How many threads stay when idle. They start with the first jobs, not at once. Default: 0.
    ///
    /// Setting it on the builder also makes [`Growth::QueueFirst`] the default, and this number
    /// (if above 0) the default for [`max_threads`](Self::max_threads).
    fn core_threads(count: usize) ["2"] sets core_threads = count;

    /// The most jobs that run at once. `usize::MAX` means no limit. Default: the core size if that
    /// is above 0, else the CPU count and at least 2. For a lane, all of its pool's threads.
    fn max_threads(count: usize) ["8"] sets max_threads = count;

    /// How long a thread above the core size stays idle before it exits. `Duration::MAX` means for
    /// ever. Default: 60 s.
    fn keep_alive(idle_time: Duration) ["Duration::from_secs(30)"] sets keep_alive = idle_time;

    /// Lets the keep-alive apply to core threads too, so that an idle pool has none. Default: off.
    fn allow_core_timeout(allowed: bool) ["true"] sets allow_core_timeout = allowed;

    /// How many jobs may wait for a thread, delayed jobs included. Nothing is allocated up front.
    /// 0 is a direct hand-off: a job is accepted only if a thread can take it. Default: 1,024.
    fn queue_capacity(jobs: usize) ["64"] sets queue_capacity = jobs;

    /// Removes the queue's limit. Overload then shows as memory and latency, never as an error,
    /// and under [`Growth::QueueFirst`] the pool never grows past its core size.
    fn unbounded_queue() [""] sets queue_capacity = usize::MAX;

    /// Whether more threads or the queue are used first. Default: [`Growth::QueueFirst`] if
    /// [`core_threads`](Self::core_threads) is set, else [`Growth::ThreadsFirst`].
    fn growth(order: Growth) ["Growth::ThreadsFirst"] sets growth = order;

    /// What happens to a job that does not fit. Default: [`RejectionPolicy::Abort`].
    fn rejection_policy(policy: RejectionPolicy) ["RejectionPolicy::Discard"] sets rejection_policy = policy;

    /// A job that has been due this long without starting gives
    /// [`Expired`](crate::ErrorKind::Expired), even while every worker is stuck. Default:
    /// `Duration::MAX`, no limit.
    fn max_queue_wait(limit: Duration) ["Duration::from_millis(250)"] sets max_queue_wait = limit;

    /// How many jobs may [wait for room](crate::JobBuilder::wait_for_room) and callers for a
    /// [permit](crate::ThreadPoolExecutor::reserve). More get [`QueueFull`](crate::ErrorKind::QueueFull). Default: no limit.
    fn max_waiters(callers: usize) ["1000"] sets max_waiters = callers;

    /// Raises a queued job by one priority level for each `step` that it has waited, so that no
    /// job starves. Default: `Duration::MAX`, strict priorities.
    fn priority_aging(step: Duration) ["Duration::from_millis(100)"] sets priority_aging = step;

    /// Keeps waits near `target_wait` under lasting overload, whatever the queue's capacity.
    /// Default: `Duration::MAX`, off.
    ///
    /// Once the oldest queued job has been over the target for ten times the target without a
    /// break, every job that is over it gives [`Expired`](crate::ErrorKind::Expired), until the
    /// overload ends. A burst that drains sooner loses nothing. Jobs that came through a permit or
    /// bypassed the queue limit are never shed.
    fn shed_load(target_wait: Duration) ["Duration::from_millis(5)"] sets shed_load = target_wait;

    /// Reports a job that has run this long, once and while it still runs, through a warning event
    /// and [`on_slow_job`](Self::on_slow_job). Default: `Duration::MAX`, off.
    fn slow_job_threshold(run_time: Duration) ["Duration::from_secs(5)"] sets slow_job_threshold = run_time;

    /// At [`shutdown`](crate::ThreadPoolExecutor::shutdown), delayed jobs that fall due within
    /// `grace` stay, run on time and hold up termination. The others give
    /// [`ShutDown`](crate::ErrorKind::ShutDown). A periodic job's next run counts as a delayed
    /// job, and is its last. Default: zero. `Duration::MAX` keeps them all.
    fn keep_delayed_at_shutdown(grace: Duration) ["Duration::from_secs(2)"] sets keep_delayed_at_shutdown = grace;

    /// While jobs come and go within microseconds, lets one idle worker spin for up to 50 µs, and a
    /// handle spin for up to 12 µs or keep waking its own task for up to 40 µs. An idle pool never
    /// spins, nor does a process with one CPU. Default: on.
    fn spin(enabled: bool) ["false"] sets spin = enabled;

    /// The most jobs that one [key](crate::JobBuilder::key) may have queued. Default: a key may
    /// queue while it has fewer jobs queued than the queue has free places, so that a flood gets
    /// half and a quiet key finds room.
    fn max_queued_per_key(jobs: usize) ["16"] sets max_queued_per_key = jobs;

    /// The most jobs that one [key](crate::JobBuilder::key) may run at once. With 1, its jobs of
    /// one priority run one at a time and in order, while other keys use the other threads.
    /// Default: no limit.
    fn max_running_per_key(jobs: usize) ["1"] sets max_running_per_key = jobs;

    /// The most [bytes](crate::JobBuilder::bytes) that queued and running jobs may declare together.
    /// Past it the pool is full. A job that is larger still is admitted when no other holds bytes.
    /// Default: no limit.
    fn max_bytes(bytes: usize) ["256 << 20"] sets max_bytes = bytes;

    /// Survives overload with no number to tune, by learning how long callers wait. Default: off.
    ///
    /// A handle that was polled and is then dropped takes its job out of the queue. One that was
    /// never polled, and `execute`, still detach. When many callers leave, a job that could expect
    /// to wait for too large a part of their patience is refused, as if the queue were full, and
    /// awaited jobs that would end too late give [`Expired`](crate::ErrorKind::Expired).
    ///
    /// A burst from patient callers loses nothing, and a few hasty callers cost the others nothing.
    /// What was learnt fades within 2 s of the overload's end.
    fn auto_shed(enabled: bool) ["true"] sets auto_shed = enabled;
}

live_settings! {
    for r#"Builder::fixed(2).build()?.lane("login")"#;

    /// A [lane](crate::ThreadPoolExecutor::lane)'s share of thread time while other lanes are busy
    /// too. A lane that rested has no credit to spend. Default: 1, as for the pool's own jobs.
    fn weight(share: u32) ["3"] sets weight = share;

    /// How many of the pool's threads are kept for this [lane](crate::ThreadPoolExecutor::lane).
    /// They are never lent, since a job cannot be preempted, and start whatever the growth order.
    /// If the guarantees take every thread, the pool and its other lanes refuse jobs. Default: 0.
    fn guaranteed_threads(count: usize) ["1"] sets guaranteed_threads = count;
}
