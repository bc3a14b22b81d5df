//! A group: jobs that share a queue, limits and books.

use super::line::Line;
use super::queue::Queue;
use super::timing::GroupTiming;
use super::watchers::Watchers;
use super::{Effects, Entry, Payload, Phase, Room};
use crate::base::slab::Slot;
use crate::model::{Cause, Ledger, Limits, Outcome};

pub(crate) type GroupId = usize;

/// The pool's own jobs.
pub(crate) const ROOT: GroupId = 0;

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first.
pub(super) struct Group<J, W> {
    /// Jobs that hold a worker.
    pub(super) running: usize,
    /// Due jobs that a free worker is coming for. They use no queue capacity.
    pub(super) promised: usize,
    pub(super) queue: Queue<J>,
    /// Permits that did not fit in the queue, and have a thread's slot instead.
    pub(super) held: usize,
    /// Jobs that run inside another job's `blocking_join`, on its thread.
    pub(super) inline: usize,
    pub(super) limits: Limits,
    pub(super) phase: Phase,
    pub(super) line: Line<W>,
    pub(super) watchers: Watchers<W>,
    pub(super) timing: GroupTiming,
    pub(super) ledger: Ledger,
}

impl<J: Payload, W> Group<J, W> {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            running: 0,
            promised: 0,
            queue: Queue::new(&limits),
            held: 0,
            inline: 0,
            limits,
            phase: Phase::Running,
            line: Line::new(),
            watchers: Watchers::new(),
            timing: GroupTiming::NEW,
            ledger: Ledger::default(),
        }
    }

    /// How many of the pool's `max_threads` it has.
    #[inline]
    pub(super) fn slots(&self) -> usize {
        self.running + self.promised + self.held
    }

    /// Due jobs that have no thread.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        self.queue.due().saturating_sub(self.promised)
    }

    /// Jobs that use queue capacity.
    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.backlog() + self.queue.delayed()
    }

    /// Queue capacity that no thread can relieve: delayed jobs, and the permits for such jobs.
    #[inline]
    pub(super) fn delayed_slots(&self) -> usize {
        self.queue.delayed() + self.line.reserved(Room::Queue)
    }

    /// The jobs and permits in the queue that a thread could take.
    #[inline]
    pub(super) fn in_need_of_threads(&self) -> usize {
        self.backlog() + self.line.reserved(Room::Any) - self.held
    }

    /// Queue capacity in use, by jobs and by permits.
    #[inline]
    pub(super) fn places_used(&self) -> usize {
        self.in_need_of_threads() + self.delayed_slots()
    }

    /// Whether its jobs need another thread to fit in the queue.
    #[inline]
    pub(super) fn overflows(&self) -> bool {
        self.backlog() + self.delayed_slots() > self.limits.queue_capacity
    }

    /// How many permits do not fit in the queue.
    #[inline]
    pub(super) fn excess_permits(&self) -> usize {
        let permits = self.line.reserved(Room::Any);
        let wanted = self.backlog() + self.delayed_slots() + permits;
        wanted.saturating_sub(self.limits.queue_capacity).min(permits)
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.running + self.inline + self.queue.due() == 0
    }

    /// Takes a job that will not run out of the queue, and counts it.
    pub(super) fn withdraw(&mut self, slot: Slot, outcome: Outcome) -> Entry<J> {
        let entry = self.queue.remove(slot);
        self.ledger.settled(entry.label, outcome);
        entry
    }

    /// Withdraws a job, for the step's caller to resolve with `cause`.
    pub(super) fn fail<P>(&mut self, slot: Slot, cause: Cause, effects: &mut Effects<J, P, W>) {
        effects.removed.push((self.withdraw(slot, cause.outcome()).job, cause));
    }
}
