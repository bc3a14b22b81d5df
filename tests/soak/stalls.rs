//! Consumers that stop polling, and then wait for the same pool (invariant 11).

use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, poll, stream};
use offlane::Schedule;
use tokio::task::yield_now;

use crate::books::Job;
use crate::random::Random;
use crate::rounds::Round;

pub async fn stop_polling(round: &Round, random: &mut Random) {
    let (mut consumer, _series) = (consumer(round, random).fuse(), unread_series(round, random));
    for _ in 0..=random.below(3) {
        let _ = poll!(&mut consumer);
        yield_now().await;
    }
    // The stalled consumer would keep this waiting for ever if it held the pool's only room.
    for _ in 0..2 {
        let (job, receipt) = round.job(random);
        receipt.check(round.pool.submit_wait(|| job.run()).await);
    }
}

fn unread_series(round: &Round, random: &mut Random) -> impl Send + use<> {
    let schedule = Schedule::fixed_delay(Duration::from_micros(100) + random.micros(400));
    let series = round.options(random).repeat(schedule, || ()).unwrap();
    crate::support::OnDrop::new(move || series.abort())
}

fn consumer(round: &Round, random: &mut Random) -> BoxFuture<'static, ()> {
    let ((jobs, _), options) = (round.jobs(random, 32), round.options(random));
    match random.below(7) {
        0 => options.map(jobs, Job::run).map(drop).boxed(),
        1 => options.map_stream(stream::iter(jobs), Job::run).count().map(drop).boxed(),
        2 => {
            let first = options.clone().map_stream(stream::iter(jobs), Job::run).unordered();
            options.map_stream(first, drop).count().map(drop).boxed()
        }
        3 => {
            let jobs = Vec::from_iter(jobs.into_iter().map(|job| || job.run()));
            options.invoke_all(jobs, Duration::MAX).map(drop).boxed()
        }
        #[cfg(feature = "tower")]
        4 | 5 => {
            use tower::{Layer, ServiceExt};
            let service = options.into_layer().layer(Job::run);
            let requests = Vec::from_iter(jobs.into_iter().map(|job| service.clone().oneshot(job)));
            futures::future::join_all(requests).map(drop).boxed()
        }
        _ => {
            let waits = jobs.into_iter().map(|job| options.clone().submit_wait(|| job.run()));
            stream::iter(Vec::from_iter(waits)).buffered(16).count().map(drop).boxed()
        }
    }
}
