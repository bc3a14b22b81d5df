//! A pool's settings as data: the keys, and the kind of value that each takes.

use std::time::Duration;

use serde::Serializer;
use serde::de::MapAccess;

use super::Changes;
use super::file_lane_table::{Entries, LANES, read_lanes};
use super::file_table::{Place, Table};
use super::file_values::{
    Count, Flag, Grace, GrowthName, PolicyName, Size, SizeLimit, Span, Threshold, Weight,
};
use crate::model::StaticSettings;

/// humantime's month, which is 30.44 days.
const MONTH: Duration = Duration::from_secs(2_630_016);

/// Lists the keys once, for the struct, its reader, its writer and the overlay on a builder.
macro_rules! pool_config {
    (fixed { $($fixed:ident: $fixed_kind:ty,)* } live { $($live:ident: $live_kind:ty,)* }) => {
        /// A pool's settings, to embed in your own config and read from TOML, JSON, YAML, the
        /// environment or any other self-describing format.
        ///
        /// The keys are the [`Builder`](crate::Builder)'s setters and all are optional. Durations
        /// carry a unit (`"30s"`, `"250ms"`) or are `"never"`; limits are numbers or `"unbounded"`;
        /// sizes are bytes or carry a unit (`"8 MiB"`); `growth` and `rejection_policy` name a
        /// variant. Any value may be text, in any letter case.
        ///
        /// `lanes` is a table with the settings of each [lane](crate::ThreadPoolExecutor::lane) by
        /// its name. They have the same keys, but for those that belong to the threads.
        ///
        /// An unknown key or a bad value is an error that names the key. Under `#[serde(flatten)]`
        /// other keys are left for the struct around it, so give that one `deny_unknown_fields`.
        ///
        /// ```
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
            $($fixed: Option<$fixed_kind>,)*
            $($live: Option<$live_kind>,)*
            lanes: Option<Entries>,
        }

        pub(super) const KEYS: &[&str] = &[$(stringify!($fixed),)* $(stringify!($live),)* LANES];

        impl PoolConfig {
            pub(super) fn read_value<'de, A: MapAccess<'de>>(&mut self, key: &str, place: Place<'_>, map: &mut A) -> Result<(), A::Error> {
                match key {
                    $(stringify!($fixed) => place.read_once(&mut self.$fixed, stringify!($fixed), map),)*
                    $(stringify!($live) => place.read_once(&mut self.$live, stringify!($live), map),)*
                    LANES => read_lanes(&mut self.lanes, map),
                    _ => Err(place.unknown_key(key)),
                }
            }

            /// How many keys have a value.
            pub(super) fn len(&self) -> usize {
                usize::from(self.lanes.is_some()) $(+ usize::from(self.$fixed.is_some()))* $(+ usize::from(self.$live.is_some()))*
            }

            pub(super) fn write_values<S: Serializer>(&self, table: &mut Table<S>) -> Result<(), S::Error> {
                $(table.write(stringify!($fixed), &self.$fixed)?;)*
                $(table.write(stringify!($live), &self.$live)?;)*
                table.write(LANES, &self.lanes)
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

        pub(super) fn first_difference(one: &StaticSettings, other: &StaticSettings) -> Option<&'static str> {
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
        stack_size: Size,
        max_labels: Count,
        low_os_priority: Flag,
    }
    live {
        core_threads: Count,
        max_threads: Count,
        keep_alive: Span,
        allow_core_timeout: Flag,
        queue_capacity: Count,
        growth: GrowthName,
        rejection_policy: PolicyName,
        max_queue_wait: Threshold,
        max_waiters: Count,
        priority_aging: Threshold,
        shed_load: Threshold,
        slow_job_threshold: Threshold,
        keep_delayed_at_shutdown: Grace,
        spin: Flag,
        weight: Weight,
        guaranteed_threads: Count,
        max_queued_per_key: Count,
        max_running_per_key: Count,
        max_bytes: SizeLimit,
        auto_shed: Flag,
    }
}

impl PoolConfig {
    pub(super) fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Each lane's name and settings.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        self.lanes.iter().flatten().map(|(lane, entry)| (&**lane, entry))
    }

    pub(super) fn entry(&self, lane: &str) -> Option<&Self> {
        self.lanes.as_ref()?.get(lane)
    }

    /// These settings, with those from a lane's `entry` and then from the code for the rest.
    pub(super) fn over_entry(
        &self,
        entry: Option<&Self>,
        in_code: &(StaticSettings, Changes),
    ) -> (StaticSettings, Changes) {
        self.over(&entry.unwrap_or(&Self::default()).over(in_code))
    }

    /// The durations given in months, such as `"5M"` and `"1M 30s"`, whose authors meant minutes.
    pub(super) fn keys_in_months(&self) -> impl Iterator<Item = &'static str> {
        let spans: [(&str, Option<Duration>); 6] = [
            ("keep_alive", self.keep_alive.map(Into::into)),
            ("max_queue_wait", self.max_queue_wait.map(Into::into)),
            ("priority_aging", self.priority_aging.map(Into::into)),
            ("shed_load", self.shed_load.map(Into::into)),
            ("slow_job_threshold", self.slow_job_threshold.map(Into::into)),
            ("keep_delayed_at_shutdown", self.keep_delayed_at_shutdown.map(Into::into)),
        ];
        let in_months = |span: Duration| span >= MONTH && span.as_secs() % MONTH.as_secs() < 60;
        spans.into_iter().filter(move |it| it.1.is_some_and(in_months)).map(|it| it.0)
    }
}
