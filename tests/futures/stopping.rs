//! Aborts, deadlines, shutdowns and panics.

use std::future::poll_fn;
use std::panic::resume_unwind;
use std::sync::mpsc;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;
use offlane::{Builder, ErrorKind, JoinHandle, ThreadPoolExecutor, shutdown_together};

use crate::fixtures::{Remote, close, restless, single, suspended, wait_for_suspended};
use crate::support::{Counter, Gate, HOUR, OnDrop, error_kind, occupy, wait_until, watchdog};

type Stop = fn(&ThreadPoolExecutor, &JoinHandle<()>);

const STOPS: [(Stop, ErrorKind); 2] = [
    (|_, handle| handle.abort(), ErrorKind::Aborted),
    (|pool, _| assert!(pool.shutdown_now().is_empty()), ErrorKind::ShutDown),
];

#[test]
fn one_without_a_thread_is_dropped_at_once_though_the_pool_is_stuck() {
    watchdog(|| {
        for ((stop, kind), is_woken) in STOPS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let pool = single();
            let (remote, handle) = suspended(&pool, pool.job().key(1).bytes(10));
            let busy = occupy(&pool, 1);
            if is_woken {
                remote.waker().wake();
            }
            stop(&pool, &handle);
            assert_eq!((remote.drops.get(), pool.stats().futures), (1, 0));
            let error = handle.blocking_join().unwrap_err();
            assert_eq!((error.kind(), error.is_rejected()), (kind, false));
            drop(busy);
            close(&pool);
            assert_eq!(remote.polls.get(), 1);
        }
    });
}

#[test]
fn one_that_is_being_polled_is_dropped_when_the_poll_returns() {
    watchdog(|| {
        for ((stop, kind), is_last) in STOPS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
            let (pool, remote, gate) = (single(), Remote::default(), Gate::new());
            if is_last {
                remote.finish();
            }
            let in_poll = gate.clone();
            let handle = pool.spawn(remote.future_calling(move || in_poll.wait()));
            gate.wait_for_arrivals(1);
            stop(&pool, &handle);
            remote.waker().wake();
            assert_eq!((remote.drops.get(), handle.is_finished()), (0, false));
            gate.open();
            assert_eq!(
                handle.blocking_join().err().map(|it| it.kind()),
                (!is_last).then_some(kind)
            );
            assert_eq!((remote.polls.get(), remote.drops.get()), (1, 1));
            close(&pool);
        }
    });
}

#[test]
fn a_deadline_drops_one_that_waits_and_one_that_never_does() {
    watchdog(|| {
        let (pool, remote, polls) = (single(), Remote::default(), Counter::new());
        let deadline = Instant::now() + Duration::from_millis(100);
        let waits = pool.job().deadline(deadline).spawn(remote.future());
        let spins = pool.job().deadline(deadline).spawn(restless(&polls));
        for (handle, polls) in [(waits, &remote.polls), (spins, &polls)] {
            let error = handle.blocking_join().unwrap_err();
            assert!(Instant::now() >= deadline);
            assert_eq!(
                (error.kind(), error.is_overloaded()),
                (ErrorKind::Expired, polls.get() == 0)
            );
            assert_eq!(error.to_string().contains("part-way"), polls.get() > 0, "{error}");
        }
        assert_eq!((remote.drops.get(), close(&pool).expired), (1, 2));
    });
}

#[test]
fn a_graceful_shutdown_waits_for_it() {
    watchdog(|| {
        let pool = single();
        let (remote, handle) = suspended(&pool, pool.job());
        pool.shutdown();
        assert!(!pool.blocking_await_termination(Duration::from_millis(20)).unwrap());
        assert_eq!(error_kind(pool.spawn(async {})), ErrorKind::ShutDown);
        remote.waker().wake();
        wait_until("it is polled", || remote.polls.get() == 2);
        remote.finish();
        handle.blocking_join().unwrap();
        close(&pool);
    });
}

#[test]
fn the_end_of_a_drain_drops_it() {
    watchdog(|| {
        for together in [false, true] {
            let (pool, drain) = (single(), Duration::from_millis(10));
            let (remote, handle) = suspended(&pool, pool.job());
            let report = match together {
                true => block_on(shutdown_together([&pool], drain, HOUR)),
                false => block_on(pool.shutdown_and_wait(drain, HOUR)),
            };
            assert_eq!((report.drained, report.dropped_jobs, report.terminated), (false, 1, true));
            assert_eq!((remote.drops.get(), error_kind(handle)), (1, ErrorKind::ShutDown));
        }
    });
}

#[test]
fn in_a_joint_drain_it_can_still_submit_after_a_wait() {
    watchdog(|| {
        let (pool, next, remote) = (single(), single(), Remote::default());
        let (waits, inner) = (remote.future(), next.clone());
        let handle = pool.spawn(async move { (waits.await, inner.submit(|| 42).await).1 });
        wait_for_suspended(&pool, 1);
        let finish = async {
            assert_eq!(error_kind(next.submit(|| ())), ErrorKind::ShutDown);
            remote.finish();
        };
        let drain = shutdown_together([&pool, &next], HOUR, HOUR);
        assert!(block_on(futures::future::join(drain, finish)).0.drained);
        assert_eq!(handle.blocking_join().unwrap().unwrap(), 42);
    });
}

#[test]
fn it_outlives_the_last_handle_of_its_pool_and_of_its_lane() {
    watchdog(|| {
        let ((ended, has_ended), remote) = (mpsc::channel(), Remote::default());
        let pool =
            Builder::single().on_termination(move || ended.send(()).unwrap()).build().unwrap();
        let handle = pool.lane("brief").build().unwrap().spawn(remote.future());
        drop(pool);
        wait_until("it is polled", || remote.polls.get() == 1);
        assert!(has_ended.recv_timeout(Duration::from_millis(20)).is_err());
        remote.finish();
        handle.blocking_join().unwrap();
        has_ended.recv().unwrap();
    });
}

#[test]
fn a_guard_does_not_wait_for_one_that_is_never_woken() {
    watchdog(|| {
        let (pool, remote) = (single(), Remote::default());
        drop(pool.spawn(remote.future()));
        drop(pool.wait_on_drop(HOUR));
        assert_eq!((remote.polls.get(), remote.drops.get()), (1, 0));
    });
}

#[test]
fn panics_in_a_poll_and_in_destructors_give_the_first() {
    fn bomb(number: u8) -> OnDrop {
        OnDrop::new(move || resume_unwind(Box::new(number)))
    }
    watchdog(|| {
        let pool = single();
        for (poll_panics, first) in [(true, 1_u8), (false, 2)] {
            let owned = bomb(2);
            let handle = pool.spawn(poll_fn(move |_| {
                let _owned = &owned;
                if poll_panics { resume_unwind(Box::new(1_u8)) } else { Poll::Ready(bomb(3)) }
            }));
            let panic = handle.blocking_join().err().unwrap().into_panic();
            assert_eq!(panic.downcast_ref(), Some(&first));
        }
        assert_eq!(close(&pool).panicked, 2);
    });
}

#[test]
fn a_panic_without_a_handle_goes_to_the_hook() {
    watchdog(|| {
        let ((report, reports), remote) = (mpsc::channel(), Remote::default());
        let pool = Builder::single().on_unawaited_panic(move |error| report.send(error).unwrap());
        let waits = remote.future();
        drop(pool.build().unwrap().spawn(waits.map(|()| resume_unwind(Box::new(())))));
        remote.finish();
        assert!(reports.recv().unwrap().is_panic());
    });
}
