//! Idle workers: who sleeps, who is woken, and whether spinning pays.
//!
//! Sleepers form a stack, so that light load keeps reusing the top one and the rest reach their
//! keep-alive. A spinner is only the top sleeper, watching its parker before it blocks on it.

use std::collections::VecDeque;

use super::effects::WorkerId;
use crate::base::clock::Tick;

/// How long a worker spins before it sleeps.
pub(crate) const WORKER_SPIN: Tick = 50_000;

/// After a job shorter than this, the next one's handle waits awake.
pub(super) const SHORT_JOB: Tick = 25_000;

/// A worker that has been busy this long was working off a backlog. The callers of those jobs need
/// the CPUs next, and one wake costs little beside that much work, so it does not spin.
pub(super) const BACKLOG: Tick = 100_000;

/// Arrivals within a spin's reach raise the score by one, and others lower it by two.
const SCORE_TO_SPIN: u8 = 2;
const MAX_SCORE: u8 = 4;

/// A spinner that has been kept off its CPU for this long has stalled: other threads need the CPU.
pub(super) const STALL: Tick = 500_000;

/// Shorter delays in a row are a stall once they add up to this. A spinner that shares a CPU with
/// its submitter is a little late each time, and the OS takes a few of its ticks to move one of
/// them. Pausing sooner would leave both where they are.
pub(super) const SHARED_CPU: Tick = 10_000_000;

/// A shorter gap between two looks at the parker is no delay.
pub(super) const MIN_DELAY: Tick = 3_000;

/// After a stall, nobody spins for this many times its length. Each further one multiplies the
/// penalty by as much, so that a passing disturbance costs little and a lasting one is rarely met.
const STALL_PENALTY: Tick = 4;
const MAX_PENALTY: Tick = 64;
const MAX_PAUSE: Tick = 1_000_000_000;

/// A stall is ignored after this many times its length without one: a virtual machine's host causes
/// such single stalls even when no other thread wants the CPU.
const ISOLATED_STALL: Tick = 16;

/// For this long after jobs queued behind each other, no handle waits awake: its thread has other
/// callers to serve.
pub(super) const AFTER_LOAD: Tick = 200_000;

#[derive(Clone, Debug)]
struct Sleeper {
    worker: WorkerId,
    idle_since: Tick,
    spins_until: Tick,
}

#[derive(Clone, Debug)]
pub(super) struct IdleStack {
    /// Workers that were woken and have not yet come for a job.
    searching: usize,
    /// The top is at the back.
    sleepers: VecDeque<Sleeper>,
    score: u8,
    last_job_was_short: bool,
    /// The sum of the latest spins' delays.
    delayed_for: Tick,
    /// `None` until the first stall.
    penalty: Option<Tick>,
    paused_until: Tick,
    loaded_until: Tick,
    last_wake: Tick,
    after_backlog: bool,
}

impl IdleStack {
    pub(super) fn new() -> Self {
        Self {
            searching: 0,
            sleepers: VecDeque::new(),
            score: 0,
            last_job_was_short: false,
            delayed_for: 0,
            penalty: None,
            paused_until: 0,
            loaded_until: 0,
            last_wake: 0,
            after_backlog: false,
        }
    }

    /// Whether one more starting job would wake a sleeper.
    pub(super) fn needs_waking(&self) -> bool {
        self.searching == 0 && !self.sleepers.is_empty()
    }

    pub(super) fn wake_unless_searching(&mut self, unpark: &mut Vec<WorkerId>) {
        if self.searching > 0 {
            return;
        }
        if let Some(sleeper) = self.sleepers.pop_back() {
            self.searching += 1;
            unpark.push(sleeper.worker);
        }
    }

    pub(super) fn wake_all(&mut self, unpark: &mut Vec<WorkerId>) {
        self.searching += self.sleepers.len();
        unpark.extend(self.sleepers.drain(..).map(|sleeper| sleeper.worker));
    }

    /// A woken worker has come.
    pub(super) fn end_search(&mut self, gap: Tick, now: Tick) {
        self.note_gap(gap, now);
        self.searching -= 1;
        self.last_wake = now;
    }

    /// Takes a worker whose sleep timed out off the stack, unless a waker got there first.
    pub(super) fn leave(&mut self, worker: WorkerId) -> bool {
        let position = self.sleepers.iter().position(|sleeper| sleeper.worker == worker);
        position.and_then(|position| self.sleepers.remove(position)).is_some()
    }

    /// Puts a worker to sleep, and says whether it spins first.
    pub(super) fn push(
        &mut self,
        worker: WorkerId,
        idle_since: Tick,
        may_spin: bool,
        now: Tick,
    ) -> bool {
        let mut sleeper = Sleeper { worker, idle_since, spins_until: 0 };
        if self.has_spinner(now) {
            self.sleepers.insert(self.sleepers.len() - 1, sleeper);
            return false;
        }
        let pays = self.score >= SCORE_TO_SPIN && !self.after_backlog;
        let spins = may_spin && pays && now >= self.paused_until;
        if spins {
            sleeper.spins_until = now.saturating_add(WORKER_SPIN);
        }
        self.sleepers.push_back(sleeper);
        spins
    }

    fn has_spinner(&self, now: Tick) -> bool {
        self.sleepers.back().is_some_and(|top| now < top.spins_until)
    }

    /// Whether a job that finds the pool idle will probably end before a thread could sleep and wake.
    pub(super) fn expects_quick_result(&self, now: Tick) -> bool {
        self.last_job_was_short && self.has_spinner(now) && now >= self.loaded_until
    }

    pub(super) fn note_load(&mut self, now: Tick) {
        self.loaded_until = now.saturating_add(AFTER_LOAD);
    }

    /// Scores an arrival that wakes a sleeper: would a spin have caught it?
    pub(super) fn note_arrival(&mut self, now: Tick) {
        if let (0, Some(top)) = (self.searching, self.sleepers.back()) {
            let in_reach = now.saturating_sub(top.idle_since) < WORKER_SPIN;
            self.score = if in_reach {
                (self.score + 1).min(MAX_SCORE)
            } else {
                self.score.saturating_sub(2)
            };
        }
    }

    /// Notes the job that left the queue empty.
    pub(super) fn note_last_job(&mut self, started: Tick, run_time: Tick) {
        self.after_backlog = started.saturating_sub(self.last_wake) >= BACKLOG;
        self.last_job_was_short = run_time < SHORT_JOB;
    }

    /// Notes a worker that goes straight on to another job. With several jobs to a wake, a late
    /// spinner holds no submitter up, so its delays do not count.
    pub(super) fn note_next_job(&mut self) {
        self.delayed_for = 0;
    }

    /// Notes the gap before the look in which a spinner saw its unpark; 0 for a worker that slept.
    fn note_gap(&mut self, gap: Tick, now: Tick) {
        self.delayed_for = if gap < MIN_DELAY { 0 } else { self.delayed_for.saturating_add(gap) };
        if gap >= STALL || self.delayed_for >= SHARED_CPU {
            let stall = std::mem::take(&mut self.delayed_for);
            let isolated = now.saturating_sub(self.paused_until) / ISOLATED_STALL > stall;
            let raised = |last: Tick| (last * STALL_PENALTY).clamp(STALL_PENALTY, MAX_PENALTY);
            let penalty = self.penalty.filter(|_| !isolated).map_or(0, raised);
            self.penalty = Some(penalty);
            let pause = stall.saturating_mul(penalty);
            self.paused_until = now.saturating_add(pause.min(MAX_PAUSE));
        }
    }
}
