//! `auto_shed` with keys, lanes, priorities, policies and growth, under simulated traffic.

use std::ops::Range;

use super::simulation::{Fate, Report, learning, simulate, sized};
use super::traffic::Spread::{Either, Fixed};
use super::traffic::{ANYBODY, MS, SECOND, Source, Spread, Traffic};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Growth, Key, Limits, PolicyKind};
use crate::sched::{Claim, GroupId};

const JOBS: Spread = Fixed(5 * MS);
const CALLERS: Spread = Fixed(100 * MS);
const PATIENT: Spread = Fixed(NEVER);
const LENGTH: Tick = 4 * SECOND;
/// After the first callers have left.
const SETTLED: Range<Tick> = SECOND..LENGTH;

fn pool() -> Limits {
    learning(2, 1_024)
}

fn keys(key: Key, keys: u64) -> Source {
    Source { key, keys, ..ANYBODY }
}

fn lane(group: GroupId) -> Source {
    Source { group, ..ANYBODY }
}

/// Each source offers its load, as a share of what two threads can do, for the whole run.
fn traffic(sources: &[(Source, f64, Spread)]) -> Traffic {
    sources.iter().fold(Traffic::new(2, 1), |traffic, &(source, load, callers)| {
        traffic.then_from(source).steady(LENGTH, load, JOBS, callers)
    })
}

#[track_caller]
fn assert_goodput(report: &Report, least: f64) {
    let goodput = report.goodput(0..LENGTH);
    assert!(goodput >= least, "{goodput:.3}");
}

#[test]
fn a_flood_over_any_number_of_keys_keeps_its_goodput() {
    for count in [1, 3, 20, 1_000] {
        for load in [1.3, 6.0] {
            assert_goodput(
                &simulate(&traffic(&[(keys(1, count), load, CALLERS)]), &[pool()]),
                0.96,
            );
        }
    }
}

#[test]
fn the_flooding_key_is_refused_and_quiet_keys_are_not() {
    let quiet = keys(10, 50);
    for policy in [PolicyKind::Abort, PolicyKind::DiscardOldest] {
        for flooding in [keys(1, 1), ANYBODY] {
            let traffic = traffic(&[(flooding, 4.0, CALLERS), (quiet, 0.4, CALLERS)]);
            let report = simulate(&traffic, &[Limits { policy, ..pool() }]);
            assert!(report.of(quiet).all_answered(), "{policy:?}, {flooding:?}");
            assert_goodput(&report, 0.96);
        }
    }
}

#[test]
fn a_capped_key_is_judged_by_the_threads_that_it_may_use() {
    let (flooding, quiet) = (keys(1, 1), keys(10, 50));
    let traffic = traffic(&[(flooding, 2.0, CALLERS), (quiet, 2.0, CALLERS)]);
    let limits = Limits { max_running_per_key: 1, ..learning(8, 1_024) };
    let report = simulate(&traffic, &[limits]);
    assert_goodput(&report.of(flooding), 0.48);
    assert_eq!(report.of(quiet).turned_away(0..NEVER), 0);
}

#[test]
fn a_higher_priority_is_judged_by_what_is_ahead_of_it() {
    let urgent = Source { priority: 1, ..ANYBODY };
    let report = simulate(&traffic(&[(ANYBODY, 4.0, CALLERS), (urgent, 0.5, CALLERS)]), &[pool()]);
    assert!(report.of(urgent).all_answered());
    assert_goodput(&report, 0.96);

    let report = simulate(&traffic(&[(ANYBODY, 0.3, CALLERS), (urgent, 2.0, CALLERS)]), &[pool()]);
    assert!(report.of(urgent).turned_away(SETTLED) > 0);
    assert_goodput(&report.of(urgent), 0.96);
}

#[test]
fn each_lane_learns_its_own_callers() {
    let traffic = traffic(&[(lane(1), 2.0, Fixed(50 * MS)), (lane(2), 2.0, Fixed(300 * MS))]);
    let report = simulate(&traffic, &[pool(); 3]);
    for (group, patience) in [(1, 50 * MS), (2, 300 * MS)] {
        assert_eq!(report.of(lane(group)).records.last().unwrap().learnt, Some(patience));
        assert_goodput(&report.of(lane(group)), 0.46);
    }
}

#[test]
fn a_patient_lane_loses_nothing_to_a_flood_in_another() {
    let traffic = traffic(&[(lane(1), 4.0, CALLERS)]).then_from(lane(2)).pause(SECOND);
    let report = simulate(&traffic.burst(500, JOBS, PATIENT), &[pool(); 3]);
    assert!(report.of(lane(1)).turned_away(SETTLED) > 0);
    assert!(report.of(lane(2)).all_answered());
}

#[test]
fn a_lane_with_a_fraction_of_a_thread_keeps_what_it_has_learnt() {
    // Its share is a quarter of the two threads, and it offers 1.5 times that.
    let traffic = Traffic::new(2, 1).then_from(lane(1)).steady(LENGTH, 0.375, Fixed(MS), CALLERS);
    let traffic = traffic.then_from(lane(2)).steady(LENGTH, 2.0, JOBS, CALLERS);
    let report = simulate(&traffic, &[pool(), pool(), Limits { weight: 3, ..pool() }]).of(lane(1));
    let mut settled = report.records.iter().filter(|it| SETTLED.contains(&it.call.due));
    assert!(settled.all(|it| it.learnt.is_some() && it.fate != Fate::Left));
    assert_goodput(&report, 0.24);
}

#[test]
fn a_capped_lane_is_judged_by_its_cap() {
    let groups = [learning(8, 1_024), learning(1, 1_024)];
    assert_goodput(&simulate(&traffic(&[(lane(1), 1.0, CALLERS)]), &groups), 0.48);
}

#[test]
fn every_policy_that_turns_jobs_away_keeps_the_goodput() {
    for policy in [PolicyKind::Abort, PolicyKind::Discard, PolicyKind::DiscardOldest] {
        for load in [1.3, 6.0] {
            let limits = Limits { policy, ..pool() };
            assert_goodput(&simulate(&traffic(&[(ANYBODY, load, CALLERS)]), &[limits]), 0.96);
        }
    }
}

#[test]
fn a_pool_that_fills_its_queue_first_grows_before_it_refuses() {
    let limits = Limits { core_threads: 1, growth: Growth::QueueFirst, ..pool() };
    assert_goodput(&simulate(&traffic(&[(ANYBODY, 2.0, CALLERS)]), &[limits]), 0.9);
}

#[test]
fn a_job_that_nobody_awaits_or_that_waited_for_room_is_never_dropped() {
    let detached = Source { detached: true, ..ANYBODY };
    let waiting = Source { claim: Claim::Wait { limited: true }, ..ANYBODY };
    let sources = [(ANYBODY, 2.0, CALLERS), (detached, 0.3, PATIENT), (waiting, 0.3, PATIENT)];
    let report = simulate(&traffic(&sources), &[pool()]);
    let was_dropped =
        |source: Source| report.of(source).records.iter().any(|it| it.fate == Fate::Dropped);
    assert!(was_dropped(ANYBODY) && !was_dropped(detached));
    assert!(report.of(waiting).all_answered());
}

#[test]
fn a_few_hasty_callers_cost_the_others_nothing_however_they_submit() {
    let waiting = Source { claim: Claim::Wait { limited: true }, ..ANYBODY };
    let urgent = Source { priority: 1, ..ANYBODY };
    for source in [waiting, urgent, keys(1, 5), keys(1, 1_000)] {
        let callers = Either(0.09, 20 * MS, NEVER);
        let traffic =
            traffic(&[(ANYBODY, 0.5, PATIENT)]).then_from(source).burst(600, JOBS, callers);
        assert_eq!(
            simulate(&traffic, &[learning(2, 10_000)]).turned_away(0..NEVER),
            0,
            "{source:?}"
        );
    }
}

#[test]
fn a_lane_without_the_setting_is_not_refused_for_time() {
    let traffic = traffic(&[(ANYBODY, 2.0, CALLERS), (lane(1), 2.0, CALLERS)]);
    let report = simulate(&traffic, &[pool(), sized(2, 1_024)]);
    assert!(report.of(ANYBODY).turned_away(SETTLED) > 0);
    assert_eq!(report.of(lane(1)).turned_away(0..NEVER), 0);
}
