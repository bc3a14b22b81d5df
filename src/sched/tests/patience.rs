//! The controller behind `auto_shed`, under simulated traffic and by hand.

use super::super::patience::Patience;
use super::simulation::{Fate, Record, Report, learning, simulate, sized};
use super::traffic::Spread::{Between, Either, Exponential, Fixed};
use super::traffic::{MS, SECOND, Spread, Traffic, US};
use crate::base::clock::{NEVER, Tick};
use crate::model::Limits;

const THREADS: usize = 2;
const DEFAULT_QUEUE: usize = 1_024;
const ENDLESS_QUEUE: usize = 1 << 30;
const JOBS: Spread = Fixed(5 * MS);
const CALLERS: Spread = Fixed(100 * MS);
const PATIENT: Spread = Fixed(NEVER);

fn traffic(seed: u64) -> Traffic {
    Traffic::new(THREADS, seed)
}

impl Traffic {
    /// Under `auto_shed`, with a queue of `capacity`.
    fn run(&self, capacity: usize) -> Report {
        simulate(self, &[learning(self.threads, capacity)])
    }
}

fn flood(seed: u64) -> Traffic {
    traffic(seed).steady(2 * SECOND, 2.0, JOBS, CALLERS)
}

/// Goodput over 4 s from a cold start, as a share of what a queue gets that was sized for a quarter
/// of the patience. Long jobs make few samples, so they get more seeds.
fn share_of_yardstick(threads: usize, load: f64, jobs: Spread, callers: Spread) -> f64 {
    let capacity = (threads as f64 * callers.mean() / 4.0 / jobs.mean()).round().max(1.0);
    let seeds = if jobs.mean() > (5 * MS) as f64 { 4 } else { 1 };
    let total = |limits: Limits| -> f64 {
        let runs = (1..=seeds).map(|seed| Traffic::new(threads, seed));
        let runs = runs.map(|traffic| traffic.steady(4 * SECOND, load, jobs, callers));
        runs.map(|traffic| simulate(&traffic, &[limits]).goodput(0..4 * SECOND)).sum()
    };
    total(learning(threads, DEFAULT_QUEUE)) / total(sized(threads, capacity as usize))
}

fn assert_keeps_up(threads: usize, loads: &[f64], jobs: &[Spread], callers: &[Spread]) {
    for &load in loads {
        for &jobs in jobs {
            for &callers in callers {
                let share = share_of_yardstick(threads, load, jobs, callers);
                assert!(share >= 0.95, "{share:.3} at {load}x, jobs {jobs:?}, callers {callers:?}");
            }
        }
    }
}

fn assert_goodput(run: &Report, from: Tick, to: Tick, least: f64) {
    let goodput = run.goodput(from..to);
    assert!(goodput >= least, "{goodput:.3} from {} to {} ms", from / MS, to / MS);
}

#[test]
fn without_the_controller_the_model_collapses() {
    let run = simulate(&flood(1), &[sized(THREADS, DEFAULT_QUEUE)]);
    assert!(run.goodput(SECOND..2 * SECOND) < 0.1);
}

#[test]
fn keeps_up_with_a_sized_queue_for_short_jobs() {
    let callers = [20 * MS, 100 * MS, SECOND].map(Fixed);
    assert_keeps_up(THREADS, &[2.0], &[Fixed(200 * US)], &callers[..2]);
    assert_keeps_up(THREADS, &[1.2, 2.0], &[Fixed(MS)], &callers);
}

#[test]
fn keeps_up_with_a_sized_queue_for_long_jobs() {
    let callers = [20 * MS, 50 * MS, 100 * MS, 300 * MS, SECOND].map(Fixed);
    assert_keeps_up(THREADS, &[1.2, 2.0, 10.0], &[Fixed(5 * MS)], &callers);
    assert_keeps_up(THREADS, &[1.2, 2.0, 10.0], &[Fixed(20 * MS)], &callers[1..]);
}

#[test]
fn keeps_up_with_a_sized_queue_for_mixed_jobs() {
    let jobs = [Exponential(5 * MS), Either(0.5, MS, 20 * MS), Either(0.9, MS, 20 * MS)];
    assert_keeps_up(THREADS, &[1.2, 4.0], &jobs, &[50 * MS, 100 * MS, SECOND].map(Fixed));
}

#[test]
fn keeps_up_with_a_sized_queue_for_mixed_callers() {
    let callers = [
        Between(90 * MS, 110 * MS),
        Between(50 * MS, 150 * MS),
        Between(20 * MS, SECOND),
        Exponential(100 * MS),
        Either(0.05, 5 * MS, 100 * MS),
        Either(0.3, 5 * MS, 100 * MS),
        Either(0.5, 30 * MS, 300 * MS),
    ];
    assert_keeps_up(THREADS, &[1.2, 4.0], &[Exponential(5 * MS), Fixed(20 * MS)], &callers);
}

#[test]
fn keeps_up_with_a_sized_queue_on_one_thread_and_on_many() {
    for threads in [1, 16] {
        assert_keeps_up(threads, &[2.0], &[Fixed(10 * MS)], &[CALLERS, Fixed(SECOND)]);
    }
}

#[test]
fn follows_steps_in_load() {
    let loads = [0.5, 2.0, 10.0, 1.3, 0.5, 4.0];
    let step = |traffic: Traffic, load: f64| traffic.steady(2 * SECOND, load, JOBS, CALLERS);
    let run = loads.into_iter().fold(traffic(1), step).run(DEFAULT_QUEUE);
    for (start, load) in (0..).map(|step| step * 2 * SECOND).zip(loads) {
        let end = start + 2 * SECOND;
        if load < 1.0 {
            assert_eq!(run.turned_away(start + 100 * MS..end), 0);
        } else {
            assert_goodput(&run, start, end, 0.95);
        }
    }
}

#[test]
fn follows_a_change_of_job_length() {
    for (before, after) in [(500 * US, 20 * MS), (20 * MS, 500 * US)] {
        let traffic = traffic(1).steady(SECOND, 2.0, Fixed(before), CALLERS);
        let run = traffic.steady(2 * SECOND, 2.0, Fixed(after), CALLERS).run(DEFAULT_QUEUE);
        assert_goodput(&run, SECOND, 3 * SECOND, 0.9);
        assert_goodput(&run, 3 * SECOND / 2, 3 * SECOND, 0.96);
    }
}

#[test]
fn follows_callers_who_become_less_patient() {
    let traffic = traffic(1).steady(2 * SECOND, 3.0, JOBS, Fixed(500 * MS));
    let run = traffic.steady(2 * SECOND, 3.0, JOBS, Fixed(40 * MS)).run(DEFAULT_QUEUE);
    assert_goodput(&run, 2 * SECOND, 4 * SECOND, 0.95);
    assert_eq!(run.records.last().unwrap().learnt, Some(40 * MS));
}

#[test]
fn refuses_during_a_stall_and_recovers_after_it() {
    let (start, end) = (SECOND, 3 * SECOND);
    for load in [0.6, 2.0] {
        let traffic = traffic(1).steady(5 * SECOND, load, JOBS, CALLERS);
        let run = traffic.stalled(start..end).run(DEFAULT_QUEUE);
        let during = start + 500 * MS..end;
        let came = run.records.iter().filter(|it| during.contains(&it.call.due)).count();
        assert!(run.turned_away(during) > came / 2, "callers hear of it at once");
        assert_goodput(&run, end, end + SECOND, 0.9 * load.min(1.0));
        if load < 1.0 {
            assert_eq!(run.turned_away(end + 500 * MS..NEVER), 0);
        }
    }
}

#[test]
fn does_not_oscillate() {
    for (load, jobs) in [(1.3, JOBS), (2.0, Fixed(10 * MS)), (10.0, Fixed(10 * MS))] {
        let run = traffic(1).steady(30 * SECOND, load, jobs, CALLERS).run(DEFAULT_QUEUE);
        for second in 1..30 {
            assert_goodput(&run, second * SECOND, (second + 1) * SECOND, 0.95);
        }
        for Record { call, fate, learnt } in run.records {
            if call.due > SECOND {
                assert_eq!(learnt, Some(100 * MS));
                assert!(matches!(fate, Fate::Refused | Fate::Answered(..60_000_000)));
            }
        }
    }
}

#[test]
fn holds_on_when_jobs_and_patience_are_longer_than_the_fade() {
    let traffic = traffic(1).steady(1_000 * SECOND, 2.0, Fixed(2 * SECOND), Fixed(30 * SECOND));
    assert_goodput(&traffic.run(DEFAULT_QUEUE), 0, 1_000 * SECOND, 0.9);
}

#[test]
fn fades_within_two_seconds_of_the_overload() {
    for patience in [20 * MS, 100 * MS, SECOND] {
        for load in [0.01, 0.5, 0.7] {
            let traffic = traffic(1).steady(3 * SECOND, 3.0, JOBS, Fixed(patience));
            let traffic = traffic.steady(2 * SECOND, load, JOBS, PATIENT);
            let run = traffic.burst(1_000, JOBS, PATIENT).run(DEFAULT_QUEUE);
            assert!(run.turned_away(2 * SECOND..3 * SECOND) > 0);
            assert_eq!(run.turned_away(5 * SECOND..NEVER), 0, "{patience} ns, then {load}x");
            assert_eq!(run.records.last().unwrap().learnt, None);
        }
    }
}

#[test]
fn patient_bursts_do_not_keep_the_lesson_that_refuses_them() {
    let burst = |traffic: Traffic, _| traffic.pause(250 * MS).burst(60, JOBS, PATIENT);
    let run = (0..20).fold(flood(1), burst).run(DEFAULT_QUEUE);
    assert_eq!(run.turned_away(4 * SECOND..NEVER), 0);
}

#[test]
fn a_patient_burst_loses_nothing() {
    let run = traffic(1).burst(10_000, JOBS, Fixed(60 * SECOND)).run(ENDLESS_QUEUE);
    assert!(run.all_answered());
}

#[test]
fn a_few_hasty_callers_cost_the_others_nothing() {
    for seed in 1..4 {
        for hasty in [0, MS, 20 * MS, 300 * MS] {
            let callers = Either(0.09, hasty, NEVER);
            let burst =
                traffic(seed).burst(1_000, JOBS, callers).steady(SECOND, 0.5, JOBS, callers);
            let steady = |load: f64| traffic(seed).steady(SECOND, load, JOBS, callers);
            for traffic in [burst, steady(0.9), steady(2.0), steady(10.0)] {
                let run = traffic.run(ENDLESS_QUEUE);
                assert_eq!(run.turned_away(0..NEVER), 0, "seed {seed}, leaving after {hasty} ns");
            }
        }
    }
}

#[test]
fn chance_does_not_make_a_few_hasty_callers_look_like_many() {
    let traffic = traffic(1).steady(200 * SECOND, 1.2, JOBS, Either(0.09, 10 * MS, NEVER));
    assert!(traffic.run(32).records.iter().all(|it| it.learnt.is_none()));
}

#[test]
fn a_backlog_that_nobody_joins_is_not_dropped() {
    let run = traffic(1).burst(1_000, JOBS, Either(0.4, 50 * MS, NEVER)).run(DEFAULT_QUEUE);
    assert_eq!(run.turned_away(0..NEVER), 0);
}

/// Has seen jobs of 5 ms, and callers who left after 95 ms, at one second.
fn taught() -> Patience {
    let mut controller = Patience::new();
    (0..8).for_each(|_| controller.note_finished(5 * MS, 5 * MS, SECOND));
    (0..12).for_each(|_| controller.note_left(95 * MS, SECOND));
    controller.note_queue(100, 2.0);
    controller
}

#[test]
fn a_job_is_judged_by_what_is_ahead_of_it() {
    let mut controller = taught();
    assert_eq!(controller.expected_wait(100, 2.0), 250 * MS);
    assert_eq!(controller.verdict(100, 90 * MS, SECOND), Some((250 * MS, 95 * MS)));
    assert_eq!(controller.verdict(13, 90 * MS, SECOND), Some((32_500 * US, 95 * MS)));
    assert_eq!(controller.verdict(12, 90 * MS, SECOND), None);
    controller.note_queue(100, 20.0);
    assert_eq!(controller.verdict(100, 90 * MS, SECOND), None);
    assert_eq!(controller.verdict(0, SECOND, 3 * SECOND / 2 - 50 * MS), None);
}

#[test]
fn only_jobs_near_the_patience_are_too_late_and_only_after_refusals() {
    let mut controller = taught();
    assert_eq!(controller.too_late(90 * MS, SECOND), None);
    assert!(controller.verdict(100, 90 * MS, SECOND).is_some());
    assert_eq!(controller.too_late(50 * MS, SECOND), None);
    assert_eq!(controller.too_late(200 * MS, SECOND), None);
    let dropped = (0..100).filter(|_| controller.too_late(90 * MS, SECOND) == Some(95 * MS));
    assert_eq!(dropped.count(), 4);
}

#[test]
fn leavers_far_apart_do_not_add_up() {
    let mut controller = Patience::new();
    for now in (0..100).map(|step| step * 2 * SECOND) {
        controller.note_left(10 * MS, now);
        assert_eq!(controller.learnt(now), None);
    }
}

#[test]
fn extreme_values_and_a_clock_that_steps_back_do_not_overflow() {
    let (spans, counts) = ([0, 1, SECOND, NEVER - 1, NEVER], [0, 1, usize::MAX]);
    let mut controller = Patience::new();
    for (span, now) in spans.into_iter().flat_map(|span| spans.map(|now| (span, now))) {
        for (ahead, threads) in counts.into_iter().flat_map(|ahead| counts.map(|n| (ahead, n))) {
            let mut controller = controller.clone();
            controller.note_queue(ahead, threads as f64);
            (0..20).for_each(|_| controller.note_left(span, now));
            let verdict = controller.verdict(ahead, span, now);
            assert!(verdict.is_none_or(|(_, patience)| controller.learnt(now) == Some(patience)));
            controller.too_late(span, now);
            controller.note_finished(span, 0, now);
        }
        controller.note_finished(span, span, now);
    }
}
