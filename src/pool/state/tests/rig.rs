//! A state machine with a clock that tests set, and one short call for each step.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::super::{
    Claim, Effects, Entry, Lap, Load, Outlook, Payload, Refusal, Removal, Request, Reservation,
    Room, Slot, State, Step, Ticket, TimerStep, Until, Visit,
};
use crate::Stats;
use crate::clock::{NEVER, Tick};
use crate::config::{Growth, Limits, PolicyKind};
use crate::observe::Fate;

pub(super) type JobId = u64;
pub(super) type WorkerId = u64;
pub(super) type WakerId = u64;
pub(super) type Machine = State<Job, WorkerId, WakerId>;
pub(super) type Orders = Effects<Job, WorkerId, WakerId>;

pub(super) const SECOND: Tick = 1_000_000_000;
pub(super) const KEEP_ALIVE: Tick = 60 * SECOND;

#[derive(Clone, Debug)]
pub(super) struct Job {
    pub(super) id: JobId,
    pub(super) label: Option<usize>,
    pub(super) slot: Cell<Slot>,
}

impl Job {
    pub(super) fn new(id: JobId, label: Option<usize>) -> Self {
        Self { id, label, slot: Cell::new(Slot::MAX) }
    }
}

impl Payload for Job {
    fn id(&self) -> u64 {
        self.id
    }

    fn label(&self) -> Option<usize> {
        self.label
    }

    fn set_slot(&self, slot: Slot) {
        self.slot.set(slot);
    }
}

pub(super) fn threads_first(max_threads: usize, queue_capacity: usize) -> Limits {
    Limits {
        core_threads: 0,
        max_threads,
        keep_alive: KEEP_ALIVE,
        core_timeout: false,
        queue_capacity,
        growth: Growth::ThreadsFirst,
        policy: PolicyKind::Abort,
        max_queue_wait: NEVER,
        max_waiters: usize::MAX,
        aging_step: NEVER,
        shed_target: NEVER,
        slow_job_threshold: NEVER,
        delayed_grace: 0,
        spin: false,
    }
}

pub(super) fn queue_first(core_threads: usize, max: usize, capacity: usize) -> Limits {
    Limits { core_threads, growth: Growth::QueueFirst, ..threads_first(max, capacity) }
}

pub(super) const PLAIN: Request =
    Request { claim: Claim::Policy, priority: 0, due: 0, max_wait: None };

pub(super) fn claiming(claim: Claim) -> Request {
    Request { claim, ..PLAIN }
}

pub(super) fn ranked(priority: i32) -> Request {
    Request { priority, ..PLAIN }
}

pub(super) fn due_at(due: Tick) -> Request {
    Request { due, ..PLAIN }
}

pub(super) fn within(wait: Tick) -> Request {
    Request { max_wait: Some(wait), ..PLAIN }
}

/// Each pair is how many are used, and of how many.
pub(super) fn load((busy, max_threads): (u32, u32), (queued, capacity): (u32, u32)) -> Load {
    Load { busy, max_threads, queued, capacity }
}

pub(super) fn ids(jobs: &[Job]) -> Vec<JobId> {
    jobs.iter().map(|job| job.id).collect()
}

/// Where the job was last told that it is. One that has left points at somebody else's slot.
pub(super) fn slot_of(state: &Machine, id: JobId) -> Slot {
    state.queue_head().find(|entry| entry.job.id == id).map_or(0, |entry| entry.job.slot.get())
}

/// A [`Step`] that can be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Run(JobId),
    Sleep(Tick),
    Spin(Tick),
    Exit,
}

/// Jobs are numbered from 1 as they are offered. Threads' starters leave at once, so the only
/// attendants are exiting workers, failed spawns and the timer's starter.
pub(super) struct Rig {
    pub(super) state: Machine,
    pub(super) now: Tick,
    /// Those of the last step.
    pub(super) effects: Orders,
    pub(super) outlook: Outlook,
    last_id: JobId,
    held: BTreeMap<WorkerId, (Lap, Entry<Job>)>,
    idle_since: BTreeMap<WorkerId, Tick>,
}

impl Rig {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            state: State::new(limits),
            now: 0,
            effects: Effects::new(),
            outlook: Outlook::Unknown,
            last_id: 0,
            held: BTreeMap::new(),
            idle_since: BTreeMap::new(),
        }
    }

    /// Workers 1 to `count` each run the job of their number.
    pub(super) fn busy(limits: Limits, count: u64) -> Self {
        let mut rig = Self::new(limits);
        for worker in 1..=count {
            rig.submit(PLAIN);
            assert_eq!(rig.arrive(worker), Next::Run(worker));
        }
        rig
    }

    /// Workers 1 to `count` have run a job each and sleep, with the last on top.
    pub(super) fn asleep(limits: Limits, count: u64) -> Self {
        let mut rig = Self::busy(limits, count);
        for worker in 1..=count {
            assert!(matches!(rig.finish(worker), Next::Sleep(_)));
        }
        rig
    }

    pub(super) fn at(&mut self, now: Tick) -> &mut Self {
        self.now = now;
        self
    }

    pub(super) fn step<T>(&mut self, step: impl FnOnce(&mut Machine, Tick, &mut Orders) -> T) -> T {
        self.effects = Effects::new();
        let value = step(&mut self.state, self.now, &mut self.effects);
        if self.effects.spawn > 0 {
            self.state.release_attendants(self.effects.spawn, &mut self.effects);
        }
        value
    }

    pub(super) fn offer(&mut self, request: Request) -> Result<JobId, Refusal> {
        self.last_id += 1;
        let job = Job::new(self.last_id, Some(0));
        let admitted = self.step(|state, now, effects| state.admit(job, request, now, effects));
        self.outlook = admitted.map_err(|(_, refusal)| refusal)?.outlook;
        Ok(self.last_id)
    }

    #[track_caller]
    pub(super) fn submit(&mut self, request: Request) -> JobId {
        self.offer(request).expect("the job is admitted")
    }

    #[track_caller]
    pub(super) fn submit_all<const N: usize>(&mut self, requests: [Request; N]) -> [JobId; N] {
        requests.map(|request| self.submit(request))
    }

    /// How many threads the job starts.
    #[track_caller]
    pub(super) fn spawns(&mut self, request: Request) -> usize {
        self.submit(request);
        self.effects.spawn
    }

    pub(super) fn abort(&mut self, id: JobId) -> bool {
        let slot = slot_of(&self.state, id);
        self.step(|state, _, effects| state.cancel(slot, id, Fate::Aborted, effects)).is_some()
    }

    fn visit(&mut self, worker: WorkerId, visit: Visit<Job>) -> Next {
        match self.step(|state, now, effects| state.visit(&worker, visit, now, effects)) {
            Step::Run(entry) => {
                let id = entry.job.id;
                self.held
                    .insert(worker, (Lap { label: entry.job.label, started: self.now }, entry));
                Next::Run(id)
            }
            Step::Sleep { idle_since, until, spin } => {
                self.idle_since.insert(worker, idle_since);
                if spin { Next::Spin(until) } else { Next::Sleep(until) }
            }
            Step::ComeBack => self.arrive_after_settling(worker),
            Step::Exit => Next::Exit,
        }
    }

    /// Keeps what the worker had removed, for the test to look at.
    fn arrive_after_settling(&mut self, worker: WorkerId) -> Next {
        let removed = std::mem::take(&mut self.effects.removed);
        assert!(!removed.is_empty(), "it would come back for ever");
        let next = self.arrive(worker);
        self.effects.removed = removed;
        next
    }

    pub(super) fn arrive(&mut self, worker: WorkerId) -> Next {
        self.visit(worker, Visit::Arrived)
    }

    pub(super) fn finish(&mut self, worker: WorkerId) -> Next {
        let (lap, _) = self.held.remove(&worker).expect("the worker holds a job");
        self.visit(worker, Visit::Finished(lap, Fate::Completed))
    }

    pub(super) fn give_way(&mut self, worker: WorkerId) -> Next {
        let (lap, entry) = self.held.remove(&worker).expect("the worker holds a job");
        self.visit(worker, Visit::Yielded(lap, entry))
    }

    pub(super) fn wake(&mut self, worker: WorkerId) -> Next {
        self.wake_after(worker, None)
    }

    pub(super) fn wake_after(&mut self, worker: WorkerId, stall: Option<Tick>) -> Next {
        self.visit(worker, Visit::Woken { idle_since: self.idle_since[&worker], stall })
    }

    pub(super) fn time_out(&mut self, worker: WorkerId) -> Next {
        self.visit(worker, Visit::TimedOut { idle_since: self.idle_since[&worker] })
    }

    /// The jobs that a busy worker goes on to run, in order.
    pub(super) fn drain(&mut self, worker: WorkerId) -> Vec<JobId> {
        let bound = self.state.unstarted() + 1;
        let next = || match self.finish(worker) {
            Next::Run(id) => Some(id),
            _ => None,
        };
        std::iter::from_fn(next).take(bound).collect()
    }

    pub(super) fn fail_spawn(&mut self, count: usize, sponsor: Option<JobId>) -> Vec<JobId> {
        let sponsor = sponsor.map(|id| (slot_of(&self.state, id), id));
        ids(&self.step(|state, _, effects| state.spawn_failed(count, sponsor, effects)))
    }

    pub(super) fn prestart(&mut self) -> bool {
        self.step(|state, _, effects| state.prestart(effects))
    }

    pub(super) fn reconfigure(&mut self, change: impl FnOnce(&mut Limits)) {
        let mut limits = *self.state.limits();
        change(&mut limits);
        self.step(|state, now, effects| state.reconfigure(limits, now, effects));
    }

    pub(super) fn timer(&mut self) -> TimerStep {
        self.step(|state, now, effects| state.timer_visit(NEVER, now, effects))
    }

    pub(super) fn reserve(&mut self, room: Room, mut waker: Option<WakerId>) -> Reservation {
        self.state.reserve(room, true, &mut waker)
    }

    #[track_caller]
    pub(super) fn join_line(&mut self, room: Room, waker: WakerId) -> Ticket {
        match self.reserve(room, Some(waker)) {
            Reservation::Waiting(ticket) => ticket,
            other => panic!("did not wait: {other:?}"),
        }
    }

    pub(super) fn release(&mut self, room: Room, ticket: Option<Ticket>) -> Option<WakerId> {
        self.step(|state, _, effects| state.release(room, ticket, effects))
    }

    pub(super) fn watch(&mut self, until: Until, deadline: Tick, waker: WakerId) -> Option<Ticket> {
        self.step(|state, _, effects| state.watch(None, until, deadline, &mut Some(waker), effects))
    }

    pub(super) fn shutdown(&mut self) {
        self.step(|state, now, effects| state.shutdown(now, effects));
    }

    pub(super) fn shutdown_now(&mut self) -> Vec<JobId> {
        let entries = self.step(|state, _, effects| state.shutdown_now(effects));
        entries.iter().map(|entry| entry.job.id).collect()
    }

    /// One attendant leaves. Returns whether that set termination off.
    pub(super) fn leave(&mut self) -> bool {
        self.step(|state, _, effects| state.release_attendants(1, effects));
        self.effects.terminate
    }

    pub(super) fn finish_terminating(&mut self) {
        self.step(|state, _, effects| state.finish_terminating(effects));
    }

    /// What the last step took out of the queue.
    pub(super) fn removed(&self) -> Vec<(JobId, Removal)> {
        self.effects.removed.iter().map(|(entry, removal)| (entry.job.id, *removal)).collect()
    }

    pub(super) fn order(&self) -> Vec<JobId> {
        self.state.queue_head().map(|entry| entry.job.id).collect()
    }

    pub(super) fn stats(&self) -> Stats {
        self.state.stats(self.now)
    }
}
