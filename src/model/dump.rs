//! Who holds a pool's threads, and who is next.

use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::{JobId, Name};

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
    /// The pool's name, or the lane's.
    pub name: String,
    /// For a lane, its pool's name.
    pub lane_of: Option<String>,
    /// The jobs on a thread, longest running first. A pool's dump has those of its lanes too.
    pub running: Vec<DumpedJob>,
    /// Up to 32 jobs that have not started, in the order in which they would. Among keys that
    /// order is an estimate, since it depends on how long their jobs run.
    pub queued: Vec<DumpedJob>,
    /// How many more wait behind those.
    pub more_queued: usize,
    /// Up to 32 futures that wait for a wake-up, those that have waited longest first.
    pub suspended: Vec<DumpedJob>,
    /// How many more are suspended.
    pub more_suspended: usize,
    /// Up to 8 [keys](crate::JobBuilder::key), those with the most jobs first.
    pub keys: Vec<DumpedKey>,
}

/// One key in a [`Dump`]. The pool keeps only a key's hash, so one of its jobs stands for it.
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// let inner = pool.clone();
/// let key = pool.job().key(42).label("export").submit(move || inner.dump().keys.remove(0)).blocking_join()?;
/// assert_eq!((key.label.as_deref(), key.running, key.queued), (Some("export"), 1, 0));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DumpedKey {
    /// The label of its next job, or else of one that runs.
    pub label: Option<String>,
    /// Where that job was submitted.
    pub location: &'static Location<'static>,
    /// Its jobs that have a thread.
    pub running: usize,
    /// Its jobs and permits that have none.
    pub queued: usize,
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
    /// The name of its lane, if it is in one.
    pub lane: Option<String>,
    /// The name of the thread that runs it; `None` while it is queued.
    pub thread: Option<String>,
    /// How long it has been running or, while queued, how long it has been due.
    pub age: Duration,
    /// For a delayed job, the time until it is due.
    pub due_in: Option<Duration>,
    /// Whether it is a future that waits for a wake-up. Its `age` is how long it has.
    pub is_suspended: bool,
}

impl fmt::Display for DumpedJob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "job {}", self.id)?;
        if let Some(label) = &self.label {
            write!(f, " {label:?}")?;
        }
        if let Some(lane) = &self.lane {
            write!(f, " of lane {lane:?}")?;
        }
        match (&self.thread, self.due_in) {
            (Some(thread), _) => write!(f, " running for {:.1?} on {thread:?}", self.age)?,
            (None, Some(due_in)) => write!(f, " due in {due_in:.1?}")?,
            (None, None) if self.is_suspended => write!(f, " suspended for {:.1?}", self.age)?,
            (None, None) => write!(f, " queued for {:.1?}", self.age)?,
        }
        write!(f, ", from {}", self.location)
    }
}

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waiting = self.queued.len() + self.more_queued;
        let name = Name::new(&self.name, self.lane_of.as_deref());
        write!(f, "{name}: {} running, {waiting} waiting", self.running.len())?;
        if !self.suspended.is_empty() {
            write!(f, ", {} suspended", self.suspended.len() + self.more_suspended)?;
        }
        for job in self.running.iter().chain(&self.queued) {
            write!(f, "\n  {job}")?;
        }
        if self.more_queued > 0 {
            write!(f, "\n  and {} more", self.more_queued)?;
        }
        self.suspended.iter().try_for_each(|job| write!(f, "\n  {job}"))?;
        if self.more_suspended > 0 {
            write!(f, "\n  and {} more", self.more_suspended)?;
        }
        self.keys.iter().try_for_each(|key| write!(f, "\n  {key}"))
    }
}

impl fmt::Display for DumpedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("key")?;
        if let Some(label) = &self.label {
            write!(f, " of {label:?}")?;
        }
        write!(f, ": {} running, {} queued, from {}", self.running, self.queued, self.location)
    }
}
