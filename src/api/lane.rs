//! Making a lane.

use std::sync::Arc;

use super::{Builder, ThreadPoolExecutor};

impl ThreadPoolExecutor {
    /// Starts a lane: a pool of its own in all but its threads, which it shares with this pool and
    /// its other lanes. So subsystems get separate limits, and together never run more jobs than
    /// this pool's `max_threads`.
    ///
    /// A lane has its own queue, stats and shutdown. It takes each limit and job hook that it does
    /// not name from the pool, and follows the pool's [`reconfigure`](Self::reconfigure). It counts
    /// its own jobs against them, so a pool's `queue_capacity(4)` is four places in each lane.
    ///
    /// Its [`max_threads`](Builder::max_threads) caps its running jobs; by default it may use all
    /// the threads. Busy lanes share thread time by [`weight`](Builder::weight), and the pool's own
    /// jobs are a lane of weight 1.
    ///
    /// Its jobs run on any of the pool's threads, even with `max_threads(1)`. So a
    /// [`WorkerLocal`](crate::WorkerLocal) that they use may open a value on every one of those.
    ///
    /// A lane keeps its pool open. Shutting the pool down ends its lanes too.
    ///
    /// [`build`](Builder::build) refuses settings that belong to the threads, a lane of a lane,
    /// a lane of a pool that has shut down, and one that would leave any lane without a thread.
    ///
    /// ```
    /// let cpu = offlane::Builder::fixed(4).name("cpu").build()?;
    /// let thumbs = cpu.lane("thumbs").max_threads(2).queue_capacity(64).build()?;
    /// let login = cpu.lane("login").weight(3).guaranteed_threads(1).build()?;
    /// assert_eq!(login.submit(|| 6 * 7).blocking_join()?, 42);
    /// assert_eq!((login.stats().completed, thumbs.stats().completed), (1, 0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn lane(&self, name: impl Into<String>) -> Builder {
        let mut builder = Builder::new().name(name);
        builder.parent = Some(Arc::clone(&self.owner));
        builder
    }
}
