//! The errors that users see.

use std::any::Any;
use std::error::Error;
use std::sync::{Arc, PoisonError};
use std::{fmt, io};

use super::{Cause, ErrorKind, JobId, Name};

/// A job's failure to give a value. Its text names the pool and the limit that was hit.
///
/// Exactly one of [`is_panic`](Self::is_panic) and [`is_cancelled`](Self::is_cancelled) is true, as
/// with tokio's error, from which this one converts.
///
/// ```
/// let pool = offlane::Builder::cached(1).name("thumbs").build()?;
/// let (release, gate) = std::sync::mpsc::channel::<()>();
/// let _busy = pool.submit(move || gate.recv());
///
/// let error = pool.submit(|| ()).blocking_join().unwrap_err();
/// assert!(error.is_rejected());
/// assert_eq!(error.to_string(), r#"pool "thumbs" is full: 1 of 1 threads busy, 0 of 0 jobs queued"#);
/// # Ok::<(), offlane::BuildError>(())
/// ```
pub struct JoinError {
    id: JobId,
    pool: Arc<Name>,
    cause: Cause,
}

impl JoinError {
    pub(crate) fn new(id: JobId, pool: &Arc<Name>, cause: Cause) -> Self {
        Self { id, pool: Arc::clone(pool), cause }
    }

    /// What happened.
    ///
    /// ```
    /// let error = offlane::spawn_blocking(|| panic!()).blocking_join().unwrap_err();
    /// assert_eq!(error.kind(), offlane::ErrorKind::Panicked);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    /// Whether the pool turned the job away, so that it is safe to submit again.
    ///
    /// That is every kind but `Aborted`, `Panicked` and `WouldDeadlock`. The time limit of
    /// `invoke_all` and `invoke_any` is no rejection either, since the job may have been running.
    /// Nor is the error of a batch or a future that had started.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.shutdown();
    /// assert!(pool.submit(|| ()).blocking_join().unwrap_err().is_rejected());
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn is_rejected(&self) -> bool {
        !matches!(
            self.cause,
            Cause::Aborted
                | Cause::Panicked(_)
                | Cause::WouldDeadlock
                | Cause::TimeLimit(_)
                | Cause::CutShort(_)
                | Cause::Interrupted(_)
        )
    }

    /// Whether the pool turned the job away for want of room or time, so that a later retry or a
    /// 503 fits.
    ///
    /// That is a [rejection](Self::is_rejected) of the kind `QueueFull`, `Discarded`, `Evicted` or
    /// `Expired`. Shutdown is not overload, and neither is a thread that the OS refused.
    ///
    /// ```
    /// let pool = offlane::Builder::cached(1).build()?;
    /// let _permit = pool.blocking_reserve()?;
    /// assert!(pool.execute(|| ()).unwrap_err().is_overloaded());
    /// pool.shutdown();
    /// assert!(!pool.execute(|| ()).unwrap_err().is_overloaded());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn is_overloaded(&self) -> bool {
        use ErrorKind::{Discarded, Evicted, Expired, QueueFull};

        self.is_rejected() && matches!(self.kind(), QueueFull | Discarded | Evicted | Expired)
    }

    /// Whether this is anything but a panic.
    ///
    /// ```
    /// let job = offlane::default_pool().job().delay(std::time::Duration::MAX).submit(|| ());
    /// job.abort();
    /// assert!(job.blocking_join().unwrap_err().is_cancelled());
    /// ```
    pub fn is_cancelled(&self) -> bool {
        !self.is_panic()
    }

    /// Whether the job panicked.
    ///
    /// ```
    /// assert!(offlane::spawn_blocking(|| panic!()).blocking_join().unwrap_err().is_panic());
    /// ```
    pub fn is_panic(&self) -> bool {
        matches!(self.cause, Cause::Panicked(_))
    }

    /// The panic's payload, for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    ///
    /// If the job did not panic.
    ///
    /// ```
    /// let error = offlane::spawn_blocking(|| panic!("boom")).blocking_join().unwrap_err();
    /// assert_eq!(error.into_panic().downcast_ref(), Some(&"boom"));
    /// ```
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send + 'static> {
        match self.try_into_panic() {
            Ok(payload) => payload,
            Err(error) => panic!("`JoinError` is not a panic: {error}"),
        }
    }

    /// The panic's payload.
    ///
    /// # Errors
    ///
    /// Gives the error back if the job did not panic.
    ///
    /// ```
    /// let error = offlane::spawn_blocking(|| std::panic::panic_any(7)).blocking_join().unwrap_err();
    /// assert_eq!(error.try_into_panic().unwrap().downcast_ref(), Some(&7));
    /// ```
    pub fn try_into_panic(self) -> Result<Box<dyn Any + Send + 'static>, Self> {
        match self.cause {
            Cause::Panicked(payload) => {
                Ok(payload.into_inner().unwrap_or_else(PoisonError::into_inner))
            }
            _ => Err(self),
        }
    }

    /// The job's id. An error that belongs to no job, or that came from tokio, has an unused one.
    ///
    /// ```
    /// let job = offlane::spawn_blocking(|| panic!());
    /// let id = job.id();
    /// assert_eq!(job.blocking_join().unwrap_err().id(), id);
    /// ```
    pub fn id(&self) -> JobId {
        self.id
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.describe(self.id, &self.pool, f)
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError::{:?}({self})", self.kind())
    }
}

impl Error for JoinError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match &self.cause {
            Cause::SpawnFailed(error) => Some(&**error),
            _ => None,
        }
    }
}

/// The kind is `Other`, as with tokio's error. [`ErrorKind`] converts to a closer one.
impl From<JoinError> for io::Error {
    fn from(error: JoinError) -> Self {
        Self::other(error)
    }
}

/// A cancelled task becomes `Aborted`. The text names the pool `tokio`.
#[cfg(feature = "tokio")]
impl From<tokio::task::JoinError> for JoinError {
    fn from(error: tokio::task::JoinError) -> Self {
        let cause = error.try_into_panic().map_or(Cause::Aborted, Cause::panicked);
        Self { id: JobId::next(), pool: Arc::new(Name::new("tokio", None)), cause }
    }
}

/// A refusal from [`try_submit`](crate::ThreadPoolExecutor::try_submit), with the closure.
/// It converts into a [`JoinError`], which has no closure, for `?`.
///
/// ```
/// fn start(pool: &offlane::ThreadPoolExecutor) -> Result<offlane::JoinHandle<u8>, offlane::JoinError> {
///     Ok(pool.try_submit(|| 1)?)
/// }
/// assert!(start(offlane::default_pool()).is_ok());
/// ```
pub struct TrySubmitError<F> {
    pub(crate) error: JoinError,
    pub(crate) closure: F,
}

impl<F> TrySubmitError<F> {
    /// `QueueFull`, `ShutDown` or `SpawnFailed`.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.shutdown();
    /// assert_eq!(pool.try_submit(|| ()).unwrap_err().kind(), offlane::ErrorKind::ShutDown);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.error.kind()
    }

    /// The closure, which has not run.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.shutdown();
    /// let closure = pool.try_submit(|| 42).unwrap_err().into_inner();
    /// assert_eq!(closure(), 42);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn into_inner(self) -> F {
        self.closure
    }
}

impl<F> fmt::Display for TrySubmitError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<F> fmt::Debug for TrySubmitError<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrySubmitError").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<F> Error for TrySubmitError<F> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}

impl<F> From<TrySubmitError<F>> for JoinError {
    fn from(refusal: TrySubmitError<F>) -> Self {
        refusal.error
    }
}
