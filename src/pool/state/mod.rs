//! The pool's rules, as one struct that holds no threads and reads no clock.
//!
//! Each public method is one atomic step under the pool lock. It takes the time as an argument and
//! leaves in [`Effects`] what the caller does after unlocking. `docs/architecture.md` lists the
//! invariants that comments cite by number.
//!
//! The type parameters are opaque here: `J` is a job, `P` unparks a worker and `W` wakes a task.
//! None is dropped in here, because a drop may be user code (invariant 4).

mod admission;
mod effects;
mod growth;
mod idle;
mod indexes;
mod lifecycle;
mod queue;
mod slab;
mod snapshot;
mod timing;
mod waiting;
mod workers;

#[cfg(all(test, not(offlane_loom)))]
mod tests;

pub(crate) use admission::{Claim, Refusal, Request};
pub(crate) use effects::{Effects, Load, Removal, TimerOrder};
pub(crate) use idle::{JOIN_SPIN, Outlook, STAY_RUNNABLE, WORKER_SPIN};
pub(crate) use lifecycle::Phase;
pub(crate) use queue::Entry;
pub(crate) use slab::Slot;
pub(crate) use timing::TimerStep;
pub(crate) use waiting::{Reservation, Room, Ticket, Until};
pub(crate) use workers::{Inline, Lap, Step, Visit};

use crate::config::Limits;
use crate::observe::{Fate, Ledger};
use idle::IdleStack;
use queue::Queue;
use timing::Timing;
use waiting::Waiting;

/// What the state machine needs from a job. None of it is user code.
pub(crate) trait Payload {
    fn id(&self) -> u64;
    /// The job's row in the breakdown by label.
    fn label(&self) -> Option<usize>;
    /// Tells the job where it is queued, so that an abort finds it in constant time.
    fn set_slot(&self, slot: Slot);
}

#[derive(Clone, Debug)]
#[repr(C)] // What every job writes comes first, to share a cache line with the lock.
pub(crate) struct State<J, P, W> {
    /// Workers that hold a job.
    running: usize,
    queue: Queue<J>,
    limits: Limits,
    phase: Phase,
    /// Workers, including those still starting and not those on their way out.
    threads: usize,
    largest: usize,
    /// Jobs that run inside another job's `blocking_join`, on its thread.
    inline: usize,
    /// Threads that termination waits for besides the workers: exiting ones, callers that are
    /// starting a thread, and the timer while it runs user code.
    attendants: usize,
    waiting: Waiting<W>,
    timing: Timing,
    idle: IdleStack<P>,
    /// Boxed, or its alignment would push everything here off the lock's cache line.
    ledger: Box<Ledger>,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            running: 0,
            queue: Queue::new(&limits),
            limits,
            phase: Phase::Running,
            threads: 0,
            largest: 0,
            inline: 0,
            attendants: 0,
            waiting: Waiting::new(),
            timing: Timing::new(),
            idle: IdleStack::new(),
            ledger: Box::default(),
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Threads that could take a job now.
    #[inline]
    fn free(&self) -> usize {
        self.threads.min(self.limits.max_threads).saturating_sub(self.running)
    }

    /// Due jobs that a free thread will take. They use no queue capacity.
    #[inline]
    fn promised(&self) -> usize {
        self.queue.due().min(self.free())
    }

    /// Due jobs that have no thread.
    #[inline]
    fn backlog(&self) -> usize {
        self.queue.due().saturating_sub(self.free())
    }

    /// Jobs that use queue capacity.
    #[inline]
    fn queued(&self) -> usize {
        self.backlog() + self.queue.delayed()
    }

    fn is_idle(&self) -> bool {
        self.running == 0 && self.queue.due() == 0
    }

    /// Takes a job that will not run out of the queue, and counts it.
    fn withdraw(&mut self, slot: Slot, fate: Fate) -> Entry<J> {
        let entry = self.queue.remove(slot);
        self.ledger.settled(entry.job.label(), fate);
        entry
    }

    /// Ends every step: acts on whatever the step made possible.
    #[inline]
    fn balance(&mut self, effects: &mut Effects<J, P, W>) {
        if self.queue.due() > 0 {
            // Invariant 5. The woken worker repeats this after taking a job: the wake chain.
            self.idle.wake_unless_searching(effects);
        } else {
            self.queue.trim();
        }
        if !self.waiting.is_empty() {
            self.serve_waiting(effects);
        }
        if self.phase != Phase::Running {
            self.advance_shutdown(effects);
        }
    }
}
