//! A config applied to a live pool.

use offlane::{Builder, ErrorKind, PoolConfig, RejectionPolicy};

use super::config;
use crate::support::{Counter, error_kind, occupy, watchdog};

#[test]
fn a_reload_acts_on_the_live_pool_and_a_removed_key_goes_back_to_the_code() {
    watchdog(|| {
        let handled = Counter::new();
        let count = handled.clone();
        let policy = RejectionPolicy::custom(move |_, _, _| _ = count.bump());
        let pool = Builder::cached(1).rejection_policy(policy);
        let pool = pool.config(&config("rejection_policy = 'discard'")).build().unwrap();
        let _busy = occupy(&pool, 1);
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::Discarded);

        pool.reload(&config("queue_capacity = 1\nmax_queue_wait = '1ms'")).unwrap();
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::Expired);

        pool.reload(&PoolConfig::default()).unwrap();
        assert_eq!((error_kind(pool.submit(|| ())), handled.get()), (ErrorKind::QueueFull, 1));
    });
}

#[test]
fn a_refused_reload_names_the_setting_and_changes_nothing() {
    let pool = Builder::fixed(2).name("db").build().unwrap();
    let cases = [
        ("max_threads = 1\ncore_threads = 2", "core_threads (2) is above max_threads (1)"),
        ("name = 'other'", "name cannot change"),
        ("stack_size = 65536", "stack_size cannot change"),
        ("daemon = true", "daemon cannot change"),
        ("max_labels = 1", "max_labels cannot change"),
        ("shed_load = '0s'", "shed_load is zero"),
    ];
    for (line, problem) in cases {
        let config = config(&format!("queue_capacity = 5\n{line}"));
        let error = pool.reload(&config).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
        assert_eq!(pool.check_reload(&config), Err(error));
    }
    pool.check_reload(&config("name = 'db'\nqueue_capacity = 5")).unwrap();
    assert_eq!(pool.stats().queue_capacity, 1024);
}

#[cfg(not(feature = "os-priority"))]
#[test]
fn low_os_priority_is_refused_without_its_feature() {
    let config: offlane::PoolConfig = toml::from_str("low_os_priority = true").unwrap();
    let error = offlane::Builder::single().config(&config).build().unwrap_err();
    assert_eq!(error.kind(), offlane::BuildErrorKind::NotAllowed);
    assert!(error.to_string().contains("needs offlane's feature `os-priority`"), "{error}");
}
