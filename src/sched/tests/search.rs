//! Every order of a few callers' events and of all that the pool's threads do about them.
//!
//! Two states count as one if they differ only in totals and in accounts of time.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::is_full;
use super::oracle::{DUE, Judged};
use super::script::*;
use super::world::{Errand, Event, Id, Leaving, Place, Worker};
use crate::base::clock::NEVER;
use crate::model::{Admission, Limits, Options, PolicyKind, Room, Shedding};
use crate::sched::{Phase, ROOT, Until};

/// The id of the script's first event.
const FIRST: Id = 100;

struct Search {
    script: Vec<Event>,
    yields: bool,
    /// Whether the search has left each state that it has met.
    seen: HashMap<u64, bool>,
    path: Vec<Event>,
}

impl Search {
    /// `unused` has a bit for each event of the script that is still to come.
    fn explore(&mut self, world: &Judged, unused: u32) {
        let state = fingerprint(world, unused);
        match self.seen.insert(state, false) {
            Some(false) => panic!("the pool can go round in a circle"),
            Some(true) => {}
            None => self.branch(world, unused),
        }
        self.seen.insert(state, true);
    }

    fn branch(&mut self, world: &Judged, unused: u32) {
        let mut choices = Vec::from_iter(self.own_events(world).into_iter().map(|it| (it, None)));
        for (at, event) in self.script.iter().enumerate().filter(|it| unused >> it.0 & 1 == 1) {
            let events = match *event {
                Event::Fail(_) => Vec::from_iter((0..world.errands.len()).map(Event::Fail)),
                _ => vec![event.clone()],
            };
            choices.extend(events.into_iter().map(|event| (event, Some(at))));
        }
        let mut is_end = true;
        for (event, at) in choices {
            let mut next = world.clone();
            next.next_id = FIRST + at.unwrap_or(0) as Id;
            self.path.push(event.clone());
            if next.apply(&event) {
                // Before shutdown, a hold on termination decides nothing.
                let is_release = |it: &Errand| matches!(it, Errand::Release(_));
                while let Some(at) = next
                    .errands
                    .iter()
                    .position(is_release)
                    .filter(|_| next.groups[&ROOT].phase == Phase::Running)
                {
                    next.apply(&Event::Do(at));
                }
                is_end = false;
                self.explore(&next, at.map_or(unused, |at| unused & !(1 << at)));
            }
            self.path.pop();
        }
        if is_end {
            let mut world = world.clone();
            world.check_nothing_was_overlooked();
            while let Some(event) = world.winding_down() {
                world.apply(&event);
            }
        }
    }

    /// A job gives its thread up only once, so that the search ends.
    fn own_events(&self, world: &Judged) -> Vec<Event> {
        let mut events =
            Vec::from_iter(world.pending().chain(world.suspended().map(Event::Resume)));
        for (worker, _, id) in world.running() {
            let job = &world.jobs[&id];
            let ways = match (job.has_run, job.options.is_future) {
                (false, true) => &[false, true].map(|was_woken| Leaving::Suspend { was_woken })[..],
                (false, false) if self.yields => &[Leaving::Yield],
                _ => &[Leaving::Done],
            };
            events.extend(ways.iter().map(|&way| Event::Leave(worker, way)));
        }
        for (&id, claim) in &world.claims {
            let goes_on = if claim.ticket.is_some() { Event::Poll(id) } else { Event::Spend(id) };
            events.extend([Event::GiveUp(id)].into_iter().chain((!claim.waits).then_some(goes_on)));
        }
        let alarm = world.next_alarm();
        events
            .extend((alarm != NEVER && alarm > world.now).then(|| Event::Pass(alarm - world.now)));
        events
    }
}

fn fingerprint(world: &Judged, unused: u32) -> u64 {
    let mut hasher = DefaultHasher::new();
    let mut jobs = Vec::from_iter(&world.jobs);
    let has_turn = |place: Place| matches!(place, Place::Intake | Place::Line(_) | DUE);
    jobs.sort_by_key(|(_, job)| (job.group, has_turn(job.place).then_some(job.turn)));
    for (id, job) in jobs {
        (id, format!("{:?}", job.place), job.has_run, job.is_aborted, job.was_left, job.expires)
            .hash(&mut hasher);
    }
    for (id, worker) in &world.workers {
        (id, std::mem::discriminant(worker)).hash(&mut hasher);
        match worker {
            Worker::Asleep { until, is_unparked, .. } => (until, is_unparked).hash(&mut hasher),
            Worker::Busy(runs) => runs.iter().for_each(|run| run.1.hash(&mut hasher)),
            Worker::New | Worker::Awake => {}
        }
    }
    for (&id, books) in &world.groups {
        let group = world.state.group(id);
        let work_left = (group.is_behind(), group.queue().is_stale());
        (books.phase as u8, group.capacity().held(), work_left, world.intake.outstanding(id))
            .hash(&mut hasher);
    }
    world
        .claims
        .iter()
        .for_each(|(id, it)| (id, it.waits, it.room, it.ticket.is_some()).hash(&mut hasher));
    let mut errands = world.errands.clone();
    errands.sort_unstable();
    (
        unused,
        world.now,
        errands,
        world.timer,
        world.racer,
        world.watches.len(),
        world.state.digest(),
    )
        .hash(&mut hasher);
    hasher.finish()
}

/// The full search takes all of `script`. The quick one takes its first `quick` events.
fn search(world: Judged, quick: usize, script: &[Event], yields: bool) {
    let script = script[..if is_full() { script.len() } else { quick }].to_vec();
    let unused = (1 << script.len()) - 1;
    let mut search = Search { script, yields, seen: HashMap::new(), path: Vec::new() };
    catch_unwind(AssertUnwindSafe(|| search.explore(&world, unused))).unwrap_or_else(|panic| {
        search.path.iter().for_each(|event| eprintln!("{event:?}"));
        resume_unwind(panic)
    });
    println!("{} states", search.seen.len());
    assert!(search.seen.len() > 50, "the search is trivial");
}

/// With threads that never time out.
fn lasting(limits: Limits) -> Limits {
    Limits { keep_alive: NEVER, ..limits }
}

fn plain() -> Event {
    Event::Submit(ROOT, PLAIN)
}

#[test]
fn threads_that_start_fail_and_retire() {
    for limits in [threads_first(2, 1), queue_first(1, 2, 1)] {
        let script = [
            plain(),
            Event::Fail(0),
            Event::Close(ROOT, Phase::ShutDown),
            plain(),
            plain(),
            Event::Prestart,
            Event::Fail(0),
        ];
        search(Judged::new(limits), 4, &script, false);
    }
}

#[test]
fn delays_deadlines_and_the_timer() {
    let hasty = Options { max_wait: Some(5), ..by(Admission::Wait) };
    let script = [
        Event::Submit(ROOT, Options { admission: Admission::Wait, ..due_at(10) }),
        Event::Submit(ROOT, hasty),
        Event::Close(ROOT, Phase::ShutDown),
        Event::Fail(0),
        Event::Abort(FIRST),
        Event::Watch(ROOT, Until::Terminated, 7),
    ];
    search(
        Judged::busy(lasting(Limits { delayed_grace: 10, ..threads_first(1, 1) }), 1),
        3,
        &script,
        false,
    );
}

#[test]
fn credits_beside_a_resize_an_abort_and_a_stop() {
    let limits = lasting(threads_first(2, 3));
    let mut world = Judged::busy(limits, 2);
    world.submit_all([PLAIN; 2]);
    assert_eq!(world.intake.outstanding(ROOT), (1, 0));
    let script = [
        plain(),
        Event::Race(ROOT),
        Event::Reconfigure(ROOT, Limits { max_threads: 1, queue_capacity: 1, ..limits }),
        Event::Abort(FIRST),
        Event::Close(ROOT, Phase::Stopped),
        Event::Read,
        plain(),
        Event::RetireIdle(true),
    ];
    search(world, 3, &script, false);
}

#[test]
fn credits_of_a_lane() {
    let mut world = Judged::busy(lasting(threads_first(1, 2)), 1);
    world.act(Event::AddLane(threads_first(MAX, 4)));
    (0..2).for_each(|_| _ = world.submit_to(1, PLAIN));
    assert_eq!(world.intake.outstanding(1), (2, 0));
    let script = [
        Event::Race(1),
        Event::Submit(1, PLAIN),
        Event::Close(1, Phase::ShutDown),
        plain(),
        Event::Pass(1),
        reserve(1, Room::Any, 0),
        Event::Read,
        Event::Close(ROOT, Phase::Stopped),
    ];
    search(world, 4, &script, false);
}

#[test]
fn two_lanes_with_a_guarantee_and_a_permit() {
    let mut world = Judged::asleep(lasting(threads_first(2, 0)), 2);
    world.act(Event::AddLane(Limits { guaranteed_threads: 1, ..threads_first(1, 0) }));
    world.act(Event::AddLane(threads_first(MAX, 1)));
    let job = |lane| Event::Submit(lane, waiting(0, 0));
    let script = [
        job(1),
        job(2),
        reserve(2, Room::Any, 0),
        Event::Close(1, Phase::ShutDown),
        job(ROOT),
        job(2),
        Event::Join(2, FIRST + 1),
        Event::Close(ROOT, Phase::ShutDown),
    ];
    search(world, 3, &script, false);
}

#[test]
fn two_keys_with_a_cap_bytes_and_a_joiner() {
    let limits = Limits { max_running_per_key: 1, max_bytes: 10, ..threads_first(2, 1) };
    let job = |key, bytes| Event::Submit(ROOT, waiting(key, bytes));
    let script = [
        job(1, 6),
        job(1, 0),
        job(2, 6),
        Event::Join(1, FIRST + 1),
        reserve(ROOT, Room::Any, 1),
        job(2, 11),
        Event::Abort(FIRST),
    ];
    search(Judged::busy(lasting(limits), 2), 4, &script, false);
}

#[test]
fn futures_beside_an_abort_and_each_shutdown() {
    for phase in [Phase::ShutDown, Phase::Stopped] {
        let limits = lasting(Limits { max_futures: 1, ..threads_first(1, 0) });
        let future = Event::Submit(ROOT, Options { admission: Admission::Wait, ..future() });
        let script = [
            future.clone(),
            future,
            Event::Close(ROOT, phase),
            Event::Abort(FIRST),
            plain(),
            Event::Watch(ROOT, Until::Drained, NEVER),
            reserve(ROOT, Room::Any, 0),
            Event::Join(1, FIRST + 1),
        ];
        search(Judged::asleep(limits, 1), 3, &script, false);
    }
}

#[test]
fn jobs_that_yield_are_evicted_or_lose_their_callers() {
    let (policy, shedding) = (PolicyKind::DiscardOldest, Shedding::AtSubmission);
    let limits = lasting(Limits { policy, shedding, ..threads_first(1, 1) });
    let script = [
        plain(),
        Event::Submit(ROOT, ranked(1)),
        Event::CallerLeaves(FIRST, false),
        Event::CallerPolls(FIRST + 1),
        Event::Close(ROOT, Phase::Stopped),
        Event::Submit(ROOT, by(Admission::SpareThread)),
        Event::Pass(100 * MS),
        Event::Submit(ROOT, waiting(1, 0)),
        reserve(ROOT, Room::Any, 0),
    ];
    search(Judged::busy(limits, 1), 5, &script, true);
}
