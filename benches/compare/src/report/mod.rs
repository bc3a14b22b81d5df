//! Tables, charts and verdicts.

pub mod chart;
mod figure;
pub mod table;
pub mod target;

pub use self::figure::{ABSENT, PLACEMENT, number, spread};
