//! What a worker does next: run, sleep or exit.

use super::{Effects, Entry, Payload, Phase, Slot, State};
use crate::clock::{NEVER, Tick};
use crate::observe::Fate;

/// One stretch of a job on a thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lap {
    pub(crate) label: Option<usize>,
    pub(crate) started: Tick,
}

/// Why a worker comes to the pool.
#[derive(Debug)]
pub(crate) enum Visit<J> {
    /// Its thread has started, or it is back from [`Step::ComeBack`].
    Arrived,
    /// It was unparked. `stall` is how long its latest spins were off the CPU, if that was long.
    Woken {
        idle_since: Tick,
        stall: Option<Tick>,
    },
    TimedOut {
        idle_since: Tick,
    },
    Finished(Lap, Fate),
    /// Its job is not done, and goes to the back of its priority level.
    Yielded(Lap, Entry<J>),
}

#[derive(Debug)]
pub(crate) enum Step<J> {
    Run(Entry<J>),
    Sleep {
        idle_since: Tick,
        until: Tick,
        spin: bool,
    },
    /// It has removed jobs to resolve first. Their destructors may be slow, and as a sleeper it
    /// would meanwhile take a wake-up that another could have answered (invariant 5).
    ComeBack,
    /// The worker is now an attendant, until it calls `release_attendants(1)`.
    Exit,
}

/// The answer to a worker that waits for a job of its own pool.
#[derive(Debug)]
pub(crate) enum Inline<J> {
    /// Run it now, then call `finish_inline`.
    Run(Entry<J>),
    NotDue(Tick),
    NotQueued,
}

impl<J: Payload, P: Clone + PartialEq, W> State<J, P, W> {
    /// Reports on the last job and takes the next in one step, so that the slot is free and the
    /// job counted before its handle resolves (invariant 6).
    #[inline]
    pub(crate) fn visit(
        &mut self,
        worker: &P,
        visit: Visit<J>,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> Step<J> {
        let mut idle_since = now;
        match visit {
            Visit::Arrived => self.largest = self.largest.max(self.threads),
            Visit::Woken { idle_since: since, stall } => {
                idle_since = since;
                self.idle.end_search(now);
                if let Some(away) = stall {
                    self.idle.note_stall(away, now);
                }
            }
            Visit::TimedOut { idle_since: since } => {
                idle_since = since;
                if !self.idle.leave(worker) {
                    // Its unpark is on the way. Taking it here keeps a later sleep from ending early.
                    return Step::Sleep { idle_since, until: NEVER, spin: false };
                }
            }
            Visit::Finished(lap, fate) => {
                self.running -= 1;
                let run_time = self.ledger.stopped(lap.label, lap.started, now);
                self.ledger.settled(lap.label, fate);
                if self.queue.due() == 0 {
                    self.idle.note_last_job(lap.started, run_time);
                }
            }
            Visit::Yielded(lap, entry) => {
                // It trades its thread for the place of the job that takes it, so nothing overflows.
                self.running -= 1;
                self.ledger.stopped(lap.label, lap.started, now);
                self.queue.push(Entry { since: now, deadline: NEVER, pinned: true, ..entry });
            }
        }
        let step = self.next_step(worker, idle_since, now, effects);
        self.balance(effects);
        step
    }

    #[inline]
    fn next_step(
        &mut self,
        worker: &P,
        idle_since: Tick,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> Step<J> {
        // Only a worker within the limit takes a job (invariant 3).
        if self.threads > self.limits.max_threads {
            return self.retire();
        }
        if self.limits.shed_target != NEVER {
            self.shed(now, effects);
        }
        while let Some(slot) = self.queue.best() {
            if let Some(entry) = self.start_or_expire(slot, now, effects) {
                self.running += 1;
                return Step::Run(entry);
            }
        }
        let may_retire = self.limits.core_timeout || self.threads > self.limits.core_threads;
        let until =
            if may_retire { idle_since.saturating_add(self.limits.keep_alive) } else { NEVER };
        if self.phase != Phase::Running || until <= now {
            return self.retire();
        }
        if !effects.removed.is_empty() {
            return Step::ComeBack;
        }
        let spin = self.idle.push(worker.clone(), idle_since, self.limits.spin, now);
        Step::Sleep { idle_since, until, spin }
    }

    #[inline]
    fn start_or_expire(
        &mut self,
        slot: Slot,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> Option<Entry<J>> {
        // The timer thread may be late, or missing.
        if self.queue.entry(slot).deadline <= now {
            self.expire(slot, effects);
            return None;
        }
        let entry = self.queue.remove(slot);
        self.ledger.started(entry.job.label(), entry.since, now);
        Some(entry)
    }

    fn retire(&mut self) -> Step<J> {
        self.largest = self.largest.max(self.threads);
        self.threads -= 1;
        self.attendants += 1;
        Step::Exit
    }

    /// Hands job `id` to the worker that is about to wait for it, if it is still in `slot`.
    pub(crate) fn start_inline(
        &mut self,
        slot: Slot,
        id: u64,
        now: Tick,
        effects: &mut Effects<J, P, W>,
    ) -> Inline<J> {
        if !self.queue.holds(slot, id) {
            return Inline::NotQueued;
        }
        let since = self.queue.entry(slot).since;
        if self.queue.entry(slot).delayed && since > now {
            return Inline::NotDue(since);
        }
        let entry = self.start_or_expire(slot, now, effects);
        self.inline += usize::from(entry.is_some());
        self.balance(effects);
        entry.map_or(Inline::NotQueued, Inline::Run)
    }

    pub(crate) fn finish_inline(&mut self, lap: Lap, fate: Fate, now: Tick) {
        self.inline -= 1;
        self.ledger.stopped(lap.label, lap.started, now);
        self.ledger.settled(lap.label, fate);
    }
}
