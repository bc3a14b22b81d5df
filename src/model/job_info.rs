//! What hooks are told about a job.

use std::panic::Location;
use std::time::Duration;

use super::{ErrorKind, JobId, Origin};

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
