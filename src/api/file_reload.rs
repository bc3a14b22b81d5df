//! Applying a config to a live pool and its lanes.

use super::file::first_difference;
use super::file_state::InForce;
use super::lane::check_static_place;
use super::{PoolConfig, ThreadPoolExecutor};
use crate::model::{BuildError, BuildErrorKind, Limits};
use crate::runtime::{Hooks, RejectionHandler, Update, check_updates, reconfigure_then};

impl ThreadPoolExecutor {
    /// Gives the live pool the settings that a restart with `config` would, atomically. A key that
    /// `config` lacks goes back to what the builder's code set, or to its default.
    ///
    /// The same step changes each lane that has an entry in the `lanes` of `config`, or had one
    /// until now. On a lane, `config` lies over the lane's entry in its pool's config.
    ///
    /// # Errors
    ///
    /// As for [`Builder::build`](crate::Builder::build), and if `name`, `stack_size`, `max_labels`
    /// or `low_os_priority` would change. Nothing changes then, in the pool or in any lane.
    ///
    /// ```
    /// let pool = offlane::Builder::io_bound().build()?;
    /// let mail = pool.lane("mail").build()?;
    /// pool.reload(&toml::from_str("max_threads = 3\n[lanes.mail]\nweight = 2")?)?;
    /// assert_eq!((pool.stats().max_threads, mail.stats().weight), (3, 2));
    /// pool.reload(&toml::from_str("")?)?;
    /// assert_eq!((pool.stats().max_threads, mail.stats().weight), (64, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reload(&self, config: &PoolConfig) -> Result<(), BuildError> {
        let growth = self.pool().read(|state, id| state.limits(id).growth);
        self.apply(config)?;
        self.warn_of_surprises(config, Some(growth));
        self.owner.file.warn_of_unused_entries(self.name());
        Ok(())
    }

    /// Says whether [`reload`](Self::reload) would accept `config`, so that one file can change
    /// several pools or none.
    ///
    /// # Errors
    ///
    /// The error that `reload` would give.
    ///
    /// ```
    /// let pool = offlane::Builder::io_bound().build()?;
    /// assert!(pool.check_reload(&toml::from_str("max_threads = 0")?).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn check_reload(&self, config: &PoolConfig) -> Result<(), BuildError> {
        self.with_updates(config, |updates, _| check_updates(updates))
    }

    pub(super) fn apply(&self, config: &PoolConfig) -> Result<(), BuildError> {
        self.with_updates(config, |updates, keep| reconfigure_then(updates, keep))
    }

    /// Gives `act` what `config` would change, and a call that makes it the config in force. Until
    /// that is made or dropped, no other reload begins and no new lane reads its entry.
    fn with_updates(
        &self,
        config: &PoolConfig,
        act: impl FnOnce(&mut [Update<'_>], Box<dyn FnOnce() + '_>) -> Result<(), BuildError>,
    ) -> Result<(), BuildError> {
        config.check_entries(&self.pool().common.name)?;
        // Declared first, so that they are dropped after the lock is released.
        let lanes: Vec<Self>;
        let parent = self.owner.parent.as_ref();
        let mut of_pool = parent.unwrap_or(&self.owner).file.lock();
        lanes = if parent.is_some() { Vec::new() } else { of_pool.lanes() };
        let targets = self.targets(config, &of_pool, &lanes)?;
        let changes = Vec::from_iter(targets.iter().map(|target| |_| target.limits));
        let mut updates = Vec::from_iter(targets.iter().zip(&changes).map(|(target, change)| {
            Update { pool: target.pool.pool(), change, handler: target.handler.clone() }
        }));
        let lanes = &lanes;
        let keep = move || match parent {
            Some(_) => self.owner.file.lock().replace(config, lanes),
            None => of_pool.replace(config, lanes),
        };
        act(&mut updates, Box::new(keep))
    }

    /// Itself, and those of `lanes` that `config` has a say in.
    fn targets<'a>(
        &'a self,
        config: &PoolConfig,
        of_pool: &InForce,
        lanes: &'a [Self],
    ) -> Result<Vec<Target<'a>>, BuildError> {
        let entry = of_pool.config.entry(self.name()).filter(|_| self.pool().is_lane());
        let mut targets = vec![self.target(entry, config)?];
        for lane in lanes {
            let (old, new) = (of_pool.config.entry(lane.name()), config.entry(lane.name()));
            if old.or(new).is_some() && !lane.is_terminated() {
                targets.push(lane.target(new, &lane.owner.file.lock().config)?);
            }
        }
        Ok(targets)
    }

    fn target(
        &self,
        entry: Option<&PoolConfig>,
        config: &PoolConfig,
    ) -> Result<Target<'_>, BuildError> {
        let name = &self.pool().common.name;
        let (fixed, changes) = config.over_entry(entry, &self.owner.in_code);
        check_static_place(name, &fixed, &Hooks::default())?;
        if let Some(key) = first_difference(&fixed, &self.owner.settings) {
            let problem =
                format!("{key} cannot change while the pool runs; put it back, or restart");
            return Err(BuildError::new(BuildErrorKind::NotAllowed, name, problem));
        }
        changes.check_place(name)?;
        let limits = changes.over_defaults();
        let handler = changes.rejection_policy.and_then(|policy| policy.handler());
        Ok(Target { pool: self, limits, handler })
    }
}

/// A pool or a lane, and the settings that a reload gives it.
struct Target<'a> {
    pool: &'a ThreadPoolExecutor,
    limits: Limits,
    handler: Option<RejectionHandler>,
}
