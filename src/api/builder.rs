//! The builder: the settings that last for a pool's life, and `build`.

use std::fmt;
use std::sync::Arc;

use super::lane::check_static_place;
use super::owner::Owner;
use super::{Changes, ThreadPoolExecutor, WeakPool};
use crate::model::{BuildError, BuildErrorKind, Name, StaticSettings};
use crate::runtime::{Blueprint, Hooks, Pool};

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
    pub(super) settings: StaticSettings,
    pub(super) changes: Changes,
    pub(super) hooks: Hooks,
    /// A preset's complaint about its arguments, kept for `build`.
    pub(super) problem: Option<&'static str>,
    #[cfg(feature = "serde")]
    pub(super) config: super::PoolConfig,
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
        Self {
            settings: StaticSettings::default(),
            changes: Changes::default(),
            hooks: Hooks::default(),
            problem: None,
            #[cfg(feature = "serde")]
            config: super::PoolConfig::default(),
            parent: None,
            weak: WeakPool::unbound(),
        }
    }

    /// The pool's name in errors, events, metrics and thread names. Default: `offlane`.
    ///
    /// Threads are named `NAME-INDEX`, with the name cut so that the index shows within the 15
    /// bytes that Linux keeps.
    ///
    /// ```
    /// let pool = offlane::Builder::single().name("thumbnail-resizer").build()?;
    /// let thread = pool.submit(|| std::thread::current().name().map(String::from)).blocking_join()?;
    /// assert_eq!(thread.as_deref(), Some("thumbnail-res-0"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.settings.name = name.into();
        self
    }

    /// Each worker's stack, in bytes. Default: std's, which is 2 MiB unless `RUST_MIN_STACK` is
    /// set. A stack that the OS cannot give shows as [`SpawnFailed`](crate::ErrorKind::SpawnFailed).
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().stack_size(16 << 20).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn stack_size(mut self, bytes: usize) -> Self {
        self.settings.stack_size = Some(bytes);
        self
    }

    /// Whether a tokio runtime may end without waiting for this pool's jobs. Default: false, so
    /// dropping a runtime waits for the jobs that were submitted from it, as it does for tokio's own.
    ///
    /// Turn it on for work that may be cut off when the process exits, or that never ends. Such
    /// jobs do not hold tokio's paused clock either. A lane follows its pool.
    ///
    /// ```
    /// let pool = offlane::Builder::single().daemon(true).build()?;
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// runtime.block_on(async { pool.execute(|| loop { std::thread::park() }) })?;
    /// drop(runtime);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn daemon(mut self, daemon: bool) -> Self {
        self.settings.daemon = daemon;
        self
    }

    /// How many distinct [labels](crate::JobBuilder::label) get a row of their own in
    /// [`Stats::labels`](crate::Stats::labels). Later ones share one row. Default: 64.
    ///
    /// ```
    /// let pool = offlane::ThreadPoolExecutor::builder().max_labels(16).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn max_labels(mut self, count: usize) -> Self {
        self.settings.max_labels = count;
        self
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
    /// such as core above max, or guarantees that add up to more threads than the pool has; or if a
    /// setting or a [lane](ThreadPoolExecutor::lane) is not allowed here.
    ///
    /// ```
    /// let error = offlane::ThreadPoolExecutor::builder().core_threads(4).max_threads(2).build().unwrap_err();
    /// assert!(error.to_string().contains("core_threads (4) is above max_threads (2)"));
    /// ```
    pub fn build(self) -> Result<ThreadPoolExecutor, BuildError> {
        #[cfg(feature = "serde")]
        let entry = self.entry_in_pool();
        let in_code = (self.settings, self.changes);
        #[cfg(feature = "serde")]
        let (settings, changes) = self.config.over_entry(entry.as_ref(), &in_code);
        #[cfg(not(feature = "serde"))]
        let (settings, changes) = in_code.clone();
        let parent = self.parent.as_ref().map(|parent| &parent.pool);
        let name = Name::new(&settings.name, parent.map(|parent| &**parent.common.name));
        if let Some(problem) = self.problem {
            return Err(BuildError::new(BuildErrorKind::InvalidValue, &name, problem));
        }
        if let Some(lane) = parent.filter(|parent| parent.is_lane()) {
            let problem = format!(
                "a lane has no lanes; add {:?} to the pool, or give its jobs a key",
                settings.name
            );
            return Err(BuildError::new(BuildErrorKind::NotAllowed, &lane.common.name, problem));
        }
        check_static_place(&name, &settings, &self.hooks)?;
        changes.check_place(&name)?;
        let limits = changes.over_defaults();
        settings.validate(&name)?;
        limits.validate(&name)?;
        let handler = changes.rejection_policy.and_then(|policy| policy.handler());
        let (max_labels, hooks) = (settings.max_labels, self.hooks);
        #[cfg(feature = "serde")]
        let (file, hooks) = super::FileState::for_new(&name, &self.config, hooks)?;
        let plan = Blueprint { name, max_labels, limits, handler, hooks };
        let pool = match parent {
            Some(parent) => parent.new_lane(plan)?,
            None => Pool::new(&settings, plan),
        };
        let owner = Owner::new(
            pool,
            settings,
            in_code,
            self.parent,
            #[cfg(feature = "serde")]
            file,
        );
        self.weak.bind(&owner);
        let pool = ThreadPoolExecutor { owner };
        #[cfg(feature = "serde")]
        pool.adopt_config(&self.config, entry.as_ref())?;
        Ok(pool)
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
            .field("settings", &self.settings)
            .field("live", &self.changes)
            .finish_non_exhaustive()
    }
}
