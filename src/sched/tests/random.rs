//! Seeded random runs of larger pools, with every feature mixed in.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::super::timing::Timer;
use super::super::{Claim, Phase, Request, Room};
use super::rig::{JobId, threads_first};
use super::world::{Doing, Event, World};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, Limits, PolicyKind};
use crate::sched::ROOT;

/// Raw numbers, which mean something in any state, so that a failing run can be shrunk.
#[derive(Clone, Copy, Debug)]
struct Dice {
    event: u8,
    target: usize,
    options: u32,
    pause: Tick,
}

fn dice() -> impl Strategy<Value = Dice> {
    any::<[u8; 8]>().prop_map(|[event, target, pause, _, options @ ..]| Dice {
        event: event % 64,
        target: usize::from(target),
        options: u32::from_le_bytes(options),
        pause: Tick::from(pause % 8),
    })
}

fn limits() -> impl Strategy<Value = Limits> {
    use PolicyKind::{Abort, CallerRuns, Custom, Discard, DiscardOldest};
    let sizes = (0..4_usize, 1..7_usize, select(&[0, 1, 3, 8, 20, usize::MAX]), any::<bool>());
    let growth = select(&[Growth::QueueFirst, Growth::ThreadsFirst]);
    let policy = select(&[Abort, CallerRuns, Discard, DiscardOldest, DiscardOldest, Custom]);
    let spans = proptest::array::uniform5(select(&[NEVER, NEVER, 2, 30]));
    (sizes, growth, policy, spans).prop_map(|(sizes, growth, policy, spans)| {
        let (core, max, capacity, core_timeout) = sizes;
        let [wait, aging_step, shed_target, slow_job_threshold, grace] = spans;
        Limits {
            core_threads: core.min(max),
            keep_alive: 20,
            core_timeout,
            growth,
            policy,
            max_queue_wait: wait.saturating_mul(20),
            max_waiters: 4,
            aging_step,
            shed_target,
            slow_job_threshold,
            delayed_grace: if grace == NEVER { 0 } else { grace },
            spin: true,
            ..threads_first(max, capacity)
        }
    })
}

fn pick<T: Copy>(choices: &[T], roll: usize) -> Option<T> {
    choices.get(roll % choices.len().max(1)).copied()
}

fn request(options: u32, now: Tick) -> Request {
    let [claim, priority, delay, wait] = options.to_le_bytes().map(usize::from);
    let claims = [Claim::Policy, Claim::Policy, Claim::Policy, Claim::Try, Claim::Forced];
    let claim = claims.get(claim % 6).copied().unwrap_or(Claim::SpareThread);
    let delay = if claim == Claim::SpareThread { 0 } else { [0, 0, 0, 0, 0, 5, 40][delay % 7] };
    Request {
        claim,
        priority: [0, 0, 0, 1, -1, 2, i32::MIN, i32::MAX][priority % 8],
        label: (priority % 8 > 2).then_some(0),
        due: now + delay,
        max_wait: [None, None, None, Some(0), Some(25), Some(NEVER)][wait % 6],
        ..super::rig::PLAIN
    }
}

/// `None` if the roll asks for something that cannot happen now.
fn event(world: &World, dice: Dice, sizes: &[Limits], now: Tick) -> Option<Event> {
    let worker = |can: &dyn Fn(&Doing) -> bool| {
        let all = 0..world.workers.len();
        pick(&all.filter(|&at| can(&world.workers[at].doing)).collect::<Vec<_>>(), dice.target)
    };
    let claimant = || dice.target.checked_rem(world.claimants.len());
    // No job has number 0, which stands for one that has left.
    let jobs: Vec<JobId> = world.queue.iter().map(|job| job.id).chain([0]).collect();
    let (job, flag) = (pick(&jobs, dice.options as usize)?, dice.options % 2 == 0);
    match dice.event {
        0..22 => Some(Event::Submit(request(dice.options, now))),
        22..34 => worker(&|doing| !matches!(doing, Doing::Asleep { .. })).map(Event::Proceed),
        34..37 => worker(&|doing| match *doing {
            Doing::Asleep { until, .. } => until <= now,
            _ => matches!(doing, Doing::Unparked { .. }),
        })
        .map(Event::TimeOut),
        37..39 => worker(&|doing| matches!(doing, Doing::Running(jobs) if jobs.len() == 1))
            .map(Event::Yield),
        39..41 => {
            worker(&|doing| matches!(doing, Doing::Running(_))).map(|at| Event::Join(at, job))
        }
        41 => worker(&|doing| matches!(doing, Doing::Starting { .. }))
            .map(|worker| Event::FailSpawn { worker, rest: flag }),
        42..44 => Some(Event::Abort(job)),
        44..48 => Some(Event::Reserve(if flag { Room::Any } else { Room::Queue })),
        48..52 => claimant()
            .filter(|&at| !world.claimants[at].waiting)
            .map(|at| Event::Spend(at, request(dice.options, now))),
        52 => claimant().map(|claimant| Event::Release { claimant, polled: flag }),
        53..58 => (world.timer != Timer::Off).then_some(Event::TimerVisit),
        58 => world.timer_is_starting.then_some(Event::TimerFails),
        59 => Some(Event::Prestart),
        60..62 => pick(sizes, dice.target).map(Event::Reconfigure),
        62 => (world.termination_holds > usize::from(world.timer_is_starting))
            .then_some(Event::HoldEnds),
        _ => [Event::Shutdown, Event::ShutdownNow].get(dice.target % 16).copied(),
    }
}

/// Shuts down, and then lets the pool's own threads do what they would.
fn wind_down(world: &mut World, mut now: Tick) {
    world.apply(Event::Shutdown, now);
    for _ in 0..10_000 {
        let event = match (world.state.phase(ROOT), world.timer) {
            _ if !world.workers.is_empty() => Event::Proceed(0),
            (_, Timer::Awake) => Event::TimerVisit,
            _ if world.termination_holds > 0 => Event::HoldEnds,
            (Phase::Tidying, _) => Event::FinishTerminating,
            (_, Timer::AsleepUntil(until)) => {
                now = now.max(until);
                Event::TimerVisit
            }
            (_, Timer::Off) => break,
        };
        world.apply(event, now);
    }
    assert_eq!((world.state.phase(ROOT), world.timer), (Phase::Terminated, Timer::Off));
    assert_eq!(world.submitted, world.outcomes.iter().sum::<u64>());
}

#[test]
fn random_runs_keep_the_invariants_and_the_order_of_service() {
    let is_full = std::env::var_os("OFFLANE_SEARCH").is_some_and(|size| size == "full");
    let cases = if is_full { 20_000 } else { 48 };
    let config =
        Config { cases, failure_persistence: None, max_shrink_iters: 400, ..Config::default() };
    let seed = TestRng::from_seed(RngAlgorithm::XorShift, b"a fixed seed: 16");
    let runs = (proptest::array::uniform3(limits()), proptest::collection::vec(dice(), 0..300));
    let outcome = TestRunner::new_with_rng(config, seed).run(&runs, |(sizes, rolls)| {
        let (mut world, mut now) = (World::new(sizes[0]), 0);
        for dice in rolls {
            now += dice.pause;
            if let Some(event) = event(&world, dice, &sizes, now) {
                world.apply(event, now);
            }
        }
        wind_down(&mut world, now);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
