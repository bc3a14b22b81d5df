//! Config files: formats, spellings and reloads.

mod formats;
mod lanes;
mod reload;
mod spellings;

/// Every key of the first format. It must stay readable.
const EVERY_KEY: &str = include_str!("../../data/pool-config-v1.toml");

/// The keys that came with lanes, in a pool and in its lanes. It must stay readable too.
const WITH_LANES: &str = include_str!("../../data/pool-config-v2.toml");

/// The keys that came with futures and with waiting at a runtime's end.
const WITH_FUTURES: &str = include_str!("../../data/pool-config-v3.toml");

#[track_caller]
fn config(text: &str) -> offlane::PoolConfig {
    toml::from_str(text).unwrap()
}
