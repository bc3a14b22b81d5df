//! Under `auto_shed(true)`, a job is refused when it is submitted, through the rejection policy.

use std::sync::mpsc;

use offlane::{ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use crate::callers::{refusal, while_overloaded, with_auto_shed};
use crate::support::{balanced_stats, watchdog};

fn with_policy<T>(
    policy: &RejectionPolicy,
    test: impl FnMut(&ThreadPoolExecutor) -> Option<T>,
) -> T {
    while_overloaded(|| with_auto_shed().rejection_policy(policy.clone()), test).1
}

#[test]
fn try_submit_gives_the_closure_back_and_execute_gives_the_error() {
    watchdog(|| {
        let (_, (tried, executed)) = while_overloaded(with_auto_shed, |pool| {
            pool.try_submit(|| 42).err().zip(pool.execute(|| ()).err())
        });
        assert!(tried.to_string().contains("auto_shed"), "{tried}");
        assert!(executed.to_string().contains("auto_shed"), "{executed}");
        assert_eq!(tried.into_inner()(), 42);
    });
}

#[test]
fn discard_drops_the_newcomer() {
    watchdog(|| {
        let error = with_policy(&RejectionPolicy::Discard, |pool| {
            let before = pool.stats().discarded;
            let error = refusal(pool.submit(|| ()))?;
            assert_eq!(balanced_stats(pool).discarded, before + 1);
            Some(error)
        });
        assert_eq!(error.kind(), ErrorKind::Discarded);
        assert!(error.to_string().contains("auto_shed"), "{error}");
    });
}

#[test]
fn caller_runs_runs_the_newcomer() {
    watchdog(|| {
        let ran_on = with_policy(&RejectionPolicy::CallerRuns, |pool| {
            Some(pool.submit(|| std::thread::current().id())).filter(|it| it.is_finished())
        });
        assert_eq!(ran_on.blocking_join().unwrap(), std::thread::current().id());
    });
}

#[test]
fn discard_oldest_evicts_the_oldest_for_the_newcomer() {
    watchdog(|| {
        let oldest = with_policy(&RejectionPolicy::DiscardOldest, |pool| {
            // Only a job of the higher priority finds a short queue, and only its like may evict it.
            let urgent = || pool.job().priority(1);
            let oldest = urgent().submit(|| ());
            (0..100).for_each(|_| drop(urgent().submit(|| ())));
            Some(oldest).filter(|it| it.is_finished())
        });
        let error = oldest.blocking_join().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Evicted);
        assert!(error.to_string().contains("auto_shed"), "{error}");
    });
}

#[test]
fn a_custom_handler_and_the_rejection_hook_hear_of_it() {
    watchdog(|| {
        let (report, heard) = mpsc::channel();
        let builder = || {
            let (to_hook, to_handler) = (report.clone(), report.clone());
            let policy = RejectionPolicy::custom(move |reason, _, job| {
                to_handler.send(("handler", reason)).unwrap();
                job.run();
            });
            let hook = move |_: &_, reason| to_hook.send(("hook", reason)).unwrap();
            with_auto_shed().on_rejection(hook).rejection_policy(policy)
        };
        let (_, calls) = while_overloaded(builder, |pool| {
            heard.try_iter().for_each(drop);
            pool.submit(|| ()).is_finished().then(|| Vec::from_iter(heard.try_iter()))
        });
        assert_eq!(calls, ["hook", "handler"].map(|who| (who, ErrorKind::QueueFull)));
    });
}
