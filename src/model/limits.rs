//! The settings in force, and their validation.

use std::num::NonZeroUsize;

use super::BuildErrorKind::{Conflict, InvalidValue, NotAllowed};
use super::{BuildError, Name};
use crate::base::clock::Tick;

const DEFAULT_MAX_LABELS: usize = 64;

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

impl Default for StaticSettings {
    fn default() -> Self {
        Self {
            name: "offlane".to_owned(),
            stack_size: None,
            max_labels: DEFAULT_MAX_LABELS,
            low_os_priority: false,
            daemon: false,
        }
    }
}

impl StaticSettings {
    pub(crate) fn validate(&self, name: &Name) -> Result<(), BuildError> {
        if self.name.contains('\0') {
            let problem = "name contains a NUL, which a thread's name cannot; remove it";
            return Err(BuildError::new(InvalidValue, name, problem));
        }
        if self.low_os_priority && !cfg!(feature = "os-priority") {
            let problem = "low_os_priority needs offlane's feature `os-priority`; \
                           turn the feature on, or remove the setting";
            return Err(BuildError::new(NotAllowed, name, problem));
        }
        Ok(())
    }
}

/// The sizes that came from the CPU count. Each yields to a size that the user names, so that
/// settings which work on one machine work on all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct HostSizes {
    pub(crate) core: Option<usize>,
    pub(crate) max: Option<usize>,
}

/// The settings that can change while a pool runs. `NEVER` switches a timed one off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub(crate) core_threads: usize,
    pub(crate) max_threads: usize,
    pub(crate) from_host: HostSizes,
    pub(crate) keep_alive: Tick,
    pub(crate) core_timeout: bool,
    pub(crate) queue_capacity: usize,
    pub(crate) growth: Growth,
    pub(crate) policy: PolicyKind,
    pub(crate) max_queue_wait: Tick,
    pub(crate) max_waiters: usize,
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
    pub(crate) auto_shed: bool,
}

impl Limits {
    pub(crate) fn validate(&self, pool: &Name) -> Result<(), BuildError> {
        let refuse = |kind, problem: &str| Err(BuildError::new(kind, pool, problem));
        let (core, max) = (self.core_threads, self.max_threads);
        if max == 0 {
            return refuse(
                InvalidValue,
                "max_threads is 0, so no job could run; set it to 1 or more",
            );
        }
        if core > max {
            return refuse(
                Conflict,
                &format!(
                    "core_threads ({core}) is above max_threads ({max}); lower core_threads or raise max_threads"
                ),
            );
        }
        if self.core_timeout && self.keep_alive == 0 {
            return refuse(
                Conflict,
                "allow_core_timeout needs a keep_alive above zero; set one, or turn allow_core_timeout off",
            );
        }
        let counts = [
            ("weight", self.weight as usize),
            ("max_running_per_key", self.max_running_per_key),
            ("max_bytes", self.max_bytes),
        ];
        if let Some((setting, _)) = counts.into_iter().find(|count| count.1 == 0) {
            let problem = format!("{setting} is 0; set it to 1 or more, or leave it unset");
            return refuse(InvalidValue, &problem);
        }
        let guaranteed = self.guaranteed_threads;
        if guaranteed > max {
            return refuse(
                Conflict,
                &format!(
                    "guaranteed_threads ({guaranteed}) is above max_threads ({max}); lower guaranteed_threads or raise max_threads"
                ),
            );
        }
        let spans = [
            ("max_queue_wait", self.max_queue_wait),
            ("priority_aging", self.aging_step),
            ("shed_load", self.shed_target),
            ("slow_job_threshold", self.slow_job_threshold),
        ];
        match spans.into_iter().find(|span| span.1 == 0) {
            Some((setting, _)) => refuse(
                InvalidValue,
                &format!("{setting} is zero; set a duration above zero, or leave it unset"),
            ),
            None => Ok(()),
        }
    }

    /// The JDK's trap: the queue never fills, so the pool never grows past core.
    pub(crate) fn max_is_unreachable(&self) -> bool {
        self.growth == Growth::QueueFirst
            && self.queue_capacity == usize::MAX
            && self.max_threads > self.core_threads.max(1)
    }
}
