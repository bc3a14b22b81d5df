//! The matrix again, for the ends that come with waiting for room, deadlines, keys, bytes,
//! `auto_shed` and shutting down together. The subject is in a lane.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::executor::block_on;
use offlane::{ErrorKind, JobBuilder, JoinHandle, RejectionPolicy, ShutdownReport};

use super::matrix::{Blocker, Outcome, add_bystander, poll};
use super::plan::{Cell, End, Fault, Site};
use super::probe::{Probe, Token, muted};
use super::stage::{HOOKS, MAX_BYTES, Place, SUBJECT, Stage};
use crate::support::{HOUR, wait_until, watchdog};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Way {
    WaitsForAThread,
    WaitsForItsKeysShare,
    WaitsForBytes,
    JoinedInLine,
    AbortedInLine,
    ExpiresInLine,
    ShutDownInLine,
    LeftInLine,
    LeftInQueue,
    ExpiresInQueue,
    PastItsDeadline,
    RefusedForItsKey,
    RefusedForBytes,
    EvictedByItsKey,
    EvictedForBytes,
    DrainedTogether,
    StoppedTogether,
    RefusedTogether,
}

use Way::*;

const WAYS: [Way; 18] = [
    WaitsForAThread,
    WaitsForItsKeysShare,
    WaitsForBytes,
    JoinedInLine,
    AbortedInLine,
    ExpiresInLine,
    ShutDownInLine,
    LeftInLine,
    LeftInQueue,
    ExpiresInQueue,
    PastItsDeadline,
    RefusedForItsKey,
    RefusedForBytes,
    EvictedByItsKey,
    EvictedForBytes,
    DrainedTogether,
    StoppedTogether,
    RefusedTogether,
];

impl Way {
    /// The subject's error if no fault changes it.
    fn error(self) -> Option<ErrorKind> {
        match self {
            WaitsForAThread | WaitsForItsKeysShare | WaitsForBytes => None,
            JoinedInLine | ShutDownInLine | DrainedTogether => None,
            AbortedInLine | LeftInLine | LeftInQueue => Some(ErrorKind::Aborted),
            ExpiresInLine | ExpiresInQueue | PastItsDeadline => Some(ErrorKind::Expired),
            RefusedForItsKey | RefusedForBytes => Some(ErrorKind::QueueFull),
            EvictedByItsKey | EvictedForBytes => Some(ErrorKind::Evicted),
            StoppedTogether | RefusedTogether => Some(ErrorKind::ShutDown),
        }
    }

    fn is_over_within_submit(self) -> bool {
        matches!(self, PastItsDeadline | RefusedForItsKey | RefusedForBytes | RefusedTogether)
    }

    fn is_left(self) -> bool {
        matches!(self, LeftInLine | LeftInQueue)
    }

    fn waits_for_room(self) -> bool {
        self.needs_a_thread() || matches!(self, WaitsForItsKeysShare | WaitsForBytes)
    }

    /// Whether it is in the line because the lane has no queue.
    fn needs_a_thread(self) -> bool {
        matches!(self, WaitsForAThread | JoinedInLine | AbortedInLine | ExpiresInLine)
            || matches!(self, ShutDownInLine | LeftInLine)
    }

    fn is_reported_as_rejected(self) -> bool {
        !matches!(self.error(), None | Some(ErrorKind::Aborted)) && self != StoppedTogether
    }

    /// Whether it leads through `site`. If so, the fault must fire.
    fn reaches(self, site: Site) -> bool {
        match site {
            Site::CapturesDrop | Site::ContextDrop | Site::OnTermination | Site::HookDrop => true,
            Site::Closure | Site::BeforeJob | Site::AfterJob => self.error().is_none(),
            Site::WakerWake => !self.is_over_within_submit(),
            Site::OnRejection => self.is_reported_as_rejected(),
            _ => false,
        }
    }
}

#[test]
fn user_code_may_panic() {
    play_all(Fault::Panic);
}

#[test]
fn user_code_may_take_stats_and_dumps() {
    play_all(Fault::Inspect);
}

#[test]
fn user_code_may_submit() {
    play_all(Fault::Submit);
}

#[test]
fn user_code_may_abort_jobs() {
    play_all(Fault::Abort);
}

#[test]
fn user_code_may_reconfigure() {
    play_all(Fault::Reconfigure);
}

#[test]
fn user_code_may_shut_the_lane_down() {
    play_all(Fault::Shutdown);
}

fn play_all(fault: Fault) {
    watchdog(move || {
        for &site in Site::ALL {
            for way in WAYS.into_iter().filter(|way| way.reaches(site)) {
                // Shown only on a failure, whose cell is then the last.
                println!("{site:?}, {way:?}");
                // An end for which the stage sets no limit.
                let cell = Cell { site, fault, end: End::QueuedAtShutdown };
                // A deadline must not come before the handle is polled, however slow the machine.
                let mut spans = (0..).map(|power| Duration::from_millis(2 << power));
                assert!(spans.any(|span| play(cell, way, span)));
            }
        }
    });
}

type Ending = Pin<Box<dyn Future<Output = ShutdownReport>>>;

fn begin_shutting_down(stage: &Stage, drain: Duration) -> Ending {
    let pools = [stage.pool.clone(), stage.threads.clone()];
    let mut ending: Ending = Box::pin(offlane::shutdown_together(pools, drain, HOUR));
    assert!((&mut ending).now_or_never().is_none(), "the blocker still runs");
    ending
}

fn set_limits(stage: &Stage, way: Way) {
    let changed = stage.pool.reconfigure(|change| {
        let change = change.auto_shed(way.is_left()).max_queued_per_key(1);
        match way {
            EvictedByItsKey | EvictedForBytes => {
                change.rejection_policy(RejectionPolicy::DiscardOldest)
            }
            _ if way.needs_a_thread() => change.queue_capacity(0),
            _ => change,
        }
    });
    changed.unwrap();
}

/// Options that take what the subject needs, if the way is one in which another job does.
fn rival(stage: &Stage, way: Way) -> Option<JobBuilder<'_>> {
    let job = stage.pool.job();
    match way {
        WaitsForItsKeysShare | RefusedForItsKey | EvictedByItsKey => Some(job.key(SUBJECT)),
        WaitsForBytes | RefusedForBytes | EvictedForBytes => Some(job.bytes(MAX_BYTES)),
        _ => None,
    }
}

fn submit_subject(stage: &Stage, way: Way, span: Duration) -> JoinHandle<Token> {
    let job = stage.subject_options();
    let job = match way {
        PastItsDeadline => job.deadline(Instant::now()),
        ExpiresInLine | ExpiresInQueue => job.deadline(Instant::now() + span),
        _ => job,
    };
    stage.controls.next_job_is_the_subject.store(true, SeqCst);
    if way.waits_for_room() { job.wait_for_room() } else { job }.submit(stage.subject())
}

/// Returns false if the subject expired too soon for the test to count.
fn play(cell: Cell, way: Way, span: Duration) -> bool {
    let stage = Stage::at(cell, Place::Lane);
    let (pool, probe) = (&stage.pool, Arc::clone(&stage.probe));
    let blocker = Blocker::start(&stage);
    set_limits(&stage, way);
    if cell.fault == Fault::Abort {
        add_bystander(&stage);
    }
    let comes_later = way.error() == Some(ErrorKind::Evicted);
    let earlier = rival(&stage, way).filter(|_| !comes_later).map(|job| job.submit(|| ()));
    let mut ending = (way == RefusedTogether).then(|| begin_shutting_down(&stage, HOUR));

    probe.armed.store(true, SeqCst);
    let mut handle = submit_subject(&stage, way, span);
    let finished = handle.abort_handle();
    let mut outcome = muted(|| poll(&mut handle, &probe));
    let is_in_time = outcome.is_some() == way.is_over_within_submit();
    assert!(is_in_time || matches!(way, ExpiresInLine | ExpiresInQueue));
    if way.waits_for_room() && way != ExpiresInLine {
        assert_eq!(pool.stats().waiters, 1);
    }
    probe.targets.lock().unwrap().push(finished.clone());

    let mut handle = outcome.is_none().then_some(handle);
    match way {
        JoinedInLine => {
            blocker.to_join.send(handle.take().unwrap()).unwrap();
            outcome = blocker.joined.recv().ok();
        }
        AbortedInLine => finished.abort(),
        LeftInLine | LeftInQueue => handle = None,
        ShutDownInLine => pool.shutdown(),
        ExpiresInLine | ExpiresInQueue => wait_until("it expires", || finished.is_finished()),
        EvictedByItsKey | EvictedForBytes => drop(rival(&stage, way).unwrap().submit(|| ())),
        DrainedTogether => ending = Some(begin_shutting_down(&stage, HOUR)),
        StoppedTogether => ending = Some(begin_shutting_down(&stage, Duration::ZERO)),
        _ => {}
    }
    assert!(way.error().is_none() || finished.is_finished(), "the subject has not ended");
    drop(blocker);
    if let Some(report) = ending.map(block_on) {
        assert!(report.terminated && report.drained == (way != StoppedTogether), "{report:?}");
    }
    if let Some(handle) = handle {
        probe.wait_for(Site::WakerWake, 1);
        assert!(handle.is_finished(), "woken early");
        outcome = Some(handle.blocking_join());
    }
    check_outcome(cell, way, outcome);

    let works = pool.job().key(SUBJECT).bytes(MAX_BYTES).blocking_submit_wait(|| ());
    assert!(works.is_ok() || pool.is_shutdown(), "{works:?}");
    let stats = stage.terminate();
    assert_eq!((stats.threads, stats.running, stats.queued), (0, 0, 0), "{stats}");
    let row = &stats.labels[0];
    assert_eq!((row.submitted, row.not_run), (1, u64::from(way.error().is_some())), "{stats}");
    probe.targets.lock().unwrap().clear();
    drop((finished, earlier));
    drop(stage);
    probe.others.lock().unwrap().clear();
    probe.wait_for(Site::HookDrop, HOOKS);
    if is_in_time {
        check_visits(&probe, way);
    }
    is_in_time
}

fn check_outcome(cell: Cell, way: Way, outcome: Option<Outcome>) {
    let ends_the_job = match way.error() {
        None => matches!(cell.site, Site::BeforeJob | Site::Closure | Site::CapturesDrop),
        Some(ErrorKind::Aborted) => cell.site == Site::CapturesDrop,
        Some(_) => false,
    };
    let panics = cell.fault == Fault::Panic && ends_the_job;
    let expected = if panics { Some(ErrorKind::Panicked) } else { way.error() };
    let error = muted(|| outcome.map(|outcome| outcome.err().map(|error| error.kind())));
    assert_eq!(error, (!way.is_left()).then_some(expected));
}

fn check_visits(probe: &Probe, way: Way) {
    let Cell { site, fault, .. } = probe.cell;
    assert!(probe.carried_out.load(SeqCst), "the fault did not fire, or the pool panicked in it");
    let starts = way.error().is_none();
    let expected = [
        (Site::BeforeJob, starts),
        (Site::Closure, starts && (fault, site) != (Fault::Panic, Site::BeforeJob)),
        (Site::AfterJob, starts),
        (Site::CapturesDrop, true),
        (Site::ContextDrop, true),
        (Site::OnRejection, way.is_reported_as_rejected()),
        (Site::OnTermination, true),
    ];
    let visits = expected.map(|(site, _)| (site, probe.visits(site)));
    assert_eq!(visits, expected.map(|(site, once)| (site, usize::from(once))));
}
