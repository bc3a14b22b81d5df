//! `map`: one function over many items, run by several jobs at once.

mod handle;
mod items;
mod members;
mod runner;

pub use handle::Batch;
