//! Applying a config to a builder.

use super::{Builder, PoolConfig, ThreadPoolExecutor};
use crate::model::{BuildError, Growth, Name};
use crate::runtime::Events;

impl Builder {
    /// Lays `config` over the builder's settings, whether those are set before or after this call.
    ///
    /// Each [lane](ThreadPoolExecutor::lane) of the pool then takes the entry of its name in the
    /// config's `lanes`. A config given to the lane's own builder lies over that entry.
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

    /// For a lane, what its pool's config has for it now.
    pub(super) fn entry_in_pool(&self) -> Option<PoolConfig> {
        let name = self.config.name().unwrap_or(&self.settings.name);
        self.parent.as_ref()?.file.lock().config.entry(name).cloned()
    }
}

impl ThreadPoolExecutor {
    /// The last part of `build`. From here on, a reload of its pool reaches a lane.
    pub(super) fn adopt_config(
        &self,
        config: &PoolConfig,
        built_with: Option<&PoolConfig>,
    ) -> Result<(), BuildError> {
        let has_missed_a_reload = self.owner.parent.as_ref().is_some_and(|pool| {
            let mut of_pool = pool.file.lock();
            of_pool.add_lane(self);
            of_pool.config.entry(self.name()) != built_with
        });
        if has_missed_a_reload {
            self.apply(config)?;
        }
        self.warn_of_surprises(config, None);
        Ok(())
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
        for (lane, entry) in config.entries() {
            let events = Events::new(&Name::new(lane, Some(self.name())));
            entry.keys_in_months().for_each(|key| events.duration_in_months(key));
        }
    }
}
