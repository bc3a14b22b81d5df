//! What an async task does to a pool.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, poll, stream};
use offlane::{JobSet, MissedTicks, Schedule};
use tokio::task::yield_now;

use crate::books::Job;
use crate::bridges;
use crate::plain::{burst, check_batch};
use crate::random::Random;
use crate::rounds::Round;
use crate::stalls;

pub async fn operate(round: &Round, random: &mut Random) {
    match random.below(24) {
        0 => {
            let (job, receipt) = round.job(random);
            receipt.check(round.options(random).submit_wait(|| job.run()).await);
        }
        1 => give_up_waiting(round, random).await,
        2 => map(round, random).await,
        3 => map_stream(round, random).await,
        4 => job_set(round, random).await,
        5 => invoke(round, random).await,
        6 => repeat(round, random).await,
        7 => _ = round.pool.await_termination(random.micros(100)).await,
        8 => bridges::operate(round, random).await,
        9 | 10 => stalls::stop_polling(round, random).await,
        #[cfg(feature = "tower")]
        11 => serve(round, random).await,
        12 | 13 => crate::futures::operate(round, random).await,
        _ => {
            for (handle, receipt) in burst(round, random) {
                receipt.check(handle.await);
            }
        }
    }
    // A pool that is shut down answers everything at once.
    yield_now().await;
}

/// Leaves the line, perhaps just after being given a slot.
async fn give_up_waiting(round: &Round, random: &mut Random) {
    let (job, _) = round.job(random);
    let reserve = pin!(round.any_options(random).reserve());
    let submit = pin!(round.any_options(random).submit_wait(|| job.run()));
    let _polled = (poll!(reserve), poll!(submit));
    yield_now().await;
}

async fn map(round: &Round, random: &mut Random) {
    let (jobs, receipts) = round.jobs(random, 128);
    let batch = round.options(random).map(jobs, Job::run);
    match random.below(4) {
        0 => return,
        1 => batch.abort(),
        _ => {}
    }
    check_batch(batch.await, &receipts);
}

async fn map_stream(round: &Round, random: &mut Random) {
    let (jobs, receipts) = round.jobs(random, 32);
    let results = round.options(random).map_stream(stream::iter(jobs), Job::run);
    let mut results = results.max_in_flight(1 + random.below(16));
    if random.one_in(3) {
        return results.unordered().take(random.below(32)).for_each(async |_| ()).await;
    }
    for receipt in receipts {
        // Shutdown ends the stream early.
        let Some(result) = results.next().await else { return assert!(round.pool.is_shutdown()) };
        if !result.as_ref().is_err_and(|error| error.is_rejected()) {
            receipt.check(result);
        }
    }
}

async fn job_set(round: &Round, random: &mut Random) {
    let mut set = JobSet::new();
    let mut receipts: HashMap<_, _> = burst(round, random)
        .into_iter()
        .map(|(handle, receipt)| (set.insert(handle).id(), receipt))
        .collect();
    match random.below(4) {
        0 => return,
        1 => set.abort_all(),
        _ => {}
    }
    while let Some(result) = set.join_next_with_id().await {
        let id = result.as_ref().map_or_else(|error| error.id(), |joined| joined.0);
        receipts.remove(&id).unwrap().check(result.map(|joined| joined.1));
    }
    assert!(receipts.is_empty());
}

async fn invoke(round: &Round, random: &mut Random) {
    let (jobs, receipts) = round.jobs(random, 16);
    let limit = random.pick(&[Duration::from_micros(200), Duration::MAX]);
    if random.one_in(2) {
        let results = round.pool.invoke_all(jobs.into_iter().map(|job| || job.run()), limit).await;
        assert_eq!(results.len(), receipts.len());
        // A job that is past the time limit may still be running.
        let returned = receipts.iter().zip(results).filter(|pair| pair.1.is_ok());
        returned.for_each(|(receipt, result)| receipt.check(result));
    } else {
        let jobs = jobs.into_iter().map(|job| || Ok::<_, ()>(job.run()));
        if let Ok(winner) = round.pool.invoke_any(jobs, limit).await {
            assert!(receipts.iter().any(|receipt| receipt.is(&winner)));
        }
    }
}

async fn repeat(round: &Round, random: &mut Random) {
    let period = random.micros(100);
    let schedule = match random.below(3) {
        0 => Schedule::fixed_delay(period),
        1 => Schedule::fixed_rate(period, MissedTicks::Skip),
        _ => Schedule::fixed_rate(period, MissedTicks::CatchUp),
    };
    let schedule = if random.one_in(2) { schedule.continue_after_panic() } else { schedule };
    let (books, mut choices) = (Arc::clone(&round.books), Random::new(period));
    let run = move || books.job(&mut choices).0.run();
    let mut series = round.options(random).repeat(schedule, run).unwrap();
    for _ in 0..random.below(3) {
        series.join_next().await;
    }
    series.abort();
    while series.join_next().await.is_some() {}
}

#[cfg(feature = "tower")]
async fn serve(round: &Round, random: &mut Random) {
    use tower::{Layer, ServiceExt};

    let service = round.options(random).into_layer().layer(Job::run);
    let (jobs, receipts) = round.jobs(random, 16);
    let responses = jobs.into_iter().map(|job| service.clone().oneshot(job));
    let responses = futures::future::join_all(responses).await;
    receipts.iter().zip(responses).for_each(|(receipt, response)| receipt.check(response));
}
