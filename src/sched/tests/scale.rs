//! Invariant 13: very many jobs, keys and lanes make no step long, and leave nothing behind.

use std::collections::BTreeSet;

use super::super::{Claim, Phase, Request, STEP_LIMIT, TimerStep};
use super::flows::{Flow, Flows, NEW_KEY};
use super::rig::*;
use super::traffic::MS;
use super::{is_full, view};
use crate::model::{Limits, Outcome, PolicyKind};

#[test]
fn distinct_keys_leave_nothing_behind() {
    let keys = if is_full() { 2_000_000 } else { 20_000 };
    let policy = PolicyKind::DiscardOldest;
    let mut flows = Flows::new(Limits { max_running_per_key: 1, policy, ..threads_first(2, 8) });
    // One old key stays, so that the tables are never dropped as a whole. Some new ones wait in line.
    flows.add(Flow::of_key(1, MS, 4));
    let mut size_at_rest = |until_started: u64| {
        let new = flows.add(Flow::of_key(NEW_KEY, MS, 16));
        while flows.started < until_started {
            flows.run_for(100 * MS);
        }
        flows.stop(new);
        flows.run_for(100 * MS);
        assert_eq!(flows.state.levels(ROOT).keys, 1);
        view::size(&flows.state)
    };
    let (early, late) = (size_at_rest(1_000), size_at_rest(keys + keys / 8));
    assert!(late < early + early / 10, "grew from {early} to {late}");
}

#[test]
fn ten_thousand_lanes_each_get_a_turn_and_then_terminate() {
    const LANES: usize = 10_000;
    let mut flows = Flows::new(threads_first(2, 0));
    // One guarantee, so that the sums for guarantees are kept too.
    flows.state.add_lane(Limits { guaranteed_threads: 1, ..threads_first(1, 0) });
    for at in 0..LANES {
        let lane = flows.state.add_lane(threads_first(usize::MAX, at % 2));
        flows.add(Flow::of_lane(lane, MS, 2));
    }
    let shares = flows.run_for(LANES as u64 * MS * 21 / 20);
    assert!(shares.iter().all(|&share| share > 0.0), "a lane had no turn");

    (0..LANES).for_each(|flow| flows.stop(flow));
    flows.state.shutdown(ROOT, flows.now);
    flows.run_for(3 * LANES as u64 * MS);
    assert!((1..=LANES + 1).all(|lane| flows.state.phase(lane) == Phase::Tidying));
}

/// The lanes that a step has looked at are those whose metrics it marks as changed.
#[cfg(feature = "metrics")]
#[test]
fn a_step_visits_only_a_few_of_ten_thousand_lanes() {
    use super::super::Room;
    let mut rig = Rig::busy(queue_first(1, 3, 0), 1);
    let mut lanes_visited = |step: &mut dyn FnMut(&mut Rig)| {
        step(&mut rig);
        std::iter::from_fn(|| rig.state.take_touched()).count()
    };
    lanes_visited(&mut |rig| {
        for job in 100..10_100 {
            let lane = rig.state.add_lane(threads_first(usize::MAX, 1));
            rig.step(|state, now| state.admit(lane, Job::new(job), PLAIN, now)).unwrap();
        }
    });
    assert!(lanes_visited(&mut |rig| _ = rig.reserve(Room::Any, None)) <= 2);
    assert_eq!(lanes_visited(&mut |rig| assert_eq!(rig.stats().reserved, 1)), 0);
    assert!(lanes_visited(&mut |rig| _ = rig.release(Room::Any, None)) <= 2);
    for _ in 0..100 {
        assert!((1..=2).contains(&lanes_visited(&mut |rig| _ = rig.at(rig.now + MS).finish(1))));
    }
}

#[test]
fn turning_ageing_on_takes_bounded_steps_while_jobs_come_and_go() {
    let jobs = if is_full() { 1_000_000 } else { 20 * STEP_LIMIT };
    let mut rig = Rig::busy(threads_first(1, usize::MAX), 1);
    let oldest = rig.submit(ranked(-1));
    rig.at(SECOND);
    (0..jobs).for_each(|job| _ = rig.submit(ranked(1 + job as i32 % 7)));
    let limits = Limits { aging_step: MS, ..*rig.state.limits(ROOT) };
    let mut steps = 1;
    while rig.state.prepare_for(ROOT, &limits) {
        assert_ne!(rig.finish(1), Next::Run(oldest), "ageing is not on yet");
        rig.submit(ranked(3));
        steps += 1;
    }
    assert_eq!(steps, (jobs + 1).div_ceil(STEP_LIMIT));
    let unused = rig.step(|state, _| state.set_limits(ROOT, limits));
    assert!(unused.is_some(), "the old index is dropped outside the lock");
    let order = rig.drain(1);
    assert_eq!((order[0], order.len()), (oldest, jobs + 1));
}

#[test]
fn a_new_cap_reaches_very_many_keys_in_bounded_steps() {
    let keys = 4 * STEP_LIMIT as u64;
    let mut rig = Rig::busy(Limits { max_running_per_key: 1, ..threads_first(1, usize::MAX) }, 1);
    (0..2 * keys).for_each(|job| _ = rig.submit(Request { key: 1 + job / 2, ..PLAIN }));
    let limits = Limits { max_running_per_key: 2, ..*rig.state.limits(ROOT) };
    rig.state.set_limits(ROOT, limits);
    let review = |&end: &usize| rig.step(|state, _| state.review_keys(ROOT, end));
    // The jobs without a key count as one more.
    assert_eq!(std::iter::successors(Some(usize::MAX), review).count(), 5);
    assert_eq!(view::blocked(&rig.state), 0);
}

#[test]
fn a_walk_misses_no_key_while_others_come_and_go() {
    let mut rig = Rig::busy(threads_first(1, usize::MAX), 1);
    let mut new_keys = (1..).map(|key| Request { key, ..PLAIN });
    new_keys.by_ref().take(4 * STEP_LIMIT).for_each(|request| _ = rig.submit(request));
    let jobs = rig.state.queue_head(ROOT, usize::MAX);
    let jobs = jobs.map(|entry| (entry.key, (entry.job.slot.get(), entry.job.id)));
    let (staying, mut leaving): (Vec<_>, Vec<_>) = jobs.partition(|(key, _)| key % 4 == 0);
    let (mut loads, mut next) = (Vec::new(), Some(usize::MAX));
    while let Some(end) = next {
        next = rig.state.key_loads(ROOT, end, &mut loads);
        for (_, job) in leaving.drain(..STEP_LIMIT / 2) {
            assert!(rig.step(|state, _| state.cancel(ROOT, job, Outcome::Aborted)));
        }
        new_keys.by_ref().take(9).for_each(|request| _ = rig.submit(request));
    }
    let met = BTreeSet::from_iter(loads.iter().map(|load| load.key));
    assert_eq!(staying.iter().filter(|(key, _)| met.contains(key)).count(), STEP_LIMIT);
}

#[test]
fn very_many_jobs_expire_in_bounded_steps_in_the_queue_and_in_the_line() {
    let mut rig = Rig::busy(threads_first(1, 2 * STEP_LIMIT), 1);
    let request = Request { claim: Claim::Wait { limited: false }, deadline: 5, ..PLAIN };
    (0..5 * STEP_LIMIT).for_each(|_| _ = rig.submit(request));
    let mut expired = 0;
    loop {
        let step = rig.at(5).timer();
        assert!(rig.effects.removed.len() <= STEP_LIMIT);
        expired += rig.effects.removed.len();
        if step != TimerStep::Again {
            break;
        }
    }
    assert_eq!(expired, 5 * STEP_LIMIT);
}

#[test]
fn a_capped_keys_newcomer_evicts_a_bounded_number_below_a_lowered_capacity() {
    let policy = PolicyKind::DiscardOldest;
    let (max_running_per_key, max_queued_per_key) = (1, Some(usize::MAX));
    let limits = threads_first(2, usize::MAX);
    let mut rig = Rig::new(Limits { policy, max_running_per_key, max_queued_per_key, ..limits });
    let keyed = Request { key: 1, ..PLAIN };
    (0..4 * STEP_LIMIT).for_each(|_| _ = rig.submit(keyed));
    rig.reconfigure(|limits| limits.queue_capacity = 1);
    _ = rig.offer(keyed);
    assert!(rig.effects.removed.len() <= STEP_LIMIT);
    assert!(rig.stats().queued < 4 * STEP_LIMIT, "the queue grew");
}
