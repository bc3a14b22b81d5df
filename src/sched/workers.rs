//! The workers that a pool's groups share: how many there are, and when one starts or retires.

use std::collections::VecDeque;

use super::entry::GroupId;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Growth, Limits};

#[derive(Clone, Debug)]
pub(super) struct Workers {
    /// Those that run a job, or for which one is in `starting`.
    busy: usize,
    /// The jobs that have a thread and wait for any worker to come, oldest first.
    starting: VecDeque<(GroupId, Slot)>,
    /// Slots that permits hold.
    held: usize,
    /// Includes those still starting, and not those on their way out.
    count: usize,
    largest: usize,
    /// What termination waits for besides jobs and workers: threads that are exiting, callers that
    /// are starting a thread, and the timer while it runs user code.
    termination_holds: usize,
    /// The last start failed. Nothing is retried until the next job arrives.
    start_failed: bool,
    /// How many callers want every worker that finds no job to exit.
    retiring: usize,
    limits: Limits,
}

impl Workers {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            busy: 0,
            starting: VecDeque::new(),
            held: 0,
            count: 0,
            largest: 0,
            termination_holds: 0,
            start_failed: false,
            retiring: 0,
            limits,
        }
    }

    /// Returns whether sleepers have to work out anew when they retire.
    pub(super) fn configure(&mut self, limits: Limits) -> bool {
        let retirement =
            |of: &Limits| (of.core_threads, of.max_threads, of.keep_alive, of.core_timeout);
        retirement(&std::mem::replace(&mut self.limits, limits)) != retirement(&limits)
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn largest(&self) -> usize {
        self.largest.max(self.count)
    }

    pub(super) fn busy(&self) -> usize {
        self.busy
    }

    pub(super) fn idle(&self) -> usize {
        self.count.saturating_sub(self.busy)
    }

    pub(super) fn max(&self) -> usize {
        self.limits.max_threads
    }

    /// How many of `max_threads` no group has, whether or not their threads exist yet.
    pub(super) fn free_slots(&self) -> usize {
        self.max().saturating_sub(self.busy + self.held)
    }

    /// How many threads the pool has or would start, for jobs that could also be queued.
    pub(super) fn within_reach(&self) -> usize {
        match self.limits.growth {
            Growth::ThreadsFirst => self.max(),
            Growth::QueueFirst => self.count.max(self.limits.core_threads).max(1),
        }
    }

    /// How many more jobs could have a thread without a queue having to overflow.
    pub(super) fn slots_within_reach(&self) -> usize {
        self.within_reach().saturating_sub(self.busy + self.held)
    }

    pub(super) fn is_below_core(&self) -> bool {
        self.count < self.limits.core_threads
    }

    /// As in the JDK, each new job starts a thread then, even while others are idle.
    pub(super) fn starts_for_each_job(&self) -> bool {
        self.limits.growth == Growth::QueueFirst && self.is_below_core()
    }

    /// Whether a thread may be started for a job. For one that `is_urgent`, the growth order does
    /// not matter.
    pub(super) fn may_grow(&self, is_urgent: bool) -> bool {
        let may_try = !self.start_failed || self.count == 0;
        may_try && self.count < self.max() && (is_urgent || self.count < self.within_reach())
    }

    pub(super) fn start_failed(&self) -> bool {
        self.start_failed
    }

    /// Counts a thread that the step's caller starts, and gives that caller a termination hold.
    pub(super) fn start(&mut self) {
        self.count += 1;
        self.termination_holds += 1;
    }

    /// A thread has really started.
    pub(super) fn note_arrival(&mut self) {
        self.largest = self.largest();
    }

    /// Takes back threads that will never serve, and gives the caller a termination hold.
    pub(super) fn roll_back(&mut self, count: usize) {
        self.count -= count;
        self.termination_holds += 1;
        self.start_failed = true;
    }

    pub(super) fn allow_start(&mut self) {
        self.start_failed = false;
    }

    /// When a worker that has been idle since then exits.
    pub(super) fn retires_at(&self, idle_since: Tick) -> Tick {
        let may_retire = self.limits.core_timeout || self.count > self.limits.core_threads;
        if may_retire { idle_since.saturating_add(self.limits.keep_alive) } else { NEVER }
    }

    pub(super) fn set_retiring(&mut self, begins: bool) {
        self.retiring = if begins { self.retiring + 1 } else { self.retiring - 1 };
    }

    pub(super) fn are_retiring(&self) -> bool {
        self.retiring > 0
    }

    /// Counts a worker out. It gets a termination hold for the rest of its life.
    pub(super) fn retire(&mut self) {
        self.largest = self.largest();
        self.count -= 1;
        self.termination_holds += 1;
    }

    pub(super) fn assign(&mut self, id: GroupId, slot: Slot) {
        self.busy += 1;
        self.starting.push_back((id, slot));
        debug_assert!(self.busy <= self.count.min(self.max()), "invariant 3");
    }

    /// Takes a starting job's thread away. This looks at no more jobs than there are threads.
    pub(super) fn unassign(&mut self, id: GroupId, slot: Slot) {
        let position = self.starting.iter().rposition(|&job| job == (id, slot));
        self.starting.remove(position.expect("a starting job is listed"));
        self.busy -= 1;
    }

    pub(super) fn starting(&self) -> &VecDeque<(GroupId, Slot)> {
        &self.starting
    }

    /// A worker takes the first starting job, and stays busy.
    pub(super) fn take_starting(&mut self) {
        self.starting.pop_front();
    }

    /// A worker has ended its job.
    pub(super) fn free(&mut self) {
        self.busy -= 1;
    }

    /// The permits of one group held `old` slots, and now hold `new`.
    pub(super) fn note_held(&mut self, old: usize, new: usize) {
        self.held = self.held + new - old;
    }

    pub(super) fn hold_termination(&mut self) {
        self.termination_holds += 1;
    }

    pub(super) fn release_termination_holds(&mut self, count: usize) {
        self.termination_holds -= count;
    }

    pub(super) fn are_gone(&self) -> bool {
        self.count + self.termination_holds == 0
    }
}
