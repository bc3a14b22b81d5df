//! Words for scripting a world.

use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, Limits, PolicyKind, Shedding};

pub(super) const MS: Tick = 1_000_000;
pub(super) const SECOND: Tick = 1_000 * MS;
pub(super) const KEEP_ALIVE: Tick = 60 * SECOND;

pub(super) fn threads_first(max_threads: usize, queue_capacity: usize) -> Limits {
    Limits {
        core_threads: 0,
        max_threads,
        keep_alive: KEEP_ALIVE,
        core_timeout: false,
        queue_capacity,
        growth: Growth::ThreadsFirst,
        policy: PolicyKind::Abort,
        max_queue_wait: NEVER,
        max_waiters: usize::MAX,
        max_futures: usize::MAX,
        aging_step: NEVER,
        shed_target: NEVER,
        slow_job_threshold: NEVER,
        delayed_grace: 0,
        spin: false,
        weight: 1,
        guaranteed_threads: 0,
        max_queued_per_key: None,
        max_running_per_key: usize::MAX,
        max_bytes: usize::MAX,
        shedding: Shedding::Off,
    }
}
