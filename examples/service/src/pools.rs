//! The pools and lanes: built from a file, reloaded from it, and drained.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use offlane::{BuildError, Builder, PoolConfig, ThreadPoolExecutor};
use serde::Deserialize;
use tracing::warn;

/// How much longer running jobs get once the time to drain is up.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// Every pool's table is required, so that an empty file cannot reset the pools to their defaults.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    cpu: PoolConfig,
    db: PoolConfig,
    disk: PoolConfig,
}

impl Config {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        toml::from_str(&text).with_context(|| bad_settings(path))
    }
}

fn bad_settings(path: &Path) -> String {
    format!("bad settings in {}", path.display())
}

/// Work that computes shares one thread for each CPU, as lanes. Work that waits has threads of its
/// own, so that it keeps no CPU idle.
pub struct Pools {
    cpu: ThreadPoolExecutor,
    pub hash: ThreadPoolExecutor,
    pub compress: ThreadPoolExecutor,
    pub db: ThreadPoolExecutor,
    pub disk: ThreadPoolExecutor,
}

impl Pools {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Self::build(&Config::read(path)?).with_context(|| bad_settings(path))
    }

    fn build(config: &Config) -> Result<Self, BuildError> {
        let cpu = Builder::cpu_bound().name("cpu").config(&config.cpu).build()?;
        let pools = Self {
            // Each lane finds its own table in its pool's config.
            hash: cpu.lane("hash").build()?,
            compress: cpu.lane("compress").build()?,
            cpu,
            db: Builder::new().name("db").config(&config.db).build()?,
            disk: Builder::io_bound().name("disk").config(&config.disk).build()?,
        };
        pools.with(config).iter().try_for_each(|(pool, config)| pool.check_lanes(config))?;
        Ok(pools)
    }

    fn with<'a>(&'a self, config: &'a Config) -> [(&'a ThreadPoolExecutor, &'a PoolConfig); 3] {
        [(&self.cpu, &config.cpu), (&self.db, &config.db), (&self.disk, &config.disk)]
    }

    pub fn all(&self) -> [&ThreadPoolExecutor; 5] {
        [&self.cpu, &self.hash, &self.compress, &self.db, &self.disk]
    }

    /// Applies the file to every pool and lane, or to none.
    pub fn reload(&self, path: &Path) -> anyhow::Result<()> {
        let config = Config::read(path)?;
        for (pool, config) in self.with(&config) {
            pool.check_lanes(config).with_context(|| bad_settings(path))?;
            pool.check_reload(config).with_context(|| bad_settings(path))?;
        }
        for (pool, config) in self.with(&config) {
            pool.reload(config)?;
        }
        Ok(())
    }

    /// Says whether every accepted job finished. Until then, jobs may still submit others.
    pub async fn drain(&self, limit: Duration) -> bool {
        let report = offlane::shutdown_together(self.all(), limit, LAST_CHANCE).await;
        let finished = report.terminated && report.dropped_jobs == 0;
        if !finished {
            // A pool's dump has the running jobs of its lanes.
            let dumps = [&self.cpu, &self.db, &self.disk].map(|pool| pool.dump().to_string());
            warn!(dropped_jobs = report.dropped_jobs, "gave up on\n{}", dumps.join("\n"));
        }
        finished
    }
}
