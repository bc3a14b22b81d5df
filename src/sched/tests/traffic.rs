//! A seeded discrete-event model of callers, a queue and threads, for the tests of `patience`.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use super::super::patience::Patience;
use crate::base::clock::{NEVER, Tick};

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

#[derive(Clone, Copy, Debug)]
pub(super) enum Door {
    /// The controller, before a queue of this capacity.
    Learning(usize),
    /// A plain queue of this capacity. Callers who leave still take their jobs with them.
    Sized(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Open,
    Refused,
    Dropped,
    Left,
    /// With this latency.
    Answered(Tick),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) due: Tick,
    pub(super) run_time: Tick,
    pub(super) patience: Tick,
    pub(super) fate: Fate,
}

/// The calls of one run, written before it starts.
pub(super) struct Traffic {
    threads: usize,
    dice: Dice,
    calls: Vec<Call>,
    /// Where the next stretch begins.
    end: Tick,
    stall: Range<Tick>,
}

impl Traffic {
    pub(super) fn new(threads: usize, seed: u64) -> Self {
        let dice = Dice(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        Self { threads, dice, calls: Vec::new(), end: 0, stall: 0..0 }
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
        self.calls.push(Call { due, run_time, patience, fate: Fate::Open });
    }

    pub(super) fn run(&self, door: Door) -> Run {
        let mut run = Run {
            calls: self.calls.clone(),
            learnt: Vec::new(),
            threads: self.threads,
            door,
            stall: self.stall.clone(),
            controller: Patience::new(),
            queue: BTreeSet::new(),
            running: 0,
            events: BinaryHeap::new(),
        };
        for (call, &Call { due, .. }) in self.calls.iter().enumerate() {
            run.play_until(due);
            run.arrive(call, due);
        }
        run.play_until(NEVER);
        run
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Leaves,
    Ends { started: Tick },
}

pub(super) struct Run {
    pub(super) calls: Vec<Call>,
    /// What the controller had learnt when each call came.
    pub(super) learnt: Vec<Option<Tick>>,
    threads: usize,
    door: Door,
    stall: Range<Tick>,
    controller: Patience,
    queue: BTreeSet<usize>,
    running: usize,
    events: BinaryHeap<Reverse<(Tick, Event, usize)>>,
}

impl Run {
    /// The work answered during `span`, over what the threads could have done.
    pub(super) fn goodput(&self, span: Range<Tick>) -> f64 {
        let in_span = |call: &&Call| -> bool {
            matches!(call.fate, Fate::Answered(latency) if span.contains(&(call.due + latency)))
        };
        let work: Tick = self.calls.iter().filter(in_span).map(|call| call.run_time).sum();
        work as f64 / ((span.end - span.start) * self.threads as Tick) as f64
    }

    /// How many of the calls that came during `span` were refused or dropped.
    pub(super) fn turned_away(&self, span: Range<Tick>) -> usize {
        let calls = self.calls.iter().filter(|call| span.contains(&call.due));
        calls.filter(|call| matches!(call.fate, Fate::Refused | Fate::Dropped)).count()
    }

    fn arrive(&mut self, call: usize, now: Tick) {
        self.learnt.push(self.controller.learnt(now));
        if self.running < self.threads {
            self.start(call, now);
        } else if self.admits(now) {
            self.queue.insert(call);
        } else {
            self.calls[call].fate = Fate::Refused;
            return;
        }
        if self.calls[call].patience != NEVER {
            self.events.push(Reverse((now + self.calls[call].patience, Event::Leaves, call)));
        }
    }

    fn admits(&mut self, now: Tick) -> bool {
        let ahead = self.queue.len();
        match self.door {
            Door::Sized(capacity) => ahead < capacity,
            Door::Learning(capacity) => {
                let oldest = self.queue.first().map_or(0, |&call| now - self.calls[call].due);
                ahead < capacity
                    && self.controller.verdict(ahead, self.threads, oldest, now).is_none()
            }
        }
    }

    fn start(&mut self, call: usize, now: Tick) {
        let end = now + self.calls[call].run_time;
        let end = if self.stall.contains(&end) { self.stall.end } else { end };
        self.running += 1;
        self.events.push(Reverse((end, Event::Ends { started: now }, call)));
    }

    fn play_until(&mut self, until: Tick) {
        while let Some(&Reverse((now, event, call))) = self.events.peek() {
            if now > until {
                return;
            }
            self.events.pop();
            let Call { due, fate, .. } = self.calls[call];
            match event {
                Event::Leaves if fate == Fate::Open => {
                    self.calls[call].fate = Fate::Left;
                    self.queue.remove(&call);
                    self.controller.note_left(now - due, now);
                }
                Event::Leaves => {}
                Event::Ends { started } => {
                    if fate == Fate::Open {
                        self.calls[call].fate = Fate::Answered(now - due);
                    }
                    self.running -= 1;
                    self.controller.note_finished(now - started, now - due, now);
                    self.start_next(now);
                }
            }
        }
    }

    fn start_next(&mut self, now: Tick) {
        while let Some(call) = self.queue.pop_first() {
            let waited = now - self.calls[call].due;
            if self.queue.is_empty() || self.controller.too_late(waited, now).is_none() {
                return self.start(call, now);
            }
            self.calls[call].fate = Fate::Dropped;
        }
    }
}
