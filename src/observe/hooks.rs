//! The user's hooks, and what they are told.

use std::io;
use std::panic::Location;
use std::time::Duration;

use crate::contain::Contained;
use crate::job::{ContextHook, Origin};
use crate::sync::thread;
use crate::{DumpedJob, ErrorKind, JobId, JoinError, WorkerThread};

type Hook<F> = Option<Contained<Box<F>>>;
type Spawner = dyn Fn(WorkerThread) -> io::Result<thread::JoinHandle<()>> + Send + Sync;
type AfterJob = dyn Fn(&JobInfo, &JobReport) + Send + Sync;
type OnRejection = dyn Fn(&JobInfo, ErrorKind) + Send + Sync;

/// Dropped at termination, which ends any cycle through a pool handle that one of them holds.
#[derive(Default)]
pub(crate) struct WorkerHooks {
    pub(crate) spawner: Hook<Spawner>,
    pub(crate) thread_start: Hook<dyn Fn(usize) + Send + Sync>,
    pub(crate) thread_stop: Hook<dyn Fn(usize) + Send + Sync>,
    pub(crate) before_job: Hook<dyn Fn(&JobInfo) + Send + Sync>,
    pub(crate) after_job: Hook<AfterJob>,
    pub(crate) slow_job: Hook<dyn Fn(&DumpedJob) + Send + Sync>,
    pub(crate) termination: Hook<dyn Fn() + Send + Sync>,
}

/// Kept after termination, since jobs are still refused and handles still dropped then.
#[derive(Default)]
pub(crate) struct CallerHooks {
    pub(crate) rejection: Hook<OnRejection>,
    pub(crate) unawaited_panic: Hook<dyn Fn(JoinError) + Send + Sync>,
    pub(crate) contexts: Vec<ContextHook>,
}

/// Which job a hook is called for.
///
/// ```
/// let pool = offlane::ThreadPoolExecutor::builder().before_job(|job| println!("{job:?}")).build()?;
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct JobInfo {
    pub(crate) id: JobId,
    pub(crate) origin: Origin,
}

impl JobInfo {
    /// The id that the job's handle has.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().before_job(|job| println!("{}", job.id())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn id(&self) -> JobId {
        self.id
    }

    /// The job's [label](crate::JobBuilder::label).
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().before_job(|job| assert_eq!(job.label(), Some("zip"))).build()?;
    /// pool.job().label("zip").submit(|| ()).blocking_join()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn label(&self) -> Option<&str> {
        self.origin.label()
    }

    /// Where the job was submitted.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().before_job(|job| assert_eq!(job.location().file(), file!())).build()?;
    /// pool.submit(|| ()).blocking_join()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn location(&self) -> &'static Location<'static> {
        self.origin.location
    }
}

/// How a job went, for [`after_job`](crate::Builder::after_job).
///
/// ```
/// let (sender, outcomes) = std::sync::mpsc::channel();
/// let pool = offlane::ThreadPoolExecutor::builder().after_job(move |_, report| sender.send(report.outcome).unwrap()).build()?;
/// pool.execute(|| panic!("oops"))?;
/// assert_eq!(outcomes.recv()?, Err(offlane::ErrorKind::Panicked));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct JobReport {
    /// `Ok` if the closure returned, or [`ErrorKind::Panicked`].
    pub outcome: Result<(), ErrorKind>,
    /// From when the job was due until it started.
    pub queue_wait: Duration,
    /// From when it started until now.
    pub run_time: Duration,
}
