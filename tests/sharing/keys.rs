//! Keys with no setting: the share of the queue, whose job is next, and what shows.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use offlane::{Builder, ErrorKind, JoinHandle, RejectionPolicy, ThreadPoolExecutor};

use crate::fixtures::{Order, built, cpu, failure, finish, hold, join_all, poll_once, refusal};
use crate::support::{Counter, Gate, HOUR, occupy, terminate, wait_until, watchdog};

/// Submits jobs of `key` until one is refused.
fn flood(pool: &ThreadPoolExecutor, key: &str) -> Vec<JoinHandle<()>> {
    std::iter::from_fn(|| pool.job().key(key).try_submit(|| ()).ok()).collect()
}

#[test]
fn a_flood_gets_half_of_what_is_free_and_a_quiet_key_finds_room() {
    watchdog(|| {
        let pool = built(cpu(2).queue_capacity(64));
        let _busy = occupy(&pool, 2);
        assert_eq!(flood(&pool, "a").len(), 32);
        assert_eq!(
            refusal(pool.job().key("a")),
            r#"pool "cpu" is full: the job's key has 32 jobs queued, and the 32 free places are kept for other keys"#
        );
        assert_eq!(["b", "c", "d"].map(|key| flood(&pool, key).len()), [16, 8, 4]);
        assert!(pool.job().key("quiet").try_submit(|| ()).is_ok());
        assert_eq!(pool.stats().keys, 5);
    });
}

#[test]
fn jobs_without_a_key_have_no_limit_of_their_own() {
    watchdog(|| {
        let pool = built(cpu(3).queue_capacity(8).max_queued_per_key(1).max_running_per_key(1));
        let _busy = (hold(pool.job().key("a")), occupy(&pool, 2));
        assert_eq!(std::iter::from_fn(|| pool.try_submit(|| ()).ok()).count(), 8);
    });
}

#[test]
fn a_refusal_claims_no_free_places_in_a_full_queue() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(1));
        let (_busy, _queued) = (occupy(&pool, 1), flood(&pool, "a"));
        assert_eq!(
            ["a", "b"].map(|key| refusal(pool.job().key(key))),
            [
                r#"pool "cpu" is full: the job's key has 1 jobs queued, and the queue has no free place"#,
                r#"pool "cpu" is full: 1 of 1 threads busy, 1 of 1 jobs queued"#
            ]
        );
    });
}

#[test]
fn during_a_flood_a_quiet_key_is_never_refused_and_starts_within_a_few_jobs() {
    watchdog(|| {
        let (pool, gate) = (built(cpu(2).queue_capacity(64)), Gate::new());
        let _stuck = hold(pool.job().key("noisy"));
        // Each pass ends one job of the flood, and the other thread then starts the next.
        let mut passes = 0;
        for _ in 0..50 {
            while pool.job().key("noisy").try_submit(gate.job()).is_ok() {}
            gate.wait_for_arrivals(passes + 1);
            let quiet = pool.job().key("quiet").try_submit(|| ()).unwrap();
            let before = passes;
            while !quiet.is_finished() {
                gate.release(1);
                passes += 1;
                gate.wait_for_arrivals(passes + 1);
            }
            assert!(passes - before <= 3, "{} jobs of the flood went first", passes - before);
        }
        gate.open();
    });
}

#[test]
fn keys_are_the_same_if_they_hash_alike_and_each_lane_has_its_own() {
    watchdog(|| {
        let pool = built(cpu(1).max_queued_per_key(1));
        let lane = built(pool.lane("other").max_queued_per_key(1));
        let _busy = occupy(&pool, 1);
        pool.job().key("a").execute(|| ()).unwrap();
        assert!(pool.job().key(String::from("a")).execute(|| ()).is_err());
        lane.job().key("a").execute(|| ()).unwrap();
        pool.job().key(("a", 7)).execute(|| ()).unwrap();
        pool.job().key(0_u64).execute(|| ()).unwrap();
        pool.job().key(()).execute(|| ()).unwrap();
        assert_eq!((pool.stats().keys, lane.stats().keys), (4, 1));
    });
}

#[test]
fn a_higher_priority_goes_first_whatever_its_key_has_used() {
    watchdog(|| {
        let (pool, order) = (built(cpu(1)), Order::default());
        let busy = hold(pool.job().key("hog"));
        let jobs = [("low", "a", -1), ("plain", "b", 0), ("high", "hog", 1), ("high", "hog", 1)]
            .map(|(name, key, level)| pool.job().key(key).priority(level).submit(order.job(name)));
        drop(busy);
        join_all(jobs);
        assert_eq!(order.names(), ["high", "high", "plain", "low"]);
    });
}

#[test]
fn ageing_lifts_a_keys_job_above_newer_ones_of_other_keys() {
    watchdog(|| {
        let (pool, order) = (built(cpu(1)), Order::default());
        let busy = occupy(&pool, 1);
        let old = pool.job().key("a").priority(-1).submit(order.job("old"));
        std::thread::sleep(Duration::from_millis(5));
        let new = pool.job().key("b").priority(1).submit(order.job("new"));
        pool.reconfigure(|change| change.priority_aging(Duration::from_millis(1))).unwrap();
        drop(busy);
        join_all([old, new]);
        assert_eq!(order.names(), ["old", "new"]);
    });
}

#[test]
fn a_flood_evicts_its_own_jobs_and_not_the_quiet_keys() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(9).rejection_policy(RejectionPolicy::DiscardOldest));
        let busy = occupy(&pool, 1);
        let quiet = pool.job().key("quiet").submit(|| ());
        let noisy = Vec::from_iter((0..100).map(|_| pool.job().key("noisy").submit(|| ())));
        drop(busy);
        quiet.blocking_join().unwrap();
        let ends = noisy.into_iter().map(|job| job.blocking_join().err().map(|error| error.kind()));
        let expected = [vec![Some(ErrorKind::Evicted); 96], vec![None; 4]].concat();
        assert_eq!(Vec::from_iter(ends), expected);
    });
}

#[test]
fn a_key_over_its_share_meets_the_policy() {
    watchdog(|| {
        let (pool, ran) = (built(cpu(1).queue_capacity(4)), Counter::new());
        let (_busy, _queued) = (occupy(&pool, 1), flood(&pool, "a"));
        let under = |policy| {
            pool.reconfigure(|change| change.rejection_policy(policy)).unwrap();
            pool.job().key("a").submit(ran.job())
        };
        let (kind, text) = failure(under(RejectionPolicy::Discard));
        assert!(kind == ErrorKind::Discarded && text.contains("key has 2 jobs queued"), "{text}");
        assert!(under(RejectionPolicy::CallerRuns).is_finished());
        assert!(under(RejectionPolicy::custom(|_, _, job| job.run())).is_finished());
        assert_eq!((ran.get(), pool.stats().queued), (2, 2));
        assert!(!pool.job().key("a").bypass_queue_limit().submit(|| ()).is_finished());
    });
}

#[test]
fn delayed_jobs_and_permits_count_towards_a_keys_share_of_delayed_jobs() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(4));
        let _busy = occupy(&pool, 1);
        let delayed = pool.job().key("a").delay(HOUR).submit(|| ());
        let permit = pool.job().key("a").blocking_reserve().unwrap();
        assert!(refusal(pool.job().key("a").delay(HOUR)).contains("key has 2 jobs queued"));
        let mut waiter = pool.job().key("a").delay(HOUR).reserve();
        assert!(poll_once(&mut waiter).is_pending());
        drop(permit);
        assert!(poll_once(&mut waiter).is_ready());
        delayed.abort();
        assert_eq!((pool.stats().keys, pool.stats().queued), (0, 0));
    });
}

#[test]
fn a_quiet_key_passes_a_flood_that_waits_in_the_line() {
    watchdog(|| {
        for (capacity, flood, quiet) in [0, 1, 2, 8].into_iter().flat_map(|capacity| {
            [(capacity, Some(1), Some(2)), (capacity, None, Some(2)), (capacity, Some(1), None)]
        }) {
            let (pool, ran) = (built(cpu(1).queue_capacity(capacity)), Counter::new());
            let job = |key: Option<u8>| key.into_iter().fold(pool.job(), |job, key| job.key(key));
            let busy = hold(job(flood));
            (0..100).for_each(|_| job(flood).wait_for_room().execute(ran.job()).unwrap());
            let seen = ran.clone();
            let quiet = job(quiet).wait_for_room().submit(move || seen.get());
            drop(busy);
            let ran_before = quiet.blocking_join().unwrap();
            assert!(ran_before <= 3, "{ran_before} went first, with a queue of {capacity}");
            wait_until("the flood has run", || ran.get() == 100);
        }
    });
}

#[test]
fn keys_work_on_a_pool_with_no_queue() {
    watchdog(|| {
        let pool = built(Builder::cached(2));
        let busy = [(); 2].map(|()| hold(pool.job().key("a")));
        assert!(refusal(pool.job().key("b")).ends_with("2 of 2 threads busy, 0 of 0 jobs queued"));
        let waiting = ["a", "b"].map(|key| pool.job().key(key).wait_for_room().submit(|| ()));
        drop(busy);
        join_all(waiting);
    });
}

#[test]
fn a_key_that_has_used_its_share_of_the_queue_grows_the_pool() {
    watchdog(|| {
        let (pool, gate) = (built(cpu(3).core_threads(1).queue_capacity(4)), Gate::new());
        let admitted =
            std::iter::from_fn(|| pool.job().key("a").try_submit(gate.job()).ok()).count();
        gate.wait_for_arrivals(3);
        assert_eq!((admitted, pool.stats().queued), (5, 2));
        gate.open();
    });
}

#[test]
fn a_key_is_forgotten_however_its_last_job_ends() {
    watchdog(|| {
        let pool = built(cpu(1));
        let busy = hold(pool.job().key(0));
        let aborted = pool.job().key(1).submit(|| ());
        let panics = pool.job().key(2).submit(|| std::panic::resume_unwind(Box::new(())));
        let expired = pool.job().key(3).max_queue_wait(Duration::from_nanos(1)).submit(|| ());
        let _drained = pool.job().key(4).delay(HOUR).submit(|| ());
        let _voided = pool.job().key(5).blocking_reserve().unwrap();
        aborted.abort();
        assert!(expired.blocking_join().is_err());
        assert_eq!(pool.stats().keys, 4);
        assert!(pool.stats().to_string().contains("keys        4 in use"));
        finish(busy);
        assert!(panics.blocking_join().is_err());
        assert_eq!(pool.stats().keys, 2);
        pool.shutdown_now();
        assert_eq!(terminate(&pool).keys, 0);
    });
}

#[test]
fn the_dump_names_the_keys_with_the_most_jobs_by_label_and_call_site() {
    watchdog(|| {
        let pool = built(cpu(1));
        let _busy = hold(pool.job().key("export").label("export"));
        (0..20).for_each(|key| pool.job().key(key).execute(|| ()).unwrap());
        (0..5).for_each(|_| pool.job().key("export").label("export").execute(|| ()).unwrap());
        let line = line!() + 1;
        (0..3).for_each(|_| pool.job().key("secret").execute(|| ()).unwrap());
        (0..4).for_each(|_| {
            pool.job().key("later").label("retry").delay(HOUR).execute(|| ()).unwrap()
        });

        let dump = pool.dump();
        let keys = dump.keys.iter().map(|key| (key.label.as_deref(), key.running, key.queued));
        let expected = [(Some("export"), 1, 5), (Some("retry"), 0, 4), (None, 0, 3), (None, 0, 1)];
        assert_eq!(Vec::from_iter(keys.take(4)), expected);
        assert_eq!((dump.keys.len(), dump.queued.len() + dump.more_queued), (8, 32));
        assert_eq!((dump.keys[2].location.file(), dump.keys[2].location.line()), (file!(), line));
        let text = dump.to_string();
        assert!(text.contains(r#"key of "export": 1 running, 5 queued, from tests"#), "{text}");
        assert!(!text.contains("secret"));
    });
}

#[test]
fn keys_are_hashed_with_a_seed_that_a_client_cannot_know() {
    /// Notes the hash that it gets.
    struct Spy<'a>(&'a Cell<u64>);

    impl Hash for Spy<'_> {
        fn hash<H: Hasher>(&self, hasher: &mut H) {
            "tenant".hash(hasher);
            self.0.set(hasher.finish());
        }
    }

    let (in_pool, unseeded) = (Cell::new(0), Cell::new(0));
    drop(built(cpu(1)).job().key(Spy(&in_pool)));
    Spy(&unseeded).hash(&mut DefaultHasher::new());
    assert!(in_pool.get() != 0 && in_pool != unseeded);
}
