//! Permits, waiters, watchers and their alarms.

use super::super::{Reservation, Room, TimerStep, Until};
use super::rig::*;
use crate::clock::NEVER;
use crate::config::Limits;
use crate::observe::Fate;

#[test]
fn freed_slots_go_to_the_longest_waiter_of_either_line() {
    let mut rig = Rig::busy(threads_first(1, 1), 1);
    rig.submit(PLAIN);
    let first = rig.join_line(Room::Queue, 7);
    rig.join_line(Room::Any, 8);
    let mut waker = Some(9);
    let answer = rig.state.poll_reservation(Room::Queue, first, &mut waker);
    assert_eq!((answer, waker), (Reservation::Waiting(first), Some(7)));
    rig.finish(1);
    assert_eq!(rig.effects.wake, [9]);
    assert_eq!((rig.release(Room::Queue, Some(first)), &rig.effects.wake), (None, &vec![8]));
}

#[test]
fn a_reservation_is_refused_when_waiting_is_barred_or_could_not_help() {
    let mut rig = Rig::busy(Limits { max_waiters: 1, ..threads_first(1, 0) }, 1);
    let full = Reservation::Full(load((1, 1), (0, 0)));
    assert_eq!(rig.reserve(Room::Queue, Some(7)), full);
    rig.join_line(Room::Any, 7);
    assert_eq!(rig.reserve(Room::Any, Some(8)), Reservation::TooManyWaiters(1));
    assert_eq!(rig.reserve(Room::Any, None), full);
    assert!(matches!(rig.state.reserve(Room::Any, false, &mut Some(8)), Reservation::Waiting(_)));
    rig.state.count_refused_reservation(None, Fate::Rejected);
    assert_eq!(rig.stats().rejected, 1);
}

#[test]
fn watchers_are_woken_at_their_deadline_or_when_the_pool_falls_idle() {
    let mut rig = Rig::busy(threads_first(1, 1), 1);
    let [gone, _, kept] =
        [(5, 6), (10, 7), (NEVER, 8)].map(|(at, waker)| rig.watch(Until::Idle, at, waker));
    assert_eq!(rig.state.unwatch(gone.unwrap()), Some(6));
    let again = rig.step(|state, _, fx| state.watch(kept, Until::Idle, NEVER, &mut Some(9), fx));
    assert_eq!(again, kept);
    assert_eq!(rig.at(9).timer(), TimerStep::SleepUntil(10));
    rig.at(10).timer();
    assert_eq!(rig.effects.wake, [7]);
    rig.finish(1);
    assert_eq!(rig.effects.wake, [9]);
    assert_eq!(rig.watch(Until::Idle, NEVER, 6), None);
}
