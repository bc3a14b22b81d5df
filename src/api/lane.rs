//! Lanes: making one, and which settings belong to a lane and which to its pool.

use std::sync::Arc;

use super::{Builder, Changes, ThreadPoolExecutor};
use crate::model::{BuildError, BuildErrorKind, Name, StaticSettings};
use crate::runtime::Hooks;

impl ThreadPoolExecutor {
    /// Starts a lane: a pool of its own in all but its threads, which it shares with this pool and
    /// its other lanes. So subsystems get separate limits, and together never run more jobs than
    /// this pool's `max_threads`.
    ///
    /// A lane has its own queue, policy, job hooks, stats and shutdown, and takes none of those
    /// from the pool. Its [`max_threads`](Builder::max_threads) caps its running jobs; by default
    /// it may use all the threads. Busy lanes share thread time by [`weight`](Builder::weight), and
    /// the pool's own jobs are a lane of weight 1.
    ///
    /// A lane keeps its pool open. Shutting the pool down ends its lanes too.
    ///
    /// [`build`](Builder::build) refuses settings that belong to the threads, a lane of a lane,
    /// and a lane of a pool that has shut down.
    ///
    /// ```
    /// let cpu = offlane::Builder::fixed(4).name("cpu").build()?;
    /// let thumbs = cpu.lane("thumbs").max_threads(2).queue_capacity(64).build()?;
    /// let login = cpu.lane("login").weight(3).guaranteed_threads(1).build()?;
    /// assert_eq!(login.submit(|| 6 * 7).blocking_join()?, 42);
    /// assert_eq!((login.stats().completed, thumbs.stats().completed), (1, 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lane(&self, name: impl Into<String>) -> Builder {
        let mut builder = Builder::new().name(name).max_threads(usize::MAX);
        builder.parent = Some(Arc::clone(&self.owner));
        builder
    }
}

fn first_named<const N: usize>(settings: [(&'static str, bool); N]) -> Option<&'static str> {
    settings.into_iter().find(|setting| setting.1).map(|setting| setting.0)
}

fn refuse_on_lane(name: &Name, setting: Option<&str>) -> Result<(), BuildError> {
    let Some(setting) = setting.filter(|_| name.pool().is_some()) else { return Ok(()) };
    let problem =
        format!("{setting} belongs to the threads, which lanes share; set it on the pool");
    Err(BuildError::new(BuildErrorKind::NotAllowed, name, problem))
}

impl Changes {
    /// Refuses a pool's setting on a lane, and a lane's on a pool.
    pub(super) fn check_place(&self, name: &Name) -> Result<(), BuildError> {
        let of_threads = first_named([
            ("core_threads", self.core_threads.is_some()),
            ("keep_alive", self.keep_alive.is_some()),
            ("allow_core_timeout", self.allow_core_timeout.is_some()),
            ("growth", self.growth.is_some()),
            ("spin", self.spin.is_some()),
        ]);
        refuse_on_lane(name, of_threads)?;
        let of_lanes = first_named([
            ("weight", self.weight.is_some()),
            ("guaranteed_threads", self.guaranteed_threads.is_some()),
        ]);
        let Some(setting) = of_lanes.filter(|_| name.pool().is_none()) else { return Ok(()) };
        let problem =
            format!("{setting} is for lanes, and this is a pool; set it on one of its lanes");
        Err(BuildError::new(BuildErrorKind::NotAllowed, name, problem))
    }
}

/// Refuses a lane that has one of the threads' lasting settings or hooks.
pub(super) fn check_static_place(
    name: &Name,
    settings: &StaticSettings,
    hooks: &Hooks,
) -> Result<(), BuildError> {
    let of_threads = first_named([
        ("stack_size", settings.stack_size.is_some()),
        ("low_os_priority", settings.low_os_priority),
        ("daemon", settings.daemon),
        ("thread_spawner", hooks.threads.spawner.is_some()),
        ("on_thread_start", hooks.threads.start.is_some()),
        ("on_thread_stop", hooks.threads.stop.is_some()),
    ]);
    refuse_on_lane(name, of_threads)
}
