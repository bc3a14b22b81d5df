//! A handle that does not keep its pool open.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use super::ThreadPoolExecutor;
use super::owner::Owner;

/// A handle for hooks and periodic jobs to hold: a strong one there would keep the pool open for
/// ever. Get one from [`ThreadPoolExecutor::downgrade`] or [`Builder::weak_pool`](crate::Builder::weak_pool).
///
/// ```
/// let pool = offlane::Builder::single().build()?;
/// let weak = pool.downgrade();
/// drop(pool);
/// assert!(weak.upgrade().is_none());
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Clone)]
pub struct WeakPool {
    /// Empty until the builder that gave it out has built its pool.
    owner: Arc<OnceLock<Weak<Owner>>>,
}

impl WeakPool {
    pub(crate) fn unbound() -> Self {
        Self { owner: Arc::default() }
    }

    pub(super) fn bind(&self, owner: &Arc<Owner>) {
        self.owner.get_or_init(|| Arc::downgrade(owner));
    }

    /// The pool, unless its last strong handle is gone or it is not built yet.
    ///
    /// ```
    /// let pool = offlane::Builder::single().name("mail").build()?;
    /// assert_eq!(pool.downgrade().upgrade().unwrap().name(), "mail");
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn upgrade(&self) -> Option<ThreadPoolExecutor> {
        Some(ThreadPoolExecutor { owner: self.owner.get()?.upgrade()? })
    }
}

impl fmt::Debug for WeakPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakPool").finish_non_exhaustive()
    }
}

impl ThreadPoolExecutor {
    /// A handle that does not keep the pool open.
    ///
    /// ```
    /// assert!(offlane::default_pool().downgrade().upgrade().is_some());
    /// ```
    pub fn downgrade(&self) -> WeakPool {
        let weak = WeakPool::unbound();
        weak.bind(&self.owner);
        weak
    }
}
