//! `auto_shed` on real threads. What depends on time, such as goodput and fading, is simulated in
//! the state machine's tests.

#![cfg(not(offlane_loom))]

mod callers;
mod leaving;
mod refusing;
mod settings;
mod sparing;
#[path = "../support/mod.rs"]
mod support;
