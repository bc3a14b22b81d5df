//! `WorkerLocal`.

use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;
use std::thread::{self, ThreadId};
use std::time::Duration;

use offlane::{Builder, ThreadPoolExecutor, WorkerLocal};

use crate::support::{Counter, Gate, OnDrop, occupy, terminate, wait_until, watchdog};

/// Not `Send`.
struct Connection {
    serial: usize,
    uses: Rc<Cell<usize>>,
    made_on: ThreadId,
    _closed: OnDrop,
}

type Connections = WorkerLocal<Connection, Infallible>;

/// With the count of those that were closed, each on the thread that opened it.
fn connections() -> (Connections, Counter) {
    let (opened, closed) = (Counter::new(), Counter::new());
    let counter = closed.clone();
    let local = WorkerLocal::new(move || {
        let (made_on, count) = (thread::current().id(), counter.job());
        let close = move || {
            assert_eq!(thread::current().id(), made_on);
            count();
        };
        Ok(Connection {
            serial: opened.bump(),
            uses: Rc::default(),
            made_on,
            _closed: OnDrop::new(close),
        })
    });
    (local, closed)
}

/// The connection's serial number, and how often it had been used.
fn query(local: &Connections) -> (usize, usize) {
    let Ok(answer) = local.with(|own| (own.serial, own.uses.replace(own.uses.get() + 1)));
    answer
}

fn query_on(pool: &ThreadPoolExecutor, local: &Connections) -> (usize, usize) {
    let local = local.clone();
    pool.blocking_submit_wait(move || query(&local)).unwrap()
}

#[test]
fn a_worker_keeps_one_value_for_each_worker_local() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let ((one, closed), (two, _)) = (connections(), connections());
        let answers = [&one, &one, &two, &one, &two].map(|local| query_on(&pool, local));
        assert_eq!((answers, closed.get()), ([(0, 0), (0, 1), (0, 0), (0, 2), (0, 1)], 0));
        assert_eq!(format!("{one:?}"), "WorkerLocal { .. }");
    });
}

#[test]
fn each_worker_has_its_own_and_drops_it_before_termination() {
    watchdog(|| {
        let ((local, closed), gate) = (connections(), Gate::new());
        let (counter, (sender, at_termination)) = (closed.clone(), std::sync::mpsc::channel());
        let builder = Builder::fixed(3).on_termination(move || sender.send(counter.get()).unwrap());
        let pool = builder.build().unwrap();
        let handles = [(); 3].map(|()| {
            let (local, wait) = (local.clone(), gate.job());
            pool.submit(move || local.with(|own| (wait(), own.made_on == thread::current().id()).1))
        });
        gate.wait_for_arrivals(3);
        gate.open();
        assert_eq!(handles.map(|handle| handle.blocking_join().unwrap()), [Ok(true); 3]);
        assert_eq!(closed.get(), 0);
        terminate(&pool);
        assert_eq!(at_termination.recv(), Ok(3));
    });
}

#[test]
fn a_worker_that_retires_drops_its_value() {
    watchdog(|| {
        let pool = Builder::cached(1).keep_alive(Duration::from_millis(1)).build().unwrap();
        let (local, closed) = connections();
        query_on(&pool, &local);
        wait_until("the connection is closed", || closed.get() == 1);
        assert_eq!(query_on(&pool, &local), (1, 0));
    });
}

#[test]
fn a_failure_to_make_it_reaches_the_caller_and_the_next_job_tries_again() {
    watchdog(|| {
        let (pool, attempts) = (Builder::single().build().unwrap(), Counter::new());
        let local = WorkerLocal::new(move || match attempts.bump() {
            0 => Err("locked"),
            1 => panic!("corrupt"),
            attempt => Ok(attempt),
        });
        let outcomes = [(); 4].map(|()| {
            let local = local.clone();
            pool.blocking_submit_wait(move || local.with(|value| *value)).ok()
        });
        assert_eq!(outcomes, [Some(Err("locked")), None, Some(Ok(2)), Some(Ok(2))]);
    });
}

#[test]
fn a_panic_while_it_is_borrowed_discards_it() {
    watchdog(|| {
        let (pool, (local, closed)) = (Builder::single().build().unwrap(), connections());
        let borrowed = local.clone();
        assert!(pool.blocking_submit_wait(move || borrowed.with(|_| panic!("boom"))).is_err());
        assert_eq!((closed.get(), query_on(&pool, &local)), (1, (1, 0)));
    });
}

#[test]
fn a_destructor_that_panics_costs_nothing_more() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let local = WorkerLocal::new(|| Ok::<_, ()>(OnDrop::new(|| panic!("while closing"))));
        assert_eq!(local.with(|_| 1), Ok(1));
        let borrowed = local.clone();
        let error =
            pool.blocking_submit_wait(move || borrowed.with(|_| panic!("boom"))).unwrap_err();
        assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));
        assert_eq!(pool.blocking_submit_wait(move || local.with(|_| 2)).unwrap(), Ok(2));
        assert_eq!(terminate(&pool).panicked, 1);
    });
}

#[test]
fn nested_calls_and_other_threads_get_a_temporary_value() {
    watchdog(|| {
        let (pool, (local, closed)) = (Builder::single().build().unwrap(), connections());
        let borrowed = local.clone();
        let nested = pool.blocking_submit_wait(move || borrowed.with(|_| query(&borrowed)));
        assert_eq!((nested.unwrap(), closed.get()), (Ok((1, 0)), 1));
        assert_eq!(query_on(&pool, &local), (0, 0));
        assert_eq!((query(&local), query(&local), closed.get()), ((2, 0), (3, 0), 3));
    });
}

#[test]
fn values_of_a_dropped_worker_local_do_not_pile_up() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let ((kept, kept_closed), (gone, gone_closed)) = (connections(), connections());
        query_on(&pool, &kept);
        query_on(&pool, &gone);
        drop(gone);
        query_on(&pool, &connections().0);
        assert_eq!((gone_closed.get(), kept_closed.get(), query_on(&pool, &kept)), (1, 0, (0, 1)));
    });
}

#[test]
fn each_worker_closes_its_value_before_its_next_job_once_the_last_handle_is_gone() {
    watchdog(|| {
        let (pool, (local, closed), gate) =
            (Builder::fixed(3).build().unwrap(), connections(), Gate::new());
        let handles = [(); 3].map(|()| {
            let (local, wait) = (local.clone(), gate.job());
            pool.submit(move || local.with(|_| wait()))
        });
        gate.wait_for_arrivals(3);
        gate.open();
        assert_eq!(handles.map(|handle| handle.blocking_join().unwrap()), [Ok(()); 3]);
        drop(occupy(&pool, 3));
        assert_eq!(closed.get(), 0);
        drop(local);
        let _next_jobs = occupy(&pool, 3);
        assert_eq!(closed.get(), 3);
    });
}

#[test]
fn a_chain_of_values_that_own_each_others_handles_is_closed_at_once() {
    watchdog(|| {
        let (pool, closed) =
            (Builder::single().stack_size(1 << 17).build().unwrap(), Counter::new());
        let counter = closed.clone();
        let chain = move || {
            let mut last: Box<dyn Send> = Box::new(());
            for _ in 0..1000 {
                let local = WorkerLocal::new(|| Ok::<_, ()>(None));
                local.with(|value| *value = Some((last, counter.on_drop()))).unwrap();
                last = Box::new(local);
            }
        };
        pool.execute(chain).unwrap();
        assert_eq!(pool.submit(move || closed.get()).blocking_join().unwrap(), 1000);
    });
}

/// Its workers retire as soon as they are idle.
fn without_keep_alive(threads: usize) -> ThreadPoolExecutor {
    let builder = ThreadPoolExecutor::builder().core_threads(0).max_threads(threads);
    builder.keep_alive(Duration::ZERO).queue_capacity(16).build().unwrap()
}

#[test]
fn slow_destructors_of_retired_workers_count_against_max_threads() {
    watchdog(|| {
        let (pool, opened, closed) = (without_keep_alive(2), Counter::new(), Counter::new());
        let local = WorkerLocal::new(move || {
            let open = (opened.bump() + 1).saturating_sub(closed.get());
            let count = closed.job();
            let close = move || {
                thread::sleep(Duration::from_millis(20));
                count();
            };
            Ok::<_, ()>((open, OnDrop::new(close)))
        });
        for _ in 0..20 {
            let local = local.clone();
            let open = pool.blocking_submit_wait(move || local.with(|value| value.0));
            assert!(matches!(open, Ok(Ok(..=2))), "{open:?} are open");
            wait_until("the worker retires", || pool.stats().threads == 0);
        }
    });
}

#[test]
fn a_destructor_that_waits_for_the_next_worker_delays_it_only_once() {
    watchdog(|| {
        let (pool, opened, stuck) = (without_keep_alive(1), Counter::new(), Gate::new());
        let gate = stuck.clone();
        let local = WorkerLocal::new(move || {
            Ok::<_, ()>((opened.bump() == 0).then(|| OnDrop::new(gate.job())))
        });
        // Were each to wait its five seconds, the watchdog would fire.
        for _ in 0..40 {
            let local = local.clone();
            pool.blocking_submit_wait(move || local.with(|_| ())).unwrap().unwrap();
            wait_until("the worker retires", || pool.stats().threads == 0);
        }
        stuck.wait_for_arrivals(1);
        stuck.open();
        terminate(&pool);
    });
}

#[test]
fn nobody_waits_for_a_live_worker_or_for_another_pool() {
    watchdog(|| {
        // Were each round to wait five seconds, the watchdog would fire.
        for _ in 0..40 {
            let ((local, _), other) = (connections(), Builder::single().build().unwrap());
            query_on(&other, &local);
            let (pool, holding, late) =
                (Builder::cached(2).build().unwrap(), Gate::new(), Gate::new());
            let (first, second, hold, wait) = (local.clone(), local, holding.job(), late.job());
            let holder = pool.submit(move || first.with(|_| (query(&first), hold()).0));
            let latecomer = pool.submit(move || (wait(), query(&second)).1);
            holding.wait_for_arrivals(1);
            late.wait_for_arrivals(1);
            pool.reconfigure(|change| change.max_threads(1)).unwrap();
            late.open();
            assert_eq!(latecomer.blocking_join().unwrap(), (3, 0));
            holding.open();
            assert_eq!(holder.blocking_join().unwrap(), Ok((2, 0)));
        }
    });
}
