//! `blocking_join` on a pool's own thread, across lanes, keys, bytes and the line.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use offlane::{ErrorKind, JobBuilder, JoinHandle, ThreadPoolExecutor};

use crate::fixtures::{Order, built, cpu, finish, hold, join_all, soon};
use crate::support::{Gate, HOUR, balanced_stats, occupy, terminate, watchdog};

/// A running job that joins the handle which it is given later.
struct Joiner {
    give: mpsc::Sender<JoinHandle<()>>,
    outcome: JoinHandle<Option<ErrorKind>>,
}

impl Joiner {
    fn start(job: JobBuilder<'_>) -> Self {
        let ((give, take), (started, has_started)) = (mpsc::channel(), mpsc::channel());
        let outcome = job.submit(move || {
            started.send(()).unwrap();
            let awaited: JoinHandle<()> = take.recv().unwrap();
            awaited.blocking_join().err().map(|error| error.kind())
        });
        has_started.recv().unwrap();
        Self { give, outcome }
    }

    fn begin(self, awaited: JoinHandle<()>) -> JoinHandle<Option<ErrorKind>> {
        self.give.send(awaited).unwrap();
        self.outcome
    }

    fn join(self, awaited: JoinHandle<()>) -> Option<ErrorKind> {
        self.begin(awaited).blocking_join().unwrap()
    }
}

const DEADLOCK: Option<ErrorKind> = Some(ErrorKind::WouldDeadlock);

#[test]
fn a_join_across_lanes_runs_the_job_inline_as_a_job_of_its_own_lane() {
    watchdog(|| {
        let (pool, order) = (built(cpu(1)), Order::default());
        let hook = order.clone();
        let a = built(pool.lane("a"));
        let b = built(pool.lane("b").max_threads(1).before_job(move |_| hook.job("hook")()));
        for (outer, inner) in [(&a, &b), (&pool, &b), (&b, &pool), (&b, &b)] {
            let (own, whole, before) = (inner.clone(), pool.clone(), inner.stats().completed);
            let look =
                move || assert_eq!((whole.dump().running.len(), own.is_current()), (2, true));
            assert_eq!(Joiner::start(outer.job()).join(inner.submit(look)), None);
            assert!(balanced_stats(inner).completed > before);
        }
        assert_eq!((order.names().len(), terminate(&pool).largest_threads), (5, 1));
    });
}

#[test]
fn a_join_may_come_back_to_a_lane_that_this_thread_already_holds() {
    watchdog(|| {
        let pool = built(cpu(1));
        let [a, b] = ["a", "b"].map(|name| built(pool.lane(name).max_threads(1)));
        let again = a.clone();
        let middle = move || again.submit(|| ()).blocking_join().unwrap();
        assert_eq!(Joiner::start(a.job()).join(b.submit(middle)), None);
    });
}

#[test]
fn a_join_waits_for_a_lane_or_a_key_that_is_at_its_cap() {
    watchdog(|| {
        let pool = built(cpu(2).max_running_per_key(1));
        let lane = built(pool.lane("capped").max_threads(1));
        for capped in [lane.job(), pool.job().key("a")] {
            let (order, joiner) = (Order::default(), Joiner::start(pool.job()));
            let busy = hold(capped.clone());
            let joined = joiner.begin(capped.submit(order.job("awaited")));
            thread::sleep(soon() - Instant::now());
            order.job("cap freed")();
            drop(busy);
            assert_eq!(joined.blocking_join().unwrap(), None);
            assert_eq!(order.names(), ["cap freed", "awaited"]);
        }
    });
}

#[test]
fn a_job_that_runs_inline_counts_against_its_lanes_cap_and_its_keys() {
    watchdog(|| {
        let pool = built(cpu(2).max_running_per_key(1));
        let lane = built(pool.lane("capped").max_threads(1));
        for (of, capped) in [(&lane, lane.job()), (&pool, pool.job().key("a"))] {
            let (gate, joiner, busy) = (Gate::new(), Joiner::start(pool.job()), occupy(&pool, 1));
            let joined = joiner.begin(capped.clone().submit(gate.job()));
            gate.wait_for_arrivals(1);
            finish(busy);
            let second = capped.submit(|| ());
            assert_eq!(of.stats().queued, 1);
            gate.open();
            assert_eq!(joined.blocking_join().unwrap(), None);
            second.blocking_join().unwrap();
        }
    });
}

#[test]
fn joining_a_job_of_ones_own_capped_key_would_deadlock_and_the_job_runs_later() {
    watchdog(|| {
        for (threads, capacity) in [(1, 8), (2, 8), (2, 0)] {
            let pool = built(cpu(threads).queue_capacity(capacity).max_running_per_key(1));
            let (joiner, (sender, ran)) = (Joiner::start(pool.job().key("a")), mpsc::channel());
            let awaited =
                pool.job().key("a").wait_for_room().submit(move || sender.send(()).unwrap());
            assert_eq!(joiner.join(awaited), DEADLOCK);
            ran.recv().unwrap();
        }
    });
}

#[test]
fn a_key_below_its_cap_and_another_key_run_inline() {
    watchdog(|| {
        for (cap, key) in [(2, "a"), (1, "b")] {
            let pool = built(cpu(1).max_running_per_key(cap));
            let joiner = Joiner::start(pool.job().key("a"));
            assert_eq!(joiner.join(pool.job().key(key).submit(|| ())), None);
            assert_eq!(terminate(&pool).keys, 0);
        }
    });
}

#[test]
fn a_join_keeps_a_capped_keys_order() {
    watchdog(|| {
        for capacity in [0, 2, 64] {
            let pool = built(cpu(1).queue_capacity(capacity).max_running_per_key(1));
            let (joiner, order) = (Joiner::start(pool.job()), Order::default());
            let [_a, _b, awaited, after] = ["a", "b", "c", "d"]
                .map(|it| pool.job().key(1).wait_for_room().submit(order.job(it)));
            assert_eq!(joiner.join(awaited), None);
            after.blocking_join().unwrap();
            assert_eq!(order.names(), ["a", "b", "c", "d"]);
        }
    });
}

#[test]
fn of_two_jobs_that_each_hold_what_the_other_awaits_one_hears_would_deadlock() {
    watchdog(|| {
        let pool = built(cpu(2).max_running_per_key(1));
        let [a, b] = ["a", "b"].map(|name| built(pool.lane(name).max_threads(1)));
        let (one, two) = (pool.job().key(1), pool.job().key(2));
        for (first, second) in [(a.job(), b.job()), (one.clone(), two), (a.job(), one)] {
            let joiners = (Joiner::start(first.clone()), Joiner::start(second.clone()));
            let outcomes =
                [joiners.0.begin(second.submit(|| ())), joiners.1.begin(first.submit(|| ()))];
            let outcomes = join_all(outcomes);
            assert!(outcomes == [None, DEADLOCK] || outcomes == [DEADLOCK, None], "{outcomes:?}");
        }
    });
}

#[test]
fn a_join_takes_its_job_from_the_line() {
    watchdog(|| {
        let pool = built(cpu(1).queue_capacity(0));
        let lane = built(pool.lane("other").queue_capacity(0));
        for inner in [&pool, &lane] {
            let joiner = Joiner::start(pool.job());
            assert_eq!(joiner.join(inner.job().wait_for_room().submit(|| ())), None);
            assert_eq!(balanced_stats(inner).waiters, 0);
        }
    });
}

#[test]
fn a_join_does_not_take_a_thread_that_is_guaranteed_to_another_lane() {
    watchdog(|| {
        let pool = built(cpu(2));
        let (login, other) =
            (built(pool.lane("login").guaranteed_threads(1)), built(pool.lane("other")));
        let (gate, joiner) = (Gate::new(), Joiner::start(pool.job()));
        let joined = joiner.begin(other.submit(gate.job()));
        gate.wait_for_arrivals(1);
        login.submit(|| ()).blocking_join().unwrap();
        gate.open();
        assert_eq!(joined.blocking_join().unwrap(), None);
    });
}

#[test]
fn joining_a_job_that_waits_for_ones_own_bytes_would_deadlock() {
    watchdog(|| {
        let pool = built(cpu(2).max_bytes(10));
        let joiner = Joiner::start(pool.job().bytes(6));
        assert_eq!(joiner.join(pool.job().bytes(6).wait_for_room().submit(|| ())), DEADLOCK);
    });
}

#[test]
fn a_join_runs_the_queued_jobs_that_hold_the_bytes() {
    watchdog(|| {
        let pool = built(cpu(1).max_bytes(10));
        for holder in [pool.job(), pool.job().key("a"), pool.job().start_at(soon()).key("a")] {
            let joiner = Joiner::start(pool.job());
            let _holder = holder.bytes(6).submit(|| ());
            assert_eq!(joiner.join(pool.job().bytes(6).wait_for_room().submit(|| ())), None);
        }
    });
}

#[test]
fn bytes_that_are_queued_behind_ones_own_key_would_deadlock() {
    watchdog(|| {
        let pool = built(cpu(2).max_bytes(10).max_running_per_key(1));
        let joiner = Joiner::start(pool.job().key("a"));
        let _holder = pool.job().key("a").bytes(6).submit(|| ());
        assert_eq!(joiner.join(pool.job().bytes(6).wait_for_room().submit(|| ())), DEADLOCK);
    });
}

#[test]
fn a_join_ends_at_the_jobs_deadline_and_when_its_lane_stops() {
    watchdog(|| {
        let pool = built(cpu(2));
        let lane = built(pool.lane("capped").max_threads(1));
        let _stuck = occupy(&lane, 1);
        for job in [lane.job(), lane.job().delay(HOUR)] {
            let outcome = Joiner::start(pool.job()).join(job.deadline(soon()).submit(|| ()));
            assert_eq!(outcome, Some(ErrorKind::Expired));
        }
        let joined = Joiner::start(pool.job()).begin(lane.submit(|| ()));
        lane.shutdown_now();
        assert_eq!(joined.blocking_join().unwrap(), Some(ErrorKind::ShutDown));
    });
}

#[test]
fn a_worker_does_not_block_for_room_in_another_lane() {
    watchdog(|| {
        let pool = built(cpu(1));
        let lane = built(pool.lane("full").queue_capacity(0));
        let wait = |lane: ThreadPoolExecutor| lane.blocking_submit_wait(|| ()).unwrap_err().kind();
        assert_eq!(pool.submit(move || wait(lane)).blocking_join().ok(), DEADLOCK);
    });
}
