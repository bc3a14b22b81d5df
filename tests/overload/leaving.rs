//! What dropping a handle does: by default nothing to its job, and more under `auto_shed(true)`.

use std::pin::Pin;
use std::sync::mpsc;
use std::task::{Context, Waker};

use offlane::{CancellationToken, ErrorKind};

use crate::callers::{BOTH, Flood, by_default, polled, stuck, with_auto_shed};
use crate::support::{
    Counter, Gate, HOUR, balanced_stats, error_kind, terminate, watchdog, watchdog_async,
};

#[test]
fn by_default_jobs_whose_callers_left_still_run_in_their_order() {
    watchdog(|| {
        let (pool, held) = stuck(by_default());
        let (report, order) = mpsc::channel();
        for number in 0..100 {
            let report = report.clone();
            let job = move || report.send(number).unwrap();
            match number % 3 {
                0 => drop(polled(pool.submit(job))),
                1 => drop(polled(Box::pin(pool.submit_wait(job)))),
                _ => pool.execute(job).unwrap(),
            }
        }
        drop(held);
        assert_eq!(terminate(&pool).aborted, 0);
        assert!(order.try_iter().eq(0..100));
    });
}

#[test]
fn detach_keeps_the_job_though_its_guard_was_polled() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, held) = stuck(builder());
            let ran = Counter::new();
            drop(polled(pool.submit(ran.job()).abort_on_drop()).detach());
            drop(held);
            assert_eq!((terminate(&pool).aborted, ran.get()), (0, 1));
        }
    });
}

#[test]
fn callers_who_abort_on_drop_prove_an_overload_too() {
    watchdog(|| {
        for builder in BOTH {
            let (pool, flood) = (builder().build().unwrap(), Flood::default());
            flood.run(|| pool.submit(flood.job()).abort_on_drop(), || pool.stats().rejected > 0);
            assert!(balanced_stats(&pool).aborted > 0);
        }
    });
}

#[test]
fn callers_can_poll_and_leave_during_and_after_shutdown() {
    watchdog(|| {
        for builder in BOTH {
            let pool = builder().build().unwrap();
            let flood = Flood::overload(&pool, || pool.job());
            let [first, second] =
                [(); 2].map(|()| polled(pool.job().wait_for_room().submit(|| ())));
            let mut unpolled = pool.job().priority(1).submit(|| ());
            pool.shutdown();
            assert_eq!(pool.execute(|| ()).unwrap_err().kind(), ErrorKind::ShutDown);
            drop(first);
            let pending = pool.shutdown_now();
            assert!(pending.iter().any(|job| job.id() == second.id()));
            unpolled = polled(unpolled);
            drop((second, pending, flood));
            assert_eq!(error_kind(unpolled), ErrorKind::ShutDown);
            assert_eq!(terminate(&pool).queued, 0);
        }
    });
}

#[test]
fn a_polled_handle_takes_its_job_and_its_bytes_out_of_the_queue() {
    watchdog(|| {
        let (pool, held) = stuck(with_auto_shed().queue_capacity(1));
        let (ran, dropped) = (Counter::new(), Counter::new());
        let (job, capture) = (ran.job(), dropped.on_drop());
        drop(polled(pool.job().key(7).bytes(100).submit(move || (job(), drop(capture)))));
        let stats = balanced_stats(&pool);
        assert_eq!((stats.queued, stats.aborted, stats.bytes, stats.keys), (0, 1, 0, 0));
        assert_eq!(dropped.get(), 1);
        pool.execute(|| ()).unwrap();
        drop(held);
        assert_eq!((terminate(&pool).completed, ran.get()), (2, 0));
    });
}

#[test]
fn a_timeout_is_a_caller_who_leaves() {
    watchdog_async(async {
        let (pool, _held) = stuck(with_auto_shed());
        let limit = std::time::Duration::from_millis(1);
        assert!(tokio::time::timeout(limit, pool.submit(|| ())).await.is_err());
        assert_eq!((pool.stats().queued, pool.stats().aborted), (0, 1));
    });
}

#[test]
fn a_handle_never_polled_and_execute_detach_and_teach_nothing() {
    watchdog(|| {
        let (pool, held) = stuck(with_auto_shed());
        let ran = Counter::new();
        for _ in 0..300 {
            drop(pool.submit(ran.job()));
            drop(pool.try_submit(ran.job()).unwrap());
            pool.execute(ran.job()).unwrap();
        }
        assert_eq!(pool.stats().patience, None);
        drop(held);
        assert_eq!((terminate(&pool).aborted, ran.get()), (0, 900));
    });
}

#[test]
fn a_running_job_goes_on_unless_its_handle_aborts_on_drop() {
    watchdog(|| {
        let pool = with_auto_shed().build().unwrap();
        for aborts in [false, true] {
            let (gate, (report, was_cancelled)) = (Gate::new(), mpsc::channel());
            let wait = gate.job();
            let handle = pool.submit(move || {
                wait();
                report.send(CancellationToken::current().is_cancelled())
            });
            gate.wait_for_arrivals(1);
            if aborts {
                drop(polled(handle.abort_on_drop()));
            } else {
                drop(polled(handle));
            }
            gate.open();
            assert_eq!(was_cancelled.recv(), Ok(aborts));
        }
    });
}

#[test]
fn submit_wait_takes_its_job_along_from_the_queue_and_from_the_line() {
    watchdog(|| {
        let (pool, held) = stuck(with_auto_shed().queue_capacity(1));
        let ran = Counter::new();
        let queued = polled(Box::pin(pool.submit_wait(ran.job())));
        for _ in 0..100 {
            drop(polled(Box::pin(pool.submit_wait(ran.job()))));
            drop(polled(pool.job().wait_for_room().submit(ran.job())));
        }
        let stats = balanced_stats(&pool);
        assert_eq!((stats.queued, stats.waiters, stats.patience), (1, 0, None));
        drop(queued);
        assert_eq!(pool.stats().queued, 0);
        drop(held);
        assert_eq!((terminate(&pool).completed, ran.get()), (1, 0));
    });
}

#[test]
fn a_delayed_job_goes_with_its_caller_but_teaches_nothing() {
    watchdog(|| {
        let (pool, _held) = stuck(with_auto_shed());
        (0..100).for_each(|_| drop(polled(pool.job().delay(HOUR).submit(|| ()))));
        let stats = balanced_stats(&pool);
        assert_eq!((stats.queued, stats.aborted, stats.patience), (0, 100, None));
    });
}

#[test]
fn a_job_that_bypassed_the_queue_limit_stays_when_its_caller_leaves() {
    watchdog(|| {
        let (pool, held) = stuck(with_auto_shed());
        let ran = Counter::new();
        drop(polled(pool.job().bypass_queue_limit().submit(ran.job())));
        drop(held);
        assert_eq!((terminate(&pool).aborted, ran.get()), (0, 1));
    });
}

#[test]
fn a_hundred_thousand_callers_leave_a_pool_that_is_working() {
    watchdog(|| {
        let pool = with_auto_shed().max_threads(2).build().unwrap();
        let (ran, dropped) = (Counter::new(), Counter::new());
        let call = |key: u32| {
            let (job, capture) = (ran.job(), dropped.on_drop());
            let options = if key % 1_000 < 500 { pool.job().key(key % 7) } else { pool.job() };
            let mut handle = options.submit(move || (job(), drop(capture)));
            _ = Pin::new(&mut handle).poll(&mut Context::from_waker(Waker::noop()));
        };
        std::thread::scope(|scope| {
            (0..2).for_each(|_| _ = scope.spawn(|| (0..50_000).for_each(call)))
        });
        let stats = terminate(&pool);
        assert_eq!((stats.completed, dropped.get()), (ran.get() as u64, 100_000));
        assert_eq!(stats.completed + stats.aborted + stats.rejected + stats.shed, 100_000);
    });
}
