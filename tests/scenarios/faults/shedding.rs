//! The matrix again, for a pool with no settings that is overloaded.

use std::sync::atomic::Ordering::SeqCst;

use offlane::ErrorKind;

use super::matrix::poll;
use super::plan::{Cell, End, Fault, Site};
use super::probe::muted;
use super::stage::Stage;
use crate::support::flood::Flood;
use crate::support::watchdog;

const FAULTS: [Fault; 6] = [
    Fault::Panic,
    Fault::Inspect,
    Fault::Submit,
    Fault::Abort,
    Fault::Reconfigure,
    Fault::Shutdown,
];

/// Plays each cell on a thread of its own, since most of its time is spent asleep.
fn play_all(sites: &'static [Site], play: fn(Stage) -> bool) {
    watchdog(move || {
        std::thread::scope(|scope| {
            for (&site, fault) in sites.iter().flat_map(|site| FAULTS.map(|fault| (site, fault))) {
                // An end for which the stage sets no limit.
                let cell = Cell { site, fault, end: End::QueuedAtShutdown };
                let player = std::thread::Builder::new().name(format!("{site:?}, {fault:?}"));
                player.spawn_scoped(scope, move || while !play(Stage::new(cell)) {}).unwrap();
            }
        });
    });
}

#[test]
fn user_code_may_do_anything_while_a_poll_refuses_its_job() {
    play_all(&[Site::CapturesDrop, Site::ContextDrop, Site::OnRejection], |stage| {
        let (pool, probe) = (&stage.pool, &stage.probe);
        let flood = Flood::overload(pool, || pool.job());
        stage.controls.next_job_is_the_subject.store(true, SeqCst);
        let mut handle = stage.subject_options().submit(stage.subject());
        probe.targets.lock().unwrap().push(handle.abort_handle());
        probe.armed.store(true, SeqCst);
        let outcome = poll(&mut handle, probe);
        probe.armed.store(false, SeqCst);
        drop((flood, handle));
        let stats = stage.terminate();
        probe.targets.lock().unwrap().clear();
        // Refusals end by the clock, so a machine that stalls can outlast them.
        let Some(outcome) = outcome else { return false };
        assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::QueueFull));
        assert!(
            probe.carried_out.load(SeqCst),
            "the fault did not fire, or the pool panicked in it"
        );
        let sites = [Site::Closure, Site::CapturesDrop, Site::ContextDrop, Site::OnRejection];
        assert_eq!(sites.map(|site| probe.visits(site)), [0, 1, 1, 1]);
        assert_eq!(stats.labels[0].not_run, 1, "{stats}");
        true
    });
}

#[test]
fn a_waker_may_do_anything_when_its_job_is_to_be_judged() {
    play_all(&[Site::WakerWake], |stage| {
        let (pool, probe) = (&stage.pool, &stage.probe);
        let flood = Flood::default();
        // The subject stays in the queue, behind these and then behind the flood.
        (0..3).for_each(|_| pool.execute(flood.job()).unwrap());
        let mut handle = stage.subject_options().priority(-1).submit(stage.subject());
        if muted(|| poll(&mut handle, probe)).is_some() {
            return false;
        }
        probe.targets.lock().unwrap().push(handle.abort_handle());
        probe.armed.store(true, SeqCst);
        flood.run(|| pool.submit(flood.job()), || probe.visits(Site::WakerWake) > 0);
        let was_woken_unrun = probe.visits(Site::Closure) == 0;
        drop(flood);
        let error = handle.blocking_join().err().map(|error| error.kind());
        stage.terminate();
        probe.targets.lock().unwrap().clear();
        if was_woken_unrun {
            assert!(probe.carried_out.load(SeqCst), "the pool panicked in the fault");
            assert_eq!(error, (probe.cell.fault == Fault::Abort).then_some(ErrorKind::Aborted));
            assert_eq!(probe.visits(Site::CapturesDrop), 1);
        }
        was_woken_unrun
    });
}
