//! A state machine with a clock that tests set, and one short call for each step.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

pub(super) use super::super::ROOT;
use super::super::{
    Ask, Claim, Effects, GroupId, Need, Payload, Request, Reservation, Room, Run, State, Step,
    Ticket, TimerStep, Until, Visit,
};
use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
pub(super) use crate::model::Outcome;
use crate::model::{Cause, Growth, Lack, Limits, Load, NO_KEY, PolicyKind, Stats};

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
    pub(super) slot: Cell<Slot>,
}

impl Job {
    pub(super) fn new(id: JobId) -> Self {
        Self { id, slot: Cell::new(Slot::MAX) }
    }
}

impl Payload for Job {
    fn id(&self) -> u64 {
        self.id
    }

    fn set_slot(&self, slot: Slot) {
        self.slot.set(slot);
    }

    fn is_awaited(&self) -> bool {
        true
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
        weight: 1,
        guaranteed_threads: 0,
        max_queued_per_key: None,
        max_running_per_key: usize::MAX,
        max_bytes: usize::MAX,
        shedding: crate::model::Shedding::Off,
        max_futures: usize::MAX,
    }
}

pub(super) fn queue_first(core_threads: usize, max: usize, capacity: usize) -> Limits {
    Limits { core_threads, growth: Growth::QueueFirst, ..threads_first(max, capacity) }
}

pub(super) const PLAIN: Request = Request {
    claim: Claim::Policy,
    priority: 0,
    label: Some(0),
    due: 0,
    max_wait: None,
    deadline: NEVER,
    key: NO_KEY,
    bytes: 0,
    from_inside: false,
};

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
    Load { busy, max_threads, queued, capacity, ..Load::default() }
}

pub(super) fn no_thread() -> Arc<io::Error> {
    Arc::new(io::ErrorKind::OutOfMemory.into())
}

pub(super) fn load_of(cause: &Cause) -> Option<Load> {
    match *cause {
        Cause::Full(Lack::Room(load))
        | Cause::Discarded(Lack::Room(load))
        | Cause::Evicted(Lack::Room(load)) => Some(load),
        _ => None,
    }
}

/// Where the job was last told that it is. One that has left points at somebody else's slot.
pub(super) fn slot_of(state: &Machine, id: JobId) -> Slot {
    state
        .queue_head(ROOT, usize::MAX)
        .find(|entry| entry.job.id == id)
        .map_or(0, |entry| entry.job.slot.get())
}

/// For a permit with no key and no bytes.
pub(super) fn ask(room: Room) -> Ask {
    let need = Need { room, key: NO_KEY, bytes: 0 };
    Ask { need, deadline: NEVER, limited: true, notice_only: false, from_inside: false }
}

/// Gives up such a permit, or a `ticket` for one.
pub(super) fn release(state: &mut Machine, room: Room, ticket: Option<Ticket>) -> Option<WakerId> {
    let Some(ticket) = ticket else {
        state.release(ROOT, ask(room).need);
        return None;
    };
    state.leave_line(ROOT, ask(room).need, ticket)
}

/// All the steps of a reconfiguration.
pub(super) fn reconfigure(state: &mut Machine, id: GroupId, limits: Limits, now: Tick) {
    state.set_time(now);
    state.set_limits(id, limits);
    state.finish_step_for_all();
    let mut next = Some(usize::MAX);
    while let Some(end) = next {
        next = state.review_keys(id, end);
    }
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
/// termination holds are those of exiting workers, failed spawns and the timer's starter.
pub(super) struct Rig {
    pub(super) state: Machine,
    pub(super) now: Tick,
    /// Those of the last step.
    pub(super) effects: Orders,
    pub(super) quick: bool,
    last_id: JobId,
    held: BTreeMap<WorkerId, (Run, Job)>,
    idle_since: BTreeMap<WorkerId, Tick>,
}

impl Rig {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            state: State::new(limits),
            now: 0,
            effects: Effects::new(),
            quick: false,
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

    pub(super) fn step<T>(&mut self, step: impl FnOnce(&mut Machine, Tick) -> T) -> T {
        self.state.set_time(self.now);
        let value = step(&mut self.state, self.now);
        self.state.release_termination_holds(self.state.effects.spawn);
        self.effects = *self.state.effects.take_all();
        value
    }

    pub(super) fn offer(&mut self, request: Request) -> Result<JobId, (Outcome, Option<Load>)> {
        self.last_id += 1;
        let job = Job::new(self.last_id);
        let admitted = self.step(|state, now| state.admit(ROOT, job, request, now));
        self.quick = admitted.map_err(|refusal| (refusal.outcome, load_of(&refusal.cause)))?;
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
        self.step(|state, _| state.cancel(ROOT, (slot, id), Outcome::Aborted))
    }

    fn visit(&mut self, worker: WorkerId, visit: Visit<Job>) -> Next {
        match self.step(|state, now| state.visit(&worker, visit, now)) {
            Step::Run(run, entry) => {
                let id = entry.id;
                self.held.insert(worker, (run, entry));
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
        let (run, _) = self.held.remove(&worker).expect("the worker holds a job");
        self.visit(worker, Visit::Finished(run, Outcome::Completed))
    }

    pub(super) fn give_way(&mut self, worker: WorkerId) -> Next {
        let (run, entry) = self.held.remove(&worker).expect("the worker holds a job");
        self.visit(worker, Visit::Yielded(run, entry))
    }

    pub(super) fn wake(&mut self, worker: WorkerId) -> Next {
        self.wake_after(worker, 0)
    }

    pub(super) fn wake_after(&mut self, worker: WorkerId, gap: Tick) -> Next {
        self.visit(worker, Visit::Woken { idle_since: self.idle_since[&worker], gap })
    }

    pub(super) fn time_out(&mut self, worker: WorkerId) -> Next {
        self.visit(worker, Visit::TimedOut { idle_since: self.idle_since[&worker] })
    }

    /// The jobs that a busy worker goes on to run, in order.
    pub(super) fn drain(&mut self, worker: WorkerId) -> Vec<JobId> {
        let bound = self.state.unstarted(ROOT) + 1;
        let next = || match self.finish(worker) {
            Next::Run(id) => Some(id),
            _ => None,
        };
        std::iter::from_fn(next).take(bound).collect()
    }

    pub(super) fn fail_spawn(&mut self, count: usize, triggering_job: Option<JobId>) -> Vec<JobId> {
        let triggering_job = triggering_job.map(|id| (ROOT, slot_of(&self.state, id), id));
        self.step(|state, _| state.spawn_failed(count, triggering_job, &no_thread()));
        self.removed().iter().map(|job| job.0).collect()
    }

    pub(super) fn prestart(&mut self) -> bool {
        self.step(|state, _| state.prestart());
        self.effects.spawn > 0
    }

    pub(super) fn reconfigure(&mut self, change: impl FnOnce(&mut Limits)) {
        let mut limits = *self.state.limits(ROOT);
        change(&mut limits);
        self.step(|state, now| reconfigure(state, ROOT, limits, now));
    }

    pub(super) fn timer(&mut self) -> TimerStep {
        self.step(|state, now| state.timer_visit(now))
    }

    pub(super) fn reserve(&mut self, room: Room, mut waker: Option<WakerId>) -> Reservation {
        self.step(|state, _| state.reserve(ROOT, ask(room), &mut waker))
    }

    #[track_caller]
    pub(super) fn join_line(&mut self, room: Room, waker: WakerId) -> Ticket {
        match self.reserve(room, Some(waker)) {
            Reservation::Waiting(ticket) => ticket,
            other => panic!("did not wait: {other:?}"),
        }
    }

    pub(super) fn release(&mut self, room: Room, ticket: Option<Ticket>) -> Option<WakerId> {
        self.step(|state, _| release(state, room, ticket))
    }

    pub(super) fn watch(&mut self, until: Until, deadline: Tick, waker: WakerId) -> Option<Ticket> {
        self.step(|state, _| state.watch(ROOT, None, (until, deadline), &mut Some(waker)))
    }

    pub(super) fn shutdown(&mut self) {
        self.step(|state, now| state.shutdown(ROOT, now));
    }

    pub(super) fn shutdown_now(&mut self) -> Vec<JobId> {
        let entries = self.step(|state, _| state.shutdown_now(ROOT));
        entries.iter().map(|entry| entry.job.id).collect()
    }

    /// One termination hold ends. Returns whether that set termination off.
    pub(super) fn leave(&mut self) -> bool {
        self.step(|state, _| state.release_termination_holds(1));
        self.effects.terminate == [ROOT]
    }

    pub(super) fn finish_terminating(&mut self) {
        self.step(|state, _| state.finish_terminating(ROOT));
    }

    /// What the last step took out of the queue.
    pub(super) fn removed(&self) -> Vec<(JobId, Outcome)> {
        self.effects.removed.iter().map(|(job, cause)| (job.id, cause.outcome())).collect()
    }

    pub(super) fn order(&self) -> Vec<JobId> {
        self.state.queue_head(ROOT, usize::MAX).map(|entry| entry.job.id).collect()
    }

    pub(super) fn stats(&self) -> Stats {
        self.state.stats(ROOT, self.now)
    }
}
