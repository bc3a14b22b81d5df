//! A size taken from a preset or the CPU count yields to one that the user names.

use std::thread::available_parallelism;
use std::time::Duration;

use offlane::{BuildErrorKind, Builder, ThreadPoolExecutor};

use crate::support::{occupy, watchdog};

/// More threads than any preset takes from any host.
const MANY: usize = 100_000;

fn cpus() -> usize {
    available_parallelism().unwrap().get()
}

fn sizes(pool: &ThreadPoolExecutor) -> (usize, usize) {
    let stats = pool.stats();
    (stats.core_threads, stats.max_threads)
}

fn mixed() -> Builder {
    Builder::mixed(Duration::ZERO, Duration::from_secs(1))
}

/// A preset, the core and max sizes that the user names, and the sizes that result.
type Case = (fn() -> Builder, Option<usize>, Option<usize>, (usize, usize));

fn cases() -> [Case; 13] {
    [
        (Builder::cpu_bound, None, Some(1), (1, 1)),
        (Builder::cpu_bound, None, Some(MANY), (MANY, MANY)),
        (Builder::cpu_bound, Some(MANY), None, (MANY, MANY)),
        (Builder::cpu_bound, Some(0), None, (0, cpus())),
        (Builder::cpu_bound, Some(1), None, (1, cpus())),
        (|| Builder::fixed(2), None, Some(8), (8, 8)),
        (|| Builder::fixed(4), None, Some(2), (2, 2)),
        (|| Builder::fixed(4), Some(1), Some(2), (1, 2)),
        (Builder::io_bound, None, Some(8), (0, 8)),
        (mixed, Some(MANY), None, (MANY, MANY)),
        (mixed, None, Some(1), (0, 1)),
        (Builder::new, Some(MANY), None, (MANY, MANY)),
        (Builder::default, None, Some(1), (0, 1)),
    ]
}

#[test]
fn in_code_and_in_reconfigure() {
    for (preset, core, max, expected) in cases() {
        let named = core.into_iter().fold(preset(), Builder::core_threads);
        let named = max.into_iter().fold(named, Builder::max_threads);
        assert_eq!(sizes(&named.build().unwrap()), expected);

        let pool = preset().build().unwrap();
        pool.reconfigure(|change| {
            let change = core.into_iter().fold(change, |change, core| change.core_threads(core));
            max.into_iter().fold(change, |change, max| change.max_threads(max))
        })
        .unwrap();
        assert_eq!(sizes(&pool), expected);
        pool.reconfigure(|change| change.queue_capacity(5)).unwrap();
        assert_eq!(sizes(&pool), expected);
    }
}

#[cfg(feature = "serde")]
#[test]
fn in_a_file_and_in_reload() {
    for (preset, core, max, expected) in cases() {
        let config = serde_json::json!({ "core_threads": core, "max_threads": max });
        let config = serde_json::from_value(config).unwrap();
        assert_eq!(sizes(&preset().config(&config).build().unwrap()), expected);

        let pool = preset().build().unwrap();
        let before = sizes(&pool);
        pool.reload(&config).unwrap();
        assert_eq!(sizes(&pool), expected);
        pool.reload(&offlane::PoolConfig::default()).unwrap();
        assert_eq!(sizes(&pool), before);
    }
}

#[test]
fn a_core_size_that_went_down_with_the_max_goes_up_with_it() {
    let pool = Builder::cpu_bound().max_threads(1).build().unwrap();
    pool.reconfigure(|change| change.max_threads(MANY)).unwrap();
    assert_eq!(sizes(&pool), (MANY, MANY));
}

#[test]
fn a_higher_max_on_a_fixed_pool_runs_more_jobs_at_once() {
    watchdog(|| {
        let fixed = || Builder::fixed(2).build().unwrap();
        let mut pools = vec![Builder::fixed(2).max_threads(8).build().unwrap(), fixed()];
        pools[1].reconfigure(|change| change.max_threads(8)).unwrap();
        #[cfg(feature = "serde")]
        {
            let config = toml::from_str("max_threads = 8").unwrap();
            pools.extend([fixed(), Builder::fixed(2).config(&config).build().unwrap()]);
            pools[2].reload(&config).unwrap();
        }
        while let Some(pool) = pools.pop() {
            let _busy = occupy(&pool, 8);
        }
    });
}

#[test]
fn a_core_size_named_later_takes_no_threads_from_a_pool_that_grows_first() {
    watchdog(|| {
        let pool = Builder::io_bound().build().unwrap();
        pool.reconfigure(|change| change.core_threads(1)).unwrap();
        let _busy = occupy(&pool, 4);
    });
}

#[test]
fn two_named_sizes_still_conflict() {
    let built = Builder::cpu_bound().core_threads(2).max_threads(1).build();
    assert_eq!(built.unwrap_err().kind(), BuildErrorKind::Conflict);

    let pool = Builder::cpu_bound().build().unwrap();
    pool.reconfigure(|change| change.core_threads(2)).unwrap();
    let changed = pool.reconfigure(|change| change.max_threads(1));
    assert_eq!(changed.unwrap_err().kind(), BuildErrorKind::Conflict);

    let zero = Builder::cpu_bound().max_threads(0).build();
    assert_eq!(zero.unwrap_err().kind(), BuildErrorKind::InvalidValue);
}
