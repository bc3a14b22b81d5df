//! Futures and streams that are polled on a pool.

mod ahead;
mod spawn;
mod stream;

pub use stream::PoolStream;
