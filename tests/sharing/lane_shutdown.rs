//! Shutting down and dropping lanes, and the pool that has them.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use offlane::{Builder, CancellationToken, ErrorKind, JoinHandle, PendingJob, ThreadPoolExecutor};

use crate::fixtures::{Order, built, cpu, failure, finish, join_all, poll_once, soon};
use crate::support::{Gate, HOUR, occupy, terminate, wait_until, watchdog, watchdog_async};

/// A running job that ends when its token is set.
fn until_cancelled(pool: &ThreadPoolExecutor) -> JoinHandle<bool> {
    let (started, has_started) = mpsc::channel();
    let job = pool.submit(move || {
        started.send(()).unwrap();
        CancellationToken::current().sleep(HOUR)
    });
    has_started.recv().unwrap();
    job
}

#[test]
fn shutting_a_lane_down_finishes_its_jobs_and_leaves_the_others() {
    watchdog(|| {
        let pool = built(cpu(2));
        let (lane, other) = (built(pool.lane("thumbs").max_threads(1)), built(pool.lane("other")));
        let (busy, other_busy) = (occupy(&lane, 1), occupy(&other, 1));
        let (queued, permit) = (lane.submit(|| ()), lane.blocking_reserve().unwrap());
        let delayed = [&lane, &other].map(|it| it.job().delay(HOUR).submit(|| ()));
        lane.shutdown();
        let shut_down = (ErrorKind::ShutDown, r#"lane "thumbs" of pool "cpu" is shut down"#.into());
        assert_eq!(failure(lane.submit(|| ())), shut_down);
        assert_eq!(failure(permit.submit(|| ())), shut_down);
        assert_eq!(delayed.each_ref().map(JoinHandle::is_finished), [true, false]);
        assert!(!lane.is_terminated());
        drop(busy);
        assert_eq!(terminate(&lane).completed, 2);
        assert!(queued.is_finished() && !pool.is_shutdown() && !other.is_shutdown());
        join_all([pool.submit(|| ()), other.submit(|| ())]);
        finish(other_busy);
    });
}

#[test]
fn shutdown_now_on_a_lane_reaches_only_its_jobs() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lane = built(pool.lane("thumbs"));
        let (own, other) = (until_cancelled(&lane), until_cancelled(&pool));
        let (queued, other_queued) = (lane.submit(|| ()), pool.submit(|| ()));
        assert_eq!(Vec::from_iter(lane.shutdown_now().iter().map(PendingJob::id)), [queued.id()]);
        assert!(!own.blocking_join().unwrap());
        other_queued.blocking_join().unwrap();
        assert!(!other.is_finished());
        assert!(
            !pool.submit(|| CancellationToken::current().is_cancelled()).blocking_join().unwrap()
        );
        other.abort();
    });
}

#[test]
fn shutting_the_pool_down_ends_every_lane_and_it_terminates_last() {
    watchdog(|| {
        let order = Order::default();
        let ending = |builder: Builder, name| {
            let order = order.clone();
            built(builder.on_termination(move || order.job(name)()))
        };
        let pool = ending(cpu(2), "pool");
        let (idle, lane) =
            (ending(pool.lane("idle"), "idle"), ending(pool.lane("busy").max_threads(1), "busy"));
        let busy = occupy(&lane, 1);
        let queued = lane.submit(order.job("queued"));
        pool.shutdown();
        assert!(lane.is_shutdown() && idle.is_terminated() && !pool.is_terminated());
        assert_eq!(failure(lane.submit(|| ())).0, ErrorKind::ShutDown);
        drop(busy);
        assert_eq!(terminate(&pool).threads, 0);
        assert!(lane.is_terminated() && queued.is_finished());
        assert_eq!(order.names(), ["idle", "queued", "busy", "pool"]);
    });
}

#[test]
fn the_pool_waits_for_a_lanes_termination_hook() {
    watchdog(|| {
        let (pool, gate) = (built(cpu(1)), Gate::new());
        let in_hook = gate.clone();
        let lane = built(pool.lane("thumbs").on_termination(move || in_hook.wait()));
        let closer = std::thread::spawn(move || lane.shutdown());
        gate.wait_for_arrivals(1);
        pool.shutdown();
        assert!(!pool.is_terminated());
        gate.open();
        terminate(&pool);
        closer.join().unwrap();
    });
}

#[test]
fn shutdown_now_on_the_pool_gives_back_every_lanes_jobs_and_sets_every_token() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lane = built(pool.lane("thumbs").queue_capacity(1));
        let running = [until_cancelled(&pool), until_cancelled(&lane)];
        let queued = [pool.submit(|| 1), lane.submit(|| 2)];
        let waiting = lane.job().wait_for_room().submit(|| ());
        pool.shutdown_now().into_iter().for_each(PendingJob::run);
        assert_eq!((join_all(running), join_all(queued)), (vec![false; 2], vec![1, 2]));
        waiting.blocking_join().unwrap();
        assert_eq!((terminate(&pool).drained, lane.stats().drained), (1, 2));
    });
}

#[test]
fn the_pools_report_counts_its_lanes_jobs() {
    watchdog_async(async {
        let pool = built(cpu(1));
        let lane = built(pool.lane("thumbs"));
        let (_busy, _queued) = (occupy(&lane, 1), [lane.submit(|| ()), pool.submit(|| ())]);
        let report = pool.shutdown_and_wait(Duration::ZERO, Duration::ZERO).await;
        assert_eq!((report.dropped_jobs, report.still_running, report.terminated), (2, 1, false));
    });
}

#[test]
fn a_lanes_own_grace_keeps_its_delayed_job_after_the_threads_have_gone() {
    watchdog(|| {
        let pool = built(cpu(1));
        let lane = built(pool.lane("mail").keep_delayed_at_shutdown(HOUR));
        let (due, dropped) = (soon(), pool.job().delay(HOUR / 2).submit(|| ()));
        let kept = lane.job().start_at(due).submit(Instant::now);
        terminate(&pool);
        assert!(kept.is_finished() && kept.blocking_join().unwrap() >= due);
        assert_eq!(failure(dropped).0, ErrorKind::ShutDown);
    });
}

#[test]
fn a_lane_keeps_its_pool_open_and_the_last_handle_ends_both() {
    watchdog(|| {
        let (sender, terminated) = mpsc::channel();
        let pool = built(cpu(1).on_termination(move || sender.send(()).unwrap()));
        let (lane, weak) = (built(pool.lane("thumbs")), pool.downgrade());
        drop(pool);
        assert!(!weak.upgrade().unwrap().is_shutdown());
        let busy = occupy(&lane, 1);
        let queued = lane.submit(|| 42);
        drop((lane, busy));
        assert_eq!(queued.blocking_join().unwrap(), 42);
        terminated.recv().unwrap();
    });
}

#[test]
fn dropping_a_lane_finishes_its_jobs_and_leaves_the_pool() {
    watchdog(|| {
        let (pool, (sender, terminated)) = (built(cpu(1)), mpsc::channel());
        let lane = built(pool.lane("thumbs").on_termination(move || sender.send(()).unwrap()));
        let busy = occupy(&pool, 1);
        let queued = lane.submit(|| 42);
        drop((lane, busy));
        assert_eq!(queued.blocking_join().unwrap(), 42);
        terminated.recv().unwrap();
        pool.submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn a_job_may_drop_the_last_handle_to_its_own_lane() {
    watchdog(|| {
        let (sender, terminated) = mpsc::channel();
        let lane = built(built(cpu(1).on_termination(move || sender.send(()).unwrap())).lane("a"));
        let (give, take) = mpsc::channel::<ThreadPoolExecutor>();
        let job = lane.submit(move || drop(take.recv()));
        give.send(lane).unwrap();
        job.blocking_join().unwrap();
        terminated.recv().unwrap();
    });
}

#[test]
fn what_is_left_of_an_old_lane_does_not_touch_a_new_one() {
    watchdog(|| {
        let pool = built(cpu(1));
        let old = built(pool.lane("old").queue_capacity(1));
        let done = old.submit(|| ());
        wait_until("the job has run", || done.is_finished());
        let busy = occupy(&pool, 1);
        let (permit, mut waiter) = (old.blocking_reserve().unwrap(), old.reserve());
        assert!(poll_once(&mut waiter).is_pending());
        terminate(&old);
        drop(old);
        let new = built(pool.lane("new").queue_capacity(2));
        let (queued, _permit) = (new.submit(|| ()), new.blocking_reserve().unwrap());
        done.abort();
        drop((done, permit, waiter));
        assert_eq!((new.stats().queued, new.stats().reserved), (1, 1));
        drop(busy);
        queued.blocking_join().unwrap();
    });
}

#[test]
fn a_lanes_guard_waits_for_the_lane_and_the_pools_for_every_lane() {
    watchdog(|| {
        let pool = built(cpu(2));
        let (lane, other) = (built(pool.lane("a")), built(pool.lane("b")));
        let slow = |lane: &ThreadPoolExecutor| {
            lane.submit(|| std::thread::sleep(Duration::from_millis(10)))
        };
        let (stuck, _job) = (occupy(&other, 1), slow(&lane));
        drop(lane.wait_on_drop(HOUR));
        assert_eq!(lane.stats().completed, 1);
        let _jobs = (slow(&other), slow(&other), slow(&other));
        drop(stuck);
        drop(pool.wait_on_drop(HOUR));
        assert_eq!(other.stats().completed, 4);
    });
}

#[test]
fn a_worker_does_not_wait_for_a_lane_of_its_own_pool_to_terminate() {
    watchdog(|| {
        let pool = built(cpu(1));
        let lane = built(pool.lane("thumbs"));
        let waited = pool.submit(move || lane.blocking_await_termination(HOUR));
        assert_eq!(waited.blocking_join().unwrap().unwrap_err().kind(), ErrorKind::WouldDeadlock);
    });
}
