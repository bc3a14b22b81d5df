//! The pool leaves the process's `tracing` set-up as it is.

use std::sync::mpsc;
use std::time::Duration;

use offlane::{Builder, RejectionPolicy, Schedule};
use tracing::dispatcher::{has_been_set, set_default, with_default};
use tracing::{Dispatch, info, info_span};

use crate::in_own_process;
use crate::output::Output;
use crate::support::{Counter, Gate, HOUR, occupy, runtime, terminate};

fn often() -> Schedule {
    Schedule::fixed_delay(Duration::from_millis(1))
}

/// One call site, for every thread.
fn log(text: &str) {
    info!("{text}");
}

#[test]
fn no_way_to_run_a_job_turns_the_log_fallback_off() {
    in_own_process(|| {
        let builder = Builder::single().queue_capacity(1).before_job(|_| ());
        let builder = builder.propagate_context(|| (), |(), job| job());
        let pool = builder.rejection_policy(RejectionPolicy::CallerRuns).build().unwrap();
        let _span = info_span!("request").entered();

        let mut series = pool.job().repeat(often(), || ()).unwrap();
        (0..3).for_each(|_| runtime().block_on(series.join_next()).unwrap().unwrap());
        series.abort();
        while runtime().block_on(series.join_next()).is_some() {}

        let inner = pool.clone();
        pool.submit(move || inner.submit(|| ()).blocking_join()).blocking_join().unwrap().unwrap();
        let busy = occupy(&pool, 1);
        let queued = pool.job().delay(HOUR).submit(Counter::new().on_drop().job());
        pool.execute(|| ()).unwrap();
        queued.abort();
        drop(busy);
        assert_eq!(terminate(&pool).caller_ran, 1);
        // What tracing's macros ask before they write to `log`.
        assert!(!has_been_set());
    });
}

#[test]
fn a_job_submitted_before_the_global_subscriber_logs_to_it() {
    in_own_process(|| {
        let pool = Builder::single().build().unwrap();
        let busy = occupy(&pool, 1);
        let (sender, inline) = mpsc::channel::<offlane::JoinHandle<()>>();
        let joiner = pool.submit(move || inline.recv().unwrap().blocking_join().unwrap());
        sender.send(pool.submit(|| log("inline"))).unwrap();
        let plain = pool.submit(|| log("plain"));
        let output = Output::of_global_subscriber();
        drop(busy);
        [joiner, plain].into_iter().for_each(|job| job.blocking_join().unwrap());
        log("caller");
        assert_eq!(output.take(), ["inline", "plain", "caller"]);
    });
}

#[test]
fn a_series_started_before_the_global_subscriber_logs_to_it() {
    in_own_process(|| {
        let (pool, gate) = (Builder::single().build().unwrap(), Gate::new());
        let each_run = gate.clone();
        let _series = pool.job().repeat(often(), move || (each_run.wait(), log("run"))).unwrap();
        gate.wait_for_arrivals(1);
        let output = Output::of_global_subscriber();
        gate.release(3);
        gate.wait_for_arrivals(4);
        log("caller");
        assert_eq!(output.take(), ["run", "run", "run", "caller"]);
    });
}

#[test]
fn global_and_scoped_subscribers_each_get_their_own_jobs() {
    in_own_process(|| {
        let (pool, scoped) = (Builder::single().build().unwrap(), Output::default());
        let subscriber = scoped.subscriber();
        // While any thread has a scoped subscriber, tracing finds the global one another way.
        let (held, elsewhere) = (Gate::new(), subscriber.clone());
        let hold = held.job();
        std::thread::spawn(move || with_default(&elsewhere, hold));
        held.wait_for_arrivals(1);

        let busy = occupy(&pool, 1);
        let (sender, inline) = mpsc::channel::<offlane::JoinHandle<()>>();
        let join = move || {
            inline.iter().for_each(|job| job.blocking_join().unwrap());
            log("joiner");
        };
        let joiner = with_default(&subscriber, || info_span!("own").in_scope(|| pool.submit(join)));
        sender.send(pool.submit(|| log("early"))).unwrap();
        let global = Output::of_global_subscriber();
        sender.send(info_span!("request").in_scope(|| pool.submit(|| log("inline")))).unwrap();
        let muted = with_default(&Dispatch::none(), || pool.submit(|| log("muted")));
        let last = info_span!("request").in_scope(|| pool.submit(|| log("last")));
        drop((busy, sender));
        [joiner, muted, last].into_iter().for_each(|job| job.blocking_join().unwrap());
        assert_eq!(global.take(), ["early", "request: inline", "request: last"]);
        assert_eq!(scoped.take(), ["own: joiner"]);
    });
}

#[test]
fn a_workers_own_subscriber_serves_jobs_that_bring_none() {
    in_own_process(|| {
        let output = Output::default();
        let subscriber = output.subscriber();
        let builder =
            Builder::single().on_thread_start(move |_| std::mem::forget(set_default(&subscriber)));
        let pool = builder.build().unwrap();
        pool.submit(|| log("job")).blocking_join().unwrap();
        assert_eq!(output.take(), ["job"]);
    });
}
