//! The rules that say more than the invariants do, each as a short script with exact numbers.

use super::oracle::{DUE, Judged, STARTING};
use super::script::*;
use super::world::{Event, Leaving, Place};
use crate::base::clock::{NEVER, Tick};
use crate::model::Admission::{Forced, Policy, SpareThread, Try, Wait};
use crate::model::Outcome::{
    CallerRan, Drained, Evicted, Expired, Rejected, Shed, ShutDown, SpawnFailed,
};
use crate::model::{Lack, Limits, Load, Options, PolicyKind, Room, Shedding};
use crate::sched::TimerOrder::{Start, Wake};
use crate::sched::TimerStep::{Exit, FindSlowJobs, SleepUntil};
use crate::sched::{Advice, Host, Inline, Obstacle, Phase, ROOT, Siblings, Stage, Until};

const IN_LINE: Place = Place::Line(Room::Any);
const DELAYED: Place = Place::Queue(Stage::Delayed);
const RUNNING: Place = Place::Thread(Host::Worker);
const SUSPEND: Leaving = Leaving::Suspend { was_woken: false };

fn spawns(world: &mut Judged, options: Options) -> usize {
    world.act(Event::Submit(ROOT, options)).last.spawned
}

fn capped(max_running_per_key: usize, limits: Limits) -> Limits {
    Limits { max_running_per_key, ..limits }
}

fn evicting(limits: Limits) -> Limits {
    Limits { policy: PolicyKind::DiscardOldest, ..limits }
}

#[test]
fn each_growth_order_starts_threads_at_its_own_points() {
    for (limits, expected) in [
        (threads_first(3, 2), [1, 1, 1, 0, 0]),
        (queue_first(2, 3, 2), [1, 1, 0, 0, 1]),
        (queue_first(0, 3, 2), [1, 0, 0, 1, 1]),
    ] {
        let mut world = Judged::new(limits);
        assert_eq!([PLAIN; 5].map(|job| spawns(&mut world, job)), expected);
    }
    assert_eq!(spawns(&mut Judged::asleep(queue_first(2, 2, 2), 1), PLAIN), 1);
    let with_core = Limits { core_threads: 2, ..threads_first(2, 2) };
    assert_eq!(spawns(&mut Judged::asleep(with_core, 1), PLAIN), 0);
    let mut world = Judged::busy(queue_first(1, 3, 2), 1);
    world.act(reserve(ROOT, Room::Queue, 0));
    assert_eq!([due_at(9), PLAIN].map(|job| spawns(&mut world, job)), [0, 1]);
}

#[test]
fn prestart_stops_at_core_and_a_raised_core_starts_threads_for_the_backlog_only() {
    let mut world = Judged::new(queue_first(2, 3, 0));
    assert_eq!([(); 3].map(|()| world.act(Event::Prestart).last.spawned), [1, 1, 0]);
    world.act(Event::FailToCome(1)).act(Event::Close(ROOT, Phase::ShutDown));
    assert_eq!(world.act(Event::Prestart).last.spawned, 0);
    let mut world = Judged::busy(queue_first(1, 9, 9), 1);
    world.submit_all([PLAIN; 2]);
    assert_eq!(world.reconfigure(|limits| limits.core_threads = 5).last.spawned, 2);
}

#[test]
fn a_failed_start_fails_only_the_jobs_that_depended_on_it() {
    let mut world = Judged::new(threads_first(1, 9));
    world.submit_all([PLAIN, due_at(9), PLAIN]);
    assert_eq!(world.act(Event::FailToCome(1)).failed(), [(1, SpawnFailed), (3, SpawnFailed)]);
    assert_eq!(world.stats().thread_spawn_failures, 1);
    for (capacity, admission, fails) in
        [(0, Try, true), (1, Try, false), (0, Forced, false), (1, SpareThread, true)]
    {
        let mut world = Judged::busy(threads_first(2, capacity), 1);
        world.apply(&Event::Submit(ROOT, by(admission)));
        assert_eq!(world.act(Event::Fail(0)).failed().len(), usize::from(fails));
        assert_eq!(world.stats().queue_high_water, usize::from(!fails));
    }
}

#[test]
fn threads_above_core_retire_on_the_tick_of_their_keep_alive() {
    let mut world = Judged::asleep(queue_first(1, 2, 0), 2);
    assert_eq!(
        world.at(KEEP_ALIVE - 1).act(Event::TimeOut(1)).sleep_of(1),
        Some((KEEP_ALIVE, false))
    );
    let sleeps = [1, 2].map(|id| world.at(KEEP_ALIVE).act(Event::TimeOut(id)).sleep_of(id));
    assert_eq!((sleeps, world.stats().largest_threads), ([None, Some((NEVER, false))], 2));
}

#[test]
fn a_new_keep_alive_counts_from_when_the_worker_fell_idle() {
    let mut world = Judged::asleep(threads_first(1, 0), 1);
    assert_eq!(world.reconfigure(|limits| limits.queue_capacity = 1).last.unparked, []);
    assert_eq!(world.at(30).reconfigure(|limits| limits.keep_alive = 50).last.unparked, [1]);
    assert_eq!(world.act(Event::Come(1, 0)).sleep_of(1), Some((50, false)));
}

#[test]
fn utilization_counts_each_moment_with_the_max_threads_of_then() {
    // Each case is busy for 100 ns with `from` threads, and then for 100 ns with `running`.
    for (from, to, running, expected) in
        [(2, 8, 8, 1.0), (8, 2, 2, 1.0), (2, 8, 3, 0.5), (8, 2, 1, 0.9)]
    {
        let mut world = Judged::busy(threads_first(from, 0), from);
        let before = world.stats();
        world.at(100).reconfigure(|limits| limits.max_threads = to);
        (from..running).for_each(|_| world.occupy(ROOT, PLAIN));
        (running..from).for_each(|worker| _ = world.finish(worker + 1));
        assert_eq!((world.at(200).stats() - before).utilization(), expected);
    }
}

#[test]
fn a_lanes_utilization_is_of_its_own_cap_and_its_pools_includes_it() {
    let mut world = Judged::busy(threads_first(4, 0), 2);
    world.act(Event::AddLane(threads_first(1, 0))).occupy(1, PLAIN);
    let of_pool = world.at(100).stats().utilization();
    assert_eq!((of_pool, world.state.stats(1).utilization()), (0.75, 1.0));
}

#[test]
fn idle_workers_exit_only_while_a_caller_wants_them_to() {
    let mut world = Judged::busy(threads_first(2, 0), 2);
    world.act(Event::RetireIdle(true)).finish(1);
    world.act(Event::RetireIdle(false)).finish(2);
    assert_eq!([1, 2].map(|worker| world.sleep_of(worker).is_some()), [false, true]);
}

#[test]
fn a_pool_is_drained_once_a_shutdown_would_wait_for_no_job_of_it_or_of_its_lanes() {
    let limits = Limits { delayed_grace: 10, ..threads_first(1, 1) };
    for (group, due, expected) in [
        (ROOT, 0, [false, true]),
        (ROOT, 10, [false, true]),
        (1, 0, [false, false]),
        (1, 10, [false, false]),
        (1, 11, [true, true]),
    ] {
        let mut world = Judged::new(limits);
        world.act(Event::AddLane(limits)).submit_to(group, due_at(due));
        assert_eq!([ROOT, 1].map(|id| world.state.has_reached(id, Until::Drained)), expected);
    }
}

#[test]
fn a_running_job_makes_no_way_for_a_waiter_that_lacks_more_than_a_thread() {
    let limits = capped(1, Limits { max_bytes: 10, ..threads_first(1, 1) });
    for waiter in [waiting(0, 6), waiting(1, 0), Options { admission: Wait, ..due_at(9) }] {
        let mut world = Judged::new(limits);
        world.occupy(ROOT, waiting(1, 6));
        world.submit_all([due_at(9), waiter]);
        let siblings = Siblings { priority: 0, key: 0, queued: 0 };
        assert_eq!((world.stats().waiters, world.state.advise(ROOT, siblings)), (1, Advice::GoOn));
    }
}

#[test]
fn urgent_jobs_go_first_and_each_ageing_step_of_waiting_is_worth_a_level() {
    let mut world = Judged::busy(threads_first(1, 9), 1);
    world.submit_all([-1, 0, 1, -2, 2, 1, 0].map(ranked));
    let shown = Vec::from_iter(world.state.queue_head(ROOT, 9).0.iter().map(|it| it.job.id));
    assert_eq!([shown, world.work_off(1)], [[6, 4, 7, 3, 8, 2, 5]; 2]);
    for (arrival, order) in [(119, [3, 2]), (121, [2, 3])] {
        for keys in [[0, 0], [1, 2]] {
            let mut world = Judged::busy(threads_first(1, 9), 1);
            world.at(100).submit(Options { key: keys[0], ..ranked(-1) });
            world.at(arrival).submit(Options { key: keys[1], ..ranked(1) });
            assert_eq!(world.reconfigure(|limits| limits.aging_step = 10).work_off(1), order);
        }
    }
}

#[test]
fn a_job_that_yields_or_is_woken_goes_behind_its_equals() {
    let mut world = Judged::busy(threads_first(1, 2), 1);
    world.submit_all([PLAIN, ranked(-1)]);
    assert_eq!(world.act(Event::Leave(1, Leaving::Yield)).last.started, Some(2));
    assert_eq!(world.work_off(1), [1, 3]);
    let mut world = Judged::new(threads_first(1, 2));
    world.occupy(ROOT, future());
    world.submit(PLAIN);
    world.act(Event::Leave(1, SUSPEND)).submit_all([PLAIN; 2]);
    assert_eq!(world.act(Event::Resume(1)).work_off(1), [3, 4, 1], "though the queue is full");
}

#[test]
fn eviction_takes_the_oldest_of_the_least_urgent_and_spares_the_promised() {
    let mut world = Judged::new(evicting(threads_first(1, 3)));
    world.submit_all([PLAIN, by(Forced), PLAIN, PLAIN]);
    for (options, failed) in
        [(ranked(-1), (5, Rejected)), (due_at(9), (6, Rejected)), (PLAIN, (3, Evicted))]
    {
        assert_eq!(world.act(Event::Submit(ROOT, options)).failed(), [failed]);
    }
}

#[test]
fn no_job_is_evicted_for_one_that_is_refused_anyway() {
    for held in [10, MAX] {
        let mut world = Judged::busy(evicting(Limits { max_bytes: 10, ..threads_first(1, 2) }), 1);
        world.submit_all([Options { bytes: 1, ..PLAIN }, Options { bytes: held, ..by(Forced) }]);
        world.submit(Options { bytes: 1, ..PLAIN });
        assert_eq!(world.failed(), [(4, Rejected)]);
    }
}

#[test]
fn a_newcomer_gets_in_though_its_evictions_give_a_waiter_the_right_to_go_first() {
    let mut world =
        Judged::new(evicting(Limits { max_bytes: 10, max_futures: 1, ..threads_first(1, 1) }));
    world.occupy(ROOT, waiting(0, 6));
    world.submit_all([future(), Options { is_future: true, ..waiting(0, 6) }]);
    let job = world.submit(Options { bytes: 1, ..PLAIN });
    assert_eq!((world.failed(), world.place(job)), (vec![(2, Evicted)], DUE));
}

#[test]
fn a_refusal_counts_starting_threads_permits_and_delayed_jobs() {
    let mut world = Judged::busy(threads_first(3, 4), 1);
    world.submit_all([PLAIN, PLAIN, PLAIN, due_at(9)]);
    world.act(reserve(ROOT, Room::Any, 0)).act(reserve(ROOT, Room::Queue, 0));
    for queued in [2, 3] {
        let load =
            Load { busy: 3, max_threads: 3, queued, capacity: 4, permits: 2, other_lanes: 0 };
        assert_eq!(world.act(Event::Submit(ROOT, PLAIN)).last.lack, Some(Lack::Room(load)));
        world.submit(by(Forced));
    }
}

#[test]
fn a_delayed_job_needs_the_queue_even_when_threads_are_free() {
    let mut world = Judged::new(Limits { policy: PolicyKind::CallerRuns, ..threads_first(2, 0) });
    assert_eq!(world.at(5).act(Event::Submit(ROOT, due_at(6))).failed(), [(1, Rejected)]);
    world.submit_all([due_at(5), PLAIN, due_at(5)]);
    assert_eq!(world.failed(), [(4, CallerRan)]);
}

#[test]
fn an_offer_to_a_spare_thread_never_queues_and_is_not_counted() {
    for (limits, threads) in [(threads_first(3, 9), 3), (queue_first(2, 3, 9), 2)] {
        let mut world = Judged::busy(limits, 1);
        let advice =
            |it: &Judged| it.state.advise(ROOT, Siblings { priority: 0, key: 0, queued: 0 });
        assert_eq!(advice(world.act(reserve(ROOT, Room::Any, 0))) == Advice::Grow, threads == 3);
        world.act(Event::GiveUp(2)).submit_all([(); 5].map(|()| by(SpareThread)));
        assert_eq!((world.jobs.len(), world.stats().submitted), (threads, threads as u64));
        assert_eq!(advice(&world), Advice::GoOn);
        world.submit(PLAIN);
        assert_eq!(advice(&world), Advice::Shrink { has_place: true });
    }
}

#[test]
fn a_running_job_makes_way_for_those_that_do_not_rank_below_it() {
    use Advice::{GoOn, Shrink, TakeTurns};
    let advice =
        |it: &Judged, key, queued| it.state.advise(ROOT, Siblings { priority: 0, key, queued });
    let (yields, ends) = (Shrink { has_place: true }, Shrink { has_place: false });
    for (capacity, group, other, expected) in [
        (1, ROOT, ranked(-1), GoOn),
        (1, ROOT, ranked(1), yields),
        (0, ROOT, by(Wait), ends),
        (0, ROOT, Options { priority: -1, ..by(Wait) }, GoOn),
        (1, 1, PLAIN, TakeTurns),
        (0, 1, PLAIN, ends),
    ] {
        let mut world = Judged::busy(threads_first(1, capacity), 1);
        world.act(Event::AddLane(threads_first(1, 1))).submit_to(group, other);
        assert_eq!(advice(&world, 0, 0), expected, "{:?}", world.jobs[&2]);
    }
    for key in [0, 1] {
        let mut world =
            Judged::new(capped(1, Limits { aging_step: 10, ..threads_first(1 + key as usize, 9) }));
        world.occupy(ROOT, waiting(key, 0));
        world.at(100).submit(Options { key, ..ranked(-2) });
        assert_eq!(
            [119, 120].map(|now| advice(world.at(now).act(Event::Read), key, 0)),
            [GoOn, yields]
        );
        world.act(Event::Abort(2)).submit(waiting(key, 0));
        assert_eq!([0, 1].map(|siblings| advice(&world, key, siblings)), [yields, GoOn]);
    }
    let mut world = Judged::busy(threads_first(2, 0), 2);
    assert_eq!(advice(world.reconfigure(|limits| limits.max_threads = 1), 0, 0), ends);
}

#[test]
fn freed_room_goes_to_the_longest_waiter_and_hopeless_ones_are_refused() {
    let mut world = Judged::busy(Limits { max_waiters: 2, ..threads_first(1, 1) }, 1);
    world.submit(PLAIN);
    for room in [Room::Queue, Room::Any, Room::Any] {
        world.act(reserve(ROOT, room, 0));
    }
    assert_eq!((world.claims.len(), world.stats().rejected), (2, 1));
    assert_eq!(world.act(Event::Poll(3)).act(Event::Leave(1, Leaving::Done)).last.woken, [3]);
    assert_eq!(world.act(Event::GiveUp(3)).last.woken, [4]);
    let mut world = Judged::busy(threads_first(1, 0), 1);
    assert!(world.act(reserve(ROOT, Room::Queue, 0)).claims.is_empty());
}

#[test]
fn watchers_are_woken_at_their_deadline_or_when_the_pool_falls_idle() {
    let mut world = Judged::busy(threads_first(1, 1), 1);
    for deadline in [5, 10, NEVER] {
        world.act(Event::Watch(ROOT, Until::Idle, deadline));
    }
    assert_eq!(world.act(Event::GiveUp(2)).at(9).ring(), SleepUntil(10));
    assert_eq!(world.at(10).act(Event::Timer).last.woken, [3]);
    assert_eq!(world.act(Event::Leave(1, Leaving::Done)).last.woken, [4]);
    assert!(world.act(Event::Watch(ROOT, Until::Idle, NEVER)).watches.is_empty());
}

#[test]
fn a_delayed_job_falls_due_on_its_tick_and_its_wait_counts_from_then() {
    let mut world = Judged::new(threads_first(1, 9));
    world.submit(Options { max_wait: Some(5), ..due_at(10) });
    assert_eq!((world.at(9).ring(), world.last.spawned), (SleepUntil(10), 0));
    assert_eq!((world.at(10).ring(), world.last.spawned), (SleepUntil(15), 1));
    assert_eq!((world.at(14).ring(), world.failed()), (SleepUntil(15), vec![]));
    assert_eq!(world.at(15).act(Event::Timer).failed(), [(1, Expired)]);
}

#[test]
fn the_timer_is_woken_only_for_an_earlier_moment_and_stays_for_at_least_a_second() {
    let mut world = Judged::new(threads_first(1, 9));
    for (due, order) in [(20, Some(Start)), (21, None), (20, None), (19, Some(Wake))] {
        assert_eq!(world.act(Event::Submit(ROOT, due_at(due))).last.timer_order, order);
        world.ring();
    }
    assert_eq!(world.at(25).ring(), SleepUntil(25 + KEEP_ALIVE));
    assert_eq!(world.reconfigure(|limits| limits.max_waiters = 1).last.timer_order, None);
    assert_eq!(world.reconfigure(|limits| limits.keep_alive = 0).last.timer_order, Some(Wake));
    assert_eq!([24, 25].map(|now| world.at(now + SECOND).ring()), [SleepUntil(25 + SECOND), Exit]);
}

#[test]
fn a_failed_timer_fails_delayed_jobs_and_ends_timed_waits() {
    let mut world = Judged::busy(threads_first(1, 9), 1);
    let hasty = Options { max_wait: Some(5), ..PLAIN };
    for event in [
        Event::Submit(ROOT, due_at(5)),
        Event::Submit(ROOT, hasty),
        Event::Watch(ROOT, Until::Idle, 50),
    ] {
        world.apply(&event);
    }
    assert_eq!(
        (world.act(Event::Fail(0)).failed(), &world.last.woken[..]),
        (vec![(2, SpawnFailed)], &[4][..])
    );
    assert_eq!((world.at(5).finish(1), world.failed()), (None, vec![(3, Expired)]));
    assert_eq!(world.stats().thread_spawn_failures, 1);
}

#[test]
fn a_read_is_never_the_step_that_starts_a_failed_timer_again() {
    let mut world = Judged::busy(threads_first(1, 9), 1);
    world
        .act(Event::AddLane(threads_first(1, 9)))
        .apply(&Event::Submit(1, Options { deadline: 50, ..PLAIN }));
    world.act(Event::Fail(0)).submit_to(1, PLAIN);
    assert_eq!(world.act(Event::Submit(ROOT, ranked(1))).last.timer_order, Some(Start));
    world.submit_to(1, PLAIN);
    world.act(Event::Read);
}

#[test]
fn slow_jobs_are_looked_for_until_the_pool_is_idle_and_at_most_once_a_millisecond() {
    let watching = |slow_job_threshold| Limits { slow_job_threshold, ..threads_first(1, 9) };
    let expect =
        |world: &mut Judged, moment| world.decide(|state| state.expect_slow_job(ROOT, moment));
    let mut world = Judged::busy(watching(100 * MS), 1);
    assert_eq!(world.at(99 * MS).ring(), SleepUntil(100 * MS));
    assert_eq!(
        [world.at(100 * MS).ring(), world.ring()],
        [FindSlowJobs(ROOT, 100 * MS), SleepUntil(200 * MS)]
    );
    expect(&mut world, 150 * MS);
    assert_eq!(world.ring(), SleepUntil(150 * MS));
    assert_eq!(
        world.reconfigure(|it| it.slow_job_threshold = 30 * MS).ring(),
        FindSlowJobs(ROOT, 30 * MS)
    );
    world.finish(1);
    let steps = [world.at(130 * MS).ring(), world.ring()];
    assert_eq!(steps, [FindSlowJobs(ROOT, 30 * MS), SleepUntil(130 * MS + KEEP_ALIVE)]);

    let mut world = Judged::asleep(watching(SECOND), 1);
    world.reconfigure(|limits| limits.slow_job_threshold = 10 * MS).at(5 * MS).submit(PLAIN);
    assert_eq!(world.ring(), SleepUntil(15 * MS));

    let mut world = Judged::busy(watching(1), 1);
    assert_eq!([world.at(MS).ring(), world.ring()], [FindSlowJobs(ROOT, 1), SleepUntil(2 * MS)]);
    expect(&mut world, MS + 1);
    assert_eq!(world.ring(), SleepUntil(2 * MS));
    world.act(Event::Close(ROOT, Phase::ShutDown)).finish(1);
    assert_eq!((world.ring(), world.last.timer_order), (Exit, None), "no timer outlives the pool");
}

#[test]
fn shed_load_begins_after_ten_targets_of_lateness_and_ends_after_as_long_without() {
    // Forced jobs cannot be shed themselves.
    let shed_at =
        |world: &mut Judged, now: Tick| world.at(now).act(Event::Submit(ROOT, by(Forced))).failed();
    let mut late = Judged::busy(Limits { shed_target: 10, ..threads_first(1, 99) }, 1);
    late.at(100).submit(PLAIN);
    assert!([110, 111].into_iter().all(|now| shed_at(&mut late, now).is_empty()));
    for (now, count) in [(310, 1), (311, 0)] {
        let mut world = late.clone();
        assert_eq!([210, 211].map(|now| shed_at(&mut world, now)), [vec![], vec![(2, Shed)]]);
        world.submit(PLAIN);
        assert_eq!(shed_at(&mut world, now).len(), count);
    }
    let mut recovered = late.clone();
    recovered.act(Event::Abort(2)).at(150).submit(PLAIN);
    assert_eq!(shed_at(&mut recovered, 500), []);
    assert_eq!((late.at(211).finish(1), late.failed()), (Some(3), vec![(2, Shed)]));
}

#[test]
fn an_overload_is_refused_at_the_first_poll_or_at_submission_as_the_setting_says() {
    use Shedding::{AtFirstPoll, AtSubmission, Off};
    for (shedding, expected) in
        [(Off, [false; 2]), (AtFirstPoll, [false, true]), (AtSubmission, [true, false])]
    {
        let (mut world, mut refused) =
            (Judged::busy(Limits { shedding, ..threads_first(1, 999) }, 1), [false; 2]);
        // Jobs take 20 ms and come every 10. Their callers wait for 100.
        for tick in 1..120 {
            let job = world.at(tick * 10 * MS).submit(PLAIN);
            refused[0] |= !world.jobs.contains_key(&job);
            if world.jobs.contains_key(&job) {
                refused[1] |= !world.act(Event::CallerPolls(job)).jobs.contains_key(&job);
            }
            world.act(Event::CallerLeaves(job.saturating_sub(10), false));
            if tick % 2 == 0 {
                world.finish(1);
            }
            while let Some(event) = { world.pending().next() } {
                world.apply(&event);
            }
        }
        assert_eq!((refused[0], refused[1] && !refused[0]), (expected[0], expected[1]));
        assert_eq!(world.stats().patience.is_some(), shedding != Off);
        while let Some(event) = world.winding_down() {
            world.apply(&event);
        }
    }
}

#[test]
fn shutdown_keeps_the_delayed_jobs_within_the_grace_in_the_queue_and_in_the_line() {
    for (delayed_grace, kept) in [(0, &[][..]), (10, &[1, 4]), (NEVER, &[1, 2, 4, 5])] {
        let mut world = Judged::new(Limits { delayed_grace, ..threads_first(1, 3) });
        for admission in [Policy, Wait] {
            world.submit_all([15, 16, NEVER].map(|due| Options { admission, ..due_at(due) }));
        }
        assert!(
            world.at(5).act(Event::Close(ROOT, Phase::ShutDown)).failed().contains(&(3, ShutDown))
        );
        assert!(world.jobs.keys().eq(kept));
    }
    // The timer is late, and the sweep of the line later still.
    let mut world = Judged::busy(Limits { delayed_grace: 10, ..threads_first(1, 1) }, 1);
    world.submit_all([PLAIN, Options { admission: Wait, ..due_at(10) }]);
    world.apply(&Event::Close(ROOT, Phase::ShutDown));
    assert_eq!(world.at(20).act(Event::Timer).work_off(1), [2, 3]);
}

#[test]
fn shutdown_now_returns_all_but_the_jobs_that_have_a_thread_or_have_been_polled() {
    let mut world = Judged::new(threads_first(1, 2));
    world.occupy(ROOT, future());
    world.act(Event::Leave(1, SUSPEND)).submit_all([due_at(9), PLAIN, ranked(1), by(Wait)]);
    let failed = world.act(Event::Close(ROOT, Phase::Stopped)).failed();
    assert_eq!(failed, [(2, Drained), (4, Drained), (5, Drained), (1, ShutDown)]);
    assert_eq!(world.act(Event::Close(ROOT, Phase::ShutDown)).state.phase(ROOT), Phase::Stopped);
}

#[test]
fn a_worker_keeps_to_one_lane_for_a_slice_and_no_longer() {
    let mut world = Judged::new(threads_first(1, 9));
    world.act(Event::AddLane(threads_first(1, 9))).occupy(1, PLAIN);
    [1, 1, 1, 1, ROOT].into_iter().for_each(|group| _ = world.submit_to(group, PLAIN));
    assert_eq!([10_000, 19_999, 20_000].map(|now| world.at(now).finish(1)), [2, 3, 6].map(Some));
}

#[test]
fn a_joined_job_runs_inline_only_if_it_is_due_and_no_thread_can_take_it() {
    let mut world = Judged::busy(threads_first(1, 1), 1);
    let job = world.submit(due_at(10));
    let places = [9, 10].map(|now| world.at(now).act(Event::Join(1, job)).place(job));
    assert_eq!(places, [DELAYED, Place::Thread(Host::OwnGroup)]);
    assert_eq!((world.at(15).stats().running, world.stats().busy_time.as_nanos()), (2, 20));
    let mut world = Judged::busy(queue_first(1, 2, 1), 1);
    let job = world.submit(PLAIN);
    assert_eq!([world.place(job), world.act(Event::Join(1, job)).place(job)], [DUE, STARTING]);
}

#[test]
fn a_joiner_hears_what_keeps_its_job_from_starting() {
    let limits = capped(1, Limits { max_bytes: 10, ..threads_first(1, 9) });
    for (ahead, joined, host, expected) in [
        (PLAIN, PLAIN, Host::OtherGroup, Obstacle::Lane),
        (PLAIN, waiting(1, 0), Host::OwnGroup, Obstacle::Key(1)),
        (due_at(9), waiting(0, 6), Host::OwnGroup, Obstacle::Bytes),
        (waiting(1, 1), waiting(0, 6), Host::OwnGroup, Obstacle::BytesOrKeys),
    ] {
        let mut world = Judged::new(limits);
        world.occupy(ROOT, waiting(1, 6));
        let [_, job] = world.submit_all([ahead, joined]);
        let slot = world.act(Event::Read).jobs[&job].slot;
        let answer = world.decide(|state| state.start_inline(ROOT, (slot, job), host));
        assert!(
            matches!(answer, Inline::Blocked(it) if it == expected),
            "{answer:?} for {expected:?}"
        );
    }
}

#[test]
fn a_join_keeps_a_keys_order_and_leaves_a_starting_job_its_slot() {
    let mut world = Judged::busy(capped(1, threads_first(1, 0)), 1);
    let [first, second] =
        world.act(reserve(ROOT, Room::Any, 1)).submit_all([waiting(1, 0), waiting(1, 0)]);
    assert_eq!(world.act(Event::Join(1, second)).last.started, Some(first));
    let mut world = Judged::busy(threads_first(2, 0), 1);
    world.act(Event::AddLane(threads_first(1, 0)));
    let jobs = [(); 2].map(|()| world.submit_to(1, by(Wait)));
    world.act(Event::Join(1, jobs[1])).come(2);
    assert_eq!(jobs.map(|job| world.place(job)), [RUNNING, IN_LINE]);
}

#[test]
fn a_permit_takes_a_place_in_the_queue_once_its_key_is_at_its_cap() {
    let limits = Limits { max_queued_per_key: Some(2), ..threads_first(2, 1) };
    let mut world = Judged::asleep(capped(1, limits), 2);
    let jobs = world.act(reserve(ROOT, Room::Any, 1)).submit_all([waiting(1, 0), waiting(1, 0)]);
    world.act(Event::Spend(3));
    assert_eq!((jobs.map(|job| world.place(job)), world.stats().queued), ([STARTING, IN_LINE], 1));
}

#[test]
fn a_permits_slot_keeps_no_job_of_its_lane_from_a_worker() {
    let mut world = Judged::busy(threads_first(2, 0), 1);
    world.act(Event::AddLane(threads_first(MAX, 1))).submit_to(1, due_at(9));
    world.act(reserve(1, Room::Any, 0)).reconfigure(|limits| limits.max_threads = 1);
    assert_eq!(world.at(9).act(Event::Timer).place(2), DUE);
    assert_eq!(world.finish(1), Some(2));
}

#[test]
fn a_waiter_behind_its_lanes_permit_gets_the_threads_that_other_lanes_free() {
    // With one place it needs two threads, and with none it must leave the permit its slot.
    for (capacity, options, expected) in [
        (1, waiting(1, 0), RUNNING),
        (0, waiting(0, 0), RUNNING),
        (1, Options { admission: Wait, ..due_at(9) }, DELAYED),
    ] {
        let mut world = Judged::busy(threads_first(2, 0), 2);
        world.act(Event::AddLane(threads_first(MAX, capacity))).act(reserve(1, Room::Any, 1));
        let job = world.submit_to(1, options);
        (1..=2).for_each(|worker| _ = world.finish(worker));
        assert_eq!(world.place(job), expected);
    }
}

#[test]
fn a_job_that_its_key_may_not_queue_gets_a_thread_though_others_are_ahead() {
    let mut world = Judged::busy(Limits { max_queued_per_key: Some(0), ..queue_first(1, 4, 4) }, 1);
    let [_, keyed] = world.submit_all([ranked(1), waiting(1, 0)]);
    assert_eq!((world.place(keyed), world.workers.len()), (STARTING, 3));
}

#[test]
fn threads_whose_jobs_expire_are_not_kept_for_a_key_above_a_new_cap() {
    let mut world = Judged::new(threads_first(2, 8));
    world.submit_all([1, 2].map(|key| Options { key, deadline: 5, ..PLAIN }));
    let jobs = world.submit_all([waiting(3, 0), waiting(3, 0)]);
    world.reconfigure(|limits| limits.max_running_per_key = 1).at(5).ring();
    assert_eq!(jobs.map(|job| world.place(job)), [STARTING, DUE]);
}

#[test]
fn a_large_waiter_holds_bytes_back_only_once_its_key_lets_it_start() {
    let mut world = Judged::new(Limits { max_bytes: 10, ..capped(1, threads_first(4, 4)) });
    world.occupy(ROOT, waiting(1, 4));
    let large = world.submit(waiting(1, 10));
    world.occupy(ROOT, waiting(2, 4));
    world.finish(1);
    let small = world.submit(waiting(3, 1));
    assert_eq!([large, small].map(|job| world.place(job)), [IN_LINE; 2]);
    assert_eq!((world.finish(2), world.place(small)), (Some(large), IN_LINE));
}

#[test]
fn a_delayed_job_starves_neither_its_key_nor_a_job_above_max_bytes() {
    for (limit, key, bytes) in [(None, 1, 0), (Some(2), 1, 0), (None, 0, 11), (None, 1, 11)] {
        let limits = Limits { max_queued_per_key: limit, max_bytes: 10, ..threads_first(1, 4) };
        let mut world = Judged::busy(limits, 1);
        world.submit(Options { key, bytes: 1, ..due_at(3_600 * SECOND) });
        let mut others = (10..).map(|other| waiting(other, 1));
        others.by_ref().take(6).for_each(|other| _ = world.submit(other));
        let job = world.submit(waiting(key, bytes));
        let started = others
            .take(8)
            .position(|other| world.act(Event::Submit(ROOT, other)).finish(1) == Some(job));
        assert!(started.is_some(), "{:?}", world.jobs[&job]);
    }
}

#[test]
fn a_waiter_for_a_delayed_jobs_bytes_holds_nobody_up_and_keeps_to_the_bound() {
    let mut world = Judged::busy(Limits { max_bytes: 10, ..threads_first(1, 2) }, 1);
    world.submit_all([Options { bytes: 4, ..due_at(SECOND) }, PLAIN]);
    let oversized = Options { admission: Wait, bytes: 11, ..due_at(SECOND) };
    let [_, _, small] = world.submit_all([waiting(0, 8), oversized, waiting(0, 1)]);
    assert_eq!((world.work_off(1), world.stats().bytes), (vec![3, small], 4));
}
