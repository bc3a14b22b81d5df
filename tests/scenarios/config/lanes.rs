//! Lanes in a config: its `lanes` table, and a config given to a lane.

use std::sync::Barrier;
use std::thread;

use offlane::{
    BuildErrorKind, Builder, ErrorKind, PoolConfig, RejectionPolicy, Stats, ThreadPoolExecutor,
};

use super::{WITH_LANES, config};
use crate::support::{Counter, Gate, error_kind, occupy, terminate, watchdog};

fn cpu(text: &str) -> ThreadPoolExecutor {
    Builder::new().name("cpu").max_threads(4).config(&config(text)).build().unwrap()
}

fn lane(pool: &ThreadPoolExecutor, name: &str) -> ThreadPoolExecutor {
    pool.lane(name).build().unwrap()
}

fn weight_and_queue(lane: &ThreadPoolExecutor) -> (u32, usize) {
    let stats = lane.stats();
    (stats.weight, stats.queue_capacity)
}

#[test]
fn the_pinned_sample_sets_up_a_pool_and_its_lanes() {
    let pool = Builder::new().config(&config(WITH_LANES)).build().unwrap();
    let [login, thumbs, other] = ["login", "thumbs", "other"].map(|name| lane(&pool, name).stats());
    let shares = |of: &Stats| (of.max_threads, of.weight, of.guaranteed_threads);
    assert_eq!([&login, &thumbs, &other].map(shares), [(4, 3, 1), (2, 1, 0), (4, 1, 0)]);

    let limits =
        |of: &Stats| (of.max_queued_per_key, of.max_running_per_key, of.max_bytes, of.auto_shed);
    assert_eq!(limits(&pool.stats()), (Some(usize::MAX), 3, 1_000_000_000, true));
    assert_eq!(limits(&login), (Some(8), 1, 1_000_000_000, true));
    assert_eq!(limits(&thumbs), (Some(usize::MAX), 3, 256 << 20, true));
    assert_eq!(limits(&other), limits(&pool.stats()));
}

#[test]
fn a_lanes_own_config_lies_over_its_entry_and_that_over_the_code() {
    let pool = cpu("lanes.a = { weight = 2, queue_capacity = 20 }");
    let builder = pool.lane("a").config(&config("weight = 3"));
    let a = builder.weight(9).queue_capacity(90).max_bytes(900).build().unwrap();
    assert_eq!((weight_and_queue(&a), a.stats().max_bytes), ((3, 20), 900));

    pool.reload(&config("lanes.a = { weight = 4, queue_capacity = 40 }")).unwrap();
    assert_eq!(weight_and_queue(&a), (3, 40));
    a.reload(&config("queue_capacity = 5")).unwrap();
    assert_eq!(weight_and_queue(&a), (4, 5));
    pool.reload(&config("")).unwrap();
    assert_eq!(weight_and_queue(&a), (9, 5));
    a.reload(&config("")).unwrap();
    assert_eq!((weight_and_queue(&a), a.stats().max_threads), ((9, 90), 4));
}

#[test]
fn a_lane_takes_the_entry_of_the_name_that_it_ends_up_with() {
    let pool = cpu("lanes.a.weight = 2\nlanes.b.weight = 3\nlanes.cpu.queue_capacity = 7");
    for builder in [pool.lane("a").name("b"), pool.lane("a").config(&config("name = 'b'"))] {
        assert_eq!(builder.build().unwrap().stats().weight, 3);
    }
    pool.reload(&config("lanes.cpu.queue_capacity = 8")).unwrap();
    assert_eq!([&pool, &lane(&pool, "cpu")].map(|it| it.stats().queue_capacity), [1024, 8]);
}

#[test]
fn a_reload_reaches_namesakes_and_later_lanes_and_spares_those_it_never_named() {
    let pool = cpu("");
    let [first, second, in_code] = ["a", "a", "in code"].map(|name| lane(&pool, name));
    in_code.reconfigure(|change| change.weight(7)).unwrap();
    first.reconfigure(|change| change.queue_capacity(1)).unwrap();

    pool.reload(&config("lanes.a.weight = 2\nlanes.late.weight = 3")).unwrap();
    pool.check_reload(&config("lanes.late.weight = 4")).unwrap();
    pool.reload(&config("max_threads = 0\nlanes.late.weight = 5")).unwrap_err();
    let all = [&first, &second, &in_code, &lane(&pool, "late")].map(weight_and_queue);
    assert_eq!(all, [(2, 1024), (2, 1024), (7, 1024), (3, 1024)]);
}

#[test]
fn a_lane_follows_its_pools_reload_where_it_names_nothing() {
    let pool = cpu("queue_capacity = 4\nlanes.in_file.queue_capacity = 2");
    let in_code = pool.lane("in code").queue_capacity(1).build().unwrap();
    let lanes = [lane(&pool, "bare"), lane(&pool, "in_file"), in_code];
    let capacities = || lanes.each_ref().map(|lane| lane.stats().queue_capacity);
    assert_eq!(capacities(), [4, 2, 1]);
    pool.reload(&config("queue_capacity = 5")).unwrap();
    assert_eq!(capacities(), [5, 5, 1]);
    pool.reload(&config("")).unwrap();
    assert_eq!(capacities(), [1024, 1024, 1]);
}

#[test]
fn a_reload_grows_a_pool_past_its_guarantees_unless_it_names_the_size() {
    let pool = Builder::cpu_bound().build().unwrap();
    let cpus = pool.stats().max_threads;
    let _lanes = ["login", "plain"].map(|name| lane(&pool, name));
    let guarantee = format!("lanes.login.guaranteed_threads = {cpus}");
    pool.reload(&config(&guarantee)).unwrap();
    let error = pool.reload(&config(&format!("max_threads = {cpus}\n{guarantee}"))).unwrap_err();
    assert!(error.to_string().contains(r#"lane "plain" could never run a job"#), "{error}");
    assert_eq!(pool.stats().max_threads, cpus + 1);
    pool.reload(&config("")).unwrap();
    assert_eq!(pool.stats().max_threads, cpus);
}

#[test]
fn an_entry_may_say_that_its_priority_is_not_low() {
    lane(&cpu("lanes.a.low_os_priority = false"), "a");
}

#[test]
fn a_reload_acts_on_a_lanes_jobs_and_gives_its_handler_back() {
    watchdog(|| {
        let pool = cpu("lanes.a = { max_threads = 1, max_bytes = 10, rejection_policy = 'abort' }");
        let handled = Counter::new();
        let count = handled.clone();
        let policy = RejectionPolicy::custom(move |_, _, _| _ = count.bump());
        let a = pool.lane("a").rejection_policy(policy).build().unwrap();
        let _busy = occupy(&a, 1);
        let gate = Gate::new();
        a.job().bytes(10).execute(gate.job()).unwrap();
        let too_large = || error_kind(a.job().bytes(1).submit(|| ()));
        assert_eq!((too_large(), handled.get()), (ErrorKind::QueueFull, 0));

        pool.reload(&config("lanes.a = { max_threads = 2, max_bytes = 10 }")).unwrap();
        gate.wait_for_arrivals(1);
        assert_eq!((too_large(), handled.get()), (ErrorKind::QueueFull, 1));
        gate.open();
    });
}

#[test]
fn one_reload_moves_guarantees_that_no_order_of_single_changes_could() {
    let file = |threads: usize, a: usize, b: usize| {
        format!(
            "max_threads = {threads}\n\
             lanes.a.guaranteed_threads = {a}\nlanes.b.guaranteed_threads = {b}"
        )
    };
    let pool = cpu(&file(4, 3, 1));
    let lanes = ["a", "b"].map(|name| lane(&pool, name));
    for (threads, a, b) in [(4, 1, 3), (8, 4, 4), (3, 2, 0)] {
        pool.reload(&config(&file(threads, a, b))).unwrap();
        assert_eq!(lanes.each_ref().map(|lane| lane.stats().guaranteed_threads), [a, b]);
    }
    // A lane that has ended holds no guarantee.
    terminate(&lanes[0]);
    pool.reload(&config(&file(2, 2, 2))).unwrap();
    assert_eq!(lanes[1].stats().guaranteed_threads, 2);
}

#[test]
fn a_refused_reload_names_the_lane_and_changes_nothing() {
    let pool = cpu("");
    let (a, _z) = (lane(&pool, "a"), pool.lane("z").max_threads(2).build().unwrap());
    let cases = [
        ("z.guaranteed_threads = 3", r#"lane "z" of pool "cpu": guaranteed_threads (3) is above"#),
        ("z.max_labels = 1", r#"lane "z" of pool "cpu": max_labels cannot change"#),
        ("z.guaranteed_threads = 2", r#"pool "cpu": the lanes' guaranteed_threads add up to 5"#),
    ];
    for (line, problem) in cases {
        let good = "queue_capacity = 5\n[lanes]\na = { weight = 2, guaranteed_threads = 3 }";
        let config = config(&format!("{good}\n{line}"));
        let error = pool.reload(&config).unwrap_err();
        assert!(error.to_string().starts_with(problem), "{error}");
        assert_eq!(pool.check_reload(&config), Err(error));
        assert_eq!([&pool, &a].map(weight_and_queue), [(1, 1024); 2]);
    }
}

#[test]
fn settings_that_no_lane_can_have_are_refused_before_the_lane_is_built() {
    let pool = cpu("");
    let live = lane(&pool, "a");
    let cases = [
        ("core_threads = 1", "core_threads belongs to the threads"),
        ("keep_alive = '1s'", "keep_alive belongs to the threads"),
        ("allow_core_timeout = true", "allow_core_timeout belongs to the threads"),
        ("growth = 'queue_first'", "growth belongs to the threads"),
        ("spin = false", "spin belongs to the threads"),
        ("stack_size = '1 MiB'", "stack_size belongs to the threads"),
        ("low_os_priority = true", "low_os_priority belongs to the threads"),
        ("daemon = false", "daemon belongs to the threads"),
        ("max_futures = 0", "max_futures is 0"),
        ("weight = 0", "weight is 0"),
        ("max_threads = 0", "max_threads is 0"),
        ("max_bytes = '0 MiB'", "max_bytes is 0"),
        ("max_running_per_key = 0", "max_running_per_key is 0"),
    ];
    for (line, problem) in cases {
        let (own, as_entry) = (config(line), config(&format!("[lanes.a]\n{line}")));
        let errors = [
            Builder::new().name("cpu").config(&as_entry).build().unwrap_err(),
            cpu("").reload(&as_entry).unwrap_err(),
            pool.reload(&as_entry).unwrap_err(),
            pool.lane("a").config(&own).build().unwrap_err(),
            live.reload(&own).unwrap_err(),
        ];
        for error in errors.map(|error| error.to_string()) {
            assert!(error.starts_with(&format!(r#"lane "a" of pool "cpu": {problem}"#)), "{error}");
        }
    }
}

#[test]
fn a_key_in_the_wrong_place_is_refused() {
    let pool = cpu("");
    let (a, with_lanes) = (lane(&pool, "a"), config("lanes.b.weight = 2"));
    let cases = [
        (pool.reload(&config("weight = 2")), "weight is for lanes"),
        (pool.reload(&config("lanes.a.name = 'b'")), "name differs from the lane's key"),
        (a.reload(&with_lanes), "a lane has no lanes"),
        (a.check_lanes(&with_lanes), "a lane has no lanes"),
        (pool.lane("a").config(&with_lanes).build().map(drop), "a lane has no lanes"),
    ];
    for (result, problem) in cases {
        let error = result.unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
        assert_eq!(error.kind(), BuildErrorKind::NotAllowed);
    }
}

#[test]
fn an_error_in_an_entry_has_the_lane_the_key_and_the_line() {
    let cases = [
        ("wieght", "1", "unknown field `wieght`"),
        ("maxBytes", "-1", "bad value for `max_bytes`"),
        ("weight", "-1", "bad value for `weight`"),
        ("lanes", "{}", "a lane has no `lanes`"),
    ];
    for (key, value, problem) in cases {
        let toml = format!("[lanes.a]\n[lanes.b]\n{key} = {value}\nauto_shed = true");
        let json = format!("{{\"lanes\": {{\n\"b\": {{\n\"{key}\": {value},\n\"spin\": 1}}}}}}");
        let yaml = format!("lanes:\n  b:\n    {key}: {value}\n    auto_shed: true");
        let errors = [
            toml::from_str::<PoolConfig>(&toml).unwrap_err().to_string(),
            serde_json::from_str::<PoolConfig>(&json).unwrap_err().to_string(),
            serde_yaml_ng::from_str::<PoolConfig>(&yaml).unwrap_err().to_string(),
        ];
        for error in errors {
            assert!(error.contains(&format!(r#"lane "b": {problem}"#)), "{error}");
            assert!(error.contains("line 3"), "{error}");
        }
    }
}

#[test]
fn lanes_of_another_shape_are_refused_and_empty_ones_are_not() {
    let cases = [
        (r#"{"lanes": [{"name": "a"}]}"#, "each lane's name as the key"),
        (r#"{"lanes": {"weight": 3}}"#, r#"a table of settings for lane "weight""#),
        (r#"{"lanes": {"a": {}, "a": {}}}"#, r#"duplicate lane "a""#),
        (r#"{"lanes": {}, "lanes": {}}"#, "duplicate field `lanes`"),
        (r#"{"lanes": {"a": {"weight": 1, "weight": 2}}}"#, r#"lane "a": duplicate field"#),
    ];
    for (json, problem) in cases {
        let error = serde_json::from_str::<PoolConfig>(json).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
    let yaml = |text: &str| serde_yaml_ng::from_str::<PoolConfig>(text).unwrap();
    assert_eq!(yaml("lanes:\n"), config(""));
    assert_eq!(
        yaml("lanes:\n  a:\n  42: { weight: 2 }"),
        config("lanes.a = {}\nlanes.42.weight = 2")
    );
}

#[test]
fn check_lanes_finds_an_entry_that_no_lane_has_matched() {
    let file = config("lanes.thumb.weight = 2\nlanes.brief.weight = 2");
    let pool = Builder::new().name("cpu").config(&file).build().unwrap();
    let _thumbs = lane(&pool, "thumbs");
    drop(lane(&pool, "brief"));
    for _ in 0..2 {
        assert_eq!(
            pool.check_lanes(&file).unwrap_err().to_string(),
            r#"pool "cpu": the config has settings for lane "thumb", but the pool's lanes are ["thumbs"]; correct the name, or remove the entry"#
        );
        pool.reload(&file).unwrap();
    }
    pool.check_lanes(&config("lanes.thumbs.weight = 2\nlanes.brief.weight = 2")).unwrap();
}

#[test]
fn lanes_built_during_reloads_all_end_with_the_config_that_won() {
    watchdog(|| {
        let pool = cpu("");
        for round in 1..=200 {
            let start = Barrier::new(3);
            let reload = |number: u32| {
                let file = config(&format!("queue_capacity = {number}\nlanes.a.weight = {number}"));
                start.wait();
                pool.reload(&file).unwrap();
            };
            let mut lanes = thread::scope(|scope| {
                scope.spawn(|| reload(round));
                scope.spawn(|| reload(round + 1000));
                start.wait();
                Vec::from_iter((0..8).map(|_| lane(&pool, "a")))
            });
            lanes.push(lane(&pool, "a"));
            let winner = pool.stats().queue_capacity;
            lanes.iter().for_each(|lane| assert_eq!(lane.stats().weight as usize, winner));
        }
    });
}

#[test]
fn ten_thousand_lanes_are_described_and_reloaded() {
    watchdog(|| {
        let file = |extra: usize| {
            String::from_iter((1..=10_000).map(|n| format!("lanes.{n}.weight = {}\n", n + extra)))
        };
        let pool = cpu(&file(0));
        let lanes = Vec::from_iter((1..=10_000).map(|n| lane(&pool, &n.to_string())));
        assert!(lanes.iter().map(|lane| lane.stats().weight).eq(1..=10_000));
        pool.reload(&config(&file(5))).unwrap();
        assert!(lanes.iter().map(|lane| lane.stats().weight).eq(6..=10_005));
    });
}

#[cfg(feature = "metrics")]
mod reentrant {
    use std::sync::{Arc, Mutex};

    use metrics::{Counter, Gauge, GaugeFn, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    use super::{ThreadPoolExecutor, config, cpu, lane, watchdog};

    /// Builds a lane and reloads the pool, the first time that a gauge is set to 77.
    #[derive(Clone, Default)]
    struct Reloader(Arc<Mutex<Option<ThreadPoolExecutor>>>);

    impl GaugeFn for Reloader {
        fn increment(&self, _: f64) {}
        fn decrement(&self, _: f64) {}
        fn set(&self, value: f64) {
            let pool = self.0.lock().unwrap().take_if(|_| value == 77.);
            pool.inspect(|pool| {
                let weight = lane(pool, "a").stats().weight;
                pool.reload(&config(&format!("queue_capacity = {weight}"))).unwrap();
            });
        }
    }

    impl metrics::Recorder for Reloader {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
            Counter::noop()
        }
        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::from_arc(Arc::new(self.clone()))
        }
        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
    }

    #[test]
    fn a_recorder_may_reload_and_build_lanes_while_it_hears_of_a_reload() {
        watchdog(|| {
            let recorder = &*Box::leak(Box::<Reloader>::default());
            let pool = metrics::with_local_recorder(recorder, || cpu(""));
            *recorder.0.lock().unwrap() = Some(pool.clone());
            pool.reload(&config("queue_capacity = 77\nlanes.a.weight = 5")).unwrap();
            assert_eq!(pool.stats().queue_capacity, 5);
        });
    }
}
