//! The thread factory: names, stacks, start and stop hooks, custom spawners.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use offlane::Builder;

use super::fixtures::{Log, MOMENT, builder, busy, finish, join, thread_name};
use crate::support::{Gate, occupy, terminate, wait_until, watchdog};

/// The names of a pool's first `count` threads, by index.
fn names(pool: &str, count: usize) -> Vec<String> {
    let log = Log::new();
    let write = log.writer();
    let settings = Builder::fixed(count).name(pool);
    let pool = settings.on_thread_start(move |index| write((index, thread_name())));
    let (pool, stuck) = busy(pool);
    drop(stuck);
    terminate(&pool);
    let mut names = log.take();
    names.sort();
    names.into_iter().map(|entry| entry.1).collect()
}

#[test]
fn threads_are_named_after_the_pool_with_an_index() {
    watchdog(|| {
        assert_eq!(names("io", 3), ["io-0", "io-1", "io-2"]);
        assert_eq!(names("", 1), ["-0"]);
    });
}

#[test]
fn a_long_name_is_cut_at_a_character_so_that_the_index_shows() {
    watchdog(|| {
        assert_eq!(names("thumbnail-resizer", 11)[9..], ["thumbnail-res-9", "thumbnail-re-10"]);
        assert_eq!(names("thirteen-long", 1), ["thirteen-long-0"]);
        assert_eq!(names("éééééééééé", 1), ["éééééé-0"]);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn linux_shows_the_index() {
    watchdog(|| {
        let pool = builder().name("thumbnail-resizer").build().unwrap();
        let name = join(pool.submit(|| std::fs::read_to_string("/proc/thread-self/comm")));
        assert_eq!(name.unwrap(), "thumbnail-res-0\n");
    });
}

#[test]
fn a_new_thread_reuses_the_lowest_free_index() {
    watchdog(|| {
        let pool = Builder::cached(2).name("p").keep_alive(Duration::ZERO);
        let pool = pool.build().unwrap();
        let (first, _second) = (occupy(&pool, 1), occupy(&pool, 1));
        finish(first);
        // A thread keeps its index until its last step, which nothing announces.
        wait_until("index 0 is reused", || join(pool.submit(thread_name)) == "p-0");
    });
}

#[test]
fn stack_size_makes_room_for_a_deep_job() {
    watchdog(|| {
        let pool = builder().stack_size(32 << 20).build().unwrap();
        assert_eq!(join(pool.submit(|| black_box(&[black_box(1_u8); 4 << 20]).len())), 4 << 20);
    });
}

#[test]
fn start_and_stop_hooks_run_on_the_worker_around_all_its_jobs() {
    watchdog(|| {
        let log = Log::new();
        let (start, stop) = (log.writer(), log.writer());
        let pool = Builder::single()
            .name("p")
            .on_thread_start(move |index| start(format!("start {index} on {}", thread_name())))
            .on_thread_stop(move |index| stop(format!("stop {index} on {}", thread_name())))
            .build()
            .unwrap();
        (0..2).for_each(|_| join(pool.submit(log.job("job".to_owned()))));
        terminate(&pool);
        assert_eq!(log.take(), ["start 0 on p-0", "job", "job", "stop 0 on p-0"]);
    });
}

#[test]
fn the_stop_hook_runs_when_a_thread_times_out() {
    watchdog(|| {
        let stopped = Gate::new();
        let gate = stopped.clone();
        let pool = builder().keep_alive(MOMENT).on_thread_stop(move |_| gate.wait());
        let pool = pool.build().unwrap();
        join(pool.submit(|| ()));
        stopped.wait_for_arrivals(1);
        // A thread that lingers in its hook does not hold up new work.
        assert_eq!(join(pool.submit(|| 7)), 7);
        stopped.open();
    });
}

#[test]
fn a_custom_spawner_is_told_the_name_index_and_stack_and_makes_the_thread() {
    watchdog(|| {
        for stack in [None, Some(1 << 20)] {
            let log = Log::new();
            let write = log.writer();
            let settings = Builder::fixed(2).name("p").thread_spawner(move |worker| {
                write((worker.name().to_owned(), worker.index(), worker.stack_size()));
                let debug = format!("{worker:?}");
                thread::Builder::new().name(debug).spawn(|| worker.run())
            });
            let pool = stack.into_iter().fold(settings, Builder::stack_size).build().unwrap();
            let _stuck = occupy(&pool, 1);
            assert_eq!(join(pool.submit(thread_name)), r#"WorkerThread { name: "p-1", .. }"#);
            assert_eq!(log.take(), [("p-0".to_owned(), 0, stack), ("p-1".to_owned(), 1, stack)]);
        }
    });
}

#[test]
fn jobs_that_park_and_unpark_their_thread_do_not_disturb_the_worker() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        for _ in 0..20 {
            join(pool.submit(|| thread::current().unpark()));
            // The worker slept in between, and left the token alone.
            join(pool.submit(thread::park));
        }
        assert_eq!(terminate(&pool).completed, 40);
    });
}
