//! A job that waits on the pool that runs it.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, JoinError, JoinHandle, ThreadPoolExecutor};

use super::by_hand::at_once;
use crate::support::{
    Counter, Gate, HOUR, balanced_stats, error_kind, terminate, wait_until, watchdog,
};

/// Runs `job` on the pool, with a handle to that pool.
fn inside<T: Send + 'static>(
    pool: &ThreadPoolExecutor,
    job: impl FnOnce(&ThreadPoolExecutor) -> T + Send + 'static,
) -> T {
    let own = pool.clone();
    pool.submit(move || job(&own)).blocking_join().unwrap()
}

#[test]
fn a_joined_job_runs_inline_ahead_of_the_queue() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        inside(&pool, |pool| {
            let earlier = pool.submit(|| ());
            let joined = pool.submit(|| thread::current().id());
            assert_eq!(joined.blocking_join().unwrap(), thread::current().id());
            let stats = balanced_stats(pool);
            assert_eq!((stats.running, stats.queued, stats.completed), (1, 1, 1));
            assert!(!earlier.is_finished());
        });
        assert_eq!(terminate(&pool).completed, 3);
    });
}

#[test]
fn recursion_finishes_on_any_number_of_threads() {
    fn fibonacci(pool: &ThreadPoolExecutor, n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let halves = [n - 1, n - 2].map(|n| {
            let own = pool.clone();
            pool.submit(move || fibonacci(&own, n))
        });
        halves.into_iter().map(|half| half.blocking_join().unwrap()).sum()
    }
    watchdog(|| {
        for threads in 1..=3 {
            let pool = Builder::fixed(threads).build().unwrap();
            assert_eq!(inside(&pool, |pool| fibonacci(pool, 10)), 55);
            assert_eq!(terminate(&pool).completed, 177);
        }
    });
}

#[test]
fn an_inline_panic_goes_to_the_joiner() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let kind = inside(&pool, |pool| error_kind(pool.submit(|| panic!("boom"))));
        let stats = terminate(&pool);
        assert_eq!((kind, stats.panicked, stats.completed), (ErrorKind::Panicked, 1, 1));
    });
}

#[test]
fn a_delayed_job_runs_inline_but_not_early() {
    const DELAY: Duration = Duration::from_millis(5);
    watchdog(|| {
        let (pool, start) = (Builder::single().build().unwrap(), Instant::now());
        let ran =
            inside(&pool, |pool| pool.job().delay(DELAY).submit(Instant::now).blocking_join());
        assert!(ran.unwrap() - start >= DELAY);
    });
}

#[test]
fn a_job_that_runs_on_another_worker_is_waited_for() {
    watchdog(|| {
        let (pool, gate) = (Builder::fixed(2).build().unwrap(), Gate::new());
        let running = pool.submit(gate.job());
        gate.wait_for_arrivals(1);
        let joiner = pool.submit(|| running.blocking_join());
        wait_until("the joiner has started", || pool.dump().running.len() == 2);
        gate.open();
        assert!(joiner.blocking_join().unwrap().is_ok());
    });
}

#[test]
fn another_pools_job_never_runs_inline() {
    watchdog(|| {
        let (pool, other) = (Builder::single().build(), Builder::single().name("other").build());
        let name = inside(&pool.unwrap(), |_| {
            other.unwrap().blocking_submit_wait(|| thread::current().name().map(String::from))
        });
        assert_eq!(name.unwrap().as_deref(), Some("other-0"));
    });
}

/// Jobs that each join the next, and the last the first. Returns the errors that they got.
fn join_in_a_circle(threads: usize, jobs: usize) -> Vec<JoinError> {
    let pool = Builder::fixed(threads).name("db").build().unwrap();
    let (report, errors) = mpsc::channel();
    let (senders, mut handles): (Vec<_>, Vec<_>) = (0..jobs)
        .map(|_| {
            let ((sender, next), report) = (mpsc::channel::<JoinHandle<()>>(), report.clone());
            let job = move || report.send(next.recv().unwrap().blocking_join().err()).unwrap();
            (sender, pool.submit(job))
        })
        .unzip();
    handles.rotate_left(1);
    senders.iter().zip(handles).for_each(|(sender, next)| sender.send(next).unwrap());
    assert_eq!(terminate(&pool).completed, jobs as u64);
    errors.try_iter().flatten().collect()
}

#[test]
fn a_job_that_joins_itself_gets_an_error() {
    watchdog(|| {
        let [error] = <[JoinError; 1]>::try_from(join_in_a_circle(1, 1)).unwrap();
        assert_eq!(error.kind(), ErrorKind::WouldDeadlock);
        assert_eq!(
            error.to_string(),
            r#"waiting for pool "db" here, on its own thread, could deadlock"#
        );
    });
}

#[test]
fn exactly_one_job_in_a_circle_gets_an_error() {
    watchdog(|| {
        for (threads, jobs) in [(1, 2), (2, 2), (1, 4), (2, 4), (3, 5), (4, 4)] {
            let kinds = Vec::from_iter(join_in_a_circle(threads, jobs).iter().map(JoinError::kind));
            assert_eq!(kinds, [ErrorKind::WouldDeadlock], "{jobs} jobs on {threads} threads");
        }
    });
}

#[test]
fn a_blocking_reserve_takes_a_free_slot_and_never_waits_for_one() {
    watchdog(|| {
        let (pool, drops) = (Builder::single().queue_capacity(1).build().unwrap(), Counter::new());
        inside(&pool, move |pool| {
            assert_eq!(pool.blocking_submit_wait(|| 42).unwrap(), 42);
            let _permit = pool.blocking_reserve().unwrap();
            assert_eq!(pool.blocking_reserve().unwrap_err().kind(), ErrorKind::WouldDeadlock);
            let error = pool.blocking_submit_wait(drops.on_drop().job()).unwrap_err();
            assert_eq!((error.kind(), drops.get()), (ErrorKind::WouldDeadlock, 1));
        });
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.rejected, stats.waiters), (2, 2, 0));
    });
}

#[test]
fn waiting_for_termination_returns_at_once() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        inside(&pool, |pool| {
            drop(pool.wait_on_drop(HOUR));
            assert!(!at_once(pool.await_termination(HOUR)));
            let error = pool.blocking_await_termination(HOUR).unwrap_err();
            assert_eq!((error.kind(), pool.is_shutdown()), (ErrorKind::WouldDeadlock, false));
            let error = pool.blocking_shutdown_and_wait(HOUR, HOUR).unwrap_err();
            assert_eq!((error.kind(), pool.is_shutdown()), (ErrorKind::WouldDeadlock, true));
        });
        assert_eq!(terminate(&pool).completed, 1);
    });
}

#[test]
fn a_thread_hook_that_joins_gets_an_error_and_the_job_runs_on() {
    watchdog(|| {
        let (builder, (sender, seen)) = (Builder::single(), mpsc::channel());
        let weak = builder.weak_pool();
        let join = move |_| sender.send(error_kind(weak.upgrade().unwrap().submit(|| ()))).unwrap();
        let pool = builder.on_thread_start(join).build().unwrap();
        pool.prestart_core_threads();
        assert_eq!(seen.recv(), Ok(ErrorKind::WouldDeadlock));
        assert_eq!(terminate(&pool).completed, 1);
    });
}
