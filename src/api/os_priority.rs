//! The builder's setting for the workers' priority with the OS.

use super::Builder;

impl Builder {
    /// Has the OS run other threads before this pool's workers, so that a pool that fills every CPU
    /// does not delay the event loop beside it. Default: off.
    ///
    /// On Linux it adds 10 to each worker's niceness. On Windows and macOS, workers get the lowest
    /// ordinary priority. If the OS refuses, the pool runs all the same, and emits the event
    /// `os_priority_refused` once.
    ///
    /// Timer threads and other pools' workers keep the normal priority, whichever thread causes
    /// them to start. For that the process has one more thread while it has such pools, and a
    /// [custom spawner](Self::thread_spawner) that a low thread would call is called on another.
    /// A thread that a job starts by itself does inherit the low priority on Linux.
    ///
    /// It belongs to the threads, so it cannot be changed later or set on a lane.
    ///
    /// ```
    /// let pool = offlane::Builder::cpu_bound().low_os_priority(true).build()?;
    /// assert_eq!(pool.submit(|| (1..=10).product::<u64>()).blocking_join()?, 3_628_800);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn low_os_priority(mut self, low: bool) -> Self {
        self.settings.low_os_priority = low;
        self
    }
}
