//! Starting threads, and failing to.

use super::super::{Claim, Room};
use super::rig::*;

#[test]
fn each_growth_order_starts_threads_at_its_own_points() {
    for (limits, spawns) in [
        (threads_first(3, 2), [1, 1, 1, 0, 0]),
        (queue_first(2, 3, 2), [1, 1, 0, 0, 1]),
        (queue_first(0, 3, 2), [1, 0, 0, 1, 1]),
    ] {
        let mut rig = Rig::new(limits);
        assert_eq!([PLAIN; 5].map(|job| rig.spawns(job)), spawns);
    }
}

#[test]
fn only_queue_first_grows_to_core_past_an_idle_thread() {
    assert_eq!(Rig::asleep(queue_first(2, 2, 2), 1).spawns(PLAIN), 1);
    let mut rig = Rig::asleep(threads_first(2, 2), 1);
    rig.reconfigure(|limits| limits.core_threads = 2);
    assert_eq!(rig.spawns(PLAIN), 0);
}

#[test]
fn delayed_jobs_start_no_thread_but_fill_the_queue() {
    let mut rig = Rig::busy(queue_first(1, 3, 2), 1);
    rig.reserve(Room::Queue, None);
    assert_eq!([due_at(9), PLAIN].map(|job| rig.spawns(job)), [0, 1]);
}

#[test]
fn prestart_stops_at_core_and_at_shutdown() {
    let mut rig = Rig::new(queue_first(2, 3, 0));
    assert_eq!([(); 3].map(|()| rig.prestart()), [true, true, false]);
    rig.fail_spawn(1, None);
    rig.shutdown();
    assert!(!rig.prestart());
}

#[test]
fn raising_core_starts_threads_for_the_backlog_only() {
    let mut rig = Rig::busy(queue_first(1, 9, 9), 1);
    rig.submit_all([PLAIN; 2]);
    rig.reconfigure(|limits| limits.core_threads = 5);
    assert_eq!(rig.effects.spawn, 2);
}

#[test]
fn losing_the_only_thread_fails_the_due_jobs() {
    let mut rig = Rig::new(threads_first(1, 9));
    rig.submit_all([PLAIN, due_at(9), PLAIN]);
    assert_eq!((rig.fail_spawn(1, Some(1)), rig.order()), (vec![1, 3], vec![2]));
    assert_eq!(rig.stats().thread_spawn_failures, 1);
}

#[test]
fn beside_a_live_thread_only_an_unpinned_sponsor_without_room_fails() {
    for (capacity, claim, failed) in
        [(0, Claim::Try, vec![2]), (1, Claim::Try, vec![]), (0, Claim::Forced, vec![])]
    {
        let mut rig = Rig::busy(threads_first(2, capacity), 1);
        let job = rig.submit(claiming(claim));
        assert_eq!(rig.fail_spawn(1, Some(job)), failed);
        assert_eq!(rig.stats().queue_high_water, 1 - failed.len());
    }
}
