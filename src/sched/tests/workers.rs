//! Keep-alive, shrinking, yielding and inline jobs.

use super::super::{Inline, Step, Visit};
use super::rig::*;
use crate::base::clock::{NEVER, duration};

#[test]
fn threads_above_core_retire_on_the_tick_of_their_keep_alive() {
    let mut rig = Rig::asleep(queue_first(1, 2, 0), 2);
    assert_eq!(rig.at(KEEP_ALIVE - 1).time_out(1), Next::Sleep(KEEP_ALIVE));
    assert_eq!([1, 2].map(|id| rig.at(KEEP_ALIVE).time_out(id)), [Next::Exit, Next::Sleep(NEVER)]);
    assert_eq!(rig.stats().largest_threads, 2);
}

#[test]
fn a_new_keep_alive_counts_from_when_the_worker_fell_idle() {
    let mut rig = Rig::asleep(threads_first(1, 0), 1);
    rig.reconfigure(|limits| limits.queue_capacity = 1);
    assert!(rig.effects.unpark_more.is_empty());
    rig.at(30).reconfigure(|limits| limits.keep_alive = 50);
    assert_eq!(rig.effects.unpark_more, [1]);
    assert_eq!(rig.wake(1), Next::Sleep(50));
}

#[test]
fn a_job_that_yields_goes_behind_its_equals() {
    let mut rig = Rig::busy(threads_first(1, 2), 1);
    rig.submit_all([PLAIN, ranked(-1)]);
    assert_eq!((rig.give_way(1), rig.order()), (Next::Run(2), vec![1, 3]));
}

#[test]
fn a_delayed_job_runs_inline_from_its_tick_on() {
    let mut rig = Rig::busy(threads_first(1, 1), 1);
    let job = rig.submit(due_at(10));
    let slot = slot_of(&rig.state, job);
    let mut join =
        |now| rig.at(now).step(|state, now| state.start_inline(ROOT, (slot, job), false, now));
    let [Inline::NotDue(10), Inline::Run(run, _), Inline::NotQueued] = [9, 10, 10].map(&mut join)
    else {
        panic!("it starts once, when it is due")
    };
    let stats = rig.at(15).stats();
    assert_eq!((stats.running, stats.busy_time), (2, duration(20)));
    rig.state.finish_inline(run, false, Outcome::Completed, 15);
    assert_eq!((rig.stats().running, rig.stats().completed), (1, 1));
}

#[test]
fn a_worker_keeps_to_one_lane_for_a_slice_and_no_longer() {
    let mut state = Machine::new(threads_first(1, 9));
    let lane = state.add_lane(threads_first(1, 9));
    for (job, group) in (1..).zip([lane, lane, lane, lane, lane, ROOT]) {
        state.admit(group, Job::new(job), PLAIN, 0).unwrap();
    }
    let Step::Run(mut run, _) = state.visit(&1, Visit::Arrived, 0) else { panic!("no job") };
    let mut next = |now| state.run_next(&mut run, Outcome::Completed, now).map(|job| job.id);
    assert_eq!([10_000, 19_999, 20_000].map(&mut next), [Some(2), Some(3), None]);
    // The lane was charged for the slice, so it is the pool's turn.
    let step = state.visit(&1, Visit::Finished(run, Outcome::Completed), 20_000);
    assert!(matches!(step, Step::Run(_, job) if job.id == 6));
}
