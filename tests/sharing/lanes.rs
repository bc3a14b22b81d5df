//! A lane's own queue, line, policy, hooks, stats and dump.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, RejectionPolicy, ThreadPoolExecutor, WorkerLocal};

use crate::fixtures::{
    Order, built, cpu, failure, finish, hold, join_all, poll_once, refusal, soon,
};
use crate::support::{
    Counter, HOUR, Occupied, balanced_stats, error_kind, occupy, terminate, watchdog,
};

/// A lane whose one thread is held, in a pool that has another.
fn busy_lane(
    set: impl FnOnce(Builder) -> Builder,
) -> (ThreadPoolExecutor, ThreadPoolExecutor, Occupied) {
    let pool = built(cpu(2));
    let lane = built(set(pool.lane("thumbs").max_threads(1).queue_capacity(1)));
    let busy = occupy(&lane, 1);
    (pool, lane, busy)
}

#[test]
fn a_refusal_names_the_lane_and_its_limits_and_the_pool_goes_on() {
    watchdog(|| {
        let (pool, lane, _busy) = busy_lane(|lane| lane);
        let _queued = lane.submit(|| ());
        assert_eq!(
            refusal(lane.job()),
            r#"lane "thumbs" of pool "cpu" is full: 1 of 1 threads busy, 1 of 1 jobs queued"#
        );
        assert!(lane.submit(|| ()).blocking_join().unwrap_err().is_overloaded());
        pool.submit(|| ()).blocking_join().unwrap();
        assert_eq!((lane.stats().rejected, pool.stats().rejected), (2, 0));
    });
}

#[test]
fn a_refusal_says_when_other_lanes_have_the_threads() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lane = built(pool.lane("thumbs").queue_capacity(0));
        let _busy = occupy(&pool, 2);
        assert_eq!(
            refusal(lane.job()),
            r#"lane "thumbs" of pool "cpu" is full: 0 of 2 threads busy, 0 of 0 jobs queued, 2 threads used by or kept for other lanes"#
        );
    });
}

#[test]
fn a_lane_discards_by_its_own_policy() {
    watchdog(|| {
        let (_pool, lane, _busy) =
            busy_lane(|lane| lane.rejection_policy(RejectionPolicy::Discard));
        let _queued = lane.submit(|| ());
        let (kind, text) = failure(lane.submit(|| ()));
        assert_eq!(kind, ErrorKind::Discarded);
        assert!(text.starts_with(r#"lane "thumbs" of pool "cpu" is full and discarded"#), "{text}");
        lane.execute(|| ()).unwrap();
        assert_eq!(lane.stats().discarded, 2);
    });
}

#[test]
fn a_lane_evicts_only_its_own_jobs() {
    watchdog(|| {
        let (pool, lane, busy) =
            busy_lane(|it| it.rejection_policy(RejectionPolicy::DiscardOldest));
        let other_busy = occupy(&pool, 1);
        let (oldest, old, new) = (pool.submit(|| 1), lane.submit(|| 2), lane.submit(|| 3));
        assert_eq!(failure(old).0, ErrorKind::Evicted);
        drop((busy, other_busy));
        assert_eq!(join_all([oldest, new]), [1, 3]);
    });
}

#[test]
fn a_full_lane_runs_a_job_on_its_caller() {
    watchdog(|| {
        let (_pool, lane, _busy) = busy_lane(|it| it.rejection_policy(RejectionPolicy::CallerRuns));
        let (_queued, inner) = (lane.submit(|| ()), lane.clone());
        let ran = lane.submit(move || (thread::current().id(), inner.is_current())).blocking_join();
        assert_eq!(ran.unwrap(), (thread::current().id(), false));
        assert_eq!(lane.stats().caller_ran, 1);
    });
}

#[test]
fn a_lanes_handler_sees_the_lanes_stats_and_can_spill_to_the_pool() {
    watchdog(|| {
        let (pool, lane, _busy) = busy_lane(|lane| lane);
        let ((sender, seen), backup) = (mpsc::channel(), pool.clone());
        let spill = RejectionPolicy::custom(move |_, stats, job| {
            sender.send((stats.name.clone(), stats.lane_of.clone(), stats.queued)).unwrap();
            job.submit_to(&backup).unwrap();
        });
        lane.reconfigure(|change| change.rejection_policy(spill)).unwrap();
        let (_queued, inner) = (lane.submit(|| ()), lane.clone());
        assert!(!lane.submit(move || inner.is_current()).blocking_join().unwrap());
        assert_eq!(seen.recv().unwrap(), ("thumbs".into(), Some("cpu".into()), 1));
        assert_eq!((balanced_stats(&lane).delegated, balanced_stats(&pool).completed), (1, 1));
    });
}

#[test]
fn priorities_order_a_lanes_own_queue() {
    watchdog(|| {
        let ((_pool, lane, busy), order) = (busy_lane(Builder::unbounded_queue), Order::default());
        let jobs = [("low", -1), ("plain", 0), ("high", 1)]
            .map(|(name, priority)| lane.job().priority(priority).submit(order.job(name)));
        drop(busy);
        join_all(jobs);
        assert_eq!(order.names(), ["high", "plain", "low"]);
    });
}

#[test]
fn a_priority_takes_nothing_from_another_lane() {
    watchdog(|| {
        let (pool, ran) = (built(cpu(1)), Counter::new());
        let (urgent, meek) = (built(pool.lane("urgent")), built(pool.lane("meek")));
        let busy = occupy(&urgent, 1);
        (0..20).for_each(|_| urgent.job().priority(100).execute(ran.job()).unwrap());
        let ran_before = meek.job().priority(-100).submit(move || ran.get());
        drop(busy);
        assert!(ran_before.blocking_join().unwrap() <= 1);
    });
}

#[test]
fn each_lane_times_its_own_delays_and_waits() {
    watchdog(|| {
        let pool = built(cpu(1));
        let patient = built(pool.lane("patient"));
        let hasty = built(pool.lane("hasty").max_queue_wait(Duration::from_millis(5)));
        let busy = occupy(&pool, 1);
        let (far_off, due) = (hasty.job().delay(HOUR).submit(|| ()), soon());
        let delayed = patient.job().start_at(due).submit(Instant::now);
        assert_eq!(
            hasty.submit(|| ()).blocking_join().unwrap_err().to_string(),
            r#"lane "hasty" of pool "cpu" did not start the job within its max_queue_wait of 5ms"#
        );
        drop(busy);
        assert!(delayed.blocking_join().unwrap() >= due);
        assert!(!far_off.is_finished());
        assert_eq!([&pool, &patient, &hasty].map(|it| it.stats().delayed), [0, 0, 1]);
    });
}

#[test]
fn a_lane_sheds_only_its_own_late_jobs() {
    watchdog(|| {
        let pool = built(cpu(1));
        let lane = built(pool.lane("thumbs").shed_load(Duration::from_nanos(1)));
        let busy = occupy(&pool, 1);
        let (kept, late) = (pool.submit(|| ()), lane.submit(|| ()));
        while !late.is_finished() {
            drop(lane.submit(|| ()));
        }
        assert_eq!(error_kind(late), ErrorKind::Expired);
        drop(busy);
        kept.blocking_join().unwrap();
    });
}

#[test]
fn a_lanes_line_holds_up_no_other_lane() {
    watchdog(|| {
        let (pool, lane, busy) = busy_lane(|lane| lane.queue_capacity(0));
        let other = built(pool.lane("other").queue_capacity(0));
        let (job, mut permit) = (lane.job().wait_for_room().submit(|| ()), lane.reserve());
        assert!(poll_once(&mut permit).is_pending());
        let other_busy = occupy(&other, 1);
        let behind = other.job().wait_for_room().submit(|| ());
        assert_eq!([&pool, &lane, &other].map(|it| it.stats().waiters), [0, 2, 1]);
        drop(other_busy);
        behind.blocking_join().unwrap();
        drop(busy);
        job.blocking_join().unwrap();
        futures::executor::block_on(permit).unwrap().submit(|| ()).blocking_join().unwrap();
    });
}

#[test]
fn lanes_with_no_queue_share_the_threads_among_their_lines() {
    watchdog(|| {
        let (pool, ran) = (built(cpu(1)), Counter::new());
        let [noisy, quiet] = ["noisy", "quiet"].map(|it| built(pool.lane(it).queue_capacity(0)));
        let busy = occupy(&noisy, 1);
        (0..100).for_each(|_| noisy.job().wait_for_room().execute(ran.job()).unwrap());
        let ran_before = quiet.job().wait_for_room().submit(move || ran.get());
        drop(busy);
        assert!(ran_before.blocking_join().unwrap() <= 1);
    });
}

#[test]
fn a_permit_for_a_thread_is_kept_from_other_lanes_and_then_passed_to_them() {
    watchdog(|| {
        let pool = built(cpu(1));
        let lane = built(pool.lane("thumbs").queue_capacity(0));
        for is_used in [true, false] {
            let (permit, order) = (lane.blocking_reserve().unwrap(), Order::default());
            let other = pool.submit(order.job("other"));
            assert_eq!((lane.stats().reserved, pool.stats().queued), (1, 1));
            if is_used {
                permit.submit(order.job("permit")).blocking_join().unwrap();
            } else {
                drop(permit);
            }
            other.blocking_join().unwrap();
            assert_eq!(order.names().len(), 1 + usize::from(is_used));
        }
    });
}

#[test]
fn a_lanes_own_job_hooks_replace_its_pools() {
    watchdog(|| {
        let (sender, calls) = mpsc::channel();
        let hooked = |builder: Builder, name: &'static str| {
            let tell = |hook: &'static str| {
                let sender = sender.clone();
                move || sender.send((name, hook)).unwrap()
            };
            let [before, after, rejection, panic] =
                ["before", "after", "rejection", "panic"].map(tell);
            let builder = builder.before_job(move |_| before()).after_job(move |_, _| after());
            let builder = builder.on_rejection(move |_, _| rejection());
            built(builder.on_unawaited_panic(move |_| panic()))
        };
        let pool = hooked(cpu(1), "pool");
        let lane = hooked(pool.lane("thumbs"), "lane");
        lane.execute(|| std::panic::resume_unwind(Box::new(()))).unwrap();
        terminate(&lane);
        assert!(lane.execute(|| ()).is_err());
        let mut calls = Vec::from_iter(calls.try_iter());
        calls.sort_unstable();
        assert_eq!(calls, ["after", "before", "panic", "rejection"].map(|hook| ("lane", hook)));
    });
}

#[test]
fn a_lane_reports_its_own_slow_jobs() {
    watchdog(|| {
        let (pool, (sender, slow)) = (built(cpu(2)), mpsc::channel());
        let lane = pool.lane("thumbs").slow_job_threshold(Duration::from_millis(2));
        let lane = built(lane.on_slow_job(move |job| sender.send(job.clone()).unwrap()));
        let busy = (occupy(&pool, 1), hold(lane.job().label("resize")));
        let job = slow.recv().unwrap();
        assert_eq!((job.label.as_deref(), job.lane.as_deref()), (Some("resize"), Some("thumbs")));
        drop(busy);
        terminate(&pool);
        assert_eq!(slow.try_iter().count(), 0);
    });
}

#[test]
fn lanes_share_their_pools_threads_and_worker_locals() {
    watchdog(|| {
        let (pool, made) = (built(cpu(1)), Counter::new());
        let local = WorkerLocal::new(move || Ok::<_, ()>(made.bump()));
        for lane in [built(pool.lane("a")), built(pool.lane("b")), pool] {
            let local = local.clone();
            let seen = lane
                .submit(move || (thread::current().name().map(String::from), local.with(|n| *n)));
            assert_eq!(seen.blocking_join().unwrap(), (Some("cpu-0".into()), Ok(0)));
        }
    });
}

#[test]
fn a_lane_keeps_its_own_books() {
    watchdog(|| {
        let (pool, lane, busy) = busy_lane(|lane| lane.weight(3).guaranteed_threads(1));
        let queued = lane.job().label("resize").submit(|| ());
        let (of_lane, of_pool) = (balanced_stats(&lane), balanced_stats(&pool));
        assert_eq!((of_lane.submitted, of_lane.running, of_lane.queued), (2, 1, 1));
        assert_eq!((of_pool.submitted, of_pool.running, of_pool.queued), (0, 0, 0));
        assert_eq!((of_lane.labels.len(), of_pool.labels.len()), (1, 0));
        assert_eq!(of_lane.threads, of_pool.threads);
        let text = of_lane.to_string();
        assert!(text.starts_with(r#"lane "thumbs" of pool "cpu", "#), "{text}");
        assert!(text.contains("weight 3, 1 threads guaranteed"), "{text}");
        assert!(format!("{lane:?}").contains(r#"lane_of: "cpu""#));
        finish(busy);
        queued.blocking_join().unwrap();
        assert_eq!((lane.stats() - of_lane).completed, 2);
        assert_eq!(pool.stats().busy_time, Duration::ZERO);
    });
}

#[test]
fn the_pools_dump_shows_who_holds_each_thread_and_a_lanes_shows_its_own() {
    watchdog(|| {
        let pool = built(cpu(3));
        let (thumbs, login) = (built(pool.lane("thumbs")), built(pool.lane("log\nin")));
        let _busy = [&pool, &thumbs, &login].map(|it| hold(it.job().label("held")));
        let queued = thumbs.submit(|| ());

        let dump = pool.dump();
        let mut lanes = Vec::from_iter(dump.running.iter().map(|job| job.lane.as_deref()));
        let mut threads = Vec::from_iter(dump.running.iter().flat_map(|job| job.thread.as_deref()));
        lanes.sort_unstable();
        threads.sort_unstable();
        assert_eq!(lanes, [None, Some("log\nin"), Some("thumbs")]);
        assert_eq!(threads, ["cpu-0", "cpu-1", "cpu-2"]);
        assert!(dump.to_string().contains(r#""held" of lane "log\nin" running for"#), "{dump}");

        let dump = thumbs.dump();
        assert_eq!((dump.running.len(), dump.queued[0].id), (1, queued.id()));
        let first_line = r#"lane "thumbs" of pool "cpu": 1 running, 1 waiting"#;
        assert_eq!(dump.to_string().lines().next(), Some(first_line));
    });
}

#[test]
fn a_pool_is_current_on_its_workers_and_a_lane_in_its_own_jobs() {
    watchdog(|| {
        let (pool, stranger) = (built(cpu(1)), built(cpu(1)));
        let all = [pool.clone(), built(pool.lane("a")), built(pool.lane("b")), stranger];
        let look = || {
            let all = all.clone();
            move || all.each_ref().map(ThreadPoolExecutor::is_current)
        };
        assert_eq!(look()(), [false; 4]);
        assert_eq!(all[0].submit(look()).blocking_join().unwrap(), [true, false, false, false]);
        assert_eq!(all[1].submit(look()).blocking_join().unwrap(), [true, true, false, false]);
        assert_eq!(all[3].submit(look()).blocking_join().unwrap(), [false, false, false, true]);
        let (b, inner, after) = (all[2].clone(), look(), look());
        let nested = all[1].submit(move || [b.submit(inner).blocking_join().unwrap(), after()]);
        let expected = [[true, false, true, false], [true, true, false, false]];
        assert_eq!(nested.blocking_join().unwrap(), expected);
    });
}

/// The only test of this binary that uses the default pool.
#[test]
fn a_lane_can_be_the_default_pool() {
    watchdog(|| {
        let lane = built(built(cpu(2)).lane("blocking").max_threads(1).queue_capacity(0));
        offlane::set_default_pool(lane.clone()).unwrap();
        assert!(
            offlane::spawn_blocking(|| offlane::default_pool().is_current())
                .blocking_join()
                .unwrap()
        );
        #[cfg(feature = "fs")]
        {
            let before = lane.stats().completed;
            futures::executor::block_on(offlane::fs::metadata(".")).unwrap();
            assert_eq!(lane.stats().completed, before + 1);
        }
        let _busy = occupy(&lane, 1);
        let (_, text) = failure(offlane::spawn_blocking(|| ()));
        assert!(text.starts_with(r#"lane "blocking" of pool "cpu" is full"#), "{text}");
    });
}
