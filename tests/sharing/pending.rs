//! A `PendingJob` takes its options to the next pool.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, JobBuilder, JoinHandle, PendingJob, RejectionPolicy};

use crate::fixtures::{Order, built, cpu, failure, hold, join_all, refusal, soon};
use crate::support::{HOUR, error_kind, occupy, watchdog};

type Options = fn(JobBuilder<'_>) -> JobBuilder<'_>;
type Source = fn(Options) -> (PendingJob, JoinHandle<()>);

/// A job of a lane, from its pool's `shutdown_now`.
fn drained(options: Options) -> (PendingJob, JoinHandle<()>) {
    let pool = built(cpu(1));
    let lane = built(pool.lane("old"));
    let _busy = occupy(&pool, 1);
    let handle = options(lane.job()).submit(|| ());
    (pool.shutdown_now().pop().unwrap(), handle)
}

/// A job from the handler of a pool that has shut down, and so refuses any.
fn delegated(options: Options) -> (PendingJob, JoinHandle<()>) {
    let (sender, jobs) = mpsc::channel();
    let keep = RejectionPolicy::custom(move |_, _, job| sender.send(job).unwrap());
    let pool = built(cpu(1).rejection_policy(keep));
    pool.shutdown();
    let handle = options(pool.job()).submit(|| ());
    (jobs.try_recv().unwrap(), handle)
}

fn from_each_source(test: fn(Source)) {
    watchdog(move || [drained as Source, delegated].into_iter().for_each(test));
}

#[test]
fn it_keeps_its_key_bytes_and_label() {
    from_each_source(|source| {
        let new = built(built(cpu(2)).lane("new").max_running_per_key(1).max_queued_per_key(1));
        let busy = hold(new.job().key("a").label("other"));
        let (job, handle) = source(|job| job.key("a").bytes(7).label("moved"));
        job.submit_to(&new).unwrap();
        let stats = new.stats();
        assert_eq!((stats.queued, stats.keys, stats.bytes), (1, 1, 7));
        assert_eq!((stats.labels[0].label.as_deref(), stats.labels[0].waiting), (Some("moved"), 1));
        assert!(refusal(new.job().key("a")).contains("max_queued_per_key"));
        drop(busy);
        handle.blocking_join().unwrap();
        assert_eq!((new.stats().bytes, new.stats().labels[0].completed), (0, 1));
    });
}

#[test]
fn it_keeps_its_priority_and_its_due_time() {
    from_each_source(|source| {
        let new = built(cpu(1));
        let (_busy, plain) = (occupy(&new, 1), new.submit(|| ()));
        let moved = [source(|job| job.delay(HOUR)), source(|job| job.priority(1))];
        let [delayed, urgent] =
            moved.map(|(job, handle)| job.submit_to(&new).map(|()| handle.id()).unwrap());
        let queued = new.dump().queued;
        assert_eq!(Vec::from_iter(queued.iter().map(|job| job.id)), [urgent, plain.id(), delayed]);
        assert!((HOUR / 2..=HOUR).contains(&queued[2].due_in.unwrap()));
    });
}

#[test]
fn it_keeps_its_way_past_the_queue_limit() {
    watchdog(|| {
        let new = built(cpu(1).queue_capacity(0).max_bytes(1));
        let busy = hold(new.job().bytes(1));
        let (job, handle) = drained(|job| job.bypass_queue_limit().bytes(9));
        job.submit_to(&new).unwrap();
        drop(busy);
        handle.blocking_join().unwrap();
    });
}

#[test]
fn it_keeps_its_own_max_queue_wait_beside_a_deadline() {
    from_each_source(|source| {
        let new = built(cpu(1).max_queue_wait(Duration::from_millis(1)));
        let busy = hold(new.job().max_queue_wait(Duration::MAX));
        let patient: [Options; 3] = [
            |job| job.max_queue_wait(Duration::MAX),
            |job| job.max_queue_wait(HOUR).deadline(Instant::now() + HOUR * 2),
            |job| job.max_queue_wait(Duration::MAX).deadline(Instant::now() + HOUR),
        ];
        let moved = |options| {
            let (job, handle) = source(options);
            job.submit_to(&new).map(|()| handle).unwrap()
        };
        let patient = patient.map(moved);
        assert_eq!(
            error_kind(moved(|job| job.deadline(Instant::now() + HOUR))),
            ErrorKind::Expired
        );
        drop(busy);
        join_all(patient);
    });
}

#[test]
fn it_keeps_its_deadline_whether_it_is_moved_or_run() {
    watchdog(|| {
        let (sender, jobs) = mpsc::channel();
        let keep = RejectionPolicy::custom(move |_, _, job| sender.send(job).unwrap());
        let (old, new) = (built(cpu(1).rejection_policy(keep)), built(cpu(1).name("new")));
        let (_busy, order, deadline) = (occupy(&new, 1), Order::default(), soon());
        old.shutdown();
        let [moved, run, offered_late] =
            [(); 3].map(|()| old.job().deadline(deadline).submit(order.job("ran")));
        // On a slow machine it is too late already, and comes back.
        let late = jobs.recv().unwrap().submit_to(&new).err();
        late.into_iter().for_each(PendingJob::run);
        assert_eq!(error_kind(moved), ErrorKind::Expired);
        assert!(Instant::now() >= deadline);
        jobs.recv().unwrap().run();
        assert_eq!(failure(run).0, ErrorKind::Expired);
        drop(jobs.recv().unwrap().submit_to(&new).unwrap_err());
        assert!(offered_late.is_finished() && order.names().is_empty());
    });
}

#[test]
fn it_keeps_its_deadline_after_shutdown_now() {
    watchdog(|| {
        let (old, new) = (built(cpu(1)), built(cpu(1)));
        let (_busy, _also_busy) = (occupy(&old, 1), occupy(&new, 1));
        let deadline = Instant::now() + Duration::from_millis(100);
        let handle = old.job().deadline(deadline).submit(|| ());
        old.shutdown_now()
            .into_iter()
            .for_each(|job| job.submit_to(&new).unwrap_or_else(PendingJob::run));
        assert_eq!(error_kind(handle), ErrorKind::Expired);
        assert!(Instant::now() >= deadline);
    });
}

#[test]
fn like_try_submit_an_offer_never_waits_and_a_refused_one_leaves_the_job_whole() {
    watchdog(|| {
        let (full, roomy) = (built(Builder::cached(1)), built(cpu(1)));
        let _busy = (occupy(&full, 1), occupy(&roomy, 1));
        let (job, handle) = drained(|job| job.key("a").bytes(7).wait_for_room());
        let job = job.submit_to(&full).unwrap_err();
        assert_eq!((full.stats().keys, full.stats().bytes, full.stats().waiters), (0, 0, 0));
        job.submit_to(&roomy).unwrap();
        assert_eq!((roomy.stats().keys, roomy.stats().bytes), (1, 7));
        handle.abort();
        assert_eq!((failure(handle).0, roomy.stats().bytes), (ErrorKind::Aborted, 0));
    });
}
