//! What shedding does to whole workloads. `OFFLANE_SEARCH=full` draws thousands of them.

use std::ops::Range;

use super::script::{MS, SECOND};
use super::traffic::{Call, Fate, limits, simulate};
use crate::base::clock::{NEVER, Tick};
use crate::model::{Admission, Limits, Shedding};

const BOTH: [Shedding; 2] = [Shedding::AtFirstPoll, Shedding::AtSubmission];

struct Random(u64);

impl Random {
    /// SplitMix64, scaled to between 0 and 1.
    fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Each order of magnitude is equally likely.
    fn between(&mut self, low: f64, high: f64) -> f64 {
        low * (high / low).powf(self.unit())
    }

    fn millis(&mut self, low: f64, high: f64) -> Tick {
        (self.between(low, high) * MS as f64) as Tick
    }

    /// Independent arrivals, `gap` apart on average.
    fn arrivals(&mut self, gap: f64, span: Range<Tick>) -> Vec<Tick> {
        let next = |at: &Tick| Some(at + (-gap * (1.0 - self.unit()).ln()) as Tick);
        std::iter::successors(Some(span.start), next).take_while(|at| span.contains(at)).collect()
    }

    /// Calls that would keep `busy` threads busy.
    fn steady(&mut self, busy: f64, length: Tick, patience: Tick, span: Range<Tick>) -> Vec<Call> {
        let arrivals = self.arrivals(length as f64 / busy, span);
        arrivals.into_iter().map(|at| Call::new(at, length, patience)).collect()
    }

    /// Makes one job in ten 20 times as long as the others, with the same mean.
    fn mix(&mut self, calls: &mut [Call]) {
        for call in calls {
            call.length = call.length * if self.unit() < 0.1 { 200 } else { 10 } / 29;
        }
    }
}

fn seeds(quick: u64) -> Range<u64> {
    0..if super::is_full() { 2_000 } else { quick }
}

fn bursts(from: Tick, count: u64, each: usize, length: Tick, every: Tick) -> Vec<Call> {
    (0..count).flat_map(|n| vec![Call::new(from + n * every, length, NEVER); each]).collect()
}

fn keyed(key: u64, calls: Vec<Call>) -> Vec<Call> {
    calls.into_iter().map(|call| Call { key, ..call }).collect()
}

/// The work that was answered in time.
fn answered(limits: Limits, calls: &[Call]) -> f64 {
    let fates = simulate(limits, calls).into_iter().zip(calls);
    fates.filter(|it| it.0 == Fate::Answered).map(|it| it.1.length as f64).sum()
}

/// Goodput, over that of a queue which is sized for the jobs and their callers.
fn against_yardstick(threads: usize, shedding: Shedding, calls: &[Call], length: Tick) -> f64 {
    let capacity = (threads as Tick * calls[0].patience.unwrap() / 4 / length).max(1) as usize;
    let sized = Limits { queue_capacity: capacity, ..limits(threads, Shedding::Off) };
    answered(limits(threads, shedding), calls) / answered(sized, calls)
}

/// How many of the `watched` calls are refused, beside the `others`.
fn refused(threads: usize, shedding: Shedding, watched: &[Call], others: &[Call]) -> usize {
    let fates = simulate(limits(threads, shedding), &[watched, others].concat());
    fates[..watched.len()].iter().filter(|&&fate| fate == Fate::Refused).count()
}

#[test]
fn goodput_is_near_that_of_a_queue_sized_by_hand() {
    let rows = [
        (0.2, 100, 2.),
        (1., 100, 2.),
        (5., 100, 2.),
        (20., 100, 2.),
        (1., 30, 2.),
        (1., 400, 2.),
        (1., 100, 5.),
        (1., 100, 1.2),
        (1.45, 100, 2.),
    ];
    let mut misses = Vec::new();
    for (shedding, seconds, least) in [(BOTH[0], 10, 0.9), (BOTH[1], 4, 0.95)] {
        for (millis, patience, load) in
            rows.into_iter().filter(|row| row.0 > 1.0 || super::is_full())
        {
            let length = (millis * MS as f64) as Tick;
            let ratio_for = |seed: u64| {
                let mut random = Random(seed);
                let mut calls =
                    random.steady(2.0 * load, length, patience * MS, 0..seconds * SECOND);
                if millis == 1.45 {
                    random.mix(&mut calls);
                }
                against_yardstick(2, shedding, &calls, length)
            };
            // Few jobs are long ones, so chance has to be averaged out.
            let runs = (millis as u64).max(1);
            let ratio = (1..=runs).map(ratio_for).sum::<f64>() / runs as f64;
            println!("{shedding:?}, {millis} ms, patience {patience} ms, load {load}: {ratio:.3}");
            misses.extend((ratio < least).then_some((shedding, millis, patience, load, ratio)));
        }
    }
    assert!(misses.is_empty(), "{misses:?}");
}

#[test]
fn futures_of_many_polls_and_very_patient_callers_do_not_collapse() {
    for shedding in BOTH {
        // A future that has started runs on, so all that start before the first late caller are waste.
        let rows = [(2, 100, 0.8), (10, 100, 0.7), (40, 400, 0.25), (1, 2_000, 0.9)];
        for (polls, patience, least) in rows {
            let mut calls = Random(1).steady(4.0, 10 * MS, patience * MS, 0..20 * SECOND);
            calls.iter_mut().for_each(|call| call.polls = polls);
            let goodput = answered(limits(2, shedding), &calls) / (40 * SECOND) as f64;
            println!("{shedding:?}, {polls} polls, patience {patience} ms: {goodput:.2}");
            assert!(goodput > least, "{shedding:?}, {polls} polls: {goodput}");
        }
    }
}

#[test]
fn without_the_rule_the_same_overload_answers_almost_nobody() {
    let calls = Random(1).steady(4.0, MS, 100 * MS, 0..10 * SECOND);
    assert!(against_yardstick(2, Shedding::Off, &calls, MS) < 0.05);
}

#[test]
fn no_random_overload_collapses() {
    let mut ratios = Vec::new();
    for seed in seeds(20) {
        let mut random = Random(seed);
        let (threads, length) = (random.between(1., 5.) as usize, random.millis(2., 20.));
        let patience = random.millis(30., 400.).max(5 * length);
        let busy = threads as f64 * random.between(1.2, 5.);
        let mut calls = random.steady(busy, length, patience, 0..10 * SECOND);
        if random.unit() < 0.3 {
            random.mix(&mut calls);
        }
        let keys = if random.unit() < 0.5 { 0.0 } else { random.between(1., 1000.) };
        let spread = if random.unit() < 0.5 { 1.0 } else { 1.5 };
        for call in calls.iter_mut().skip(1) {
            call.key = (random.unit() * keys) as u64;
            call.patience = Some((patience as f64 * random.between(1.0 / spread, spread)) as Tick);
        }
        let shedding = BOTH[seed as usize % 2];
        ratios.push((against_yardstick(threads, shedding, &calls, length), seed));
    }
    ratios.sort_by(|a, b| a.0.total_cmp(&b.0));
    let [worst, tenth, median] = [0, ratios.len() / 10, ratios.len() / 2].map(|at| ratios[at]);
    println!("worst {worst:?}, tenth percentile {tenth:?}, median {median:?}");
    // A plain queue keeps under a tenth. The worst cases have ten or more keys that all flood.
    assert!(worst.0 > 0.4 && tenth.0 > 0.8 && median.0 > 0.9);
}

/// Steady callers with mixed timeouts, bursts, a client that hangs up, fan-outs that are dropped,
/// and background work: together at most 80% of what the threads can do.
fn coping_workload(random: &mut Random, threads: usize) -> Vec<Call> {
    let (span, length) = (0..6 * SECOND, random.millis(1., 20.));
    let part = |random: &mut Random, most: f64| threads as f64 * random.between(0.02, most);
    let busy = part(random, 0.3);
    let mut calls = random.steady(busy, length, 0, span.clone());
    calls.iter_mut().for_each(|call| call.patience = Some(random.millis(10., 3_000.)));
    if random.unit() < 0.3 {
        random.mix(&mut calls);
    }
    let (busy, patience) = (part(random, 0.15), random.millis(0.1, 30.));
    let hasty = random.steady(busy, length, patience, span.clone());
    calls.extend(keyed(u64::from(random.unit() < 0.5), hasty));
    let busy = part(random, 0.1);
    let background = random.steady(busy, length, 0, span.clone());
    calls.extend(background.into_iter().map(|call| Call { patience: None, ..call }));
    for patience in [NEVER, random.millis(1., 100.)] {
        let work = random.millis(20., 200.);
        let every = (work as f64 * threads as f64 / part(random, 0.125)) as Tick;
        let (each, from) = ((work * threads as Tick / length) as usize, random.millis(1., 1000.));
        let burst = bursts(from, span.end.div_ceil(every), each, length, every);
        calls.extend(burst.into_iter().map(|call| Call { patience: Some(patience), ..call }));
    }
    calls
}

#[test]
fn no_random_workload_below_capacity_is_refused() {
    let mut refusals = Vec::new();
    for seed in seeds(100) {
        let mut random = Random(seed);
        let threads = random.between(1., 9.) as usize;
        let calls = coping_workload(&mut random, threads);
        for shedding in BOTH {
            let count = refused(threads, shedding, &calls, &[]);
            refusals.extend((count > 0).then_some((seed, shedding, threads, count, calls.len())));
        }
    }
    assert!(refusals.is_empty(), "{} {refusals:?}", refusals.len());
}

#[test]
fn callers_who_leave_a_pool_that_copes_cost_nobody_anything() {
    let hanging_up =
        |after: Tick| Vec::from_iter((0..240).map(|n| Call::new(20 * n * MS, 10 * MS, after)));
    let lost_selects = Vec::from_iter((0..20).map(|n| Call::new(21 * n * MS, 10 * MS, MS)));
    let cases = [
        (4, bursts(0, 12, 40, 10 * MS, 400 * MS), hanging_up(2 * MS)),
        (4, bursts(0, 12, 40, 10 * MS, 400 * MS), hanging_up(15 * MS)),
        (2, bursts(150 * MS, 1, 200, 2 * MS, 0), vec![Call::new(0, 2 * MS, 5 * MS); 25]),
        (2, bursts(150 * MS, 1, 200, 2 * MS, 0), vec![Call::new(0, 2 * MS, 50 * MS); 800]),
        (4, bursts(430 * MS, 1, 200, 2 * MS, 0), lost_selects),
    ];
    for (case, (threads, patient, leaving)) in cases.into_iter().enumerate() {
        for shedding in BOTH {
            assert_eq!(
                refused(threads, shedding, &[&patient[..], &leaving].concat(), &[]),
                0,
                "{case}, {shedding:?}"
            );
        }
    }
}

#[test]
fn patient_callers_are_served_within_a_second_of_the_overload() {
    for (seed, shedding) in (0..10).zip(BOTH.into_iter().cycle()) {
        let end = 3 * SECOND + seed * 110 * MS;
        let flood = Random(seed).steady(4.0, MS, 100 * MS, 0..end);
        let waiting =
            |at: Tick| Call { patience: None, admission: Admission::Wait, ..Call::new(at, MS, 0) };
        let backlog = std::iter::repeat_n(end, 600).chain((0..8_000).map(|n| end + n * MS / 2));
        let with_backlog = Vec::from_iter(flood.iter().copied().chain(backlog.map(waiting)));
        assert_eq!(
            refused(2, shedding, &bursts(end + SECOND, 30, 1, MS, 100 * MS), &with_backlog),
            0
        );
        assert_eq!(refused(2, shedding, &bursts(end + SECOND, 10, 200, MS, 400 * MS), &flood), 0);
    }
}

#[test]
fn a_flood_costs_another_key_and_a_higher_priority_nothing() {
    for shedding in BOTH {
        let flood = Random(1).steady(6.0, MS, 50 * MS, 0..5 * SECOND);
        let quiet = bursts(0, 25, 40, MS, 200 * MS);
        let urgent = Vec::from_iter(
            bursts(0, 100, 5, MS, 50 * MS).into_iter().map(|it| Call { priority: 1, ..it }),
        );
        assert!(refused(2, shedding, &keyed(1, flood.clone()), &keyed(2, quiet.clone())) > 1_000);
        assert_eq!(refused(2, shedding, &keyed(2, quiet.clone()), &keyed(1, flood.clone())), 0);
        assert_eq!(refused(2, shedding, &quiet, &keyed(1, flood.clone())), 0);
        assert_eq!(refused(2, shedding, &urgent, &flood), 0);
    }
}

#[test]
fn by_default_only_a_caller_who_waits_is_refused_and_every_other_job_runs() {
    let mut calls = Random(1).steady(6.0, MS, 50 * MS, 0..3 * SECOND);
    calls.iter_mut().step_by(10).for_each(|call| call.patience = None);
    let fates = simulate(limits(2, Shedding::AtFirstPoll), &calls);
    assert!(fates.contains(&Fate::Refused) && !fates.contains(&Fate::Dropped));
    assert!(!fates.iter().step_by(10).any(|&fate| fate == Fate::Refused));
}
