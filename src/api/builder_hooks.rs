//! The builder's hooks and thread factory.

use std::io;
use std::sync::Arc;

use super::Builder;
use crate::base::contain::Contained;
use crate::base::sync::thread;
use crate::model::{DumpedJob, ErrorKind, JobInfo, JobReport, JoinError};
use crate::runtime::WorkerThread;
use crate::task::context_hook;

impl Builder {
    /// Starts worker threads with `spawner` instead of std's. It must run
    /// [`WorkerThread::run`] on a new thread and return that thread's handle. An error, a panic,
    /// dropping the worker or running it on the calling thread all count as a refused thread.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder()
    ///     .thread_spawner(|worker| {
    ///         let name = format!("img{}", worker.index());
    ///         std::thread::Builder::new().name(name).spawn(move || worker.run())
    ///     })
    ///     .build()?;
    /// let thread = pool.submit(|| std::thread::current().name().map(String::from)).blocking_join()?;
    /// assert_eq!(thread.as_deref(), Some("img0"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn thread_spawner(
        mut self,
        spawner: impl Fn(WorkerThread) -> io::Result<thread::JoinHandle<()>> + Send + Sync + 'static,
    ) -> Self {
        self.draft.hooks.threads.spawner = Some(Contained::new(Arc::new(spawner)));
        self
    }

    /// Runs on each new worker before its first job, with the worker's index: the lowest that is
    /// not in use. Set niceness or affinity here; otherwise a thread inherits them from whichever
    /// thread caused it to start. A panic counts as a refused thread.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().on_thread_start(|index| println!("worker {index} is up")).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn on_thread_start(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.draft.hooks.threads.start = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Runs on each worker as it exits, after its [`WorkerLocal`](crate::WorkerLocal) values are
    /// dropped, unless its start hook panicked.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().on_thread_stop(|index| println!("worker {index} is down")).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn on_thread_stop(mut self, hook: impl Fn(usize) + Send + Sync + 'static) -> Self {
        self.draft.hooks.threads.stop = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Runs before each job, on the job's thread and in its context. If it panics, the job does
    /// not run and its handle gives that panic.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().before_job(|job| println!("starting {}", job.id())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn before_job(mut self, hook: impl Fn(&JobInfo) + Send + Sync + 'static) -> Self {
        self.draft.hooks.group.job.before = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Runs once after each job that started, before its handle resolves. If it panics, the job
    /// keeps its result.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder()
    ///     .after_job(|job, report| println!("{}: {:?} after {:?}", job.id(), report.outcome, report.run_time))
    ///     .build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn after_job(
        mut self,
        hook: impl Fn(&JobInfo, &JobReport) + Send + Sync + 'static,
    ) -> Self {
        self.draft.hooks.group.job.after = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Runs for each job that the pool refuses, evicts, lets expire or cannot find a thread for,
    /// before the job's handle resolves and before the policy acts on it.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder()
    ///     .on_rejection(|job, reason| eprintln!("{reason:?} at {}", job.location()))
    ///     .build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn on_rejection(
        mut self,
        hook: impl Fn(&JobInfo, ErrorKind) + Send + Sync + 'static,
    ) -> Self {
        self.draft.hooks.rejection = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Receives each panic that no handle will deliver: from `execute`, or from a job whose handle
    /// was dropped unread.
    ///
    /// ```
    /// let (sender, panics) = std::sync::mpsc::channel();
    /// let pool = offlane::ThreadPoolExecutor::builder()
    ///     .on_unawaited_panic(move |error| sender.send(error.to_string()).unwrap())
    ///     .build()?;
    /// pool.execute(|| panic!("disk on fire"))?;
    /// assert!(panics.recv()?.contains("disk on fire"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_unawaited_panic(mut self, hook: impl Fn(JoinError) + Send + Sync + 'static) -> Self {
        self.draft.hooks.unawaited_panic = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Runs once for each job that passes [`slow_job_threshold`](Self::slow_job_threshold), on the
    /// pool's timer thread. Keep it short: delays and deadlines wait for it.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder()
    ///     .slow_job_threshold(std::time::Duration::from_secs(5))
    ///     .on_slow_job(|job| eprintln!("still running: {job}"))
    ///     .build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn on_slow_job(mut self, hook: impl Fn(&DumpedJob) + Send + Sync + 'static) -> Self {
        self.draft.hooks.group.slow_job = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Runs once, when a pool that is shut down has no jobs and no workers left, on the thread that
    /// got it there. The pool is terminated after it returns or panics. A pool terminates after its
    /// lanes, so they do not inherit this hook.
    ///
    /// ```
    /// let (sender, done) = std::sync::mpsc::channel();
    /// let pool = offlane::ThreadPoolExecutor::builder().on_termination(move || sender.send(()).unwrap()).build()?;
    /// drop(pool);
    /// done.recv()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_termination(mut self, hook: impl Fn() + Send + Sync + 'static) -> Self {
        self.draft.hooks.group.termination = Some(Contained::new(Arc::new(hook)));
        self
    }

    /// Carries a context of your own from the submitter to the job. `capture` runs on the
    /// submitting thread. `restore` runs on the job's thread with the captured value, and must call
    /// the job once. Each call adds a context; the first is outermost. A lane's are added to its pool's.
    ///
    /// If either panics before the job has run, the job's handle gives that panic.
    ///
    /// ```
    /// tokio::task_local!(static TENANT: u32);
    ///
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let pool = offlane::ThreadPoolExecutor::builder()
    ///     .propagate_context(
    ///         || TENANT.try_with(|tenant| *tenant).ok(),
    ///         |tenant, job| match tenant {
    ///             Some(tenant) => TENANT.sync_scope(*tenant, job),
    ///             None => job(),
    ///         },
    ///     )
    ///     .build()?;
    /// let seen = TENANT.scope(7, async { pool.submit(|| TENANT.get()).await }).await?;
    /// assert_eq!(seen, 7);
    /// # Ok(()) }
    /// ```
    pub fn propagate_context<C: Send + 'static>(
        mut self,
        capture: impl Fn() -> C + Send + Sync + 'static,
        restore: impl Fn(&C, &mut dyn FnMut()) + Send + Sync + 'static,
    ) -> Self {
        self.draft.hooks.contexts.push(context_hook(capture, restore));
        self
    }
}
