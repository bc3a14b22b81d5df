//! Callers and workers round the real state machine, in injected time.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::script::threads_first;
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Admission, Key, Limits, Options, Outcome, Shedding};
use crate::sched::{
    Admitted, Caller, End, Entry, Leaving, Next, Payload, ROOT, Record, Run, State, Visit, WorkerId,
};

#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) at: Tick,
    pub(super) length: Tick,
    /// With more than one it is a future, which wakes itself.
    pub(super) polls: u64,
    /// `None` if nobody awaits it.
    pub(super) patience: Option<Tick>,
    pub(super) key: Key,
    pub(super) priority: i32,
    pub(super) admission: Admission,
}

impl Call {
    pub(super) fn new(at: Tick, length: Tick, patience: Tick) -> Self {
        Self {
            at,
            length,
            polls: 1,
            patience: Some(patience),
            key: 0,
            priority: 0,
            admission: Admission::Policy,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fate {
    Pending,
    /// Its caller has left, and its job has not ended.
    Left,
    Answered,
    Wasted,
    /// Its job went with its caller.
    Dropped,
    Refused,
    /// It met the queue's capacity.
    Full,
}

#[derive(Debug)]
struct Job {
    number: usize,
    slot: Cell<Slot>,
    is_unjudged: Cell<bool>,
    polls: Cell<u64>,
}

impl Payload for Rc<Job> {
    fn id(&self) -> u64 {
        self.number as u64
    }

    fn set_slot(&self, slot: Slot) {
        self.slot.set(slot);
    }

    fn is_aborted(&self) -> bool {
        false
    }

    fn suspend(&self) -> bool {
        false
    }

    fn judge_at_next_poll(&self) {
        self.is_unjudged.set(true);
    }
}

enum Event {
    Come(usize),
    Poll(usize),
    Leave(usize),
    End(WorkerId),
    Visit(WorkerId, Visit<Rc<Job>>),
}

pub(super) fn limits(threads: usize, shedding: Shedding) -> Limits {
    Limits { core_threads: threads, shedding, ..threads_first(threads, 1024) }
}

struct Traffic<'a> {
    state: State<Rc<Job>, ()>,
    calls: &'a [Call],
    jobs: Vec<Rc<Job>>,
    fates: Vec<Fate>,
    running: Vec<Option<(Run, usize)>>,
    events: BTreeMap<(Tick, u64), Event>,
    last_event: u64,
    now: Tick,
}

/// What becomes of each call.
pub(super) fn simulate(limits: Limits, calls: &[Call]) -> Vec<Fate> {
    let job = |number| {
        Rc::new(Job {
            number,
            slot: Cell::new(Slot::MAX),
            is_unjudged: Cell::new(false),
            polls: Cell::new(0),
        })
    };
    let mut traffic = Traffic {
        state: State::new(limits, 0),
        calls,
        jobs: (0..calls.len()).map(job).collect(),
        fates: vec![Fate::Pending; calls.len()],
        running: Vec::new(),
        events: BTreeMap::new(),
        last_event: 0,
        now: 0,
    };
    calls.iter().enumerate().for_each(|(number, call)| traffic.plan(call.at, Event::Come(number)));
    while let Some(((at, _), event)) = traffic.events.pop_first() {
        traffic.now = at;
        traffic.state.begin(at);
        traffic.handle(event);
        traffic.settle();
    }
    assert!(
        !traffic.fates.iter().any(|fate| matches!(fate, Fate::Pending | Fate::Left)),
        "a job is lost"
    );
    traffic.fates
}

impl Traffic<'_> {
    fn plan(&mut self, at: Tick, event: Event) {
        self.last_event += 1;
        self.events.insert((at, self.last_event), event);
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Come(number) => self.come(number),
            Event::Poll(number) => {
                let (job, call) = (&self.jobs[number], &self.calls[number]);
                let is_refusable = call.admission == Admission::Policy && call.patience.is_some();
                if is_refusable && self.fates[number] == Fate::Pending && job.is_unjudged.take() {
                    self.state.judge_queued(ROOT, (job.slot.get(), job.id()));
                }
            }
            Event::Leave(number) if self.fates[number] == Fate::Pending => self.leave(number),
            Event::Leave(_) => {}
            Event::End(worker) => {
                let (mut run, number) = self.running[worker].take().unwrap();
                let job = Rc::clone(&self.jobs[number]);
                if job.polls.replace(job.polls.get() + 1) + 1 < self.calls[number].polls {
                    return self.handle(Event::Visit(worker, Visit::Ran(run, End::Suspend(job))));
                }
                (run.caller, self.fates[number]) =
                    match (self.fates[number], self.calls[number].patience) {
                        (Fate::Left, _) => (Caller::Left, Fate::Wasted),
                        (_, Some(_)) => (Caller::Waiting, Fate::Answered),
                        (_, None) => (Caller::None, Fate::Answered),
                    };
                self.handle(Event::Visit(worker, Visit::Ran(run, End::Done(Outcome::Completed))));
            }
            Event::Visit(worker, visit) => match self.state.visit(worker, visit) {
                Next::Run(run, job) => {
                    self.running[worker] = Some((run, job.number));
                    let Call { length, polls, .. } = self.calls[job.number];
                    self.plan(self.now + length / polls, Event::End(worker));
                }
                Next::ComeBack => self.plan(self.now, Event::Visit(worker, Visit::Arrived)),
                Next::Sleep { .. } | Next::Exit => {}
            },
        }
    }

    fn come(&mut self, number: usize) {
        let Call { patience, key, priority, admission, polls, .. } = self.calls[number];
        let record = Record::new(
            ROOT,
            &Options { key, priority, admission, is_future: polls > 1, ..Options::new() },
            self.now,
        );
        match self.state.admit(Entry { job: Rc::clone(&self.jobs[number]), record }, false) {
            Admitted::No(refusal) => self.fates[number] = fate_of(&refusal.cause),
            _ => {
                self.plan(self.now, Event::Poll(number));
                if let Some(patience) = patience.filter(|&it| it != NEVER) {
                    self.plan(self.now + patience, Event::Leave(number));
                }
            }
        }
    }

    fn leave(&mut self, number: usize) {
        self.fates[number] = Fate::Left;
        let run = self.running.iter().flatten().find(|it| it.1 == number).map(|it| &it.0);
        let key = self.calls[number].key;
        let started = || run.map(|run| (key, run.record.past(run.started)));
        if self.state.caller_left(
            ROOT,
            (self.jobs[number].slot.get(), number as u64),
            Leaving { aborts: false, is_answered: false },
            started,
        ) {
            let (mut due, mut next) = (Vec::new(), Some(0));
            while let Some(from) = next {
                next = self
                    .state
                    .due_jobs(ROOT, from, |it| due.push((it.record.since(), it.job.number)));
            }
            due.sort_unstable();
            for (_, number) in due {
                self.jobs[number].judge_at_next_poll();
                self.plan(self.now, Event::Poll(number));
            }
        }
    }

    fn settle(&mut self) {
        self.state.settle(|_, _| ());
        for worker in std::mem::take(&mut self.state.effects().unpark) {
            self.plan(
                self.now,
                Event::Visit(worker, Visit::Woken { idle_since: self.now, gap: 0 }),
            );
        }
        let Some(effects) = self.state.effects().take() else { return };
        for _ in 0..effects.spawn {
            self.plan(self.now, Event::Visit(self.running.len(), Visit::Arrived));
            self.running.push(None);
        }
        for (entry, cause) in effects.removed {
            self.fates[entry.job.number] = fate_of(&cause);
        }
    }
}

fn fate_of(cause: &crate::model::Cause) -> Fate {
    use crate::model::{Cause, Lack};
    match cause {
        Cause::Full(Lack::Time { .. }) => Fate::Refused,
        Cause::Aborted => Fate::Dropped,
        _ => Fate::Full,
    }
}
