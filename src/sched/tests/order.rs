//! Priorities, ageing, eviction and the queue's memory.

use super::super::Claim;
use super::rig::*;
use crate::base::slab::{List, Slab};
use crate::model::{Limits, PolicyKind};

#[test]
fn urgent_jobs_go_first_and_equals_in_turn() {
    let mut rig = Rig::busy(threads_first(1, 9), 1);
    rig.submit_all([-1, 0, 1, -2, 2, 1, 0].map(ranked));
    assert_eq!(rig.drain(1), [6, 4, 7, 3, 8, 2, 5]);
}

#[test]
fn each_ageing_step_of_waiting_is_worth_a_level() {
    for (arrival, order) in [(119, [3, 2]), (121, [2, 3])] {
        let mut rig = Rig::busy(threads_first(1, 9), 1);
        rig.at(100).submit(ranked(-1));
        rig.at(arrival).submit(ranked(1));
        rig.reconfigure(|limits| limits.aging_step = 10);
        assert_eq!(rig.drain(1), order);
    }
}

#[test]
fn eviction_takes_the_oldest_of_the_least_urgent_and_spares_the_promised() {
    let mut rig = Rig::new(Limits { policy: PolicyKind::DiscardOldest, ..threads_first(1, 3) });
    rig.submit_all([PLAIN, claiming(Claim::Forced), PLAIN, PLAIN]);
    assert!(rig.offer(ranked(-1)).is_err() && rig.offer(due_at(9)).is_err());
    rig.submit(PLAIN);
    assert_eq!(rig.removed(), [(3, Outcome::Evicted)]);
    assert_eq!(load_of(&rig.effects.removed[0].1), Some(load((1, 1), (3, 3))));
}

#[test]
fn a_slab_is_oversized_past_4096_slots_when_under_an_eighth_are_used() {
    let (mut slab, mut list) = (Slab::new(), List::EMPTY);
    for _ in 0..4096 {
        slab.push_back(&mut list, ());
    }
    assert!(!slab.is_oversized(0));
    slab.push_back(&mut list, ());
    assert_eq!([511, 512].map(|used| slab.is_oversized(used)), [true, false]);
}

#[test]
fn after_a_burst_delayed_jobs_move_to_a_small_slab() {
    let mut rig = Rig::busy(threads_first(1, usize::MAX), 1);
    rig.submit_all([PLAIN; 4097]);
    let [late, soon] = rig.submit_all([due_at(9), due_at(8)]);
    assert_eq!(rig.drain(1).len(), 4097);
    assert_eq!([soon, late].map(|id| slot_of(&rig.state, id)), [0, 1]);
    assert!(rig.abort(late));
    assert_eq!((rig.order(), rig.stats().delayed), (vec![soon], 1));
}
