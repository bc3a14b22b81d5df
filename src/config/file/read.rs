//! Reading a config's tables.
//!
//! Each error gets its key and its lane as it is made, since one that is wrapped later loses its line.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::kinds::{self, Kind};
use super::text::{is_one_of, spellings};
use super::{LANES, TYPE_NAME};
use crate::config::pool_config::PoolConfig;
use crate::config::table::settings_table;

macro_rules! define_keys {
    ($($_life:ident { $(
        $(#[$_doc:meta])* $key:ident $_setter:tt -> $_value:ty, $_scope:ident, $kind:ident $(, $_rest:tt)*;
    )* })*) => {
        const KEYS: &[&str] = &[$($(stringify!($key),)*)* LANES];

        impl Table<'_> {
            fn read_value<'de, A: MapAccess<'de>>(self, key: &str, map: &mut A, config: &mut PoolConfig) -> Result<(), A::Error> {
                match key {
                    $($(stringify!($key) => config.settings.$key = map.next_value_seed(Value(self, key, kinds::$kind))?,)*)*
                    _ => config.lanes = map.next_value_seed(Lanes)?,
                }
                Ok(())
            }
        }
    };
}
settings_table!(define_keys);

/// `#[serde(flatten)]` hands over only the keys on this list, and passes over the rest in silence.
static SPELLINGS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    static OWNED: LazyLock<Vec<String>> =
        LazyLock::new(|| KEYS.iter().flat_map(|key| spellings(key)).collect());
    OWNED.iter().map(String::as_str).collect()
});

impl<'de> Deserialize<'de> for PoolConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Table { lane: None }.deserialize(deserializer)
    }
}

/// Reads the settings of a pool, or of one of its lanes.
#[derive(Clone, Copy)]
struct Table<'a> {
    lane: Option<&'a str>,
}

impl Table<'_> {
    fn locate<E: de::Error>(self, error: E) -> E {
        match self.lane {
            Some(lane) => E::custom(format_args!("lane {lane:?}: {error}")),
            None => error,
        }
    }
}

impl<'de> DeserializeSeed<'de> for Table<'_> {
    type Value = PoolConfig;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<PoolConfig, D::Error> {
        deserializer.deserialize_struct(TYPE_NAME, &SPELLINGS, self)
    }
}

impl<'de> Visitor<'de> for Table<'_> {
    type Value = PoolConfig;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lane {
            Some(lane) => write!(f, "a table of settings for lane {lane:?}"),
            None => f.write_str("a table of pool settings"),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PoolConfig, A::Error> {
        let mut config = PoolConfig::default();
        let mut seen = Vec::new();
        while let Some(key) = map.next_key_seed(Key { table: self, seen: &seen })? {
            seen.push(key);
            self.read_value(key, &mut map, &mut config)?;
        }
        Ok(config)
    }
}

/// Reads one of [`KEYS`], however it is spelled.
struct Key<'a> {
    table: Table<'a>,
    seen: &'a [&'static str],
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = &'static str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a pool setting")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let error = match KEYS.iter().copied().find(|key| is_one_of(text.trim(), &[key])) {
            None => E::unknown_field(text, KEYS),
            Some(key) if self.seen.contains(&key) => E::duplicate_field(key),
            Some(LANES) if self.table.lane.is_some() => {
                E::custom("a lane has no `lanes`; put them beside it, in the pool's")
            }
            Some(key) => return Ok(key),
        };
        Err(self.table.locate(error))
    }
}

/// Reads the value of a key, and names the key in an error, which some formats do not.
struct Value<'a, T>(Table<'a>, &'a str, Kind<T>);

impl<'de, T> DeserializeSeed<'de> for Value<'_, T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<T>, D::Error> {
        let Self(table, key, kind) = self;
        deserializer.deserialize_option(kind).map_err(|error| {
            table.locate(de::Error::custom(format_args!("bad value for `{key}`: {error}")))
        })
    }
}

/// Reads the value of the key `lanes`, which may be null like any other.
struct Lanes;

impl<'de> DeserializeSeed<'de> for Lanes {
    type Value = Option<BTreeMap<String, PoolConfig>>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Lanes {
    type Value = Option<BTreeMap<String, PoolConfig>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`lanes` to be a table, with each lane's name as the key of its settings")
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = BTreeMap::new();
        while let Some(lane) = map.next_key::<String>()? {
            if entries.contains_key(&lane) {
                return Err(de::Error::custom(format_args!("duplicate lane {lane:?}")));
            }
            let entry = map.next_value_seed(Table { lane: Some(&lane) })?;
            entries.insert(lane, entry);
        }
        Ok(Some(entries))
    }
}
