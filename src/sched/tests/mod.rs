//! The state machine, checked without threads or clocks.
//!
//! Scenarios drive it by hand through `rig`. `search` and `random` drive it through `world`, which
//! plays all of its callers and checks `invariants` after every step.
//! `groups` is a second such world, for lanes, keys, bytes and jobs that wait for room.

mod groups;
mod intake;
mod invariants;
mod random;
mod rig;
mod search;
mod simulation;
mod traffic;
mod view;
mod world;

mod admission;
mod growth;
mod idle;
mod leaving;
mod lifecycle;
mod line;
mod order;
mod patience;
mod shedding;
mod snapshot;
mod timing;
mod workers;
