//! Who is refused, and how they hear of it.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use offlane::{Builder, ErrorKind, Growth, RejectionPolicy};

use crate::callers::{builder, flood, polled, refusal, stuck};
use crate::support::{
    Counter, Gate, balanced_stats, error_kind, occupy, terminate, wait_until, watchdog,
};

#[test]
fn a_refusal_gives_the_expected_wait_and_the_patience() {
    watchdog(|| {
        let (pool, _held) = stuck(builder());
        let error = refusal(&pool.job());
        assert_eq!(error.kind(), ErrorKind::QueueFull);
        assert!(error.is_overloaded() && error.is_rejected());
        let text = error.to_string();
        let figures = text
            .strip_prefix("pool \"cpu\" is full: the expected wait is ")
            .and_then(|rest| rest.strip_suffix(" (auto_shed)"))
            .and_then(|rest| rest.split_once(", and callers leave after "));
        let is_time = |it: &str| it.starts_with(char::is_numeric) && it.ends_with('s');
        assert!(
            figures.is_some_and(|(wait, patience)| is_time(wait) && is_time(patience)),
            "{text}"
        );
        let stats = balanced_stats(&pool);
        assert_eq!((stats.rejected, stats.queued), (1, 1));
    });
}

#[test]
fn try_submit_gives_the_closure_back_and_execute_gives_the_error() {
    watchdog(|| {
        let (pool, _held) = stuck(builder());
        wait_until("both are refused", || {
            refusal(&pool.job());
            let (Err(tried), Err(executed)) = (pool.try_submit(|| 42), pool.execute(|| ())) else {
                return false;
            };
            assert!(
                tried.to_string().contains("auto_shed")
                    && executed.to_string().contains("auto_shed")
            );
            assert_eq!(tried.into_inner()(), 42);
            true
        });
    });
}

#[test]
fn a_job_is_judged_though_those_before_it_were_not() {
    watchdog(|| {
        let (pool, _held) = stuck(builder());
        wait_until("the last job is refused", || {
            (0..20).for_each(|_| drop(polled(pool.submit(|| ()))));
            // A backlog like this one would otherwise open the intake.
            let _backlog =
                [(); 4].map(|()| pool.job().wait_for_room().submit(|| ()).abort_on_drop());
            thread::sleep(Duration::from_millis(1));
            pool.submit(|| ()).abort_on_drop().is_finished()
        });
    });
}

#[test]
fn discard_drops_the_newcomer() {
    watchdog(|| {
        let (pool, _held) = stuck(builder().rejection_policy(RejectionPolicy::Discard));
        let error = refusal(&pool.job());
        assert_eq!((error.kind(), pool.stats().discarded), (ErrorKind::Discarded, 1));
        assert!(error.to_string().contains("auto_shed"), "{error}");
    });
}

#[test]
fn caller_runs_runs_the_newcomer() {
    watchdog(|| {
        let (pool, _held) = stuck(builder().rejection_policy(RejectionPolicy::CallerRuns));
        flood(&pool.job()).blocking_join().unwrap();
        assert_eq!(balanced_stats(&pool).caller_ran, 1);
    });
}

#[test]
fn discard_oldest_evicts_the_oldest_for_the_newcomer() {
    watchdog(|| {
        let (pool, _held) = stuck(builder().rejection_policy(RejectionPolicy::DiscardOldest));
        let oldest = pool.submit(|| ());
        wait_until("the oldest job is evicted", || {
            drop(polled(pool.submit(|| ())));
            oldest.is_finished()
        });
        let error = oldest.blocking_join().unwrap_err();
        assert_eq!((error.kind(), pool.stats().evicted), (ErrorKind::Evicted, 1));
        assert!(error.to_string().contains("auto_shed"), "{error}");
    });
}

#[test]
fn a_custom_handler_and_the_rejection_hook_hear_of_it() {
    watchdog(|| {
        let (report, heard) = mpsc::channel();
        let to_handler = report.clone();
        let policy = RejectionPolicy::custom(move |reason, _, job| {
            to_handler.send(("handler", reason)).unwrap();
            job.run();
        });
        let builder =
            builder().on_rejection(move |_, reason| report.send(("hook", reason)).unwrap());
        let (pool, _held) = stuck(builder.rejection_policy(policy));
        flood(&pool.job()).blocking_join().unwrap();
        let expected = ["hook", "handler"].map(|who| (who, ErrorKind::QueueFull));
        assert_eq!(Vec::from_iter(heard.try_iter()), expected);
    });
}

#[test]
fn the_flooding_key_is_refused_and_a_quiet_one_is_not() {
    watchdog(|| {
        let (pool, held) = stuck(builder());
        assert!(refusal(&pool.job().key("flooding")).to_string().contains("auto_shed"));
        let quiet = pool.job().key("quiet").submit(|| ());
        drop(held);
        quiet.blocking_join().unwrap();
    });
}

#[test]
fn a_higher_priority_gets_in_until_it_floods_too() {
    watchdog(|| {
        let (pool, held) = stuck(builder());
        refusal(&pool.job());
        let urgent = pool.job().priority(1).submit(|| ());
        assert_eq!(error_kind(flood(&pool.job().priority(1))), ErrorKind::QueueFull);
        drop(held);
        urgent.blocking_join().unwrap();
    });
}

#[test]
fn a_flooded_lane_is_named_and_the_others_lose_nothing() {
    watchdog(|| {
        let (pool, held) = stuck(builder());
        let [flooded, other] =
            ["flooded", "other"].map(|name| pool.lane(name).auto_shed(true).build().unwrap());
        let text = refusal(&flooded.job()).to_string();
        assert!(text.contains("flooded") && text.contains("auto_shed"), "{text}");
        let ran = Counter::new();
        for group in [&pool, &other] {
            (0..100).for_each(|_| group.execute(ran.job()).unwrap());
            assert_eq!(group.stats().patience, None);
        }
        drop(held);
        terminate(&pool);
        assert_eq!(ran.get(), 200);
    });
}

#[test]
fn a_pool_that_fills_its_queue_first_grows_before_it_refuses() {
    watchdog(|| {
        let builder = Builder::new().core_threads(1).max_threads(2).growth(Growth::QueueFirst);
        let pool = builder.auto_shed(true).build().unwrap();
        let (_held, gate) = (occupy(&pool, 1), Gate::new());
        pool.execute(gate.job()).unwrap();
        refusal(&pool.job());
        assert_eq!(pool.stats().threads, 2);
        gate.open();
    });
}
