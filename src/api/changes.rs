//! The live settings that a user has named, and the defaults for the rest.

use std::time::Duration;

use crate::base::clock::{NEVER, ticks};
use crate::model::{Growth, HostSizes, Limits, PolicyKind, cpu_count};
use crate::runtime::RejectionPolicy;

const DEFAULT_QUEUE_CAPACITY: usize = 1024;
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) core_threads: Option<usize>,
    pub(crate) max_threads: Option<usize>,
    /// A preset's sizes, for whichever of the two above is not named.
    pub(crate) from_host: HostSizes,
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
    pub(crate) weight: Option<u32>,
    pub(crate) guaranteed_threads: Option<usize>,
    pub(crate) max_queued_per_key: Option<usize>,
    pub(crate) max_running_per_key: Option<usize>,
    pub(crate) max_bytes: Option<usize>,
    pub(crate) auto_shed: Option<bool>,
}

impl Changes {
    /// These settings, with defaults for the rest.
    pub(crate) fn over_defaults(&self) -> Limits {
        let core_threads = self.core_threads.unwrap_or(0);
        let default_max = || (core_threads == 0).then(|| cpu_count().max(2));
        self.over(Limits {
            core_threads,
            max_threads: core_threads,
            from_host: HostSizes { max: self.from_host.max.or_else(default_max), ..self.from_host },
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
            weight: 1,
            guaranteed_threads: 0,
            max_queued_per_key: None,
            max_running_per_key: usize::MAX,
            max_bytes: usize::MAX,
            auto_shed: false,
        })
    }

    /// These settings, with `base` for the rest.
    pub(crate) fn over(&self, base: Limits) -> Limits {
        let from_host = HostSizes {
            core: base.from_host.core.filter(|_| self.core_threads.is_none()),
            max: base.from_host.max.filter(|_| self.max_threads.is_none()),
        };
        let core = from_host.core.or(self.core_threads).unwrap_or(base.core_threads);
        let max = from_host.max.or(self.max_threads).unwrap_or(base.max_threads);
        Limits {
            core_threads: if from_host.core.is_some() { core.min(max) } else { core },
            max_threads: if from_host.max.is_some() { max.max(core) } else { max },
            from_host,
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
            weight: self.weight.unwrap_or(base.weight),
            guaranteed_threads: self.guaranteed_threads.unwrap_or(base.guaranteed_threads),
            max_queued_per_key: self.max_queued_per_key.or(base.max_queued_per_key),
            max_running_per_key: self.max_running_per_key.unwrap_or(base.max_running_per_key),
            max_bytes: self.max_bytes.unwrap_or(base.max_bytes),
            auto_shed: self.auto_shed.unwrap_or(base.auto_shed),
        }
    }
}
