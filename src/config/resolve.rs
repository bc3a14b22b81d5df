//! From named settings to complete ones: the defaults, and the rules between settings.

use std::time::Duration;

use super::settings::{Policy, Settings};
use crate::base::clock::{NEVER, ticks};
use crate::model::BuildErrorKind::Conflict;
use crate::model::{
    BuildError, Growth, Limits, Name, PolicyKind, Shedding, StaticSettings, cpu_count,
};

const DEFAULT_NAME: &str = "offlane";
const DEFAULT_MAX_LABELS: usize = 64;
const DEFAULT_KEEP_ALIVE: Duration = Duration::from_secs(60);
const DEFAULT_QUEUE_CAPACITY: usize = 1024;
const DEFAULT_MAX_FUTURES: usize = 10_000;

/// What a preset says about the sizes that the user does not name.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Preset {
    /// A max that comes from the CPU count. It yields to all that the user names, so that settings
    /// which work on one machine work on all.
    pub(crate) host_threads: Option<usize>,
    /// The core size is the max, whatever that is.
    pub(crate) keeps_threads: bool,
    /// It turns shedding off as a named one does, but lanes do not inherit it.
    pub(crate) queue_capacity: Option<usize>,
}

/// The defaults that depend on how a pool was started. `reconfigure` does not move them, since a
/// setting that it does not name keeps its value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Defaults {
    max_threads: usize,
    max_is_from_host: bool,
    keeps_threads: bool,
    queue_capacity: Option<usize>,
    growth: Growth,
    can_spin: bool,
}

/// A pool's preset, and the host's CPU count when it was built.
#[derive(Clone, Copy, Debug)]
pub(super) struct Host {
    pub(super) preset: Preset,
    pub(super) cpus: usize,
}

impl Host {
    pub(super) fn new(preset: Preset) -> Self {
        Self { preset, cpus: cpu_count() }
    }

    /// For a pool whose code and config say `started`.
    pub(super) fn defaults(self, started: &Settings) -> Defaults {
        let named_core = started.core_threads.filter(|core| *core > 0);
        let default_max = self.preset.host_threads.or(named_core);
        Defaults {
            max_threads: default_max.unwrap_or(self.cpus.max(2)),
            max_is_from_host: self.preset.host_threads.is_some() || named_core.is_none(),
            keeps_threads: self.preset.keeps_threads,
            queue_capacity: self.preset.queue_capacity,
            growth: started.core_threads.map_or(Growth::ThreadsFirst, |_| Growth::QueueFirst),
            // With one CPU, a spinner only keeps the thread that it waits for from running.
            can_spin: self.cpus > 1 || cfg!(offlane_loom),
        }
    }
}

impl Defaults {
    pub(super) const FOR_LANE: Self = Self {
        max_threads: usize::MAX,
        max_is_from_host: false,
        keeps_threads: false,
        queue_capacity: None,
        growth: Growth::ThreadsFirst,
        can_spin: false,
    };

    /// Raises a max that comes from the host, so that `guaranteed` threads leave one for other jobs.
    pub(super) fn above(mut self, guaranteed: u128) -> Self {
        if self.max_is_from_host {
            let needed = usize::try_from(guaranteed + 1).unwrap_or(usize::MAX);
            self.max_threads = self.max_threads.max(needed);
        }
        self
    }
}

/// All the settings of a pool or a lane, complete and checked.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Resolved {
    pub(super) fixed: StaticSettings,
    pub(super) limits: Limits,
    pub(super) policy: Option<Policy>,
}

pub(super) fn name_in(named: &Settings) -> &str {
    named.name.as_deref().unwrap_or(DEFAULT_NAME)
}

pub(super) fn resolve(
    owner: &Name,
    mut named: Settings,
    defaults: Defaults,
) -> Result<Resolved, BuildError> {
    // `false` asks nothing of the threads, so a lane's config may have it.
    named.low_os_priority.take_if(|low| !*low);
    named.queue_capacity = named.queue_capacity.or(defaults.queue_capacity);
    named.check(owner)?;
    let limits = limits(&named, defaults);
    if let Some(problem) = conflict(&limits) {
        return Err(BuildError::new(Conflict, owner, problem));
    }
    let fixed = StaticSettings {
        name: name_in(&named).to_owned(),
        stack_size: named.stack_size,
        max_labels: named.max_labels.unwrap_or(DEFAULT_MAX_LABELS),
        low_os_priority: named.low_os_priority.unwrap_or(false),
        daemon: named.daemon.unwrap_or(false),
    };
    Ok(Resolved { fixed, limits, policy: named.rejection_policy })
}

fn limits(named: &Settings, defaults: Defaults) -> Limits {
    let default_max = defaults.max_threads.max(named.core_threads.unwrap_or(0));
    let max_threads = named.max_threads.unwrap_or(default_max);
    let default_core = if defaults.keeps_threads { max_threads } else { 0 };
    // While its core size is its max, a pool has no order yet that `reconfigure` should keep.
    let gets_an_order = defaults.keeps_threads && named.core_threads.is_some();
    let default_growth = if gets_an_order { Growth::QueueFirst } else { defaults.growth };
    Limits {
        core_threads: named.core_threads.unwrap_or(default_core),
        max_threads,
        keep_alive: ticks(named.keep_alive.unwrap_or(DEFAULT_KEEP_ALIVE)),
        core_timeout: named.allow_core_timeout.unwrap_or(false),
        queue_capacity: named.queue_capacity.unwrap_or(DEFAULT_QUEUE_CAPACITY),
        growth: named.growth.unwrap_or(default_growth),
        policy: named.rejection_policy.as_ref().map_or(PolicyKind::Abort, |it| it.get().kind()),
        max_queue_wait: named.max_queue_wait.map_or(NEVER, ticks),
        max_waiters: named.max_waiters.unwrap_or(usize::MAX),
        max_futures: named.max_futures.unwrap_or(DEFAULT_MAX_FUTURES),
        aging_step: named.priority_aging.map_or(NEVER, ticks),
        shed_target: named.shed_load.map_or(NEVER, ticks),
        slow_job_threshold: named.slow_job_threshold.map_or(NEVER, ticks),
        delayed_grace: named.keep_delayed_at_shutdown.map_or(0, ticks),
        spin: named.spin.unwrap_or(true) && defaults.can_spin,
        weight: named.weight.unwrap_or(1),
        guaranteed_threads: named.guaranteed_threads.unwrap_or(0),
        max_queued_per_key: named.max_queued_per_key,
        max_running_per_key: named.max_running_per_key.unwrap_or(usize::MAX),
        max_bytes: named.max_bytes.unwrap_or(usize::MAX),
        shedding: shedding(named),
    }
}

fn shedding(named: &Settings) -> Shedding {
    // Whoever names a capacity or a policy has said when jobs are refused.
    let has_own_rule = named.queue_capacity.is_some() || named.rejection_policy.is_some();
    match named.auto_shed {
        Some(true) => Shedding::AtSubmission,
        None if !has_own_rule => Shedding::AtFirstPoll,
        _ => Shedding::Off,
    }
}

fn conflict(limits: &Limits) -> Option<String> {
    let max = limits.max_threads;
    let sizes =
        [("core_threads", limits.core_threads), ("guaranteed_threads", limits.guaranteed_threads)];
    if let Some((key, size)) = sizes.into_iter().find(|(_, size)| *size > max) {
        return Some(format!(
            "{key} ({size}) is above max_threads ({max}); lower {key} or raise max_threads"
        ));
    }
    let problem =
        "allow_core_timeout needs a keep_alive above zero; set one, or turn allow_core_timeout off";
    (limits.core_timeout && limits.keep_alive == 0).then(|| problem.to_owned())
}
