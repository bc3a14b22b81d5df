//! The process-wide pool behind `spawn_blocking`.

use std::error::Error;
use std::fmt;
use std::panic::Location;
use std::sync::OnceLock;
use std::time::Duration;

use super::thread_allowance::{self, PER_RUNTIME};
use crate::api::ThreadPoolExecutor;
use crate::task::JoinHandle;

/// With the call that fixed it, to tell a later `set_default_pool` where to look.
static DEFAULT_POOL: OnceLock<(ThreadPoolExecutor, &Location<'_>)> = OnceLock::new();

/// Runs `job` on the [default pool](default_pool), in place of `tokio::task::spawn_blocking`.
///
/// As on tokio, dropping the runtime waits for the job, and if it is aborted in the queue, another
/// thread drops its closure and then resolves its handle.
///
/// ```
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// let here = offlane::spawn_blocking(std::env::current_dir).await??;
/// assert!(here.is_dir());
/// # Ok(()) }
/// ```
#[inline]
#[track_caller]
pub fn spawn_blocking<F, R>(job: F) -> JoinHandle<R>
where
    F: FnOnce() -> R + Send + 'static,
    R: Send + 'static,
{
    let pool = default_pool();
    let handle = pool.pool().submit_plain(job, true);
    thread_allowance::count(pool, handle.header().runtime);
    handle
}

/// The pool that [`spawn_blocking`] uses.
///
/// Unless [`set_default_pool`] came first, the first call makes one named `blocking`, with tokio's
/// limits: a 10 s keep-alive, no bound on the queue, and 512 threads for each runtime that calls
/// [`spawn_blocking`]. Its idle workers exit when the last runtime that used it ends.
///
/// ```
/// assert_eq!(offlane::default_pool().stats().max_threads, 512);
/// ```
#[inline]
#[track_caller]
pub fn default_pool() -> &'static ThreadPoolExecutor {
    if let Some((pool, _)) = DEFAULT_POOL.get() {
        return pool;
    }
    let first_use = Location::caller();
    let like_tokio = || {
        thread_allowance::begin();
        let builder = ThreadPoolExecutor::builder().name("blocking");
        let builder = builder.max_threads(PER_RUNTIME).preset_capacity(usize::MAX);
        builder.keep_alive(Duration::from_secs(10)).build().expect("the default settings are valid")
    };
    &DEFAULT_POOL.get_or_init(|| (as_default(like_tokio()), first_use)).0
}

fn as_default(pool: ThreadPoolExecutor) -> ThreadPoolExecutor {
    pool.pool().mark_as_default();
    pool
}

/// Makes `pool` the [default pool](default_pool). Call it at start-up.
///
/// # Errors
///
/// If the default pool has already been used or set. The error says where.
///
/// ```
/// offlane::set_default_pool(offlane::Builder::io_bound().name("app").build()?)?;
/// assert_eq!(offlane::default_pool().name(), "app");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[track_caller]
pub fn set_default_pool(pool: ThreadPoolExecutor) -> Result<(), SetDefaultPoolError> {
    let (mut offered, here) = (Some(pool), Location::caller());
    let (_, fixed_at) =
        DEFAULT_POOL.get_or_init(|| (as_default(offered.take().expect("initialised once")), here));
    offered.map_or(Ok(()), |pool| Err(SetDefaultPoolError { pool, fixed_at }))
}

/// [`set_default_pool`] came too late.
///
/// ```
/// offlane::spawn_blocking(|| ());
/// let error = offlane::set_default_pool(offlane::Builder::io_bound().build()?).unwrap_err();
/// assert!(error.to_string().contains("too late"));
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Debug)]
pub struct SetDefaultPoolError {
    pool: ThreadPoolExecutor,
    fixed_at: &'static Location<'static>,
}

impl SetDefaultPoolError {
    /// The pool that was offered.
    ///
    /// ```
    /// offlane::default_pool();
    /// let error = offlane::set_default_pool(offlane::Builder::io_bound().name("app").build()?).unwrap_err();
    /// assert_eq!(error.into_pool().name(), "app");
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn into_pool(self) -> ThreadPoolExecutor {
        self.pool
    }
}

impl fmt::Display for SetDefaultPoolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "too late to make pool {:?} the default: the default pool was already used or set ",
            self.pool.name()
        )?;
        write!(
            f,
            "at {}; call set_default_pool before that, or reconfigure default_pool()",
            self.fixed_at
        )
    }
}

impl Error for SetDefaultPoolError {}

#[cfg(all(test, not(offlane_loom)))]
mod tests {
    use crate::model::Shedding;

    #[test]
    fn the_built_in_pool_sheds_nothing_as_tokios_does_not() {
        let shedding = super::default_pool().pool().read(|state, id| state.limits(id).shedding);
        assert_eq!(shedding, Shedding::Off);
    }
}
