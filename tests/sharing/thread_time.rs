//! Busy lanes and keys share thread time, not turns.
//!
//! A job may take any time on a loaded machine, so these compare the times that the pool measured,
//! and allow for the longest job.

use std::thread;
use std::time::Duration;

use offlane::{JobBuilder, ThreadPoolExecutor};

use crate::fixtures::{built, cpu, gated, hold};
use crate::support::{Counter, occupy, terminate, wait_until, watchdog};

const SHORT: Duration = Duration::from_millis(1);
const LONG: Duration = Duration::from_millis(12);

/// Queues ten seconds of jobs that each take `length`.
fn flood(job: &JobBuilder<'_>, length: Duration) {
    for _ in 0..10_000 / length.as_millis() {
        job.clone().execute(move || thread::sleep(length)).unwrap();
    }
}

/// Stops the pool after half a second of work in `lanes`. Returns their longest run.
fn run_for_a_while(pool: &ThreadPoolExecutor, lanes: &[&ThreadPoolExecutor]) -> Duration {
    let worked = || lanes.iter().map(|lane| lane.stats().busy_time).sum::<Duration>();
    while worked() < Duration::from_millis(500) {
        thread::sleep(LONG);
    }
    pool.shutdown_now();
    terminate(pool);
    lanes.iter().map(|lane| lane.stats().run_time.max()).max().unwrap()
}

#[test]
fn lanes_share_by_weight_and_the_pools_own_jobs_weigh_one() {
    watchdog(|| {
        let pool = built(cpu(1).unbounded_queue());
        let heavy = built(pool.lane("heavy").weight(3).unbounded_queue());
        let light = built(pool.lane("light").unbounded_queue());
        let starter = built(pool.lane("starter"));
        let busy = occupy(&starter, 1);
        flood(&heavy.job(), SHORT);
        flood(&light.job(), LONG);
        flood(&pool.job(), SHORT);
        drop(busy);
        let longest = run_for_a_while(&pool, &[&heavy, &light, &pool]);
        let shares = [heavy.stats().busy_time / 3, light.stats().busy_time, pool.stats().busy_time];
        let spread = *shares.iter().max().unwrap() - *shares.iter().min().unwrap();
        assert!(spread <= longest * 2, "{shares:?}, with a job of {longest:?}");
    });
}

#[test]
fn keys_share_equally_and_jobs_without_one_count_as_one_more() {
    watchdog(|| {
        let pool = built(cpu(1));
        let lane = built(pool.lane("tenants").unbounded_queue());
        let busy = occupy(&pool, 1);
        flood(&lane.job().key("a").label("short"), SHORT);
        flood(&lane.job().key("b").label("long"), LONG);
        flood(&lane.job().label("no key"), SHORT);
        drop(busy);
        let longest = run_for_a_while(&pool, &[&lane]);
        let shares = Vec::from_iter(lane.stats().labels.iter().map(|row| row.total_run_time));
        let spread = *shares.iter().max().unwrap() - *shares.iter().min().unwrap();
        assert!(
            shares.len() == 3 && spread <= longest * 2,
            "{shares:?}, with a job of {longest:?}"
        );
    });
}

#[test]
fn time_counts_while_a_job_still_runs() {
    watchdog(|| {
        let pool = built(cpu(2));
        let (hog, other) = (built(pool.lane("hog")), built(pool.lane("other").weight(1000)));
        let (_stuck, busy) = (occupy(&hog, 1), occupy(&pool, 1));
        let second = gated(hog.job());
        let ran = Counter::new();
        (0..20).for_each(|_| other.execute(ran.job()).unwrap());
        thread::sleep(LONG);
        drop(busy);
        second.gate.wait_for_arrivals(1);
        assert_eq!(ran.get(), 20, "the lane with a stuck job got the second thread first");
    });
}

#[test]
fn a_lane_or_key_that_rested_has_no_credit_to_spend() {
    watchdog(|| {
        let pool = built(cpu(1));
        let (a, b) = (built(pool.lane("a")), built(pool.lane("b")));
        for (steady, rested) in [(a.job(), b.job()), (a.job().key(1), a.job().key(2))] {
            rested.clone().submit(|| ()).blocking_join().unwrap();
            let (first, second) = (hold(steady.clone()), gated(steady.clone()));
            let spent = Counter::new();
            let spent_before = spent.clone();
            let next = steady.submit(move || spent_before.get());
            thread::sleep(LONG * 10);
            drop(first);
            second.gate.wait_for_arrivals(1);
            let joined = std::time::Instant::now();
            for _ in 0..200 {
                let spent = spent.clone();
                rested.clone().execute(move || _ = (thread::sleep(SHORT), spent.bump())).unwrap();
            }
            drop(second);
            wait_until("the held job has ended", || next.is_finished() || spent.get() > 0);
            // It is owed only the time for which it has waited since it came back.
            let owed = joined.elapsed().div_duration_f64(SHORT) as usize + 2;
            let spent_before = next.blocking_join().unwrap();
            assert!(spent_before <= owed, "{spent_before} jobs ran in a row, and {owed} were owed");
            drop(pool.wait_on_drop(Duration::MAX));
        }
    });
}
