//! A batch is counted, limited and slowed by failures as plain jobs are.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Instant;
use std::{io, thread};

use offlane::{Batch, Builder, ErrorKind, JobBuilder, ThreadPoolExecutor};

use super::{Log, MS, fixed, open_gate, run_until_cancelled, thread_name};
use crate::support::{Counter, Gate, HOUR, occupy, terminate, wait_until, watchdog};

/// A batch that outlasts the test. Each item is longer than a time slice.
struct Endless {
    batch: Batch<()>,
    items: Counter,
}

impl Endless {
    /// Returns once `threads` of its items run at once.
    fn on(job: JobBuilder<'_>, threads: usize) -> Self {
        let (items, together) = (Counter::new(), open_gate());
        let (counter, gate) = (items.clone(), together.clone());
        let batch = job.map(vec![(); 10_000_000], move |()| {
            gate.wait();
            gate.wait_for_arrivals(threads);
            thread::sleep(MS);
            counter.bump();
        });
        together.wait_for_arrivals(threads);
        Self { batch, items }
    }

    /// Returns once its runners have had many chances to give way.
    fn run_a_while(&self) {
        let before = self.items.get();
        wait_until("the batch has gone on", || self.items.get() > before + 40);
    }
}

fn jobs_in(pool: &ThreadPoolExecutor) -> usize {
    let stats = pool.stats();
    stats.running + stats.queued
}

#[test]
fn a_helper_that_is_about_to_start_when_the_batch_succeeds_is_not_aborted() {
    watchdog(|| {
        // The helper has left the queue, and waits in the context hook until every item has run.
        let (jobs, helper, ran) = (Counter::new(), Gate::new(), Counter::new());
        let held = helper.clone();
        let builder = Builder::fixed(2).propagate_context(
            move || jobs.bump(),
            move |&number, job| {
                (number == 1).then(|| held.wait());
                job();
            },
        );
        let (pool, arrived, counter) = (builder.build().unwrap(), helper.clone(), ran.clone());
        let batch = pool.map(0..2, move |_| (arrived.wait_for_arrivals(1), counter.bump()));
        wait_until("the first runner is done", || pool.stats().completed == 1);
        helper.open();
        batch.blocking_join().unwrap();
        let stats = terminate(&pool);
        assert_eq!((ran.get(), stats.aborted, stats.completed), (2, 0, 2));
    });
}

#[test]
fn helpers_that_fail_to_start_are_offered_ever_more_rarely() {
    watchdog(|| {
        let turns = Counter::new();
        let builder = Builder::fixed(2).before_job(move |_| assert_eq!(turns.bump(), 0, "broken"));
        let (pool, began) = (builder.build().unwrap(), Instant::now());
        assert_eq!(pool.map(0..200, |_| thread::sleep(MS)).blocking_join().unwrap().len(), 200);
        let (elapsed, failures) = (began.elapsed(), terminate(&pool).panicked);
        let doublings = u64::from(elapsed.as_millis().ilog2()) + 2 + elapsed.as_secs();
        assert!((1..=doublings).contains(&failures), "{failures} in {elapsed:?}");
    });
}

#[test]
fn after_a_refused_thread_a_batch_asks_for_no_more_and_queues_no_helper() {
    watchdog(|| {
        let attempts = Counter::new();
        let builder = Builder::cached(4).thread_spawner(move |worker| match attempts.bump() {
            0 => thread::Builder::new().spawn(|| worker.run()),
            _ => Err(io::Error::other("no more threads")),
        });
        let pool = builder.build().unwrap();
        assert_eq!(pool.map(0..40, |_| thread::sleep(MS)).blocking_join().unwrap().len(), 40);
        let stats = terminate(&pool);
        assert_eq!((stats.thread_spawn_failures, stats.queue_high_water), (1, 0));
    });
}

#[test]
fn lower_priorities_take_no_thread_from_a_batch() {
    watchdog(|| {
        let pools = [
            Builder::fixed(2),
            Builder::fixed(2).priority_aging(HOUR),
            Builder::fixed(2).queue_capacity(1),
            Builder::cached(2),
        ];
        for builder in pools {
            let (pool, runs) = (builder.build().unwrap(), Counter::new());
            let endless = Endless::on(pool.job().priority(10), 2);
            let low = [(); 3].map(|()| pool.job().priority(-10).wait_for_room().submit(runs.job()));
            endless.run_a_while();
            assert_eq!(runs.get(), 0);
            pool.job().priority(10).bypass_queue_limit().submit(|| ()).blocking_join().unwrap();
            drop(endless);
            low.into_iter().for_each(|job| job.blocking_join().unwrap());
        }
    });
}

#[test]
fn a_job_that_has_aged_or_a_waiter_of_its_rank_gets_a_thread_from_a_batch() {
    watchdog(|| {
        let aging = Builder::fixed(2).priority_aging(MS);
        for (builder, priority) in [(aging, -10), (Builder::cached(2), 10)] {
            let pool = builder.build().unwrap();
            let _endless = Endless::on(pool.job().priority(10), 2);
            pool.job().priority(priority).blocking_submit_wait(|| ()).unwrap();
            drop(pool.blocking_reserve());
        }
    });
}

#[test]
fn a_batch_follows_a_lowered_limit_on_threads_on_its_lane_or_on_its_key() {
    watchdog(|| {
        let lower: [fn(&ThreadPoolExecutor, &ThreadPoolExecutor); 3] = [
            |pool, _| pool.reconfigure(|to| to.core_threads(1).max_threads(1)).unwrap(),
            |_, lane| lane.reconfigure(|to| to.max_threads(1)).unwrap(),
            |_, lane| lane.reconfigure(|to| to.max_running_per_key(1)).unwrap(),
        ];
        for lower in lower {
            let pool = fixed(3);
            let lane = pool.lane("l").build().unwrap();
            let endless = Endless::on(lane.job().key("k"), 3);
            lower(&pool, &lane);
            wait_until("one job is left", || jobs_in(&lane) == 1);
            let submitted = lane.stats().submitted;
            endless.run_a_while();
            assert_eq!(lane.stats().submitted, submitted);
        }
    });
}

#[test]
fn a_batch_takes_turns_with_its_own_key_and_ignores_another_that_is_blocked() {
    watchdog(|| {
        let pool = Builder::fixed(4).max_running_per_key(2).build().unwrap();
        let stuck = Gate::new();
        (0..3).for_each(|_| pool.job().key("other").execute(stuck.job()).unwrap());
        stuck.wait_for_arrivals(2);
        let endless = Endless::on(pool.job().key("own"), 2);
        endless.run_a_while();
        assert_eq!(pool.stats().submitted, 3 + 2);
        pool.job().key("own").submit(|| ()).blocking_join().unwrap();
        stuck.open();
    });
}

#[test]
fn a_batch_gives_way_to_another_lane_and_never_overflows_its_own_queue() {
    watchdog(|| {
        for (threads, capacity) in [(1, 1), (2, 0), (2, 8)] {
            let pool = fixed(threads);
            let lane = pool.lane("l").queue_capacity(capacity).build().unwrap();
            let endless = Endless::on(lane.job(), threads);
            let jobs = Vec::from_iter((0..8).map(|_| pool.submit(|| thread::sleep(MS))));
            jobs.into_iter().for_each(|job| job.blocking_join().unwrap());
            endless.run_a_while();
            assert!(lane.stats().queue_high_water <= capacity);
        }
    });
}

#[test]
fn a_batch_keeps_its_lanes_share_of_the_threads() {
    watchdog(|| {
        let (pool, stuck) = (fixed(4), Gate::new());
        let lane = pool.lane("l").weight(3).build().unwrap();
        let endless = Endless::on(lane.job(), 4);
        (0..4).for_each(|_| pool.execute(stuck.job()).unwrap());
        stuck.wait_for_arrivals(1);
        endless.run_a_while();
        // Had it let its helpers go, the other lane's jobs would have three threads.
        assert!(jobs_in(&lane) >= 3, "{}", lane.stats());
        stuck.open();
    });
}

#[test]
fn a_batchs_bytes_count_once_and_while_it_runs() {
    watchdog(|| {
        let pool = Builder::fixed(3).max_bytes(100).build().unwrap();
        let endless = Endless::on(pool.job().bytes(60), 3);
        // Any of its jobs may be the one that is left.
        for _ in 0..10 {
            drop(occupy(&pool, 2));
            endless.run_a_while();
            assert_eq!(pool.stats().bytes, 60);
        }
        drop(endless);
        assert_eq!(terminate(&pool).bytes, 0);
    });
}

#[test]
fn a_batch_that_was_moved_uses_and_gives_way_in_its_new_pool() {
    watchdog(|| {
        let (old, new, (sender, names)) =
            (fixed(1), Builder::fixed(2).name("new"), mpsc::channel());
        let (new, busy) = (new.build().unwrap(), occupy(&old, 1));
        let item = move |()| (thread::sleep(MS), sender.send(thread_name())).0;
        let _batch = old.map(vec![(); 10_000_000], item);
        old.shutdown_now().into_iter().for_each(|job| job.submit_to(&new).unwrap());
        drop(busy);
        let mut seen = BTreeSet::new();
        names.iter().find(|name| seen.insert(name.clone()) && seen.len() == 2).unwrap();
        occupy(&new, 2);
    });
}

#[test]
fn a_batch_that_has_started_is_never_reported_as_rejected() {
    watchdog(|| {
        for has_yielded in [false, true] {
            let pool = fixed(1);
            let endless = Endless::on(pool.job(), 1);
            let _busy = has_yielded.then(|| occupy(&pool, 1));
            drop(pool.shutdown_now());
            let error = endless.batch.blocking_join().unwrap_err();
            assert_eq!((error.kind(), error.is_rejected()), (ErrorKind::ShutDown, false));
            assert_eq!(
                error.to_string(),
                r#"pool "p" is shut down, and stopped the batch part-way"#
            );
        }
        let pool = fixed(1);
        let (_busy, unstarted) = (occupy(&pool, 1), pool.map([1], |n| n));
        drop(pool.shutdown_now());
        assert!(unstarted.blocking_join().unwrap_err().is_rejected());
    });
}

#[test]
fn a_deadline_stops_a_batch_that_is_running_or_has_yielded() {
    watchdog(|| {
        for yields in [false, true] {
            let (pool, log, stuck) = (fixed(1), Log::default(), Gate::new());
            let (deadline, ran, inner, held) =
                (Instant::now() + 50 * MS, log.clone(), pool.clone(), stuck.clone());
            let batch = pool.job().deadline(deadline).map(0..2, move |n| {
                ran.push(n);
                match yields {
                    true => (inner.execute(held.job()).unwrap(), thread::sleep(MS)).0,
                    false => run_until_cancelled(&open_gate()),
                }
            });
            let error = batch.blocking_join().unwrap_err();
            assert!(Instant::now() >= deadline && error.kind() == ErrorKind::Expired, "{error}");
            // On a machine that stalls, it may not have started.
            assert!(log.entries().is_empty() || (log.entries() == [0] && !error.is_rejected()));
            stuck.open();
        }
    });
}
