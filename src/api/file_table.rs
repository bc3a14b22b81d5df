//! How a table of settings is read and written, in any format.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::ser::{SerializeMap, SerializeStruct, Serializer};
use serde::{Deserialize, Serialize};

use super::PoolConfig;
use super::file::KEYS;
use super::file_text::is_one_of;

/// Keys have one spelling, since `flatten` would pass over any other without a word.
pub(super) fn unknown_key<E: de::Error>(key: &str) -> E {
    match KEYS.iter().find(|known| is_one_of(key.trim(), &[known])) {
        Some(known) => E::custom(format_args!("unknown field `{key}`; write it as `{known}`")),
        None => E::unknown_field(key, KEYS),
    }
}

pub(super) fn read_once<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    field: &mut Option<T>,
    key: &'static str,
    map: &mut A,
) -> Result<(), A::Error> {
    if field.is_some() {
        return Err(de::Error::duplicate_field(key));
    }
    *field = map.next_value_seed(ValueOf(key, PhantomData))?;
    Ok(())
}

/// Puts the key in the error, which some formats do not. As a seed it does so before the format
/// adds the value's line.
struct ValueOf<T>(&'static str, PhantomData<T>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for ValueOf<T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
            .map_err(|error| de::Error::custom(format_args!("bad value for `{}`: {error}", self.0)))
    }
}

impl<'de> Deserialize<'de> for PoolConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As a struct, so that `flatten` hands over these keys and not its neighbours'.
        deserializer.deserialize_struct("PoolConfig", KEYS, ConfigVisitor)
    }
}

/// One of [`KEYS`]. Another is refused while it is read, so that the error has its line.
struct Key(&'static str);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_identifier(KeyVisitor)
    }
}

struct KeyVisitor;

impl Visitor<'_> for KeyVisitor {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a pool setting")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Key, E> {
        KEYS.iter().copied().find(|known| *known == key).map(Key).ok_or_else(|| unknown_key(key))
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
        while let Some(Key(key)) = map.next_key()? {
            config.read_value(key, &mut map)?;
        }
        Ok(config)
    }
}

/// A table being written. Binary formats may write a struct without its keys, which cannot be read
/// back when some are left out, so they get a map.
pub(super) enum Table<S: Serializer> {
    Struct(S::SerializeStruct),
    Map(S::SerializeMap),
}

impl<S: Serializer> Table<S> {
    pub(super) fn write<T: Serialize>(
        &mut self,
        key: &'static str,
        value: &Option<T>,
    ) -> Result<(), S::Error> {
        match self {
            _ if value.is_none() => Ok(()),
            Self::Struct(table) => table.serialize_field(key, value),
            Self::Map(table) => table.serialize_entry(key, value),
        }
    }
}

impl Serialize for PoolConfig {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut table: Table<S> = if serializer.is_human_readable() {
            Table::Struct(serializer.serialize_struct("PoolConfig", self.len())?)
        } else {
            Table::Map(serializer.serialize_map(Some(self.len()))?)
        };
        self.write_values(&mut table)?;
        match table {
            Table::Struct(table) => table.end(),
            Table::Map(table) => table.end(),
        }
    }
}
