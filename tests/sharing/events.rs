//! A lane's events, and `without_span`. Workers log to the global subscriber, which these set.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, Once};
use std::time::{Duration, Instant};

use offlane::Builder;
use tracing::field::{Field, Visit};
use tracing::span::Id;
use tracing::{Span, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use crate::fixtures::{built, finish, hold};
use crate::support::{occupy, terminate, wait_until, watchdog};

/// The pool whose events are kept.
const POOL: &str = "logged";

#[derive(Default)]
struct Fields(BTreeMap<&'static str, String>);

impl Visit for Fields {
    fn record_debug(&mut self, _: &Field, _: &dyn Debug) {}

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.to_owned());
    }
}

/// Each event's name and lane.
static EVENTS: Mutex<Vec<(String, Option<String>)>> = Mutex::new(Vec::new());
static CLOSED_SPANS: Mutex<Vec<&str>> = Mutex::new(Vec::new());

struct Recorder;

impl Layer<Registry> for Recorder {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, Registry>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        if fields.0.get("pool").is_some_and(|pool| pool == POOL) {
            EVENTS.lock().unwrap().push((fields.0["event"].clone(), fields.0.remove("lane")));
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        CLOSED_SPANS.lock().unwrap().push(context.span(&id).unwrap().name());
    }
}

fn install() {
    static INSTALL: Once = Once::new();
    let subscriber = Registry::default().with(Recorder);
    INSTALL.call_once(|| tracing::subscriber::set_global_default(subscriber).unwrap());
}

/// The lane of each event with this name.
fn lanes_of(event: &str) -> Vec<Option<String>> {
    EVENTS.lock().unwrap().iter().filter(|it| it.0 == event).map(|it| it.1.clone()).collect()
}

#[test]
fn a_lanes_events_name_the_pool_and_the_lane_and_are_throttled_apart() {
    watchdog(|| {
        install();
        let pool = built(Builder::single().name(POOL).queue_capacity(0));
        let lane = built(pool.lane("thumbs").queue_capacity(0));
        let thumbs = || Some("thumbs".to_owned());
        assert!(lane.submit(|| std::panic::resume_unwind(Box::new(()))).blocking_join().is_err());
        lane.reconfigure(|change| change.slow_job_threshold(Duration::from_millis(1))).unwrap();
        let busy = occupy(&lane, 1);
        assert!(lane.execute(|| ()).is_err() && pool.execute(|| ()).is_err());
        assert!(lane.job().deadline(Instant::now()).execute(|| ()).is_err());
        wait_until("the job is reported", || !lanes_of("job_slow").is_empty());
        finish(busy);
        terminate(&pool);

        for event in ["job_panicked", "reconfigured", "job_expired", "job_slow"] {
            assert_eq!(lanes_of(event), [thumbs()], "{event}");
        }
        for event in ["job_rejected", "terminated"] {
            assert_eq!(lanes_of(event), [thumbs(), None], "{event}");
        }
        assert_eq!(lanes_of("thread_started"), [None]);
    });
}

fn current_span() -> Option<&'static str> {
    Span::current().metadata().map(|span| span.name())
}

#[test]
fn a_job_without_span_runs_outside_it_and_does_not_keep_it_open() {
    watchdog(|| {
        install();
        let pool = built(Builder::single());
        let busy = hold(pool.job());
        let inside = info_span!("kept").in_scope(|| pool.submit(current_span));
        let outside = info_span!("left").in_scope(|| {
            let job = pool.job().without_span();
            let permit = job.clone().blocking_reserve().unwrap();
            [
                job.clone().submit(current_span),
                job.try_submit(current_span).unwrap(),
                permit.submit(current_span),
            ]
        });
        let closed = CLOSED_SPANS.lock().unwrap().clone();
        assert!(closed.contains(&"left") && !closed.contains(&"kept"), "{closed:?}");
        drop(busy);
        assert_eq!(inside.blocking_join().unwrap(), Some("kept"));
        assert_eq!(outside.map(|job| job.blocking_join().unwrap()), [None; 3]);
    });
}
