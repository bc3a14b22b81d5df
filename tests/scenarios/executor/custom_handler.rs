//! A custom rejection handler, and what it can do with a pending job.

use std::sync::mpsc;

use offlane::{
    Builder, CancellationToken, ErrorKind, JoinHandle, PendingJob, RejectionPolicy,
    ThreadPoolExecutor,
};

use super::fixtures::{Log, busy, error_of, finish, join, levels, thread_name};
use crate::support::{Counter, Gate, HOUR, Occupied, error_kind, terminate, watchdog};

fn full(handler: impl Fn(PendingJob) + Send + Sync + 'static) -> (ThreadPoolExecutor, Occupied) {
    let policy = RejectionPolicy::custom(move |_, _, job| handler(job));
    busy(Builder::cached(1).name("front").rejection_policy(policy))
}

/// Has a full pool's handler keep `job`.
fn kept<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> (JoinHandle<T>, PendingJob) {
    let (keep, shelf) = mpsc::channel();
    let (pool, _stuck) = full(move |job| keep.send(job).unwrap());
    (pool.job().label("kept").submit(job), shelf.try_recv().unwrap())
}

fn backup() -> Builder {
    Builder::single().name("backup")
}

#[test]
fn the_handler_gets_the_reason_a_snapshot_and_the_job_once() {
    watchdog(|| {
        let log = Log::new();
        let write = log.writer();
        let policy = RejectionPolicy::custom(move |reason, stats, job| {
            write((reason, stats.name.clone(), stats.running, stats.delegated, job.id()));
        });
        assert_eq!(format!("{policy:?}"), "Custom(RejectionHandler { .. })");
        let (pool, _stuck) = busy(Builder::cached(2).name("p").rejection_policy(policy));
        let overflow = pool.submit(|| ()).id();
        pool.shutdown();
        let late = pool.submit(|| ()).id();
        let expected = [
            (ErrorKind::QueueFull, "p".to_owned(), 2, 1, overflow),
            (ErrorKind::ShutDown, "p".to_owned(), 2, 2, late),
        ];
        assert_eq!(log.take(), expected);
    });
}

#[test]
fn a_job_that_the_handler_runs_gives_its_value() {
    watchdog(|| {
        let (pool, _stuck) = full(PendingJob::run);
        assert_eq!(join(pool.submit(thread_name)), thread_name());
        pool.execute(|| ()).unwrap();
    });
}

#[test]
fn a_job_that_the_handler_drops_gives_the_original_reason() {
    watchdog(|| {
        let (pool, _stuck) = full(drop);
        assert_eq!(
            error_of(pool.submit(|| ())).to_string(),
            r#"pool "front" is full: 1 of 1 threads busy, 0 of 0 jobs queued"#
        );
        assert_eq!(pool.execute(|| ()).unwrap_err().kind(), ErrorKind::QueueFull);
        pool.shutdown();
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::ShutDown);
    });
}

#[test]
fn a_kept_job_resolves_only_when_it_is_run_or_dropped() {
    watchdog(|| {
        let (handle, pending) = kept(|| 7);
        assert_eq!((pending.id(), pending.label()), (handle.id(), Some("kept")));
        let debug = format!("PendingJob {{ id: {:?}, label: Some(\"kept\"), .. }}", handle.id());
        assert_eq!(format!("{pending:?}"), debug);
        assert!(!handle.is_finished());
        pending.run();
        assert_eq!(join(handle), 7);

        let (handle, pending) = kept(|| 7);
        drop(pending);
        assert_eq!(error_kind(handle), ErrorKind::QueueFull);
    });
}

#[test]
fn aborting_a_kept_job_resolves_it_and_leaves_nothing_to_run() {
    watchdog(|| {
        let endings: [fn(PendingJob, &ThreadPoolExecutor); 3] =
            [|job, _| job.run(), |job, _| drop(job), |job, pool| job.submit_to(pool).unwrap()];
        for ending in endings {
            let (drops, backup) = (Counter::new(), backup().build().unwrap());
            let (handle, pending) = kept(drops.on_drop().job());
            handle.abort();
            assert!(handle.is_finished() && drops.get() == 1);
            ending(pending, &backup);
            assert_eq!((error_kind(handle), backup.stats().submitted), (ErrorKind::Aborted, 0));
        }
    });
}

#[test]
fn aborting_a_kept_job_while_it_runs_sets_its_token() {
    watchdog(|| {
        let started = Gate::new();
        let arrive = started.job();
        let (handle, pending) = kept(move || {
            arrive();
            CancellationToken::current().sleep(HOUR)
        });
        started.open();
        let runner = std::thread::spawn(|| pending.run());
        started.wait_for_arrivals(1);
        handle.abort();
        assert!(!join(handle));
        runner.join().unwrap();
    });
}

#[test]
fn a_job_handed_to_a_backup_pool_runs_and_is_counted_there() {
    watchdog(|| {
        let backup = backup().build().unwrap();
        let target = backup.clone();
        let (pool, _stuck) = full(move |job| job.submit_to(&target).unwrap());
        assert_eq!(join(pool.job().label("spilled").submit(thread_name)), "backup-0");
        assert_eq!((pool.stats().delegated, pool.stats().completed), (1, 0));
        let stats = terminate(&backup);
        assert_eq!((stats.completed, stats.labels[0].label.as_deref()), (1, Some("spilled")));
    });
}

#[test]
fn aborting_a_moved_job_frees_its_slot_in_the_backup_pool() {
    watchdog(|| {
        let ((backup, _stuck), (handle, pending)) = (busy(backup()), kept(|| ()));
        pending.submit_to(&backup).unwrap();
        assert_eq!(levels(&backup), (1, 1, 1));
        handle.abort();
        assert_eq!((levels(&backup), backup.stats().aborted), ((1, 1, 0), 1));
        assert_eq!(error_kind(handle), ErrorKind::Aborted);
    });
}

#[test]
fn a_full_backup_gives_the_job_back_without_applying_its_policy() {
    watchdog(|| {
        let policy = RejectionPolicy::CallerRuns;
        let (backup, _stuck) = busy(backup().queue_capacity(0).rejection_policy(policy));
        let refused = || {
            let (handle, pending) = kept(|| 7);
            let pending = pending.submit_to(&backup).unwrap_err();
            assert!(!handle.is_finished());
            (handle, pending)
        };
        let (handle, pending) = refused();
        pending.run();
        assert_eq!(join(handle), 7);

        let (handle, pending) = refused();
        drop(pending);
        assert!(error_of(handle).to_string().starts_with("pool \"front\" is full"));

        let (handle, _pending) = refused();
        handle.abort();
        assert_eq!((error_kind(handle), backup.stats().rejected), (ErrorKind::Aborted, 3));
    });
}

#[test]
fn a_kept_job_can_return_to_its_own_pool() {
    watchdog(|| {
        let (keep, shelf) = mpsc::channel();
        let (pool, stuck) = full(move |job| keep.send(job).unwrap());
        let handle = pool.submit(thread_name);
        finish(stuck);
        shelf.recv().unwrap().submit_to(&pool).unwrap();
        assert_eq!(join(handle), "front-0");
    });
}

#[test]
fn an_error_in_the_backup_pool_names_the_backup_pool() {
    watchdog(|| {
        let policy = RejectionPolicy::DiscardOldest;
        let (backup, _stuck) = busy(backup().queue_capacity(1).rejection_policy(policy));
        let (handle, pending) = kept(|| ());
        pending.submit_to(&backup).unwrap();
        backup.execute(|| ()).unwrap();
        assert_eq!(
            error_of(handle).to_string(),
            "pool \"backup\" is full and evicted the job for a newer one: \
             1 of 1 threads busy, 1 of 1 jobs queued"
        );
    });
}
