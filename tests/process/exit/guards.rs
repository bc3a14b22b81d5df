//! `wait_on_drop`, with no runtime to wait instead.

use std::time::Duration;

use offlane::{Builder, ThreadPoolExecutor};

use super::worker_values::open_two_values;
use super::{at_thread_exit, dawdle, slow};
use crate::support::{Counter, Gate, HOUR, occupy, watchdog};

#[test]
fn a_guard_closes_the_workers_values_and_leaves_the_pool_open() {
    watchdog(|| {
        let (pool, closed) = (Builder::single().build().unwrap(), Counter::new());
        pool.execute(open_two_values(&closed)).unwrap();
        drop(pool.wait_on_drop(HOUR));
        assert_eq!(closed.get(), 2);
        assert_eq!(pool.submit(|| 7).blocking_join().unwrap(), 7);
    });
}

#[test]
fn a_guard_waits_for_a_job_that_a_destructor_submits() {
    watchdog(|| {
        let (pool, runs) = (Builder::single().build().unwrap(), Counter::new());
        let (own, last) = (pool.clone(), slow(&runs));
        pool.execute(|| at_thread_exit(move || own.execute(last).unwrap())).unwrap();
        drop(pool.wait_on_drop(HOUR));
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_stuck_destructor_holds_a_guard_only_until_its_limit() {
    watchdog(|| {
        let (pool, gate) = (Builder::single().build().unwrap(), Gate::new());
        let stuck = gate.job();
        pool.submit(|| at_thread_exit(stuck)).blocking_join().unwrap();
        drop(pool.wait_on_drop(Duration::from_millis(5)));
        gate.wait_for_arrivals(1);
        gate.open();
    });
}

fn hand_over(pools: [ThreadPoolExecutor; 2], hops: usize, runs: Counter) {
    let [this, other] = pools;
    let own = this.clone();
    let job = move || {
        dawdle();
        runs.bump();
        if hops > 1 {
            hand_over([other, own], hops - 1, runs);
        }
    };
    this.execute(job).unwrap();
}

#[test]
fn jobs_that_pools_hand_to_each_other_are_waited_for_whichever_guard_goes_first() {
    watchdog(|| {
        for first in [0, 1] {
            let (pools, runs) =
                ([(); 2].map(|()| Builder::single().build().unwrap()), Counter::new());
            let guards = (pools[first].wait_on_drop(HOUR), pools[1 - first].wait_on_drop(HOUR));
            hand_over(pools.clone(), 6, runs.clone());
            drop(guards);
            assert_eq!(runs.get(), 6);
        }
    });
}

#[test]
fn a_guard_does_not_wait_for_a_pool_whose_guard_went_earlier_or_gave_up() {
    watchdog(|| {
        let [earlier, given_up, own] = [(); 3].map(|()| Builder::single().build().unwrap());
        drop(earlier.wait_on_drop(HOUR));
        let _stuck = (occupy(&earlier, 1), occupy(&given_up, 1));
        let guard = own.wait_on_drop(HOUR);
        drop(given_up.wait_on_drop(Duration::ZERO));
        drop(guard);
    });
}
