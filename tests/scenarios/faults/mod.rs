//! User code that panics or re-enters the pool.
//!
//! The matrix crosses each place where user code runs (`Site`) with each thing that it can do there
//! (`Fault`) and each way that a job ends (`End`). `plan` says what must happen in a cell, `stage`
//! builds its pool, and `matrix` plays it and compares. `adapters` does the same for batches, streams,
//! series and the like, with consumers that read on, stop polling or leave.

mod adapters;
#[cfg(feature = "fs")]
mod bridges;
mod futures;
mod hazards;
mod matrix;
mod plan;
mod probe;
#[cfg(feature = "metrics")]
mod recorder;
mod sharing;
mod shedding;
mod spawners;
mod stage;
#[cfg(feature = "tracing")]
mod subscriber;
mod waker;
