//! The settings of one pool or lane, and where each of them comes from.

use std::sync::Arc;

use super::pool_config::PoolConfig;
use super::resolve::{Defaults, Host, Resolved, resolve};
use super::settings::Settings;
use crate::model::{BuildError, Name};

/// Where the named settings of a pool or a lane come from. Each field lies over those before it.
/// A lane also has its pool's settings below them all, and its entry in its pool's config just
/// over `in_code`.
#[derive(Clone)]
pub(super) struct Sources {
    in_code: Arc<Settings>,
    config: Arc<PoolConfig>,
    /// Since the last reload.
    reconfigured: Settings,
}

impl Sources {
    pub(super) fn new(in_code: Settings, config: PoolConfig) -> Self {
        let reconfigured = Settings::default();
        Self { in_code: Arc::new(in_code), config: Arc::new(config), reconfigured }
    }

    pub(super) fn config(&self) -> &Arc<PoolConfig> {
        &self.config
    }

    /// Whether the queue fills first only because the config names `core_threads`.
    pub(super) fn config_selects_queue_first(&self) -> bool {
        self.config.settings.core_threads.is_some()
            && self.in_code.core_threads.is_none()
            && self.named().growth.is_none()
    }

    pub(super) fn reconfigured(&self, changes: &Settings) -> Self {
        Self { reconfigured: changes.over(&self.reconfigured), ..self.clone() }
    }

    /// Without what was reconfigured.
    pub(super) fn started(&self) -> Settings {
        self.config.settings.over(&self.in_code)
    }

    fn named(&self) -> Settings {
        self.reconfigured.over(&self.started())
    }

    pub(super) fn reloaded(&self, config: &Arc<PoolConfig>) -> Self {
        Self { config: Arc::clone(config), reconfigured: Settings::default(), ..self.clone() }
    }
}

/// A pool or a lane.
pub(super) struct Group {
    pub(super) name: Name,
    pub(super) resolved: Resolved,
    pub(super) sources: Sources,
}

impl Group {
    /// `guaranteed` is the sum of its lanes' guarantees.
    pub(super) fn pool(
        name: &Name,
        sources: Sources,
        host: Host,
        guaranteed: u128,
    ) -> Result<Self, BuildError> {
        let defaults = host.defaults(&sources.started()).above(guaranteed);
        let resolved = resolve(name, sources.named(), defaults)?;
        Ok(Self { name: name.clone(), resolved, sources })
    }

    pub(super) fn lane(name: &Name, sources: Sources, pool: &Sources) -> Result<Self, BuildError> {
        let mut named = sources.in_code.over(&pool.named().inherited());
        if let Some(entry) = pool.config.entry(name) {
            named = entry.over(&named);
        }
        named = sources.reconfigured.over(&sources.config.settings.over(&named));
        let resolved = resolve(name, named, Defaults::FOR_LANE)?;
        Ok(Self { name: name.clone(), resolved, sources })
    }

    pub(super) fn guarantee(&self) -> usize {
        self.resolved.limits.guaranteed_threads
    }
}
