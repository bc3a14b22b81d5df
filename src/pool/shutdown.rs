//! Carrying out shutdown and termination.

use std::sync::Arc;

use super::state::{Entry, Until};
use super::{Effects, Shared, Watch, current};
use crate::clock::{NEVER, Tick};
use crate::contain::contain;
use crate::job::{Cause, Options, Queued, Start};

use crate::{JobId, JoinError, PendingJob};

impl Shared {
    pub(crate) fn shutdown(self: &Arc<Self>) {
        let now = self.clock.now();
        self.decide(|state, effects| state.shutdown(now, effects));
    }

    pub(crate) fn shutdown_now(self: &Arc<Self>) -> Vec<PendingJob> {
        let mut effects = Effects::new();
        let unstarted =
            self.step(&mut effects, |locked, effects| locked.state.shutdown_now(effects));
        self.registry.stop();
        let pending = unstarted.into_iter().map(|entry| self.hand_back(entry)).collect();
        self.apply(effects);
        pending
    }

    fn hand_back(&self, entry: Entry<Queued>) -> PendingJob {
        let options = Options {
            origin: entry.job.origin,
            priority: entry.priority,
            start: Start::at_tick(entry.since, &self.clock),
            max_wait: (entry.deadline != NEVER).then(|| entry.deadline.saturating_sub(entry.since)),
            forced: false,
        };
        PendingJob::new(entry.job.job, options, None)
    }

    pub(super) fn terminate(self: &Arc<Self>) {
        let hooks = std::mem::take(&mut *self.worker_hooks.lock());
        current::serve_during(self, || {
            if let Some(hook) = &hooks.termination {
                contain(&**hook);
            }
            drop(hooks);
            self.events.terminated();
        });
        self.decide(|state, effects| state.finish_terminating(effects));
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.read(|state| state.has_reached(Until::Terminated))
    }

    /// Joins the threads if the pool terminates by `deadline`.
    pub(crate) fn block_until_terminated(
        self: &Arc<Self>,
        deadline: Tick,
    ) -> Result<bool, JoinError> {
        if current::serves(self) {
            return Err(JoinError::new(JobId::next(), &self.name, Cause::WouldDeadlock));
        }
        let terminated = Watch::block(self, Until::Terminated, deadline);
        if terminated {
            self.registry.join_all();
        }
        Ok(terminated)
    }
}
