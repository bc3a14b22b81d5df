//! Writing a config: the keys that have a value, each in its one clean spelling.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::kinds::{self, Written};
use super::{LANES, TYPE_NAME};
use crate::config::pool_config::PoolConfig;
use crate::config::table::settings_table;

macro_rules! define_values {
    ($($_life:ident { $(
        $(#[$_doc:meta])* $key:ident $_setter:tt -> $_value:ty, $_scope:ident, $kind:ident $(, $_rest:tt)*;
    )* })*) => {
        fn values(config: &PoolConfig) -> Vec<(&'static str, Option<Written<'_>>)> {
            vec![
                $($((stringify!($key), config.settings.$key.as_ref().map(kinds::$kind.write)),)*)*
                (LANES, config.lanes.as_ref().map(Written::Lanes)),
            ]
        }
    };
}
settings_table!(define_values);

impl Serialize for PoolConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The values stay options, since formats such as RON spell `Some` out.
        let mut values = values(self);
        values.retain(|(_, value)| value.is_some());
        if !serializer.is_human_readable() {
            // A binary format may write a struct without its keys, which cannot be read back
            // when some are left out.
            return serializer.collect_map(values);
        }
        let mut table = serializer.serialize_struct(TYPE_NAME, values.len())?;
        for (key, value) in &values {
            table.serialize_field(key, value)?;
        }
        table.end()
    }
}
