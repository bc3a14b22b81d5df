//! The idle stack, the wake chain, and when spinning pays.

use super::super::WORKER_SPIN;
use super::super::idle::{AFTER_LOAD, BACKLOG, MIN_DELAY, SHARED_CPU, SHORT_JOB, STALL};
use super::rig::*;
use crate::base::clock::Tick;
use crate::model::Limits;

#[test]
fn the_latest_sleeper_is_woken_and_wakes_the_next() {
    let mut rig = Rig::asleep(threads_first(3, 0), 3);
    let woken = [(); 2].map(|()| (rig.submit(PLAIN), rig.effects.unpark));
    assert_eq!(woken, [(4, Some(3)), (5, None)]);
    assert_eq!((rig.wake(3), rig.effects.unpark), (Next::Run(4), Some(2)));
    assert_eq!((rig.wake(2), rig.effects.unpark), (Next::Run(5), None));
}

fn spinning(threads: u64) -> Rig {
    Rig::asleep(Limits { spin: true, ..threads_first(2, 9) }, threads)
}

/// Worker 1 runs a job that comes after `gap`. Returns whether it then spins.
fn round(rig: &mut Rig, gap: Tick, run_time: Tick) -> bool {
    rig.at(rig.now + gap).submit(PLAIN);
    rig.wake(1);
    matches!(rig.at(rig.now + run_time).finish(1), Next::Spin(_))
}

#[test]
fn a_worker_spins_while_jobs_have_lately_come_within_reach() {
    let (near, far) = (WORKER_SPIN - 1, WORKER_SPIN);
    let mut rig = spinning(1);
    let spins = [near, near, near, near, near, near, far, far].map(|gap| round(&mut rig, gap, 0));
    assert_eq!(spins, [false, true, true, true, true, true, true, false]);
    rig.reconfigure(|limits| limits.spin = false);
    assert_eq!([0; 3].map(|gap| round(&mut rig, gap, 0)), [false; 3]);
}

#[test]
fn nobody_spins_right_after_a_backlog() {
    for (first_job, spins) in [(BACKLOG - 1, true), (BACKLOG, false)] {
        let mut rig = Rig::asleep(Limits { spin: true, ..threads_first(1, 9) }, 1);
        round(&mut rig, 7, 0);
        rig.submit_all([PLAIN; 2]);
        rig.wake(1);
        rig.at(rig.now + first_job).finish(1);
        assert_eq!(matches!(rig.finish(1), Next::Spin(_)), spins);
        assert!(round(&mut rig, 0, BACKLOG), "one long job is no backlog");
    }
}

#[test]
fn a_result_is_expected_soon_with_a_spinner_after_a_short_job() {
    for (run_time, gap, request, quick) in [
        (0, WORKER_SPIN - 1, PLAIN, true),
        (SHORT_JOB - 1, 0, PLAIN, true),
        (SHORT_JOB, 0, PLAIN, false),
        (0, WORKER_SPIN, PLAIN, false),
        (0, 0, due_at(SECOND), false),
    ] {
        let mut rig = spinning(1);
        round(&mut rig, 0, 0);
        assert!(round(&mut rig, 0, run_time));
        rig.at(rig.now + gap).submit(request);
        assert_eq!(rig.quick, quick);
        rig.submit(PLAIN);
        assert!(request.due > rig.now || !rig.quick, "the pool is not idle");
    }
}

#[test]
fn one_worker_spins_and_stays_on_top() {
    let mut rig = spinning(1);
    round(&mut rig, 0, 0);
    rig.submit_all([PLAIN; 2]);
    rig.wake(1);
    rig.arrive(2);
    assert_eq!([1, 2].map(|id| rig.finish(id)), [Next::Spin(KEEP_ALIVE), Next::Sleep(KEEP_ALIVE)]);
    rig.submit(PLAIN);
    assert_eq!(rig.effects.unpark, Some(1));
}

#[test]
fn stalls_in_a_row_pause_spinning_for_longer_and_longer_up_to_a_second() {
    for away in [STALL, SECOND] {
        let mut rig = spinning(1);
        round(&mut rig, 0, 0);
        for penalty in [0, 4, 16, 64, 64] {
            rig.submit(PLAIN);
            rig.wake_after(1, away);
            let pause = (penalty * away).min(SECOND);
            let next = rig.at(rig.now + pause.saturating_sub(1)).finish(1);
            assert_eq!(matches!(next, Next::Spin(_)), pause == 0);
            assert!(round(&mut rig, 0, 1));
        }
    }
}

#[test]
fn no_handle_waits_awake_just_after_credits_were_lent() {
    for (since, quick) in [(AFTER_LOAD - 1, false), (AFTER_LOAD, true)] {
        let mut rig = spinning(1);
        rig.state.threads.idle.note_load(0);
        while rig.now < since {
            let gap = (since - rig.now).min(10_000);
            round(&mut rig, gap, 0);
        }
        rig.submit(PLAIN);
        assert_eq!(rig.quick, quick);
    }
}

#[test]
fn an_isolated_stall_is_forgiven_and_a_second_one_is_not() {
    for (quiet_for, forgiven) in [(16 * STALL + 15, false), (16 * STALL + 16, true)] {
        let mut rig = spinning(1);
        round(&mut rig, 0, 0);
        let mut spins_after_a_stall = |now: Tick| {
            rig.at(now);
            rig.state.threads.idle.sleepers[0].idle_since = now;
            rig.submit(PLAIN);
            rig.wake_after(1, STALL);
            matches!(rig.finish(1), Next::Spin(_))
        };
        let spins = [0, quiet_for, quiet_for + 10].map(&mut spins_after_a_stall);
        assert_eq!(spins, [true, forgiven, false]);
    }
}

#[test]
fn delays_in_a_row_add_up_to_a_stall() {
    let almost = || std::iter::repeat_n(STALL - 1, (SHARED_CPU / STALL) as usize);
    for (next, spins) in [(MIN_DELAY, false), (MIN_DELAY - 1, true)] {
        // The first stall of all is forgiven.
        let gaps = [STALL].into_iter().chain(almost()).chain([next]).chain(almost());
        let mut rig = spinning(1);
        round(&mut rig, 0, 0);
        for gap in gaps {
            rig.submit(PLAIN);
            rig.wake_after(1, gap);
            rig.finish(1);
        }
        assert_eq!(round(&mut rig, 0, 0), spins);
    }
}
