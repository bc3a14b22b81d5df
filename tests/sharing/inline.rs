//! A joined job runs inline only if no thread can take it, and on a bounded stack.

use std::cell::RefCell;

use offlane::{Growth, JoinHandle, ThreadPoolExecutor};

use crate::fixtures::{built, cpu};
use crate::support::{occupy, terminate, watchdog};

const LINKS: usize = 10_000;

#[test]
fn a_long_chain_of_jobs_that_each_join_the_one_before_ends() {
    watchdog(|| {
        for (threads, stack_size) in [(1, 2 << 20), (4, 2 << 20), (1, 256 << 10)] {
            let pool = built(cpu(threads).queue_capacity(usize::MAX).stack_size(stack_size));
            let busy = occupy(&pool, threads);
            // The last goes first, so that it finds all the others queued.
            let last = (1..=LINKS).fold(pool.submit(|| 0), |before: JoinHandle<usize>, link| {
                pool.job().priority(link as i32).submit(|| before.blocking_join().unwrap() + 1)
            });
            drop(busy);
            assert_eq!(last.blocking_join().unwrap(), LINKS);
            assert_eq!(terminate(&pool).largest_threads, threads);
        }
    });
}

#[test]
fn so_does_a_chain_of_jobs_that_each_submit_and_join_the_next() {
    fn descend(pool: ThreadPoolExecutor, depth: usize) -> usize {
        let next = pool.clone();
        if depth == LINKS {
            depth
        } else {
            pool.submit(move || descend(next, depth + 1)).blocking_join().unwrap()
        }
    }
    watchdog(|| {
        let pool = built(cpu(2));
        assert_eq!(descend(pool.clone(), 0), LINKS);
        terminate(&pool);
    });
}

#[test]
fn a_joined_job_does_not_meet_its_joiners_thread_local_while_a_thread_can_be_had() {
    thread_local!(static BUFFER: RefCell<u32> = const { RefCell::new(0) });
    watchdog(|| {
        let growing =
            |growth| ThreadPoolExecutor::builder().core_threads(1).max_threads(8).growth(growth);
        for builder in [cpu(8), growing(Growth::ThreadsFirst), growing(Growth::QueueFirst)] {
            let pool = built(builder);
            for inner in [pool.clone(), built(pool.lane("lane"))].into_iter().cycle().take(200) {
                let outer = pool.submit(move || {
                    BUFFER.with_borrow_mut(|_| inner.submit(|| BUFFER.replace(1)).blocking_join())
                });
                outer.blocking_join().unwrap().unwrap();
            }
            terminate(&pool);
        }
    });
}
