//! The matrix again, with a future or a stream as the subject.
//!
//! `Site::Closure` is a poll, `Site::CapturesDrop` the subject's destructor, and `Site::ResultDrop`
//! that of an output or an item which nobody took. The subject suspends itself once. Each fault
//! comes once in its first poll, and once after that.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use futures::stream::BoxStream;
use futures::{FutureExt, Stream, StreamExt};
use offlane::ErrorKind;

use super::matrix::{Outcome, add_bystander};
use super::plan::{Cell, End, Fault, Site};
use super::probe::{Probe, Token, muted};
use super::stage::{HOOKS, Place, Stage};
use super::waker::waker;
use crate::support::{Counter, wait_until, watchdog};

/// What happens to the subject while it is suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Then {
    Woken,
    /// After its handle was dropped, which stops a stream.
    WokenUnwatched,
    WokenInShutdown,
    Aborted,
    Stopped,
    #[cfg(feature = "tokio")]
    RuntimeEnds,
}

const THENS: &[Then] = &[
    Then::Woken,
    Then::WokenUnwatched,
    Then::WokenInShutdown,
    Then::Aborted,
    Then::Stopped,
    #[cfg(feature = "tokio")]
    Then::RuntimeEnds,
];

/// Those around each poll. A panic on the way in fails the subject.
const WAY_IN: [Site; 4] = [Site::SpanEnter, Site::ContextRestore, Site::BeforeJob, Site::Closure];
const WAY_OUT: [Site; 2] = [Site::AfterJob, Site::SpanExit];

#[derive(Clone, Copy, Debug)]
struct Case {
    cell: Cell,
    then: Then,
    place: Place,
    is_stream: bool,
    in_first_poll: bool,
}

impl Case {
    fn is_woken(self) -> bool {
        matches!(self.then, Then::Woken | Then::WokenInShutdown)
            || (self.then == Then::WokenUnwatched && !self.is_stream)
    }

    /// Whether it leads through its site. If so, the fault must fire.
    fn exists(self) -> bool {
        let (site, is_watched) = (self.cell.site, self.then != Then::WokenUnwatched);
        let has_no_abort = self.is_stream && self.then == Then::Aborted;
        let has_no_spans = !cfg!(feature = "tracing")
            && matches!(site, Site::SpanEnter | Site::SpanExit | Site::SpanClose);
        let is_reached = match site {
            _ if WAY_IN.contains(&site) || WAY_OUT.contains(&site) => {
                self.in_first_poll || self.is_woken()
            }
            _ if self.in_first_poll => false,
            Site::CapturesDrop | Site::ContextDrop | Site::SpanClose => true,
            Site::WakerClone | Site::WakerDrop => true,
            Site::WakerWake => is_watched,
            Site::ResultDrop => !is_watched && !self.is_stream,
            Site::OnRejection => self.then == Then::Stopped,
            _ => false,
        };
        is_reached && !has_no_abort && !has_no_spans
    }

    /// The error that its reader gets.
    fn error(self) -> Option<ErrorKind> {
        let Cell { site, fault, .. } = self.cell;
        let fails =
            WAY_IN.contains(&site) || (site == Site::CapturesDrop && self.then != Then::Stopped);
        match self.then {
            _ if fault == Fault::Panic && fails => Some(ErrorKind::Panicked),
            Then::Woken | Then::WokenUnwatched | Then::WokenInShutdown => None,
            Then::Stopped => Some(ErrorKind::ShutDown),
            _ => Some(ErrorKind::Aborted),
        }
    }
}

#[test]
fn a_future_bears_every_fault() {
    play_all(false);
}

#[test]
fn a_stream_bears_every_fault() {
    play_all(true);
}

fn play_all(is_stream: bool) {
    use Fault::*;
    watchdog(move || {
        let faults = [Panic, Inspect, Submit, Abort, Reconfigure, Shutdown];
        // `End::Awaited` has the stage build a pool with room, whose worker waits for `polled`.
        let cells = |&site| faults.map(|fault| Cell { site, fault, end: End::Awaited });
        for cell in Site::ALL.iter().flat_map(cells) {
            for (&then, place) in THENS.iter().flat_map(|it| [(it, Place::Pool), (it, Place::Lane)])
            {
                let case = |in_first_poll| Case { cell, then, place, is_stream, in_first_poll };
                for case in [true, false].map(case).into_iter().filter(|case| case.exists()) {
                    // Shown only on a failure, whose case is then the last.
                    println!("{case:?}");
                    play(case);
                }
            }
        }
    });
}

/// Is pending, then gives one item, then ends.
struct Subject {
    token: Token,
    polls: usize,
    waker: Arc<Mutex<Option<Waker>>>,
    made: Counter,
}

impl Stream for Subject {
    type Item = Token;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Token>> {
        self.token.probe().visit(Site::Closure);
        self.polls += 1;
        if self.polls == 1 {
            *self.waker.lock().unwrap() = Some(cx.waker().clone());
            return Poll::Pending;
        }
        let item = || (self.made.bump(), self.token.probe().token(Site::ResultDrop)).1;
        Poll::Ready((self.polls == 2).then(item))
    }
}

impl Future for Subject {
    type Output = Token;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Token> {
        self.poll_next(cx).map(Option::unwrap)
    }
}

struct Reader {
    outcomes: BoxStream<'static, Outcome>,
    seen: Vec<Option<ErrorKind>>,
    /// How many wake-ups had come before its latest poll.
    wakes: usize,
}

impl Reader {
    /// Reads what is there, and says whether that was all.
    fn read(&mut self, probe: &Arc<Probe>) -> bool {
        loop {
            self.wakes = probe.visits(Site::WakerWake);
            let waker = waker(probe);
            let poll = || self.outcomes.poll_next_unpin(&mut Context::from_waker(&waker));
            let polled = catch_unwind(AssertUnwindSafe(poll));
            muted(|| drop(waker));
            match polled {
                Ok(Poll::Ready(Some(it))) => self.seen.push(muted(|| it.err().map(|it| it.kind()))),
                Ok(polled) => return polled.is_ready(),
                // The poller's own waker may unwind into the poller. Nothing else may.
                Err(_) => assert_eq!(probe.cell.site, Site::WakerClone, "polling panicked"),
            }
        }
    }
}

fn play(case: Case) {
    let stage = Stage::at(case.cell, case.place);
    let (pool, probe) = (&stage.pool, Arc::clone(&stage.probe));
    #[cfg(feature = "tokio")]
    let runtime = (case.then == Then::RuntimeEnds).then(crate::support::runtime);
    if case.cell.fault == Fault::Abort {
        add_bystander(&stage);
    }
    let (own_waker, made) = (Arc::default(), Counter::new());
    let token = probe.token(Site::CapturesDrop);
    let subject = Subject { token, polls: 0, waker: Arc::clone(&own_waker), made: made.clone() };
    let spawn = || {
        #[cfg(feature = "tokio")]
        let _entered = runtime.as_ref().map(tokio::runtime::Runtime::enter);
        stage.controls.next_job_is_the_subject.store(true, SeqCst);
        if case.is_stream {
            return (stage.subject_options().stream(subject).boxed(), None);
        }
        let handle = stage.subject_options().spawn(subject);
        let abort = handle.abort_handle();
        (handle.into_stream().boxed(), Some(abort))
    };
    #[cfg(feature = "tracing")]
    let spawn = || super::subscriber::in_subject_span(spawn);
    let (outcomes, abort) = spawn();
    probe.armed.store(case.in_first_poll, SeqCst);
    stage.controls.polled.open();
    wait_until("it is suspended or has failed", || {
        let stats = pool.stats();
        stats.suspended == stats.futures
    });

    probe.armed.store(true, SeqCst);
    let mut reader = Reader { outcomes, seen: Vec::new(), wakes: 0 };
    // The second waker replaces the first.
    let mut has_ended = reader.read(&probe) || reader.read(&probe);
    let reader = Some(reader).filter(|_| case.then != Then::WokenUnwatched);
    match case.then {
        Then::Woken | Then::WokenUnwatched => {}
        Then::WokenInShutdown => pool.shutdown(),
        Then::Aborted => abort.iter().for_each(|it| it.abort()),
        Then::Stopped => drop(pool.shutdown_now()),
        #[cfg(feature = "tokio")]
        Then::RuntimeEnds => drop(runtime),
    }
    own_waker.lock().unwrap().iter().for_each(Waker::wake_by_ref);
    if let Some(mut reader) = reader {
        // It polls only after a wake-up, so a lost one is a hang.
        while !has_ended {
            probe.wait_for(Site::WakerWake, reader.wakes + 1);
            has_ended = reader.read(&probe);
        }
        // A stream's item comes before a panic of its destructor.
        let items = if case.is_stream { made.get() } else { usize::from(case.error().is_none()) };
        let expected = std::iter::repeat_n(None, items).chain(case.error().map(Some));
        assert_eq!(reader.seen, Vec::from_iter(expected));
    }

    wait_until("the fault has fired", || probe.carried_out.load(SeqCst));
    let works = pool.job().bypass_queue_limit().submit(|| ()).blocking_join();
    assert!(works.is_ok() || pool.is_shutdown());
    let stats = stage.terminate();
    assert_eq!((stats.futures, stats.suspended, stats.threads), (0, 0, 0), "{stats}");
    assert!(
        made.get() == usize::from(case.is_woken()) || case.error() == Some(ErrorKind::Panicked)
    );
    probe.targets.lock().unwrap().clear();
    probe.others.lock().unwrap().clear();
    drop((stage, abort));
    // The subject's waker is still here, and must keep none of this.
    probe.wait_for(Site::HookDrop, HOOKS);
    let drops = [Site::CapturesDrop, Site::ContextDrop, Site::ResultDrop];
    assert_eq!(drops.map(|site| probe.visits(site)), [1, 1, made.get()]);
}
