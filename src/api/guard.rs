//! Waiting for a pool's jobs at the end of a scope.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::ThreadPoolExecutor;
use crate::runtime::{Pool, Watch};
use crate::sched::Until;

thread_local! {
    /// The pools whose guards this thread has seen to the end, and when.
    static WAITED_FOR: RefCell<Vec<(Weak<Pool>, Instant)>> = const { RefCell::new(Vec::new()) };
}

impl ThreadPoolExecutor {
    /// A guard that, when dropped, waits up to `limit` for the pool's jobs. It is for jobs that
    /// no tokio runtime waits for: those from plain threads, and those of a
    /// [daemon](crate::Builder::daemon) pool.
    ///
    /// ```
    /// let (sender, written) = std::sync::mpsc::channel();
    /// {
    ///     let _guard = offlane::default_pool().wait_on_drop(std::time::Duration::from_secs(60));
    ///     offlane::spawn_blocking(move || sender.send("the detached write"));
    /// }
    /// assert!(written.try_recv().is_ok());
    /// ```
    pub fn wait_on_drop(&self, limit: Duration) -> WaitGuard {
        WaitGuard { pool: self.clone(), limit, made: Instant::now() }
    }
}

/// Blocks when dropped, until its pool has no job running or due, or its time limit has passed.
/// From [`wait_on_drop`](ThreadPoolExecutor::wait_on_drop).
///
/// The pool stays open, so jobs that those jobs submit are waited for too, also on pools whose
/// guards this thread dropped while this one existed. Jobs that are not yet due are not. The idle
/// workers then exit, which closes their [`WorkerLocal`](crate::WorkerLocal) and `thread_local!`
/// values. On the pool's own threads the guard does not wait.
///
/// ```
/// let limit = std::time::Duration::from_secs(10);
/// let (parse, store) = (offlane::Builder::single().build()?, offlane::Builder::single().build()?);
/// let _guards = (store.wait_on_drop(limit), parse.wait_on_drop(limit));
/// parse.submit(move || store.execute(|| println!("not lost")));
/// # Ok::<(), offlane::BuildError>(())
/// ```
#[derive(Debug)]
#[must_use = "it waits when it is dropped"]
pub struct WaitGuard {
    pool: ThreadPoolExecutor,
    limit: Duration,
    made: Instant,
}

impl WaitGuard {
    /// Its own pool first, then those that its jobs may have handed work to since their guards went.
    fn pools(&self) -> Vec<Arc<Pool>> {
        let own = self.pool.pool();
        let mut pools = vec![Arc::clone(own)];
        _ = WAITED_FOR.try_with(|all| {
            let is_sibling = |(pool, waited): &&(Weak<Pool>, Instant)| {
                *waited >= self.made && pool.as_ptr() != Arc::as_ptr(own)
            };
            pools.extend(all.borrow().iter().filter(is_sibling).filter_map(|it| it.0.upgrade()));
        });
        pools
    }

    fn note_waited(&self) {
        let own = Arc::downgrade(self.pool.pool());
        _ = WAITED_FOR.try_with(|all| {
            let mut all = all.borrow_mut();
            all.retain(|(pool, _)| pool.strong_count() > 0 && !pool.ptr_eq(&own));
            all.push((own, Instant::now()));
        });
    }
}

impl Drop for WaitGuard {
    fn drop(&mut self) {
        if self.pool.pool().needs_this_thread() {
            return;
        }
        let (pools, began) = (self.pools(), Instant::now());
        let left = || self.limit.saturating_sub(began.elapsed());
        let falls_idle =
            |pool: &Arc<Pool>| Watch::block(pool, Until::Idle, pool.clock().after(left()));
        if !all_at_once(&pools, falls_idle, left) {
            return;
        }
        // A destructor may submit a last job.
        pools.iter().for_each(|pool| pool.close_idle_workers(left()));
        if all_at_once(&pools, falls_idle, left) {
            self.note_waited();
        }
    }
}

/// If no pool was offered a job during a round of waits, all were idle together at its end.
fn all_at_once(
    pools: &[Arc<Pool>],
    falls_idle: impl Fn(&Arc<Pool>) -> bool,
    left: impl Fn() -> Duration,
) -> bool {
    let offered = || Vec::from_iter(pools.iter().map(|pool| pool.jobs_offered()));
    loop {
        let before = offered();
        if !pools.iter().all(&falls_idle) {
            return false;
        }
        if pools.len() == 1 || before == offered() {
            return true;
        }
        if left().is_zero() {
            return false;
        }
    }
}
