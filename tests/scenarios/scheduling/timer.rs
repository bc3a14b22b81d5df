//! The timer thread's life.

use std::cell::RefCell;
use std::sync::mpsc;

use super::{MS, single, thread_name};
use crate::support::{Counter, OnDrop, occupy, terminate, watchdog};

#[test]
fn a_delayed_job_runs_on_a_worker() {
    watchdog(|| {
        let pool = single(1).build().unwrap();
        assert_eq!(pool.job().delay(MS).submit(thread_name).blocking_join().unwrap(), "p-0");
    });
}

#[test]
fn one_timer_thread_serves_the_pool_and_is_joined_at_termination() {
    thread_local!(static AT_EXIT: RefCell<Option<OnDrop>> = const { RefCell::new(None) });
    watchdog(|| {
        let (exits, (expired_on, threads)) = (Counter::new(), mpsc::channel());
        let counter = exits.clone();
        let builder = single(1).on_rejection(move |_, _| {
            AT_EXIT.with_borrow_mut(|slot| _ = slot.get_or_insert_with(|| counter.on_drop()));
            expired_on.send(thread_name()).unwrap();
        });
        let pool = builder.build().unwrap();
        let busy = occupy(&pool, 1);
        for _ in 0..3 {
            pool.job().max_queue_wait(MS).submit(|| ());
            assert_eq!(threads.recv().unwrap(), "p-timer");
        }
        drop(busy);
        terminate(&pool);
        assert_eq!(exits.get(), 1);
    });
}

#[cfg(target_os = "linux")]
#[test]
fn the_timer_thread_starts_with_the_first_job_that_needs_it() {
    use std::{fs, time::Duration};

    use crate::support::{HOUR, wait_until};

    fn timer_threads() -> usize {
        let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
        let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
        names.filter(|name| name == "lazily-timer\n").count()
    }

    watchdog(|| {
        let pool = single(8).name("lazily").build().unwrap();
        pool.job().delay(Duration::MAX).execute(|| ()).unwrap();
        pool.job().priority(1).submit(|| ()).blocking_join().unwrap();
        assert_eq!(timer_threads(), 0);
        (0..3).for_each(|_| pool.job().delay(HOUR).execute(|| ()).unwrap());
        wait_until("there is one timer thread", || timer_threads() == 1);
        terminate(&pool);
        wait_until("the timer thread is gone", || timer_threads() == 0);
    });
}
