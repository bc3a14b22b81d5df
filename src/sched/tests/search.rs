//! Visits every state that a small pool can reach, and checks that each can still terminate.
//!
//! `OFFLANE_SEARCH=full cargo test --release --lib sched::tests::search -- --nocapture` runs the
//! large search. Runs are of any length: the bounds are on what exists at once. All features
//! together have too many states, so it makes four passes, each for every growth order and policy:
//!
//! | Threads | Capacity | Jobs | Claimants | Timed jobs | Resizes                 | Extras |
//! |---------|----------|------|-----------|------------|-------------------------|--------|
//! | 3       | 2        | 5    | 2         | 0          | at any time             | no     |
//! | 3       | 2        | 5    | 2         | 1          | none; one core thread   | no     |
//! | 2       | 1        | 3    | 1         | 1          | at any time             | no     |
//! | 2       | 1        | 3    | 1         | 1          | while the pool is empty | yes    |
//!
//! [`Bounds`] explains the columns. To keep the number of states finite and small:
//!
//! - Workers and jobs have no identity, and counters are checked but do not tell states apart.
//! - Each step reads the clock as either before or after every deadline and keep-alive. That allows
//!   more than a real clock does, in which time would not go back.
//! - Only whether there are termination holds matters, and only once the pool is shut down and its last
//!   worker has left, so the others leave at once.
//! - Permits and waiters are spent or dropped straight after the shutdown that voids them.
//! - The four policies that evict nothing differ only in how a refusal is counted. They share their
//!   states, and a submission is tried under each.

use std::collections::{HashMap, VecDeque};

use super::super::timing::Timer;
use super::super::{Phase, Room};
use super::rig::{KEEP_ALIVE, PLAIN, due_at, threads_first, within};
use super::view::view;
use super::world::{Doing, Event, World};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, Limits, PolicyKind};
use crate::sched::ROOT;

const EARLY: Tick = 0;
const LATE: Tick = KEEP_ALIVE;

/// The most that there is of each thing at once.
#[derive(Clone, Copy, Debug)]
struct Bounds {
    threads: usize,
    capacity: usize,
    /// Queued, running, or as a permit or waiter.
    jobs: usize,
    /// Permits and waiters. Under `DiscardOldest`, also the queued jobs that it must spare.
    claimants: usize,
    /// Queued jobs with a deadline or a delay.
    timed: usize,
    /// Adds delayed jobs and their permits, yields, prestarts and core threads that time out.
    extras: bool,
    resizes: Resizes,
}

#[derive(Clone, Copy, Debug)]
enum Resizes {
    Never,
    /// Only with no thread, job or claimant, which amounts to a search of each size.
    WhileEmpty,
    Always,
}

type Move = (Event, Tick);

#[test]
fn every_reachable_state_keeps_the_invariants_and_can_terminate() {
    let large = Bounds {
        threads: 3,
        capacity: 2,
        jobs: 5,
        claimants: 2,
        timed: 1,
        extras: false,
        resizes: Resizes::Always,
    };
    let small = Bounds { threads: 2, capacity: 1, jobs: 3, claimants: 1, ..large };
    let full = [
        Bounds { timed: 0, ..large },
        Bounds { resizes: Resizes::Never, ..large },
        small,
        Bounds { extras: true, resizes: Resizes::WhileEmpty, ..small },
    ];
    let quick = [Bounds { timed: 0, resizes: Resizes::Never, ..small }];
    let is_full = std::env::var_os("OFFLANE_SEARCH").is_some_and(|size| size == "full");
    let mut total = 0;
    for &bounds in if is_full { &full[..] } else { &quick[..] } {
        println!("{bounds:?}");
        for growth in [Growth::ThreadsFirst, Growth::QueueFirst] {
            for policy in [PolicyKind::Abort, PolicyKind::DiscardOldest] {
                let mut search = Search::default();
                let size = threads_first(bounds.threads, bounds.capacity);
                search.explore(Limits { core_threads: 1, growth, policy, ..size }, bounds);
                search.assert_all_can_terminate();
                let (states, steps) = (search.origins.len(), search.steps);
                println!("  {growth:?}, {policy:?}: {states} states, {steps} steps");
                total += states;
            }
        }
    }
    println!("{total} states in all");
}

/// States are numbered in the order in which they are found.
#[derive(Default)]
struct Search {
    numbers: HashMap<u128, u32>,
    /// The state that each was first reached from, and by which of its moves.
    origins: Vec<(u32, u8)>,
    /// Steps that bring termination closer, as (to, from).
    progress: Vec<(u32, u32)>,
    terminated: Vec<u32>,
    steps: u64,
    start: Option<(Limits, Bounds)>,
    /// The state and move to blame for a panic.
    current: Option<(u32, Option<Move>)>,
}

impl Search {
    /// Resizing an unused pool leads to every other size, so one start covers them all.
    fn explore(&mut self, limits: Limits, bounds: Bounds) {
        self.start = Some((limits, bounds));
        let first = World::new(limits);
        self.numbers.insert(fingerprint(&first), 0);
        self.origins.push((0, 0));
        let mut frontier = VecDeque::from([(0, Box::new(first))]);
        while let Some((from, world)) = frontier.pop_front() {
            if world.state.phase(ROOT) == Phase::Terminated && world.timer == Timer::Off {
                self.terminated.push(from);
            }
            for (index, step) in moves(&world, bounds).into_iter().enumerate() {
                self.current = Some((from, Some(step)));
                self.steps += 1;
                let mut next = world.clone();
                play(&mut next, step);
                let to = *self.numbers.entry(fingerprint(&next)).or_insert_with(|| {
                    let number = u32::try_from(self.origins.len()).unwrap();
                    self.origins.push((from, u8::try_from(index).unwrap()));
                    frontier.push_back((number, next));
                    number
                });
                if is_progress(step.0) && to != from {
                    self.progress.push((to, from));
                }
            }
        }
    }

    fn assert_all_can_terminate(&mut self) {
        self.progress.sort_unstable();
        let mut can_terminate = vec![false; self.origins.len()];
        let mut found = self.terminated.clone();
        while let Some(state) = found.pop() {
            if !std::mem::replace(&mut can_terminate[state as usize], true) {
                let edges = &self.progress[self.progress.partition_point(|edge| edge.0 < state)..];
                found.extend(edges.iter().take_while(|edge| edge.0 == state).map(|edge| edge.1));
            }
        }
        let stuck = can_terminate.iter().position(|can| !can);
        self.current = stuck.map(|state| (u32::try_from(state).unwrap(), None));
        assert_eq!(stuck, None, "a state cannot terminate");
    }
}

/// Prints the shortest way to a failure.
impl Drop for Search {
    fn drop(&mut self) {
        let (Some((limits, bounds)), Some((mut state, last))) = (self.start, self.current) else {
            return;
        };
        let mut path = Vec::new();
        while state != 0 {
            let (from, index) = self.origins[state as usize];
            path.push(usize::from(index));
            state = from;
        }
        println!("from {limits:?}");
        let mut world = World::new(limits);
        for index in path.into_iter().rev() {
            let step = moves(&world, bounds)[index];
            println!("  {step:?}");
            play(&mut world, step);
        }
        println!("  failed at {last:?}");
    }
}

/// Termination must not need an abort, a failure, a worker's time-out or anything of a permit.
fn is_progress(event: Event) -> bool {
    use Event::{FinishTerminating, HoldEnds, Proceed, Shutdown, TimerVisit};
    matches!(event, Shutdown | Proceed(_) | TimerVisit | HoldEnds | FinishTerminating)
}

fn play(world: &mut World, (event, now): Move) {
    world.apply(event, now);
    if let Event::Submit(request) = event {
        try_other_policies(world, request, now);
    }
    if !world.is_open() {
        end_void_claims(world, now);
    }
    // Whoever starts the timer stays until that has succeeded or failed.
    let is_last = !world.is_open() && world.workers.is_empty();
    let staying = usize::from(is_last) + usize::from(world.timer_is_starting);
    while world.termination_holds > staying {
        world.apply(Event::HoldEnds, now);
    }
    for worker in &mut world.workers {
        match &mut worker.doing {
            Doing::Asleep { idle_since, .. } | Doing::Unparked { idle_since } => {
                *idle_since = EARLY
            }
            _ => {}
        }
    }
}

/// Tries each way to end each claim that shutdown has voided.
fn end_void_claims(world: &mut World, now: Tick) {
    while let Some(claimant) = world.claimants.len().checked_sub(1) {
        for event in [Event::Release { claimant, polled: true }, Event::Spend(claimant, PLAIN)] {
            world.clone().apply(event, now);
        }
        world.apply(Event::Release { claimant, polled: false }, now);
    }
}

/// Where a job would be refused, has one refused under each policy that evicts nothing.
fn try_other_policies(world: &mut World, request: super::super::Request, now: Tick) {
    let limits = *world.limits();
    let room = if request.due > now { Room::Queue } else { Room::Any };
    if limits.policy != PolicyKind::Abort || (world.is_open() && world.has_room(room)) {
        return;
    }
    let mut copy = world.clone();
    for policy in [PolicyKind::CallerRuns, PolicyKind::Discard, PolicyKind::Custom] {
        copy.apply(Event::Reconfigure(Limits { policy, ..limits }), now);
        copy.apply(Event::Submit(request), now);
    }
}

fn moves(world: &World, bounds: Bounds) -> Vec<Move> {
    let mut moves = Vec::with_capacity(32);
    moves.extend(user_events(world, bounds).into_iter().map(|event| (event, EARLY)));
    if world.queue.iter().any(|job| job.delayed) {
        moves.push((Event::Shutdown, LATE));
    }
    for (worker, doing) in world.workers.iter().map(|worker| &worker.doing).enumerate() {
        match *doing {
            Doing::Asleep { until: NEVER, .. } => continue,
            Doing::Asleep { .. } => {
                moves.push((Event::TimeOut(worker), LATE));
                continue;
            }
            Doing::Unparked { .. } => moves.push((Event::TimeOut(worker), LATE)),
            Doing::Starting { .. } => {
                moves.extend([false, true].map(|rest| (Event::FailSpawn { worker, rest }, EARLY)));
            }
            Doing::Running(_) if bounds.extras => moves.push((Event::Yield(worker), EARLY)),
            Doing::Running(_) => {}
        }
        moves.push((Event::Proceed(worker), EARLY));
        let may_expire = world.queue.iter().any(|job| job.deadline != NEVER);
        if may_expire || matches!(doing, Doing::Unparked { .. }) {
            moves.push((Event::Proceed(worker), LATE));
        }
    }
    match world.timer {
        Timer::Off => {}
        Timer::Awake => moves.extend([EARLY, LATE].map(|now| (Event::TimerVisit, now))),
        Timer::AsleepUntil(until) => moves.push((Event::TimerVisit, until)),
    }
    if world.timer_is_starting {
        moves.push((Event::TimerFails, EARLY));
    }
    if world.termination_holds > usize::from(world.timer_is_starting) {
        moves.push((Event::HoldEnds, EARLY));
    }
    if world.state.phase(ROOT) == Phase::Tidying {
        moves.push((Event::FinishTerminating, EARLY));
    }
    moves
}

fn user_events(world: &World, bounds: Bounds) -> Vec<Event> {
    let mut events = Vec::with_capacity(32);
    events.extend([Event::Shutdown, Event::ShutdownNow]);
    let timed = world.queue.iter().filter(|job| job.delayed || job.deadline != NEVER).count();
    let mut requests = vec![PLAIN];
    if timed < bounds.timed && world.is_open() {
        requests.push(within(1));
        requests.extend(bounds.extras.then_some(due_at(1)));
    }
    let jobs = world.queue.len() + world.running() + world.claimants.len();
    // A full pool may also be asked for one job more, as long as it has no room for it.
    if jobs < bounds.jobs || !world.is_open() || !world.has_room(Room::Any) {
        events.extend(requests.iter().copied().map(Event::Submit));
    }
    let evicts = world.limits().policy == PolicyKind::DiscardOldest;
    let spared = world.queue.iter().filter(|job| evicts && job.pinned).count();
    if jobs < bounds.jobs && world.claimants.len() + spared < bounds.claimants {
        events.push(Event::Reserve(Room::Any));
        events.extend(bounds.extras.then_some(Event::Reserve(Room::Queue)));
    }
    for (claimant, held) in world.claimants.iter().enumerate() {
        events.push(Event::Release { claimant, polled: false });
        if !held.waiting {
            events.extend(held.ticket.map(|_| Event::Release { claimant, polled: true }));
            events.extend(requests.iter().map(|&request| Event::Spend(claimant, request)));
        }
    }
    events.extend(world.queue.iter().map(|job| Event::Abort(job.id)));
    events.extend(bounds.extras.then_some(Event::Prestart));
    let may_resize = match bounds.resizes {
        Resizes::Never => false,
        Resizes::WhileEmpty => world.is_open() && jobs + world.workers.len() == 0,
        Resizes::Always => true,
    };
    if may_resize {
        events.extend(resizes(*world.limits(), bounds).map(Event::Reconfigure));
    }
    events
}

/// One setting up or down by one.
fn resizes(limits: Limits, bounds: Bounds) -> impl Iterator<Item = Limits> {
    let around = |value: usize| value.checked_sub(1).into_iter().chain([value + 1]);
    let max = around(limits.max_threads).map(move |max_threads| Limits { max_threads, ..limits });
    let core =
        around(limits.core_threads).map(move |core_threads| Limits { core_threads, ..limits });
    let capacity = around(limits.queue_capacity)
        .map(move |queue_capacity| Limits { queue_capacity, ..limits });
    let timeout = bounds.extras.then_some(Limits { core_timeout: !limits.core_timeout, ..limits });
    max.chain(core).chain(capacity).chain(timeout).filter(move |new| {
        (new.core_threads.max(1)..=bounds.threads).contains(&new.max_threads)
            && new.queue_capacity <= bounds.capacity
    })
}

/// Equal for worlds that have the same future.
fn fingerprint(world: &World) -> u128 {
    let (view, limits) = (view(&world.state), world.limits());
    let mut print = 1_u128;
    let mut push = |value: usize, values: usize| {
        assert!(value < values, "the bounds have outgrown the fingerprint");
        print = print.checked_mul(values as u128).unwrap() + value as u128;
    };
    let sizes = [limits.core_threads, limits.max_threads, limits.queue_capacity];
    let counts = [world.workers.len(), view.running, view.searching, view.termination_holds];
    for count in sizes.into_iter().chain(counts).chain([view.sleepers.len()]) {
        push(count, 4);
    }
    push(usize::from(limits.core_timeout), 2);
    push(world.state.phase(ROOT) as usize, 6);
    let timer = match view.timer {
        Timer::Off => 0,
        Timer::Awake => {
            1 + usize::from(world.timer_is_starting) + 2 * usize::from(view.timer_is_idle)
        }
        Timer::AsleepUntil(until) => 5 + usize::from(until >= LATE),
    };
    push(timer, 7);
    for id in &view.sleepers {
        let sleeper = world.workers.iter().find(|worker| worker.id == *id).unwrap();
        push(usize::from(matches!(sleeper.doing, Doing::Asleep { until: NEVER, .. })), 2);
    }
    push(world.queue.len(), 8);
    for entry in world.state.queue_head(ROOT, usize::MAX) {
        let id = Some(entry.job.id);
        let triggered = world.workers_that(
            |doing| matches!(doing, Doing::Starting { triggering_job } if *triggering_job == id),
        );
        let is_spared = entry.is_pinned() && (triggered > 0 || limits.policy != PolicyKind::Abort);
        push(triggered, 4);
        for flag in [is_spared, entry.delayed, entry.deadline != NEVER] {
            push(usize::from(flag), 2);
        }
    }
    // The order of waiters matters, and that of permits does not.
    for room in [Room::Any, Room::Queue] {
        push(world.claimants.iter().filter(|held| !held.waiting && held.room == room).count(), 8);
    }
    for waiter in world.claimants.iter().filter(|claimant| claimant.waiting) {
        push(1 + waiter.room as usize, 3);
    }
    push(world.claimants.len(), 8);
    print
}
