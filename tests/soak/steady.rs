//! One pool that lasts, with adapters that last, under the same operations. Ending a pool frees
//! whatever it has piled up, so only this shows what is kept for each job that passes (invariant 13).

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use futures::future::join_all;
use futures::{StreamExt, stream};
use offlane::{Builder, JobSet, Schedule};

use crate::books::Books;
use crate::process::bytes_in_use;
use crate::random::Random;
use crate::rounds::Round;
use crate::support::{runtime, terminate, wait_until, watchdog};
use crate::{Settings, plain, tasks};

/// For the jobs that are queued at a sample, and for tables that have grown to their largest.
const SLACK_BYTES: usize = 64 << 10;

/// Until the lasting adapters have filled their buffers.
const WARM_UP_LAPS: usize = 8;

/// Runs laps of mixed operations for `span`, and checks the heap after each.
pub fn memory_stays_flat(settings: Settings, span: Duration) {
    let pool = Builder::fixed(3).queue_capacity(16).build().unwrap();
    let round = Arc::new(Round { pool: pool.clone(), books: Books::new(3) });
    let (runtime, began) = (Arc::new(runtime()), Instant::now());
    let pause = |()| thread::sleep(Duration::from_micros(50));
    let batch = pool.job().priority(-1).map(vec![(); 100_000_000], pause);
    let unread = pool.job().repeat(Schedule::fixed_delay(Duration::from_micros(100)), || 1);
    let mut endless = pool.map_stream(stream::iter(0_u64..), Box::new).unordered();
    let mut set = JobSet::new();
    let (mut baseline, mut most, mut laps) = (usize::MAX, 0, 0);
    while laps < 2 * WARM_UP_LAPS || began.elapsed() < span {
        let (shared, driver, seed) =
            (Arc::clone(&round), Arc::clone(&runtime), (settings.seed, laps));
        watchdog(move || lap(&shared, &driver, seed));
        set.extend((0..32_usize).map(|n| pool.job().wait_for_room().key((laps, n)).submit(|| ())));
        assert_eq!(runtime.block_on(endless.by_ref().take(64).count()), 64);
        assert_eq!(runtime.block_on(set.by_ref().count()), 32);
        // Each of these takes a thread from the batch, which then finds another helper.
        for _ in 0..32 {
            wait_until("the batch has every thread", || pool.stats().running == 3);
            pool.blocking_submit_wait(|| ()).unwrap();
        }
        laps += 1;
        if laps == WARM_UP_LAPS {
            baseline = bytes_in_use();
        }
        most = bytes_in_use().saturating_sub(baseline).max(most);
        assert!(most < SLACK_BYTES, "the heap has grown by {most} bytes in {laps} laps");
    }
    drop((batch, unread, endless));
    println!(
        "one pool, {} jobs: the heap grew by at most {most} bytes",
        terminate(&pool).submitted
    );
}

fn lap(round: &Round, runtime: &tokio::runtime::Runtime, seed: (u64, usize)) {
    let task = async |number: usize| {
        let mut random = Random::new((seed, number));
        for _ in 0..4 {
            tasks::operate(round, &mut random).await;
        }
    };
    thread::scope(|scope| {
        let mut random = Random::new(seed);
        scope.spawn(move || (0..4).for_each(|_| plain::operate(round, &mut random)));
        runtime.block_on(join_all((0..3).map(task)));
    });
}
