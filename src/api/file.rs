//! A pool's settings as data, to build from and to reload.

use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::file_values::{Count, GrowthName, PolicyName, Span};
use super::{Builder, Changes, ThreadPoolExecutor};
use crate::model::{BuildError, BuildErrorKind, Limits, StaticSettings};
use crate::runtime::RejectionHandler;

/// Lists the keys once, for the struct, its parser and the overlay on a builder's settings.
macro_rules! pool_config {
    (fixed { $($fixed:ident: $fixed_kind:ty,)* } live { $($live:ident: $live_kind:ty,)* }) => {
        /// A pool's settings, to embed in your own config and read from TOML, JSON or YAML.
        ///
        /// The keys are the [`Builder`]'s setters and all are optional. Durations carry a unit
        /// (`"30s"`, `"250ms"`) or are `"never"`; limits are numbers or `"unbounded"`; `growth` and
        /// `rejection_policy` are their variants in snake case. An unknown key or a bad value is an
        /// error that names the key.
        ///
        /// ```
        /// let config: offlane::PoolConfig = toml::from_str(r#"
        ///     max_threads = 8
        ///     queue_capacity = 64
        ///     keep_alive = "30s"
        ///     rejection_policy = "discard_oldest"
        /// "#)?;
        /// let pool = offlane::ThreadPoolExecutor::builder().name("thumbs").config(&config).build()?;
        /// assert_eq!(pool.stats().queue_capacity, 64);
        /// # Ok::<(), Box<dyn std::error::Error>>(())
        /// ```
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
        pub struct PoolConfig {
            $(#[serde(skip_serializing_if = "Option::is_none")] $fixed: Option<$fixed_kind>,)*
            $(#[serde(skip_serializing_if = "Option::is_none")] $live: Option<$live_kind>,)*
        }

        const KEYS: &[&str] = &[$(stringify!($fixed),)* $(stringify!($live),)*];

        impl PoolConfig {
            fn read_value<'de, A: MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
                match key {
                    $(stringify!($fixed) => read_once(&mut self.$fixed, stringify!($fixed), map),)*
                    $(stringify!($live) => read_once(&mut self.$live, stringify!($live), map),)*
                    _ => Err(de::Error::unknown_field(key, KEYS)),
                }
            }

            /// These settings, with those from the builder's code for the rest.
            pub(super) fn over(&self, in_code: &(StaticSettings, Changes)) -> (StaticSettings, Changes) {
                let (mut fixed, mut changes) = in_code.clone();
                $(if let Some(value) = self.$fixed.clone() {
                    fixed.$fixed = value.into();
                })*
                $(changes.$live = self.$live.map(Into::into).or(changes.$live);)*
                (fixed, changes)
            }
        }

        fn first_difference(one: &StaticSettings, other: &StaticSettings) -> Option<&'static str> {
            $(if one.$fixed != other.$fixed {
                return Some(stringify!($fixed));
            })*
            None
        }
    };
}

pool_config! {
    fixed {
        name: String,
        stack_size: usize,
        max_labels: Count,
    }
    live {
        core_threads: Count,
        max_threads: Count,
        keep_alive: Span,
        allow_core_timeout: bool,
        queue_capacity: Count,
        growth: GrowthName,
        rejection_policy: PolicyName,
        max_queue_wait: Span,
        max_waiters: Count,
        priority_aging: Span,
        shed_load: Span,
        slow_job_threshold: Span,
        keep_delayed_at_shutdown: Span,
        spin: bool,
    }
}

/// Puts the key in the error, which serde's derive and some formats do not.
fn read_once<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    field: &mut Option<T>,
    key: &'static str,
    map: &mut A,
) -> Result<(), A::Error> {
    if field.is_some() {
        return Err(de::Error::duplicate_field(key));
    }
    *field = map
        .next_value()
        .map_err(|error| de::Error::custom(format_args!("bad value for `{key}`: {error}")))?;
    Ok(())
}

impl<'de> Deserialize<'de> for PoolConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ConfigVisitor)
    }
}

struct ConfigVisitor;

impl<'de> Visitor<'de> for ConfigVisitor {
    type Value = PoolConfig;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of pool settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PoolConfig, A::Error> {
        let mut config = PoolConfig::default();
        while let Some(key) = map.next_key::<String>()? {
            config.read_value(&key, &mut map)?;
        }
        Ok(config)
    }
}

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
        self.pool().reconfigure(|_| limits, handler)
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
        self.settings_from(config).map(drop)
    }

    fn settings_from(
        &self,
        config: &PoolConfig,
    ) -> Result<(Limits, Option<RejectionHandler>), BuildError> {
        let (fixed, changes) = config.over(&self.owner.in_code);
        if let Some(key) = first_difference(&fixed, &self.owner.settings) {
            let problem =
                format!("{key} cannot change while the pool runs; put it back, or restart");
            return Err(BuildError::new(BuildErrorKind::NotAllowed, self.name(), problem));
        }
        let limits = changes.over_defaults();
        limits.validate(self.name())?;
        Ok((limits, changes.rejection_policy.and_then(|policy| policy.handler())))
    }
}
