//! Plays `traffic` against the whole state machine, in simulated time. Workers take no time to wake.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::rc::Rc;

use super::rig::{PLAIN, WorkerId, threads_first};
use super::traffic::{Call, Source, Traffic};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Cause, Limits, Outcome};
use crate::sched::{Payload, Request, Run, State, Step, Visit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Open,
    Refused,
    Dropped,
    Left,
    /// With this latency.
    Answered(Tick),
}

/// What became of a call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub(super) call: Call,
    pub(super) fate: Fate,
    /// The patience that its group went by when it came.
    pub(super) learnt: Option<Tick>,
}

/// The records of one simulation, in order of arrival.
pub(super) struct Report {
    pub(super) records: Vec<Record>,
    threads: usize,
}

impl Report {
    pub(super) fn of(&self, source: Source) -> Self {
        let records = self.records.iter().filter(|it| it.call.source == source).copied().collect();
        Self { records, threads: self.threads }
    }

    /// The work answered during `span`, over what the threads could have done.
    pub(super) fn goodput(&self, span: Range<Tick>) -> f64 {
        let in_span = |it: &&Record| -> bool {
            matches!(it.fate, Fate::Answered(latency) if span.contains(&(it.call.due + latency)))
        };
        let work: Tick = self.records.iter().filter(in_span).map(|it| it.call.run_time).sum();
        work as f64 / ((span.end - span.start) * self.threads as Tick) as f64
    }

    /// How many of the calls that came during `span` were refused or dropped.
    pub(super) fn turned_away(&self, span: Range<Tick>) -> usize {
        let records = self.records.iter().filter(|it| span.contains(&it.call.due));
        records.filter(|it| matches!(it.fate, Fate::Refused | Fate::Dropped)).count()
    }

    pub(super) fn all_answered(&self) -> bool {
        !self.records.is_empty()
            && self.records.iter().all(|it| matches!(it.fate, Fate::Answered(_)))
    }
}

pub(super) fn sized(threads: usize, capacity: usize) -> Limits {
    threads_first(threads, capacity)
}

pub(super) fn learning(threads: usize, capacity: usize) -> Limits {
    Limits { shedding: crate::model::Shedding::AtSubmission, ..sized(threads, capacity) }
}

/// `groups` are the limits of the pool, and then of its lanes. Callers who leave take their queued
/// jobs with them, also without `auto_shed`.
pub(super) fn simulate(traffic: &Traffic, groups: &[Limits]) -> Report {
    let mut state = State::new(groups[0]);
    groups[1..].iter().for_each(|&lane| _ = state.add_lane(lane));
    let mut calls = traffic.calls.clone();
    calls.sort_by_key(|call| call.due);
    let mut simulation = Simulation {
        state,
        stall: traffic.stall.clone(),
        records: Vec::new(),
        jobs: Vec::new(),
        runs: Vec::new(),
        events: BinaryHeap::new(),
    };
    for call in calls {
        simulation.play_until(call.due);
        simulation.arrive(call);
    }
    simulation.play_until(NEVER);
    Report { records: simulation.records, threads: traffic.threads }
}

struct Job {
    /// The index of its record.
    number: usize,
    slot: Cell<Slot>,
    detached: bool,
}

impl Payload for Rc<Job> {
    fn id(&self) -> u64 {
        self.number as u64
    }

    fn set_slot(&self, slot: Slot) {
        self.slot.set(slot);
    }

    fn is_awaited(&self) -> bool {
        !self.detached
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Leaves { job: usize },
    Ends { worker: WorkerId },
}

struct Simulation {
    state: State<Rc<Job>, WorkerId, ()>,
    stall: Range<Tick>,
    records: Vec<Record>,
    jobs: Vec<Rc<Job>>,
    /// By worker, with the job's number.
    runs: Vec<Option<(Run, usize)>>,
    events: BinaryHeap<Reverse<(Tick, Event)>>,
}

impl Simulation {
    fn arrive(&mut self, call: Call) {
        let (Source { group, priority, claim, detached, .. }, now) = (call.source, call.due);
        let number = self.jobs.len();
        let job = Rc::new(Job { number, slot: Cell::new(Slot::MAX), detached });
        self.jobs.push(Rc::clone(&job));
        let learnt = self.state.waits(group, now).and_then(|(_, patience)| patience);
        let request = Request { claim, priority, key: call.key, ..PLAIN };
        let admitted = self.state.admit(group, job, request, now).is_ok();
        let fate = if admitted { Fate::Open } else { Fate::Refused };
        self.records.push(Record { call, fate, learnt });
        if admitted && call.patience != NEVER {
            self.events.push(Reverse((now + call.patience, Event::Leaves { job: number })));
        }
        self.carry_out(now);
    }

    fn play_until(&mut self, until: Tick) {
        while let Some(&Reverse((now, event))) = self.events.peek().filter(|it| it.0.0 <= until) {
            self.events.pop();
            match event {
                Event::Leaves { job } if self.records[job].fate == Fate::Open => {
                    self.leave(job, now);
                }
                Event::Leaves { .. } => continue,
                Event::Ends { worker } => {
                    let (run, job) = self.runs[worker as usize].take().expect("it has a job");
                    self.settle(job, Fate::Answered(now - run.due));
                    self.visit(worker, Visit::Finished(run, Outcome::Completed), now);
                }
            }
            self.carry_out(now);
        }
    }

    fn leave(&mut self, job: usize, now: Tick) {
        self.settle(job, Fate::Left);
        let group = self.records[job].call.source.group;
        let place = (self.jobs[job].slot.get(), job as u64);
        self.state.set_time(now);
        if self.state.limits(group).auto_shed() {
            let running = self.runs.iter().flatten().find(|run| run.1 == job);
            self.state.abandon(group, place, running.map(|run| run.0.due));
        } else {
            self.state.cancel(group, place, Outcome::Aborted);
        }
    }

    fn visit(&mut self, worker: WorkerId, visit: Visit<Rc<Job>>, now: Tick) {
        match self.state.visit(&worker, visit, now) {
            Step::Run(run, job) => {
                let end = now + self.records[job.number].call.run_time;
                let end = if self.stall.contains(&end) { self.stall.end } else { end };
                self.runs[worker as usize] = Some((run, job.number));
                self.events.push(Reverse((end, Event::Ends { worker })));
            }
            Step::ComeBack => {
                self.settle_removed();
                self.visit(worker, Visit::Arrived, now);
            }
            Step::Sleep { .. } | Step::Exit => {}
        }
    }

    fn carry_out(&mut self, now: Tick) {
        loop {
            self.settle_removed();
            let effects = &mut self.state.effects;
            if let Some(worker) = effects.unpark.take().or_else(|| effects.unpark_more.pop()) {
                self.visit(worker, Visit::Woken { idle_since: now, gap: 0 }, now);
            } else if effects.spawn > 0 {
                effects.spawn -= 1;
                self.state.release_termination_holds(1);
                self.runs.push(None);
                self.visit(self.runs.len() as WorkerId - 1, Visit::Arrived, now);
            } else {
                return;
            }
        }
    }

    fn settle_removed(&mut self) {
        while let Some((job, cause)) = self.state.effects.removed.pop() {
            let left = matches!(cause, Cause::Aborted);
            self.settle(job.number, if left { Fate::Left } else { Fate::Dropped });
        }
    }

    /// Only the first thing that becomes of a call counts.
    fn settle(&mut self, job: usize, fate: Fate) {
        if self.records[job].fate == Fate::Open {
            self.records[job].fate = fate;
        }
    }
}
