//! `spawn_blocking`, bare and behind a semaphore.

use futures_util::TryFutureExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task;

use super::interface::{Answer, Job, Pool, Rejected};

pub struct Plain;

impl Pool for Plain {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        spawn(job)
    }
}

/// Callers wait for a permit.
pub struct Waiting(Semaphore);

impl Waiting {
    pub fn new(permits: usize) -> Self {
        Self(Semaphore::new(permits))
    }
}

impl Pool for Waiting {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        let permit = self.0.acquire().await.expect("the semaphore stays open");
        spawn_holding(permit, job)
    }
}

/// Callers that find no permit are turned away.
pub struct Trying(Semaphore);

impl Trying {
    pub fn new(permits: usize) -> Self {
        Self(Semaphore::new(permits))
    }
}

impl Pool for Trying {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        let permit = self.0.try_acquire().map_err(|_| Rejected);
        let answer = permit.map(|permit| spawn_holding(permit, job));
        async move { answer?.await }
    }
}

fn spawn<T: Send + 'static>(job: impl Job<T>) -> impl Answer<T> {
    task::spawn_blocking(job).map_err(|error| panic!("a job failed: {error}"))
}

/// The job owns the permit, so the bound holds even when the caller leaves.
fn spawn_holding<T: Send + 'static>(
    permit: SemaphorePermit<'static>,
    job: impl Job<T>,
) -> impl Answer<T> {
    spawn(move || {
        let _permit = permit;
        job()
    })
}
