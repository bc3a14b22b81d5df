//! Shedding on real threads. Goodput, and all else that needs exact times, is simulated in the state
//! machine's tests.

#![cfg(not(offlane_loom))]

mod adapters;
mod callers;
mod coping;
mod leaving;
mod policies;
mod refusing;
mod settings;
mod sparing;
#[path = "../support/mod.rs"]
mod support;
