//! Why settings were refused.

use std::error::Error;
use std::fmt;

/// Settings that cannot work, from [`Builder::build`](crate::Builder::build) or
/// [`reconfigure`](crate::ThreadPoolExecutor::reconfigure). Its text names the setting and the fix.
///
/// ```
/// let error = offlane::ThreadPoolExecutor::builder().name("thumbs").max_threads(0).build().unwrap_err();
/// assert_eq!(error.to_string(), r#"pool "thumbs": max_threads is 0, so no job could run; set it to 1 or more"#);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildError {
    pool: String,
    problem: String,
}

impl BuildError {
    pub(crate) fn new(pool: &str, problem: impl Into<String>) -> Self {
        Self { pool: pool.to_owned(), problem: problem.into() }
    }
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}: {}", self.pool, self.problem)
    }
}

impl Error for BuildError {}
