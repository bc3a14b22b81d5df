//! Who gets in, and what a refusal says.

use super::super::{Claim, Room};
use super::rig::*;
use crate::model::{Limits, Load, PolicyKind};
use crate::sched::{Advice, Team};

#[test]
fn a_refusal_counts_starting_threads_permits_and_delayed_jobs() {
    let mut rig = Rig::busy(threads_first(3, 4), 1);
    rig.submit_all([PLAIN, PLAIN, PLAIN, due_at(9)]);
    rig.reserve(Room::Any, None);
    rig.reserve(Room::Queue, None);
    let with_permits = |queued| Some(Load { permits: 2, ..load((3, 3), (queued, 4)) });
    let full = (Outcome::Rejected, with_permits(2));
    assert_eq!(rig.offer(PLAIN), Err(full));
    rig.submit(claiming(Claim::Forced));
    assert_eq!(rig.offer(PLAIN).unwrap_err().1, with_permits(3));
}

#[test]
fn a_delayed_job_needs_the_queue_even_when_threads_are_free() {
    let mut rig = Rig::new(Limits { policy: PolicyKind::CallerRuns, ..threads_first(2, 0) });
    let full = (Outcome::Rejected, Some(load((0, 2), (0, 0))));
    assert_eq!(rig.at(5).offer(due_at(6)), Err(full));
    rig.submit_all([due_at(5), PLAIN]);
    assert_eq!(rig.offer(due_at(5)).unwrap_err().0, Outcome::CallerRan);
}

#[test]
fn an_offer_to_a_spare_thread_never_queues_and_is_not_counted() {
    for (limits, spare) in [(threads_first(3, 9), 3), (queue_first(2, 3, 9), 2)] {
        let mut rig = Rig::busy(limits, 1);
        rig.reserve(Room::Any, None);
        assert_eq!(rig.state.has_spare_thread(ROOT), spare == 3);
        rig.release(Room::Any, None);
        let taken = (0..5).filter(|_| rig.offer(claiming(Claim::SpareThread)).is_ok()).count();
        assert_eq!((1 + taken, rig.stats().submitted), (spare, spare as u64));
        let team = Team { priority: 0, key: 0, queued: 0 };
        assert_eq!(rig.state.advise(ROOT, team, 0), Advice::GoOn);
        rig.submit(PLAIN);
        assert_eq!(rig.state.advise(ROOT, team, 0), Advice::Shrink { has_place: true });
    }
    let mut rig = Rig::new(threads_first(1, 1));
    rig.shutdown();
    assert!(!rig.state.has_spare_thread(ROOT));
}
