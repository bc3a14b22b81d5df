//! Values that live on a worker thread.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use super::open_values::{OpenValues, Place};
use super::{Shared, current};
use crate::base::contain::Contained;
use crate::base::sync::per_thread;

/// How many `WorkerLocal`s have lost their last handle.
static DROPPED: AtomicUsize = AtomicUsize::new(0);

/// What the clones of one `WorkerLocal` share.
#[derive(Default)]
struct Identity(Arc<OpenValues>);

impl Drop for Identity {
    fn drop(&mut self) {
        DROPPED.fetch_add(1, Ordering::Release);
    }
}

struct Stored {
    /// Tells whose value this is. While it is held, no other `WorkerLocal` gets that address.
    owner: Weak<Identity>,
    /// It may be dropped while a job unwinds, where a second panic would abort the process.
    value: Contained<Box<dyn Any>>,
    /// After `value`, so that it is given up once that is closed.
    place: Option<Place>,
}

per_thread! {
    static VALUES: RefCell<Vec<Stored>> = RefCell::new(Vec::new());
}
per_thread! {
    /// Set while this thread is a worker.
    static POOL: RefCell<Option<Arc<Shared>>> = RefCell::new(None);
}
per_thread! {
    /// What `DROPPED` was when this thread last looked for orphans.
    static SEEN_DROPPED: Cell<usize> = Cell::new(0);
}

/// Lets this thread keep values, until [`drop_all`].
pub(super) fn keep_for(pool: &Arc<Shared>) {
    POOL.with(|own| own.replace(Some(Arc::clone(pool))));
}

/// Drops this worker's values.
pub(super) fn drop_all() {
    POOL.with(RefCell::take);
    VALUES.with(|values| values.borrow().iter().flat_map(|one| &one.place).for_each(Place::retire));
    while let Some(stored) = VALUES.with(|values| values.borrow_mut().pop()) {
        drop(stored);
    }
}

/// Drops the values whose `WorkerLocal` is gone. It is called before every job, and two loads
/// usually answer it.
#[inline]
pub(super) fn drop_orphans() {
    if DROPPED.load(Ordering::Relaxed) != SEEN_DROPPED.with(Cell::get) {
        find_and_drop_orphans();
    }
}

#[cold]
fn find_and_drop_orphans() {
    // A value may own the last handle of another `WorkerLocal`.
    loop {
        SEEN_DROPPED.with(|seen| seen.set(DROPPED.load(Ordering::Acquire)));
        let values = VALUES.with(RefCell::take).into_iter();
        let (kept, orphans): (Vec<Stored>, Vec<Stored>) =
            values.partition(|stored| stored.owner.strong_count() > 0);
        VALUES.with(|values| values.replace(kept));
        if orphans.is_empty() {
            return;
        }
    }
}

/// One value per worker thread, such as a database connection, for jobs to borrow. The value need
/// not be `Send`. Clones refer to the same values.
///
/// A worker makes its value when a job first asks for it, and drops it as it exits, before the pool
/// counts as terminated. Once the last clone is gone, each worker drops its value before its next
/// job.
///
/// So a pool's `max_threads` also caps its connections. At that cap, a new worker waits for a
/// retired one to finish dropping its value. It gives up after five seconds, since the destructor
/// may be waiting for it.
///
/// A [lane](crate::ThreadPoolExecutor::lane)'s `max_threads` does not cap them: its jobs run on any
/// of its pool's threads, and each of those makes a value. For exactly one, such as SQLite's writer,
/// use a [`single`](crate::Builder::single) pool.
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
    identity: Arc<Identity>,
    make: Arc<dyn Fn() -> Result<T, E> + Send + Sync>,
}

impl<T: 'static, E> WorkerLocal<T, E> {
    /// `make` runs on each worker that needs the value.
    ///
    /// ```
    /// let scratch = offlane::WorkerLocal::new(|| Ok::<_, std::convert::Infallible>(vec![0_u8; 1 << 16]));
    /// ```
    pub fn new(make: impl Fn() -> Result<T, E> + Send + Sync + 'static) -> Self {
        Self { identity: Arc::default(), make: Arc::new(make) }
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
            None => self.open()?,
        };
        let result = borrow(stored.value.downcast_mut().expect("a WorkerLocal stores one type"));
        // What a nested call has left.
        drop(self.take());
        VALUES.with(|values| values.borrow_mut().push(stored));
        Ok(result)
    }

    fn open(&self) -> Result<Stored, E> {
        drop_orphans();
        let place = POOL.with(|pool| self.identity.0.admit(pool.borrow().as_ref()?));
        let value: Box<dyn Any> = Box::new((self.make)()?);
        Ok(Stored { owner: Arc::downgrade(&self.identity), value: Contained::new(value), place })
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
