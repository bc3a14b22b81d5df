//! Every operation of the public API at once, from plain threads and tokio runtimes, on pools that
//! are reconfigured, shut down and rebuilt under them.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `OFFLANE_SOAK_SEED` | Repeats each thread's choices, though not how the threads interleave. Default: from the clock. |
//! | `OFFLANE_SOAK_SECONDS` | How long to run. Default: 1. |
//! | `OFFLANE_SOAK_JOBS` | Run until this many jobs were submitted, instead of for a time. |
//! | `OFFLANE_SOAK_LIMITED` | The OS limits threads or address space: workers get large stacks, and some must be refused. |
//!
//! One test, because it counts the whole process's threads and memory.

#[path = "../support/mod.rs"]
mod support;

mod books;
mod bridges;
mod drivers;
#[cfg(feature = "fs")]
mod files;
mod futures;
mod plain;
mod process;
mod random;
mod rounds;
mod sharing;
mod stalls;
mod steady;
mod tasks;

use std::env;
use std::time::{Duration, Instant, SystemTime};

use offlane::Builder;

use process::{bytes_in_use, os_threads};
use rounds::Totals;
use support::{occupy, terminate, wait_until, watchdog};

/// What dependencies keep for the life of the process, such as crossbeam's deferred garbage.
const SLACK_BYTES: usize = 256 << 10;

/// The second and third parts each take half as long as the first, up to this.
const LONGEST_PART: Duration = Duration::from_secs(240);

#[derive(Clone, Copy, Debug)]
struct Settings {
    seed: u64,
    seconds: u64,
    jobs: Option<u64>,
    limited: bool,
}

impl Settings {
    fn from_env() -> Self {
        let number = |name: &str| env::var(name).ok().map(|text| text.parse().expect(name));
        let from_clock = || SystemTime::UNIX_EPOCH.elapsed().unwrap().subsec_nanos().into();
        Self {
            seed: number("OFFLANE_SOAK_SEED").unwrap_or_else(from_clock),
            seconds: number("OFFLANE_SOAK_SECONDS").unwrap_or(1),
            jobs: number("OFFLANE_SOAK_JOBS"),
            limited: env::var_os("OFFLANE_SOAK_LIMITED").is_some(),
        }
    }

    fn is_done(&self, elapsed: Duration, totals: &Totals) -> bool {
        self.jobs.map_or(elapsed.as_secs() >= self.seconds, |jobs| totals.submitted >= jobs)
    }
}

#[test]
fn nothing_hangs_leaks_or_is_lost_under_every_operation_at_once() {
    let settings = Settings::from_env();
    println!("OFFLANE_SOAK_SEED={}", settings.seed);
    let (threads, bytes, start) = (os_threads(), bytes_in_use(), Instant::now());

    let totals = drivers::soak(settings);
    let rate = totals.submitted as f64 / start.elapsed().as_secs_f64();
    println!("{totals:?} in {:.1?}: {rate:.0} jobs a second", start.elapsed());
    assert!(totals.completed > 0);
    assert!(!settings.limited || totals.thread_spawn_failures > 0, "the limit never bound");

    if !settings.limited {
        let span = (start.elapsed() / 2).min(LONGEST_PART);
        sharing::soak(settings, span);
        watchdog(move || futures::a_crowd_waits_while_others_work(settings));
        steady::memory_stays_flat(settings, span);
    }

    wait_until("every pool and closure is freed", || books::open_books() == 0);
    wait_until("the threads are back at their baseline", || os_threads() <= threads);
    let kept = bytes_in_use().saturating_sub(bytes);
    assert!(kept < SLACK_BYTES, "{kept} bytes were never freed");

    watchdog(a_live_pool_gives_back_the_memory_of_a_burst);
}

fn a_live_pool_gives_back_the_memory_of_a_burst() {
    const BURST: usize = 30_000;

    let pool = Builder::single().unbounded_queue().build().unwrap();
    let busy = occupy(&pool, 1);
    let before = bytes_in_use();
    for number in 0..BURST {
        pool.job().priority(number as i32 % 4).execute(|| ()).unwrap();
    }
    assert!(bytes_in_use() > before + 8 * SLACK_BYTES, "the burst is too small to show");
    drop(busy);
    wait_until("the burst's memory is given back", || bytes_in_use() < before + SLACK_BYTES);
    assert_eq!(terminate(&pool).completed, BURST as u64 + 1);
}
