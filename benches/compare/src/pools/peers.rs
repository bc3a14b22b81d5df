//! The pools outside tokio.

use std::convert::Infallible;

use futures_util::{FutureExt, TryFutureExt};
use qubit_executor::{ExecutorService, SubmissionError};
use tokio::sync::oneshot;
use tokio_rayon::AsyncThreadPool;

use super::interface::{Answer, Job, Pool, Rejected};

/// The process-wide pool of the `blocking` crate.
pub struct Blocking;

impl Pool for Blocking {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        blocking::unblock(job).map(Ok)
    }
}

impl Pool for rayon::ThreadPool {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        self.spawn_async(job).map(Ok)
    }
}

impl Pool for threadpool::ThreadPool {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        let (sender, answer) = oneshot::channel();
        self.execute(move || {
            // The caller may have left.
            let _ = sender.send(job());
        });
        answer.map_err(|_| panic!("the pool dropped a job"))
    }
}

impl Pool for affinitypool::Threadpool {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        self.spawn(job).map(Ok)
    }
}

impl Pool for qubit_thread_pool::FixedThreadPool {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        // This pool takes `FnMut`.
        let mut job = Some(job);
        let call = move || Ok::<T, Infallible>(job.take().expect("a job runs once")());
        let handle = self.submit_callable(call).map_err(|error| {
            assert_eq!(error, SubmissionError::Saturated);
            Rejected
        });
        async move { Ok(handle?.await.expect("a job failed")) }
    }
}
