//! The measurements. Each expects a process to itself.

pub mod event_loop;
pub mod files;
pub mod futures;
pub mod idle;
pub mod map;
pub mod memory;
pub mod overload;
pub mod quiet_user;
pub mod rejection;
pub mod scaling;
pub mod speed;
pub mod split;
pub mod submitters;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::to_string;

use crate::contender::Contender;

#[derive(Serialize, Deserialize)]
pub enum Probe {
    EventLoop(event_loop::EventLoop),
    Files(files::Files),
    Futures(futures::Futures),
    Idle(Contender),
    Map(map::Map),
    Memory(memory::Memory),
    Overload(overload::Overload),
    QuietUser(quiet_user::QuietUser),
    Rejection(rejection::Rejection),
    Scaling(scaling::Scaling),
    Speed(speed::Speed),
    Split(split::Split),
    Submitters(submitters::Submitters),
}

impl Probe {
    /// Measures, and returns the result as JSON.
    pub fn run(self) -> Result<String> {
        Ok(match self {
            Self::EventLoop(probe) => to_string(&probe.measure()?),
            Self::Files(probe) => to_string(&probe.measure()?),
            Self::Futures(probe) => to_string(&probe.measure()?),
            Self::Idle(contender) => to_string(&idle::cpu_per_second(contender)?),
            Self::Map(probe) => to_string(&probe.measure()?),
            Self::Memory(probe) => to_string(&probe.measure()?),
            Self::Overload(probe) => to_string(&probe.measure()?),
            Self::QuietUser(probe) => to_string(&probe.measure()?),
            Self::Rejection(probe) => to_string(&probe.measure()?),
            Self::Scaling(probe) => to_string(&probe.measure()?),
            Self::Speed(probe) => to_string(&probe.measure()?),
            Self::Split(probe) => to_string(&probe.measure()?),
            Self::Submitters(probe) => to_string(&probe.measure()?),
        }?)
    }
}
