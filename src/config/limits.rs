//! The settings in force, their defaults and their validation.

use std::num::NonZeroUsize;
use std::time::Duration;

use super::{BuildError, Growth, PolicyKind, RejectionPolicy};
use crate::clock::{NEVER, Tick, ticks};

const DEFAULT_QUEUE_CAPACITY: usize = 1024;
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(60);
const DEFAULT_MAX_LABELS: usize = 64;

pub(crate) fn cpu_count() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// The settings that last for a pool's life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fixed {
    pub(crate) name: String,
    pub(crate) stack_size: Option<usize>,
    pub(crate) max_labels: usize,
}

impl Default for Fixed {
    fn default() -> Self {
        Self { name: "offlane".to_owned(), stack_size: None, max_labels: DEFAULT_MAX_LABELS }
    }
}

impl Fixed {
    pub(crate) fn validate(&self) -> Result<(), BuildError> {
        if self.name.contains('\0') {
            return Err(BuildError::new(
                &self.name,
                "name contains a NUL, which a thread's name cannot; remove it",
            ));
        }
        Ok(())
    }
}

/// The settings that can change while a pool runs. [`NEVER`] switches a timed one off.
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
    pub(crate) aging_step: Tick,
    pub(crate) shed_target: Tick,
    pub(crate) slow_job_threshold: Tick,
    pub(crate) delayed_grace: Tick,
    pub(crate) spin: bool,
}

impl Limits {
    pub(crate) fn validate(&self, pool: &str) -> Result<(), BuildError> {
        let refuse = |problem: &str| Err(BuildError::new(pool, problem));
        let (core, max) = (self.core_threads, self.max_threads);
        if max == 0 {
            return refuse("max_threads is 0, so no job could run; set it to 1 or more");
        }
        if core > max {
            return refuse(&format!(
                "core_threads ({core}) is above max_threads ({max}); lower core_threads or raise max_threads"
            ));
        }
        if self.core_timeout && self.keep_alive == 0 {
            return refuse(
                "allow_core_timeout needs a keep_alive above zero; set one, or turn allow_core_timeout off",
            );
        }
        let spans = [
            ("max_queue_wait", self.max_queue_wait),
            ("priority_aging", self.aging_step),
            ("shed_load", self.shed_target),
            ("slow_job_threshold", self.slow_job_threshold),
        ];
        match spans.into_iter().find(|span| span.1 == 0) {
            Some((setting, _)) => {
                refuse(&format!("{setting} is zero; set a duration above zero, or leave it unset"))
            }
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

/// The live settings that a user has named.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) core_threads: Option<usize>,
    pub(crate) max_threads: Option<usize>,
    pub(crate) keep_alive: Option<Duration>,
    pub(crate) allow_core_timeout: Option<bool>,
    pub(crate) queue_capacity: Option<usize>,
    pub(crate) growth: Option<Growth>,
    pub(crate) rejection_policy: Option<RejectionPolicy>,
    pub(crate) max_queue_wait: Option<Duration>,
    pub(crate) max_waiters: Option<usize>,
    pub(crate) priority_aging: Option<Duration>,
    pub(crate) shed_load: Option<Duration>,
    pub(crate) slow_job_threshold: Option<Duration>,
    pub(crate) keep_delayed_at_shutdown: Option<Duration>,
    pub(crate) spin: Option<bool>,
}

impl Changes {
    /// These settings, with defaults for the rest.
    pub(crate) fn over_defaults(&self) -> Limits {
        let core_threads = self.core_threads.unwrap_or(0);
        self.over(Limits {
            core_threads,
            max_threads: if core_threads > 0 { core_threads } else { cpu_count().max(2) },
            keep_alive: ticks(DEFAULT_KEEP_ALIVE),
            core_timeout: false,
            queue_capacity: DEFAULT_QUEUE_CAPACITY,
            growth: if self.core_threads.is_some() {
                Growth::QueueFirst
            } else {
                Growth::ThreadsFirst
            },
            policy: PolicyKind::Abort,
            max_queue_wait: NEVER,
            max_waiters: usize::MAX,
            aging_step: NEVER,
            shed_target: NEVER,
            slow_job_threshold: NEVER,
            delayed_grace: 0,
            spin: true,
        })
    }

    /// These settings, with `base` for the rest.
    pub(crate) fn over(&self, base: Limits) -> Limits {
        Limits {
            core_threads: self.core_threads.unwrap_or(base.core_threads),
            max_threads: self.max_threads.unwrap_or(base.max_threads),
            keep_alive: self.keep_alive.map_or(base.keep_alive, ticks),
            core_timeout: self.allow_core_timeout.unwrap_or(base.core_timeout),
            queue_capacity: self.queue_capacity.unwrap_or(base.queue_capacity),
            growth: self.growth.unwrap_or(base.growth),
            policy: self.rejection_policy.as_ref().map_or(base.policy, RejectionPolicy::kind),
            max_queue_wait: self.max_queue_wait.map_or(base.max_queue_wait, ticks),
            max_waiters: self.max_waiters.unwrap_or(base.max_waiters),
            aging_step: self.priority_aging.map_or(base.aging_step, ticks),
            shed_target: self.shed_load.map_or(base.shed_target, ticks),
            slow_job_threshold: self.slow_job_threshold.map_or(base.slow_job_threshold, ticks),
            delayed_grace: self.keep_delayed_at_shutdown.map_or(base.delayed_grace, ticks),
            spin: self.spin.unwrap_or(base.spin),
        }
    }
}
