//! Why settings were refused.

use std::error::Error;
use std::fmt;

use super::Name;

/// Settings that cannot work, from [`Builder::build`](crate::Builder::build) or
/// [`reconfigure`](crate::ThreadPoolExecutor::reconfigure). Its text names the setting and the fix.
///
/// ```
/// let error = offlane::ThreadPoolExecutor::builder().name("thumbs").max_threads(0).build().unwrap_err();
/// assert_eq!(error.to_string(), r#"pool "thumbs": max_threads is 0, so no job could run; set it to 1 or more"#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    kind: BuildErrorKind,
    pool: Name,
    problem: String,
}

/// What sort of problem a [`BuildError`] reports.
///
/// ```
/// let error = offlane::Builder::new().core_threads(4).max_threads(2).build().unwrap_err();
/// assert_eq!(error.kind(), offlane::BuildErrorKind::Conflict);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BuildErrorKind {
    /// A value that can never work, such as a `max_threads` of 0.
    InvalidValue,
    /// Settings that cannot hold together, such as `core_threads` above `max_threads`.
    Conflict,
    /// A setting that does not apply here, or that cannot change while the pool runs.
    NotAllowed,
    /// The pool has been shut down.
    ShutDown,
}

impl BuildError {
    pub(crate) fn new(kind: BuildErrorKind, pool: &Name, problem: impl Into<String>) -> Self {
        Self { kind, pool: pool.clone(), problem: problem.into() }
    }

    /// What sort of problem this is.
    ///
    /// ```
    /// let error = offlane::Builder::fixed(0).build().unwrap_err();
    /// assert_eq!(error.kind(), offlane::BuildErrorKind::InvalidValue);
    /// ```
    pub fn kind(&self) -> BuildErrorKind {
        self.kind
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.pool, self.problem)
    }
}

impl Error for BuildError {}
