//! Reading and writing a `PoolConfig`, in any self-describing format.

mod kinds;
mod read;
mod text;
mod write;

/// The struct's name, for the formats that write one.
const TYPE_NAME: &str = "PoolConfig";

/// The one key that is not a setting.
const LANES: &str = "lanes";
