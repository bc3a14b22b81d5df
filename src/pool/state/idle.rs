//! Idle workers: who sleeps, who is woken, and whether spinning pays.
//!
//! Sleepers form a stack, so that light load keeps reusing the top one and the rest reach their
//! keep-alive. A spinner is only the top sleeper, watching its parker before it blocks on it.

use std::collections::VecDeque;

use super::Effects;
use crate::clock::Tick;

/// How long a worker spins before it sleeps.
pub(crate) const WORKER_SPIN: Tick = 50_000;

/// How long a handle's first poll may spin.
pub(crate) const JOIN_SPIN: Tick = 2_000;

/// How long after a submit its task may stay runnable.
pub(crate) const STAY_RUNNABLE: Tick = 40_000;

/// A job shorter than this leaves the next one room to end within [`STAY_RUNNABLE`].
pub(super) const SHORT_JOB: Tick = 25_000;

/// A job that starts this long after the last wake was part of a backlog. Its callers need the CPUs
/// next, and a wake costs little beside it, so nobody spins.
pub(super) const BACKLOG: Tick = 100_000;

/// Arrivals within a spin's reach raise the score by one, and others lower it by two.
const SCORE_TO_SPIN: u8 = 2;
const MAX_SCORE: u8 = 4;

/// After a spinner has lost its CPU, nobody spins for this many times as long as it was away.
const STALL_PENALTY: Tick = 64;
const MAX_PAUSE: Tick = 1_000_000_000;

/// A stall is forgiven after this many times its length without one: a virtual machine has those
/// with no other thread in sight.
const ISOLATED_STALL: Tick = 16;

/// When a job that is submitted now will probably be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outlook {
    /// Within [`JOIN_SPIN`].
    Imminent,
    /// Within [`STAY_RUNNABLE`].
    Near,
    Unknown,
}

#[derive(Clone, Debug)]
pub(super) struct Sleeper<P> {
    pub(super) worker: P,
    idle_since: Tick,
    spins_until: Tick,
}

#[derive(Clone, Debug)]
pub(super) struct IdleStack<P> {
    /// Workers that were woken and have not yet come for a job.
    pub(super) searching: usize,
    /// The top is at the back.
    pub(super) sleepers: VecDeque<Sleeper<P>>,
    score: u8,
    /// For a job like the last one, if a spinner takes it.
    like_last_job: Outlook,
    paused_until: Tick,
    last_wake: Tick,
    after_backlog: bool,
}

impl<P: PartialEq> IdleStack<P> {
    pub(super) fn new() -> Self {
        Self {
            searching: 0,
            sleepers: VecDeque::new(),
            score: 0,
            like_last_job: Outlook::Unknown,
            paused_until: 0,
            last_wake: 0,
            after_backlog: false,
        }
    }

    #[inline]
    pub(super) fn wake_unless_searching<J, W>(&mut self, effects: &mut Effects<J, P, W>) {
        if self.searching > 0 {
            return;
        }
        if let Some(sleeper) = self.sleepers.pop_back() {
            self.searching += 1;
            effects.unpark = Some(sleeper.worker);
        }
    }

    pub(super) fn wake_all<J, W>(&mut self, effects: &mut Effects<J, P, W>) {
        self.searching += self.sleepers.len();
        effects.unpark_more.extend(self.sleepers.drain(..).map(|sleeper| sleeper.worker));
    }

    /// A woken worker has come.
    #[inline]
    pub(super) fn end_search(&mut self, now: Tick) {
        self.searching -= 1;
        self.last_wake = now;
    }

    /// Takes a worker whose sleep timed out off the stack, unless a waker got there first.
    pub(super) fn leave(&mut self, worker: &P) -> bool {
        let position = self.sleepers.iter().position(|sleeper| sleeper.worker == *worker);
        position.and_then(|position| self.sleepers.remove(position)).is_some()
    }

    /// Puts a worker to sleep, and says whether it spins first.
    pub(super) fn push(&mut self, worker: P, idle_since: Tick, may_spin: bool, now: Tick) -> bool {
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

    #[inline]
    fn has_spinner(&self, now: Tick) -> bool {
        self.sleepers.back().is_some_and(|top| now < top.spins_until)
    }

    #[inline]
    pub(super) fn outlook(&self, now: Tick) -> Outlook {
        if self.has_spinner(now) { self.like_last_job } else { Outlook::Unknown }
    }

    /// Scores an arrival that wakes a sleeper: would a spin have caught it?
    #[inline]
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
        self.like_last_job = match run_time {
            ..JOIN_SPIN => Outlook::Imminent,
            JOIN_SPIN..SHORT_JOB => Outlook::Near,
            SHORT_JOB.. => Outlook::Unknown,
        };
    }

    /// A spinner was off its CPU for `away` in all: others need the CPU more.
    pub(super) fn note_stall(&mut self, away: Tick, now: Tick) {
        let isolated = now.saturating_sub(self.paused_until) / ISOLATED_STALL > away;
        let pause = if isolated { 0 } else { away.saturating_mul(STALL_PENALTY).min(MAX_PAUSE) };
        self.paused_until = now.saturating_add(pause);
    }
}
