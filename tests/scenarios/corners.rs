//! Corners of threads, context and hand-overs that no larger scenario reaches.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{io, thread};

use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use crate::support::{Counter, Gate, HOUR, error_kind, occupy, terminate, watchdog};

const PAUSE: Duration = Duration::from_millis(5);

#[test]
fn ids_stay_distinct_across_threads_and_blocks() {
    let pool = Builder::single().build().unwrap();
    pool.shutdown();
    let take_ids = || (0..5000).map(|_| pool.submit(|| ()).id()).collect::<Vec<_>>();
    let others = || thread::scope(|scope| scope.spawn(take_ids).join().unwrap());
    let ids: HashSet<_> = [take_ids(), others(), take_ids()].into_iter().flatten().collect();
    assert_eq!(ids.len(), 15_000);
}

#[cfg(feature = "tokio")]
#[test]
fn a_closure_aborted_from_another_runtime_is_dropped_in_its_own() {
    use crate::support::{OnDrop, runtime};

    watchdog(|| {
        let (pool, home, other) = (Builder::single().build().unwrap(), runtime(), runtime());
        let (sender, seen) = mpsc::channel();
        let report =
            OnDrop::new(move || sender.send(tokio::runtime::Handle::current().id()).unwrap());
        let job = home.block_on(async { [pool.job().delay(HOUR).submit(report.job())] });
        other.block_on(async { job[0].abort() });
        assert_eq!(seen.recv().unwrap(), home.handle().id());
    });
}

/// Refuses the threads for which `refuse` says so, by their number from 0.
fn refusing(builder: Builder, refuse: fn(usize) -> bool) -> ThreadPoolExecutor {
    let asked = Counter::new();
    let spawner = move |worker: offlane::WorkerThread| match refuse(asked.bump()) {
        true => Err(io::Error::other("quota")),
        false => thread::Builder::new().name(worker.name().into()).spawn(|| worker.run()),
    };
    builder.thread_spawner(spawner).build().unwrap()
}

#[test]
fn of_several_threads_started_at_once_only_the_unstarted_are_rolled_back() {
    watchdog(|| {
        let pool = refusing(Builder::single(), |number| number >= 2);
        let (busy, gate) = (occupy(&pool, 1), Gate::new());
        (0..3).for_each(|_| pool.execute(gate.job()).unwrap());
        pool.reconfigure(|change| change.core_threads(4).max_threads(4)).unwrap();
        let stats = pool.stats();
        assert_eq!((stats.threads, stats.queued, stats.thread_spawn_failures), (2, 2, 1));
        drop(busy);
        gate.open();
        assert_eq!(terminate(&pool).completed, 4);
    });
}

#[test]
fn a_refused_thread_gives_its_index_back() {
    watchdog(|| {
        let pool = refusing(Builder::single().name("db"), |number| number == 0);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::SpawnFailed);
        let name = pool.submit(|| thread::current().name().map(String::from));
        assert_eq!(name.blocking_join().unwrap().as_deref(), Some("db-0"));
    });
}

#[test]
fn a_job_from_shutdown_now_takes_its_own_deadline_to_the_next_pool_and_no_other() {
    watchdog(|| {
        let old = Builder::single().build().unwrap();
        let _busy = occupy(&old, 1);
        let (plain, patient) = (old.submit(|| ()), old.job().max_queue_wait(HOUR).submit(|| ()));
        let new = Builder::single().build().unwrap();
        let busy = occupy(&new, 1);
        new.reconfigure(|change| change.max_queue_wait(PAUSE)).unwrap();
        old.shutdown_now().into_iter().rev().for_each(|job| job.submit_to(&new).unwrap());
        assert_eq!(error_kind(plain), ErrorKind::Expired);
        drop(busy);
        patient.blocking_join().unwrap();
    });
}

#[test]
fn a_delay_runs_on_while_a_handler_keeps_the_job() {
    watchdog(|| {
        let (sender, kept) = mpsc::channel();
        let keep = RejectionPolicy::custom(move |_, _, job| sender.send(job).unwrap());
        let pool = Builder::cached(1).rejection_policy(keep).build().unwrap();
        pool.job().delay(HOUR).execute(|| ()).unwrap();
        thread::sleep(PAUSE * 10);
        let backup = Builder::single().build().unwrap();
        kept.recv().unwrap().submit_to(&backup).unwrap();
        assert!(backup.dump().queued[0].due_in.unwrap() <= HOUR - PAUSE * 10);
    });
}

#[test]
fn an_abandoned_wait_for_termination_lets_go_of_its_waker() {
    struct Idle;
    impl Wake for Idle {
        fn wake(self: Arc<Self>) {}
    }

    let (pool, task) = (Builder::single().build().unwrap(), Arc::new(Idle));
    {
        let waker = Waker::from(Arc::clone(&task));
        let wait = pin!(pool.await_termination(HOUR));
        assert!(wait.poll(&mut Context::from_waker(&waker)).is_pending());
    }
    assert_eq!(Arc::strong_count(&task), 1);
}

#[cfg(feature = "tracing")]
#[test]
fn a_batch_keeps_its_span_when_it_gives_way() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let (busy, single_ran) = (occupy(&pool, 1), Counter::new());
        let seen = single_ran.clone();
        let observe = move |_: u8| {
            thread::sleep(PAUSE);
            (tracing::Span::current().metadata().map(|span| span.name()), seen.get())
        };
        let batch = tracing::subscriber::with_default(tracing_subscriber::registry(), || {
            tracing::info_span!("import").in_scope(|| pool.map([0, 1], observe))
        });
        pool.execute(single_ran.job()).unwrap();
        drop(busy);
        let items = batch.blocking_join().unwrap();
        assert_eq!((items[0].0, items[1]), (Some("import"), (Some("import"), 1)));
    });
}
