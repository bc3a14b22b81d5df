//! Lanes, keys, priorities, bytes and delays apply to each poll.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, JoinHandle};

use crate::fixtures::{Remote, close, restless, single, suspended, wait_for_suspended, yield_once};
use crate::support::{Counter, Gate, error_kind, occupy, wait_until, watchdog};

type Log = Arc<Mutex<String>>;

fn writes(log: &Log, letter: char, times: usize) -> impl Future<Output = ()> + Send + use<> {
    let log = Arc::clone(log);
    async move {
        for _ in 0..times {
            log.lock().unwrap().push(letter);
            yield_once().await;
        }
    }
}

#[test]
fn each_poll_goes_to_the_back_of_its_level() {
    watchdog(|| {
        let (pool, log) = (single(), Log::default());
        let busy = occupy(&pool, 1);
        for (letter, priority) in [('z', -1), ('a', 0), ('b', 0), ('U', 1)] {
            pool.job().priority(priority).spawn(writes(&log, letter, 3));
        }
        drop(busy);
        close(&pool);
        assert_eq!(*log.lock().unwrap(), "UUUabababzzz");
    });
}

#[test]
fn a_key_or_a_lane_with_many_futures_gets_no_more_time_than_one_with_few() {
    watchdog(|| {
        for by_lane in [false, true] {
            let (pool, flood) = (single(), Counter::new());
            let lanes = ["flood", "quiet"].map(|name| pool.lane(name).build().unwrap());
            let job = |at: usize| if by_lane { lanes[at].job() } else { pool.job().key(at) };
            let works = |polls: Counter, times: usize| async move {
                for _ in 0..times {
                    std::thread::sleep(Duration::from_micros(500));
                    polls.bump();
                    yield_once().await;
                }
            };
            let busy = occupy(&pool, 1);
            (0..100).for_each(|_| drop(job(0).spawn(works(flood.clone(), usize::MAX))));
            let (quiet, seen) = (works(Counter::new(), 100), flood.clone());
            let quiet = job(1).spawn(async move { (quiet.await, seen.get()).1 });
            drop(busy);
            // In order of arrival it would be 10,000.
            let polls_of_flood = quiet.blocking_join().unwrap();
            assert!(polls_of_flood < 3000, "{polls_of_flood}");
            pool.shutdown_now();
            close(&pool);
        }
    });
}

#[test]
fn the_limits_of_a_key_and_a_lane_count_polls_and_not_suspended_futures() {
    watchdog(|| {
        for by_lane in [false, true] {
            let pool = Builder::fixed(4).max_running_per_key(1).build().unwrap();
            let lane = pool.lane("one").max_threads(1).build().unwrap();
            let (group, gate, remote) =
                (if by_lane { &lane } else { &pool }, Gate::new(), Remote::default());
            let job = || if by_lane { lane.job() } else { pool.job().key(7) };
            let woken = job().spawn(remote.future());
            wait_for_suspended(group, 1);
            let in_poll = gate.job();
            let holder = job().spawn(async { in_poll() });
            gate.wait_for_arrivals(1);
            remote.finish();
            pool.submit(|| ()).blocking_join().unwrap();
            assert_eq!((group.stats().running, remote.polls.get()), (1, 1));
            gate.open();
            [holder, woken].into_iter().try_for_each(JoinHandle::blocking_join).unwrap();
            close(&pool);
        }
    });
}

#[test]
fn its_bytes_count_while_it_is_suspended() {
    watchdog(|| {
        let pool = Builder::single().max_bytes(100).build().unwrap();
        let (remote, _handle) = suspended(&pool, pool.job().bytes(80));
        assert_eq!(pool.stats().bytes, 80);
        assert_eq!(error_kind(pool.job().bytes(30).submit(|| ())), ErrorKind::QueueFull);
        let waits = pool.job().bytes(30).wait_for_room().spawn(async {});
        remote.finish();
        waits.blocking_join().unwrap();
        close(&pool);
    });
}

#[test]
fn a_delay_puts_off_its_first_poll() {
    watchdog(|| {
        let (began, delay) = (Instant::now(), Duration::from_millis(20));
        let pool = single();
        let polled = pool.job().delay(delay).spawn(async { Instant::now() });
        assert!(polled.blocking_join().unwrap() - began >= delay);
    });
}

#[test]
fn stopping_a_lane_drops_its_futures_and_no_others() {
    watchdog(|| {
        let pool = single();
        let lane = pool.lane("reports").max_futures(1).build().unwrap();
        let ((own, kept), (_, dropped)) =
            (suspended(&pool, pool.job()), suspended(&lane, lane.job()));
        assert_eq!(error_kind(lane.spawn(async {})), ErrorKind::QueueFull);
        lane.shutdown_now();
        assert_eq!(error_kind(dropped), ErrorKind::ShutDown);
        close(&lane);
        own.finish();
        kept.blocking_join().unwrap();
    });
}

#[test]
fn restless_futures_follow_a_resize() {
    watchdog(|| {
        let (pool, polls) = (Builder::fixed(4).build().unwrap(), [(); 8].map(|()| Counter::new()));
        polls.iter().for_each(|polls| drop(pool.spawn(restless(polls))));
        for threads in [1, 3, 1] {
            pool.reconfigure(|change| change.core_threads(threads).max_threads(threads)).unwrap();
            wait_until("it has that many threads", || pool.stats().threads == threads);
            for polls in &polls {
                let before = polls.get();
                wait_until("each is polled", || polls.get() > before);
            }
        }
        pool.shutdown_now();
        close(&pool);
    });
}
