//! A pool's settings as data.

use std::collections::BTreeMap;

use super::resolve::{Defaults, resolve};
use super::settings::Settings;
use crate::model::BuildErrorKind::NotAllowed;
use crate::model::{BuildError, Name};

/// A pool's settings, to embed in your own config and read from TOML, JSON, YAML, the
/// environment or any other self-describing format.
///
/// The keys are the [`Builder`](crate::Builder)'s setters and all are optional. `max_threads`,
/// `max-threads`, `maxThreads` and `MAX_THREADS` are the same key. Durations carry a unit
/// (`"30s"`, `"250ms"`) or are `"never"`; limits are numbers or `"unbounded"`; sizes are bytes or
/// carry a unit (`"8 MiB"`); `growth` and `rejection_policy` name a variant. Any value may be
/// text, in any letter case.
///
/// `lanes` is a table with the settings of each [lane](crate::ThreadPoolExecutor::lane) by
/// its name. They have the same keys, but for those that belong to the threads.
///
/// An unknown key or a bad value is an error that names the key. Under `#[serde(flatten)]`
/// other keys are left for the struct around it, so give that one `deny_unknown_fields`.
///
#[cfg_attr(feature = "serde", doc = "```")]
#[cfg_attr(not(feature = "serde"), doc = "```ignore")]
/// let config: offlane::PoolConfig = toml::from_str(r#"
///     max_threads = 8
///     queue_capacity = 64
///     keep_alive = "30s"
///     rejection_policy = "discard_oldest"
///
///     [lanes.previews]
///     max_bytes = "256 MiB"
/// "#)?;
/// let pool = offlane::ThreadPoolExecutor::builder().name("thumbs").config(&config).build()?;
/// assert_eq!(pool.stats().queue_capacity, 64);
/// assert_eq!(pool.lane("previews").build()?.stats().max_bytes, 256 << 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolConfig {
    pub(super) settings: Settings,
    /// Each lane's entry, by its name. An entry has no `lanes`.
    pub(super) lanes: Option<BTreeMap<String, PoolConfig>>,
}

impl PoolConfig {
    pub(super) fn entry(&self, lane: &str) -> Option<&Settings> {
        Some(&self.lanes.as_ref()?.get(lane)?.settings)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Settings)> {
        self.lanes.iter().flatten().map(|(lane, entry)| (&**lane, &entry.settings))
    }

    /// Refuses the entries that no lane could be built with, so that the error does not wait for
    /// a lane that is built late. `owner` is the pool or lane that is given this config.
    pub(super) fn check_entries(&self, owner: &Name) -> Result<(), BuildError> {
        for (lane, entry) in self.entries() {
            if owner.pool().is_some() {
                let problem =
                    "the config has `lanes`, but a lane has no lanes; give it to the pool";
                return Err(BuildError::new(NotAllowed, owner, problem));
            }
            let name = Name::new(lane, Some(owner));
            if entry.name.as_ref().is_some_and(|named| named != lane) {
                let problem = "name differs from the lane's key in `lanes`; remove it";
                return Err(BuildError::new(NotAllowed, &name, problem));
            }
            let named = Settings { name: Some(lane.to_owned()), ..entry.clone() };
            resolve(&name, named, Defaults::FOR_LANE)?;
        }
        Ok(())
    }
}
