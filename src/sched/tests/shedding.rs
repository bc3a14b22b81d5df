//! Keeping waits short under lasting overload.

use super::super::Claim;
use super::rig::*;
use crate::base::clock::Tick;
use crate::model::Limits;

/// Job 2 has been waiting since 100, and the target is 10.
fn overloaded() -> Rig {
    let mut rig = Rig::busy(Limits { shed_target: 10, ..threads_first(1, 99) }, 1);
    rig.at(100).submit(PLAIN);
    rig
}

/// What is shed by the arrival of a job that cannot be shed itself.
fn shed_at(rig: &mut Rig, now: Tick) -> Vec<(JobId, Outcome)> {
    rig.at(now).submit(claiming(Claim::Forced));
    rig.removed()
}

#[test]
fn shedding_begins_after_ten_targets_of_lateness() {
    let mut rig = overloaded();
    assert!([110, 111, 210].into_iter().all(|now| shed_at(&mut rig, now).is_empty()));
    assert_eq!(shed_at(&mut rig, 211), [(2, Outcome::Shed)]);
}

#[test]
fn shedding_goes_on_until_an_interval_passes_without_a_late_job() {
    for (now, shed) in [(310, 1), (311, 0)] {
        let mut rig = overloaded();
        shed_at(&mut rig, 111);
        shed_at(&mut rig, 211);
        rig.submit(PLAIN);
        assert_eq!(shed_at(&mut rig, now).len(), shed);
    }
}

#[test]
fn a_queue_that_recovers_is_given_its_patience_anew() {
    let mut rig = overloaded();
    shed_at(&mut rig, 111);
    rig.abort(2);
    rig.at(150).submit(PLAIN);
    assert_eq!(shed_at(&mut rig, 500), []);
}

#[test]
fn a_worker_sheds_all_late_jobs_but_the_one_that_it_came_for() {
    let mut rig = overloaded();
    rig.submit(PLAIN);
    shed_at(&mut rig, 111);
    assert_eq!(rig.at(211).finish(1), Next::Run(2));
    assert_eq!(rig.removed(), [(3, Outcome::Shed)]);
}
