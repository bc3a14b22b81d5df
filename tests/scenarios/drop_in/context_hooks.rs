//! `propagate_context`.

use std::cell::Cell;
use std::sync::mpsc;

use offlane::{Builder, ErrorKind, JoinHandle, RejectionPolicy};

use super::by_hand::Waiting;
use crate::support::{Counter, error_kind, occupy, terminate, watchdog, watchdog_async};

thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });

fn tenant() -> u32 {
    TENANT.get()
}

fn as_tenant<T>(tenant: u32, body: impl FnOnce() -> T) -> T {
    let outer = TENANT.replace(tenant);
    let value = body();
    TENANT.set(outer);
    value
}

fn with_tenants(builder: Builder) -> Builder {
    builder.propagate_context(tenant, |tenant, job| as_tenant(*tenant, job))
}

#[track_caller]
fn panic_message(handle: JoinHandle<()>) -> &'static str {
    *handle.blocking_join().unwrap_err().into_panic().downcast().unwrap()
}

#[test]
fn each_job_gets_its_submitters_context_and_a_panic_leaks_none() {
    watchdog(|| {
        let (sender, at_stop) = mpsc::channel();
        let builder = Builder::single().on_thread_stop(move |_| sender.send(tenant()).unwrap());
        let pool = with_tenants(builder).build().unwrap();
        let handles = [1, 2, 0, 3].map(|n| as_tenant(n, || pool.submit(tenant)));
        as_tenant(4, || pool.submit(|| panic!("boom")));
        assert_eq!(handles.map(|handle| handle.blocking_join().unwrap()), [1, 2, 0, 3]);
        terminate(&pool);
        assert_eq!(at_stop.recv(), Ok(0));
    });
}

#[test]
fn it_is_captured_where_the_closure_is_handed_over() {
    watchdog(|| {
        let pool = with_tenants(Builder::cached(1)).build().unwrap();
        let permit = as_tenant(1, || pool.blocking_reserve()).unwrap();
        let waiting = Waiting::on(as_tenant(2, || pool.submit_wait(tenant)));
        assert_eq!(as_tenant(3, || permit.submit(tenant)).blocking_join().unwrap(), 3);
        assert_eq!(waiting.finish().unwrap(), 2);
    });
}

#[test]
fn it_follows_a_job_that_runs_inline_on_its_caller_or_by_hand() {
    watchdog(|| {
        let builder = Builder::single().queue_capacity(1);
        let pool =
            with_tenants(builder.rejection_policy(RejectionPolicy::CallerRuns)).build().unwrap();
        let own = pool.clone();
        let outer =
            move || (as_tenant(2, || own.submit(tenant)).blocking_join().unwrap(), tenant());
        assert_eq!(as_tenant(1, || pool.submit(outer)).blocking_join().unwrap(), (2, 1));

        let _occupied = occupy(&pool, 1);
        let handles = [3, 4].map(|n| as_tenant(n, || pool.submit(tenant)));
        pool.shutdown_now().pop().unwrap().run();
        assert_eq!((handles.map(|handle| handle.blocking_join().unwrap()), tenant()), ([3, 4], 0));
    });
}

#[test]
fn a_task_local_follows_the_job() {
    tokio::task_local!(static REQUEST: u32);
    watchdog_async(REQUEST.scope(7, async {
        let builder = Builder::single()
            .propagate_context(|| REQUEST.get(), |request, job| REQUEST.sync_scope(*request, job));
        assert_eq!(builder.build().unwrap().submit(|| REQUEST.get()).await.unwrap(), 7);
    }));
}

#[test]
fn contexts_nest_with_the_first_outermost_and_the_job_hooks_inside() {
    watchdog(|| {
        let (log, steps) = mpsc::channel();
        let note = |step: &'static str| {
            let log = log.clone();
            move || log.send(step).unwrap()
        };
        let (before, after) = (note("before"), note("after"));
        let mut builder =
            Builder::single().before_job(move |_| before()).after_job(move |_, _| after());
        for (enter, leave) in [(note("a("), note(")a")), (note("b("), note(")b"))] {
            builder = builder.propagate_context(|| (), move |(), job| (enter(), job(), leave()).2);
        }
        builder.build().unwrap().blocking_submit_wait(note("job")).unwrap();
        assert_eq!(
            Vec::from_iter(steps.try_iter()),
            ["a(", "b(", "before", "job", "after", ")b", ")a"]
        );
    });
}

#[test]
fn a_captured_value_is_dropped_before_the_handle_resolves_whether_or_not_the_job_ran() {
    watchdog(|| {
        let (drops, restores) = (Counter::new(), Counter::new());
        let (dropped, restored) = (drops.clone(), restores.clone());
        let builder = Builder::cached(1)
            .propagate_context(move || dropped.on_drop(), move |_, job| (restored.bump(), job()).1);
        let pool = builder.build().unwrap();
        pool.blocking_submit_wait(|| ()).unwrap();
        assert_eq!((drops.get(), restores.get()), (1, 1));
        let _permit = pool.blocking_reserve().unwrap();
        assert_eq!(error_kind(pool.submit(|| ())), ErrorKind::QueueFull);
        assert!(pool.try_submit(|| ()).is_err());
        assert_eq!((drops.get(), restores.get()), (3, 1));
    });
}

#[test]
fn a_hook_that_fails_before_the_job_fails_only_that_job() {
    watchdog(|| {
        let (runs, single) = (Counter::new(), Builder::single);
        let cases = [
            (single().propagate_context(|| panic!("capture"), |(), job| job()), "capture"),
            (single().propagate_context(|| (), |(), _| panic!("restore")), "restore"),
            (
                single().propagate_context(|| (), |(), _| ()),
                "a context hook returned without calling the job",
            ),
        ];
        for (builder, message) in cases {
            let pool = builder.build().unwrap();
            assert_eq!([(); 2].map(|()| panic_message(pool.submit(runs.job()))), [message; 2]);
            assert_eq!((terminate(&pool).panicked, runs.get()), (2, 0));
        }
    });
}

#[test]
fn a_hook_that_misbehaves_after_the_job_leaves_its_result() {
    watchdog(|| {
        let builder = Builder::single().propagate_context(
            || (),
            |(), job| {
                job();
                job();
                panic!("on the way out");
            },
        );
        let pool = builder.build().unwrap();
        assert_eq!(pool.blocking_submit_wait(|| 42).unwrap(), 42);
        assert_eq!(terminate(&pool).completed, 1);
    });
}
