//! tokio's paused clock.

use std::time::Duration;

use tokio::time::{Instant, advance, sleep, timeout};

use super::spawn_blocking;
use crate::drop_in::paused_time::{assert_clock_is_free, dawdle, with_paused_clock};
use crate::support::{Counter, Gate, HOUR};

#[test]
fn the_clock_stands_still_until_the_result_is_there() {
    with_paused_clock(async {
        let start = Instant::now();
        timeout(HOUR, spawn_blocking(dawdle)).await.unwrap().unwrap();
        for n in 0..50 {
            assert_eq!(timeout(HOUR, spawn_blocking(move || n)).await.unwrap().unwrap(), n);
        }
        assert_eq!(start.elapsed(), Duration::ZERO);
        assert_clock_is_free().await;
    });
}

#[test]
fn a_sleep_outlasts_detached_and_nested_jobs() {
    with_paused_clock(async {
        let runs = Counter::new();
        let count = runs.job();
        spawn_blocking(|| {
            dawdle();
            spawn_blocking(|| (dawdle(), count()));
        });
        sleep(HOUR).await;
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn a_panic_and_an_unread_result_both_free_the_clock() {
    with_paused_clock(async {
        let (panicked, unread) = (spawn_blocking(|| panic!("boom")), spawn_blocking(dawdle));
        assert_clock_is_free().await;
        assert!(panicked.is_finished() && unread.is_finished());
    });
}

#[test]
fn the_clock_can_be_moved_by_hand_and_the_job_sees_it() {
    with_paused_clock(async {
        let (gate, start) = (Gate::new(), Instant::now());
        let wait = gate.job();
        let job = spawn_blocking(move || (wait(), start.elapsed()).1);
        advance(HOUR).await;
        gate.open();
        assert_eq!(job.await.unwrap(), HOUR);
    });
}
