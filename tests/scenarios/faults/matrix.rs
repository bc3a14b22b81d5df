//! Plays each cell of the matrix, and compares what happened with its plan.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Context;
use std::time::Duration;

use offlane::{
    Builder, ErrorKind, JoinError, JoinHandle, PendingJob, RejectionPolicy, Stats,
    ThreadPoolExecutor,
};

use super::plan::{Cell, End, Fault, Plan, Site};
use super::probe::{Probe, Token, muted};
use super::stage::{HOOKS, Place, SUBJECT, Stage};
use super::waker::waker;
use crate::support::{Gate, OnDrop, terminate, watchdog};

#[test]
fn user_code_may_panic_anywhere() {
    play_all(Fault::Panic);
}

#[test]
fn user_code_may_take_stats_and_dumps_anywhere() {
    play_all(Fault::Inspect);
}

#[test]
fn user_code_may_submit_anywhere() {
    play_all(Fault::Submit);
}

#[test]
fn user_code_may_abort_jobs_anywhere() {
    play_all(Fault::Abort);
}

#[test]
fn user_code_may_reconfigure_anywhere() {
    play_all(Fault::Reconfigure);
}

#[test]
fn user_code_may_shut_the_pool_down_anywhere() {
    play_all(Fault::Shutdown);
}

fn play_all(fault: Fault) {
    // A cell is taken off this list when it passes, so one that hangs is the last.
    let failed = Arc::new(Mutex::new(Vec::new()));
    let unfinished = Arc::clone(&failed);
    let finished = catch_unwind(|| {
        watchdog(move || {
            for &site in Site::ALL {
                let cells = End::ALL.iter().map(|&end| Cell { site, fault, end });
                let places = |cell| [(cell, Place::Pool), (cell, Place::Lane)];
                for (cell, place) in cells.filter(|cell| cell.exists()).flat_map(places) {
                    unfinished.lock().unwrap().push((cell, place));
                    match catch_unwind(|| play(cell, place)) {
                        Ok(()) => _ = unfinished.lock().unwrap().pop(),
                        Err(_) => eprintln!("in {cell:?}, {place:?}"),
                    }
                }
            }
        });
    });
    let failed = failed.lock().unwrap();
    assert!(
        finished.is_ok() && failed.is_empty(),
        "{} failed, the last being {:?}",
        failed.len(),
        failed.last()
    );
}

pub type Outcome = Result<Token, JoinError>;

/// A job that holds the worker until this is dropped, and joins the handles that it is sent.
pub struct Blocker {
    pub to_join: mpsc::Sender<JoinHandle<Token>>,
    pub joined: mpsc::Receiver<Outcome>,
}

impl Blocker {
    pub fn start(stage: &Stage) -> Self {
        let (to_join, handles) = mpsc::channel::<JoinHandle<Token>>();
        let (results, joined) = mpsc::channel();
        let started = Gate::new();
        let has_started = started.clone();
        let job = stage.pool.submit(move || {
            started.open();
            handles.iter().for_each(|handle| results.send(handle.blocking_join()).unwrap());
        });
        stage.probe.others.lock().unwrap().push(job);
        has_started.wait();
        Self { to_join, joined }
    }
}

fn play(cell: Cell, place: Place) {
    let (end, plan) = (cell.end, cell.plan());
    let stage = match place {
        Place::Pool => Stage::new(cell),
        Place::Lane => Stage::at(cell, place),
    };
    let (pool, probe) = (&stage.pool, Arc::clone(&stage.probe));
    let backup = (end == End::DelegatedMoved).then(|| Builder::single().build().unwrap());
    let blocker = (!end.starts_the_worker()).then(|| Blocker::start(&stage));
    if cell.fault == Fault::Abort {
        add_bystander(&stage);
    }
    if end == End::AfterShutdown {
        pool.shutdown();
    }

    probe.armed.store(true, SeqCst);
    let mut handle = submit_subject(&stage);
    let mut outcome = None;
    let mut must_wake = false;
    if let Some(handle) = &mut handle {
        if !cell.fires_before_the_start() {
            probe.targets.lock().unwrap().push(handle.abort_handle());
        }
        must_wake = !handle.is_finished() && !end.is_detached();
        // The second waker replaces the first.
        outcome = poll(handle, &probe).or_else(|| poll(handle, &probe));
        // If the fault ends the job within a poll, only a waker that is already stored is woken.
        must_wake &= outcome.is_none() || cell.site == Site::WakerDrop;
    }
    handle = handle.filter(|_| outcome.is_none() && !end.is_detached());
    stage.controls.polled.open();

    match (&blocker, end) {
        (Some(blocker), End::InlineJoin) if handle.is_some() => {
            blocker.to_join.send(handle.take().unwrap()).unwrap();
            outcome = blocker.joined.recv().ok();
        }
        _ => bring_about_the_end(&stage, handle.as_ref(), backup.as_ref()),
    }
    drop(blocker);
    probe.wait_for(Site::CapturesDrop, 1);
    probe.wait_for(Site::WakerWake, usize::from(must_wake));
    if let Some(handle) = handle.filter(|_| end.is_read()) {
        assert!(handle.is_finished(), "woken early");
        outcome = Some(handle.blocking_join());
    }
    if end.is_read() {
        let error = muted(|| outcome.unwrap().err().map(|error| error.kind()));
        assert_eq!(error, plan.error);
    }

    check_that_the_pool_works(&stage);
    backup.as_ref().map(terminate);
    check_counters(&stage.terminate(), &probe, &plan);
    probe.targets.lock().unwrap().clear();
    drop((stage, backup));
    probe.wait_for(Site::HookDrop, HOOKS);
    check_visits(&probe, &plan, must_wake);
}

/// A job that stays queued, in a span if there is a subscriber, for `Fault::Abort` to abort.
pub fn add_bystander(stage: &Stage) {
    let _span = tracing::info_span!("bystander").entered();
    // Only a closure with a destructor is dropped in its span.
    let closure = OnDrop::new(|| ()).job();
    let job = stage.pool.job().bypass_queue_limit().delay(Duration::MAX).submit(closure);
    stage.probe.targets.lock().unwrap().push(job.abort_handle());
    stage.probe.others.lock().unwrap().push(job);
}

fn submit_subject(stage: &Stage) -> Option<JoinHandle<Token>> {
    let (end, subject) = (stage.probe.cell.end, stage.subject());
    let job = stage.subject_options();
    let submit = || match end {
        End::Executed => {
            let refusal = job.execute(|| drop(subject())).err().map(|error| error.kind());
            assert!(refusal.is_none() || refusal == stage.probe.cell.plan().error);
            None
        }
        End::Expired => Some(job.max_queue_wait(Duration::from_nanos(1)).submit(subject)),
        End::DelayedAtShutdown => Some(job.delay(Duration::MAX).submit(subject)),
        _ => Some(job.submit(subject)),
    };
    stage.controls.next_job_is_the_subject.store(true, SeqCst);
    stage.controls.refuse_threads.store(end == End::SpawnFailure, SeqCst);
    #[cfg(feature = "tracing")]
    let submit = || super::subscriber::in_subject_span(submit);
    let handle = submit();
    stage.controls.refuse_threads.store(false, SeqCst);
    handle
}

pub fn poll(handle: &mut JoinHandle<Token>, probe: &Arc<Probe>) -> Option<Outcome> {
    let waker = waker(probe);
    let poll = || Pin::new(handle).poll(&mut Context::from_waker(&waker));
    let polled = catch_unwind(AssertUnwindSafe(poll));
    muted(|| drop(waker));
    // The poller's own waker may unwind into the poller. Nothing else may.
    assert!(polled.is_ok() || probe.cell.site == Site::WakerClone, "polling panicked");
    match polled {
        Ok(std::task::Poll::Ready(outcome)) => Some(outcome),
        _ => None,
    }
}

/// `handle` is `None` if it is gone, or if the fault has ended the subject already.
fn bring_about_the_end(
    stage: &Stage,
    handle: Option<&JoinHandle<Token>>,
    backup: Option<&ThreadPoolExecutor>,
) {
    let Stage { pool, probe, controls, .. } = stage;
    let Some(handle) = handle else { return };
    let delegated = controls.delegated.lock().unwrap().take();
    match probe.cell.end {
        End::AbortedQueued => handle.abort(),
        End::AbortedRunning => {
            let runs = probe.cell.plan().visits.contains(&(Site::Closure, 1));
            probe.wait_for(if runs { Site::Closure } else { Site::CapturesDrop }, 1);
            probe.wait_for(Site::OnSlowJob, usize::from(probe.cell.site == Site::OnSlowJob));
            handle.abort();
        }
        End::Evicted => {
            let full = pool.stats().queued.max(1);
            muted(|| pool.reconfigure(|change| change.queue_capacity(full))).unwrap();
            let newcomer = pool.submit(|| ());
            probe.others.lock().unwrap().push(newcomer);
        }
        End::Shed => {
            while !handle.is_finished() && !pool.is_shutdown() {
                probe.submit_other(pool);
            }
        }
        End::Expired => probe.wait_for(Site::CapturesDrop, 1),
        End::DelegatedRun => delegated.unwrap().run(),
        End::DelegatedMoved => delegated.unwrap().submit_to(backup.unwrap()).unwrap(),
        End::QueuedAtShutdown | End::DelayedAtShutdown => pool.shutdown(),
        End::DrainedRun => {
            let drained = pool.shutdown_now().into_iter();
            drained.filter(|job| job.label() == Some(SUBJECT)).for_each(PendingJob::run);
        }
        End::DrainedDropped => drop(pool.shutdown_now()),
        _ => drop(delegated),
    }
}

fn check_that_the_pool_works(stage: &Stage) {
    let Stage { pool, probe, .. } = stage;
    if probe.cell.end.is_delegated() {
        pool.reconfigure(|change| change.rejection_policy(RejectionPolicy::Abort)).unwrap();
    }
    match pool.job().bypass_queue_limit().submit(|| 42).blocking_join() {
        Ok(value) => assert_eq!(value, 42),
        Err(error) => assert!(error.kind() == ErrorKind::ShutDown && pool.is_shutdown(), "{error}"),
    }
}

fn check_counters(stats: &Stats, probe: &Probe, plan: &Plan) {
    let others = std::mem::take(&mut *probe.others.lock().unwrap());
    // The subject and the job that checks the pool come on top.
    assert_eq!(stats.submitted, others.len() as u64 + 2, "{stats}");
    assert_eq!((stats.threads, stats.running, stats.queued), (0, 0, 0), "{stats}");

    let errors: Vec<_> =
        others.into_iter().map(|job| job.blocking_join().err().map(|error| error.kind())).collect();
    let others_with = |error| errors.iter().filter(|&&other| other == error).count() as u64;
    // The job that checks the pool completes or is shut out, so those two have some room.
    let shut_out = others_with(Some(ErrorKind::ShutDown)) + 1;
    // A job that is aborted after `shutdown_now` has returned it stays counted as drained.
    let aborted = others_with(Some(ErrorKind::Aborted));
    let aborted_late = if plan.counter == "drained" { aborted - stats.aborted } else { 0 };
    let counters = [
        ("completed", stats.completed, others_with(None), 1),
        ("panicked", stats.panicked, 0, 0),
        ("aborted", stats.aborted, aborted - aborted_late, 0),
        ("rejected", stats.rejected, 0, 0),
        ("discarded", stats.discarded, 0, 0),
        ("evicted", stats.evicted, 0, 0),
        ("expired", stats.expired, 0, 0),
        ("shed", stats.shed, 0, 0),
        ("spawn_failed", stats.spawn_failed, others_with(Some(ErrorKind::SpawnFailed)), 0),
        ("caller_ran", stats.caller_ran, 0, 0),
        ("shut_down", stats.shut_down, 0, shut_out),
        ("delegated", stats.delegated, 0, shut_out - 1),
        ("drained", stats.drained, aborted_late, shut_out - 1),
    ];
    for (name, count, of_others, room) in counters {
        let least = of_others + u64::from(name == plan.counter);
        assert!((least..=least + room).contains(&count), "{name} is not {least}: {stats}");
    }
}

fn check_visits(probe: &Probe, plan: &Plan, must_wake: bool) {
    let Cell { site, fault, end } = probe.cell;
    assert!(probe.carried_out.load(SeqCst), "the fault did not fire, or the pool panicked in it");
    assert_eq!(plan.visits.map(|(site, _)| (site, probe.visits(site))), plan.visits);

    let panicked_in = |other: Site| usize::from(fault == Fault::Panic && site == other);
    let returned_from = |site: Site| probe.visits(site) - panicked_in(site);
    assert_eq!(probe.visits(Site::WakerWake), usize::from(must_wake), "wakes");
    assert_eq!(probe.visits(Site::OnThreadStop), returned_from(Site::OnThreadStart), "stops");
    assert_eq!(probe.visits(Site::LocalDrop), returned_from(Site::LocalMake), "worker locals");
    assert_eq!(probe.visits(Site::HookDrop), HOOKS, "hooks dropped");
    assert_eq!(probe.visits(Site::HandlerDrop), usize::from(end.is_delegated()), "handlers");
}
