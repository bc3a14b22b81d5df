//! Interleavings of the real pool, explored by loom. `.ci/loom` runs them.
//!
//! A lost wake-up or an unresolved handle leaves every thread blocked, which loom reports as a
//! deadlock. Spinning is off outside [`spinning`], and time moves only in [`support::advance`].

mod aborting;
mod adapters;
mod completion;
mod futures;
mod intake;
mod sharing;
mod spawning;
mod spinning;
mod stopping;
mod support;
mod timing;
mod waiters;
mod waiting_jobs;
mod waking;
