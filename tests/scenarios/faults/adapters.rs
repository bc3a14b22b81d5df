//! The matrix for adapters: each site and fault, in each adapter, with each kind of consumer.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::executor::block_on_stream;
use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use offlane::{ErrorKind, InvokeAnyError, JobBuilder, JobSet, JoinError, Schedule};

use super::plan::{Cell, End, Fault, Site};
use super::probe::{Probe, Token, muted};
use super::stage::{HOOKS, Place, SUBJECT, Stage};
use super::waker::waker;
use crate::support::{Counter, HOUR, occupy, wait_until, watchdog};

const ITEMS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Adapter {
    Batch,
    Ordered,
    Unordered,
    Series,
    InvokeAll,
    InvokeAny,
    JobSet,
    #[cfg(feature = "tower")]
    Tower,
}

/// Each has polled once, while the pool was busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Consumer {
    ReadsOn,
    StopsPolling,
    Leaves,
}

const SITES: [Site; 11] = [
    Site::Closure,
    Site::CapturesDrop,
    Site::ResultDrop,
    Site::WakerClone,
    Site::WakerWake,
    Site::WakerDrop,
    Site::BeforeJob,
    Site::AfterJob,
    Site::ContextCapture,
    Site::ContextRestore,
    Site::ContextDrop,
];

const FAULTS: [Fault; 6] = [
    Fault::Panic,
    Fault::Inspect,
    Fault::Submit,
    Fault::Abort,
    Fault::Reconfigure,
    Fault::Shutdown,
];

#[test]
fn batches() {
    play_all(Adapter::Batch);
}

#[test]
fn ordered_streams() {
    play_all(Adapter::Ordered);
}

#[test]
fn unordered_streams() {
    play_all(Adapter::Unordered);
}

#[test]
fn series() {
    play_all(Adapter::Series);
}

#[test]
fn invoke_all() {
    play_all(Adapter::InvokeAll);
}

#[test]
fn invoke_any() {
    play_all(Adapter::InvokeAny);
}

#[test]
fn job_sets() {
    play_all(Adapter::JobSet);
}

#[cfg(feature = "tower")]
#[test]
fn tower_services() {
    play_all(Adapter::Tower);
}

fn play_all(adapter: Adapter) {
    for (site, fault) in SITES.into_iter().flat_map(|site| FAULTS.map(|fault| (site, fault))) {
        let cell = Cell { site, fault, end: End::Awaited };
        watchdog(move || play_with_each_consumer(adapter, cell));
    }
}

fn play_with_each_consumer(adapter: Adapter, cell: Cell) {
    for consumer in [Consumer::ReadsOn, Consumer::StopsPolling, Consumer::Leaves] {
        for (place, capacity, spin) in
            [(Place::Pool, 1, true), (Place::Pool, 16, false), (Place::Lane, 1, false)]
        {
            // Shown on failure, where the last line names the cell.
            println!("{:?}, {:?}, {consumer:?}, {place:?} of {capacity}", cell.site, cell.fault);
            let stage = Stage::at(cell, place);
            stage.controls.polled.open();
            stage.pool.reconfigure(|to| to.queue_capacity(capacity)).unwrap();
            spin.then(|| stage.pool.reconfigure(|to| to.spin(true)).unwrap());
            play(stage, adapter, consumer);
        }
    }
}

/// Makes the items and the results, and counts them.
#[derive(Clone)]
struct Supply {
    probe: Arc<Probe>,
    items: Counter,
    results: Counter,
}

impl Supply {
    fn item(&self) -> Token {
        self.items.bump();
        self.probe.token(Site::CapturesDrop)
    }

    fn work(&self, item: Token) -> Token {
        // First: a destructor that panics during another panic aborts the process.
        drop(item);
        self.probe.visit(Site::Closure);
        self.results.bump();
        self.probe.token(Site::ResultDrop)
    }

    fn job(&self) -> impl FnOnce() -> Token + Send + use<> {
        let (supply, item) = (self.clone(), self.item());
        move || supply.work(item)
    }

    fn function(&self) -> impl Fn(Token) -> Token + Send + Sync + use<> {
        let supply = self.clone();
        move |item| supply.work(item)
    }

    fn source(&self) -> LocalBoxStream<'static, Token> {
        let supply = self.clone();
        stream::repeat_with(move || supply.item()).take(ITEMS).boxed_local()
    }
}

type Outcome = Result<(), ErrorKind>;

fn read<T>(result: Result<T, JoinError>) -> Outcome {
    muted(|| result.map(drop).map_err(|error| error.kind()))
}

/// Starts the adapter, and gives its results as a stream.
fn start(
    adapter: Adapter,
    job: JobBuilder<'_>,
    supply: &Supply,
) -> LocalBoxStream<'static, Outcome> {
    let targets = &supply.probe.targets;
    let jobs = || Vec::from_iter((0..ITEMS).map(|_| supply.job()));
    match adapter {
        Adapter::Batch => {
            // The fault's own job may have taken the last place.
            let batch =
                job.wait_for_room().map((0..ITEMS).map(|_| supply.item()), supply.function());
            batch.map(read).into_stream().boxed_local()
        }
        Adapter::Ordered => {
            job.map_stream(supply.source(), supply.function()).map(read).boxed_local()
        }
        Adapter::Unordered => {
            job.map_stream(supply.source(), supply.function()).unordered().map(read).boxed_local()
        }
        Adapter::Series => {
            let (own, schedule) =
                (supply.clone(), Schedule::fixed_delay(Duration::from_micros(50)));
            let series = job.repeat(schedule, move || own.work(own.item())).unwrap();
            targets.lock().unwrap().push(series.abort_handle());
            // The fault's own job may have the next run's place.
            let is_a_run = |run: &Outcome| std::future::ready(*run != Err(ErrorKind::QueueFull));
            series.map(read).filter(is_a_run).take(ITEMS).boxed_local()
        }
        Adapter::InvokeAll => {
            let all = job.invoke_all(jobs(), HOUR);
            let all =
                all.map(|results| stream::iter(Vec::from_iter(results.into_iter().map(read))));
            all.flatten_stream().boxed_local()
        }
        Adapter::InvokeAny => {
            let any = job.invoke_any(jobs().into_iter().map(|job| || Ok::<_, ()>(job())), HOUR);
            let unpack = |error| match error {
                InvokeAnyError::Join(error) => error,
                other => panic!("{other:?}"),
            };
            any.map(move |result| read(result.map_err(unpack))).into_stream().boxed_local()
        }
        Adapter::JobSet => {
            let mut set = JobSet::new();
            for closure in jobs() {
                let target = set.insert(job.clone().wait_for_room().submit(closure));
                targets.lock().unwrap().push(target);
            }
            set.map(read).boxed_local()
        }
        #[cfg(feature = "tower")]
        Adapter::Tower => {
            use tower::{Layer, ServiceExt};
            let (service, supply) = (job.into_layer().layer(supply.function()), supply.clone());
            // Each request is made once its service is ready, so that only the pool ever drops one.
            let request = move |_| {
                let supply = supply.clone();
                service.clone().map_request(move |()| supply.item()).oneshot(()).map(read)
            };
            stream::iter(0..ITEMS).map(request).buffer_unordered(ITEMS).boxed_local()
        }
    }
}

fn play(stage: Stage, adapter: Adapter, consumer: Consumer) {
    let (pool, probe) = (&stage.pool, Arc::clone(&stage.probe));
    let Cell { site, fault, .. } = probe.cell;
    let supply =
        Supply { probe: Arc::clone(&probe), items: Counter::new(), results: Counter::new() };
    let busy = occupy(pool, 1);
    probe.armed.store(true, SeqCst);
    stage.controls.next_job_is_the_subject.store(true, SeqCst);
    let mut results = Some(start(adapter, pool.job().label(SUBJECT), &supply));

    let waker = waker(&probe);
    let poll = || results.as_mut().unwrap().poll_next_unpin(&mut Context::from_waker(&waker));
    let polled = catch_unwind(AssertUnwindSafe(poll));
    muted(|| drop(waker));
    // The poller's own waker may unwind into the poller. Nothing else may.
    let is_own_waker = matches!(site, Site::WakerClone | Site::WakerDrop | Site::WakerWake);
    assert!(polled.is_ok() || is_own_waker, "polling panicked");
    let consumer = if polled.is_ok() { consumer } else { Consumer::Leaves };
    if consumer == Consumer::Leaves {
        let left = catch_unwind(AssertUnwindSafe(|| results = None));
        assert!(left.is_ok() || is_own_waker, "dropping panicked");
    }
    drop(busy);

    // Invariant 11: whatever the consumer does, the pool serves others.
    if consumer != Consumer::ReadsOn {
        for _ in 0..3 {
            let served = read(pool.blocking_submit_wait(|| ()));
            assert!(served.is_ok() || (served == Err(ErrorKind::ShutDown) && pool.is_shutdown()));
        }
    } else {
        if site == Site::WakerWake && polled.as_ref().is_ok_and(Poll::is_pending) {
            probe.wait_for(Site::WakerWake, 1);
        }
        let (first, mut rest) = (polled.unwrap(), results.take().unwrap());
        let mut outcomes = Vec::new();
        if let Poll::Ready(first) = first {
            outcomes.extend(first);
        }
        let reads = catch_unwind(AssertUnwindSafe(|| outcomes.extend(block_on_stream(&mut rest))));
        if reads.is_ok() {
            check_outcomes(adapter, probe.cell, &outcomes);
        }
        assert!(reads.is_ok() || is_own_waker, "reading panicked");
        results = Some(rest);
    }

    let stats = stage.terminate();
    let levels = [stats.threads, stats.running, stats.queued, stats.reserved, stats.waiters];
    assert_eq!(levels, [0; 5], "{stats}");
    let dropped = catch_unwind(AssertUnwindSafe(|| drop(results)));
    assert!(dropped.is_ok() || is_own_waker, "dropping panicked");
    // A result that is read is dropped by the test, and a waker may outlast a finished stream.
    let must_fire = consumer == Consumer::ReadsOn && site != Site::ResultDrop;
    assert!(probe.carried_out.load(SeqCst) || !must_fire || site == Site::WakerDrop, "{fault:?}");
    probe.armed.store(false, SeqCst);
    probe.targets.lock().unwrap().clear();
    probe.others.lock().unwrap().clear();
    drop(stage);
    wait_until("the pool is freed", || probe.visits(Site::HookDrop) == HOOKS);
    let drops = [Site::CapturesDrop, Site::ResultDrop].map(|site| probe.visits(site));
    assert_eq!(drops, [supply.items.get(), supply.results.get()]);
}

/// What a consumer that reads to the end must get.
fn check_outcomes(adapter: Adapter, Cell { site, fault, .. }: Cell, outcomes: &[Outcome]) {
    let fails_a_job = [Site::Closure, Site::CapturesDrop, Site::BeforeJob].contains(&site)
        || [Site::ContextCapture, Site::ContextRestore].contains(&site);
    let allowed = match fault {
        Fault::Panic => Some(ErrorKind::Panicked).filter(|_| fails_a_job),
        Fault::Abort if matches!(adapter, Adapter::JobSet | Adapter::Series) => {
            Some(ErrorKind::Aborted)
        }
        Fault::Shutdown => Some(ErrorKind::ShutDown),
        _ => None,
    };
    let errors = Vec::from_iter(outcomes.iter().filter_map(|outcome| outcome.err()));
    assert!(errors.iter().all(|&error| Some(error) == allowed), "{outcomes:?}");
    if fault == Fault::Panic {
        // Another attempt succeeds, and a series' own context is not that of any run.
        let is_spared = adapter == Adapter::InvokeAny
            || (adapter == Adapter::Series
                && matches!(site, Site::ContextCapture | Site::ContextRestore));
        assert_eq!(errors.len(), usize::from(fails_a_job && !is_spared), "{outcomes:?}");
    }
    match adapter {
        Adapter::Batch | Adapter::InvokeAny => assert_eq!(outcomes.len(), 1),
        Adapter::Series if allowed.is_some() => {}
        _ => assert_eq!(outcomes.len(), ITEMS),
    }
}
