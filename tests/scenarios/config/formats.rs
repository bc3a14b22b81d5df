//! One config in many formats, alone and inside an application's own.

use offlane::{PoolConfig, ThreadPoolExecutor};
use serde::{Deserialize, Serialize};

use super::{EVERY_KEY, WITH_FUTURES, WITH_LANES, config};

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
fn the_third_pinned_file_is_read_and_builds() {
    let parsed = config(WITH_FUTURES);
    assert_eq!(toml::Table::try_from(&parsed).unwrap(), WITH_FUTURES.parse().unwrap());
    let pool = ThreadPoolExecutor::builder().config(&parsed).build().unwrap();
    let _feeds = pool.lane("feeds").build().unwrap();
    pool.check_lanes(&parsed).unwrap();
    let without_daemon = pool.check_reload(&config("name = 'async'")).unwrap_err();
    assert!(without_daemon.to_string().contains("daemon cannot change"), "{without_daemon}");
}

#[test]
fn a_name_is_taken_as_it_is_written() {
    for (yaml, name) in [("name: 007", "007"), ("name: ' a '", " a "), ("name: 1.0", "1.0")] {
        let read: PoolConfig = serde_yaml_ng::from_str(yaml).unwrap();
        assert_eq!(ThreadPoolExecutor::builder().config(&read).build().unwrap().name(), name);
    }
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
        ("rejection_policy", r#""retry""#, "discard_oldest"),
        ("spin", "7", "a boolean"),
        ("weight", "1.5", "a whole number from 1 up"),
        ("max_bytes", r#""plenty""#, "256 MiB"),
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
fn every_format_reads_back_what_it_wrote() {
    let extremes = "name = 'null'\nstack_size = '18446744073709551615'\n\
        max_threads = '18446744073709551614'\nkeep_alive = '18446744073709551615s 999ms'\n\
        shed_load = '1ns'\nmax_queue_wait = '1500us'\nkeep_delayed_at_shutdown = 'never'";
    let odd_lanes = "[lanes]\n'' = {}\n42.weight = 4294967295\nnull.max_bytes = 'unbounded'\n\
        \"a.b \\\"é\\n\".max_bytes = '18446744073709551614'\nlanes.auto_shed = false";
    for text in
        [EVERY_KEY, WITH_LANES, WITH_FUTURES, extremes, odd_lanes, "[lanes]", "spin = true", ""]
    {
        let original = config(text);
        let ron = ron::ser::PrettyConfig::new().struct_names(true);
        let copies: [PoolConfig; 7] = [
            toml::from_str(&toml::to_string(&original).unwrap()).unwrap(),
            serde_json::from_value(serde_json::to_value(&original).unwrap()).unwrap(),
            serde_yaml_ng::from_str(&serde_yaml_ng::to_string(&original).unwrap()).unwrap(),
            ron::from_str(&ron::to_string(&original).unwrap()).unwrap(),
            ron::from_str(&ron::ser::to_string_pretty(&original, ron).unwrap()).unwrap(),
            rmp_serde::from_slice(&rmp_serde::to_vec(&original).unwrap()).unwrap(),
            rmp_serde::from_slice(&rmp_serde::to_vec_named(&original).unwrap()).unwrap(),
        ];
        copies.iter().for_each(|copy| assert_eq!(*copy, original));
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Address {
    port: u16,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Both<First, Second> {
    #[serde(flatten)]
    first: First,
    #[serde(flatten)]
    second: Second,
}

#[test]
fn a_flattened_config_leaves_its_neighbours_keys_alone() {
    let text = format!("port = 80\n{EVERY_KEY}");
    let before: Both<PoolConfig, Address> = toml::from_str(&text).unwrap();
    let after: Both<Address, PoolConfig> = toml::from_str(&text).unwrap();
    assert_eq!(before, Both { first: config(EVERY_KEY), second: Address { port: 80 } });
    assert_eq!(after, Both { first: Address { port: 80 }, second: config(EVERY_KEY) });
    assert_eq!(before, serde_json::from_str(&serde_json::to_string(&before).unwrap()).unwrap());
    assert_eq!(after, rmp_serde::from_slice(&rmp_serde::to_vec(&after).unwrap()).unwrap());

    let typo = toml::from_str::<Both<PoolConfig, Address>>("port = 80\nmax_treads = 1");
    assert!(typo.unwrap_err().message().contains("unknown field `max_treads`"));
}

#[test]
fn a_key_is_the_same_in_every_style_and_two_of_them_are_an_error() {
    #[derive(Debug, Deserialize)]
    struct Lenient {
        #[serde(flatten)]
        pool: PoolConfig,
    }
    type Reader = fn(&str) -> Result<PoolConfig, toml::de::Error>;
    let readers: [Reader; 2] =
        [|text| toml::from_str(text), |text| toml::from_str(text).map(|it: Lenient| it.pool)];
    let clean = config("max_running_per_key = 8\nlanes.Login.max_running_per_key = 2");
    for key in [
        "max-running-per-key",
        "maxRunningPerKey",
        "MAX_RUNNING_PER_KEY",
        "MAX-RUNNING-PER-KEY",
        "MaxRunningPerKey",
        "Max_running_per_key",
        "maxrunningperkey",
        "'Max running per key'",
    ] {
        for read in readers {
            assert_eq!(read(&format!("{key} = 8\nLanes.Login.{key} = 2")).unwrap(), clean, "{key}");
            let twice = read(&format!("max_running_per_key = 8\n{key} = 8")).unwrap_err();
            assert!(twice.message().contains("duplicate field `max_running_per_key`"), "{twice}");
        }
    }
}

#[test]
fn every_key_is_read_from_the_environment() {
    #[derive(Deserialize)]
    struct App {
        #[serde(flatten)]
        pool: PoolConfig,
    }
    let table: toml::Table = EVERY_KEY.parse().unwrap();
    let variables = Vec::from_iter(table).into_iter().map(|(key, value)| {
        (key.to_uppercase(), value.as_str().map_or_else(|| value.to_string(), String::from))
    });
    assert_eq!(envy::from_iter::<_, PoolConfig>(variables.clone()).unwrap(), config(EVERY_KEY));
    let with_others = variables.chain([("HOME".to_owned(), "/home".to_owned())]);
    assert_eq!(envy::from_iter::<_, App>(with_others).unwrap().pool, config(EVERY_KEY));
}

#[test]
fn an_error_points_at_its_line() {
    for (key, value) in [("max_treads", "1"), ("max_threads", "-1")] {
        let toml = format!("spin = true\n{key} = {value}\nname = 'a'");
        let json = format!("{{\"spin\": true,\n\"{key}\": {value},\n\"name\": \"a\"}}");
        let yaml = format!("spin: true\n{key}: {value}\nname: a");
        let errors = [
            toml::from_str::<PoolConfig>(&toml).unwrap_err().to_string(),
            serde_json::from_str::<PoolConfig>(&json).unwrap_err().to_string(),
            serde_yaml_ng::from_str::<PoolConfig>(&yaml).unwrap_err().to_string(),
        ];
        errors.iter().for_each(|error| assert!(error.contains("line 2"), "{error}"));
    }
}
