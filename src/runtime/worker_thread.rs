//! What a custom spawner is given.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// The pool's side of a [`WorkerThread`].
pub(super) trait Unstarted: Send + Sync {
    fn name(&self) -> &str;

    fn index(&self) -> usize;

    fn stack_size(&self) -> Option<usize>;

    fn run(&self);

    /// The `WorkerThread` is gone, whether or not it has run.
    fn note_dropped(&self);
}

/// A worker that needs a thread, given to a [custom spawner](crate::Builder::thread_spawner).
///
/// ```
/// let pool = offlane::ThreadPoolExecutor::builder()
///     .thread_spawner(|worker| {
///         let stack = worker.stack_size().unwrap_or(8 << 20);
///         std::thread::Builder::new().name(worker.name().into()).stack_size(stack).spawn(move || {
///             println!("before worker {}", worker.index());
///             worker.run();
///         })
///     })
///     .build()?;
/// pool.submit(|| ()).blocking_join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WorkerThread {
    launch: Arc<dyn Unstarted>,
}

impl WorkerThread {
    pub(super) fn new(launch: Arc<dyn Unstarted>) -> Self {
        Self { launch }
    }

    /// The name that the pool would give the thread, and uses for it in dumps and events.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().name(worker.name().into()).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn name(&self) -> &str {
        self.launch.name()
    }

    /// The lowest index that no other worker of the pool has.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().name(worker.index().to_string()).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn index(&self) -> usize {
        self.launch.index()
    }

    /// The builder's [`stack_size`](crate::Builder::stack_size), for the spawner to apply.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().stack_size(worker.stack_size().unwrap_or(1 << 20)).spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn stack_size(&self) -> Option<usize> {
        self.launch.stack_size()
    }

    /// Serves the pool until the worker retires. The thread should end soon afterwards, because
    /// the pool joins it.
    ///
    /// ```
    /// # let builder = offlane::ThreadPoolExecutor::builder();
    /// builder.thread_spawner(|worker| std::thread::Builder::new().spawn(|| worker.run())).build()?;
    /// # Ok::<(), offlane::BuildError>(())
    /// ```
    pub fn run(self) {
        self.launch.run();
    }
}

impl UnwindSafe for WorkerThread {}
impl RefUnwindSafe for WorkerThread {}

impl Drop for WorkerThread {
    fn drop(&mut self) {
        self.launch.note_dropped();
    }
}

impl fmt::Debug for WorkerThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerThread").field("name", &self.name()).finish_non_exhaustive()
    }
}
