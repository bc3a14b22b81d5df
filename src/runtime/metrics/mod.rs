//! Export through the `metrics` facade. `docs/operations.md` lists the series.

#[cfg(feature = "metrics")]
mod export;
#[cfg(feature = "metrics")]
mod meters;
#[cfg(not(feature = "metrics"))]
mod off;
#[cfg(feature = "metrics")]
mod series;
#[cfg(feature = "metrics")]
mod tally;

#[cfg(feature = "metrics")]
pub(super) use export::{Differences, Export, Meters};
#[cfg(not(feature = "metrics"))]
pub(super) use off::{Differences, Export, Meters};
