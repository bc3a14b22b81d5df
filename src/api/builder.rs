//! The builder, and `build`.

use std::fmt;
use std::sync::Arc;

use super::owner::Owner;
use super::{ThreadPoolExecutor, WeakPool};
use crate::config::{Draft, Member};
use crate::model::BuildError;

impl ThreadPoolExecutor {
    /// A builder with the defaults: as many threads as CPUs and at least 2, none at rest, a queue
    /// of 1,024, and [`RejectionPolicy::Abort`](crate::RejectionPolicy::Abort).
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().max_threads(8).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn builder() -> Builder {
        Builder::new()
    }
}

/// Configures a [`ThreadPoolExecutor`]. Start from [`ThreadPoolExecutor::builder`] or from a preset
/// such as [`Builder::cpu_bound`].
///
/// Hooks run outside the pool's locks and may use the pool, through a [`WeakPool`]. Setting a hook
/// again replaces it.
///
/// ```
/// use std::time::Duration;
///
/// let pool = offlane::ThreadPoolExecutor::builder()
///     .name("thumbs")
///     .core_threads(2)
///     .max_threads(8)
///     .keep_alive(Duration::from_secs(30))
///     .queue_capacity(64)
///     .build()?;
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[must_use]
pub struct Builder {
    pub(super) draft: Draft,
    /// For a lane, its pool.
    pub(super) parent: Option<Arc<Owner>>,
    weak: WeakPool,
}

impl Builder {
    /// A builder with the defaults, the same as [`ThreadPoolExecutor::builder`].
    ///
    /// ```
    /// let pool = offlane::Builder::new().max_threads(8).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn new() -> Self {
        Self { draft: Draft::default(), parent: None, weak: WeakPool::unbound() }
    }

    /// A weak handle to the pool that this builder will make, for its hooks to hold. It upgrades
    /// once the pool is built.
    ///
    /// ```
    /// let builder = offlane::ThreadPoolExecutor::builder();
    /// let weak = builder.weak_pool();
    /// let pool = builder
    ///     .on_rejection(move |_job, _reason| {
    ///         if let Some(pool) = weak.upgrade() {
    ///             eprintln!("{}", pool.stats());
    ///         }
    ///     })
    ///     .build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn weak_pool(&self) -> WeakPool {
        self.weak.clone()
    }

    /// Makes the pool or the lane. No thread starts before the first job.
    ///
    /// # Errors
    ///
    /// If a setting can never work, such as a `max_threads` or a `weight` of 0; if two conflict,
    /// such as core above max, or guarantees that leave a lane without a thread; or if a
    /// setting or a [lane](ThreadPoolExecutor::lane) is not allowed here.
    ///
    /// ```
    /// let error = offlane::ThreadPoolExecutor::builder().core_threads(4).max_threads(2).build().unwrap_err();
    /// assert!(error.to_string().contains("core_threads (4) is above max_threads (2)"));
    /// ```
    pub fn build(self) -> Result<ThreadPoolExecutor, BuildError> {
        let member = match &self.parent {
            Some(parent) => parent.member.new_lane(self.draft)?,
            None => Member::new_pool(self.draft)?,
        };
        let owner = Owner::new(member, self.parent);
        self.weak.bind(&owner);
        Ok(ThreadPoolExecutor { owner })
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("preset", &self.draft.preset)
            .field("settings", &self.draft.settings)
            .finish_non_exhaustive()
    }
}
