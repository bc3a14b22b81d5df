//! One model of the runtime, with no threads and an injected clock.
//!
//! `world` drives the state machine as the runtime does, and `oracle` judges it after every event.
//! `search` and `random` choose the events. The other files script them. `overload` needs
//! millions of events, so it has plain `traffic` without the oracle.

mod fairness;
mod oracle;
mod overload;
mod random;
mod rules;
mod scale;
mod script;
mod search;
mod spinning;
mod traffic;
mod world;

/// Whether to go as deep as CI does.
fn is_full() -> bool {
    std::env::var("OFFLANE_SEARCH").is_ok_and(|depth| depth == "full")
}
