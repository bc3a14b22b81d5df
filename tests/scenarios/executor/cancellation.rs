//! Aborting jobs, and the token that stands in for an interrupt.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, CancellationToken, ErrorKind, JoinHandle, ThreadPoolExecutor};

use super::fixtures::{Log, MOMENT, builder, busy, join, levels};
use crate::support::{Counter, HOUR, error_kind, terminate, watchdog, watchdog_async};

/// A job that has started and sleeps on its token.
fn sleeper(pool: &ThreadPoolExecutor) -> (JoinHandle<bool>, CancellationToken) {
    let (started, token) = mpsc::channel();
    let job = pool.submit(move || {
        started.send(CancellationToken::current()).unwrap();
        CancellationToken::current().sleep(Duration::MAX)
    });
    (job, token.recv().unwrap())
}

#[test]
fn aborting_a_queued_job_frees_its_slot_and_closure_at_once() {
    watchdog(|| {
        let ((pool, _stuck), drops) = (busy(Builder::single().queue_capacity(1)), Counter::new());
        let job = pool.submit(drops.on_drop().job());
        job.abort();
        assert_eq!((drops.get(), levels(&pool), job.is_finished()), (1, (1, 1, 0), true));
        // The next job takes the same slot, and a second abort must leave it alone.
        pool.execute(|| ()).unwrap();
        job.abort();
        assert_eq!((levels(&pool), pool.stats().aborted), ((1, 1, 1), 1));
        assert_eq!(error_kind(job), ErrorKind::Aborted);
    });
}

#[test]
fn aborts_anywhere_in_the_queue_keep_the_order_of_the_rest() {
    watchdog(|| {
        let ((pool, stuck), log) = (busy(Builder::single()), Log::new());
        let jobs = [0, 1, 2, 3, 4, 5].map(|number| pool.submit(log.job(number)));
        [3, 0, 5, 2].into_iter().for_each(|index| jobs[index].abort_handle().abort());
        pool.execute(log.job(6)).unwrap();
        drop(stuck);
        terminate(&pool);
        assert_eq!(log.take(), [1, 4, 6]);
    });
}

#[test]
fn an_aborted_running_job_resolves_only_when_it_returns_and_keeps_its_value() {
    watchdog(|| {
        let (pool, mut stuck) = busy(Builder::single());
        let job = stuck.handles.remove(0);
        job.abort();
        assert!(!job.is_finished());
        drop(stuck);
        join(job);
        assert_eq!((pool.stats().completed, pool.stats().aborted), (1, 0));
    });
}

#[test]
fn an_abort_that_races_the_start_has_exactly_one_winner() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        for round in 0..500 {
            let runs = Counter::new();
            let job = pool.submit(runs.job());
            (0..round).for_each(|_| std::hint::spin_loop());
            job.abort();
            let outcome = (job.blocking_join().map_err(|error| error.kind()), runs.get());
            assert!(matches!(outcome, (Ok(()), 1) | (Err(ErrorKind::Aborted), 0)), "{outcome:?}");
        }
        let stats = terminate(&pool);
        assert_eq!(stats.completed + stats.aborted, 500);
    });
}

#[test]
fn abort_sets_the_token_of_that_job_alone() {
    watchdog(|| {
        let pool = Builder::fixed(2).build().unwrap();
        let ((job, token), (other, other_token)) = (sleeper(&pool), sleeper(&pool));
        assert_eq!(format!("{token:?}"), "CancellationToken { is_cancelled: false }");
        job.abort();
        assert!(token.is_cancelled() && !token.sleep(HOUR) && !join(job));
        assert!(!other_token.is_cancelled() && !other.is_finished());
        assert!(!join(pool.submit(|| CancellationToken::current().is_cancelled())));
        other.abort();
    });
}

#[test]
fn shutdown_now_sets_every_running_token_and_shutdown_sets_none() {
    watchdog(|| {
        let pool = Builder::fixed(3).build().unwrap();
        let sleepers = [(); 3].map(|()| sleeper(&pool));
        pool.shutdown();
        assert!(!sleepers.iter().any(|(_, token)| token.is_cancelled()));
        pool.shutdown_now();
        assert_eq!(sleepers.map(|(job, _)| join(job)), [false; 3]);
    });
}

#[test]
fn a_token_wakes_every_thread_that_sleeps_on_it() {
    watchdog(|| {
        let pool = builder().build().unwrap();
        let (job, token) = sleeper(&pool);
        thread::scope(|scope| {
            let helpers = [(); 2].map(|()| scope.spawn(|| token.sleep(HOUR)));
            // A sleep that ends by itself must not unregister the others.
            assert!(token.sleep(MOMENT));
            job.abort();
            assert_eq!(helpers.map(|helper| helper.join().unwrap()), [false; 2]);
        });
        assert!(!join(job));
    });
}

#[test]
fn an_undisturbed_sleep_lasts_its_time_inside_and_outside_a_job() {
    fn sleeps_in_full() -> bool {
        let (token, started) = (CancellationToken::current(), Instant::now());
        token.sleep(Duration::ZERO) && token.sleep(MOMENT) && started.elapsed() >= MOMENT
    }
    watchdog(|| {
        assert!(join(builder().build().unwrap().submit(sleeps_in_full)));
        assert!(sleeps_in_full() && !CancellationToken::current().is_cancelled());
    });
}

#[test]
fn aborting_a_finished_job_changes_nothing() {
    watchdog(|| {
        let pool = builder().build().unwrap();
        let job = pool.submit(CancellationToken::current);
        terminate(&pool);
        job.abort();
        job.abort_handle().abort();
        assert!(!join(job).is_cancelled());
    });
}

#[test]
fn abort_on_drop_aborts_queued_and_running_jobs_and_otherwise_gives_the_value() {
    watchdog_async(async {
        let pool = Builder::single().build().unwrap();
        let (running, token) = sleeper(&pool);
        drop(pool.submit(|| ()).abort_on_drop());
        drop(running.abort_on_drop());
        assert_eq!((pool.stats().aborted, token.is_cancelled()), (1, true));
        assert_eq!(pool.submit(|| 7).abort_on_drop().await.unwrap(), 7);
    });
}

#[test]
fn a_detached_guard_aborts_nothing() {
    watchdog(|| {
        let (pool, stuck) = busy(Builder::single());
        let [kept, dropped] =
            [1, 2].map(|value| pool.submit(move || value).abort_on_drop().detach());
        drop((dropped, stuck));
        assert_eq!(kept.blocking_join().unwrap(), 1);
        let stats = terminate(&pool);
        assert_eq!((stats.completed, stats.aborted), (3, 0));
    });
}
