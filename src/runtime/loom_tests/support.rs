//! What the models share.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use loom::sync::mpsc;

use crate::base::clock::{Clock, NEVER, ticks};
use crate::base::parker::Parker;
use crate::{Builder, ErrorKind, JoinError, JoinHandle, Stats, ThreadPoolExecutor};

pub(super) const MINUTE: Duration = Duration::from_secs(60);

/// Runs `scenario` under the schedules that switch away from a runnable thread up to `preemptions`
/// times. One more costs about ten times as much, so the longer scenarios take 2 and the rest 3.
pub(super) fn model(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(scenario);
}

/// Checks that the executions end in each of the `expected` ways, and in no other. This shows that
/// the search reaches both sides of a race.
pub(super) fn model_outcomes<T: std::fmt::Debug + PartialEq + Send + 'static>(
    preemptions: usize,
    expected: &[T],
    scenario: impl Fn() -> T + Send + Sync + 'static,
) {
    let seen = Arc::new(std::sync::Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    model(preemptions, move || {
        let outcome = scenario();
        let mut seen = record.lock().unwrap();
        if !seen.contains(&outcome) {
            seen.push(outcome);
        }
    });
    let seen = seen.lock().unwrap();
    let same = seen.len() == expected.len() && expected.iter().all(|one| seen.contains(one));
    assert!(same, "expected {expected:?}, saw {seen:?}");
}

pub(super) fn build(builder: Builder) -> ThreadPoolExecutor {
    builder.spin(false).build().unwrap()
}

/// Runs `action` on another thread.
pub(super) fn beside<T: 'static>(
    pool: &ThreadPoolExecutor,
    action: impl FnOnce(&ThreadPoolExecutor) -> T + 'static,
) -> loom::thread::JoinHandle<T> {
    let pool = pool.clone();
    loom::thread::spawn(move || action(&pool))
}

/// loom's waits never time out, so this moves the clock and has the pool's threads look at it.
pub(super) fn advance(pool: &ThreadPoolExecutor, span: Duration) {
    let shared = &pool.pool().shared;
    shared.clock.injected.fetch_add(ticks(span), Ordering::SeqCst);
    for slot in shared.registry.slots() {
        slot.parker.recheck();
    }
    shared.timer_parker.recheck();
}

/// Shuts the pool down, joins its threads, and checks that every job is accounted for.
pub(super) fn finish(pool: &ThreadPoolExecutor) -> Stats {
    pool.shutdown();
    assert!(pool.blocking_await_termination(Duration::MAX).unwrap());
    let stats = pool.stats();
    assert_eq!((stats.threads, stats.running, stats.queued), (0, 0, 0));
    assert_eq!(stats.submitted, stats.finished(), "{stats}");
    stats
}

/// Submits a job that keeps a worker until the returned function is called.
pub(super) fn occupy(pool: &ThreadPoolExecutor) -> impl FnOnce() + use<> {
    let (release, gate) = mpsc::channel();
    pool.execute(move || gate.recv().unwrap()).unwrap();
    move || release.send(()).unwrap()
}

pub(super) fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let poll = |waker: &Waker| future.as_mut().poll(&mut Context::from_waker(waker));
    Parker::block_on(&Clock::default(), NEVER, poll).unwrap()
}

/// Polls with a waker that wakes nobody.
pub(super) fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

pub(super) type Outcome = Result<(), ErrorKind>;

pub(super) fn outcome<T>(result: Result<T, JoinError>) -> Outcome {
    result.map(drop).map_err(|error| error.kind())
}

/// Hidden from loom, so that counting orders nothing and adds no branches.
#[derive(Clone, Default)]
pub(super) struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the count before.
    pub(super) fn add(&self) -> usize {
        self.0.fetch_add(1, Ordering::Relaxed)
    }

    pub(super) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

pub(super) struct CountsDrop(Counter);

impl Drop for CountsDrop {
    fn drop(&mut self) {
        self.0.add();
    }
}

/// Follows one job's closure and result.
#[derive(Clone, Default)]
pub(super) struct Tally {
    runs: Counter,
    closure_drops: Counter,
    result_drops: Counter,
}

impl Tally {
    pub(super) fn job(&self) -> impl FnOnce() -> CountsDrop + Send + use<> {
        let (tally, capture) = (self.clone(), CountsDrop(self.closure_drops.clone()));
        move || {
            drop(capture);
            tally.runs.add();
            CountsDrop(tally.result_drops)
        }
    }

    pub(super) fn has_run(&self) -> bool {
        self.runs.get() > 0
    }

    /// Invariants 1 and 2.
    pub(super) fn assert_settled(&self, ran: bool) {
        let counts = (self.runs.get(), self.closure_drops.get(), self.result_drops.get());
        assert_eq!(counts, (usize::from(ran), 1, usize::from(ran)));
    }

    /// Waits for the job, and checks the counts against what its handle gives.
    pub(super) fn join(&self, handle: JoinHandle<CountsDrop>) -> Outcome {
        let outcome = outcome(handle.blocking_join());
        self.assert_settled(outcome.is_ok());
        outcome
    }
}

/// Submits a counted job and waits for it.
pub(super) fn run_one(pool: &ThreadPoolExecutor) -> Outcome {
    let tally = Tally::default();
    tally.join(pool.submit(tally.job()))
}
