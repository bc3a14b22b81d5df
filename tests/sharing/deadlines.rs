//! `job().deadline`: one limit for the line, the queue and the run.

use std::time::{Duration, Instant};

use offlane::{CancellationToken, ErrorKind, JoinError, RejectionPolicy};

use crate::fixtures::{built, cpu, failure, hold, soon};
use crate::support::{Counter, HOUR, occupy, terminate, watchdog};

const TEXT: &str = r#"pool "cpu" did not start the job before its deadline"#;

#[track_caller]
fn assert_expired_at<T>(deadline: Instant, result: Result<T, JoinError>) {
    let error = result.err().expect("the job ran");
    assert!(Instant::now() >= deadline, "expired before its time: {error}");
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Expired, TEXT));
    assert!(error.is_rejected() && error.is_overloaded());
}

#[test]
fn a_deadline_that_has_passed_never_runs_by_any_way_in_or_policy() {
    watchdog(|| {
        use RejectionPolicy::{Abort, CallerRuns, Discard, DiscardOldest};
        let before_the_pool = Instant::now();
        let custom = RejectionPolicy::custom(|_, _, job| job.run());
        for policy in [Abort, CallerRuns, Discard, DiscardOldest, custom] {
            let (pool, ran) = (built(cpu(1).rejection_policy(policy)), Counter::new());
            for past in [before_the_pool, Instant::now()] {
                let job = || pool.job().deadline(past);
                assert_eq!(failure(job().submit(ran.job())), (ErrorKind::Expired, TEXT.into()));
                assert_expired_at(past, job().execute(ran.job()));
                assert_expired_at(past, job().try_submit(ran.job()).map_err(JoinError::from));
                assert_expired_at(past, job().bypass_queue_limit().execute(ran.job()));
                assert_expired_at(past, job().blocking_submit_wait(ran.job()));
                assert_expired_at(past, job().blocking_reserve());
            }
            let stats = terminate(&pool);
            assert_eq!((ran.get(), stats.expired, stats.largest_threads), (0, 12, 0));
        }
    });
}

#[test]
fn a_job_expires_wherever_it_waits_while_every_worker_is_stuck() {
    watchdog(|| {
        let (pool, dropped) =
            (built(cpu(1).queue_capacity(3).max_running_per_key(1)), Counter::new());
        let (_busy, deadline) = (hold(pool.job().key("a")), soon());
        let job = || pool.job().deadline(deadline).wait_for_room();
        let places =
            [job(), job().key("a"), job().delay(HOUR), job(), job().key("a"), job().delay(HOUR)];
        for handle in places.map(|job| job.submit(dropped.on_drop().job())) {
            assert_expired_at(deadline, handle.blocking_join());
        }
        let stats = pool.stats();
        assert_eq!((dropped.get(), stats.expired, stats.queued, stats.waiters), (6, 6, 0, 0));
    });
}

#[test]
fn a_deadline_covers_the_wait_for_a_permit_and_its_use() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        let deadline = soon();
        let permit = pool.job().deadline(deadline).blocking_reserve();
        let _held = permit.is_err().then(|| pool.blocking_reserve());
        assert_expired_at(deadline, pool.job().deadline(deadline).blocking_reserve());
        assert_expired_at(deadline, permit.and_then(|it| it.submit(|| ()).blocking_join()));
        drop(_held);
        assert_eq!((pool.stats().reserved, pool.stats().waiters), (0, 0));
    });
}

#[test]
fn a_job_keeps_its_deadline_from_the_line_into_the_queue() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(1));
        let (_busy, queued, deadline) = (occupy(&pool, 1), pool.submit(|| ()), soon());
        let waiting = pool.job().wait_for_room().deadline(deadline).submit(|| ());
        queued.abort();
        assert_expired_at(deadline, waiting.blocking_join());
    });
}

#[test]
fn a_running_job_has_its_token_set_and_keeps_its_result() {
    watchdog(|| {
        let pool = built(cpu(1));
        let sleeps = |token: &CancellationToken| assert!(!token.sleep(HOUR));
        let polls = |token: &CancellationToken| while !token.is_cancelled() {};
        for wait in [sleeps, polls] {
            // Longer each time, until this machine starts the job in time.
            let mut spans = (0..).map(|power| Duration::from_millis(5 << power));
            let (deadline, ended) = spans
                .find_map(|span| {
                    let deadline = Instant::now() + span;
                    let job = move || (wait(&CancellationToken::current()), Instant::now()).1;
                    Some((
                        deadline,
                        pool.job().deadline(deadline).submit(job).blocking_join().ok()?,
                    ))
                })
                .unwrap();
            assert!(ended >= deadline);
            assert!(
                !pool
                    .submit(|| CancellationToken::current().is_cancelled())
                    .blocking_join()
                    .unwrap()
            );
        }
    });
}

#[test]
fn a_far_deadline_changes_nothing_and_may_be_tokios() {
    watchdog(|| {
        let pool = built(cpu(1));
        let job = pool.job().deadline(tokio::time::Instant::now() + HOUR);
        let sleeps = || CancellationToken::current().sleep(Duration::from_millis(1));
        assert!(job.submit(sleeps).blocking_join().unwrap());
        assert_eq!(terminate(&pool).completed, 1);
    });
}

#[test]
fn the_earlier_of_a_deadline_and_max_queue_wait_applies_and_is_named() {
    watchdog(|| {
        let pool = built(cpu(1));
        let (_busy, deadline) = (occupy(&pool, 1), soon());
        let job = pool.job().max_queue_wait(HOUR).deadline(deadline).submit(|| ());
        assert_expired_at(deadline, job.blocking_join());
        let job = pool.job().max_queue_wait(Duration::from_millis(1)).deadline(deadline + HOUR);
        let error = job.submit(|| ()).blocking_join().unwrap_err();
        assert!(error.to_string().ends_with("max_queue_wait of 1ms"), "{error}");
    });
}

#[test]
fn nothing_expires_before_its_time() {
    watchdog(|| {
        let (sender, expiries) = std::sync::mpsc::channel();
        let pool = built(cpu(1));
        let lane = pool.lane("late").queue_capacity(100);
        let lane = built(
            lane.on_rejection(move |job, _| sender.send((job.id(), Instant::now())).unwrap()),
        );
        let _busy = occupy(&pool, 1);
        let mut limits = std::collections::HashMap::new();
        for n in 0..300 {
            let (span, job) =
                (Duration::from_micros(n * 37 % 5000 + 1), lane.job().wait_for_room());
            let limit = Instant::now() + span;
            let job = if n % 2 == 0 { job.deadline(limit) } else { job.max_queue_wait(span) };
            limits.insert(job.submit(|| ()).id(), limit);
        }
        assert!(expiries.iter().take(300).all(|(id, at)| at >= limits[&id]));
        assert_eq!(lane.stats().expired, 300);
    });
}

#[test]
fn shutdown_is_not_overload_whatever_the_deadline() {
    watchdog(|| {
        let pool = built(cpu(1));
        pool.shutdown();
        let error = pool.job().deadline(Instant::now()).execute(|| ()).unwrap_err();
        assert!(error.kind() == ErrorKind::ShutDown && !error.is_overloaded());
    });
}
