//! What stats, dumps, hooks and spans show of a future.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::Duration;

use offlane::Builder;

use crate::fixtures::{Remote, close, single, wait_for_suspended, yield_once};
use crate::support::{Counter, Gate, watchdog};

#[test]
fn stats_and_the_dump_tell_suspended_from_running() {
    watchdog(|| {
        let (pool, remote, gate) = (single(), Remote::default(), Gate::new());
        let (waits, line) = (pool.job().label("query").spawn(remote.future()), line!());
        wait_for_suspended(&pool, 1);
        let in_poll = gate.job();
        let runs = pool.spawn(async { in_poll() });
        gate.wait_for_arrivals(1);
        let queued = pool.spawn(async {});
        let (stats, dump) = (pool.stats(), pool.dump());
        assert_eq!((stats.futures, stats.suspended, stats.running, stats.queued), (3, 1, 1, 1));
        let first = [&dump.suspended[0], &dump.running[0], &dump.queued[0]];
        let expected = [(waits.id(), true), (runs.id(), false), (queued.id(), false)];
        assert_eq!(first.map(|job| (job.id, job.is_suspended)), expected);
        assert_eq!((first[0].location.file(), first[0].location.line()), (file!(), line));
        assert!(dump.to_string().contains(r#""query" suspended for "#), "{dump}");
        gate.open();
        remote.finish();
        let stats = close(&pool);
        assert_eq!((stats.submitted, stats.completed, stats.labels[0].completed), (3, 3, 1));
    });
}

#[test]
fn a_long_poll_is_a_slow_job_and_a_long_wait_is_not() {
    watchdog(|| {
        let ((report, reports), remote, gate) = (mpsc::channel(), Remote::default(), Gate::new());
        let pool = Builder::single().slow_job_threshold(Duration::from_millis(200));
        let pool = pool.on_slow_job(move |job| _ = report.send(job.id)).build().unwrap();
        let _waits = pool.spawn(remote.future());
        let in_poll = gate.job();
        let slow = pool.spawn(async { (yield_once().await, in_poll()) });
        assert_eq!(reports.recv().unwrap(), slow.id());
        gate.open();
    });
}

#[test]
fn hooks_and_contexts_surround_each_poll() {
    thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    watchdog(|| {
        let (before, after) = (Counter::new(), Counter::new());
        let (in_before, in_after) = (before.clone(), after.clone());
        let pool = Builder::single()
            .before_job(move |_| _ = in_before.bump())
            .after_job(move |_, _| _ = in_after.bump())
            .propagate_context(
                || TENANT.get(),
                |id, poll| (TENANT.set(*id), poll(), TENANT.set(0)).1,
            )
            .build()
            .unwrap();
        TENANT.set(7);
        let seen = pool.spawn(async { (TENANT.get(), yield_once().await, TENANT.get()) });
        assert_eq!(seen.blocking_join().unwrap(), (7, (), 7));
        assert_eq!((before.get(), after.get()), (2, 2));
    });
}

#[cfg(feature = "tracing")]
#[test]
fn each_poll_and_the_destructor_are_in_the_submitters_span() {
    fn current() -> Option<&'static str> {
        tracing::Span::current().metadata().map(|span| span.name())
    }
    watchdog(|| {
        let _default = tracing::subscriber::set_default(tracing_subscriber::registry());
        let (pool, remote, (report, reports)) = (single(), Remote::default(), mpsc::channel());
        let in_drop = report.clone();
        let owned = crate::support::OnDrop::new(move || in_drop.send(current()).unwrap());
        let waits = remote.future_calling(move || report.send(current()).unwrap());
        let future = async move { (owned, waits.await).1 };
        let handle = tracing::info_span!("request").in_scope(|| pool.spawn(future));
        wait_for_suspended(&pool, 1);
        assert_eq!(pool.submit(current).blocking_join().unwrap(), None);
        remote.waker().wake();
        wait_for_suspended(&pool, 1);
        handle.abort();
        assert_eq!(Vec::from_iter(reports), [Some("request"); 3]);
    });
}
