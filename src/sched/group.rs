//! A group: jobs that share a queue, limits and books.

use super::keys::Keys;
use super::lanes::Share;
use super::line::Line;
use super::patience::Patience;
use super::queue::Queue;
use super::timing::GroupTiming;
use super::watchers::Watchers;
use super::{Effects, Entry, Payload, Phase, Room};
use crate::base::clock::Tick;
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
    /// The part of `inline` that runs inside a job of another group, and so counts against the cap.
    pub(super) guests: usize,
    /// Its credits in the intake, and the jobs there that have taken one.
    pub(super) lent: usize,
    /// How many jobs have come through the intake.
    pub(super) collected: u64,
    /// What queued jobs, running jobs and permits declare.
    pub(super) bytes: u128,
    pub(super) limits: Limits,
    pub(super) phase: Phase,
    /// While `auto_shed` is on.
    pub(super) patience: Option<Box<Patience>>,
    pub(super) keys: Keys,
    pub(super) share: Share,
    pub(super) line: Line<J, W>,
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
            guests: 0,
            lent: 0,
            collected: 0,
            bytes: 0,
            patience: limits.auto_shed().then(|| Box::new(Patience::new())),
            keys: Keys::new(),
            share: Share::default(),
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

    /// How many more slots its own `max_threads` allows.
    #[inline]
    pub(super) fn slots_below_cap(&self) -> usize {
        self.limits.max_threads.saturating_sub(self.slots() + self.guests)
    }

    /// Due jobs that their keys allow to start.
    #[inline]
    pub(super) fn startable(&self) -> usize {
        self.queue.due() - self.keys.blocked
    }

    /// Jobs that lack nothing but a thread.
    #[inline]
    pub(super) fn backlog(&self) -> usize {
        self.startable().saturating_sub(self.promised)
    }

    /// Jobs that use queue capacity.
    #[inline]
    pub(super) fn queued(&self) -> usize {
        self.backlog() + self.keys.blocked + self.queue.delayed()
    }

    /// Queue capacity that no thread can relieve: jobs that are delayed or wait for their key, and
    /// the permits for such jobs.
    #[inline]
    pub(super) fn delayed_slots(&self) -> usize {
        let permits = self.line.reserved(Room::Queue) + self.keys.blocked_permits;
        self.queue.delayed() + self.keys.blocked + permits
    }

    /// Permits whose jobs could take a thread.
    #[inline]
    fn startable_permits(&self) -> usize {
        self.line.reserved(Room::Any) - self.keys.blocked_permits
    }

    /// The jobs and permits in the queue that a thread could take.
    #[inline]
    pub(super) fn in_need_of_threads(&self) -> usize {
        (self.backlog() + self.startable_permits()).saturating_sub(self.held)
    }

    /// Queue capacity in use, by jobs and by permits.
    #[inline]
    pub(super) fn places_used(&self) -> usize {
        (self.queued() + self.line.permits()).saturating_sub(self.held)
    }

    /// Whether its jobs need another thread to fit in the queue.
    #[inline]
    pub(super) fn overflows(&self) -> bool {
        self.backlog() + self.delayed_slots() > self.limits.queue_capacity
    }

    /// How many permits do not fit in the queue.
    #[inline]
    pub(super) fn excess_permits(&self) -> usize {
        let permits = self.startable_permits();
        let wanted = self.backlog() + self.delayed_slots() + permits;
        wanted.saturating_sub(self.limits.queue_capacity).min(permits)
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
        self.running + self.inline + self.queue.due() == 0
    }

    /// Queues a job whose bytes are already counted.
    #[inline]
    pub(super) fn enqueue(&mut self, entry: Entry<J>, now: Tick) -> Slot {
        let Entry { key, delayed, .. } = entry;
        self.use_key(key, now);
        let slot = self.queue.push(entry);
        self.count_for(key, now, |it| if delayed { it.add_delayed(key) } else { it.due += 1 });
        slot
    }

    /// Takes a job out of the queue, and leaves its bytes counted.
    pub(super) fn dequeue(&mut self, slot: Slot, now: Tick) -> Entry<J> {
        let entry = self.queue.remove(slot);
        self.count_for(entry.key, now, |it| match (entry.delayed, entry.chosen) {
            (true, _) => it.remove_delayed(entry.key),
            (_, true) => it.running -= 1,
            _ => it.due -= 1,
        });
        entry
    }

    /// Takes a job that will not run out of the queue, and counts it.
    pub(super) fn withdraw(&mut self, slot: Slot, outcome: Outcome, now: Tick) -> Entry<J> {
        let entry = self.dequeue(slot, now);
        self.bytes -= entry.bytes as u128;
        self.ledger.settled(entry.label, outcome);
        entry
    }

    /// Withdraws a job, for the step's caller to resolve with `cause`.
    pub(super) fn fail<P>(
        &mut self,
        slot: Slot,
        cause: Cause,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) {
        effects.removed.push((self.withdraw(slot, cause.outcome(), now).job, cause));
    }
}
