//! The workers that a pool's groups share: how many there are, and when one starts or retires.

use std::collections::VecDeque;

use super::idle::IdleStack;
use super::{Effects, GroupId};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, Limits};

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first, to share a cache line with the lock.
pub(super) struct Threads<P> {
    /// Workers that hold a job.
    pub(super) running: usize,
    /// For each worker that is coming for a job, the group that it will take one from.
    pub(super) promises: VecDeque<GroupId>,
    /// The sum of the groups' `held`.
    pub(super) held: usize,
    /// Workers, including those still starting and not those on their way out.
    pub(super) count: usize,
    pub(super) largest: usize,
    /// What termination waits for besides jobs and workers: threads that are exiting, callers that
    /// are starting a thread, and the timer while it runs user code.
    pub(super) termination_holds: usize,
    /// The last start failed. Nothing is retried until the next job arrives.
    pub(super) start_failed: bool,
    /// How many callers want every worker that finds no job to exit.
    pub(super) retiring: usize,
    pub(super) limits: Limits,
    pub(super) idle: IdleStack<P>,
}

impl<P: PartialEq> Threads<P> {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            running: 0,
            promises: VecDeque::new(),
            held: 0,
            count: 0,
            largest: 0,
            termination_holds: 0,
            start_failed: false,
            retiring: 0,
            limits,
            idle: IdleStack::new(),
        }
    }

    #[inline]
    pub(super) fn busy(&self) -> usize {
        self.running + self.promises.len()
    }

    /// How many of `max_threads` no group has, whether or not their threads exist yet.
    #[inline]
    pub(super) fn free_slots(&self) -> usize {
        self.limits.max_threads.saturating_sub(self.busy() + self.held)
    }

    /// How many threads the pool has or would start, for jobs that could also be queued.
    #[inline]
    pub(super) fn within_reach(&self) -> usize {
        match self.limits.growth {
            Growth::ThreadsFirst => self.limits.max_threads,
            Growth::QueueFirst => self.count.max(self.limits.core_threads).max(1),
        }
    }

    /// Finds a worker for a slot: a free one, or a new one if the growth order or `is_urgent` says so.
    #[inline]
    pub(super) fn provide<J, W>(
        &mut self,
        is_urgent: impl FnOnce() -> bool,
        effects: &mut Effects<J, P, W>,
    ) -> bool {
        if self.busy() < self.count {
            return true;
        }
        let may_try = !self.start_failed || self.count == 0;
        let grows = may_try && (is_urgent() || self.count < self.within_reach());
        if grows {
            self.start(effects);
        }
        grows
    }

    pub(super) fn start<J, W>(&mut self, effects: &mut Effects<J, P, W>) {
        self.count += 1;
        self.termination_holds += 1;
        effects.spawn += 1;
    }

    /// Invariant 5. The woken worker repeats this after taking a job: the wake chain.
    #[inline]
    pub(super) fn wake_for_promises<J, W>(&mut self, effects: &mut Effects<J, P, W>) {
        if !self.promises.is_empty() {
            self.idle.wake_unless_searching(effects);
        }
    }

    /// Whether one more promise would wake a sleeper.
    #[inline]
    pub(super) fn needs_waking(&self) -> bool {
        self.idle.searching == 0 && !self.idle.sleepers.is_empty()
    }

    /// When a worker that has been idle since then exits.
    pub(super) fn retires_at(&self, idle_since: Tick) -> Tick {
        if self.retiring > 0 {
            return 0;
        }
        let may_retire = self.limits.core_timeout || self.count > self.limits.core_threads;
        if may_retire { idle_since.saturating_add(self.limits.keep_alive) } else { NEVER }
    }

    pub(super) fn reconfigure<J, W>(&mut self, limits: Limits, effects: &mut Effects<J, P, W>) {
        let retirement =
            |of: &Limits| (of.core_threads, of.max_threads, of.keep_alive, of.core_timeout);
        if retirement(&self.limits) != retirement(&limits) {
            // Each sleeper works out its new deadline from when it fell idle.
            self.idle.wake_all(effects);
        }
        self.limits = limits;
    }
}
