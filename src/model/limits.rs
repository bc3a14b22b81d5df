//! The settings in force.

use std::num::NonZeroUsize;

use crate::base::clock::Tick;

pub(crate) fn cpu_count() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The order in which a pool uses more threads and its queue.
///
/// ```
/// use offlane::{Growth, ThreadPoolExecutor};
///
/// // Keeps two threads once started, and goes up to eight before anything queues.
/// let pool = ThreadPoolExecutor::builder().core_threads(2).max_threads(8).growth(Growth::ThreadsFirst).build()?;
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Growth {
    /// The JDK's order: a new thread below core, then the queue, then a new thread up to max.
    QueueFirst,
    /// tokio's order: an idle thread, then a new thread up to max, then the queue.
    ThreadsFirst,
}

/// A policy without its user code, for the state machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PolicyKind {
    Abort,
    CallerRuns,
    Discard,
    DiscardOldest,
    Custom,
}

/// The settings that last for a pool's life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StaticSettings {
    pub(crate) name: String,
    pub(crate) stack_size: Option<usize>,
    pub(crate) max_labels: usize,
    pub(crate) low_os_priority: bool,
    pub(crate) daemon: bool,
}

/// Whether and when a job is refused because its caller would leave before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shedding {
    Off,
    /// The default. The job's handle is refused when it is first polled, so that a refusal always
    /// has a listener.
    AtFirstPoll,
    /// `auto_shed(true)`. The policy applies, and a queued job whose caller has left is dropped.
    AtSubmission,
}

/// The settings that can change while a pool runs. `NEVER` switches a timed one off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub(crate) core_threads: usize,
    pub(crate) max_threads: usize,
    pub(crate) keep_alive: Tick,
    pub(crate) core_timeout: bool,
    pub(crate) queue_capacity: usize,
    pub(crate) growth: Growth,
    pub(crate) policy: PolicyKind,
    pub(crate) max_queue_wait: Tick,
    pub(crate) max_waiters: usize,
    /// Futures and streams that may be unfinished at once, the suspended ones included.
    pub(crate) max_futures: usize,
    pub(crate) aging_step: Tick,
    pub(crate) shed_target: Tick,
    pub(crate) slow_job_threshold: Tick,
    pub(crate) delayed_grace: Tick,
    pub(crate) spin: bool,
    pub(crate) weight: u32,
    pub(crate) guaranteed_threads: usize,
    /// `None` is the rule that leaves a key as many places as are free.
    pub(crate) max_queued_per_key: Option<usize>,
    pub(crate) max_running_per_key: usize,
    pub(crate) max_bytes: usize,
    pub(crate) shedding: Shedding,
}

impl Limits {
    /// Whether the user turned `auto_shed` on.
    pub(crate) fn auto_shed(&self) -> bool {
        self.shedding == Shedding::AtSubmission
    }

    /// The JDK's trap: the queue never fills, so the pool never grows past core.
    pub(crate) fn max_is_unreachable(&self) -> bool {
        self.growth == Growth::QueueFirst
            && self.queue_capacity == usize::MAX
            && self.max_threads > self.core_threads.max(1)
    }
}
