//! Large closures and results, which a debug build copies at every call that they pass through.
//! A failure here is a stack overflow, and ends the whole test binary.

use std::hint::black_box;
use std::thread;

use futures::executor::block_on;
use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use super::fixtures::{builder, busy, join};
use crate::support::{error_kind, terminate, watchdog};

const STACK: usize = 2 << 20;

/// Sixteen copies fill a stack.
const SIZE: usize = STACK / 16;

fn large_closure() -> impl FnOnce() -> usize + Send {
    let bytes = [1_u8; SIZE];
    move || black_box(&bytes).len()
}

fn large_task() -> impl FnOnce() + Send {
    let bytes = [1_u8; SIZE];
    move || _ = black_box(&bytes)
}

fn large_result() -> [u8; SIZE] {
    [1; SIZE]
}

/// Runs each on a thread of the usual size, whatever `RUST_MIN_STACK` says.
fn check(ways: &'static [fn(&ThreadPoolExecutor) -> usize]) {
    watchdog(move || {
        let pool = builder().stack_size(STACK).build().unwrap();
        thread::scope(|scope| {
            for (index, way) in ways.iter().enumerate() {
                let thread = thread::Builder::new().name(format!("way {index}")).stack_size(STACK);
                assert_eq!(
                    thread.spawn_scoped(scope, || way(&pool)).unwrap().join().unwrap(),
                    SIZE
                );
            }
        });
        assert_eq!(terminate(&pool).completed, ways.len() as u64);
    });
}

#[test]
fn a_large_closure_gets_in_by_every_way_to_submit() {
    check(&[
        |pool| join(pool.submit(large_closure())),
        |pool| join(pool.try_submit(large_closure()).unwrap()),
        |pool| pool.execute(large_task()).map(|()| SIZE).unwrap(),
        |pool| block_on(pool.submit_wait(large_closure())).unwrap(),
        |pool| pool.blocking_submit_wait(large_closure()).unwrap(),
        |pool| join(pool.blocking_reserve().unwrap().submit(large_closure())),
        |pool| join(pool.job().submit(large_closure())),
        |pool| join(pool.job().try_submit(large_closure()).unwrap()),
        |pool| pool.job().execute(large_task()).map(|()| SIZE).unwrap(),
        |pool| block_on(pool.job().submit_wait(large_closure())).unwrap(),
        |pool| pool.job().blocking_submit_wait(large_closure()).unwrap(),
    ]);
}

#[test]
fn a_large_result_gets_out_by_every_way_to_wait() {
    check(&[
        |pool| pool.submit(large_result).blocking_join().as_ref().unwrap().len(),
        |pool| pool.try_submit(large_result).unwrap().blocking_join().as_ref().unwrap().len(),
        |pool| block_on(pool.submit(large_result)).as_ref().unwrap().len(),
        |pool| block_on(pool.submit(large_result).abort_on_drop()).as_ref().unwrap().len(),
        |pool| block_on(pool.submit_wait(large_result)).as_ref().unwrap().len(),
        |pool| pool.blocking_submit_wait(large_result).as_ref().unwrap().len(),
    ]);
}

#[test]
fn a_large_closure_survives_a_refusal() {
    watchdog(|| {
        let (pool, _stuck) = busy(Builder::cached(1));
        let kind = || error_kind(pool.submit(large_closure()));
        let given_back = || pool.try_submit(large_closure()).unwrap_err().into_inner()();
        let on_the_caller = || join(pool.submit(large_closure()));
        assert_eq!((kind(), given_back()), (ErrorKind::QueueFull, SIZE));
        pool.reconfigure(|change| change.rejection_policy(RejectionPolicy::CallerRuns)).unwrap();
        assert_eq!(on_the_caller(), SIZE);
    });
}

#[test]
fn a_large_closure_stays_off_the_workers_stack() {
    watchdog(|| {
        let pool = builder().stack_size(SIZE).build().unwrap();
        assert_eq!(join(pool.submit(large_closure())), SIZE);
    });
}
