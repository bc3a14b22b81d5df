//! tokio's paused clock, on the ways out of a pool that tokio does not have.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};
use tokio::time::{Instant, sleep, timeout};

use crate::support::{Counter, HOUR, Occupied, occupy, watchdog_async};

pub fn with_paused_clock(test: impl Future<Output = ()> + Send + 'static) {
    watchdog_async(async {
        tokio::time::pause();
        test.await;
    });
}

/// Gives a clock that is wrongly free the time to jump. No test needs it in order to pass.
pub fn dawdle() {
    std::thread::sleep(Duration::from_millis(5));
}

/// Hangs if the clock is held.
pub async fn assert_clock_is_free() {
    let start = Instant::now();
    sleep(HOUR).await;
    assert!(start.elapsed() >= HOUR);
}

/// A busy pool, whose job came from no runtime and so holds no clock.
fn busy(builder: Builder) -> (ThreadPoolExecutor, Occupied) {
    let pool = builder.build().unwrap();
    let occupied = std::thread::scope(|scope| scope.spawn(|| occupy(&pool, 1)).join().unwrap());
    (pool, occupied)
}

/// Awaits `future` through a waker that dawdles.
async fn woken_slowly<F: Future>(future: F) -> F::Output {
    struct Slow(Waker);
    impl Wake for Slow {
        fn wake(self: Arc<Self>) {
            dawdle();
            self.0.wake_by_ref();
        }
    }
    let mut future = pin!(future);
    poll_fn(|cx| {
        let waker = Waker::from(Arc::new(Slow(cx.waker().clone())));
        future.as_mut().poll(&mut Context::from_waker(&waker))
    })
    .await
}

#[test]
fn the_clock_is_held_until_the_handles_task_has_been_woken() {
    with_paused_clock(async {
        let start = Instant::now();
        timeout(HOUR, woken_slowly(offlane::spawn_blocking(dawdle))).await.unwrap().unwrap();
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn the_clock_is_held_until_the_waiter_for_the_slot_has_been_woken() {
    with_paused_clock(async {
        let (pool, start) = (Builder::cached(1).build().unwrap(), Instant::now());
        pool.submit(dawdle);
        drop(timeout(HOUR, woken_slowly(pool.reserve())).await.unwrap().unwrap());
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn a_queued_job_holds_the_clock() {
    with_paused_clock(async {
        let ((pool, occupied), start) = (busy(Builder::single()), Instant::now());
        let queued = pool.submit(|| 42);
        std::thread::spawn(move || (dawdle(), drop(occupied)));
        assert_eq!(timeout(HOUR, queued).await.unwrap().unwrap(), 42);
        assert_eq!(start.elapsed(), Duration::ZERO);
    });
}

#[test]
fn refusals_free_the_clock() {
    with_paused_clock(async {
        let (pool, _occupied) = busy(Builder::cached(1));
        let (rejected, refusal) = (pool.submit(|| ()), pool.try_submit(|| ()).unwrap_err());
        assert_clock_is_free().await;
        assert_eq!(rejected.await.unwrap_err().kind(), ErrorKind::QueueFull);
        assert_eq!(refusal.kind(), ErrorKind::QueueFull);
    });
}

#[test]
fn a_job_run_by_its_caller_frees_the_clock() {
    with_paused_clock(async {
        let (pool, _occupied) =
            busy(Builder::cached(1).rejection_policy(RejectionPolicy::CallerRuns));
        let job = pool.submit(|| 42);
        assert_clock_is_free().await;
        assert_eq!(job.await.unwrap(), 42);
    });
}

#[test]
fn eviction_expiry_and_abort_free_the_clock() {
    with_paused_clock(async {
        let newest_wins =
            Builder::single().queue_capacity(1).rejection_policy(RejectionPolicy::DiscardOldest);
        let (pool, _occupied) = busy(newest_wins);
        let (evicted, aborted) = (pool.submit(|| ()), pool.submit(|| ()));
        aborted.abort();
        let expired = pool.job().max_queue_wait(Duration::from_millis(1)).submit(|| ());
        assert_clock_is_free().await;
        assert_eq!(evicted.await.unwrap_err().kind(), ErrorKind::Evicted);
        assert_eq!(aborted.await.unwrap_err().kind(), ErrorKind::Aborted);
        assert_eq!(expired.await.unwrap_err().kind(), ErrorKind::Expired);
    });
}

#[test]
fn a_job_from_shutdown_now_frees_the_clock_until_it_is_submitted_again() {
    with_paused_clock(async {
        let ((pool, _occupied), runs) = (busy(Builder::single()), Counter::new());
        let count = runs.job();
        let _job = pool.submit(|| (dawdle(), count()));
        let pending = pool.shutdown_now().pop().unwrap();
        assert_clock_is_free().await;
        pending.submit_to(offlane::default_pool()).unwrap();
        assert_clock_is_free().await;
        assert_eq!(runs.get(), 1);
    });
}

#[test]
fn delayed_jobs_and_permits_do_not_hold_the_clock() {
    with_paused_clock(async {
        let pool = Builder::single().build().unwrap();
        let (delayed, _permit) = (pool.job().delay(HOUR).submit(|| ()), pool.reserve().await);
        assert_clock_is_free().await;
        assert!(!delayed.is_finished(), "a delay is in real time");
    });
}

#[test]
fn a_job_holds_only_its_own_runtimes_clock() {
    with_paused_clock(async {
        let (pool, runs) = (Builder::fixed(2).build().unwrap(), Counter::new());
        let (_occupied, count) = (occupy(&pool, 1), runs.job());
        with_paused_clock(async move {
            pool.submit(|| (dawdle(), count()));
            assert_clock_is_free().await;
            assert_eq!(runs.get(), 1);
        });
    });
}
