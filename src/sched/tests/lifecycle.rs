//! Shutdown and termination.

use super::super::{Phase, Until};
use super::rig::*;
use crate::base::clock::NEVER;
use crate::model::Limits;

#[test]
fn shutdown_keeps_the_delayed_jobs_within_the_grace() {
    for (delayed_grace, kept) in [(0, vec![]), (10, vec![1]), (NEVER, vec![1, 2])] {
        let mut rig = Rig::new(Limits { delayed_grace, ..threads_first(1, 9) });
        rig.submit_all([due_at(15), due_at(16), due_at(NEVER)]);
        rig.at(5).shutdown();
        assert_eq!((rig.order(), rig.removed().pop()), (kept, Some((3, Outcome::ShutDown))));
    }
}

#[test]
fn shutdown_now_returns_all_but_the_jobs_that_have_a_thread() {
    let mut rig = Rig::new(threads_first(1, 9));
    rig.submit_all([due_at(9), PLAIN, ranked(1), PLAIN]);
    assert_eq!((rig.shutdown_now(), rig.order()), (vec![2, 4, 1], vec![3]));
    rig.shutdown();
    assert_eq!(rig.state.phase(ROOT), Phase::Stopped);
}

#[test]
fn termination_waits_for_the_last_thread_and_then_for_the_hook() {
    let mut rig = Rig::busy(threads_first(1, 0), 1);
    rig.watch(Until::Terminated, NEVER, 7);
    rig.shutdown();
    assert_eq!((rig.finish(1), rig.effects.terminate.len()), (Next::Exit, 0));
    assert!(rig.leave() && rig.effects.wake.is_empty());
    rig.finish_terminating();
    assert_eq!(rig.effects.wake, [7]);
    assert_eq!(rig.watch(Until::Terminated, NEVER, 8), None);
}
