//! The idle stack, the wake chain, and when spinning pays.

use super::oracle::Judged;
use super::script::*;
use super::world::Event;
use crate::base::clock::Tick;
use crate::model::Limits;
use crate::sched::WORKER_SPIN;
use crate::sched::idle::{AFTER_LOAD, BACKLOG, MIN_DELAY, SHARED_CPU, SHORT_JOB, STALL};

fn spinning(max_threads: usize) -> Judged {
    Judged::asleep(Limits { spin: true, ..threads_first(max_threads, 9) }, 1)
}

impl Judged {
    fn after(&mut self, span: Tick) -> &mut Self {
        self.act(Event::Pass(span))
    }

    /// Worker 1 ends its job. Returns whether it then spins.
    fn finish_and_spin(&mut self) -> bool {
        self.finish(1);
        self.sleep_of(1).expect("it has no other job").1
    }

    /// The same for a job that comes after `gap`.
    fn round(&mut self, gap: Tick, run_time: Tick) -> bool {
        self.after(gap).submit(PLAIN);
        self.come(1);
        self.after(run_time).finish_and_spin()
    }

    /// Worker 1 starts a job, and reports that it was kept off its CPU for `gap`.
    fn stall(&mut self, gap: Tick) -> &mut Self {
        self.submit(PLAIN);
        self.act(Event::Come(1, gap))
    }
}

#[test]
fn the_latest_sleeper_is_woken_and_wakes_the_next() {
    let mut world = Judged::asleep(threads_first(3, 0), 3);
    let woken = [(); 2].map(|()| (world.submit(PLAIN), world.last.unparked.clone()));
    assert_eq!(woken, [(4, vec![3]), (5, vec![])]);
    assert_eq!((world.come(3), &world.last.unparked[..]), (Some(4), &[2][..]));
    assert_eq!((world.come(2), world.last.unparked.len()), (Some(5), 0));
}

#[test]
fn a_worker_spins_while_jobs_have_lately_come_within_reach() {
    let (near, far, mut world) = (WORKER_SPIN - 1, WORKER_SPIN, spinning(2));
    let spins = [near, near, near, near, near, near, far, far].map(|gap| world.round(gap, 0));
    assert_eq!(spins, [false, true, true, true, true, true, true, false]);
    world.reconfigure(|limits| limits.spin = false);
    assert_eq!([0; 3].map(|gap| world.round(gap, 0)), [false; 3]);
}

#[test]
fn nobody_spins_right_after_a_backlog() {
    for (first_job, spins) in [(BACKLOG - 1, true), (BACKLOG, false)] {
        let mut world = spinning(1);
        world.round(7, 0);
        world.submit_all([PLAIN; 2]);
        world.come(1);
        world.after(first_job).finish(1);
        assert_eq!(world.finish_and_spin(), spins);
        assert!(world.round(0, BACKLOG), "one long job is no backlog");
    }
}

#[test]
fn a_result_is_expected_soon_with_a_spinner_after_a_short_job() {
    for (run_time, gap, options, is_quick) in [
        (0, WORKER_SPIN - 1, PLAIN, true),
        (SHORT_JOB - 1, 0, PLAIN, true),
        (SHORT_JOB, 0, PLAIN, false),
        (0, WORKER_SPIN, PLAIN, false),
        (0, 0, due_at(SECOND), false),
    ] {
        let (mut world, is_due) = (spinning(2), options.is_plain());
        world.round(0, 0);
        assert!(world.round(0, run_time));
        world.after(gap).submit(options);
        assert_eq!(world.last.is_quick, is_quick);
        world.submit(PLAIN);
        assert_eq!(world.last.is_quick, !is_due, "only in an idle pool");
    }
}

#[test]
fn one_worker_spins_and_stays_on_top() {
    let mut world = spinning(2);
    world.round(0, 0);
    world.submit_all([PLAIN; 2]);
    let jobs = [world.come(1), world.come(2), world.finish(1), world.finish(2)];
    assert_eq!(jobs, [Some(3), Some(4), None, None]);
    assert_eq!([1, 2].map(|id| world.sleep_of(id)), [true, false].map(|it| Some((KEEP_ALIVE, it))));
    world.submit(PLAIN);
    assert_eq!(world.last.unparked, [1]);
}

#[test]
fn stalls_in_a_row_pause_spinning_for_longer_and_longer_up_to_a_second() {
    for away in [STALL, SECOND] {
        let mut world = spinning(2);
        world.round(0, 0);
        for penalty in [0, 4, 16, 64, 64] {
            let pause = (penalty * away).min(SECOND);
            assert_eq!(
                world.stall(away).after(pause.saturating_sub(1)).finish_and_spin(),
                pause == 0
            );
            assert!(world.round(0, 1));
        }
    }
}

#[test]
fn no_handle_waits_awake_just_after_credits_were_lent() {
    for (since, is_quick) in [(AFTER_LOAD - 1, false), (AFTER_LOAD, true)] {
        let mut world = spinning(1);
        world.submit_all([PLAIN; 2]);
        world.come(1);
        world.work_off(1);
        while world.now < since {
            world.round((since - world.now).min(10_000), 0);
        }
        world.submit(PLAIN);
        assert_eq!(world.last.is_quick, is_quick);
    }
}

#[test]
fn an_isolated_stall_is_forgiven_and_a_second_one_is_not() {
    for (quiet_for, is_forgiven) in [(16 * STALL + 15, false), (16 * STALL + 16, true)] {
        let mut world = spinning(2);
        world.round(0, 0);
        assert!(world.stall(STALL).finish_and_spin());
        assert!(world.round(0, quiet_for));
        let spins = [(); 2].map(|()| world.stall(STALL).finish_and_spin());
        assert_eq!(spins, [is_forgiven, false]);
    }
}

#[test]
fn delays_in_a_row_add_up_to_a_stall() {
    let almost = || std::iter::repeat_n(STALL - 1, (SHARED_CPU / STALL) as usize);
    for (next, spins) in [(MIN_DELAY, false), (MIN_DELAY - 1, true)] {
        let mut world = spinning(2);
        world.round(0, 0);
        // The first stall of all is forgiven.
        for gap in [STALL].into_iter().chain(almost()).chain([next]).chain(almost()) {
            world.stall(gap).finish(1);
        }
        assert_eq!(world.round(0, 0), spins);
    }
}
