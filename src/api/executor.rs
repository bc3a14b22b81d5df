//! The public handle to a pool.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::owner::Owner;
use crate::model::{Dump, Stats};
use crate::runtime::Pool;

/// A pool of OS threads under hard limits, or a [lane](Self::lane) of one. Clones are cheap and refer to the same pool.
///
/// A pool belongs to no runtime: it can sit in a `static` and serve several, or none. Dropping the
/// last handle starts a graceful [`shutdown`](Self::shutdown) and does not wait for it. The end of a
/// tokio runtime waits for the jobs that were submitted from it; for other jobs, see
/// [`wait_on_drop`](Self::wait_on_drop).
///
/// ```
/// use std::sync::LazyLock;
/// use offlane::{Builder, ThreadPoolExecutor};
///
/// static HASHING: LazyLock<ThreadPoolExecutor> =
///     LazyLock::new(|| Builder::cpu_bound().name("hash").build().expect("the settings are valid"));
///
/// # #[tokio::main] async fn main() -> Result<(), offlane::JoinError> {
/// assert_eq!(HASHING.submit(|| 6 * 7).await?, 42);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct ThreadPoolExecutor {
    pub(super) owner: Arc<Owner>,
}

impl ThreadPoolExecutor {
    #[inline]
    pub(crate) fn pool(&self) -> &Arc<Pool> {
        self.owner.member.pool()
    }

    /// The pool's name.
    ///
    /// ```
    /// assert_eq!(offlane::Builder::single().name("journal").build()?.name(), "journal");
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn name(&self) -> &str {
        &self.pool().common.name
    }

    /// Whether this thread is one of the pool's workers or, for a lane, is running one of its jobs.
    /// Code that may be called from either side can then skip a hop.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let inner = pool.clone();
    /// assert!(!pool.is_current());
    /// assert!(pool.submit(move || inner.is_current()).blocking_join()?);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn is_current(&self) -> bool {
        self.pool().is_current()
    }

    /// Starts threads up to the core size now, instead of with the first jobs. Returns how many it
    /// started, which is fewer if the OS refuses one.
    ///
    /// ```
    /// let pool = offlane::Builder::fixed(3).build()?;
    /// assert_eq!(pool.prestart_core_threads(), 3);
    /// assert_eq!(pool.prestart_core_threads(), 0);
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn prestart_core_threads(&self) -> usize {
        // Bounded up front, since threads that fail or time out at once would leave room for ever.
        let missing = self.pool().read(|state, id| {
            state.limits_in_force(id).core_threads.saturating_sub(state.levels(id).threads)
        });
        (0..missing).take_while(|_| self.pool().prestart()).count()
    }

    /// One consistent snapshot of the pool's sizes, counters and timings.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// pool.submit(|| ()).blocking_join()?;
    /// assert_eq!(pool.stats().completed, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stats(&self) -> Stats {
        self.pool().stats()
    }

    /// The running jobs and the head of the queue, each with its label, call site and age.
    ///
    /// ```
    /// println!("{}", offlane::default_pool().dump());
    /// ```
    pub fn dump(&self) -> Dump {
        self.pool().dump()
    }
}

impl fmt::Debug for ThreadPoolExecutor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (phase, levels) = self.pool().read(|state, id| (state.phase(id), state.levels(id)));
        let mut fields = f.debug_struct("ThreadPoolExecutor");
        fields
            .field("name", &self.name())
            .field("phase", &phase)
            .field("threads", &levels.threads)
            .field("running", &levels.running)
            .field("queued", &levels.queued);
        if let Some(pool) = self.pool().common.name.pool() {
            fields.field("lane_of", &pool);
        }
        if self.owner.member.fixed().low_os_priority {
            fields.field("low_os_priority", &true);
        }
        fields.finish_non_exhaustive()
    }
}

impl UnwindSafe for ThreadPoolExecutor {}
impl RefUnwindSafe for ThreadPoolExecutor {}

/// The pools and lanes of this process that have a handle and have not terminated, oldest first.
/// Being on this list keeps none of them open.
///
/// ```
/// let _mail = offlane::Builder::single().name("mail").build()?;
/// for pool in offlane::pools() {
///     println!("{}", pool.stats());
/// }
/// assert!(offlane::pools().iter().any(|pool| pool.name() == "mail"));
/// # Ok::<(), offlane::BuildError>(())
/// ```
pub fn pools() -> Vec<ThreadPoolExecutor> {
    let pools = Owner::all().into_iter().map(|owner| ThreadPoolExecutor { owner });
    pools.filter(|pool| !pool.is_terminated()).collect()
}
