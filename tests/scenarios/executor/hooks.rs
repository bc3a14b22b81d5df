//! Hooks around jobs, on rejection and on termination, and the weak handle that they hold.

use std::sync::Arc;
use std::thread;

use offlane::{Builder, ErrorKind, RejectionPolicy};

use super::fixtures::{Log, MOMENT, builder, busy, join, thread_name};
use crate::support::{Counter, Gate, OnDrop, error_kind, terminate, watchdog};

fn with_job_hooks(builder: Builder, log: &Log<String>) -> Builder {
    let (before, after) = (log.writer(), log.writer());
    builder
        .before_job(move |_| before(format!("before on {}", thread_name())))
        .after_job(move |_, report| after(format!("{:?} on {}", report.outcome, thread_name())))
}

#[test]
fn job_hooks_run_on_the_worker_around_each_job_before_its_handle_resolves() {
    watchdog(|| {
        let log = Log::new();
        let pool = with_job_hooks(Builder::single().name("p"), &log).build().unwrap();
        let (run, capture) = (log.job("job".into()), OnDrop::new(log.job("drop".into())));
        join(pool.submit(move || {
            let _capture = &capture;
            run();
        }));
        assert_eq!(log.take(), ["before on p-0", "job", "drop", "Ok(()) on p-0"]);
        assert_eq!(error_kind(pool.submit(|| panic!("in a job"))), ErrorKind::Panicked);
        assert_eq!(log.take(), ["before on p-0", "Err(Panicked) on p-0"]);
    });
}

#[test]
fn job_hooks_are_told_the_id_label_and_call_site() {
    watchdog(|| {
        let log = Log::new();
        let (before, after) = (log.writer(), log.writer());
        let pool = builder().before_job(move |job| before(job.clone()));
        let pool = pool.after_job(move |job, _| after(job.clone())).build().unwrap();
        let (job, line) = (pool.job().label("zip").submit(|| ()), line!());
        let expected = (job.id(), Some("zip"), file!(), line);
        join(job);
        let seen = log.take();
        let seen = seen
            .iter()
            .map(|job| (job.id(), job.label(), job.location().file(), job.location().line()));
        assert_eq!(Vec::from_iter(seen), [expected; 2]);
    });
}

#[test]
fn the_after_hook_gets_the_wait_and_the_run_time() {
    watchdog(|| {
        let log = Log::new();
        let write = log.writer();
        let (pool, stuck) = busy(Builder::single().after_job(move |_, report| write(*report)));
        let submitted = std::time::Instant::now();
        let job = pool.submit(|| thread::sleep(MOMENT));
        thread::sleep(2 * MOMENT);
        drop(stuck);
        join(job);
        let report = log.take()[1];
        assert!(report.queue_wait >= 2 * MOMENT && report.run_time >= MOMENT, "{report:?}");
        assert!(report.queue_wait + report.run_time <= submitted.elapsed(), "{report:?}");
    });
}

#[test]
fn job_hooks_run_for_a_job_on_its_caller_and_not_for_one_that_never_starts() {
    watchdog(|| {
        let log = Log::new();
        let settings = Builder::single().queue_capacity(1).name("p");
        let settings = settings.rejection_policy(RejectionPolicy::CallerRuns);
        let (pool, stuck) = busy(with_job_hooks(settings, &log));
        let queued = pool.submit(|| ());
        join(pool.submit(|| ()));
        queued.abort();
        drop(stuck);
        terminate(&pool);
        let [before, after] =
            ["before", "Ok(())"].map(|hook| format!("{hook} on {}", thread_name()));
        assert_eq!(log.take(), ["before on p-0", &before, &after, "Ok(()) on p-0"]);
    });
}

#[test]
fn setting_a_hook_again_replaces_it() {
    watchdog(|| {
        let log = Log::new();
        let (first, second) = (log.writer(), log.writer());
        let pool = builder().before_job(move |_| first(1)).before_job(move |_| second(2));
        join(pool.build().unwrap().submit(|| ()));
        assert_eq!(log.take(), [2]);
    });
}

#[test]
fn the_rejection_hook_names_each_job_that_is_turned_away_and_why() {
    watchdog(|| {
        let cases = [
            (RejectionPolicy::Abort, 1, ErrorKind::QueueFull),
            (RejectionPolicy::CallerRuns, 1, ErrorKind::QueueFull),
            (RejectionPolicy::custom(|_, _, job| job.run()), 1, ErrorKind::QueueFull),
            (RejectionPolicy::Discard, 1, ErrorKind::Discarded),
            (RejectionPolicy::DiscardOldest, 0, ErrorKind::Evicted),
        ];
        for (policy, loser, reason) in cases {
            let log = Log::new();
            let write = log.writer();
            let settings = Builder::single().queue_capacity(1).rejection_policy(policy);
            let (pool, stuck) = busy(settings.on_rejection(move |job, why| write((job.id(), why))));
            let jobs = [pool.submit(|| ()), pool.submit(|| ())];
            let tried = offlane::JoinError::from(pool.try_submit(|| ()).unwrap_err()).id();
            jobs.iter().for_each(|job| job.abort());
            drop(stuck);
            terminate(&pool);
            let late = pool.submit(|| ()).id();
            let expected = [
                (jobs[loser].id(), reason),
                (tried, ErrorKind::QueueFull),
                (late, ErrorKind::ShutDown),
            ];
            assert_eq!(log.take(), expected);
        }
    });
}

#[test]
fn only_panics_that_no_handle_delivers_reach_the_panic_hook() {
    watchdog(|| {
        let log = Log::new();
        let write = log.writer();
        let (pool, stuck) = busy(Builder::single().on_unawaited_panic(move |error| {
            write(*error.into_panic().downcast::<&str>().unwrap());
        }));
        drop(pool.submit(|| panic!("detached")));
        let unread = pool.submit(|| panic!("unread"));
        let awaited = pool.submit(|| panic!("awaited"));
        pool.execute(|| panic!("executed")).unwrap();
        drop(stuck);
        assert_eq!((terminate(&pool).panicked, error_kind(awaited)), (4, ErrorKind::Panicked));
        drop(unread);
        assert_eq!(log.take(), ["detached", "executed", "unread"]);
    });
}

#[test]
fn the_termination_hook_runs_once_and_last_on_a_pool_that_is_not_yet_terminated() {
    watchdog(|| {
        let (log, settings) = (Log::new(), Builder::fixed(2));
        let (stop, end, weak) = (log.writer(), log.writer(), settings.weak_pool());
        let settings = settings.on_thread_stop(move |_| stop(None)).on_termination(move || {
            end(weak.upgrade().map(|pool| (pool.is_shutdown(), pool.is_terminated())));
        });
        let (pool, stuck) = busy(settings);
        pool.shutdown();
        pool.shutdown_now();
        assert_eq!(log.take(), []);
        drop(stuck);
        terminate(&pool);
        pool.shutdown_now();
        assert_eq!(log.take(), [None, None, Some((true, false))]);
    });
}

#[test]
fn with_no_threads_the_termination_hook_runs_inside_shutdown() {
    watchdog(|| {
        let log = Log::new();
        let write = log.writer();
        let pool = builder().on_termination(move || write(thread_name())).build().unwrap();
        pool.shutdown();
        assert_eq!((pool.is_terminated(), log.take()), (true, vec![thread_name()]));
    });
}

#[test]
fn a_weak_handle_upgrades_only_while_the_pool_has_a_strong_one() {
    watchdog(|| {
        let settings = builder().name("p");
        let early = settings.weak_pool();
        assert!(early.upgrade().is_none());
        let pool = settings.build().unwrap();
        let late = pool.downgrade();
        assert_eq!(early.upgrade().unwrap().name(), "p");
        let upgraded = late.upgrade().unwrap();
        drop(pool);
        assert_eq!(join(upgraded.submit(|| 7)), 7);
        drop(upgraded);
        assert!(early.upgrade().is_none() && late.upgrade().is_none());
    });
}

#[test]
fn a_hook_with_a_weak_handle_does_not_keep_the_pool_open() {
    watchdog(|| {
        let (settings, log, ended) = (builder(), Log::new(), Gate::new());
        let (weak, write, end) = (settings.weak_pool(), log.writer(), ended.clone());
        let settings = settings.before_job(move |_| write(weak.upgrade().unwrap().stats().running));
        let pool = settings.on_termination(move || end.wait()).build().unwrap();
        join(pool.submit(|| ()));
        ended.open();
        drop(pool);
        ended.wait_for_arrivals(1);
        assert_eq!(log.take(), [1]);
    });
}

#[test]
fn termination_releases_what_the_workers_hooks_captured() {
    watchdog(|| {
        let captured = Arc::new(Counter::new());
        let calls = Arc::clone(&captured);
        let pool = builder().before_job(move |_| _ = calls.bump()).build().unwrap();
        join(pool.submit(|| ()));
        terminate(&pool);
        assert_eq!((captured.get(), Arc::strong_count(&captured)), (1, 1));
    });
}
