//! Values that live on a worker thread.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Weak};

use super::current;
use crate::base::contain::Contained;
use crate::base::sync::per_thread;

struct Stored {
    /// Tells whose value this is. While it is held, no other `WorkerLocal` gets that address.
    owner: Weak<()>,
    /// It may be dropped while a job unwinds, where a second panic would abort the process.
    value: Contained<Box<dyn Any>>,
}

per_thread! {
    static VALUES: RefCell<Vec<Stored>> = RefCell::new(Vec::new());
}

/// Drops this worker's values.
pub(super) fn drop_all() {
    while let Some(stored) = VALUES.with(|values| values.borrow_mut().pop()) {
        drop(stored);
    }
}

/// Drops the values whose `WorkerLocal` is gone.
fn drop_orphans() {
    let (kept, orphans): (Vec<Stored>, Vec<Stored>) =
        VALUES.with(RefCell::take).into_iter().partition(|stored| stored.owner.strong_count() > 0);
    VALUES.with(|values| values.replace(kept));
    drop(orphans);
}

/// One value per worker thread, such as a database connection, for jobs to borrow. The value need
/// not be `Send`. Clones refer to the same values.
///
/// A worker makes its value when a job first asks for it, and drops it as it exits, before the pool
/// counts as terminated. So a pool's `max_threads` also caps its connections, give or take a worker
/// that is on its way out.
///
/// ```
/// use std::fs::File;
/// use std::io::Read;
///
/// let pool = offlane::Builder::fixed(2).build()?;
/// let program = offlane::WorkerLocal::new(|| File::open(std::env::current_exe()?));
/// let first_byte = pool.submit(move || program.with(|file| file.read(&mut [0])));
/// // The job's error, then the error from opening the file, then the one from reading it.
/// assert_eq!(first_byte.blocking_join()???, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerLocal<T, E> {
    identity: Arc<()>,
    make: Arc<dyn Fn() -> Result<T, E> + Send + Sync>,
}

impl<T: 'static, E> WorkerLocal<T, E> {
    /// `make` runs on each worker that needs the value.
    ///
    /// ```
    /// let scratch = offlane::WorkerLocal::new(|| Ok::<_, std::convert::Infallible>(vec![0_u8; 1 << 16]));
    /// ```
    pub fn new(make: impl Fn() -> Result<T, E> + Send + Sync + 'static) -> Self {
        Self { identity: Arc::new(()), make: Arc::new(make) }
    }

    /// Lends this worker's value to `borrow`, making it first if need be.
    ///
    /// If `borrow` panics, the value is dropped, and the next job gets a new one. A nested call
    /// gets a temporary value of its own, and so does a thread that is not a worker.
    ///
    /// # Errors
    ///
    /// The error from making the value. The next call tries again.
    ///
    /// ```
    /// let pool = offlane::Builder::single().build()?;
    /// let calls = offlane::WorkerLocal::new(|| "0".parse::<u32>());
    /// for expected in 1..=3 {
    ///     let calls = calls.clone();
    ///     let count = pool.submit(move || calls.with(|count| { *count += 1; *count }));
    ///     assert_eq!(count.blocking_join()??, expected);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with<R>(&self, borrow: impl FnOnce(&mut T) -> R) -> Result<R, E> {
        if current::worker().is_none() {
            return Ok(borrow(&mut Contained::new((self.make)()?)));
        }
        let mut stored = match self.take() {
            Some(stored) => stored,
            None => {
                drop_orphans();
                let value: Box<dyn Any> = Box::new((self.make)()?);
                Stored { owner: Arc::downgrade(&self.identity), value: Contained::new(value) }
            }
        };
        let result = borrow(stored.value.downcast_mut().expect("a WorkerLocal stores one type"));
        // What a nested call has left.
        drop(self.take());
        VALUES.with(|values| values.borrow_mut().push(stored));
        Ok(result)
    }

    fn take(&self) -> Option<Stored> {
        VALUES.with(|values| {
            let mut values = values.borrow_mut();
            let position = values
                .iter()
                .position(|stored| stored.owner.as_ptr() == Arc::as_ptr(&self.identity))?;
            Some(values.remove(position))
        })
    }
}

impl<T, E> Clone for WorkerLocal<T, E> {
    fn clone(&self) -> Self {
        Self { identity: Arc::clone(&self.identity), make: Arc::clone(&self.make) }
    }
}

impl<T, E> fmt::Debug for WorkerLocal<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerLocal").finish_non_exhaustive()
    }
}
