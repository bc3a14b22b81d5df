//! A pool of one thread with a probe in every place that takes user code.

use std::convert::Infallible;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use offlane::{
    Builder, CancellationToken, JobBuilder, JobInfo, PendingJob, RejectionPolicy, Stats,
    ThreadPoolExecutor, WorkerLocal,
};

use super::plan::{Cell, End, Site};
use super::probe::{Probe, Token};
use crate::support::{Gate, HOUR, balanced_stats, terminate};

pub const SUBJECT: &str = "subject";

pub const MAX_BYTES: usize = 10;

/// The closures that `Stage::new` gives to the builder, not counting the handler.
pub const HOOKS: usize = 11;

/// How the test steers the hooks.
#[derive(Default)]
pub struct Controls {
    /// Holds other threads back from the subject until its handle has been polled.
    pub polled: Gate,
    pub next_job_is_the_subject: AtomicBool,
    pub refuse_threads: AtomicBool,
    pub delegated: Mutex<Option<PendingJob>>,
}

/// Where the subject goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Pool,
    /// A lane with limits on keys and bytes. The subject has a key, bytes and a far deadline.
    Lane,
}

pub struct Stage {
    /// The pool or its lane.
    pub pool: ThreadPoolExecutor,
    /// The pool, in either case.
    pub threads: ThreadPoolExecutor,
    place: Place,
    pub probe: Arc<Probe>,
    pub controls: Arc<Controls>,
    #[cfg(feature = "tracing")]
    _subscriber: Option<tracing::dispatcher::DefaultGuard>,
}

impl Stage {
    pub fn new(cell: Cell) -> Self {
        Self::at(cell, Place::Pool)
    }

    pub fn at(cell: Cell, place: Place) -> Self {
        let builder = Builder::single().spin(false);
        let probe = Probe::new(cell, builder.weak_pool());
        let controls = Arc::<Controls>::default();
        #[cfg(feature = "tracing")]
        let subscriber = super::subscriber::subscriber(&probe);
        #[cfg(feature = "tracing")]
        let _subscriber = subscriber.as_ref().map(tracing::dispatcher::set_default);

        let (hook, steering) = (probe.token(Site::HookDrop), Arc::clone(&controls));
        let builder = builder.thread_spawner(move |worker| {
            hook.probe().visit(Site::Spawner);
            if steering.refuse_threads.load(SeqCst) {
                return Err(io::Error::other("no threads"));
            }
            #[cfg(feature = "tracing")]
            let subscriber = subscriber.clone();
            thread::Builder::new().spawn(move || {
                #[cfg(feature = "tracing")]
                let _subscriber = subscriber.as_ref().map(tracing::dispatcher::set_default);
                worker.run();
            })
        });
        let builder = with_thread_hooks(builder, &probe, &controls);
        #[cfg(feature = "metrics")]
        let recorder = super::recorder::ProbedRecorder(Arc::clone(&probe));
        #[cfg(feature = "metrics")]
        let _recorder = metrics::set_default_local_recorder(&recorder);
        let (threads, builder) = match place {
            Place::Pool => (None, builder),
            Place::Lane => {
                let threads = builder.build().unwrap();
                // The caller does not run a job whose key has a cap.
                let cap = if cell.end == End::CallerRuns { usize::MAX } else { 1 };
                let lane = threads.lane("lane").max_running_per_key(cap).max_bytes(MAX_BYTES);
                (Some(threads), lane)
            }
        };
        *probe.pool.lock().unwrap() = builder.weak_pool();
        let builder = with_job_hooks(with_limits(builder, cell), &probe, &controls);
        let pool = with_pool_hooks(builder, &probe).build().unwrap();
        if cell.end.is_delegated() {
            // A handler given to the builder outlives its replacement, for a reloaded config.
            pool.reconfigure(|change| change.rejection_policy(handler(&probe, &controls))).unwrap();
        }
        Self {
            threads: threads.unwrap_or_else(|| pool.clone()),
            pool,
            place,
            probe: Arc::clone(&probe),
            controls,
            #[cfg(feature = "tracing")]
            _subscriber,
        }
    }

    pub fn subject_options(&self) -> JobBuilder<'_> {
        let job = self.pool.job().label(SUBJECT);
        match self.place {
            Place::Pool => job,
            Place::Lane => job.key(SUBJECT).bytes(MAX_BYTES).deadline(Instant::now() + HOUR * 2),
        }
    }

    /// Ends the pool, and returns the last snapshot of the subject's place.
    pub fn terminate(&self) -> Stats {
        terminate(&self.pool);
        terminate(&self.threads);
        let stats = balanced_stats(&self.pool);
        assert_eq!((stats.keys, stats.bytes, stats.waiters), (0, 0, 0), "{stats}");
        stats
    }

    pub fn subject(&self) -> impl FnOnce() -> Token + Send + use<> {
        let captures = self.probe.token(Site::CapturesDrop);
        move || {
            let probe = Arc::clone(captures.probe());
            probe.visit(Site::Closure);
            if matches!(probe.cell.site, Site::LocalMake | Site::LocalDrop) {
                use_worker_local(Arc::clone(&probe));
            }
            if probe.cell.end == End::AbortedRunning {
                assert!(!CancellationToken::current().sleep(HOUR));
            }
            // Before the panic: a destructor that panics during another panic aborts the process.
            drop(captures);
            if probe.cell.end.panics() {
                resume_unwind(Box::new(probe.token(Site::PayloadDrop)));
            }
            probe.token(Site::ResultDrop)
        }
    }
}

fn use_worker_local(probe: Arc<Probe>) {
    let local = WorkerLocal::new(move || {
        probe.visit(Site::LocalMake);
        Ok::<_, Infallible>(probe.token(Site::LocalDrop))
    });
    let Ok(()) = local.with(|_| ());
}

fn with_limits(builder: Builder, cell: Cell) -> Builder {
    match cell.end {
        End::Refused => builder.queue_capacity(0),
        End::Discarded => builder.queue_capacity(0).rejection_policy(RejectionPolicy::Discard),
        End::CallerRuns => builder.queue_capacity(0).rejection_policy(RejectionPolicy::CallerRuns),
        End::Evicted => builder.rejection_policy(RejectionPolicy::DiscardOldest),
        End::Shed => builder.shed_load(Duration::from_nanos(1)),
        end if end.is_delegated() => builder.queue_capacity(0),
        _ if cell.site == Site::OnSlowJob => builder.slow_job_threshold(Duration::from_micros(200)),
        _ => builder,
    }
}

/// Keeps the subject for the test to run, drop or move.
fn handler(probe: &Arc<Probe>, controls: &Arc<Controls>) -> RejectionPolicy {
    let (handler, controls) = (probe.token(Site::HandlerDrop), Arc::clone(controls));
    RejectionPolicy::custom(move |_, _, job| {
        if job.label() == Some(SUBJECT) {
            handler.probe().visit(Site::Handler);
            *controls.delegated.lock().unwrap() = Some(job);
        }
    })
}

fn with_job_hooks(builder: Builder, probe: &Arc<Probe>, controls: &Arc<Controls>) -> Builder {
    let for_subject = |site: Site| {
        let hook = probe.token(Site::HookDrop);
        move |job: &JobInfo| {
            if job.label() == Some(SUBJECT) {
                hook.probe().visit(site);
            }
        }
    };
    let (after, rejection) = (for_subject(Site::AfterJob), for_subject(Site::OnRejection));
    let (capture, restore) = (probe.token(Site::HookDrop), probe.token(Site::HookDrop));
    let (polled, controls) = (controls.polled.clone(), Arc::clone(controls));
    let expires = probe.cell.end == End::Expired;
    let test_thread = thread::current().id();
    builder
        .before_job(for_subject(Site::BeforeJob))
        .after_job(move |job, _| after(job))
        .on_rejection(move |job, _| {
            if expires && thread::current().id() != test_thread {
                polled.wait();
            }
            rejection(job);
        })
        .propagate_context(
            move || {
                controls.next_job_is_the_subject.swap(false, SeqCst).then(|| {
                    capture.probe().visit(Site::ContextCapture);
                    capture.probe().token(Site::ContextDrop)
                })
            },
            move |context, job| {
                if context.is_some() {
                    restore.probe().visit(Site::ContextRestore);
                }
                job();
            },
        )
}

fn hook(probe: &Arc<Probe>, site: Site) -> impl Fn() + Send + Sync + use<> {
    let token = probe.token(Site::HookDrop);
    move || token.probe().visit(site)
}

fn with_thread_hooks(builder: Builder, probe: &Arc<Probe>, controls: &Controls) -> Builder {
    let [start, stop] = [Site::OnThreadStart, Site::OnThreadStop].map(|site| hook(probe, site));
    let polled = probe.cell.end.starts_the_worker().then(|| controls.polled.clone());
    builder
        .on_thread_start(move |_| {
            polled.iter().for_each(Gate::wait);
            start();
        })
        .on_thread_stop(move |_| stop())
}

fn with_pool_hooks(builder: Builder, probe: &Arc<Probe>) -> Builder {
    let [slow, unawaited, termination] =
        [Site::OnSlowJob, Site::OnUnawaitedPanic, Site::OnTermination].map(|it| hook(probe, it));
    builder
        .on_slow_job(move |_| slow())
        .on_unawaited_panic(move |_| unawaited())
        .on_termination(termination)
}
