//! Ending idle workers, so that the values that live on them are closed before the process exits.

use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::registry::Registry;
use super::{Pool, Shared};
use crate::base::spare;
use crate::task::{Closer, Runtime};

/// The longest wait for workers' destructors, on a thread that is dropping a runtime's tasks.
const LATE_CLOSING_LIMIT: Duration = Duration::from_secs(5);

/// It outlasts the pool, whose last thread may still be in a `thread_local!` destructor.
struct IdleWorkers {
    pool: Weak<Shared>,
    registry: Arc<Registry>,
}

impl IdleWorkers {
    fn of(pool: &Arc<Shared>) -> Box<Self> {
        Box::new(Self { pool: Arc::downgrade(pool), registry: Arc::clone(&pool.registry) })
    }
}

impl Closer for IdleWorkers {
    fn close(self: Box<Self>) {
        let pool = self.pool.upgrade();
        let set_retiring = |retiring: bool| {
            if let Some(pool) = &pool {
                pool.decide(|state| state.retire_idle_workers(retiring));
            }
        };
        let has_job =
            |index: usize| pool.as_ref().is_some_and(|it| !it.lock().running.on(index).is_empty());
        set_retiring(true);
        let leaving = self.registry.wait_until_leaving(has_job);
        set_retiring(false);
        self.registry.join_workers(&leaving);
    }

    fn is_spent(&self) -> bool {
        self.registry.is_empty()
    }
}

/// One runtime's use of the default pool. The last to end closes the workers.
struct DefaultPoolUse(Arc<Shared>);

impl Closer for DefaultPoolUse {
    fn close(self: Box<Self>) {
        if self.0.runtimes.fetch_sub(1, AcqRel) == 1 {
            IdleWorkers::of(&self.0).close();
        }
    }

    fn is_spent(&self) -> bool {
        false
    }
}

impl Shared {
    /// A worker calls it before it runs jobs from `runtime`.
    pub(super) fn note_runtime(self: &Arc<Self>, runtime: &Runtime) {
        if self.is_default.load(Relaxed) && !runtime.was_first_used_in_a_job() {
            runtime.close_at_end(self.id, || {
                self.runtimes.fetch_add(1, AcqRel);
                Box::new(DefaultPoolUse(Arc::clone(self)))
            });
        }
    }
}

impl Pool {
    pub(crate) fn is_daemon(&self) -> bool {
        self.shared.settings.daemon
    }

    /// Nobody drops the default pool, so its workers end with the last runtime that used it.
    pub(crate) fn mark_as_default(&self) {
        self.shared.is_default.store(!self.shared.settings.daemon, Relaxed);
    }

    /// At a shutdown: has the end of the calling thread's runtime wait for the workers to exit.
    pub(super) fn close_with_runtime(&self) {
        let shared = &self.shared;
        if !self.is_lane() && !shared.settings.daemon && !shared.registry.is_empty() {
            let runtime = Runtime::current();
            // A task's destructor may come after the end has stopped waiting, and must then wait itself.
            if !runtime.close_at_end(shared.id, || IdleWorkers::of(shared))
                && runtime.came_too_late()
            {
                self.close_idle_workers(LATE_CLOSING_LIMIT);
            }
        }
    }

    /// Ends the workers that have no job, and waits up to `limit` for their destructors.
    pub(crate) fn close_idle_workers(&self, limit: Duration) {
        // loom cannot follow a thread of std's.
        if !cfg!(offlane_loom) {
            let workers = IdleWorkers::of(&self.shared);
            spare::wait_at_most(limit, || workers.close());
        }
    }
}
