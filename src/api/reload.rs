//! Applying a config to a builder, or to a live pool and its lanes.

use super::{Builder, ThreadPoolExecutor};
use crate::config::PoolConfig;
use crate::model::BuildError;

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
        self.draft.config = config.clone();
        self
    }
}

impl ThreadPoolExecutor {
    /// Gives the live pool the settings that a restart with `config` would, atomically. A key that
    /// `config` lacks goes back to what the builder's code set, or to its default.
    ///
    /// The same step gives each lane its entry in the `lanes` of `config`, and the pool's new
    /// settings that it does not name. On a lane, `config` lies over the lane's entry in its pool's config.
    ///
    /// # Errors
    ///
    /// As for [`Builder::build`](crate::Builder::build), and if `name`, `stack_size`, `max_labels`,
    /// `low_os_priority` or `daemon` would change. Nothing changes then, in the pool or in any lane.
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
        self.owner.member.reload(config)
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
        self.owner.member.check_reload(config)
    }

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
        self.owner.member.check_lanes(config)
    }
}
