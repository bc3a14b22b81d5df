//! When threads are started, and what follows when one cannot be.

use super::{Effects, Payload, Phase, Slot, State, indexes};
use crate::clock::Tick;
use crate::config::{Growth, Limits};
use crate::observe::Fate;

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    #[inline]
    pub(super) fn grow_for_new_job(&mut self, effects: &mut Effects<J, P, W>) {
        if self.limits.growth == Growth::QueueFirst && self.threads < self.limits.core_threads {
            // As in the JDK, even while other threads are idle.
            self.add_threads(1, effects);
        }
        self.grow(effects);
    }

    /// Starts the threads that the backlog calls for.
    #[inline]
    pub(super) fn grow(&mut self, effects: &mut Effects<J, P, W>) {
        let allowed = self.limits.max_threads.saturating_sub(self.threads);
        if allowed == 0 {
            return;
        }
        let backlog = self.backlog();
        let wanted = match self.limits.growth {
            Growth::ThreadsFirst => backlog,
            Growth::QueueFirst => {
                let below_core = self.limits.core_threads.max(1).saturating_sub(self.threads);
                let overflow = (backlog + self.parked()).saturating_sub(self.limits.queue_capacity);
                below_core.max(overflow).min(backlog)
            }
        };
        self.add_threads(wanted.min(allowed), effects);
    }

    #[inline]
    fn add_threads(&mut self, count: usize, effects: &mut Effects<J, P, W>) {
        // Writing a zero would still take the cache line from the other cores.
        if count > 0 {
            self.threads += count;
            self.attendants += count;
            effects.spawn += count;
        }
    }

    /// Starts one thread if the pool is below its core size.
    pub(crate) fn prestart(&mut self, effects: &mut Effects<J, P, W>) -> bool {
        let wanted = self.phase == Phase::Running && self.threads < self.limits.core_threads;
        self.add_threads(usize::from(wanted), effects);
        self.balance(effects);
        wanted
    }

    /// Rolls back `count` threads that will never serve, and returns the jobs that fail with them.
    /// The caller becomes an attendant. Nothing is retried until the next job arrives.
    ///
    /// `sponsor` is the job that was admitted on the strength of those threads.
    pub(crate) fn spawn_failed(
        &mut self,
        count: usize,
        sponsor: Option<(Slot, u64)>,
        effects: &mut Effects<J, P, W>,
    ) -> Vec<J> {
        self.threads -= count;
        self.attendants += 1;
        self.ledger.thread_spawn_failures += 1;
        let failed: Vec<Slot> = if self.threads == 0 {
            self.queue.service_order().collect()
        } else {
            // Live workers carry on, but the failure must not stretch the queue past its capacity.
            let overfull = self.queued() > self.limits.queue_capacity;
            let sponsor = sponsor.filter(|&(slot, id)| overfull && self.queue.holds(slot, id));
            sponsor
                .map(|(slot, _)| slot)
                .filter(|&slot| !self.queue.entry(slot).pinned)
                .into_iter()
                .collect()
        };
        let jobs =
            failed.into_iter().map(|slot| self.withdraw(slot, Fate::SpawnFailed).job).collect();
        self.ledger.note_queued(self.queued());
        self.balance(effects);
        jobs
    }

    /// Replaces the limits, which the caller has validated.
    pub(crate) fn reconfigure(
        &mut self,
        limits: Limits,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) {
        let old = std::mem::replace(&mut self.limits, limits);
        if indexes::needs(&old) != indexes::needs(&limits) {
            self.queue.reindex(&limits);
        }
        let retirement =
            |of: &Limits| (of.core_threads, of.max_threads, of.keep_alive, of.core_timeout);
        if retirement(&old) != retirement(&limits) {
            // Each sleeper works out its new deadline from when it fell idle.
            self.idle.wake_all(effects);
        }
        self.retime(&old, now, effects);
        self.grow(effects);
        self.ledger.note_queued(self.queued());
        self.balance(effects);
    }
}
