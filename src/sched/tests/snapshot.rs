//! What stats and effects report.

use super::super::{Room, TimerOrder};
use super::rig::*;
use crate::base::clock::duration;
use crate::model::Levels;

#[test]
fn a_snapshot_counts_promised_jobs_as_running() {
    let mut rig = Rig::busy(threads_first(3, 9), 2);
    rig.at(10).submit(ranked(1));
    assert_eq!(rig.stats().oldest_queued_age, None);
    rig.at(20).submit_all([PLAIN, due_at(99)]);
    for room in [Room::Any, Room::Any, Room::Queue] {
        rig.reserve(room, None);
    }
    let levels = Levels {
        threads: 3,
        idle: 0,
        running: 3,
        queued: 2,
        delayed: 1,
        reserved: 3,
        ..Levels::default()
    };
    assert_eq!(rig.state.levels(ROOT), levels);
    let stats = rig.at(50).stats();
    assert_eq!((stats.largest_threads, stats.queue_high_water), (3, 2));
    assert_eq!(stats.oldest_queued_age, Some(duration(40)));
    assert_eq!((stats.busy_time, stats.elapsed), (duration(100), duration(50)));
    assert_eq!(Rig::asleep(threads_first(3, 9), 2).stats().idle, 2);
}

#[test]
fn every_effect_but_the_first_unpark_is_more_to_do() {
    let mut expired = Rig::new(threads_first(1, 1));
    expired.submit(within(0));
    expired.timer();
    assert!(Orders { unpark: Some(1), ..Orders::new() }.take().is_none());
    let more = [
        Orders { spawn: 1, ..Orders::new() },
        Orders { timer: Some(TimerOrder::Wake), ..Orders::new() },
        Orders { terminate: vec![ROOT], ..Orders::new() },
        Orders { unpark_more: vec![1], ..Orders::new() },
        Orders { wake: vec![1], ..Orders::new() },
        Orders { removed: expired.effects.removed, ..Orders::new() },
    ];
    assert!(more.into_iter().all(|mut orders| orders.take().is_some()));
}
