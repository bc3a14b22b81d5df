//! The three pools: built from a file, reloaded from it, and drained.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use offlane::{PoolConfig, ThreadPoolExecutor};
use serde::Deserialize;
use tracing::warn;

/// How much longer running jobs get once the time to drain is up.
const LAST_CHANCE: Duration = Duration::from_secs(1);

/// Every table is required, so that an empty file cannot reset the pools to their defaults.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    hash: PoolConfig,
    db: PoolConfig,
    compress: PoolConfig,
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

pub struct Pools {
    pub hash: ThreadPoolExecutor,
    pub db: ThreadPoolExecutor,
    pub compress: ThreadPoolExecutor,
}

impl Pools {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let config = Config::read(path)?;
        let build = |name: &str, config: &PoolConfig| {
            let builder = ThreadPoolExecutor::builder().name(name).config(config);
            builder.build().with_context(|| bad_settings(path))
        };
        Ok(Self {
            hash: build("hash", &config.hash)?,
            db: build("db", &config.db)?,
            compress: build("compress", &config.compress)?,
        })
    }

    pub fn all(&self) -> [&ThreadPoolExecutor; 3] {
        [&self.hash, &self.db, &self.compress]
    }

    /// Applies the file to every pool, or to none.
    pub fn reload(&self, path: &Path) -> anyhow::Result<()> {
        let Config { hash, db, compress } = Config::read(path)?;
        let changes = [(&self.hash, hash), (&self.db, db), (&self.compress, compress)];
        for (pool, config) in &changes {
            pool.check_reload(config).with_context(|| bad_settings(path))?;
        }
        for (pool, config) in &changes {
            pool.reload(config)?;
        }
        Ok(())
    }

    /// Shuts the pools down side by side, and says whether every accepted job finished.
    pub async fn drain(&self, limit: Duration) -> bool {
        let [hash, db, compress] = self.all().map(|pool| drain_one(pool, limit));
        tokio::join!(hash, db, compress) == (true, true, true)
    }
}

async fn drain_one(pool: &ThreadPoolExecutor, limit: Duration) -> bool {
    let report = pool.shutdown_and_wait(limit, LAST_CHANCE).await;
    let finished = report.terminated && report.dropped_jobs == 0;
    if !finished {
        warn!(dropped_jobs = report.dropped_jobs, "gave up on {}", pool.dump());
    }
    finished
}
