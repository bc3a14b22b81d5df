//! Settings: what a user may name, and the complete limits that follow for a pool and its lanes.
//!
//! `table` defines each setting. `group` and `resolve` work out the limits of one pool or lane,
//! `family` keeps a pool and its lanes consistent, and `member` hands the result to the runtime,
//! which checks nothing.

// Without `serde` there is no way to make a config, so nothing reloads.
#![cfg_attr(not(feature = "serde"), allow(dead_code))]

mod checks;
mod family;
#[cfg(feature = "serde")]
mod file;
mod group;
mod member;
mod pool_config;
mod resolve;
mod settings;
mod table;

#[cfg(feature = "serde")]
pub use pool_config::PoolConfig;

pub(crate) use member::{Draft, Member};
pub(crate) use resolve::Preset;
pub(crate) use settings::Settings;
pub(crate) use table::settings_table;
