//! The submitter's span and subscriber.

use std::sync::{Arc, Mutex};

use offlane::{Builder, ErrorKind, RejectionPolicy};
use tracing::dispatcher::{get_default, with_default};
use tracing::span::Id;
use tracing::{Dispatch, Span, info_span};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::{Layer, Registry};

use super::by_hand::Waiting;
use crate::support::{HOUR, OnDrop, error_kind, occupy, terminate, watchdog};

/// What happened to spans, as `enter a`, `exit a` and `close a`.
#[derive(Clone, Default)]
struct Log {
    name: &'static str,
    steps: Arc<Mutex<Vec<String>>>,
}

impl Log {
    fn subscriber(name: &'static str) -> (Dispatch, Self) {
        let log = Self { name, ..Self::default() };
        (Dispatch::new(Registry::default().with(log.clone())), log)
    }

    fn note(&self, step: &str, id: &Id, context: &Context<'_, Registry>) {
        self.steps.lock().unwrap().push(format!("{step} {}", context.span(id).unwrap().name()));
    }

    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.steps.lock().unwrap())
    }
}

impl Layer<Registry> for Log {
    fn on_enter(&self, id: &Id, context: Context<'_, Registry>) {
        self.note("enter", id, &context);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, Registry>) {
        self.note("exit", id, &context);
    }

    fn on_close(&self, id: Id, context: Context<'_, Registry>) {
        self.note("close", &id, &context);
    }
}

type Whereabouts = (Option<&'static str>, Option<&'static str>);

/// The names of this thread's subscriber and span.
fn whereabouts() -> Whereabouts {
    let subscriber = get_default(|dispatch| dispatch.downcast_ref::<Log>().map(|log| log.name));
    (subscriber, Span::current().metadata().map(|span| span.name()))
}

/// Afterwards, only what `submit` made keeps the span open.
fn in_request<T>(subscriber: &Dispatch, submit: impl FnOnce() -> T) -> T {
    with_default(subscriber, || info_span!("request").in_scope(submit))
}

#[test]
fn both_follow_the_job_and_neither_leaks_into_the_next() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let ((one, _), (two, _)) = (Log::subscriber("one"), Log::subscriber("two"));
        let occupied = occupy(&pool, 1);
        let submit = || pool.submit(whereabouts);
        let mut handles = vec![in_request(&one, submit), with_default(&one, submit), submit()];
        handles.push(in_request(&two, submit));
        in_request(&one, || pool.submit(|| panic!("boom")));
        handles.extend([submit(), with_default(&one, submit)]);
        drop(occupied);
        assert_eq!(
            Vec::from_iter(handles.into_iter().map(|handle| handle.blocking_join().unwrap())),
            [
                (Some("one"), Some("request")),
                (Some("one"), None),
                (None, None),
                (Some("two"), Some("request")),
                (None, None),
                (Some("one"), None),
            ]
        );
    });
}

#[test]
fn a_span_and_its_parent_close_once_before_the_handle_resolves() {
    watchdog(|| {
        let (pool, (subscriber, log)) =
            (Builder::single().build().unwrap(), Log::subscriber("one"));
        let occupied = occupy(&pool, 1);
        let handle =
            in_request(&subscriber, || info_span!("query").in_scope(|| pool.submit(|| ())));
        assert_eq!(log.take(), ["enter request", "enter query", "exit query", "exit request"]);
        let _outlives_the_job = handle.abort_handle();
        drop(occupied);
        handle.blocking_join().unwrap();
        assert_eq!(log.take(), ["enter query", "exit query", "close query", "close request"]);
        terminate(&pool);
        assert_eq!(log.take(), [""; 0]);
    });
}

#[test]
fn an_unrun_closure_is_dropped_in_its_span_which_then_closes() {
    watchdog(|| {
        let (pool, (subscriber, log)) =
            (Builder::single().build().unwrap(), Log::subscriber("one"));
        let (sender, seen) = std::sync::mpsc::channel();
        let probe = OnDrop::new(move || sender.send(whereabouts()).unwrap());
        let handle = in_request(&subscriber, || pool.job().delay(HOUR).submit(probe.job()));
        log.take();
        handle.abort();
        assert_eq!(seen.try_recv(), Ok((Some("one"), Some("request"))));
        assert_eq!(log.take(), ["enter request", "exit request", "close request"]);
        assert_eq!(whereabouts(), (None, None));
    });
}

#[test]
fn a_refused_or_abandoned_job_does_not_keep_its_span_open() {
    watchdog(|| {
        let (pool, (subscriber, log)) =
            (Builder::cached(1).build().unwrap(), Log::subscriber("one"));
        let _permit = pool.blocking_reserve().unwrap();
        let closes = || log.take().iter().filter(|step| *step == "close request").count();
        let rejected = in_request(&subscriber, || pool.submit(|| ()));
        assert_eq!((closes(), error_kind(rejected)), (1, ErrorKind::QueueFull));
        let refusal = in_request(&subscriber, || pool.try_submit(|| ()));
        assert_eq!((closes(), refusal.is_err()), (1, true));
        let waiting = Waiting::on(in_request(&subscriber, || pool.submit_wait(|| ())));
        assert_eq!(closes(), 0);
        drop(waiting);
        assert_eq!(closes(), 1);
    });
}

#[test]
fn an_inline_job_has_its_own_and_the_joiner_gets_its_own_back() {
    watchdog(|| {
        let pool = Builder::single().build().unwrap();
        let ((one, _), (two, _)) = (Log::subscriber("one"), Log::subscriber("two"));
        let (sender, inner) = std::sync::mpsc::channel::<[offlane::JoinHandle<Whereabouts>; 2]>();
        let join =
            move || (inner.recv().unwrap().map(|job| job.blocking_join().unwrap()), whereabouts());
        let outer = in_request(&one, || pool.submit(join));
        sender
            .send([in_request(&two, || pool.submit(whereabouts)), pool.submit(whereabouts)])
            .unwrap();
        assert_eq!(
            outer.blocking_join().unwrap(),
            ([(Some("two"), Some("request")), (None, None)], (Some("one"), Some("request")))
        );
    });
}

#[test]
fn a_job_run_by_its_caller_leaves_the_callers_span_in_place() {
    watchdog(|| {
        let pool =
            Builder::cached(1).rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let (_permit, (subscriber, log)) = (pool.blocking_reserve(), Log::subscriber("one"));
        let seen = in_request(&subscriber, || {
            [pool.submit(whereabouts).blocking_join().unwrap(), whereabouts()]
        });
        assert_eq!(seen, [(Some("one"), Some("request")); 2]);
        let steps =
            ["enter", "enter", "exit", "exit", "close"].map(|step| format!("{step} request"));
        assert_eq!(log.take(), steps);
    });
}
