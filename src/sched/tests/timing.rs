//! Delays, deadlines, slow-job checks and the timer thread.

use super::super::TimerOrder::{Start, Wake};
use super::super::TimerStep::{Exit, FindSlowJobs, SleepUntil};
use super::super::{Request, Until};
use super::rig::*;
use crate::model::Limits;

#[test]
fn a_delayed_job_falls_due_on_its_tick_and_its_deadline_counts_from_then() {
    let mut rig = Rig::new(threads_first(1, 9));
    rig.submit(Request { due: 10, ..within(5) });
    assert_eq!((rig.at(9).timer(), rig.effects.spawn), (SleepUntil(10), 0));
    assert_eq!((rig.at(10).timer(), rig.effects.spawn), (SleepUntil(15), 1));
    assert_eq!((rig.at(14).timer(), rig.removed()), (SleepUntil(15), vec![]));
    rig.at(15).timer();
    assert_eq!(rig.removed(), [(1, Outcome::Expired)]);
}

#[test]
fn the_timer_starts_once_and_is_woken_only_for_an_earlier_moment() {
    let mut rig = Rig::new(threads_first(1, 9));
    for (due, order) in [(20, Some(Start)), (21, None), (20, None), (19, Some(Wake))] {
        rig.submit(due_at(due));
        assert_eq!(rig.effects.timer, order);
        rig.timer();
    }
}

#[test]
fn an_idle_timer_exits_after_the_keep_alive_or_a_second() {
    let mut rig = Rig::new(threads_first(1, 9));
    rig.submit(due_at(5));
    assert_eq!(rig.at(5).timer(), SleepUntil(5 + KEEP_ALIVE));
    rig.reconfigure(|limits| limits.max_waiters = 1);
    assert_eq!(rig.effects.timer, None);
    rig.reconfigure(|limits| limits.keep_alive = 0);
    assert_eq!(rig.effects.timer, Some(Wake));
    assert_eq!(rig.at(4 + SECOND).timer(), SleepUntil(5 + SECOND));
    assert_eq!(rig.at(5 + SECOND).timer(), Exit);
}

#[test]
fn a_failed_timer_fails_delayed_jobs_and_ends_timed_waits() {
    let mut rig = Rig::new(threads_first(1, 9));
    rig.submit_all([due_at(5), within(5)]);
    rig.watch(Until::Idle, 50, 7);
    rig.step(|state, _| state.timer_failed(&no_thread()));
    assert_eq!(rig.removed(), [(1, Outcome::SpawnFailed)]);
    assert_eq!((rig.stats().thread_spawn_failures, &rig.effects.wake), (1, &vec![7]));
    rig.at(5).arrive(1);
    assert_eq!(rig.removed(), [(2, Outcome::Expired)]);
}

const MS: u64 = 1_000_000;

#[test]
fn slow_jobs_are_looked_for_until_the_pool_is_idle() {
    let mut rig = Rig::busy(Limits { slow_job_threshold: 100 * MS, ..threads_first(1, 9) }, 1);
    rig.at(50 * MS).submit(PLAIN);
    assert_eq!(rig.at(99 * MS).timer(), SleepUntil(100 * MS));
    assert_eq!(
        [rig.at(100 * MS).timer(), rig.timer()],
        [FindSlowJobs(ROOT, 100 * MS), SleepUntil(200 * MS)]
    );
    rig.state.expect_slow_job(ROOT, 150 * MS);
    assert_eq!(rig.timer(), SleepUntil(150 * MS));
    rig.reconfigure(|limits| limits.slow_job_threshold = 30 * MS);
    assert_eq!((rig.effects.timer, rig.timer()), (Some(Wake), FindSlowJobs(ROOT, 30 * MS)));
    rig.drain(1);
    let steps = [rig.at(130 * MS).timer(), rig.timer()];
    assert_eq!(steps, [FindSlowJobs(ROOT, 30 * MS), SleepUntil(130 * MS + KEEP_ALIVE)]);
}

#[test]
fn a_threshold_lowered_while_idle_applies_to_the_next_job() {
    let mut rig = Rig::asleep(Limits { slow_job_threshold: 1000 * MS, ..threads_first(1, 9) }, 1);
    assert_eq!(rig.timer(), SleepUntil(1000 * MS));
    rig.reconfigure(|limits| limits.slow_job_threshold = 10 * MS);
    rig.at(5 * MS).submit(PLAIN);
    assert_eq!((rig.effects.timer, rig.timer()), (Some(Wake), SleepUntil(15 * MS)));
}

#[test]
fn a_tiny_threshold_does_not_spin_the_timer() {
    let mut rig = Rig::busy(Limits { slow_job_threshold: 1, ..threads_first(1, 9) }, 1);
    assert_eq!([rig.at(MS).timer(), rig.timer()], [FindSlowJobs(ROOT, 1), SleepUntil(2 * MS)]);
    rig.state.expect_slow_job(ROOT, MS + 1);
    assert_eq!(rig.timer(), SleepUntil(2 * MS));
}
