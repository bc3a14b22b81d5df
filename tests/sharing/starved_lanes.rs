//! Guarantees never leave a lane without a thread: the pool grows, or the change is refused.

use std::thread::{self, available_parallelism};
use std::time::Duration;

use offlane::{BuildError, BuildErrorKind, Builder};

use crate::fixtures::{built, cpu, finish};
use crate::support::{occupy, terminate, wait_until, watchdog};

#[track_caller]
fn assert_starves<T>(result: Result<T, BuildError>, asker: &str, lane: &str) {
    let error = result.err().expect("the change was accepted");
    let text = error.to_string();
    assert_eq!(error.kind(), BuildErrorKind::Conflict, "{text}");
    assert!(text.starts_with(asker), "{text}");
    assert!(text.contains(&format!("so lane {lane:?} could never run a job")), "{text}");
}

#[test]
fn a_size_from_the_host_grows_to_leave_the_others_a_thread_and_shrinks_back() {
    watchdog(|| {
        let mixed = Builder::mixed(Duration::ZERO, Duration::from_secs(1));
        for preset in [Builder::cpu_bound(), Builder::new(), mixed] {
            let pool = built(preset);
            let threads = pool.stats().max_threads;
            let plain = built(pool.lane("plain"));
            let login = built(pool.lane("login").guaranteed_threads(threads));
            assert_eq!(pool.stats().max_threads, threads + 1);
            let busy = occupy(&login, threads);
            for other in [&plain, &pool] {
                other.submit(|| ()).blocking_join().unwrap();
            }
            login.reconfigure(|change| change.guaranteed_threads(threads + 2)).unwrap();
            assert_eq!(pool.stats().max_threads, threads + 3);

            // The guarantee lasts while the lane has jobs, and not while it has a handle.
            drop(login);
            assert_eq!(pool.stats().max_threads, threads + 3);
            finish(busy);
            wait_until("the pool shrinks", || pool.stats().max_threads == threads);
        }
    });
}

#[test]
fn a_size_that_has_grown_is_not_named_by_that() {
    let cpus = available_parallelism().unwrap().get();
    let pool = built(Builder::cpu_bound().name("cpu"));
    let _lanes = [pool.lane("plain"), pool.lane("login").guaranteed_threads(cpus)].map(built);
    assert_starves(pool.reconfigure(|change| change.max_threads(cpus)), r#"pool "cpu""#, "plain");
    assert_eq!((pool.stats().core_threads, pool.stats().max_threads), (cpus + 1, cpus + 1));
}

#[test]
fn with_named_sizes_whichever_change_would_starve_a_lane_is_refused() {
    watchdog(|| {
        let pool = built(cpu(2));
        let all = built(pool.lane("all").guaranteed_threads(2));
        assert_starves(pool.lane("late").build(), r#"lane "late""#, "late");
        terminate(&all);

        let plain = built(pool.lane("plain"));
        assert_starves(pool.lane("all").guaranteed_threads(2).build(), r#"lane "all""#, "plain");
        let login = built(pool.lane("login").guaranteed_threads(1));
        let raised = login.reconfigure(|change| change.guaranteed_threads(2));
        assert_starves(raised, r#"lane "login""#, "plain");
        assert_starves(pool.reconfigure(|change| change.max_threads(1)), r#"pool "cpu""#, "plain");
        for lane in [&plain, &login] {
            lane.submit(|| ()).blocking_join().unwrap();
        }
    });
}

#[test]
fn of_two_racing_lanes_that_cannot_both_fit_one_is_built() {
    watchdog(|| {
        let pool = built(cpu(1));
        for _ in 0..200 {
            let results = thread::scope(|scope| {
                let pool = &pool;
                let build = |count| move || pool.lane("a").guaranteed_threads(count).build();
                [0, 1].map(|count| scope.spawn(build(count))).map(|racer| racer.join().unwrap())
            });
            let lanes = Vec::from_iter(results.into_iter().flatten());
            assert_eq!(lanes.len(), 1);
            terminate(&lanes[0]);
        }
    });
}
