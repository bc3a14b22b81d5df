//! A lane keeps its pool's protection: the settings and hooks that it does not name.

use std::cell::RefCell;
use std::panic::resume_unwind;
use std::sync::{Arc, Barrier, mpsc};
use std::thread;
use std::time::Duration;

use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor};

use crate::fixtures::{built, cpu, finish, hold, refusal};
use crate::support::{Counter, HOUR, error_kind, occupy, terminate, watchdog};

fn capacity(pool: &ThreadPoolExecutor) -> usize {
    pool.stats().queue_capacity
}

#[test]
fn a_lane_keeps_to_its_pools_limits() {
    watchdog(|| {
        let pool = cpu(2).queue_capacity(4).max_bytes(1 << 20).max_running_per_key(1);
        let lane = built(built(pool).lane("uploads"));
        let _first = hold(lane.job().key("a").bytes(1 << 20));
        assert!(refusal(lane.job().bytes(1)).contains("bytes"));
        lane.job().key("a").execute(|| ()).unwrap();
        assert_eq!((lane.stats().running, lane.stats().queued), (1, 1));
        let _second = hold(lane.job());
        let accepted = (0..10).filter(|_| lane.execute(|| ()).is_ok()).count();
        assert_eq!((accepted, lane.stats().queued), (3, 4));
    });
}

#[test]
fn a_lane_keeps_to_its_pools_times_and_counts() {
    watchdog(|| {
        let pool = cpu(1).max_queue_wait(Duration::from_millis(1)).max_labels(1);
        let lane = built(built(pool.keep_delayed_at_shutdown(Duration::MAX)).lane("a"));
        let patient = |label| lane.job().max_queue_wait(HOUR).label(label);
        finish(hold(patient("first")));
        let busy = hold(patient("second"));
        assert_eq!(error_kind(lane.submit(|| ())), ErrorKind::Expired);
        finish(busy);
        assert!(!format!("{:?}", lane.stats().labels).contains("second"));
        let delayed = lane.job().delay(HOUR).submit(|| ());
        lane.shutdown();
        assert!(!delayed.is_finished());
        delayed.abort();
    });
}

#[test]
fn a_lane_follows_its_pool_until_it_names_the_setting() {
    let pool = built(cpu(2).queue_capacity(4));
    let follows = built(pool.lane("follows"));
    let names = built(pool.lane("names").queue_capacity(1024));
    pool.reconfigure(|change| change.queue_capacity(5).max_bytes(6)).unwrap();
    assert_eq!([&follows, &names, &built(pool.lane("late"))].map(capacity), [5, 1024, 5]);

    follows.reconfigure(|change| change.queue_capacity(7)).unwrap();
    pool.reconfigure(|change| change.queue_capacity(8).max_bytes(9)).unwrap();
    assert_eq!([&pool, &follows, &names].map(capacity), [8, 7, 1024]);
    assert_eq!([&follows, &names].map(|lane| lane.stats().max_bytes), [9, 9]);

    let error = pool.reconfigure(|change| change.queue_capacity(1).max_bytes(0)).unwrap_err();
    assert!(error.to_string().starts_with(r#"pool "cpu": max_bytes is 0"#), "{error}");
    assert_eq!((capacity(&pool), follows.stats().max_bytes), (8, 9));
}

#[test]
fn a_lane_follows_its_pools_handler_and_lets_go_of_the_old_one() {
    watchdog(|| {
        let counting = |calls: &Arc<Counter>| {
            let calls = Arc::clone(calls);
            RejectionPolicy::custom(move |_, _, _| _ = calls.bump())
        };
        let calls = [(); 3].map(|()| Arc::new(Counter::new()));
        let pool = built(Builder::single().queue_capacity(0).rejection_policy(counting(&calls[0])));
        let lane = built(pool.lane("a"));
        let _busy = occupy(&lane, 1);
        for next in &calls[1..] {
            lane.execute(|| ()).unwrap_err();
            pool.reconfigure(|change| change.rejection_policy(counting(next))).unwrap();
        }
        assert_eq!(calls.each_ref().map(|calls| calls.get()), [1, 1, 0]);
        assert_eq!(Arc::strong_count(&calls[1]), 1);
    });
}

#[test]
fn a_replaced_handler_may_hold_the_last_handle_of_a_lane() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lane = built(pool.lane("spill").guaranteed_threads(1));
        let spill = RejectionPolicy::custom(move |_, _, job| drop(job.submit_to(&lane)));
        pool.reconfigure(|change| change.rejection_policy(spill)).unwrap();
        pool.reconfigure(|change| change.rejection_policy(RejectionPolicy::Abort)).unwrap();
        let _every_thread = occupy(&pool, 2);
    });
}

#[test]
fn a_lane_runs_its_pools_job_hooks_but_not_its_termination_hook() {
    watchdog(|| {
        let (sender, calls) = mpsc::channel();
        let [before, after, rejection, panic, slow, termination] =
            ["before", "after", "rejection", "panic", "slow", "termination"].map(|hook| {
                let sender = sender.clone();
                move || _ = sender.send(hook)
            });
        let pool = cpu(1)
            .before_job(move |_| before())
            .after_job(move |_, _| after())
            .on_rejection(move |_, _| rejection())
            .on_unawaited_panic(move |_| panic())
            .on_slow_job(move |_| slow())
            .on_termination(termination);
        let pool = built(pool);
        let lane = built(pool.lane("bare"));
        let (release, released) = mpsc::channel::<()>();
        lane.execute(move || resume_unwind(Box::new(released.recv()))).unwrap();
        assert_eq!(calls.recv().unwrap(), "before");
        pool.reconfigure(|change| change.slow_job_threshold(Duration::from_millis(1))).unwrap();
        assert_eq!(calls.recv().unwrap(), "slow");
        drop(release);
        terminate(&lane);
        lane.execute(|| ()).unwrap_err();
        assert_eq!(Vec::from_iter(calls.try_iter()), ["panic", "after", "rejection"]);
        terminate(&pool);
        assert_eq!(Vec::from_iter(calls.try_iter()), ["termination"]);
    });
}

#[test]
fn a_lanes_contexts_come_inside_its_pools() {
    thread_local!(static ENTERED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) });
    fn carrying(builder: Builder, name: &'static str) -> ThreadPoolExecutor {
        let restore = |name: &&'static str, job: &mut dyn FnMut()| {
            ENTERED.with_borrow_mut(|entered| entered.push(name));
            job();
            ENTERED.with_borrow_mut(Vec::pop);
        };
        built(builder.propagate_context(move || name, restore))
    }
    watchdog(|| {
        let pool = carrying(cpu(1), "tenant");
        let seen = |lane: ThreadPoolExecutor| {
            lane.submit(|| ENTERED.with_borrow(Vec::clone)).blocking_join().unwrap()
        };
        assert_eq!(seen(carrying(pool.lane("own"), "request")), ["tenant", "request"]);
        assert_eq!(seen(built(pool.lane("bare"))), ["tenant"]);
    });
}

#[test]
fn termination_drops_a_hook_that_lanes_shared() {
    watchdog(|| {
        let held = Arc::new(());
        let in_hook = Arc::clone(&held);
        let pool = built(cpu(1).before_job(move |_| _ = &in_hook));
        let _lane = built(pool.lane("a"));
        terminate(&pool);
        assert_eq!(Arc::strong_count(&held), 1);
    });
}

#[test]
fn lanes_built_during_reconfigurations_all_end_with_the_one_that_won() {
    watchdog(|| {
        let pool = built(cpu(2));
        for round in 1..=200 {
            let start = Barrier::new(3);
            let change = |jobs: usize| {
                start.wait();
                pool.reconfigure(|change| change.queue_capacity(jobs)).unwrap();
            };
            let lanes = thread::scope(|scope| {
                scope.spawn(|| change(round));
                scope.spawn(|| change(round + 1000));
                start.wait();
                Vec::from_iter((0..8).map(|_| built(pool.lane("a"))))
            });
            lanes.iter().for_each(|lane| assert_eq!(capacity(lane), capacity(&pool)));
        }
    });
}

#[test]
fn a_lane_does_not_take_a_capacity_that_came_from_a_preset() {
    let cached = offlane::Builder::cached(2).build().unwrap();
    assert_eq!(cached.lane("own").build().unwrap().stats().queue_capacity, 1024);
    assert_eq!(cached.stats().queue_capacity, 0);
}
