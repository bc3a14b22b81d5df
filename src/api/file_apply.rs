//! Applying a config: to a builder, and to a live pool.

use super::file::first_difference;
use super::{Builder, PoolConfig, ThreadPoolExecutor};
use crate::model::{BuildError, BuildErrorKind, Growth, Limits};
use crate::runtime::{RejectionHandler, Update, check_updates, reconfigure};

impl Builder {
    /// Lays `config` over the builder's settings, whether those are set before or after this call.
    ///
    /// ```
    /// let config: offlane::PoolConfig = serde_json::from_str(r#"{"max_threads": 3}"#)?;
    /// let stats = offlane::Builder::io_bound().queue_capacity(10).config(&config).build()?.stats();
    /// assert_eq!((stats.max_threads, stats.queue_capacity), (3, 10));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn config(mut self, config: &PoolConfig) -> Self {
        self.config = config.clone();
        self
    }
}

impl ThreadPoolExecutor {
    /// Gives the live pool the settings that a restart with `config` would, atomically. A key that
    /// `config` lacks goes back to what the builder's code set, or to its default.
    ///
    /// # Errors
    ///
    /// As for [`Builder::build`], and if `name`, `stack_size` or `max_labels` would change. Nothing
    /// changes then.
    ///
    /// ```
    /// let pool = offlane::Builder::io_bound().build()?;
    /// pool.reload(&toml::from_str("max_threads = 3")?)?;
    /// assert_eq!(pool.stats().max_threads, 3);
    /// pool.reload(&toml::from_str("")?)?;
    /// assert_eq!(pool.stats().max_threads, 64);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reload(&self, config: &PoolConfig) -> Result<(), BuildError> {
        let (limits, handler) = self.settings_from(config)?;
        let growth = self.pool().read(|state, id| state.limits(id).growth);
        reconfigure(&mut [Update { pool: self.pool(), change: &|_| limits, handler }])?;
        self.warn_of_surprises(config, Some(growth));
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
        let (limits, handler) = self.settings_from(config)?;
        check_updates(&[Update { pool: self.pool(), change: &|_| limits, handler }])
    }

    /// Warns where `config` is valid but unlikely to mean what its author thinks. `growth` is the
    /// order that was in force before a reload.
    pub(super) fn warn_of_surprises(&self, config: &PoolConfig, growth: Option<Growth>) {
        let (events, in_code) = (self.pool().events(), &self.owner.in_code);
        let (_, changes) = config.over(in_code);
        let implied = changes.growth.is_none() && in_code.1.core_threads.is_none();
        if implied && changes.core_threads.is_some() && growth != Some(Growth::QueueFirst) {
            events.growth_order_changed(&changes.over_defaults());
        }
        config.keys_in_months().for_each(|key| events.duration_in_months(key));
    }

    fn settings_from(
        &self,
        config: &PoolConfig,
    ) -> Result<(Limits, Option<RejectionHandler>), BuildError> {
        let (fixed, changes) = config.over(&self.owner.in_code);
        if let Some(key) = first_difference(&fixed, &self.owner.settings) {
            let problem =
                format!("{key} cannot change while the pool runs; put it back, or restart");
            return Err(BuildError::new(
                BuildErrorKind::NotAllowed,
                &self.pool().common.name,
                problem,
            ));
        }
        changes.check_place(&self.pool().common.name)?;
        let limits = changes.over_defaults();
        Ok((limits, changes.rejection_policy.and_then(|policy| policy.handler())))
    }
}
