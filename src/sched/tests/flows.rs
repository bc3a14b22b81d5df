//! Callers and workers in simulated time, for tests of how thread time is shared.

use std::collections::BTreeMap;

use super::super::{Claim, GroupId, Request, Run, State, Step, Visit};
use super::rig::{Job, Machine, Outcome, PLAIN, ROOT, WorkerId};
use super::traffic::US;
use crate::base::clock::Tick;
use crate::model::{Key, Limits, NO_KEY};

/// From a job's end to its caller's next job.
const TURNAROUND: Tick = 20 * US;

/// Stands for a key that no job has had before.
pub(super) const NEW_KEY: Key = Key::MAX;

/// Callers who each submit a job, wait for it, and submit the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flow {
    pub(super) group: GroupId,
    pub(super) key: Key,
    pub(super) length: Tick,
    pub(super) callers: usize,
}

impl Flow {
    pub(super) fn of_lane(group: GroupId, length: Tick, callers: usize) -> Self {
        Self { group, key: NO_KEY, length, callers }
    }

    pub(super) fn of_key(key: Key, length: Tick, callers: usize) -> Self {
        Self { group: ROOT, key, length, callers }
    }
}

/// As a hash would.
fn spread(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

enum Happening {
    /// Of the flow with this number.
    Submit(usize),
    Visit(WorkerId, Visit<Job>),
}

pub(super) struct Flows {
    pub(super) state: Machine,
    pub(super) now: Tick,
    /// Each with whether its callers go on.
    flows: Vec<(Flow, bool)>,
    /// By time, then by number.
    agenda: BTreeMap<(Tick, u64), Happening>,
    last_number: u64,
    flow_of_job: BTreeMap<u64, usize>,
    /// Each worker's flow, and until when its time is counted.
    running: BTreeMap<WorkerId, (usize, Tick)>,
    used: Vec<Tick>,
    pub(super) started: u64,
}

impl Flows {
    pub(super) fn new(limits: Limits) -> Self {
        let (flows, agenda, flow_of_job, running, used) = Default::default();
        let (state, now, last_number, started) = (State::new(limits), 0, 0, 0);
        Self { state, now, flows, agenda, last_number, flow_of_job, running, used, started }
    }

    /// Returns the flow's number.
    pub(super) fn add(&mut self, flow: Flow) -> usize {
        let number = self.flows.len();
        self.flows.push((flow, true));
        self.used.push(0);
        (0..flow.callers).for_each(|_| self.plan(0, Happening::Submit(number)));
        number
    }

    /// The flow's callers submit nothing more.
    pub(super) fn stop(&mut self, flow: usize) {
        self.flows[flow].1 = false;
    }

    /// Lets `span` pass, and returns each flow's part of the thread time in it, in percent.
    pub(super) fn run_for(&mut self, span: Tick) -> Vec<f64> {
        let end = self.now + span;
        self.used.fill(0);
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end) {
            self.now = next.key().0;
            match next.remove() {
                Happening::Submit(flow) => self.submit(flow),
                Happening::Visit(worker, visit) => self.visit(worker, visit),
            }
            self.carry_out();
        }
        self.now = end;
        for (flow, since) in self.running.values_mut() {
            self.used[*flow] += end - std::mem::replace(since, end);
        }
        let total = self.used.iter().sum::<Tick>() as f64;
        self.used.iter().map(|&used| 100.0 * used as f64 / total).collect()
    }

    pub(super) fn threads_of(&self, flow: usize) -> usize {
        self.running.values().filter(|running| running.0 == flow).count()
    }

    fn plan(&mut self, after: Tick, happening: Happening) {
        self.last_number += 1;
        self.agenda.insert((self.now + after, self.last_number), happening);
    }

    fn submit(&mut self, flow: usize) {
        let (Flow { group, key, .. }, true) = self.flows[flow] else { return };
        self.last_number += 1;
        let id = self.last_number;
        let key = if key == NEW_KEY { spread(id) } else { key };
        let request = Request { claim: Claim::Wait { limited: false }, key, ..PLAIN };
        self.state.admit(group, Job::new(id), request, self.now).expect("it waits for room");
        self.flow_of_job.insert(id, flow);
    }

    fn visit(&mut self, worker: WorkerId, visit: Visit<Job>) {
        if let Some((flow, since)) = self.running.remove(&worker) {
            self.used[flow] += self.now - since;
            self.plan(TURNAROUND, Happening::Submit(flow));
        }
        if let Step::Run(run, job) = self.state.visit(&worker, visit, self.now) {
            self.start(worker, run, &job);
        }
    }

    fn start(&mut self, worker: WorkerId, run: Run, job: &Job) {
        let flow = self.flow_of_job.remove(&job.id).expect("a job starts once");
        self.running.insert(worker, (flow, self.now));
        self.started += 1;
        let end = Happening::Visit(worker, Visit::Finished(run, Outcome::Completed));
        // Up to a tenth more or less, or jobs would end at the same moments for ever.
        let (length, scatter) = (self.flows[flow].0.length, spread(job.id) >> 32);
        self.plan(length - length / 10 + length / 5_000 * (scatter % 1_000), end);
    }

    /// Threads start and wake in no time, and never retire.
    fn carry_out(&mut self) {
        self.state.release_termination_holds(self.state.effects.spawn);
        let effects = self.state.effects.take_all();
        for _ in 0..effects.spawn {
            self.plan(0, Happening::Visit(self.last_number, Visit::Arrived));
        }
        for worker in effects.unpark.into_iter().chain(effects.unpark_more) {
            self.plan(0, Happening::Visit(worker, Visit::Woken { idle_since: self.now, gap: 0 }));
        }
    }
}
