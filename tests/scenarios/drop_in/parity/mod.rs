//! One suite, compiled twice: against tokio's `spawn_blocking`, and against ours.

#![allow(clippy::duplicate_mod, reason = "the same files on both sides are the point")]

use tokio::runtime::Builder;

use crate::support::watchdog;

#[path = "."]
mod on_tokio {
    use tokio::task::{AbortHandle, JoinError, JoinHandle, spawn_blocking};

    /// For scenarios that need a job to queue. `with_one_blocking_thread` sets the limit.
    struct OneThread;

    impl OneThread {
        fn submit<T: Send + 'static>(
            &self,
            job: impl FnOnce() -> T + Send + 'static,
        ) -> JoinHandle<T> {
            spawn_blocking(job)
        }
    }

    fn one_thread() -> OneThread {
        OneThread
    }

    mod context;
    mod errors;
    mod handles;
    #[cfg(feature = "tokio")]
    mod paused;
}

#[path = "."]
mod on_offlane {
    use offlane::{AbortHandle, JoinError, JoinHandle, spawn_blocking};

    fn one_thread() -> offlane::ThreadPoolExecutor {
        offlane::Builder::single().build().unwrap()
    }

    mod context;
    mod errors;
    mod handles;
    #[cfg(feature = "tokio")]
    mod paused;
}

fn on_flavours<F: Future<Output = ()> + Send + 'static>(blocking_threads: usize, test: fn() -> F) {
    watchdog(move || {
        for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
            builder.worker_threads(2).max_blocking_threads(blocking_threads).enable_all();
            let runtime = builder.build().unwrap();
            runtime.block_on(runtime.spawn(test())).unwrap();
        }
    });
}

/// Runs `test` as a task on each flavour of runtime.
fn on_both_flavours<F: Future<Output = ()> + Send + 'static>(test: fn() -> F) {
    on_flavours(512, test);
}

fn with_one_blocking_thread<F: Future<Output = ()> + Send + 'static>(test: fn() -> F) {
    on_flavours(1, test);
}
