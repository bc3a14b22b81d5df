//! How a table of settings is read and written, in any format.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde::ser::{SerializeMap, SerializeStruct, Serializer};
use serde::{Deserialize, Serialize};

use super::PoolConfig;
use super::file::KEYS;
use super::file_lane_table::LANES;
use super::file_text::is_one_of;

/// Whose settings are being read. It goes into each error as that is made, since an error that is
/// wrapped later loses its line.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Top,
    Lane(&'a str),
}

impl Place<'_> {
    fn error<E: de::Error>(self, problem: impl fmt::Display) -> E {
        match self {
            Self::Top => E::custom(problem),
            Self::Lane(lane) => E::custom(format_args!("lane {lane:?}: {problem}")),
        }
    }

    /// Keeps the format's own kind of error where there is nothing to add.
    fn add_to<E: de::Error>(self, error: E) -> E {
        if matches!(self, Self::Top) { error } else { self.error(error) }
    }

    /// Keys have one spelling, since `flatten` would pass over any other without a word.
    pub(super) fn unknown_key<E: de::Error>(self, key: &str) -> E {
        match KEYS.iter().find(|known| is_one_of(key.trim(), &[known])) {
            Some(known) => self.error(format_args!("unknown field `{key}`; write it as `{known}`")),
            None => self.add_to(E::unknown_field(key, KEYS)),
        }
    }

    pub(super) fn read_once<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
        self,
        field: &mut Option<T>,
        key: &'static str,
        map: &mut A,
    ) -> Result<(), A::Error> {
        if field.is_some() {
            return Err(self.add_to(de::Error::duplicate_field(key)));
        }
        *field = map.next_value_seed(ValueOf(self, key, PhantomData))?;
        Ok(())
    }
}

/// Puts the key in the error, which some formats do not. As a seed it does so before the format
/// adds the value's line.
struct ValueOf<'a, T>(Place<'a>, &'static str, PhantomData<T>);

impl<'de, T: Deserialize<'de>> DeserializeSeed<'de> for ValueOf<'_, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        let Self(place, key, _) = self;
        T::deserialize(deserializer)
            .map_err(|error| place.error(format_args!("bad value for `{key}`: {error}")))
    }
}

impl<'de> Deserialize<'de> for PoolConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Settings(Place::Top).deserialize(deserializer)
    }
}

/// Reads one of [`KEYS`]. Another is refused while it is read, so that the error has its line.
struct Key<'a>(Place<'a>);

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

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        if key == LANES && matches!(self.0, Place::Lane(_)) {
            return Err(self.0.error("a lane has no `lanes`; put them beside it, in the pool's"));
        }
        KEYS.iter().copied().find(|known| *known == key).ok_or_else(|| self.0.unknown_key(key))
    }
}

/// Reads a table of settings.
pub(super) struct Settings<'a>(pub(super) Place<'a>);

impl<'de> DeserializeSeed<'de> for Settings<'_> {
    type Value = PoolConfig;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<PoolConfig, D::Error> {
        // As a struct, so that `flatten` hands over these keys and not its neighbours'.
        deserializer.deserialize_struct("PoolConfig", KEYS, self)
    }
}

impl<'de> Visitor<'de> for Settings<'_> {
    type Value = PoolConfig;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Place::Top => f.write_str("a table of pool settings"),
            Place::Lane(lane) => write!(f, "a table of settings for lane {lane:?}"),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<PoolConfig, A::Error> {
        let mut config = PoolConfig::default();
        while let Some(key) = map.next_key_seed(Key(self.0))? {
            config.read_value(key, self.0, &mut map)?;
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
