//! Invariant 13: very many jobs, keys and lanes make no step long, and leave nothing behind.
//!
//! The world itself fails a step that moves or resolves too many. The oracle would be too slow.

use std::collections::BTreeSet;

use super::fairness::{Flow, Flows, NEW_KEYS};
use super::is_full;
use super::script::*;
use super::world::{Errand, Event, Id, Leaving, World};
use crate::base::clock::NEVER;
use crate::model::{Admission, Limits, Options, Outcome, PolicyKind, Room};
use crate::sched::{Phase, ROOT, STEP_LIMIT, Until};

const LANES: u32 = 10_000;

fn many() -> Id {
    if is_full() { 100_000 } else { 5 * STEP_LIMIT as Id }
}

/// One worker that is busy with job 1, and `many` more jobs.
fn crowded(limits: Limits, job: impl Fn(Id) -> Options) -> World {
    let mut world = World::new(limits);
    world.apply(&Event::Submit(ROOT, PLAIN));
    world.rest();
    (0..many()).for_each(|at| _ = world.apply(&Event::Submit(ROOT, job(at))));
    world.rest();
    world
}

impl World {
    fn after(&mut self, event: Event) -> &mut Self {
        self.apply(&event);
        self.rest();
        self
    }

    fn work_off(&mut self) -> &mut Self {
        loop {
            let Some((worker, ..)) = self.running().next() else { return self };
            self.after(Event::Leave(worker, Leaving::Done));
        }
    }

    fn count(&self, outcome: Outcome) -> Id {
        self.state.ledger(ROOT).outcomes[outcome as usize]
    }

    /// The length of the state's text, which has all that it stores.
    fn size(&self) -> usize {
        format!("{:?}", self.state).len()
    }
}

#[test]
fn very_many_jobs_leave_in_bounded_steps_from_the_queue_and_from_the_line() {
    use Outcome::{Completed, Drained, Expired, ShutDown};
    let half = threads_first(1, many() as usize / 2);
    let job = |at: Id| waiting(scattered(at), 0);
    let delayed = |at: Id| Options { admission: Admission::Wait, ..due_at(1 + at % 7) };
    let raised = Event::Reconfigure(ROOT, threads_first(1, MAX));
    let with_caller = |_| by(Admission::WaitWithCaller);

    assert_eq!(crowded(half, job).after(raised).state.levels(ROOT).waiters, 0);
    assert_eq!(
        crowded(half, job).after(Event::Close(ROOT, Phase::ShutDown)).work_off().count(Completed),
        many() + 1
    );
    assert_eq!(crowded(half, job).after(Event::Close(ROOT, Phase::Stopped)).count(Drained), many());
    assert_eq!(
        crowded(half, with_caller).after(Event::Close(ROOT, Phase::ShutDown)).count(ShutDown),
        many() / 2
    );
    assert_eq!(
        crowded(half, delayed).after(Event::Close(ROOT, Phase::ShutDown)).count(ShutDown),
        many()
    );
    assert_eq!(
        crowded(half, delayed).after(Event::Pass(9)).work_off().count(Completed),
        many() + 1
    );
    let hasty = |at| Options { deadline: 5, ..job(at) };
    assert_eq!(crowded(half, hasty).after(Event::Pass(5)).count(Expired), many());
    // The worker comes before the timer.
    let mut world = crowded(half, hasty);
    world.now = 5;
    assert_eq!(world.work_off().count(Expired), many());
}

#[test]
fn no_newcomer_passes_a_line_that_is_served_in_several_steps() {
    let mut world = crowded(threads_first(1, 0), |_| waiting(0, 0));
    world.apply(&Event::Reconfigure(ROOT, threads_first(1, MAX)));
    world.apply(&Event::Submit(ROOT, PLAIN));
    assert_eq!(world.count(Outcome::Rejected), 1);
}

#[test]
fn no_job_starts_between_the_steps_of_shutdown_now() {
    let mut world = crowded(threads_first(1, MAX), |_| PLAIN);
    world.apply(&Event::Close(ROOT, Phase::Stopped));
    assert_eq!(world.work_off().count(Outcome::Drained), many());
}

#[test]
fn very_many_jobs_are_shed_or_evicted_in_bounded_steps() {
    let mut world = crowded(Limits { shed_target: 1, ..threads_first(1, MAX) }, |_| PLAIN);
    world.after(Event::Pass(SECOND)).after(Event::Submit(ROOT, by(Admission::Forced)));
    // The job that a worker takes after each part has been shed may be a late one.
    let shed = world.after(Event::Pass(SECOND)).work_off().count(Outcome::Shed);
    assert!(shed >= many() - many() / STEP_LIMIT as Id, "{shed} were shed");

    let limits = Limits { policy: PolicyKind::DiscardOldest, ..threads_first(1, MAX) };
    let mut world = crowded(limits, |_| PLAIN);
    world.after(Event::Reconfigure(ROOT, Limits { queue_capacity: 1, ..limits }));
    assert_eq!(world.after(Event::Submit(ROOT, PLAIN)).count(Outcome::Evicted), many());
    assert_eq!(world.state.levels(ROOT).queued, 1);
}

#[test]
fn very_many_suspended_futures_and_watchers_end_in_bounded_steps() {
    let mut world = crowded(threads_first(1, MAX), |_| Options { deadline: SECOND, ..future() });
    for _ in 0..=many() {
        world.apply(&Event::Leave(1, Leaving::Suspend { was_woken: false }));
        world.apply(&Event::Watch(ROOT, Until::Terminated, NEVER));
    }
    let levels = world.state.levels(ROOT);
    assert_eq!((levels.suspended as Id, levels.queued, levels.running), (many(), 0, 0));
    assert_eq!(world.clone().after(Event::Pass(SECOND)).count(Outcome::Expired), many());
    assert_eq!(world.after(Event::Close(ROOT, Phase::Stopped)).count(Outcome::ShutDown), many());
    assert!(world.watches.is_empty());
}

#[test]
fn ageing_and_a_new_cap_reach_very_many_jobs_and_keys_in_bounded_steps() {
    let limits = Limits { max_running_per_key: 1, ..threads_first(1, MAX) };
    let job = |at: Id| Options {
        key: scattered(at / 2),
        ..ranked(if at == 0 { -1 } else { 1 + at as i32 % 7 })
    };
    let mut world = World::new(limits);
    world.after(Event::Submit(ROOT, PLAIN)).after(Event::Submit(ROOT, job(0))).now = SECOND;
    (1..many()).for_each(|at| _ = world.apply(&Event::Submit(ROOT, job(at))));
    world.apply(&Event::Reconfigure(
        ROOT,
        Limits { aging_step: MS, max_running_per_key: 3, ..limits },
    ));
    let mut steps = 0;
    while world.errands == [Errand::CatchUp] {
        world.apply(&Event::Do(0));
        world.apply(&Event::Submit(ROOT, job(many() + steps)));
        steps += 1;
    }
    assert!(steps >= many() / STEP_LIMIT as Id, "it took only {steps} steps");
    assert_eq!(world.state.group(ROOT).queue().keys().blocked().jobs, 0);
    world.apply(&Event::Leave(1, Leaving::Done));
    assert_eq!(world.last.started, Some(2));
    assert!(world.work_off().jobs.is_empty());
}

#[test]
fn a_walk_misses_no_key_while_others_come_and_go() {
    let mut world = crowded(threads_first(1, MAX), |at| waiting(scattered(at), 0));
    let mut leaving = (0..many()).filter(|at| at % 4 > 0).rev();
    let (mut found, mut next) = (Vec::new(), Some(0));
    while let Some(from) = next {
        next = world.state.key_jobs(ROOT, from, &mut found);
        leaving.by_ref().take(STEP_LIMIT / 2).for_each(|at| _ = world.apply(&Event::Abort(at + 2)));
        world.apply(&Event::Submit(ROOT, waiting(scattered(world.next_id), 0)));
    }
    let met = BTreeSet::from_iter(found.iter().map(|it| it.key));
    assert!((0..many()).step_by(4).all(|at| met.contains(&scattered(at))));
}

#[test]
fn distinct_keys_leave_nothing_behind() {
    let policy = PolicyKind::DiscardOldest;
    let mut flows = Flows::new(Limits { max_running_per_key: 1, policy, ..threads_first(2, 8) });
    // One old key stays, so that the tables are never dropped as a whole. Some new ones wait in line.
    flows.add(Flow::of_key(1, MS, 4));
    let [early, late] = [200, many() / 2].map(|span| {
        let new = flows.add(Flow::of_key(NEW_KEYS, MS, 16));
        flows.run_for(span * MS);
        flows.stop(new);
        flows.run_for(100 * MS);
        assert_eq!(flows.world.state.levels(ROOT).keys, 1);
        flows.world.size()
    });
    assert!(late < early + early / 10, "grew from {early} to {late}");
}

#[test]
fn ten_thousand_lanes_each_get_a_turn_and_then_terminate_and_leave_little_behind() {
    let mut flows = Flows::new(threads_first(2, 0));
    // One guarantee, so that the sums for guarantees are kept too.
    flows.world.apply(&Event::AddLane(Limits { guaranteed_threads: 1, ..threads_first(1, 0) }));
    for at in 1..LANES {
        let lane = flows.lane(1, at as usize % 2);
        let flow = flows.add(Flow::of_lane(lane, MS, 2));
        flows.stop(flow);
    }
    assert!(
        flows.run_for(u64::from(LANES) * MS).iter().all(|&share| share > 0.0),
        "a lane had no turn"
    );
    let world = flows.world.after(Event::Close(ROOT, Phase::ShutDown)).work_off();
    assert!(world.groups.values().all(|books| books.phase == Phase::Terminated));
    (1..=LANES).for_each(|lane| world.apply(&Event::RemoveLane(lane)).unwrap());
    assert!(world.size() < 300_000, "{} is left", world.size());
}

#[test]
fn a_step_visits_only_a_few_of_ten_thousand_lanes() {
    let mut world = World::new(queue_first(1, 3, 0));
    world.after(Event::Submit(ROOT, PLAIN));
    for lane in 1..=LANES {
        world.after(Event::AddLane(threads_first(MAX, 1))).after(Event::Submit(lane, PLAIN));
    }
    let events = [
        reserve(ROOT, Room::Any, 0),
        Event::Read,
        Event::GiveUp(world.next_id),
        Event::Reconfigure(7, threads_first(1, 2)),
        Event::Close(8, Phase::Stopped),
    ];
    for event in events.into_iter().chain(std::iter::repeat_n(Event::Leave(1, Leaving::Done), 100))
    {
        world.now += MS;
        world.apply(&event).unwrap();
        assert!(world.last.groups_settled <= 4, "{} for {event:?}", world.last.groups_settled);
    }
    // The workers that a raised limit allows are started a part at a time.
    world.after(Event::Reconfigure(ROOT, threads_first(STEP_LIMIT + 9, 0)));
    assert_eq!(world.running().count(), STEP_LIMIT + 9);
}
