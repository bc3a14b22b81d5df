//! The pool's `tracing` events. A binary of its own, since workers log to the global subscriber.

#![cfg(feature = "tracing")]

mod support;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::panic::resume_unwind;
use std::sync::{Mutex, Once, mpsc};
use std::time::{Duration, Instant};

use offlane::{Builder, ErrorKind, Growth};
use support::{error_kind, occupy, terminate, watchdog};
use tracing::field::{Field, Visit};
use tracing_subscriber::layer::{Context, SubscriberExt};

/// Each field as a formatter would print it, so text that was passed as text is quoted.
#[derive(Clone, Debug, Default)]
struct Fields(BTreeMap<&'static str, String>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }
}

impl Fields {
    fn get<const N: usize>(&self, names: [&str; N]) -> [&str; N] {
        names.map(|name| self.0.get(name).map_or("(missing)", String::as_str))
    }
}

static LOG: Mutex<Vec<Fields>> = Mutex::new(Vec::new());

struct Recorder;

impl<S: tracing::Subscriber> tracing_subscriber::Layer<S> for Recorder {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        assert_eq!(event.metadata().target(), "offlane");
        let mut fields = Fields::default();
        fields.0.insert("level", event.metadata().level().to_string());
        event.record(&mut fields);
        LOG.lock().unwrap().push(fields);
    }
}

/// Each test has a pool name of its own.
fn named(name: &str, builder: Builder) -> Builder {
    static INSTALL: Once = Once::new();
    let subscriber = tracing_subscriber::registry().with(Recorder);
    INSTALL.call_once(|| tracing::subscriber::set_global_default(subscriber).unwrap());
    builder.name(name)
}

fn events(pool: &str, event: &str) -> Vec<Fields> {
    let wanted = [format!("{pool:?}"), format!("{event:?}")];
    let log = LOG.lock().unwrap();
    log.iter().filter(|fields| fields.get(["pool", "event"]) == wanted).cloned().collect()
}

#[track_caller]
fn only_event(pool: &str, event: &str) -> Fields {
    let mut events = events(pool, event);
    assert_eq!(events.len(), 1, "{events:?}");
    events.remove(0)
}

#[test]
fn a_pools_life_is_logged() {
    watchdog(|| {
        let name = "li\"fe\n";
        let pool = named(name, Builder::single()).build().unwrap();
        pool.submit(|| ()).blocking_join().unwrap();
        pool.reconfigure(|change| change.max_threads(3).queue_capacity(7)).unwrap();
        pool.reconfigure(|change| change.max_threads(0)).unwrap_err();
        terminate(&pool);

        for event in ["thread_started", "thread_stopped"] {
            assert_eq!(
                only_event(name, event).get(["level", "thread"]),
                ["DEBUG", r#""li\"fe\n-0""#]
            );
        }
        let fields =
            ["core_threads", "max_threads", "queue_capacity", "keep_alive_seconds", "policy"];
        assert_eq!(only_event(name, "reconfigured").get(fields), ["3", "3", "7", "60.0", "Abort"]);
        assert_eq!(only_event(name, "terminated").get(["level"]), ["INFO"]);
    });
}

#[test]
fn a_storm_of_rejections_is_at_most_one_line_a_second() {
    watchdog(|| {
        let pool = named("storm", Builder::cached(1)).build().unwrap();
        let _busy = occupy(&pool, 1);
        let began = Instant::now();
        let first = pool.job().label("zip").submit(|| ()).id().to_string();
        (0..5000).for_each(|_| assert!(pool.execute(|| ()).is_err()));

        let lines = events("storm", "job_rejected");
        assert!(lines.len() as u64 <= began.elapsed().as_secs() + 1);
        let fields = lines[0].get(["level", "job_id", "label", "reason", "count"]);
        assert_eq!(fields, ["WARN", &first, r#""zip""#, "QueueFull", "1"]);
        assert!(lines[0].get(["location"])[0].starts_with(file!()));
    });
}

#[test]
fn expiry_a_slow_job_and_a_panic_each_have_their_event() {
    watchdog(|| {
        let (sender, reported) = mpsc::channel();
        let pool = named("trouble", Builder::single()).on_slow_job(move |_| _ = sender.send(()));
        let (pool, soon) = (pool.build().unwrap(), Duration::from_millis(1));
        let panicked = pool.submit(|| resume_unwind(Box::new("two\nlines")));
        assert_eq!(error_kind(panicked), ErrorKind::Panicked);
        let fields = only_event("trouble", "job_panicked");
        assert_eq!(fields.get(["level", "panic", "count"]), ["ERROR", r#""two\nlines""#, "1"]);

        let stuck = occupy(&pool, 1);
        assert_eq!(error_kind(pool.job().max_queue_wait(soon).submit(|| ())), ErrorKind::Expired);
        assert_eq!(only_event("trouble", "job_expired").get(["level", "count"]), ["WARN", "1"]);

        pool.reconfigure(|change| change.slow_job_threshold(soon)).unwrap();
        reported.recv().unwrap();
        let (fields, id) = (only_event("trouble", "job_slow"), stuck.handles[0].id().to_string());
        assert_eq!(fields.get(["level", "job_id", "thread"]), ["WARN", &id, r#""trouble-0""#]);
        assert!(fields.get(["run_seconds"])[0].parse::<f64>().unwrap() >= 0.001);
    });
}

#[test]
fn a_refused_thread_is_logged_with_its_error() {
    let pool = named("no threads", Builder::single());
    let pool = pool.thread_spawner(|_| Err(std::io::Error::other("quota"))).build().unwrap();
    pool.execute(|| ()).unwrap_err();
    let fields = only_event("no threads", "thread_spawn_failed");
    assert_eq!(fields.get(["level", "error"]), ["ERROR", r#""quota""#]);
}

#[test]
fn a_max_that_an_unbounded_queue_hides_gets_one_warning() {
    let trap = || Builder::new().core_threads(2).max_threads(8).unbounded_queue();
    let warnings = |pool: &str| events(pool, "max_threads_unreachable").len();
    let pool = named("trap", trap()).build().unwrap();
    pool.reconfigure(|change| change.max_threads(9)).unwrap();
    assert_eq!(warnings("trap"), 1);

    named("no trap", trap().max_threads(2)).build().unwrap();
    named("no trap", trap().queue_capacity(9)).build().unwrap();
    let pool = named("no trap", trap().growth(Growth::ThreadsFirst)).build().unwrap();
    assert_eq!(warnings("no trap"), 0);
    pool.reconfigure(|change| change.growth(Growth::QueueFirst)).unwrap();
    assert_eq!(warnings("no trap"), 1);
}

#[cfg(feature = "serde")]
#[test]
fn a_config_that_changes_the_growth_order_gets_one_warning() {
    let config = |text: &str| toml::from_str(text).unwrap();
    let warnings = |pool: &str| events(pool, "growth_order_changed").len();
    let core = config("core_threads = 2");
    let pool = named("order", Builder::io_bound()).config(&core).build().unwrap();
    let fields = only_event("order", "growth_order_changed");
    assert_eq!(fields.get(["level", "core_threads", "max_threads"]), ["WARN", "2", "64"]);
    pool.reload(&config("core_threads = 3")).unwrap();
    pool.reload(&config("")).unwrap();
    pool.check_reload(&core).unwrap();
    pool.reload(&config("core_threads = 65")).unwrap_err();
    assert_eq!(warnings("order"), 1);
    pool.reload(&core).unwrap();
    assert_eq!(warnings("order"), 2);

    for builder in [Builder::cpu_bound(), Builder::fixed(4).core_threads(3)] {
        named("same order", builder).config(&core).build().unwrap().reload(&core).unwrap();
    }
    let chosen = config("core_threads = 2\ngrowth = 'queue_first'");
    named("same order", Builder::io_bound()).config(&chosen).build().unwrap();
    assert_eq!(warnings("same order"), 0);
}

#[cfg(feature = "serde")]
#[test]
fn an_entry_with_no_lane_gets_a_warning_at_the_first_thread_and_at_each_reload() {
    watchdog(|| {
        let text = "lanes.thumb.weight = 2\nlanes.login.max_queue_wait = '5m'";
        let (config, started) = (toml::from_str(text).unwrap(), support::Counter::new());
        let count = started.clone();
        let builder = named("typo", Builder::fixed(2)).on_thread_start(move |_| _ = count.bump());
        let pool = builder.config(&config).build().unwrap();
        let [login, _thumbs] = ["login", "thumbs"].map(|name| pool.lane(name).build().unwrap());
        assert!(events("typo", "unknown_lane").is_empty());

        let _busy = occupy(&login, 2);
        let fields = only_event("typo", "unknown_lane");
        assert_eq!((fields.get(["level", "lane"]), started.get()), (["WARN", r#""thumb""#], 2));
        pool.reload(&config).unwrap();
        assert_eq!(events("typo", "unknown_lane").len(), 2);

        drop(pool.lane("thumb").build().unwrap());
        pool.reload(&config).unwrap();
        assert_eq!(events("typo", "unknown_lane").len(), 2);
    });
}
