//! Seeded random runs with every feature at once. A run that fails is cut down and printed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::super::super::timing::Timer;
use super::super::super::{Ask, Claim, GroupId, Need, Phase, ROOT, Request};
use super::super::is_full;
use super::super::rig::{PLAIN, threads_first};
use super::{Doing, Event, World};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, Limits, PolicyKind};

const STEPS: u64 = 250;
const MAX_GROUPS: usize = 4;

/// A linear congruential generator, of which only the high bits are used.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = (self.0 ^ (self.0 >> 29)).wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    fn among<T>(&mut self, choices: impl Iterator<Item = T>) -> Option<T> {
        let mut choices = Vec::from_iter(choices);
        (!choices.is_empty()).then(|| choices.swap_remove(self.below(choices.len())))
    }
}

fn limits(dice: &mut Dice, group: Option<GroupId>) -> Limits {
    use PolicyKind::{Abort, CallerRuns, Discard, DiscardOldest};
    let is_root = group == Some(ROOT);
    let max_threads = if is_root { 1 + dice.below(4) } else { dice.of([1, 2, usize::MAX]) };
    Limits {
        core_threads: dice.below(3).min(max_threads),
        keep_alive: 20,
        growth: dice.of([Growth::QueueFirst, Growth::ThreadsFirst]),
        policy: dice.of([Abort, Abort, CallerRuns, Discard, DiscardOldest, DiscardOldest]),
        max_queue_wait: dice.of([NEVER, NEVER, NEVER, 40]),
        max_waiters: dice.of([2, 8]),
        aging_step: dice.of([NEVER, NEVER, 3]),
        shed_target: dice.of([NEVER, NEVER, NEVER, NEVER, 2]),
        delayed_grace: dice.of([0, 30]),
        weight: if is_root { 1 } else { dice.of([1, 3]) },
        guaranteed_threads: if is_root { 0 } else { dice.of([0, 0, 1, 2]).min(max_threads) },
        max_queued_per_key: dice.of([None, None, None, Some(0), Some(1), Some(2)]),
        max_running_per_key: dice.of([usize::MAX, 1, 1, 2]),
        max_bytes: dice.of([usize::MAX, 4, 10]),
        shedding: if dice.one_in(3) {
            crate::model::Shedding::AtSubmission
        } else {
            crate::model::Shedding::Off
        },
        ..threads_first(max_threads, dice.of([0, 1, 2, 4, 8]))
    }
}

fn request(dice: &mut Dice, now: Tick) -> Request {
    let (waits, always) = (Claim::Wait { limited: true }, Claim::Wait { limited: false });
    let rare = dice.of([Claim::Try, Claim::Forced, Claim::SpareThread, always]);
    let claim = dice.of([Claim::Policy, Claim::Policy, waits, waits, rare]);
    let delay = if claim == Claim::SpareThread { 0 } else { dice.of([0, 0, 0, 0, 0, 0, 5, 40]) };
    Request {
        claim,
        priority: dice.of([0, 0, 0, 0, 1, -1]),
        due: now + delay,
        deadline: dice.of([NEVER, NEVER, NEVER, NEVER, NEVER, now, now + 8, now + 30]),
        key: dice.of([0, 0, 1, 1, 2, 3]),
        bytes: dice.of([0, 0, 0, 0, 1, 3, 7]),
        from_inside: dice.one_in(2),
        ..PLAIN
    }
}

fn ask(dice: &mut Dice, now: Tick) -> Ask {
    let request @ Request { deadline, from_inside, .. } = request(dice, now);
    let need: Need = request.need(now);
    Ask { need, deadline, limited: !dice.one_in(4), notice_only: dice.one_in(3), from_inside }
}

/// `None` if the dice ask for something that cannot happen now.
fn event(world: &World, dice: &mut Dice) -> Option<Event> {
    let (kind, now) = (dice.below(100), world.now);
    let group = dice.among(world.groups.keys().copied())?;
    let phase = world.groups[&group].phase;
    let job = dice.among(world.jobs.iter().map(|job| job.id));
    let claimant = dice.among(world.claimants.iter().enumerate());
    let mut worker = |can: &dyn Fn(&Doing) -> bool| {
        dice.among((0..world.workers.len()).filter(|&at| can(&world.workers[at].doing)))
    };
    match kind {
        _ if world.timer_is_starting && kind % 8 == 0 => Some(Event::TimerFails),
        _ if world.groups[&group].is_changing && kind % 2 == 0 => Some(Event::ReviewKeys(group)),
        0..30 => Some(Event::Submit(group, request(dice, now))),
        30..50 => worker(&|doing| !matches!(doing, Doing::Asleep { .. })).map(Event::Proceed),
        50..53 => worker(&|doing| matches!(*doing, Doing::Asleep { until, .. } if until <= now))
            .map(Event::TimeOut),
        53 => worker(&|doing| matches!(doing, Doing::Running(jobs) if jobs.len() == 1))
            .map(Event::Yield),
        54..59 => Some(Event::Join(worker(&|doing| matches!(doing, Doing::Running(_)))?, job?)),
        59 => worker(&|doing| matches!(doing, Doing::Starting { .. })).map(Event::FailSpawn),
        60..65 => job.map(dice.of([Event::Abort, Event::Retract, Event::Abandon])),
        65..72 => Some(Event::Reserve(group, ask(dice, now))),
        72..81 => claimant.map(|(at, it)| it.ticket.map_or(Event::Spend(at), |_| Event::Poll(at))),
        81..84 => claimant.map(|(at, _)| Event::Release(at)),
        84..90 => (world.timer != Timer::Off).then_some(Event::TimerVisit),
        90..92 => Some(limits(dice, Some(group)))
            .filter(|limits| world.allows(Some(group), limits))
            .map(|limits| Event::Reconfigure(group, limits)),
        92..95 => Some(limits(dice, None))
            .filter(|limits| world.groups.len() < MAX_GROUPS && world.allows(None, limits))
            .map(Event::AddLane),
        95..99 if phase == Phase::Tidying => Some(Event::FinishTerminating(group)),
        95..99 => {
            let is_unused = world.claimants.iter().all(|claimant| claimant.group != group);
            (group != ROOT && phase == Phase::Terminated && is_unused)
                .then_some(Event::RemoveLane(group))
        }
        _ => (group != ROOT || dice.one_in(6))
            .then(|| dice.of([Event::Drain, Event::Shutdown, Event::ShutdownNow])(group)),
    }
}

/// What the pool's own threads would do next. Permits that nobody gives up must hold nothing up.
fn own_event(world: &mut World) -> Option<Event> {
    let mut groups = world.groups.iter();
    let awake = world.workers.iter().position(|it| !matches!(it.doing, Doing::Asleep { .. }));
    let of_group = groups.find_map(|(&id, books)| match books.phase {
        _ if books.is_changing => Some(Event::ReviewKeys(id)),
        Phase::Tidying => Some(Event::FinishTerminating(id)),
        _ => None,
    });
    of_group.or(awake.map(Event::Proceed)).or_else(|| {
        if let Timer::AsleepUntil(until) = world.timer {
            world.now = world.now.max(until);
        }
        (world.timer != Timer::Off).then_some(Event::TimerVisit)
    })
}

/// Each of `steps` seeds one event, so that a run still means something with some left out.
fn run(seed: u64, steps: &[u64], mut log: impl FnMut(&World, Event)) {
    let mut world = World::new(limits(&mut Dice(seed), Some(ROOT)));
    let mut apply = |world: &mut World, event: Event| {
        log(world, event);
        world.apply(event);
    };
    for step in steps {
        let mut dice = Dice((seed * STEPS + step).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        world.now += dice.of([0, 0, 1, 3]);
        if let Some(event) = event(&world, &mut dice) {
            apply(&mut world, event);
        }
    }
    apply(&mut world, Event::Shutdown(ROOT));
    for _ in 0..10 * STEPS {
        let Some(event) = own_event(&mut world) else { break };
        apply(&mut world, event);
    }
    assert_eq!((world.state.phase(ROOT), world.timer), (Phase::Terminated, Timer::Off));
}

fn fails(seed: u64, steps: &[u64]) -> bool {
    catch_unwind(AssertUnwindSafe(|| run(seed, steps, |_, _| ()))).is_err()
}

fn print_shortest(seed: u64, mut steps: Vec<u64>) {
    for at in (0..3 * steps.len()).rev().map(|at| at % STEPS as usize) {
        let mut fewer = steps.clone();
        if at < fewer.len() && {
            fewer.remove(at);
            fails(seed, &fewer)
        } {
            steps = fewer;
        }
    }
    println!("seed {seed}, from {:?}", limits(&mut Dice(seed), Some(ROOT)));
    run(seed, &steps, |world, event| println!("  at {}: {event:?}", world.now));
}

#[test]
fn random_runs_with_lanes_keys_and_bytes_keep_the_invariants_and_terminate() {
    let steps = Vec::from_iter(0..STEPS);
    if let Some(seed) = (0..if is_full() { 20_000 } else { 200 }).find(|&seed| fails(seed, &steps))
    {
        print_shortest(seed, steps);
    }
}
