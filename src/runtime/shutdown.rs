//! Carrying out shutdown and termination.

use super::{PendingJob, Pool, Queued, Watch, current};
use crate::base::clock::{NEVER, Tick};
use crate::base::contain::contain;
use crate::model::{Cause, JobId, JoinError, Options, Start};
use crate::sched::{Entry, Until};

impl Pool {
    pub(crate) fn shutdown(&self) {
        let now = self.clock().now();
        self.shared.decide(|state| state.shutdown(self.group, now));
    }

    pub(crate) fn shutdown_now(&self) -> Vec<PendingJob> {
        let (unstarted, effects) = self.shared.step(|locked| locked.state.shutdown_now(self.group));
        self.common.tokens.stop();
        let pending = unstarted.into_iter().map(|entry| self.hand_back(entry)).collect();
        self.shared.apply(effects);
        pending
    }

    fn hand_back(&self, entry: Entry<Queued>) -> PendingJob {
        let options = Options {
            origin: entry.job.header().origin.clone(),
            priority: entry.priority,
            start: Start::at_tick(entry.since, self.clock()),
            max_wait: (entry.deadline != NEVER).then(|| entry.deadline.saturating_sub(entry.since)),
            forced: false,
        };
        PendingJob::new(entry.job, options, Cause::ShutDown)
    }

    pub(super) fn terminate(&self) {
        let hooks = std::mem::take(&mut *self.hooks.lock());
        let thread_hooks = std::mem::take(&mut *self.shared.hooks.lock());
        current::serve_during(&self.shared, || {
            if let Some(hook) = &hooks.termination {
                contain(&**hook);
            }
            drop((hooks, thread_hooks));
            self.events.terminated();
        });
        self.shared.decide(|state| state.finish_terminating(self.group));
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.read(|state, group| state.has_reached(group, Until::Terminated))
    }

    /// Joins the threads if the pool terminates by `deadline`.
    pub(crate) fn block_until_terminated(
        self: &std::sync::Arc<Self>,
        deadline: Tick,
    ) -> Result<bool, JoinError> {
        if current::serves(self) {
            return Err(JoinError::new(JobId::next(), &self.common.name, Cause::WouldDeadlock));
        }
        let terminated = Watch::block(self, Until::Terminated, deadline);
        if terminated {
            self.shared.registry.join_all();
        }
        Ok(terminated)
    }
}
