//! What a pool or a lane is called.

use std::fmt;
use std::ops::Deref;

/// Derefs to the bare name. It displays as `pool "cpu"`, or `lane "login" of pool "cpu"`.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    own: Box<str>,
    /// For a lane, its pool's name.
    pool: Option<Box<str>>,
}

impl Name {
    pub(crate) fn new(own: &str, pool: Option<&str>) -> Self {
        Self { own: own.into(), pool: pool.map(Into::into) }
    }

    pub(crate) fn pool(&self) -> Option<&str> {
        self.pool.as_deref()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.own
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pool {
            Some(pool) => write!(f, "lane {:?} of pool {pool:?}", self.own),
            None => write!(f, "pool {:?}", self.own),
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.own.fmt(f)
    }
}
