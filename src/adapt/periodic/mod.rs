//! Jobs that repeat.

mod handle;
mod schedule;
mod series;
mod wake_driven;

pub use handle::Periodic;
pub use schedule::{MissedTicks, Schedule};
