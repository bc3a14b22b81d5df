//! The state machine, checked without threads or clocks.
//!
//! Scenarios drive it by hand through `rig`. `search` and `random` drive it through `world`, which
//! plays all of its callers and checks `invariants` after every step.
//! `groups` is a second such world, for lanes, keys, bytes and jobs that wait for room.
//! `flows` gives jobs a length, to measure how thread time is shared.

mod flows;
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
mod fairness;
mod growth;
mod idle;
mod leaving;
mod lifecycle;
mod line;
mod order;
mod patience;
mod scale;
mod shedding;
mod snapshot;
mod timing;
mod workers;

/// Whether to run the searches, and the tests of scale, at their full size.
fn is_full() -> bool {
    std::env::var_os("OFFLANE_SEARCH").is_some_and(|size| size == "full")
}
