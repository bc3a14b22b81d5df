//! `PoolService` and `PoolLayer`.

use std::task::Poll;
use std::time::Duration;

use offlane::{Builder, ErrorKind, JoinError, PoolLayer, PoolService};
use tower::load_shed::error::Overloaded;
use tower::timeout::error::Elapsed;
use tower::{Layer, Service, ServiceBuilder, ServiceExt};

use super::by_hand::{Task, at_once};
use super::reserve::{one_slot_taken, reserved_and_waiters};
use crate::support::{
    Counter, Gate, HOUR, balanced_stats, occupy, terminate, wait_until, watchdog, watchdog_async,
};

fn double(n: u32) -> u32 {
    n.checked_mul(2).expect("too large")
}

fn poll_ready(
    task: &Task,
    service: &mut impl Service<u32, Error = JoinError>,
) -> Poll<Result<(), ErrorKind>> {
    task.enter(|cx| service.poll_ready(cx)).map_err(|error| error.kind())
}

const READY: Poll<Result<(), ErrorKind>> = Poll::Ready(Ok(()));

#[test]
fn readiness_reserves_one_slot_and_a_call_spends_it() {
    watchdog_async(async {
        let (pool, task) = (Builder::cached(1).name("db").build().unwrap(), Task::new());
        let mut service = PoolService::new(&pool, double);
        assert_eq!(format!("{service:?}"), r#"PoolService { pool: "db", .. }"#);
        for n in 0..3 {
            assert_eq!([(); 2].map(|()| poll_ready(&task, &mut service)), [READY; 2]);
            assert_eq!(reserved_and_waiters(&pool), (1, 0));
            assert_eq!(service.call(n).await.unwrap(), n * 2);
            assert_eq!(reserved_and_waiters(&pool), (0, 0));
        }
    });
}

#[test]
fn a_clone_waits_for_its_own_slot_and_a_dropped_service_passes_its_on() {
    watchdog(|| {
        let (pool, task) = (Builder::cached(1).build().unwrap(), Task::new());
        let mut first = PoolService::new(&pool, double);
        assert_eq!(poll_ready(&task, &mut first), READY);
        let mut second = first.clone();
        assert_eq!([(); 2].map(|()| poll_ready(&task, &mut second)), [Poll::Pending; 2]);
        assert_eq!(reserved_and_waiters(&pool), (1, 1));
        drop(first);
        assert_eq!((task.wakes(), poll_ready(&task, &mut second)), (1, READY));
        drop(second);
        assert_eq!(reserved_and_waiters(&pool), (0, 0));
    });
}

#[test]
fn a_call_without_readiness_is_a_submit_and_leaves_the_line() {
    watchdog_async(async {
        let (pool, permit) = one_slot_taken();
        let mut service = PoolService::new(&pool, double);
        assert_eq!(poll_ready(&Task::new(), &mut service), Poll::Pending);
        assert_eq!(service.call(1).await.unwrap_err().kind(), ErrorKind::QueueFull);
        assert_eq!(reserved_and_waiters(&pool), (1, 0));
        drop(permit);
        assert_eq!(service.call(1).await.unwrap(), 2);
    });
}

#[test]
fn too_many_waiters_or_a_panic_fail_one_request_and_shutdown_fails_the_service() {
    watchdog_async(async {
        let (pool, task) = (Builder::cached(1).max_waiters(0).build().unwrap(), Task::new());
        let (permit, mut service) = (pool.reserve().await, PoolService::new(&pool, double));
        assert_eq!(poll_ready(&task, &mut service), READY);
        assert_eq!(at_once(service.call(1)).unwrap_err().kind(), ErrorKind::QueueFull);
        drop(permit);
        assert!((&mut service).oneshot(u32::MAX).await.unwrap_err().is_panic());
        assert_eq!((&mut service).oneshot(21).await.unwrap(), 42);
        assert_eq!(terminate(&pool).rejected, 1);
        assert_eq!(poll_ready(&task, &mut service), Poll::Ready(Err(ErrorKind::ShutDown)));
    });
}

#[test]
fn load_shed_sheds_exactly_when_the_pool_is_full() {
    watchdog_async(async {
        let pool = Builder::single().queue_capacity(1).build().unwrap();
        let mut service =
            ServiceBuilder::new().load_shed().layer(PoolLayer::new(&pool)).service(double);
        let occupied = occupy(&pool, 1);
        let queued = service.ready().await.unwrap().call(1);
        assert!(service.clone().oneshot(2).await.unwrap_err().is::<Overloaded>());
        assert_eq!(reserved_and_waiters(&pool), (0, 0));
        drop(occupied);
        assert_eq!(queued.await.unwrap(), 2);
        assert_eq!(service.oneshot(3).await.unwrap(), 6);
    });
}

#[test]
fn a_timeout_frees_the_queue_slot() {
    watchdog_async(async {
        let pool = Builder::single().queue_capacity(1).build().unwrap();
        let stack = ServiceBuilder::new().timeout(Duration::from_millis(1));
        let service = stack.layer(PoolLayer::new(&pool)).service(double);
        let _occupied = occupy(&pool, 1);
        assert!(service.oneshot(1).await.unwrap_err().is::<Elapsed>());
        let stats = pool.stats();
        assert_eq!((stats.queued, stats.aborted), (0, 1));
    });
}

#[test]
fn a_layers_options_apply_to_every_request() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let mut service = pool.job().label("render").delay(HOUR).into_layer().layer(double);
        assert_eq!(poll_ready(&Task::new(), &mut service), READY);
        let _responses = [service.call(1), service.call(2)];
        let stats = pool.stats();
        assert_eq!((stats.delayed, stats.labels[0].submitted), (2, 2));
    });
}

#[test]
fn clones_that_were_shed_and_stay_idle_hold_nothing() {
    watchdog_async(async {
        let pool = Builder::single().queue_capacity(1).build().unwrap();
        let service =
            ServiceBuilder::new().load_shed().layer(PoolLayer::new(&pool)).service(double);
        let mut clones = [service.clone(), service.clone()];
        for _ in 0..2 {
            let (occupied, queued) = (occupy(&pool, 1), pool.submit(|| ()));
            for clone in &mut clones {
                assert!(clone.oneshot(1).await.unwrap_err().is::<Overloaded>());
            }
            drop(occupied);
            queued.await.unwrap();
            assert_eq!(reserved_and_waiters(&pool), (0, 0));
            assert_eq!(service.clone().oneshot(2).await.unwrap(), 4);
        }
    });
}

#[test]
fn a_refusal_for_too_many_waiters_is_forgotten_once_there_is_room() {
    watchdog_async(async {
        let pool = Builder::cached(1).max_waiters(0).build().unwrap();
        let (permit, mut service) = (pool.reserve().await, PoolService::new(&pool, double));
        assert_eq!(poll_ready(&Task::new(), &mut service), READY);
        drop(permit);
        assert_eq!((&mut service).oneshot(1).await.unwrap(), 2);
        assert_eq!(terminate(&pool).rejected, 0);
    });
}

#[test]
fn a_service_that_misses_the_room_twice_has_its_request_wait_in_its_place() {
    watchdog(|| {
        let (pool, task, gate) = (Builder::cached(1).build().unwrap(), Task::new(), Gate::new());
        let (_first, mut service) = (pool.submit(gate.job()), PoolService::new(&pool, double));
        assert_eq!(poll_ready(&task, &mut service), Poll::Pending);
        let _behind = [(); 5].map(|()| pool.job().wait_for_room().submit(gate.job()));
        for (misses, expected) in [(1, Poll::Pending), (2, READY)] {
            gate.release(1);
            wait_until("the service is told", || task.wakes() == misses);
            assert_eq!(poll_ready(&task, &mut service), expected);
        }
        assert_eq!(reserved_and_waiters(&pool), (0, 3));
        let response = service.call(21);
        gate.release(1);
        assert_eq!(futures::executor::block_on(response).unwrap(), 42);
        gate.open();
    });
}

#[test]
fn ten_thousand_waiting_services_are_each_polled_a_few_times() {
    watchdog_async(async {
        let (pool, polls) =
            (Builder::cached(1).max_waiters(10_000).build().unwrap(), Counter::new());
        let service = PoolService::new(&pool, double);
        let requests = (0..10_000).map(|n| {
            let (mut service, polls) = (service.clone(), polls.clone());
            tokio::spawn(async move {
                std::future::poll_fn(|cx| (polls.bump(), service.poll_ready(cx)).1).await?;
                service.call(n).await
            })
        });
        let responses = futures::future::try_join_all(Vec::from_iter(requests)).await.unwrap();
        assert!(responses.into_iter().map(Result::unwrap).eq((0..10_000).map(double)));
        assert!(polls.get() <= 3 * 10_000, "{} polls", polls.get());
    });
}

#[test]
fn auto_shed_refuses_a_request_that_its_caller_would_not_wait_for() {
    watchdog(|| {
        let pool = Builder::single().unbounded_queue().auto_shed(true).build().unwrap();
        let (task, mut service) = (Task::new(), PoolService::new(&pool, double));
        let (_occupied, _stuck) = (occupy(&pool, 1), [(); 8].map(|()| pool.submit(|| ())));
        wait_until("a request is refused", || {
            assert_eq!(poll_ready(&task, &mut service), READY);
            let mut response = service.call(1);
            let polled = task.poll(&mut response).map(|result| result.unwrap_err().kind());
            std::thread::sleep(Duration::from_millis(1));
            polled == Poll::Ready(ErrorKind::QueueFull)
        });
        assert_eq!((balanced_stats(&pool).queued, reserved_and_waiters(&pool)), (8, (0, 0)));
    });
}
