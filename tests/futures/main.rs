//! Futures and streams on a pool, on real threads.

#![cfg(not(offlane_loom))]

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod cancelled;
#[cfg(feature = "tokio")]
mod exit;
mod fixtures;
mod nesting;
mod observing;
mod scale;
mod sharing;
mod stopping;
mod streams;
mod waking;

/// One suite, compiled twice: against `tokio::spawn`, and against a pool with one thread.
#[cfg(feature = "tokio")]
#[path = "."]
mod on_tokio {
    struct Spawner;

    impl Spawner {
        fn spawn<T: Send + 'static>(
            &self,
            future: impl Future<Output = T> + Send + 'static,
        ) -> tokio::task::JoinHandle<T> {
            tokio::spawn(future)
        }
    }

    fn spawner() -> Spawner {
        Spawner
    }

    mod parity;
}

#[cfg(feature = "tokio")]
#[path = "."]
#[allow(clippy::duplicate_mod, reason = "the same file on both sides is the point")]
mod on_offlane {
    use crate::fixtures::single as spawner;

    mod parity;
}
