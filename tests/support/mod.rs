//! What tests wait on instead of sleeping: gates, counters and a watchdog.

#![allow(dead_code, reason = "each test binary uses a part")]

pub mod flood;

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use offlane::{ErrorKind, JoinHandle, Stats, ThreadPoolExecutor};

/// Longer than any test: for limits that must not be reached.
pub const HOUR: Duration = Duration::from_secs(3600);

/// How long a test may take before it counts as hung. Mutation runs shorten it.
pub fn patience() -> Duration {
    let seconds = std::env::var("OFFLANE_TEST_PATIENCE").map_or(120, |text| text.parse().unwrap());
    Duration::from_secs(seconds)
}

/// Runs `test` on a thread of its own, so that a hang is a failure with a name.
pub fn watchdog(test: impl FnOnce() + Send + 'static) {
    let name = thread::current().name().unwrap_or("test").to_owned();
    let (finished, has_finished) = mpsc::channel::<()>();
    let body = thread::Builder::new().name(name.clone()).spawn(move || {
        let _finished = finished;
        test();
    });
    let hung = has_finished.recv_timeout(patience()) == Err(mpsc::RecvTimeoutError::Timeout);
    assert!(!hung, "{name} hangs");
    body.unwrap().join().unwrap_or_else(|panic| resume_unwind(panic));
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

/// [`watchdog`] for an async test, on a current-thread runtime.
pub fn watchdog_async(test: impl Future<Output = ()> + Send + 'static) {
    watchdog(|| runtime().block_on(test));
}

/// Polls for what has no event to wait on, such as a thread's retirement.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < patience(), "gave up waiting until {what}");
        thread::sleep(Duration::from_micros(200));
    }
}

#[derive(Default)]
struct GateState {
    arrived: usize,
    passes: usize,
}

/// Holds threads until the test lets them through.
#[derive(Clone, Default)]
pub struct Gate(Arc<(Mutex<GateState>, Condvar)>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Blocks until it is let through.
    pub fn wait(&self) {
        let (state, changed) = &*self.0;
        let mut state = state.lock().unwrap();
        state.arrived += 1;
        changed.notify_all();
        changed.wait_while(state, |state| state.passes == 0).unwrap().passes -= 1;
    }

    /// A job that waits here.
    pub fn job(&self) -> impl FnOnce() + Send + use<> {
        let gate = self.clone();
        move || gate.wait()
    }

    /// Blocks until `count` threads in all have reached the gate.
    pub fn wait_for_arrivals(&self, count: usize) {
        let (state, changed) = &*self.0;
        drop(changed.wait_while(state.lock().unwrap(), |state| state.arrived < count).unwrap());
    }

    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().arrived
    }

    /// Lets `count` more threads through, now or when they come.
    pub fn release(&self, count: usize) {
        let mut state = self.0.0.lock().unwrap();
        state.passes = state.passes.saturating_add(count);
        self.0.1.notify_all();
    }

    pub fn open(&self) {
        self.release(usize::MAX);
    }
}

/// Workers held in jobs. Dropping it lets them go, also when a test fails.
pub struct Occupied {
    pub gate: Gate,
    pub handles: Vec<JoinHandle<()>>,
}

impl Drop for Occupied {
    fn drop(&mut self) {
        self.gate.open();
    }
}

/// Returns once `threads` jobs are running on `pool` and stuck.
pub fn occupy(pool: &ThreadPoolExecutor, threads: usize) -> Occupied {
    let gate = Gate::new();
    let handles = (0..threads).map(|_| pool.try_submit(gate.job()).unwrap()).collect();
    gate.wait_for_arrivals(threads);
    Occupied { gate, handles }
}

#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the count before.
    pub fn bump(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A job that bumps it.
    pub fn job(&self) -> impl FnOnce() + Send + use<> {
        let counter = self.clone();
        move || _ = counter.bump()
    }

    /// A value that bumps it when dropped.
    pub fn on_drop(&self) -> OnDrop {
        OnDrop::new(self.job())
    }
}

/// Runs a closure when dropped.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub fn new(action: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(action)))
    }

    /// A job that owns it, and so drops it whether it runs or not.
    pub fn job(self) -> impl FnOnce() + Send {
        move || drop(self)
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Joins a job that must fail.
#[track_caller]
pub fn error_kind<T>(handle: JoinHandle<T>) -> ErrorKind {
    handle.blocking_join().err().expect("the job gave a value").kind()
}

/// A snapshot, checked against invariant 8.
#[track_caller]
pub fn balanced_stats(pool: &ThreadPoolExecutor) -> Stats {
    let stats = pool.stats();
    assert_eq!(
        stats.submitted,
        (stats.queued + stats.running + stats.suspended) as u64 + stats.finished(),
        "{stats}"
    );
    stats
}

/// Shuts the pool down, joins its threads and returns its last snapshot.
#[track_caller]
pub fn terminate(pool: &ThreadPoolExecutor) -> Stats {
    pool.shutdown();
    assert!(pool.blocking_await_termination(HOUR).unwrap());
    balanced_stats(pool)
}
