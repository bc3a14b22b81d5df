//! offlane's configurations.

use std::time::Duration;

use anyhow::Result;
use futures_util::TryFutureExt;
use offlane::{JoinError, ThreadPoolExecutor};

use super::{Answer, DEFAULT_QUEUE, Job, Pool, Rejected, SIZED_QUEUE_PER_THREAD, Setup};
use crate::contender::Contender;

pub fn build(setup: &Setup) -> Result<ThreadPoolExecutor> {
    let builder = ThreadPoolExecutor::builder().name("bench").max_threads(setup.threads);
    let builder = match setup.queue {
        DEFAULT_QUEUE => builder,
        queue => builder.queue_capacity(queue),
    };
    let builder = match setup.contender {
        Contender::OfflaneNospin => builder.spin(false),
        Contender::OfflaneSized => builder.queue_capacity(SIZED_QUEUE_PER_THREAD * setup.threads),
        Contender::OfflaneShed => builder.shed_load(Duration::from_millis(5)),
        _ => builder,
    };
    Ok(builder.build()?)
}

impl Pool for ThreadPoolExecutor {
    async fn submit<T: Send + 'static>(&'static self, job: impl Job<T>) -> impl Answer<T> {
        ThreadPoolExecutor::submit(self, job).map_err(|error: JoinError| {
            assert!(error.is_rejected(), "a job failed: {error}");
            Rejected
        })
    }
}
