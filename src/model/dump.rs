//! Who holds a pool's threads, and who is next.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::JobId;

/// The running jobs and the head of the queue, from [`dump`](crate::ThreadPoolExecutor::dump).
///
/// ```
/// let pool = offlane::Builder::single().name("mail").build()?;
/// let digest = pool.job().label("digest").delay(std::time::Duration::from_secs(3600)).submit(|| ());
/// let dump = pool.dump();
/// assert_eq!(dump.queued[0].id, digest.id());
/// assert!(dump.to_string().starts_with(r#"pool "mail": 0 running, 1 waiting"#));
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dump {
    /// The pool's name.
    pub name: String,
    /// The jobs on a thread, longest running first.
    pub running: Vec<DumpedJob>,
    /// Up to 32 jobs that have not started, in the order in which they would.
    pub queued: Vec<DumpedJob>,
    /// How many more wait behind those.
    pub more_queued: usize,
}

/// One job in a [`Dump`], or one that passed the slow-job threshold.
///
/// ```
/// let pool = offlane::Builder::single().name("db").build()?;
/// let inner = pool.clone();
/// let job = pool.job().label("vacuum").submit(move || inner.dump().running.remove(0)).blocking_join()?;
/// assert_eq!((job.label.as_deref(), job.thread.as_deref()), (Some("vacuum"), Some("db-0")));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DumpedJob {
    /// The id that its handle has.
    pub id: JobId,
    /// Its label.
    pub label: Option<String>,
    /// Where it was submitted.
    pub location: &'static Location<'static>,
    /// The name of the thread that runs it; `None` while it is queued.
    pub thread: Option<String>,
    /// How long it has been running or, while queued, how long it has been due.
    pub age: Duration,
    /// For a delayed job, the time until it is due.
    pub due_in: Option<Duration>,
}

impl fmt::Display for DumpedJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {}", self.id)?;
        if let Some(label) = &self.label {
            write!(f, " {label:?}")?;
        }
        match (&self.thread, self.due_in) {
            (Some(thread), _) => write!(f, " running for {:.1?} on {thread:?}", self.age)?,
            (None, Some(due_in)) => write!(f, " due in {due_in:.1?}")?,
            (None, None) => write!(f, " queued for {:.1?}", self.age)?,
        }
        write!(f, ", from {}", self.location)
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waiting = self.queued.len() + self.more_queued;
        write!(f, "pool {:?}: {} running, {waiting} waiting", self.name, self.running.len())?;
        for job in self.running.iter().chain(&self.queued) {
            write!(f, "\n  {job}")?;
        }
        if self.more_queued > 0 {
            write!(f, "\n  and {} more", self.more_queued)?;
        }
        Ok(())
    }
}
