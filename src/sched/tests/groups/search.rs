//! Visits every state that a small pool with lanes or keys can reach, and checks that each can still
//! terminate. `OFFLANE_SEARCH=full` takes larger bounds.
//!
//! Runs are of any length: the bounds are on what exists at once. Time stands still, and the thread
//! time used does not tell states apart. Instead, each job's end is also tried with each lane and
//! each key set back behind the others, which gives every order of turns.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::super::super::{Ask, Claim, GroupId, Need, Phase, ROOT, Request, Room};
use super::super::rig::{PLAIN, ask, queue_first, threads_first};
use super::super::{is_full, view};
use super::{Doing, Event, World};
use crate::model::{Key, Limits, NO_KEY};

#[derive(Clone, Debug)]
struct Bounds {
    pool: Limits,
    lanes: Vec<Limits>,
    /// The group, key and bytes that a job or a permit may have.
    kinds: Vec<(GroupId, Key, usize)>,
    /// Running, queued or waiting, and claimants.
    jobs: usize,
    claimants: usize,
    /// Adds inline joins and failed spawns.
    extras: bool,
}

/// An event, and which lane or key is set back before it.
type Move = (Event, Option<(GroupId, Option<Key>)>);

#[test]
fn every_state_of_two_lanes_with_a_guarantee_keeps_the_invariants_and_can_terminate() {
    let lanes = vec![Limits { guaranteed_threads: 1, ..threads_first(2, 0) }, threads_first(2, 1)];
    let (pool, kinds) = (threads_first(2, 0), vec![(1, NO_KEY, 0), (2, NO_KEY, 0)]);
    let small = Bounds { pool, lanes, kinds, jobs: 3, claimants: 0, extras: false };
    search(&small);
    // Caps below the pool's threads.
    let lanes = Vec::from_iter(small.lanes.iter().map(|&lane| Limits { max_threads: 1, ..lane }));
    search(&Bounds { lanes, pool: threads_first(3, 0), ..small.clone() });
    if is_full() {
        let kinds = [&small.kinds[..], &[(ROOT, NO_KEY, 0)]].concat();
        for pool in [threads_first(3, 0), queue_first(1, 3, 1)] {
            search(&Bounds { pool, kinds: kinds.clone(), jobs: 4, claimants: 1, ..small.clone() });
        }
        search(&Bounds { jobs: 4, claimants: 1, extras: true, ..small });
    }
}

#[test]
fn every_state_of_two_keys_with_a_cap_keeps_the_invariants_and_can_terminate() {
    let capped = |limits: Limits| Limits { max_running_per_key: 1, max_bytes: 2, ..limits };
    let (pool, kinds) = (capped(threads_first(2, 1)), vec![(ROOT, 1, 0), (ROOT, 2, 0)]);
    let small = Bounds { pool, lanes: Vec::new(), kinds, jobs: 3, claimants: 1, extras: false };
    search(&small);
    if is_full() {
        let kinds = [&small.kinds[..], &[(ROOT, NO_KEY, 0)]].concat();
        let one_each = Limits { max_queued_per_key: Some(1), ..queue_first(1, 2, 2) };
        for pool in [threads_first(2, 2), one_each].map(capped) {
            search(&Bounds { pool, kinds: kinds.clone(), jobs: 5, ..small.clone() });
        }
        let kinds = vec![(ROOT, 1, 1), (ROOT, 1, 2), (ROOT, 2, 1)];
        search(&Bounds { kinds, jobs: 4, extras: true, ..small });
    }
}

fn search(bounds: &Bounds) {
    let mut search = Search { bounds, origins: vec![(0, 0)], current: None };
    let first = search.first();
    let mut numbers = HashMap::from([(fingerprint(&first), 0)]);
    let mut frontier = VecDeque::from([(0, Box::new(first))]);
    // For each state, those that come one step closer to termination by reaching it.
    let (mut sources, mut terminated, mut steps) = (vec![Vec::new()], Vec::new(), 0);
    while let Some((from, world)) = frontier.pop_front() {
        terminated.extend((world.state.phase(ROOT) == Phase::Terminated).then_some(from));
        for (index, step) in moves(&world, bounds).into_iter().enumerate() {
            (search.current, steps) = (Some((from, Some(step))), steps + 1);
            let mut next = world.clone();
            play(&mut next, step);
            let to = *numbers.entry(fingerprint(&next)).or_insert_with(|| {
                frontier.push_back((sources.len(), next));
                search.origins.push((from, index));
                sources.push(Vec::new());
                sources.len() - 1
            });
            let is_progress = matches!(
                step.0,
                Event::Shutdown(ROOT) | Event::Proceed(_) | Event::FinishTerminating(_)
            );
            sources[to].extend(is_progress.then_some(from));
        }
    }
    let mut can_terminate = vec![false; sources.len()];
    while let Some(state) = terminated.pop() {
        if !std::mem::replace(&mut can_terminate[state], true) {
            terminated.extend(&sources[state]);
        }
    }
    search.current = can_terminate.iter().position(|can| !can).map(|stuck| (stuck, None));
    assert!(search.current.is_none(), "a state cannot terminate");
    let Bounds { pool, kinds, jobs, claimants, extras, .. } = bounds;
    let size = (pool.max_threads, pool.growth, jobs, claimants, extras);
    println!("{size:?} {kinds:?}: {} states, {steps} steps", sources.len());
}

struct Search<'a> {
    bounds: &'a Bounds,
    /// The state that each was first reached from, and by which of its moves.
    origins: Vec<(usize, usize)>,
    /// The state and move to blame for a panic.
    current: Option<(usize, Option<Move>)>,
}

impl Search<'_> {
    fn first(&self) -> World {
        let mut world = World::new(self.bounds.pool);
        self.bounds.lanes.iter().for_each(|&lane| world.apply(Event::AddLane(lane)));
        world
    }
}

/// Prints the shortest way to a failure.
impl Drop for Search<'_> {
    fn drop(&mut self) {
        let Some((mut state, last)) = self.current else { return };
        let mut path = Vec::new();
        while state != 0 {
            path.push(self.origins[state].1);
            state = self.origins[state].0;
        }
        println!("within {:?}", self.bounds);
        let mut world = self.first();
        for index in path.into_iter().rev() {
            let step = moves(&world, self.bounds)[index];
            println!("  {step:?}");
            play(&mut world, step);
        }
        println!("  failed at {last:?}");
    }
}

fn play(world: &mut World, (event, set_back): Move) {
    if let Some((group, key)) = set_back {
        view::set_back(&mut world.state, group, key);
    }
    world.apply(event);
    // A claim that shutdown has voided has no future worth telling apart.
    let is_void =
        |world: &World, at: usize| world.groups[&world.claimants[at].group].phase > Phase::Draining;
    while let Some(at) = (0..world.claimants.len()).find(|&at| is_void(world, at)) {
        world.apply(Event::Release(at));
    }
}

fn moves(world: &World, bounds: &Bounds) -> Vec<Move> {
    let mut moves = Vec::from_iter(user_events(world, bounds).into_iter().map(|it| (it, None)));
    let unstarted = world.jobs.iter().filter(|job| !job.has_started());
    let mut contenders =
        Vec::from_iter(unstarted.clone().map(|it| (it.group, Some(it.request.key))));
    if !bounds.lanes.is_empty() {
        contenders.iter_mut().for_each(|contender| contender.1 = None);
    }
    contenders.sort_unstable();
    contenders.dedup();
    for (at, worker) in world.workers.iter().enumerate() {
        let mut events = vec![Event::Proceed(at)];
        match worker.doing {
            Doing::Asleep { .. } => continue,
            Doing::Starting { .. } if bounds.extras => events.push(Event::FailSpawn(at)),
            Doing::Running(_) => {
                let turns = contenders.iter().filter(|_| contenders.len() > 1);
                moves.extend(turns.map(|&contender| (Event::Proceed(at), Some(contender))));
                let joined = unstarted.clone().filter(|_| bounds.extras);
                events.extend(joined.map(|job| Event::Join(at, job.id)));
            }
            _ => {}
        }
        moves.extend(events.into_iter().map(|event| (event, None)));
    }
    moves
}

fn user_events(world: &World, bounds: &Bounds) -> Vec<Event> {
    let mut events = Vec::new();
    for (&group, books) in &world.groups {
        match books.phase {
            // The lane with the guarantee also shuts down alone.
            Phase::Running if group <= 1 => {
                events.extend([Event::Shutdown(group), Event::ShutdownNow(group)])
            }
            Phase::Tidying => events.push(Event::FinishTerminating(group)),
            _ => {}
        }
    }
    let has_space = world.jobs.len() + world.claimants.len() < bounds.jobs;
    let is_open = |kind: &&(GroupId, Key, usize)| world.groups[&kind.0].phase == Phase::Running;
    for &(group, key, bytes) in bounds.kinds.iter().filter(is_open).filter(|_| has_space) {
        for claim in [Claim::Policy, Claim::Wait { limited: true }] {
            events.push(Event::Submit(group, Request { claim, key, bytes, ..PLAIN }));
        }
        for notice_only in
            [false, true].into_iter().filter(|_| world.claimants.len() < bounds.claimants)
        {
            let need = Need { room: Room::Any, key, bytes };
            events.push(Event::Reserve(group, Ask { need, notice_only, ..ask(Room::Any) }));
        }
    }
    for (at, claimant) in world.claimants.iter().enumerate() {
        events.push(Event::Release(at));
        if !claimant.waiting {
            events.push(claimant.ticket.map_or(Event::Spend(at), |_| Event::Poll(at)));
        }
    }
    let unstarted = world.jobs.iter().filter(|job| !job.has_started());
    events.extend(unstarted.map(|job| Event::Abort(job.id)));
    events
}

/// Equal for worlds that have the same future, whose turn it is aside.
fn fingerprint(world: &World) -> u64 {
    let mut print = DefaultHasher::new();
    let kind = |id: u64| {
        let job = world.jobs.iter().find(|job| job.id == id)?;
        Some((job.group, job.request.key, job.request.bytes, job.place))
    };
    for (&group, books) in &world.groups {
        (books.phase as u8, view::slots(&world.state, group)).hash(&mut print);
        let queue = world.state.queue_head(group, usize::MAX).map(|entry| entry.job.id);
        let mut line =
            Vec::from_iter(world.jobs_of(group).filter(|it| it.is_in_line()).map(|it| it.id));
        let claimants = world.claimants.iter().filter(|it| it.group == group);
        line.extend(claimants.clone().filter(|it| it.waiting).map(|it| it.id));
        line.sort_unstable();
        Vec::from_iter(queue.chain(line).map(kind)).hash(&mut print);
        Vec::from_iter(view::next_in_line(&world.state, group)).hash(&mut print);
        for it in claimants {
            let Ask { need, notice_only, .. } = it.ask;
            (need.key, need.bytes, notice_only && it.waiting).hash(&mut print);
            (it.waiting, it.ticket.is_some(), it.permit).hash(&mut print);
        }
    }
    let worker = |doing: &Doing| {
        let mut print = DefaultHasher::new();
        std::mem::discriminant(doing).hash(&mut print);
        match doing {
            Doing::Running(jobs) => jobs.iter().for_each(|(_, job)| kind(job.id).hash(&mut print)),
            Doing::Starting { triggering_job } if world.workers.len() > 1 => {
                triggering_job.and_then(|(_, id)| kind(id)).is_some().hash(&mut print);
            }
            _ => {}
        }
        print.finish()
    };
    let mut workers = Vec::from_iter(world.workers.iter().map(|it| worker(&it.doing)));
    workers.sort_unstable();
    let promises = Vec::from_iter(view::promises(&world.state));
    (workers, promises, view::start_failed(&world.state)).hash(&mut print);
    print.finish()
}
