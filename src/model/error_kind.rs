//! The kinds of error that a job can end with.

use std::io;

/// Why a job has no value.
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// pool.shutdown();
/// assert_eq!(pool.execute(|| ()).unwrap_err().kind(), offlane::ErrorKind::ShutDown);
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There was no room: the threads and the queue were full, the job's key or its bytes were over
    /// their limit, `auto_shed` expected too long a wait, or too many callers were waiting.
    QueueFull,
    /// The pool was full and its policy is `Discard`.
    Discarded,
    /// A newer job took its place under the `DiscardOldest` policy.
    Evicted,
    /// It ran out of time: its deadline, `max_queue_wait`, `shed_load`, `auto_shed`, or the limit of
    /// `invoke_all` or `invoke_any`.
    Expired,
    /// The pool was shut down.
    ShutDown,
    /// The pool needed a thread for it and could not start one.
    SpawnFailed,
    /// It was aborted before it started.
    Aborted,
    /// It panicked.
    Panicked,
    /// One of a pool's own threads asked to block on that pool, and might have done so for ever.
    WouldDeadlock,
}

/// For code that reports a job's failure as an I/O error, and whose callers look at the kind.
///
/// | `ErrorKind` | `io::ErrorKind` |
/// |---|---|
/// | `QueueFull`, `Discarded`, `Evicted` | `ResourceBusy` |
/// | `Expired` | `TimedOut` |
/// | `ShutDown` | `BrokenPipe` |
/// | `SpawnFailed` | `QuotaExceeded` |
/// | `WouldDeadlock` | `Deadlock` |
/// | `Aborted`, `Panicked` | `Other` |
///
/// None is `WouldBlock` or `Interrupted`, on which readers and writers try again by themselves.
///
/// ```
/// use std::io;
///
/// let pool = offlane::Builder::single().build()?;
/// pool.shutdown();
/// let error = pool.execute(|| ()).map_err(|error| io::Error::new(error.kind().into(), error));
/// assert_eq!(error.unwrap_err().kind(), io::ErrorKind::BrokenPipe);
/// # Ok::<(), offlane::BuildError>(())
/// ```
impl From<ErrorKind> for io::ErrorKind {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::QueueFull | ErrorKind::Discarded | ErrorKind::Evicted => Self::ResourceBusy,
            ErrorKind::Expired => Self::TimedOut,
            ErrorKind::ShutDown => Self::BrokenPipe,
            ErrorKind::SpawnFailed => Self::QuotaExceeded,
            ErrorKind::WouldDeadlock => Self::Deadlock,
            ErrorKind::Aborted | ErrorKind::Panicked => Self::Other,
        }
    }
}
