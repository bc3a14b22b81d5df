//! How lanes and keys share thread time.

use super::super::{Credits, Intake, Step, Visit};
use super::flows::{Flow, Flows, NEW_KEY};
use super::rig::{Job, Machine, Outcome, PLAIN, ROOT, threads_first};
use super::traffic::{MS, SECOND};
use crate::base::clock::Tick;
use crate::model::{Limits, NO_KEY};

const THREADS: [usize; 3] = [1, 2, 8];

/// From barely more than one flow could run at once, to a flood.
fn callers(threads: usize) -> [usize; 3] {
    [threads + 1, 2 * threads + 1, 100]
}

fn lane(flows: &mut Flows, weight: u32, capacity: usize) -> usize {
    flows.state.add_lane(Limits { weight, ..threads_first(usize::MAX, capacity) })
}

/// Two lanes of weight 1, or two keys, with jobs of these lengths.
fn lanes_and_keys(threads: usize, lengths: [Tick; 2]) -> [(Flows, [Flow; 2]); 2] {
    let [mut lanes, keys] = [(); 2].map(|()| Flows::new(threads_first(threads, 256)));
    let of_lanes = lengths.map(|length| Flow::of_lane(lane(&mut lanes, 1, 256), length, 32));
    [(lanes, of_lanes), (keys, [0, 1].map(|at| Flow::of_key(at as u64 + 1, lengths[at], 32)))]
}

#[track_caller]
fn assert_near(share: f64, expected: f64, case: impl std::fmt::Debug) {
    assert!((share - expected).abs() <= 5.0, "{share:.1}% for {expected:.1}% in {case:?}");
}

#[test]
fn lanes_share_thread_time_by_weight_whatever_their_jobs_lengths() {
    for threads in THREADS {
        for weights in [[1, 1], [3, 1], [1, 3]] {
            // With no queue, the jobs wait in the line.
            for (callers, capacity) in callers(threads).into_iter().zip([64, 0, 64]) {
                let mut flows = Flows::new(threads_first(threads, 0));
                for (weight, length) in weights.into_iter().zip([MS, 12 * MS]) {
                    let lane = lane(&mut flows, weight, capacity);
                    flows.add(Flow::of_lane(lane, length, callers));
                }
                let expected = 100.0 * f64::from(weights[0]) / f64::from(weights[0] + weights[1]);
                assert_near(flows.run_for(SECOND / 2)[0], expected, (threads, weights, callers));
            }
        }
    }
}

#[test]
fn the_pools_own_jobs_are_a_lane_of_weight_one() {
    let mut flows = Flows::new(threads_first(2, 64));
    let lane = lane(&mut flows, 3, 64);
    flows.add(Flow::of_lane(ROOT, 12 * MS, 8));
    flows.add(Flow::of_lane(lane, MS, 8));
    assert_near(flows.run_for(SECOND)[0], 25.0, ());
}

#[test]
fn keys_share_thread_time_equally_whatever_their_jobs_lengths() {
    for threads in THREADS {
        for callers in callers(threads) {
            for keys in [[1, 2], [NO_KEY, 2], [1, NO_KEY]] {
                let mut flows = Flows::new(threads_first(threads, 256));
                flows.add(Flow::of_key(keys[0], MS, callers));
                flows.add(Flow::of_key(keys[1], 12 * MS, callers));
                assert_near(flows.run_for(SECOND / 2)[0], 50.0, (threads, keys, callers));
            }
        }
    }
}

#[test]
fn keys_share_thread_time_equally_while_most_of_their_jobs_wait_for_room() {
    for threads in THREADS {
        for capacity in [2, 16] {
            let mut flows = Flows::new(threads_first(threads, capacity));
            flows.add(Flow::of_key(1, MS, 50));
            flows.add(Flow::of_key(2, 12 * MS, 50));
            assert_near(flows.run_for(SECOND / 2)[0], 50.0, (threads, capacity));
        }
    }
}

#[test]
fn with_no_place_for_each_in_the_queue_waiting_keys_take_turns() {
    for capacity in [0, 1] {
        let mut flows = Flows::new(threads_first(2, capacity));
        flows.add(Flow::of_key(1, MS, 100));
        flows.add(Flow::of_key(2, MS, 3));
        assert_near(flows.run_for(SECOND / 2)[0], 50.0, capacity);
    }
}

#[test]
fn keys_at_a_cap_of_one_share_thread_time_equally() {
    let mut flows = Flows::new(Limits { max_running_per_key: 1, ..threads_first(2, 256) });
    for (key, length) in [(1, MS), (2, MS), (3, 12 * MS), (4, 12 * MS)] {
        flows.add(Flow::of_key(key, length, 8));
    }
    flows.run_for(SECOND).into_iter().for_each(|share| assert_near(share, 25.0, ()));
}

#[test]
fn one_that_has_rested_has_no_credit() {
    for (mut flows, [steady, resting]) in lanes_and_keys(2, [MS, MS]) {
        // Two go on contending throughout, so that the accounts are never wiped.
        flows.add(steady);
        let other = match steady.key {
            NO_KEY => Flow { group: ROOT, ..steady },
            _ => Flow { key: 3, ..steady },
        };
        flows.add(other);
        let before_rest = flows.add(resting);
        flows.run_for(50 * MS);
        flows.stop(before_rest);
        assert_eq!(flows.run_for(SECOND)[0].round(), 49.0, "{resting:?}");
        let after_rest = flows.add(resting);
        assert_near(flows.run_for(30 * MS)[after_rest], 100.0 / 3.0, resting);
    }
}

#[test]
fn a_lane_that_comes_back_through_the_intake_has_not_earned_by_resting() {
    let (mut state, mut intake) = (Machine::new(threads_first(1, 99)), Intake::new());
    let [busy, rested] = [(); 2].map(|()| state.add_lane(threads_first(usize::MAX, 99)));
    (0..30).for_each(|job| _ = state.admit(busy, Job::new(job), PLAIN, 0).unwrap());
    let mut step = state.visit(&1, Visit::Arrived, 0);
    state.lend(rested, &mut intake);

    // The first job lasts ten seconds, in which no step tells the state machine the time.
    let back = 10 * SECOND;
    (30..60).for_each(|job| intake.admit(rested, Job::new(job), &PLAIN, back).unwrap());
    state.collect(&mut intake, Credits::Keep);
    state.queue_collected();
    let mut turns = [0; 3];
    for now in (0..20).map(|job| back + job * MS) {
        let Step::Run(run, _) = step else { panic!("no job") };
        turns[run.group] += 1;
        step = state.visit(&1, Visit::Finished(run, Outcome::Completed), now);
    }
    assert!(turns[busy] >= 9 && turns[rested] >= 9, "{turns:?}");
}

#[test]
fn one_that_had_the_pool_to_itself_has_no_debt() {
    for (mut flows, [first, second]) in lanes_and_keys(2, [MS, MS]) {
        flows.add(first);
        flows.run_for(SECOND);
        assert_eq!(flows.threads_of(0), 2);
        flows.add(second);
        assert_near(flows.run_for(30 * MS)[0], 50.0, first);
    }
}

#[test]
fn time_counts_while_a_job_still_runs() {
    for (mut flows, [short, endless]) in lanes_and_keys(8, [MS, 3600 * SECOND]) {
        flows.add(short);
        flows.run_for(10 * MS);
        flows.add(endless);
        flows.run_for(SECOND);
        // The few milliseconds that it fell behind at the start may be worth one more.
        assert!((4..=5).contains(&flows.threads_of(1)), "{} for {endless:?}", flows.threads_of(1));
    }
}

#[test]
fn a_job_that_has_run_for_long_counts_before_it_ends() {
    for (mut flows, [short, long]) in lanes_and_keys(2, [MS, 400 * MS]) {
        // The two short ones share a thread, so each uses half as much as the long one.
        flows.add(short);
        flows.add(Flow { group: ROOT, key: 3, ..short });
        flows.add(long);
        let shares = flows.run_for(350 * MS);
        assert_near(shares[2], 50.0, long);
        assert_eq!(flows.threads_of(2), 1, "{long:?}");
    }
}

#[test]
fn a_stream_of_new_keys_does_not_starve_an_old_one() {
    for threads in THREADS {
        for (old, new) in [(MS, MS), (MS, 12 * MS), (12 * MS, MS)] {
            let mut flows = Flows::new(threads_first(threads, 256));
            let at_once = 3 * threads;
            flows.add(Flow::of_key(1, old, 32));
            flows.add(Flow::of_key(NEW_KEY, new, at_once));
            flows.run_for(100 * MS);
            let (share, equal) = (flows.run_for(2 * SECOND)[0], 100.0 / (at_once + 1) as f64);
            assert!(share >= equal / 2.0, "{share:.1}% in {:?}", (threads, old, new));
        }
    }
}
