//! One pool after another, each with random settings and a random end.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use offlane::{
    Builder, Growth, JobBuilder, PendingJob, RejectionPolicy, Stats, ThreadPoolExecutor,
};

use crate::books::{Books, Job, Receipt, mark_worker};
use crate::random::Random;
use crate::support::{HOUR, balanced_stats, terminate};

/// So large that a limit on address space refuses a thread long before it refuses an allocation.
const LIMITED_STACK: usize = 256 << 20;

/// Mostly large, since a refusal is so quick that small ones would make up most of the jobs.
const CAPACITIES: &[usize] = &[0, 1, 8, 256, 4096, 4096, 8192, 8192, usize::MAX, usize::MAX];
const KEEP_ALIVES: &[Duration] = &[Duration::from_nanos(1), Duration::from_micros(300), HOUR, HOUR];
const GROWTHS: &[Growth] = &[Growth::QueueFirst, Growth::ThreadsFirst];

#[derive(Debug, Default)]
pub struct Totals {
    pub pools: u64,
    pub submitted: u64,
    pub completed: u64,
    pub thread_spawn_failures: u64,
}

impl Totals {
    pub fn add(&mut self, stats: &Stats) {
        self.pools += 1;
        self.submitted += stats.submitted;
        self.completed += stats.completed;
        self.thread_spawn_failures += stats.thread_spawn_failures;
    }
}

/// What the drivers work on. Each holds it for one operation at a time.
pub struct Round {
    pub pool: ThreadPoolExecutor,
    pub books: Arc<Books>,
}

impl Round {
    /// Also returns a channel that the termination hook sends on.
    pub fn new(random: &mut Random, limited: bool) -> (Arc<Self>, mpsc::Receiver<()>) {
        let books = Books::new(if limited { 8 } else { random.pick(&[1, 2, 2, 3, 4, 8]) });
        let (sender, terminated) = mpsc::channel();
        let (for_workers, held) = (Arc::clone(&books), Arc::clone(&books));
        let mut builder = Builder::fixed(books.ceiling)
            .core_threads(random.below(books.ceiling + 1))
            .growth(random.pick(GROWTHS))
            .queue_capacity(random.pick(CAPACITIES))
            .keep_alive(random.pick(KEEP_ALIVES))
            .allow_core_timeout(random.one_in(2))
            .rejection_policy(policy(random))
            .max_waiters(random.pick(&[2, usize::MAX, usize::MAX]))
            .keep_delayed_at_shutdown(random.pick(&[Duration::ZERO, HOUR]))
            .spin(random.one_in(2))
            .on_thread_start(move |_| mark_worker(&for_workers))
            // This hook lasts as long as the pool's memory, so a pool that leaks keeps its books.
            .on_rejection(move |_, _| _ = &*held)
            .on_termination(move || sender.send(()).unwrap());
        if limited {
            builder = builder.stack_size(LIMITED_STACK);
        }
        let builder = match random.below(8) {
            0 => builder.max_queue_wait(random.micros(2000)),
            1 => builder.shed_load(random.micros(200)),
            2 => builder.priority_aging(random.micros(200)),
            3 => builder.slow_job_threshold(random.micros(2000)),
            4 => builder.auto_shed(true),
            _ => builder,
        };
        let builder = builder
            .max_running_per_key(random.pick(&[1, 2, usize::MAX]))
            .max_futures(random.pick(&[1, 16, 10_000]))
            .max_bytes(random.pick(&[100, 10_000, usize::MAX]));
        (Arc::new(Self { pool: builder.build().unwrap(), books }), terminated)
    }

    pub fn job(&self, random: &mut Random) -> (Job, Receipt) {
        self.books.job(random)
    }

    pub fn jobs(&self, random: &mut Random, most: usize) -> (Vec<Job>, Vec<Receipt>) {
        (0..=random.below(most)).map(|_| self.job(random)).unzip()
    }

    /// Options without a delay. A caller that waits for room for a delayed job would wait for ever
    /// once the queue's capacity is lowered to 0.
    pub fn options(&self, random: &mut Random) -> JobBuilder<'_> {
        let job = self.pool.job();
        match random.below(64) {
            0..6 => job.priority(random.pick(&[-1, 1, 2])),
            6..8 => job.label(random.pick(&["red", "green"])),
            8 => job.max_queue_wait(random.micros(1000)),
            9 => job.bypass_queue_limit(),
            10 => job.key(random.below(4)),
            11 => job.bytes(random.below(128)),
            12 => job.wait_for_room(),
            13 => job.key(random.below(4)).bytes(random.below(128)).wait_for_room(),
            _ => job,
        }
    }

    pub fn any_options(&self, random: &mut Random) -> JobBuilder<'_> {
        let job = self.options(random);
        match random.below(256) {
            0 => job.delay(random.micros(200)),
            1 => job.deadline(Instant::now() + random.micros(1000)),
            _ => job,
        }
    }

    pub fn inspect(&self) {
        let stats = balanced_stats(&self.pool);
        assert!(stats.largest_threads <= self.books.ceiling, "{stats}");
        assert!(stats.idle <= stats.threads && stats.delayed <= stats.queued, "{stats}");
        assert_eq!(self.pool.dump().name, stats.name);
    }

    pub fn reconfigure(&self, random: &mut Random) {
        let max = 1 + random.below(self.books.ceiling);
        let changed = self.pool.reconfigure(|change| match random.below(4) {
            0 => change.max_threads(max).core_threads(random.below(max + 1)),
            1 => change.queue_capacity(random.pick(CAPACITIES)),
            2 => change.keep_alive(random.pick(KEEP_ALIVES)).growth(random.pick(GROWTHS)),
            _ => change.rejection_policy(policy(random)),
        });
        changed.unwrap();
        if random.one_in(4) {
            self.pool.prestart_core_threads();
        }
    }

    /// Ends a pool that the drivers are leaving for `next`, and returns its last snapshot.
    pub fn end(self: Arc<Self>, next: &Self, random: &mut Random) -> Stats {
        let ending = random.below(6);
        match ending {
            0 => self.pool.shutdown(),
            1 => self.pool.shutdown_now().into_iter().for_each(|job| match random.below(3) {
                0 => job.run(),
                1 => drop(job.submit_to(&next.pool)),
                _ => drop(job),
            }),
            2 => {
                let report = self.pool.blocking_shutdown_and_wait(random.micros(500), HOUR);
                assert!(report.unwrap().terminated);
            }
            // A shutdown wakes everyone, and would hide a lost wake-up. These let the drivers finish.
            _ => {}
        }
        while Arc::strong_count(&self) > 1 {
            thread::sleep(Duration::from_micros(200));
        }
        if ending == 3 {
            // Dropping the last handle shuts it down.
            return balanced_stats(&self.pool);
        }
        drop(self.pool.wait_on_drop(HOUR));
        let stats = terminate(&self.pool);
        let levels = [stats.threads, stats.running, stats.queued, stats.reserved, stats.waiters];
        assert_eq!((levels, stats.keys, stats.bytes, stats.futures), ([0; 5], 0, 0, 0), "{stats}");
        stats
    }
}

pub fn policy(random: &mut Random) -> RejectionPolicy {
    match random.below(6) {
        0 => RejectionPolicy::Abort,
        1 => RejectionPolicy::CallerRuns,
        2 => RejectionPolicy::Discard,
        3 => RejectionPolicy::DiscardOldest,
        4 => RejectionPolicy::custom(|_, _, job| PendingJob::run(job)),
        _ => RejectionPolicy::custom(|_, _, job| drop(job)),
    }
}
