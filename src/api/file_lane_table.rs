//! How a config's `lanes`, a table of tables, is read.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Visitor};

use super::PoolConfig;
use super::file_table::{Place, Settings};

pub(super) const LANES: &str = "lanes";

/// Each lane's settings, by its name.
pub(super) type Entries = BTreeMap<String, PoolConfig>;

pub(super) fn read_lanes<'de, A: MapAccess<'de>>(
    lanes: &mut Option<Entries>,
    map: &mut A,
) -> Result<(), A::Error> {
    if lanes.is_some() {
        return Err(de::Error::duplicate_field(LANES));
    }
    *lanes = map.next_value_seed(LaneTable)?;
    Ok(())
}

/// Reads the value of the key `lanes`, which may be null like any other.
struct LaneTable;

impl<'de> DeserializeSeed<'de> for LaneTable {
    type Value = Option<Entries>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for LaneTable {
    type Value = Option<Entries>;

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
        let mut entries = Entries::new();
        while let Some(lane) = map.next_key::<String>()? {
            if entries.contains_key(&lane) {
                return Err(de::Error::custom(format_args!("duplicate lane {lane:?}")));
            }
            let entry = map.next_value_seed(Settings(Place::Lane(&lane)))?;
            entries.insert(lane, entry);
        }
        Ok(Some(entries))
    }
}
