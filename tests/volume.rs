//! Many jobs, and what they cost in memory. A binary of its own, for its counting allocator.

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use offlane::{Builder, ThreadPoolExecutor};

use support::{balanced_stats, occupy, terminate, wait_until, watchdog};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Room for what the test harness allocates meanwhile, and for what a pool keeps at hand.
const SLACK_BYTES: usize = 256 << 10;

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The counters are the process's, so tests take turns and leave no thread behind.
fn alone(builder: Builder, test: impl FnOnce(&ThreadPoolExecutor) + Send + 'static) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    watchdog(move || {
        let pool = builder.build().unwrap();
        test(&pool);
        terminate(&pool);
    });
}

/// Returns a gauge of how far the heap has grown since this call.
fn growth_from_now() -> impl Fn() -> usize {
    let before = LIVE_BYTES.load(Relaxed);
    move || LIVE_BYTES.load(Relaxed).saturating_sub(before)
}

#[test]
fn a_hundred_thousand_jobs_in_turn_are_never_refused_by_a_hand_off() {
    alone(Builder::cached(1), |pool| {
        for number in 0..100_000 {
            assert_eq!(pool.submit(move || number).blocking_join().unwrap(), number);
        }
        let stats = balanced_stats(pool);
        assert_eq!((stats.completed, stats.rejected, stats.largest_threads), (100_000, 0, 1));
    });
}

#[test]
fn a_million_aborts_behind_a_stuck_worker_take_no_memory() {
    alone(Builder::single().queue_capacity(2), |pool| {
        let _stuck = occupy(pool, 1);
        let _head_of_the_queue = pool.submit(|| ());
        let growth = growth_from_now();
        for _ in 0..1_000_000 {
            pool.submit(|| ()).abort();
            assert!(growth() < SLACK_BYTES, "grew by {} bytes", growth());
        }
        let stats = balanced_stats(pool);
        assert_eq!((stats.aborted, stats.rejected, stats.queued), (1_000_000, 0, 1));
    });
}

#[test]
fn distinct_keys_leave_nothing_behind_however_their_jobs_end() {
    // Two million take minutes without optimisation, and 50,000 still show 6 bytes for each.
    const KEYS: u64 = if cfg!(debug_assertions) { 50_000 } else { 2_000_000 };

    let builder = Builder::fixed(2).queue_capacity(8).max_running_per_key(1).max_bytes(12);
    alone(builder.rejection_policy(offlane::RejectionPolicy::DiscardOldest), |pool| {
        // One key stays throughout, or the last to leave would clear up for all.
        let gate = support::Gate::new();
        let stays = pool.job().key("stays").submit(gate.job());
        let _behind_it = pool.job().key("stays").wait_for_room().submit(|| ());
        let growth = growth_from_now();
        for first in (0..KEYS).step_by(50) {
            let jobs = (first..first + 50).map(|key| {
                let job = pool.job().key(key).priority(key as i32 % 3).bytes(key as usize % 2);
                match key % 5 {
                    0 => job.submit(|| ()),
                    1 => job.delay(support::HOUR).submit(|| ()),
                    2 => job.max_queue_wait(Duration::from_nanos(1)).submit(|| ()),
                    3 => (job.clone().wait_for_room().submit(|| ()), job.submit(|| ())).0,
                    _ => job.wait_for_room().submit(|| ()),
                }
            });
            let jobs = Vec::from_iter(jobs);
            jobs.iter().skip(1).step_by(5).for_each(|delayed| delayed.abort());
            jobs.into_iter().for_each(|job| drop(job.blocking_join()));
            assert!(growth() < SLACK_BYTES, "grew by {} bytes in {first} keys", growth());
        }
        wait_until("one key is left", || pool.stats().keys == 1);
        println!("{KEYS} keys: the heap grew by {} bytes", growth());
        gate.open();
        stays.blocking_join().unwrap();
    });
}

#[test]
fn lanes_that_are_built_and_dropped_leave_nothing_behind() {
    alone(Builder::fixed(2), |pool| {
        let _stays = pool.lane("stays").build().unwrap();
        let wave = |number: usize| {
            let lane = |lane: usize| pool.lane(format!("tenant {number}.{lane}")).auto_shed(true);
            for lane in (0..10).map(|n| lane(n).slow_job_threshold(support::HOUR).build().unwrap())
            {
                lane.job().key(number).label("work").submit(|| ()).blocking_join().unwrap();
                lane.job().delay(support::HOUR).execute(|| ()).unwrap();
                lane.execute(|| ()).unwrap();
            }
            drop(pool.wait_on_drop(support::HOUR));
        };
        wave(0);
        let growth = growth_from_now();
        for number in 1..500 {
            wave(number);
            assert!(growth() < SLACK_BYTES, "grew by {} bytes in {number} waves", growth());
        }
        println!("5,000 lanes: the heap grew by {} bytes", growth());
    });
}

#[test]
fn an_awaited_job_costs_one_allocation() {
    const JOBS: usize = 5000;
    alone(Builder::single(), |pool| {
        pool.prestart_core_threads();
        // Outside a runtime, whose placeholder allocates now and then.
        futures::executor::block_on(async {
            let before = ALLOCATIONS.load(Relaxed);
            for number in 0..JOBS {
                assert_eq!(pool.submit(move || number).await.unwrap(), number);
            }
            let allocations = ALLOCATIONS.load(Relaxed) - before;
            assert!((JOBS..JOBS + JOBS / 10).contains(&allocations), "{allocations}");
        });
    });
}

#[test]
fn a_queued_empty_job_takes_at_most_256_bytes() {
    alone(Builder::single().unbounded_queue(), |pool| {
        let _stuck = occupy(pool, 1);
        let growth = growth_from_now();
        for queued in 1..=70_000 {
            pool.execute(|| ()).unwrap();
            // At every length, so also just after the queue has grown.
            assert!(growth() <= 256 * queued + SLACK_BYTES, "{} bytes each", growth() / queued);
        }
    });
}

#[test]
fn a_burst_gives_its_memory_back() {
    alone(Builder::single().unbounded_queue(), |pool| {
        let stuck = occupy(pool, 1);
        let growth = growth_from_now();
        (0..50_000).for_each(|_| pool.execute(|| ()).unwrap());
        let last = pool.submit(|| ());
        assert!(growth() > 10 * SLACK_BYTES);
        drop(stuck);
        last.blocking_join().unwrap();
        assert!(growth() < SLACK_BYTES, "kept {} bytes", growth());
    });
}

#[test]
fn a_burst_of_keys_gives_its_memory_back_while_one_key_stays() {
    alone(Builder::single().unbounded_queue(), |pool| {
        let _stays = pool.job().key("stays").delay(support::HOUR).submit(|| ());
        let stuck = occupy(pool, 1);
        let growth = growth_from_now();
        let jobs = Vec::from_iter((0..50_000).map(|key| pool.job().key(key).submit(|| ())));
        assert_eq!(pool.stats().keys, 50_001);
        drop(stuck);
        jobs.into_iter().for_each(|job| job.blocking_join().unwrap());
        assert_eq!(pool.stats().keys, 1);
        assert!(growth() < SLACK_BYTES, "kept {} bytes", growth());
    });
}

#[test]
fn limits_allocate_nothing_up_front() {
    alone(Builder::single(), |_| {
        let growth = growth_from_now();
        let huge = [1 << 30, usize::MAX]
            .map(|limit| Builder::fixed(limit).queue_capacity(limit).build().unwrap());
        assert!(growth() < SLACK_BYTES, "{} bytes for {huge:?}", growth());
    });
}

#[test]
fn a_long_batch_keeps_nothing_for_the_jobs_that_pass_it() {
    alone(Builder::fixed(4), |pool| {
        let _batch =
            pool.map(vec![(); 5_000_000], |()| std::thread::sleep(Duration::from_micros(100)));
        let pass = || {
            wait_until("the batch has every thread", || pool.stats().running == 4);
            pool.submit(|| ()).blocking_join().unwrap();
        };
        // The first runner cuts the items into pieces before it takes on helpers.
        pass();
        let growth = growth_from_now();
        (0..1000).for_each(|_| pass());
        assert!(growth() < 100_000, "grew by {} bytes", growth());
    });
}
