use std::time::Duration;

use offlane::{Builder, ErrorKind, PoolConfig, RejectionPolicy, ThreadPoolExecutor};

use crate::support::{Counter, error_kind, occupy, watchdog};

/// Every key of the first format. It must stay readable.
const EVERY_KEY: &str = include_str!("../../data/pool-config-v1.toml");

fn config(text: &str) -> PoolConfig {
    toml::from_str(text).unwrap()
}

#[test]
fn every_key_is_read_and_survives_a_round_trip() {
    let parsed = config(EVERY_KEY);
    let (written, original): (toml::Table, toml::Table) =
        (toml::to_string(&parsed).unwrap().parse().unwrap(), EVERY_KEY.parse().unwrap());
    assert_eq!((original.len(), &written), (17, &original));
    let json = serde_json::to_string(&parsed).unwrap();
    assert_eq!(serde_json::from_str::<PoolConfig>(&json).unwrap(), parsed);

    let stats = ThreadPoolExecutor::builder().config(&parsed).build().unwrap().stats();
    assert_eq!((&*stats.name, stats.core_threads, stats.max_threads), ("thumbs", 2, 8));
    assert_eq!(stats.queue_capacity, 64);
}

#[test]
fn yaml_and_json_spell_the_same_config() {
    let expected = config(
        "max_threads = 8\nkeep_alive = '90s'\nqueue_capacity = 'unbounded'\ngrowth = 'queue_first'",
    );
    let yaml = "max_threads: 8\nkeep_alive: 1m 30s\nqueue_capacity: unbounded\ngrowth: queue_first\nspin:\n";
    assert_eq!(serde_yaml_ng::from_str::<PoolConfig>(yaml).unwrap(), expected);
    let json = r#"{"max_threads": "8", "keep_alive": "90000ms", "queue_capacity": "unbounded", "growth": "queue_first", "name": null}"#;
    assert_eq!(serde_json::from_str::<PoolConfig>(json).unwrap(), expected);
}

#[test]
fn an_unknown_key_or_a_bad_value_is_named_in_every_format() {
    let cases = [
        ("max_thread", "8", "unknown field `max_thread`"),
        ("max_threads", "-1", "a whole number from 0 up"),
        ("max_threads", "2.5", "a whole number from 0 up"),
        ("queue_capacity", r#""lots""#, r#"or "unbounded""#),
        ("keep_alive", "30", "a duration with its unit"),
        ("keep_alive", r#""30""#, "a duration with its unit"),
        ("shed_load", r#""5 parsecs""#, "5 parsecs"),
        ("rejection_policy", r#""Abort""#, "discard_oldest"),
        ("spin", "7", "a boolean"),
    ];
    for (key, value, hint) in cases {
        let errors = [
            toml::from_str::<PoolConfig>(&format!("{key} = {value}"))
                .unwrap_err()
                .message()
                .to_owned(),
            serde_json::from_str::<PoolConfig>(&format!(r#"{{"{key}": {value}}}"#))
                .unwrap_err()
                .to_string(),
            serde_yaml_ng::from_str::<PoolConfig>(&format!("{key}: {value}"))
                .unwrap_err()
                .to_string(),
        ];
        for error in errors {
            assert!(error.contains(&format!("`{key}`")) && error.contains(hint), "{error}");
        }
    }
    let twice = serde_json::from_str::<PoolConfig>(r#"{"spin": true, "spin": false}"#);
    assert!(twice.unwrap_err().to_string().contains("duplicate field `spin`"));
}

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
        ("max_threads = 1", "core_threads (2) is above max_threads (1)"),
        ("name = 'other'", "name cannot change"),
        ("stack_size = 65536", "stack_size cannot change"),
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

#[test]
fn stats_serialize_with_durations_in_seconds() {
    watchdog(|| {
        let pool = Builder::single().name("a\"b").unbounded_queue().build().unwrap();
        let nap = || std::thread::sleep(Duration::from_millis(2));
        pool.job().label("nap").submit(nap).blocking_join().unwrap();
        let stats = pool.stats();
        let json = serde_json::to_value(&stats).unwrap();
        assert_eq!((&json["name"], &json["completed"]), (&"a\"b".into(), &1.into()));
        assert_eq!(json["max_threads"], 1);
        assert!(json["queue_capacity"].is_null() && json["oldest_queued_age"].is_null());
        assert_eq!(json["run_time"]["max"], stats.run_time.max().as_secs_f64());
        assert_eq!(json["labels"][0]["total_run_time"], json["busy_time"]);
        assert!(toml::to_string(&stats).unwrap().contains("completed = 1"));
    });
}
