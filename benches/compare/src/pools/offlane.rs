//! offlane as a contender.

use futures_util::TryFutureExt;
use offlane::{JoinError, ThreadPoolExecutor};

use super::interface::{Answer, Job, Pool, Rejected};

impl Pool for ThreadPoolExecutor {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        ThreadPoolExecutor::submit(self, job).map_err(|error: JoinError| {
            assert!(error.is_rejected(), "a job failed: {error}");
            Rejected
        })
    }
}
