//! The runtime's part: callers, workers, the timer thread, and the effects that wait for a thread
//! to carry them out. An event takes at most one step, so events interleave as threads do.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use crate::base::clock::{NEVER, Tick};
use crate::base::slab::Slot;
use crate::model::{Admission, Cause, ErrorKind, Lack, Limits, Options, Outcome, Room, Start};
use crate::sched::{
    Admitted, Advice, Ask, Caller, Credits, End, Entry, GroupId, Host, Inline, Intake, Need, Next,
    Payload, Phase, ROOT, Record, Reservation, Run, STEP_LIMIT, Siblings, Stage, State, Ticket,
    TimerOrder, TimerStep, Until, Visit, WorkerId,
};

/// Of a job, a claim or a watch. It is also the waker of the last two.
pub(super) type Id = u64;
pub(super) type Machine = State<Job, Id>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub(super) id: Id,
    is_aborted: bool,
    was_woken: bool,
}

thread_local! {
    /// What jobs were told of their slots. A shared cell in each would not survive the search's copies.
    static SLOTS: RefCell<Vec<(Id, Slot)>> = const { RefCell::new(Vec::new()) };
}

/// A job's place within a step, which may have collected it since it was in `slot`.
fn place_now(slot: Slot, id: Id) -> (Slot, Id) {
    (SLOTS.with_borrow(|slots| slots.iter().rfind(|it| it.0 == id).map_or(slot, |it| it.1)), id)
}

impl Payload for Job {
    fn id(&self) -> u64 {
        self.id
    }

    fn set_slot(&self, slot: Slot) {
        SLOTS.with_borrow_mut(|slots| slots.push((self.id, slot)));
    }

    fn is_aborted(&self) -> bool {
        self.is_aborted
    }

    fn suspend(&self) -> bool {
        !self.was_woken
    }

    fn judge_at_next_poll(&self) {}
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    Submit(GroupId, Options),
    /// A job takes a credit, if it can, in the middle of the next step. An odd id gives it a key.
    Race(GroupId),
    Abort(Id),
    /// Its `submit_wait` is dropped.
    Retract(Id),
    Resume(Id),
    /// Its handle is dropped. The flag says whether an abort may follow.
    CallerLeaves(Id, bool),
    CallerPolls(Id),
    /// The flag says whether the caller would wait.
    Reserve(GroupId, Ask, bool),
    Poll(Id),
    Spend(Id),
    /// Drops a claim or a watch.
    GiveUp(Id),
    Watch(GroupId, Until, Tick),
    AddLane(Limits),
    RemoveLane(GroupId),
    Reconfigure(GroupId, Limits),
    Close(GroupId, Phase),
    Prestart,
    RetireIdle(bool),
    Read,
    Pass(Tick),
    /// The errand at this position is done, or its thread fails to start.
    Do(usize),
    Fail(usize),
    /// A worker that is awake or unparked comes. A spinner reports this gap.
    Come(WorkerId, Tick),
    FailToCome(WorkerId),
    TimeOut(WorkerId),
    /// The worker's innermost job leaves it.
    Leave(WorkerId, Leaving),
    Join(WorkerId, Id),
    Timer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Leaving {
    Done,
    /// If it is advised to. Otherwise it ends.
    Yield,
    Suspend {
        was_woken: bool,
    },
}

/// What a thread has yet to do, after a step of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Errand {
    Spawn(usize, Option<(GroupId, Id)>),
    StartTimer,
    Release(usize),
    Terminate(GroupId),
    CatchUp,
    Touch(Vec<GroupId>),
    /// The groups that are left, whether they stop, and where the first one's drain goes on.
    Close(Vec<GroupId>, bool, Slot),
}

#[derive(Clone, Debug)]
pub(super) enum Worker {
    New,
    Awake,
    Asleep {
        idle_since: Tick,
        until: Tick,
        spins: bool,
        is_unparked: bool,
    },
    /// The innermost job is last.
    Busy(Vec<(Run, Id)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub(super) enum Timer {
    Off,
    Failed,
    Starting,
    Awake,
    AsleepUntil(Tick),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Place {
    Outside,
    Intake,
    Line(Room),
    Queue(Stage),
    Thread(Host),
}

/// A job whose handle has not resolved.
#[derive(Clone, Debug)]
pub(super) struct Known {
    pub(super) group: GroupId,
    pub(super) options: Options,
    pub(super) due: Tick,
    pub(super) slot: Slot,
    pub(super) is_aborted: bool,
    pub(super) was_left: bool,
    pub(super) has_run: bool,
    /// The oracle keeps the rest up to date. `turn` is the event that brought it to its place, and
    /// counts for a job that `keeps_turn`: one that has had no delay and no joiner.
    pub(super) keeps_turn: bool,
    pub(super) place: Place,
    pub(super) turn: u64,
    pub(super) expires: Tick,
}

/// A `Reserve` or a `Permit`.
#[derive(Clone, Debug)]
pub(super) struct Claim {
    pub(super) group: GroupId,
    pub(super) ask: Ask,
    pub(super) ticket: Option<Ticket>,
    pub(super) waits: bool,
    pub(super) room: Option<Room>,
}

#[derive(Clone, Debug)]
pub(super) struct Books {
    pub(super) limits: Limits,
    pub(super) phase: Phase,
    pub(super) outcomes: [u64; Outcome::COUNT],
    pub(super) dropped: usize,
}

/// What the last event did.
#[derive(Clone, Debug, Default)]
pub(super) struct Last {
    pub(super) started: Option<Id>,
    pub(super) resolved: Vec<(Id, Outcome, Known)>,
    pub(super) lack: Option<Lack>,
    pub(super) is_quick: bool,
    pub(super) unparked: Vec<WorkerId>,
    pub(super) spawned: usize,
    pub(super) woken: Vec<Id>,
    pub(super) timer_order: Option<TimerOrder>,
    pub(super) timer_step: Option<TimerStep>,
    pub(super) groups_settled: usize,
}

#[derive(Clone, Debug)]
pub(super) struct World {
    pub(super) state: Machine,
    pub(super) intake: Intake<Job>,
    pub(super) now: Tick,
    pub(super) events: u64,
    pub(super) next_id: Id,
    pub(super) groups: BTreeMap<GroupId, Books>,
    pub(super) jobs: BTreeMap<Id, Known>,
    pub(super) claims: BTreeMap<Id, Claim>,
    pub(super) watches: BTreeMap<Id, (GroupId, Until, Tick, Ticket)>,
    pub(super) workers: BTreeMap<WorkerId, Worker>,
    pub(super) errands: Vec<Errand>,
    pub(super) timer: Timer,
    pub(super) racer: Option<(GroupId, Id)>,
    pub(super) is_retiring: bool,
    pub(super) last: Last,
}

impl World {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            state: State::new(limits, 0),
            intake: Intake::new(),
            now: 0,
            events: 0,
            next_id: 1,
            groups: BTreeMap::from([(ROOT, Books::new(limits))]),
            jobs: BTreeMap::new(),
            claims: BTreeMap::new(),
            watches: BTreeMap::new(),
            workers: BTreeMap::new(),
            errands: Vec::new(),
            timer: Timer::Off,
            racer: None,
            is_retiring: false,
            last: Last::default(),
        }
    }

    /// What the pool's own threads will do without further cause, apart from ending jobs.
    pub(super) fn pending(&self) -> impl Iterator<Item = Event> {
        let of_workers = self.workers.iter().flat_map(|(&id, worker)| {
            let (comes, times_out) = match *worker {
                Worker::Asleep { until, is_unparked, .. } => (is_unparked, until <= self.now),
                _ => (!matches!(worker, Worker::Busy(_)), false),
            };
            [comes.then_some(Event::Come(id, 0)), times_out.then_some(Event::TimeOut(id))]
        });
        let rings = self.timer == Timer::Awake
            || matches!(self.timer, Timer::AsleepUntil(until) if until <= self.now);
        let others = of_workers.chain([rings.then_some(Event::Timer)]).flatten();
        (0..self.errands.len()).map(Event::Do).chain(others)
    }

    /// Lets them do all of that.
    pub(super) fn rest(&mut self) {
        loop {
            let Some(event) = self.pending().next() else { return };
            self.apply(&event);
        }
    }

    /// Each busy worker with its innermost job.
    pub(super) fn running(&self) -> impl Iterator<Item = (WorkerId, &Run, Id)> {
        self.workers.iter().filter_map(|(&worker, doing)| match doing {
            Worker::Busy(runs) => runs.last().map(|(run, job)| (worker, run, *job)),
            _ => None,
        })
    }

    /// An event about something that is gone does nothing.
    pub(super) fn apply(&mut self, event: &Event) -> Option<()> {
        self.last = Last::default();
        self.events += 1;
        match *event {
            Event::Submit(group, ref options) => {
                let id = self.new_id();
                self.submit(id, group, options.clone());
            }
            Event::Race(group) => self.racer = Some((group, self.new_id())),
            Event::Abort(id) => {
                self.jobs.get_mut(&id)?.is_aborted = true;
                let Known { group, slot, .. } = self.jobs[&id];
                self.decide(|state| state.cancel(group, place_now(slot, id), Outcome::Aborted));
            }
            Event::Retract(id) => {
                let group = self.jobs.get(&id)?.group;
                if self.decide(|state| state.cancel_waiting(group, id, None)) {
                    self.books(group).outcomes[Outcome::Aborted as usize] -= 1;
                }
            }
            Event::Resume(id) => {
                let &Known { group, slot, .. } = self.jobs.get(&id)?;
                self.decide(|state| state.resume(group, (slot, id)));
            }
            Event::CallerLeaves(id, aborts) => {
                let job = self.jobs.get_mut(&id).filter(|job| !job.was_left)?;
                job.was_left = true;
                let Known { group, slot, .. } = *job;
                let run = self.running().find(|it| it.2 == id).map(|it| it.1);
                let started =
                    run.map(|run| (run.record.options().key, run.record.past(run.started)));
                let leaving = crate::sched::Leaving { aborts, is_answered: false };
                let leave = |state: &mut Machine| {
                    state.caller_left(group, place_now(slot, id), leaving, || started)
                };
                self.step(Credits::Keep, leave, |_, _| ());
            }
            Event::CallerPolls(id) => {
                let is_refusable = |job: &&Known| job.options.admission == Admission::Policy;
                let &Known { group, slot, .. } = self.jobs.get(&id).filter(is_refusable)?;
                let judge = |state: &mut Machine| state.judge_queued(group, place_now(slot, id));
                self.step(Credits::Keep, judge, |_, ()| ());
            }
            Event::Reserve(group, ask, waits) => {
                let id = self.new_id();
                self.ask(id, Claim { group, ask, ticket: None, waits, room: None });
            }
            Event::Poll(id) => {
                self.claims.get(&id)?.ticket?;
                let claim = self.claims.remove(&id)?;
                self.ask(id, Claim { waits: true, ..claim });
            }
            Event::Spend(id) => {
                let room = self.claims.get(&id).filter(|it| it.ticket.is_none())?.room?;
                let Claim { group, ask: Ask { need, deadline, .. }, .. } =
                    self.claims.remove(&id)?;
                let start = Start::After(Tick::from(need.room == Room::Queue) * 10_000);
                let (Need { key, bytes, .. }, admission) = (need, Admission::Permit(room));
                let options = Options { key, bytes, start, deadline, admission, ..Options::new() };
                self.submit(id, group, options);
            }
            Event::GiveUp(id) => self.give_up(id)?,
            Event::Watch(group, until, deadline) => {
                let id = self.new_id();
                let watch = |state: &mut Machine| {
                    state.watch(group, None, (until, deadline), &mut Some(id))
                };
                self.step(Credits::RecallAll, watch, |world, ticket| {
                    world.watches.extend(ticket.map(|it| (id, (group, until, deadline, it))));
                });
            }
            Event::AddLane(limits) if self.groups[&ROOT].phase == Phase::Running => {
                let id = self.decide(|state| state.add_lane(limits));
                assert!(self.groups.insert(id, Books::new(limits)).is_none());
            }
            Event::AddLane(_) => {}
            Event::RemoveLane(id) => {
                self.groups.get(&id).filter(|it| id != ROOT && it.phase == Phase::Terminated)?;
                let is_used = self.claims.values().any(|it| it.group == id)
                    || self.watches.values().any(|it| it.0 == id)
                    || self.errands.iter().any(|errand| errand.holds(id));
                (!is_used).then(|| self.decide(|state| state.remove_lane(id)))?;
                self.groups.remove(&id);
            }
            Event::Reconfigure(id, limits) => {
                if id == ROOT && self.groups[&id].limits.max_threads != limits.max_threads {
                    let family = self.family(ROOT);
                    self.errands
                        .extend(family.chunks(STEP_LIMIT).map(|it| Errand::Touch(it.into())));
                }
                self.books(id).limits = limits;
                self.decide(|state| state.set_limits(id, limits));
            }
            Event::Close(id, phase) => self.close(self.family(id), phase, 0),
            Event::Prestart => self.decide(Machine::prestart),
            Event::RetireIdle(begins) if begins != self.is_retiring => {
                self.is_retiring = begins;
                self.decide(|state| state.retire_idle_workers(begins));
            }
            Event::RetireIdle(_) => {}
            Event::Read => {
                let errands = self.errands.len();
                self.step(Credits::Keep, |_| (), |_, ()| ());
                let Last { resolved, woken, timer_order, .. } = &self.last;
                let effects = (self.errands.len() - errands, resolved.len() + woken.len());
                assert_eq!((effects, timer_order), ((0, 0), &None), "a read drops its effects");
            }
            Event::Pass(span) => self.now += span,
            Event::Do(position) => self.run_errand(position),
            Event::Fail(position) => self.fail_errand(position)?,
            Event::Come(worker, gap) => match self.workers[&worker] {
                Worker::Asleep { idle_since, .. } => {
                    self.visit(worker, Visit::Woken { idle_since, gap }, None)
                }
                _ => self.visit(worker, Visit::Arrived, None),
            },
            Event::FailToCome(worker) => {
                self.workers.get(&worker).filter(|it| matches!(it, Worker::New))?;
                self.workers.remove(&worker);
                self.errands.push(Errand::Release(1));
                self.decide(|state| state.spawn_failed(1, None, &no_thread()));
            }
            Event::TimeOut(worker) => {
                let Worker::Asleep { idle_since, .. } = self.workers[&worker] else { return None };
                self.visit(worker, Visit::TimedOut { idle_since }, None);
            }
            Event::Leave(worker, leaving) => self.leave(worker, leaving)?,
            Event::Join(worker, id) => self.join(worker, id)?,
            Event::Timer => self.visit_as_timer(),
        }
        Some(())
    }

    /// `Shared::run_step`. `then` notes the result in the books, before the effects are.
    fn step<T, U>(
        &mut self,
        credits: Credits,
        events: impl FnOnce(&mut Machine) -> T,
        then: impl FnOnce(&mut Self, T) -> U,
    ) -> U {
        self.state.begin(self.now);
        if self.state.has_lent() {
            self.collect(credits);
        }
        let value = events(&mut self.state);
        if let Some((group, id)) = self.racer.take().filter(|it| self.groups.contains_key(&it.0)) {
            if self.take_credit(id, group, Options { key: id % 2, ..Options::new() }).is_err() {
                self.jobs.remove(&id);
            }
        }
        loop {
            self.state.settle(|_, _| self.last.groups_settled += 1);
            let Some(credits) = self.state.take_credits_due() else { break };
            self.collect(credits);
        }
        let moved = self.note_slots();
        assert!(moved <= 2 * STEP_LIMIT, "invariant 13: one step queued {moved} jobs");
        let value = then(self, value);
        self.take_effects();
        value
    }

    pub(super) fn decide<T>(&mut self, events: impl FnOnce(&mut Machine) -> T) -> T {
        self.step(Credits::RecallAll, events, |_, value| value)
    }

    fn collect(&mut self, credits: Credits) {
        self.state.collect(&mut self.intake, credits);
        self.state.queue_arrivals();
    }

    fn note_slots(&mut self) -> usize {
        let slots = SLOTS.take();
        slots
            .iter()
            .for_each(|(id, slot)| self.jobs.get_mut(id).expect("invariant 2").slot = *slot);
        slots.len()
    }

    fn take_effects(&mut self) {
        for worker in std::mem::take(&mut self.state.effects().unpark) {
            match self.workers.get_mut(&worker) {
                Some(Worker::Asleep { is_unparked: flag @ false, .. }) => *flag = true,
                other => panic!("{other:?} is unparked"),
            }
            self.last.unparked.push(worker);
        }
        let Some(effects) = self.state.effects().take() else { return };
        let size = effects.wake.len().max(effects.removed.len());
        assert!(size <= 2 * STEP_LIMIT, "invariant 13: one step had {size} effects");
        (self.last.timer_order, self.last.spawned) = (effects.timer, effects.spawn);
        self.timer = match (effects.timer, self.timer) {
            (None, timer) => timer,
            (Some(TimerOrder::Start), Timer::Off | Timer::Failed) => {
                self.errands.push(Errand::StartTimer);
                Timer::Starting
            }
            (Some(TimerOrder::Wake), Timer::AsleepUntil(_)) => Timer::Awake,
            other => panic!("the timer cannot obey: {other:?}"),
        };
        self.errands.extend((effects.spawn > 0).then_some(Errand::Spawn(effects.spawn, None)));
        effects.wake.into_iter().for_each(|id| self.wake(id));
        for (entry, cause) in effects.removed {
            let outcome = match cause {
                Cause::Interrupted(ErrorKind::Expired) => Outcome::Expired,
                Cause::Interrupted(ErrorKind::ShutDown) => Outcome::ShutDown,
                Cause::Interrupted(ErrorKind::SpawnFailed) => Outcome::SpawnFailed,
                _ => cause.outcome(),
            };
            let job = &self.jobs[&entry.job.id];
            let was_accepted = job.slot != Slot::MAX || job.options.admission.is_final();
            self.books(job.group).dropped +=
                usize::from(was_accepted && outcome == Outcome::ShutDown);
            self.resolve(entry.job.id, outcome);
        }
        for id in effects.terminate {
            assert!(matches!(self.groups[&id].phase, Phase::ShutDown | Phase::Stopped));
            self.books(id).phase = Phase::Tidying;
            self.errands.push(Errand::Terminate(id));
        }
        self.errands.extend(effects.is_behind.then_some(Errand::CatchUp));
    }

    fn wake(&mut self, id: Id) {
        self.last.woken.push(id);
        if self.watches.remove(&id).is_none() {
            let claim = self.claims.get_mut(&id).filter(|it| it.waits).expect("a stale wake-up");
            // A copy tells what it was granted. With its deadline past, it is granted nothing new.
            let ask = Ask { deadline: 0, ..claim.ask };
            let peek = self.state.clone().reserve(claim.group, ask, claim.ticket, &mut None);
            claim.room = if let Reservation::Granted(room) = peek { Some(room) } else { None };
            claim.waits = false;
        }
    }

    fn resolve(&mut self, id: Id, outcome: Outcome) {
        let job = self.jobs.remove(&id).expect("invariant 1: a job resolves once");
        let is_offer = job.options.admission == Admission::SpareThread && job.slot == Slot::MAX;
        self.books(job.group).outcomes[outcome as usize] += u64::from(!is_offer);
        self.last.resolved.push((id, outcome, job));
    }

    fn books(&mut self, id: GroupId) -> &mut Books {
        self.groups.get_mut(&id).expect("the group exists")
    }

    fn new_id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    /// The group, and for the root its lanes that have not terminated.
    fn family(&self, id: GroupId) -> Vec<GroupId> {
        let lanes = self.groups.iter().skip(1).take(if id == ROOT { usize::MAX } else { 0 });
        [id].into_iter()
            .chain(lanes.filter(|it| it.1.phase < Phase::Terminated).map(|it| *it.0))
            .collect()
    }

    fn take_credit(&mut self, id: Id, group: GroupId, options: Options) -> Result<(), Entry<Job>> {
        let job = Job { id, is_aborted: false, was_woken: false };
        let entry = Entry { job, record: Record::new(group, &options, self.now) };
        let admitted =
            if entry.record.needs_only_a_place() { self.intake.admit(entry) } else { Err(entry) };
        let known = Known {
            group,
            due: options.start.due(self.now),
            slot: Slot::MAX,
            is_aborted: false,
            was_left: false,
            has_run: false,
            keeps_turn: options.start == Start::NOW,
            place: if admitted.is_ok() { Place::Intake } else { Place::Outside },
            turn: self.events,
            expires: options.deadline,
            options,
        };
        self.jobs.insert(id, known);
        admitted
    }

    /// Jobs with an even id come from inside the pools that drain together.
    fn submit(&mut self, id: Id, group: GroupId, options: Options) {
        let mut offered = self.take_credit(id, group, options).err();
        while let Some(entry) = offered.take() {
            let admit = |state: &mut Machine| state.admit(entry, id % 2 == 0);
            self.step(Credits::Recall(group), admit, |world, admitted| match admitted {
                Admitted::Yes { is_quick } => world.last.is_quick = is_quick,
                Admitted::Again(entry) => offered = Some(entry),
                Admitted::No(refusal) => {
                    if let Cause::Full(lack) | Cause::Discarded(lack) = refusal.cause {
                        world.last.lack = Some(lack);
                    }
                    world.resolve(id, refusal.outcome);
                }
            });
        }
        let spawn = self.errands.iter_mut().rfind(|it| matches!(it, Errand::Spawn(..)));
        if let Some(Errand::Spawn(_, trigger)) = spawn.filter(|_| self.last.spawned > 0) {
            *trigger = self.jobs.contains_key(&id).then_some((group, id));
        }
    }

    fn ask(&mut self, id: Id, claim: Claim) {
        let Claim { group, ask, ticket, waits, .. } = claim;
        let reserve = |state: &mut Machine| {
            let answer = state.reserve(group, ask, ticket, &mut waits.then_some(id));
            if let Reservation::Refused(cause) = &answer {
                state.count_refusal(group, None, cause);
            }
            answer
        };
        self.step(Credits::RecallAll, reserve, |world, answer| {
            let (ticket, room) = match answer {
                Reservation::Granted(room) => (None, Some(room)),
                Reservation::Waiting(ticket) => (Some(ticket), None),
                Reservation::Refused(cause) => {
                    return world.books(group).outcomes[cause.outcome() as usize] += 1;
                }
            };
            world.claims.insert(id, Claim { ticket, room, waits: room.is_none(), ..claim });
        });
    }

    fn give_up(&mut self, id: Id) -> Option<()> {
        if let Some((group, until, _, ticket)) = self.watches.remove(&id) {
            let unwatch = |state: &mut Machine| state.unwatch(group, until, ticket);
            assert_eq!(self.decide(unwatch), Some(id));
            return Some(());
        }
        let Claim { group, ask, ticket, room, .. } = self.claims.remove(&id)?;
        self.decide(|state| match ticket {
            Some(ticket) => _ = state.leave_line(group, ask.need, ticket),
            None => state.release(group, Need { room: room.expect("it is a permit"), ..ask.need }),
        });
        Some(())
    }

    /// One step of `Pool::advance`.
    fn close(&mut self, mut family: Vec<GroupId>, phase: Phase, mut from: Slot) {
        let (mut drained, mut closed, mut done) = (Vec::new(), Vec::new(), 0);
        let advance = |state: &mut Machine| {
            for &id in family.iter().take(STEP_LIMIT / 16) {
                state.advance(id, phase);
                closed.push(id);
                let rest = (phase == Phase::Stopped).then(|| state.drain(id, from, &mut drained));
                from = rest.flatten().unwrap_or(0);
                if from > 0 {
                    break;
                }
                done += 1;
            }
            (drained, closed)
        };
        self.step(Credits::RecallAll, advance, |world, (drained, closed)| {
            assert!(drained.len() <= 2 * STEP_LIMIT, "invariant 13: drained {}", drained.len());
            drained.iter().for_each(|entry| world.resolve(entry.job.id, Outcome::Drained));
            closed
                .into_iter()
                .for_each(|id| world.books(id).phase = phase.max(world.groups[&id].phase));
        });
        family.drain(..done);
        if !family.is_empty() {
            self.errands.push(Errand::Close(family, phase == Phase::Stopped, from));
        }
    }

    fn add_workers(&mut self, count: usize) {
        let free = Vec::from_iter((1..).filter(|id| !self.workers.contains_key(id)).take(count));
        self.workers.extend(free.into_iter().map(|id| (id, Worker::New)));
    }

    fn run_errand(&mut self, position: usize) {
        match self.errands.remove(position) {
            Errand::Spawn(count, _) => {
                self.add_workers(count);
                self.decide(|state| state.release_termination_holds(count));
            }
            Errand::StartTimer => {
                self.timer = Timer::Awake;
                self.decide(|state| state.release_termination_holds(1));
            }
            Errand::Release(count) => self.decide(|state| state.release_termination_holds(count)),
            Errand::Terminate(id) => {
                self.books(id).phase = Phase::Terminated;
                self.decide(|state| state.finish_terminating(id));
            }
            Errand::CatchUp => self.decide(Machine::catch_up),
            Errand::Touch(ids) => self.decide(|state| ids.iter().for_each(|&id| state.touch(id))),
            Errand::Close(family, stops, from) => {
                self.close(family, if stops { Phase::Stopped } else { Phase::ShutDown }, from)
            }
        }
    }

    fn fail_errand(&mut self, position: usize) -> Option<()> {
        match *self.errands.get(position)? {
            Errand::Spawn(count, trigger) => {
                self.errands[position] = Errand::Release(count + 1);
                self.add_workers(count / 2);
                let place = |(group, id)| Some((group, (self.jobs.get(&id)?.slot, id)));
                let trigger = trigger.and_then(place);
                self.decide(|state| state.spawn_failed(count - count / 2, trigger, &no_thread()));
            }
            Errand::StartTimer => {
                self.errands[position] = Errand::Release(1);
                self.timer = Timer::Failed;
                self.decide(|state| state.timer_failed(&no_thread()));
            }
            _ => return None,
        }
        Some(())
    }

    fn visit(&mut self, worker: WorkerId, visit: Visit<Job>, finished: Option<Id>) {
        let keeps_unpark = matches!(visit, Visit::TimedOut { .. })
            && matches!(self.workers[&worker], Worker::Asleep { is_unparked: true, .. });
        let credits = visit.credits();
        self.step(
            credits,
            |state| state.visit(worker, visit),
            |world, next| {
                finished.inspect(|&id| world.resolve(id, Outcome::Completed));
                world.workers.remove(&worker);
                let doing = match next {
                    Next::Run(run, job) => return world.begin(worker, run, job),
                    Next::Sleep { idle_since, until, spin } => {
                        Worker::Asleep { idle_since, until, spins: spin, is_unparked: keeps_unpark }
                    }
                    Next::ComeBack => Worker::Awake,
                    Next::Exit => return world.errands.push(Errand::Release(1)),
                };
                world.workers.insert(worker, doing);
            },
        );
    }

    fn begin(&mut self, worker: WorkerId, run: Run, job: Job) {
        assert!(self.jobs.contains_key(&job.id), "invariant 2");
        self.last.started = Some(job.id);
        if let Worker::Busy(runs) = self.workers.entry(worker).or_insert(Worker::Busy(Vec::new())) {
            runs.push((run, job.id));
        }
    }

    fn leave(&mut self, worker: WorkerId, leaving: Leaving) -> Option<()> {
        let Worker::Busy(runs) = self.workers.get_mut(&worker)? else { return None };
        let (mut run, id) = runs.pop()?;
        let known = self.jobs.get_mut(&id)?;
        let Options { priority, key, is_future, .. } = known.options;
        run.caller = if known.was_left { Caller::Left } else { Caller::Waiting };
        let advice = || self.state.advise(known.group, Siblings { priority, key, queued: 0 });
        let job = Job { id, is_aborted: known.is_aborted, was_woken: false };
        let end = match leaving {
            Leaving::Suspend { was_woken } if is_future => End::Suspend(Job { was_woken, ..job }),
            Leaving::Yield
                if run.host == Host::Worker
                    && matches!(
                        advice(),
                        Advice::TakeTurns | Advice::Shrink { has_place: true }
                    ) =>
            {
                End::Yield(job)
            }
            _ => End::Done(Outcome::Completed),
        };
        let finished = matches!(end, End::Done(_)).then_some(id);
        (known.has_run, known.place, known.expires) =
            (true, Place::Outside, known.options.deadline);
        if run.host != Host::Worker {
            self.step(
                Credits::RecallAll,
                |state| state.end_run(run, end),
                |world, ()| {
                    finished.inspect(|&id| world.resolve(id, Outcome::Completed));
                },
            );
        } else if let Some(next) =
            finished.and_then(|_| self.state.follow_on(&mut run, Outcome::Completed, self.now))
        {
            self.resolve(id, Outcome::Completed);
            self.begin(worker, run, next);
        } else {
            self.visit(worker, Visit::Ran(run, end), finished);
        }
        Some(())
    }

    fn join(&mut self, worker: WorkerId, id: Id) -> Option<()> {
        let Worker::Busy(runs) = self.workers.get(&worker)? else { return None };
        let &Known { group, slot, .. } = self.jobs.get(&id)?;
        let is_own = runs.iter().any(|it| it.0.record.group() == group);
        let host = if is_own { Host::OwnGroup } else { Host::OtherGroup };
        let start = |state: &mut Machine| state.start_inline(group, place_now(slot, id), host);
        self.step(Credits::RecallAll, start, |world, answer| {
            if let Inline::Run(run, job) = answer {
                world.begin(worker, run, job);
            }
        });
        Some(())
    }

    fn visit_as_timer(&mut self) {
        let visit = |state: &mut Machine| {
            state.hold_termination();
            state.timer_visit()
        };
        self.timer = Timer::Awake;
        self.errands.push(Errand::Release(1));
        self.step(Credits::RecallAll, visit, |world, step| {
            world.last.timer_step = Some(step);
            world.timer = match step {
                TimerStep::SleepUntil(until) => Timer::AsleepUntil(until),
                TimerStep::Again | TimerStep::FindSlowJobs(..) => Timer::Awake,
                TimerStep::Exit => Timer::Off,
            };
        });
    }

    /// When a sleeping thread next wakes by itself.
    pub(super) fn next_alarm(&self) -> Tick {
        let of_timer = if let Timer::AsleepUntil(until) = self.timer { until } else { NEVER };
        let until =
            |it: &Worker| if let Worker::Asleep { until, .. } = *it { until } else { NEVER };
        self.workers.values().map(until).fold(of_timer, Tick::min)
    }
}

impl Errand {
    fn holds(&self, id: GroupId) -> bool {
        matches!(self, Self::Touch(ids) | Self::Close(ids, ..) if ids.contains(&id))
    }
}

impl Books {
    fn new(limits: Limits) -> Self {
        Self { limits, phase: Phase::Running, outcomes: [0; Outcome::COUNT], dropped: 0 }
    }
}

fn no_thread() -> Arc<io::Error> {
    Arc::new(io::Error::other("no thread"))
}
