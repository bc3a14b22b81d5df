//! The four built-in rejection policies.

use std::thread;

use offlane::{Builder, ErrorKind, JoinHandle, RejectionPolicy, ThreadPoolExecutor};

use super::fixtures::{Log, busy, join, levels};
use crate::support::{Counter, Gate, Occupied, error_kind, terminate, watchdog};

/// One job running and one queued, whose handle this returns.
fn full(policy: RejectionPolicy) -> (ThreadPoolExecutor, Occupied, JoinHandle<()>) {
    let (pool, stuck) = busy(Builder::single().queue_capacity(1).rejection_policy(policy));
    let queued = pool.submit(|| ());
    (pool, stuck, queued)
}

/// A job that counts its runs and its drops.
fn counted(runs: &Counter, drops: &Counter) -> impl FnOnce() + Send + use<> {
    let (run, capture) = (runs.job(), drops.on_drop());
    move || {
        run();
        drop(capture);
    }
}

#[test]
fn abort_fails_the_handle_and_execute_and_drops_the_job_unrun() {
    watchdog(|| {
        let (pool, stuck, _) = full(RejectionPolicy::default());
        let (runs, drops) = (Counter::new(), Counter::new());
        let refused = pool.submit(counted(&runs, &drops));
        assert!(refused.is_finished() && drops.get() == 1);
        assert_eq!(error_kind(refused), ErrorKind::QueueFull);
        assert_eq!(pool.execute(counted(&runs, &drops)).unwrap_err().kind(), ErrorKind::QueueFull);
        drop(stuck);
        let stats = terminate(&pool);
        assert_eq!((runs.get(), drops.get(), stats.rejected, stats.completed), (0, 2, 2, 2));
    });
}

#[test]
fn discard_resolves_the_handle_and_lets_execute_succeed() {
    watchdog(|| {
        let (pool, stuck, _) = full(RejectionPolicy::Discard);
        let (runs, drops) = (Counter::new(), Counter::new());
        assert_eq!(error_kind(pool.submit(counted(&runs, &drops))), ErrorKind::Discarded);
        pool.execute(counted(&runs, &drops)).unwrap();
        drop(stuck);
        let stats = terminate(&pool);
        assert_eq!((runs.get(), drops.get(), stats.discarded, stats.completed), (0, 2, 2, 2));
    });
}

#[test]
fn caller_runs_inside_submit_and_catches_panics() {
    watchdog(|| {
        let (pool, _stuck, _) = full(RejectionPolicy::CallerRuns);
        let job = pool.submit(|| thread::current().id());
        assert!(job.is_finished());
        assert_eq!(join(job), thread::current().id());
        assert_eq!(error_kind(pool.submit(|| panic!("on the caller"))), ErrorKind::Panicked);
        pool.execute(|| panic!("on the caller")).unwrap();
        let stats = pool.stats();
        assert_eq!((stats.caller_ran, stats.completed, stats.panicked), (3, 0, 0));
        assert_eq!(levels(&pool), (1, 1, 1));
    });
}

#[test]
fn discard_oldest_evicts_the_head_of_the_queue() {
    watchdog(|| {
        let policy = RejectionPolicy::DiscardOldest;
        let (pool, stuck) = busy(Builder::single().queue_capacity(2).rejection_policy(policy));
        let log = Log::new();
        let [first, second, ..] = [1, 2, 3, 4].map(|number| pool.submit(log.job(number)));
        assert_eq!([first, second].map(error_kind), [ErrorKind::Evicted; 2]);
        pool.execute(log.job(5)).unwrap();
        drop(stuck);
        assert_eq!((terminate(&pool).evicted, log.take()), (3, vec![4, 5]));
    });
}

#[test]
fn discard_oldest_refuses_the_newcomer_when_nothing_is_queued() {
    watchdog(|| {
        let pool = Builder::cached(1).rejection_policy(RejectionPolicy::DiscardOldest);
        let (pool, gate) = (pool.build().unwrap(), Gate::new());
        // Whether or not its thread has reached it yet, this job is no victim.
        let first = pool.submit(gate.job());
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        gate.open();
        join(first);
    });
}

#[test]
fn after_shutdown_every_policy_gives_shut_down_and_leaves_the_queue_alone() {
    use RejectionPolicy::{Abort, CallerRuns, Discard, DiscardOldest};
    watchdog(|| {
        for policy in [Abort, CallerRuns, Discard, DiscardOldest] {
            let (pool, stuck, queued) = full(policy);
            let (runs, drops) = (Counter::new(), Counter::new());
            pool.shutdown();
            assert_eq!(error_kind(pool.submit(counted(&runs, &drops))), ErrorKind::ShutDown);
            assert_eq!(pool.execute(|| ()).unwrap_err().kind(), ErrorKind::ShutDown);
            drop(stuck);
            join(queued);
            assert_eq!((runs.get(), drops.get(), terminate(&pool).shut_down), (0, 1, 2));
        }
    });
}
