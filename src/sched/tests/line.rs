//! Permits, waiters, watchers and their alarms.

use super::super::{Ask, Reservation, Room, TimerStep, Until};
use super::rig::*;
use crate::base::clock::NEVER;
use crate::model::{Cause, Lack, Limits};

#[test]
fn freed_slots_go_to_the_longest_waiter_of_either_line() {
    let mut rig = Rig::busy(threads_first(1, 1), 1);
    rig.submit(PLAIN);
    let first = rig.join_line(Room::Queue, 7);
    rig.join_line(Room::Any, 8);
    let mut waker = Some(9);
    let answer = rig.state.poll_reservation(ROOT, ask(Room::Queue), first, &mut waker);
    assert!(matches!(answer, Reservation::Waiting(same) if same == first) && waker == Some(7));
    rig.finish(1);
    assert_eq!(rig.effects.wake, [9]);
    assert_eq!((rig.release(Room::Queue, Some(first)), &rig.effects.wake), (None, &vec![8]));
}

#[test]
fn a_reservation_is_refused_when_waiting_is_barred_or_could_not_help() {
    let mut rig = Rig::busy(Limits { max_waiters: 1, ..threads_first(1, 0) }, 1);
    let full = Lack::Room(load((1, 1), (0, 0)));
    let is_full =
        |answer| matches!(answer, Reservation::Refused(Cause::Full(load)) if load == full);
    assert!(is_full(rig.reserve(Room::Queue, Some(7))));
    rig.join_line(Room::Any, 7);
    assert!(matches!(
        rig.reserve(Room::Any, Some(8)),
        Reservation::Refused(Cause::TooManyWaiters(1))
    ));
    assert!(is_full(rig.reserve(Room::Any, None)));
    let unlimited = rig.step(|state, _| {
        state.reserve(ROOT, Ask { limited: false, ..ask(Room::Any) }, &mut Some(8))
    });
    assert!(matches!(unlimited, Reservation::Waiting(_)));
    rig.state.count_refusal(ROOT, None, &Cause::Full(full));
    assert_eq!(rig.stats().rejected, 1);
}

#[test]
fn watchers_are_woken_at_their_deadline_or_when_the_pool_falls_idle() {
    let mut rig = Rig::busy(threads_first(1, 1), 1);
    let [gone, _, kept] =
        [(5, 6), (10, 7), (NEVER, 8)].map(|(at, waker)| rig.watch(Until::Idle, at, waker));
    assert_eq!(rig.state.unwatch(ROOT, gone.unwrap()), Some(6));
    let again = rig.step(|state, _| state.watch(ROOT, kept, (Until::Idle, NEVER), &mut Some(9)));
    assert_eq!(again, kept);
    assert_eq!(rig.at(9).timer(), TimerStep::SleepUntil(10));
    rig.at(10).timer();
    assert_eq!(rig.effects.wake, [7]);
    rig.finish(1);
    assert_eq!(rig.effects.wake, [9]);
    assert_eq!(rig.watch(Until::Idle, NEVER, 6), None);
}
