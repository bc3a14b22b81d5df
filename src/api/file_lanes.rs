//! A config's entries for lanes: checking them, and finding those that no lane matches.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::file_state::FileState;
use super::lane::check_static_place;
use super::{Changes, PoolConfig, ThreadPoolExecutor};
use crate::base::contain::Contained;
use crate::model::{BuildError, BuildErrorKind, Name, StaticSettings};
use crate::runtime::{Events, Hooks};

/// How many of a pool's lanes an error lists.
const LISTED_LANES: usize = 16;

impl ThreadPoolExecutor {
    /// Says whether each entry in the `lanes` of `config` names a lane of this pool. Call it once
    /// the lanes are built, and before a [`reload`](Self::reload), to make a misspelt name an error.
    ///
    /// Otherwise such an entry waits for a lane of its name, and gets a warning event when the pool
    /// starts its first thread and at each reload.
    ///
    /// # Errors
    ///
    /// If an entry has no lane. The error names it, and the lanes that there are.
    ///
    /// ```
    /// let config: offlane::PoolConfig = toml::from_str("[lanes.thumb]\nweight = 3")?;
    /// let cpu = offlane::Builder::cpu_bound().config(&config).build()?;
    /// let thumbs = cpu.lane("thumbs").build()?;
    /// assert!(cpu.check_lanes(&config).unwrap_err().to_string().contains(r#"lane "thumb""#));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn check_lanes(&self, config: &PoolConfig) -> Result<(), BuildError> {
        let name = &self.pool().common.name;
        config.refuse_lanes_of_lane(name)?;
        let in_force = self.owner.file.lock();
        let lanes = in_force.lanes();
        let unused = in_force.unused_in(config, &lanes);
        drop(in_force);
        let Some(entry) = unused.first() else { return Ok(()) };
        let listed = Vec::from_iter(lanes.iter().take(LISTED_LANES).map(Self::name));
        let more = if lanes.len() > LISTED_LANES { " and more" } else { "" };
        let problem = format!(
            "the config has settings for lane {entry:?}, but the pool's lanes are {listed:?}{more}; \
             correct the name, or remove the entry"
        );
        Err(BuildError::new(BuildErrorKind::NotAllowed, name, problem))
    }
}

impl PoolConfig {
    /// Refuses the entries that no lane could be built with, so that the error does not wait for
    /// a lane that is built late. `owner` is the pool or lane that is given this config.
    pub(super) fn check_entries(&self, owner: &Name) -> Result<(), BuildError> {
        self.refuse_lanes_of_lane(owner)?;
        self.entries().try_for_each(|(lane, entry)| {
            let name = Name::new(lane, Some(owner));
            let settings = StaticSettings { name: lane.to_owned(), ..StaticSettings::default() };
            let changes = Changes { max_threads: Some(usize::MAX), ..Changes::default() };
            let (settings, changes) = entry.over(&(settings, changes));
            if settings.name != lane {
                let problem = "name differs from the lane's key in `lanes`; remove it";
                return Err(BuildError::new(BuildErrorKind::NotAllowed, &name, problem));
            }
            check_static_place(&name, &settings, &Hooks::default())?;
            changes.check_place(&name)?;
            settings.validate(&name)?;
            changes.over_defaults().validate(&name)
        })
    }

    fn refuse_lanes_of_lane(&self, owner: &Name) -> Result<(), BuildError> {
        if owner.pool().is_none() || self.entries().next().is_none() {
            return Ok(());
        }
        let problem = "the config has `lanes`, but a lane has no lanes; give it to the pool";
        Err(BuildError::new(BuildErrorKind::NotAllowed, owner, problem))
    }
}

impl FileState {
    /// For a pool or lane that is about to be built. Returns the hooks to build it with.
    pub(super) fn for_new(
        name: &Name,
        config: &PoolConfig,
        mut hooks: Hooks,
    ) -> Result<(Self, Hooks), BuildError> {
        config.check_entries(name)?;
        let file = Self::new(config);
        if config.entries().next().is_some() {
            file.warn_at_first_thread(name, &mut hooks);
        }
        Ok((file, hooks))
    }

    pub(super) fn warn_of_unused_entries(&self, pool: &str) {
        let unused = self.lock().unused.clone();
        unused.iter().for_each(|lane| Events::new(&Name::new(lane, Some(pool))).unknown_lane());
    }

    /// Lanes are built after their pool, so the first sign that all are there is that work begins.
    fn warn_at_first_thread(&self, pool: &str, hooks: &mut Hooks) {
        let (file, pool, has_warned) = (self.clone(), pool.to_owned(), AtomicBool::new(false));
        let users_hook = hooks.threads.start.take();
        hooks.threads.start = Some(Contained::new(Box::new(move |index| {
            if !has_warned.swap(true, Relaxed) {
                file.warn_of_unused_entries(&pool);
            }
            users_hook.as_ref().inspect(|hook| hook(index));
        })));
    }
}
