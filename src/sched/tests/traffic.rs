//! Seeded callers, for the tests of `auto_shed`. `simulation` plays them against the state machine.

use std::ops::Range;

use crate::base::clock::Tick;
use crate::model::{Key, NO_KEY};
use crate::sched::{Claim, GroupId, ROOT};

pub(super) const US: Tick = 1_000;
pub(super) const MS: Tick = 1_000 * US;
pub(super) const SECOND: Tick = 1_000 * MS;

/// How a span of time is drawn.
#[derive(Clone, Copy, Debug)]
pub(super) enum Spread {
    Fixed(Tick),
    Between(Tick, Tick),
    Exponential(Tick),
    /// The first span with that probability, or else the second.
    Either(f64, Tick, Tick),
}

impl Spread {
    pub(super) fn mean(self) -> f64 {
        match self {
            Self::Fixed(span) | Self::Exponential(span) => span as f64,
            Self::Between(low, high) => (low + high) as f64 / 2.0,
            Self::Either(share, first, second) => {
                share * first as f64 + (1.0 - share) * second as f64
            }
        }
    }

    fn draw(self, dice: &mut Dice) -> Tick {
        match self {
            Self::Fixed(span) => span,
            Self::Between(low, high) => low + (dice.roll() * (high - low) as f64) as Tick,
            Self::Exponential(mean) => (-(1.0 - dice.roll()).ln() * mean as f64) as Tick,
            Self::Either(share, first, _) if dice.roll() < share => first,
            Self::Either(_, _, second) => second,
        }
    }
}

/// A linear congruential generator, of which only the high bits are used.
struct Dice(u64);

impl Dice {
    /// From 0 up to 1.
    fn roll(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// Who calls, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Source {
    pub(super) group: GroupId,
    pub(super) key: Key,
    /// How many keys, from `key` on, the calls are spread over.
    pub(super) keys: u64,
    pub(super) priority: i32,
    pub(super) claim: Claim,
    /// Nobody waits for its jobs, as with `execute`.
    pub(super) detached: bool,
}

pub(super) const ANYBODY: Source = Source {
    group: ROOT,
    key: NO_KEY,
    keys: 1,
    priority: 0,
    claim: Claim::Policy,
    detached: false,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) source: Source,
    pub(super) key: Key,
    pub(super) due: Tick,
    pub(super) run_time: Tick,
    pub(super) patience: Tick,
}

/// The calls of one run, written before it starts.
pub(super) struct Traffic {
    pub(super) threads: usize,
    pub(super) calls: Vec<Call>,
    pub(super) stall: Range<Tick>,
    dice: Dice,
    /// Whose the next stretch is, and where it begins.
    source: Source,
    end: Tick,
}

impl Traffic {
    pub(super) fn new(threads: usize, seed: u64) -> Self {
        let dice = Dice(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        Self { threads, calls: Vec::new(), stall: 0..0, dice, source: ANYBODY, end: 0 }
    }

    /// Goes back to the start, to add the calls of another source.
    pub(super) fn then_from(self, source: Source) -> Self {
        Self { source, end: 0, ..self }
    }

    /// Adds Poisson arrivals, of `load` times what the threads can do.
    pub(super) fn steady(mut self, span: Tick, load: f64, jobs: Spread, callers: Spread) -> Self {
        let gap = Spread::Exponential((jobs.mean() / load / self.threads as f64) as Tick);
        let mut due = self.end + gap.draw(&mut self.dice);
        self.end += span;
        while due < self.end {
            self.add(due, jobs, callers);
            due += gap.draw(&mut self.dice);
        }
        self
    }

    /// Adds calls that all come at one moment.
    pub(super) fn burst(mut self, count: usize, jobs: Spread, callers: Spread) -> Self {
        (0..count).for_each(|_| self.add(self.end, jobs, callers));
        self
    }

    pub(super) fn pause(mut self, span: Tick) -> Self {
        self.end += span;
        self
    }

    /// No job ends during `stall`.
    pub(super) fn stalled(self, stall: Range<Tick>) -> Self {
        Self { stall, ..self }
    }

    fn add(&mut self, due: Tick, jobs: Spread, callers: Spread) {
        let (run_time, patience) = (jobs.draw(&mut self.dice), callers.draw(&mut self.dice));
        let Source { key, keys, .. } = self.source;
        let key = if keys > 1 { key + (self.dice.roll() * keys as f64) as Key } else { key };
        self.calls.push(Call { source: self.source, key, due, run_time, patience });
    }
}
